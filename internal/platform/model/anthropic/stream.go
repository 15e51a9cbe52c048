package anthropic

import (
	"cmp"
	"context"
	"encoding/json"

	"reeve/internal/platform/model"
	"reeve/internal/platform/model/wire"
)

type event struct {
	Type         string
	Index        int
	Error        wire.Error
	Message      struct{ Usage usage }
	Usage        usage
	ContentBlock content `json:"content_block"`
	Delta        content
}

// content is the start of a block, or an addition to it or to the message.
type content struct {
	Type, Text, Thinking, Signature, Data, ID, Name string

	Input       json.RawMessage
	PartialJSON string `json:"partial_json"`
	StopReason  string `json:"stop_reason"`
}

// usage counts cached input apart from the rest.
type usage struct {
	Input      int `json:"input_tokens"`
	Output     int `json:"output_tokens"`
	CacheRead  int `json:"cache_read_input_tokens"`
	CacheWrite int `json:"cache_creation_input_tokens"`
}

// Stream implements model.Provider.
func (p *Provider) Stream(ctx context.Context, req model.Request, draft *model.Draft) error {
	r := reader{draft: draft, open: map[int]openBlock{}}
	return p.server.Stream(ctx, "v1/messages", p.request(req), r.read)
}

type reader struct {
	draft *model.Draft
	open  map[int]openBlock
	usage usage
}

type openBlock struct {
	*model.Block
	// input holds a call's arguments if no delta follows.
	input string
}

func (r *reader) read(data []byte) (last bool, err error) {
	var e event
	if err := wire.Decode(data, &e); err != nil {
		return false, err
	}
	b, known := r.open[e.Index]
	switch {
	case e.Type == "message_start":
		r.meter(e.Message.Usage)
	case e.Type == "content_block_start":
		r.start(e.Index, e.ContentBlock)
	case e.Type == "content_block_delta" && known:
		b.Write(e.Delta.Text + e.Delta.Thinking + e.Delta.PartialJSON)
		b.Replay += e.Delta.Signature
	case e.Type == "content_block_stop" && known:
		if b.String() == "" && b.input != "{}" {
			b.Write(b.input)
		}
	case e.Type == "message_delta":
		r.meter(e.Usage)
		switch e.Delta.StopReason {
		case "max_tokens", "model_context_window_exceeded":
			r.draft.Stop = model.StopLength
		case "refusal":
			r.draft.Stop = model.StopRefusal
		}
	}
	return e.Type == "message_stop", e.Error.Err()
}

// start opens a block, unless it is of a kind that was never asked for.
func (r *reader) start(index int, c content) {
	var b *model.Block
	switch c.Type {
	case "text":
		b = r.draft.Open(model.TextPart)
	case "thinking":
		b = r.draft.Open(model.ThinkingPart)
		b.Replay = c.Signature
	case "redacted_thinking":
		b = r.draft.Open(model.ThinkingPart)
		b.Replay = redacted + c.Data
	case "tool_use":
		b = r.draft.Open(model.CallPart)
		b.ID, b.Name = c.ID, c.Name
	default:
		delete(r.open, index)
		return
	}
	b.Write(c.Text + c.Thinking)
	r.open[index] = openBlock{b, string(c.Input)}
}

// meter takes counts that are running totals, of which any may be left out.
func (r *reader) meter(u usage) {
	u = usage{
		cmp.Or(u.Input, r.usage.Input), cmp.Or(u.Output, r.usage.Output),
		cmp.Or(u.CacheRead, r.usage.CacheRead), cmp.Or(u.CacheWrite, r.usage.CacheWrite),
	}
	r.usage = u
	r.draft.Usage = model.Usage{
		InputTokens: u.Input + u.CacheRead + u.CacheWrite, OutputTokens: u.Output,
		CachedTokens: u.CacheRead, CacheWriteTokens: u.CacheWrite,
	}
}
