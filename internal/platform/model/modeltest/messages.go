package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"reeve/internal/platform/model"
)

// messages is Anthropic's Messages API.
type messages struct{}

type messagesBody struct {
	Model       string
	Stream      bool
	MaxTokens   int `json:"max_tokens"`
	Temperature *float64
	Thinking    struct {
		Type         string
		BudgetTokens int `json:"budget_tokens"`
	}
	System textOr[messagesBlock]
	Tools  []struct {
		Name, Description string
		InputSchema       json.RawMessage `json:"input_schema"`
	}
	Messages []struct {
		Role    model.Role
		Content textOr[messagesBlock]
	}
}

type messagesBlock struct {
	Type, Text, Signature, ID, Name string

	Thinking  *string
	Input     json.RawMessage
	ToolUseID string `json:"tool_use_id"`
	Content   textOr[messagesBlock]
	IsError   bool `json:"is_error"`
	Source    struct {
		MediaType string `json:"media_type"`
		Data      []byte
	}
}

func (messages) decode(r *Request) error {
	var body messagesBody
	if err := cmp.Or(json.Unmarshal(r.Body, &body), onlyKeys(r.Body, "model stream max_tokens messages system tools tool_choice "+
		"temperature top_p top_k thinking output_config cache_control metadata stop_sequences service_tier context_management")); err != nil {
		return err
	}
	r.Model, r.System = body.Model, body.System.Text
	for _, b := range body.System.List {
		r.System += b.Text
	}
	for _, t := range body.Tools {
		if !isObject(string(t.InputSchema)) {
			return errors.New("tools: input_schema: Field required")
		}
		r.Tools = append(r.Tools, model.Tool{Name: t.Name, Description: t.Description, Schema: t.InputSchema})
	}
	for i, m := range body.Messages {
		if len(m.Content.List) == 0 {
			m.Content.List = []messagesBlock{{Type: "text", Text: m.Content.Text}}
		}
		// Claude Code sends reminders as system messages within the conversation.
		if m.Role == "system" && i > 0 {
			continue
		}
		for j, b := range m.Content.List {
			if err := b.addTo(r, m.Role); err != nil {
				return fmt.Errorf("messages.%d.content.%d: %w", i, j, err)
			}
		}
	}
	return cmp.Or(body.check(r), r.checkIDs(isName))
}

func (body messagesBody) check(r *Request) error {
	budgeted := body.Thinking.Type == "enabled"
	switch n := len(r.Messages); {
	case r.Header.Get("Anthropic-Version") == "":
		return errors.New("anthropic-version: header is required")
	case !body.Stream:
		return errors.New("this fake only streams")
	case body.MaxTokens < 1:
		return errors.New("max_tokens: Field required")
	case n == 0 || r.Messages[0].Role != model.User || r.Messages[n-1].Role != model.User:
		return errors.New("messages: the conversation must begin and end with a user message")
	case budgeted && (body.Thinking.BudgetTokens < 1024 || body.Thinking.BudgetTokens >= body.MaxTokens):
		return errors.New("thinking.budget_tokens must be at least 1024 and less than max_tokens")
	case (budgeted || body.Thinking.Type == "adaptive") && *cmp.Or(body.Temperature, new(1.0)) != 1:
		return errors.New("`temperature` may only be set to 1 when thinking is enabled")
	case budgeted && n == 3 && len(r.Results()) > 0 && r.Messages[1].Parts[0].Kind != model.ThinkingPart:
		return errors.New("messages.1.content.0.type: Expected `thinking` or `redacted_thinking`")
	default:
		return nil
	}
}

func (b messagesBlock) addTo(r *Request, role model.Role) error {
	switch b.Type {
	case "text":
		if strings.TrimSpace(b.Text) == "" {
			return errors.New("text content blocks must contain non-whitespace text")
		}
		r.addText(role, model.TextPart, b.Text)
	case "thinking":
		if b.Thinking == nil || b.Signature != r.sign(*b.Thinking) {
			return errors.New("invalid `signature` in `thinking` block")
		}
		r.addText(role, model.ThinkingPart, *b.Thinking)
	case "image":
		r.addImages(model.Image(b.Source))
	case "tool_use":
		r.addCall(b.ID, b.Name, b.Input)
	case "tool_result":
		result := model.Result{CallID: b.ToolUseID, Text: b.Content.Text, IsError: b.IsError}
		for _, inner := range b.Content.List {
			result.Text += inner.Text
			if inner.Type == "image" {
				result.Images = append(result.Images, model.Image(inner.Source))
			}
		}
		r.addResult(result)
	default:
		return fmt.Errorf("unknown type %q", b.Type)
	}
	return nil
}

func (messages) answer(s *stream, r Request, reply Reply) {
	u := reply.Usage
	s.send(object{"type": "message_start", "message": object{
		"id": fmt.Sprint("msg_", r.Step()), "type": "message", "role": "assistant", "model": r.Model, "content": []any{},
		"stop_reason": nil, "stop_sequence": nil,
		"usage": object{
			"input_tokens": u.InputTokens - u.CachedTokens - u.CacheWriteTokens, "output_tokens": min(1, u.OutputTokens),
			"cache_read_input_tokens": u.CachedTokens, "cache_creation_input_tokens": u.CacheWriteTokens,
		},
	}})
	index := 0
	block := func(start object, kind, field, content string, more ...object) {
		s.send(object{"type": "content_block_start", "index": index, "content_block": start})
		for _, piece := range pieces(content) {
			s.send(object{"type": "content_block_delta", "index": index, "delta": object{"type": kind, field: piece}})
		}
		for _, delta := range more {
			s.send(object{"type": "content_block_delta", "index": index, "delta": delta})
		}
		s.send(object{"type": "content_block_stop", "index": index})
		index++
	}
	if reply.Thinking != "" {
		block(object{"type": "thinking", "thinking": "", "signature": ""}, "thinking_delta", "thinking", reply.Thinking,
			object{"type": "signature_delta", "signature": r.sign(reply.Thinking)})
	}
	if reply.Text != "" {
		block(object{"type": "text", "text": ""}, "text_delta", "text", reply.Text)
	}
	for _, c := range reply.Calls {
		block(object{"type": "tool_use", "id": c.ID, "name": c.Name, "input": object{}}, "input_json_delta", "partial_json", c.Arguments)
	}
}

func (messages) finish(s *stream, _ Request, reply Reply) {
	s.send(object{
		"type":  "message_delta",
		"delta": object{"stop_reason": reply.reason("end_turn", "tool_use", "max_tokens", "refusal"), "stop_sequence": nil},
		"usage": object{"output_tokens": reply.Usage.OutputTokens},
	})
	s.send(object{"type": "message_stop"})
}

func (messages) refusal(status int, message string) any {
	kind := map[int]string{
		http.StatusBadRequest:      "invalid_request_error",
		http.StatusUnauthorized:    "authentication_error",
		http.StatusPaymentRequired: "billing_error",
		http.StatusNotFound:        "not_found_error",
		http.StatusTooManyRequests: "rate_limit_error",
		529:                        "overloaded_error",
	}[status]
	return object{"type": "error", "error": object{"type": cmp.Or(kind, "api_error"), "message": message}}
}

func (messages) overloaded(s *stream) {
	s.send(object{"type": "error", "error": object{"type": "overloaded_error", "message": "Overloaded"}})
}

func (messages) tooLong() string { return "prompt is too long: 210000 tokens > 200000 maximum" }
