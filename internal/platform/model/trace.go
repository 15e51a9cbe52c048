package model

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"reeve/internal/platform/trace"
)

// tracedAttempt is attempt, in a span that follows OpenTelemetry's conventions for
// generative AI.
func (c *completion) tracedAttempt(ctx context.Context, e Endpoint, req Request, receipt Receipt) (Response, error) {
	provider, id, _ := strings.Cut(e.Name, "/")
	ctx, span := trace.Start(ctx, trace.Client, "chat "+id)
	defer span.End()
	response, err := c.attempt(ctx, e, req, receipt)
	span.String("gen_ai.operation.name", "chat")
	span.String("gen_ai.provider.name", provider)
	span.String("gen_ai.request.model", id)
	span.Int("gen_ai.usage.input_tokens", response.Receipt.InputTokens)
	span.Int("gen_ai.usage.output_tokens", response.Receipt.OutputTokens)
	span.Int("gen_ai.usage.cache_read.input_tokens", response.Receipt.CachedTokens)
	span.Int("reeve.attempt", receipt.Attempt)
	switch refusal, refused := errors.AsType[*Failure](err); {
	case err == nil:
	case ctx.Err() != nil:
		span.Fail("cancelled")
	case refused && refusal.Status != 0:
		span.Fail(strconv.Itoa(refusal.Status))
	default:
		span.Fail("_OTHER")
	}
	return response, err
}
