package google

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strings"

	"reeve/internal/platform/model"
	"reeve/internal/platform/model/wire"
)

type chunk struct {
	Error      wire.Error
	Candidates []struct {
		Content                     content
		FinishReason, FinishMessage string
	}
	PromptFeedback struct{ BlockReason string }
	UsageMetadata  struct {
		PromptTokenCount, CachedContentTokenCount, CandidatesTokenCount, ThoughtsTokenCount int
	}
}

// Stream implements model.Provider.
func (p *Provider) Stream(ctx context.Context, req model.Request, draft *model.Draft) error {
	path := "v1beta/models/" + url.PathEscape(strings.TrimPrefix(p.spec.ID, "models/")) + ":streamGenerateContent?alt=sse"
	r := reader{draft: draft}
	err := p.server.Stream(ctx, path, p.request(req), r.read)
	// No event is the last: usage may still follow the reason to finish.
	if r.finished && errors.Is(err, wire.ErrUnfinished) {
		return nil
	}
	return err
}

type reader struct {
	draft    *model.Draft
	finished bool
}

func (r *reader) read(data []byte) (last bool, err error) {
	var c chunk
	if err := wire.Decode(data, &c); err != nil {
		return false, err
	}
	if u := c.UsageMetadata; u.PromptTokenCount > 0 {
		r.draft.Usage = model.Usage{
			InputTokens: u.PromptTokenCount, CachedTokens: u.CachedContentTokenCount,
			OutputTokens: u.CandidatesTokenCount + u.ThoughtsTokenCount,
		}
	}
	if c.PromptFeedback.BlockReason != "" {
		r.draft.Stop = model.StopRefusal
		return true, nil
	}
	if len(c.Candidates) == 0 {
		return false, c.Error.Err()
	}
	candidate := c.Candidates[0]
	for _, p := range candidate.Content.Parts {
		r.write(p)
	}
	return false, r.finish(candidate.FinishReason, candidate.FinishMessage)
}

func (r *reader) write(p part) {
	text := *cmp.Or(p.Text, new(""))
	var b *model.Block
	switch {
	case p.FunctionCall != nil:
		b = r.draft.Open(model.CallPart)
		b.ID, b.Name, text = p.FunctionCall.ID, p.FunctionCall.Name, string(p.FunctionCall.Args)
	case text == "" && p.ThoughtSignature == "":
		return
	case p.Thought:
		b = r.draft.Last(model.ThinkingPart)
	default:
		b = r.draft.Last(model.TextPart)
	}
	b.Write(text)
	b.Replay = p.ThoughtSignature
}

func (r *reader) finish(reason, message string) error {
	switch reason {
	case "", "FINISH_REASON_UNSPECIFIED":
		return nil
	case "STOP":
	case "MAX_TOKENS", "CONTINUATION":
		r.draft.Stop = model.StopLength
	case "MALFORMED_FUNCTION_CALL":
		r.draft.Malformed(message)
	case "OTHER", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS", "MISSING_THOUGHT_SIGNATURE":
		return errors.New("the server broke off the answer: " + reason + " " + message)
	default: // All the rest are filters.
		r.draft.Stop = model.StopRefusal
	}
	r.finished = true
	return nil
}
