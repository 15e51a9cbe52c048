package compat

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"reeve/internal/platform/model"
	"reeve/internal/platform/model/wire"
)

type chunk struct {
	Error   wire.Error
	Object  string
	Usage   *usage
	Choices []struct {
		Delta        delta
		Message      *delta // from a server that does not stream
		FinishReason string `json:"finish_reason"`
		Error        wire.Error
		Usage        *usage // Kimi
	}
}

type delta struct {
	Content          prose
	Refusal          string
	ReasoningContent string `json:"reasoning_content"`
	Reasoning        string
	ReasoningDetails []detail   `json:"reasoning_details"`
	ToolCalls        []fragment `json:"tool_calls"`
}

// prose is a string, or a list of parts that hold text.
type prose string

func (p *prose) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(p))
	}
	var parts []struct{ Text prose }
	err := json.Unmarshal(data, &parts)
	for _, part := range parts {
		*p += part.Text
	}
	return err
}

type usage struct {
	PromptTokens        int `json:"prompt_tokens"`
	CompletionTokens    int `json:"completion_tokens"`
	TotalTokens         int `json:"total_tokens"`
	PromptTokensDetails struct {
		CachedTokens     int `json:"cached_tokens"`
		CacheWriteTokens int `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
	PromptCacheHitTokens int `json:"prompt_cache_hit_tokens"` // DeepSeek
	CachedTokens         int `json:"cached_tokens"`           // Kimi

	// OpenRouter's charge is a number. With the user's own key it is only the
	// fee, and the model's maker charges the rest.
	Cost        any
	IsBYOK      bool `json:"is_byok"`
	CostDetails struct {
		Upstream float64 `json:"upstream_inference_cost"`
	} `json:"cost_details"`
}

// Stream implements model.Provider.
func (p *Provider) Stream(ctx context.Context, req model.Request, draft *model.Draft) error {
	r := reader{draft: draft, thoughts: thoughts{draft: draft}, calls: assembler{draft: draft}}
	err := p.server.Stream(ctx, "chat/completions", p.request(req), r.read)
	// Servers end with a reason to finish, with [DONE], or with both.
	if err != nil && (!r.finished || !errors.Is(err, wire.ErrUnfinished)) {
		return err
	}
	return r.thoughts.seal()
}

type reader struct {
	draft    *model.Draft
	thoughts thoughts
	calls    assembler
	finished bool
}

func (r *reader) read(data []byte) (last bool, err error) {
	if string(bytes.TrimSpace(data)) == "[DONE]" {
		return true, nil
	}
	var c chunk
	if err := wire.Decode(data, &c); err != nil {
		return false, err
	}
	r.meter(c.Usage)
	if c.Object == "error" { // vLLM
		return false, wire.Failure(data)
	}
	if c.Error.Err() != nil || len(c.Choices) == 0 {
		return false, c.Error.Err()
	}
	choice := c.Choices[0]
	r.meter(choice.Usage)
	r.write(cmp.Or(choice.Message, &choice.Delta))
	// The first of each case is the usual word. The others are Mistral's, Z.ai's, vLLM's and DeepSeek's.
	switch choice.FinishReason {
	case "length", "model_length", "model_context_window_exceeded":
		r.draft.Stop = model.StopLength
	case "content_filter", "sensitive":
		r.draft.Stop = model.StopRefusal
	case "error", "network_error", "abort", "insufficient_system_resource":
		return false, cmp.Or(choice.Error.Err(), errors.New("the server broke off the answer: "+choice.FinishReason))
	}
	r.finished = r.finished || choice.FinishReason != "" || choice.Message != nil
	return false, choice.Error.Err()
}

func (r *reader) write(d *delta) {
	r.thoughts.add(d)
	r.draft.Write(model.TextPart, string(d.Content))
	if d.Refusal != "" {
		r.draft.Write(model.TextPart, d.Refusal)
		r.draft.Stop = model.StopRefusal
	}
	for _, f := range d.ToolCalls {
		r.calls.add(f)
	}
}

func (r *reader) meter(u *usage) {
	if u == nil || u.PromptTokens+u.CompletionTokens == 0 {
		return
	}
	r.draft.Usage = model.Usage{
		InputTokens: u.PromptTokens,
		// Some servers count thinking in the total alone.
		OutputTokens:     max(u.CompletionTokens, u.TotalTokens-u.PromptTokens),
		CachedTokens:     max(u.PromptTokensDetails.CachedTokens, u.PromptCacheHitTokens, u.CachedTokens),
		CacheWriteTokens: u.PromptTokensDetails.CacheWriteTokens,
	}
	if cost, ok := u.Cost.(float64); ok {
		if u.IsBYOK {
			cost += u.CostDetails.Upstream
		}
		r.draft.CostUSD = &cost
	}
}
