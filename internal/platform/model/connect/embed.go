package connect

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/wire"
)

// embedStall allows for loading a model, and for a full batch on a CPU.
const embedStall = 2 * time.Minute

// OpenEmbedder is Open for a model that makes embeddings.
func OpenEmbedder(ctx context.Context, name string, providers map[string]config.Provider, getenv func(string) string) (*model.Embedder, error) {
	o := opener{providers: providers, getenv: getenv}
	provider, id, _ := strings.Cut(name, "/")
	if !slices.Contains(o.names(), provider) {
		return nil, hint.Invalid(o.unknown(provider))
	}
	if provider == "scripted" || o.apiOf(provider) == "anthropic" {
		return nil, hint.With(hint.Invalidf("the provider %s makes no embeddings", provider), "Use a model of openai, google, ollama, or a server like OpenAI's.")
	}
	tuning := overlay(providers[provider].Tuning, providers[provider].Models[id])
	p, err := o.locate(provider, "", tuning.Headers)
	if err != nil {
		return nil, hint.Invalid(err)
	}
	spec, err := specify(ctx, p, id, tuning)
	spec.Stall = cmp.Or(tuning.StallTimeout, embedStall)
	e := &model.Embedder{Endpoint: model.Endpoint{Spec: spec, Secrets: p.secrets, KeyAdvice: p.keyAdvice}}
	switch at := (embedding{p.server, id}); p.api {
	case "google":
		e.Send = at.gemini
	case "ollama":
		e.Send = at.ollama
	default:
		e.Send = at.openAI
	}
	return e, err
}

// An embedding speaks each provider's format for one model.
type embedding struct {
	server *wire.Server
	id     string
}

func (e embedding) openAI(ctx context.Context, texts []string) (vectors [][]float32, tokens int, err error) {
	type item struct {
		Index     int
		Embedding []float32
	}
	var answer struct {
		Data  []item
		Error wire.Error // OpenRouter may send one under a status of success.
		Usage struct {
			Tokens int `json:"prompt_tokens"`
		}
	}
	err = e.server.Fetch(ctx, "embeddings", wire.JSON(map[string]any{"model": e.id, "input": texts, "encoding_format": "float"}), &answer)
	slices.SortStableFunc(answer.Data, func(a, b item) int { return cmp.Compare(a.Index, b.Index) })
	for _, embedded := range answer.Data {
		vectors = append(vectors, embedded.Embedding)
	}
	return vectors, answer.Usage.Tokens, cmp.Or(err, answer.Error.Err())
}

func (e embedding) ollama(ctx context.Context, texts []string) ([][]float32, int, error) {
	var answer struct {
		Embeddings [][]float32
		Tokens     int `json:"prompt_eval_count"`
	}
	err := e.server.Fetch(ctx, "api/embed", wire.JSON(map[string]any{"model": e.id, "input": texts}), &answer)
	return answer.Embeddings, answer.Tokens, err
}

func (e embedding) gemini(ctx context.Context, texts []string) (vectors [][]float32, tokens int, err error) {
	id := strings.TrimPrefix(e.id, "models/")
	var requests []any
	for _, s := range texts {
		requests = append(requests, map[string]any{"model": "models/" + id, "content": map[string]any{"parts": []any{map[string]string{"text": s}}}})
	}
	var answer struct {
		Embeddings    []struct{ Values []float32 }
		UsageMetadata struct{ PromptTokenCount int }
	}
	err = e.server.Fetch(ctx, "v1beta/models/"+url.PathEscape(id)+":batchEmbedContents", wire.JSON(map[string]any{"requests": requests}), &answer)
	for _, embedded := range answer.Embeddings {
		vectors = append(vectors, embedded.Values)
	}
	return vectors, answer.UsageMetadata.PromptTokenCount, err
}
