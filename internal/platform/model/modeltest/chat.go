package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"reeve/internal/platform/model"
)

// chat is Chat Completions, with thinking as DeepSeek and llama.cpp send it.
type chat struct{ includeUsage bool }

type chatTool struct {
	Function struct {
		Name, Description string
		Parameters        json.RawMessage
	}
}

type chatMessage struct {
	Role    string
	Content textOr[struct {
		Type, Text string
		ImageURL   struct{ URL string } `json:"image_url"`
	}]
	ReasoningContent string `json:"reasoning_content"`
	ToolCallID       string `json:"tool_call_id"`
	ToolCalls        []struct {
		ID       string
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
}

func (c *chat) decode(r *Request) error {
	var body struct {
		Model         string
		Stream        bool
		StreamOptions struct {
			IncludeUsage bool `json:"include_usage"`
		} `json:"stream_options"`
		Tools    []chatTool
		Messages []chatMessage
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	if !body.Stream {
		return errors.New("this fake only streams")
	}
	r.Model, c.includeUsage = body.Model, body.StreamOptions.IncludeUsage
	r.addTools(body.Tools)
	mistral := strings.Contains(strings.ToLower(body.Model), "stral")
	for i, m := range body.Messages {
		if err := m.addTo(r); err != nil {
			return fmt.Errorf("messages.%d: %w", i, err)
		}
		if mistral && i > 0 && m.Role == "user" && body.Messages[i-1].Role == "tool" {
			return errors.New("unexpected role 'user' after role 'tool'")
		}
	}
	if mistral {
		return r.checkIDs(regexp.MustCompile(`^[a-zA-Z0-9]{9}$`).MatchString)
	}
	return r.checkIDs(func(id string) bool { return id != "" && len(id) <= 40 })
}

func (r *Request) addTools(tools []chatTool) {
	for _, t := range tools {
		r.Tools = append(r.Tools, model.Tool{Name: t.Function.Name, Description: t.Function.Description, Schema: t.Function.Parameters})
	}
}

func (m chatMessage) addTo(r *Request) error {
	text := m.Content.Text
	var images []model.Image
	for _, part := range m.Content.List {
		text += part.Text
		if part.Type == "image_url" {
			images = append(images, fromDataURL(part.ImageURL.URL))
		}
	}
	if len(images) > 0 && m.Role != "user" {
		return errors.New("only a user message may hold an image")
	}
	switch m.Role {
	case "system", "developer":
		r.System += text
	case "user":
		r.addText(model.User, model.TextPart, text)
		r.addImages(images...)
	case "tool":
		r.addResult(model.Result{CallID: m.ToolCallID, Text: text})
	case "assistant":
		if text == "" && len(m.ToolCalls) == 0 {
			return errors.New("an assistant message needs content or tool_calls")
		}
		r.addText(model.Assistant, model.ThinkingPart, m.ReasoningContent)
		r.addText(model.Assistant, model.TextPart, text)
		for _, call := range m.ToolCalls {
			r.addCall(call.ID, call.Function.Name, []byte(call.Function.Arguments))
		}
	default:
		return fmt.Errorf("unknown role %q", m.Role)
	}
	return nil
}

func chatChunk(r Request, choices ...object) object {
	return object{
		"id": "chatcmpl-fake", "object": "chat.completion.chunk", "created": 1, "model": r.Model,
		"choices": append([]object{}, choices...),
	}
}

func (*chat) answer(s *stream, r Request, reply Reply) {
	send := func(delta object) { s.send(chatChunk(r, object{"index": 0, "delta": delta, "finish_reason": nil})) }
	send(object{"role": "assistant", "content": ""})
	for _, piece := range pieces(reply.Thinking) {
		send(object{"reasoning_content": piece})
	}
	for _, piece := range pieces(reply.Text) {
		send(object{"content": piece})
	}
	for i, c := range reply.Calls {
		send(object{"tool_calls": []object{{"index": i, "id": c.ID, "type": "function", "function": object{"name": c.Name, "arguments": ""}}}})
		for _, piece := range pieces(c.Arguments) {
			send(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}})
		}
	}
}

func (c *chat) finish(s *stream, r Request, reply Reply) {
	reason := reply.reason("stop", "tool_calls", "length", "content_filter")
	s.send(chatChunk(r, object{"index": 0, "delta": object{}, "finish_reason": reason}))
	if u := reply.Usage; c.includeUsage && !reply.NoUsage {
		last := chatChunk(r)
		last["usage"] = object{
			"prompt_tokens": u.InputTokens, "completion_tokens": u.OutputTokens, "total_tokens": u.InputTokens + u.OutputTokens,
			"prompt_tokens_details": object{"cached_tokens": u.CachedTokens, "cache_write_tokens": u.CacheWriteTokens},
		}
		s.send(last)
	}
	s.raw("data: [DONE]\n\n")
}

func (*chat) refusal(status int, message string) any {
	kind := "invalid_request_error"
	if status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	return object{"error": object{"message": message, "type": kind, "param": nil, "code": nil}}
}

func (*chat) overloaded(s *stream) {
	s.send(object{"error": object{"message": "The server is overloaded.", "type": "server_error"}})
}

func (*chat) tooLong() string {
	return "This model's maximum context length is 128000 tokens. However, your messages resulted in 130000 tokens."
}
