package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"reeve/internal/platform/text"
)

// leastEmbedded is the length, in bytes, of a text that no model is too small for.
const leastEmbedded = 128

// An Embedder is a model that turns texts into vectors. Its Endpoint has no Provider.
type Embedder struct {
	Endpoint
	// Send makes one attempt. Its count of tokens is 0 if the provider gives none.
	Send func(ctx context.Context, texts []string) (vectors [][]float32, tokens int, err error)
}

// Embed returns a vector of length 1 for each text. It tries once, since a search does
// better to go on without vectors than to wait for them.
func (e *Embedder) Embed(ctx context.Context, texts []string, o Observer) ([][]float32, Receipt, error) {
	estimate := Usage{Estimated: true}
	for _, s := range texts {
		estimate.InputTokens += len(s)/4 + 1
	}
	receipt := Receipt{Model: e.Name, Attempt: 1, Usage: estimate, CostUSD: e.Price.Cost(estimate)}
	quote := Quote{Estimate: receipt}
	if e.Price != nil {
		quote.Most = e.Price.worst(estimate.InputTokens, 0)
		quote.Least = quote.Most
	}
	if _, err := o.Attempting(ctx, quote); err != nil {
		return nil, receipt, err
	}
	began := time.Now()
	attempt, cancel := context.WithTimeout(ctx, e.Stall)
	defer cancel()
	vectors, tokens, err := e.sendFitted(attempt, texts)
	if err == nil {
		err = normalise(vectors, len(texts))
	}
	if receipt.DurationMS = time.Since(began).Milliseconds(); tokens > 0 {
		receipt.Usage = Usage{InputTokens: tokens}
		receipt.CostUSD = e.Price.Cost(receipt.Usage)
	}
	if err == nil {
		return vectors, receipt, nil
	}
	if _, refused := errors.AsType[*Failure](err); refused {
		receipt.Usage, receipt.CostUSD = Usage{}, new(0.0)
	}
	receipt.Error = e.describe(err)
	return nil, receipt, cmp.Or(o.Failed(context.WithoutCancel(ctx), receipt), e.explain(err, 1))
}

// sendFitted cuts the longest texts until the model takes them. Ollama does that itself.
// Other servers refuse the whole call, free of charge, and would do so at every later one.
func (e *Embedder) sendFitted(ctx context.Context, texts []string) (vectors [][]float32, tokens int, err error) {
	texts = slices.Clone(texts)
	for {
		vectors, tokens, err = e.Send(ctx, texts)
		longest := 0
		for _, s := range texts {
			longest = max(longest, len(s))
		}
		if !errors.Is(err, ErrContextTooLong) || longest <= leastEmbedded {
			return vectors, tokens, err
		}
		for i, s := range texts {
			texts[i] = text.Head(s, longest*3/4)
		}
	}
}

func normalise(vectors [][]float32, wanted int) error {
	if len(vectors) != wanted {
		return fmt.Errorf("the answer has %d vectors for %d texts", len(vectors), wanted)
	}
	for _, v := range vectors {
		var squares float64
		for _, x := range v {
			squares += float64(x) * float64(x)
		}
		if squares == 0 || len(v) != len(vectors[0]) {
			return errors.New("the answer has a vector that is empty, or of another size than the rest")
		}
		for i, length := 0, math.Sqrt(squares); i < len(v); i++ {
			v[i] = float32(float64(v[i]) / length)
		}
	}
	return nil
}
