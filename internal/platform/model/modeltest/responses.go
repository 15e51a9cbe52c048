package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"reeve/internal/platform/model"
)

// responses is OpenAI's Responses API, with nothing stored.
type responses struct{ output []object }

type responsesPart struct {
	Type, Text string
	ImageURL   string `json:"image_url"`
}

type responsesItem struct {
	Type, Role, ID, Name, Arguments string

	CallID           string `json:"call_id"`
	EncryptedContent string `json:"encrypted_content"`
	Summary          []responsesPart
	Content, Output  textOr[responsesPart]
}

func (*responses) decode(r *Request) error {
	var body struct {
		Model, Instructions string
		Stream              bool
		PromptCacheKey      string `json:"prompt_cache_key"`
		TopK                *int   `json:"top_k"`
		Input               textOr[responsesItem]
		Tools               []struct {
			Type, Name, Description string
			Parameters              json.RawMessage
		}
	}
	switch err := json.Unmarshal(r.Body, &body); {
	case err != nil:
		return err
	case !body.Stream:
		return errors.New("this fake only streams")
	case body.TopK != nil:
		return errors.New("unknown parameter: 'top_k'")
	case len(body.PromptCacheKey) > 64:
		return errors.New("invalid 'prompt_cache_key': longer than 64")
	}
	r.Model, r.System = body.Model, body.Instructions
	for _, t := range body.Tools {
		if t.Type == "function" {
			r.Tools = append(r.Tools, model.Tool{Name: t.Name, Description: t.Description, Schema: t.Parameters})
		}
	}
	r.addText(model.User, model.TextPart, body.Input.Text)
	for i, item := range body.Input.List {
		if err := item.addTo(r); err != nil {
			return fmt.Errorf("input[%d]: %w", i, err)
		}
	}
	for _, m := range r.Messages {
		if m.Parts[len(m.Parts)-1].Kind == model.ThinkingPart {
			return errors.New("an item of type 'reasoning' was provided without its required following item")
		}
	}
	return r.checkIDs(func(id string) bool { return id != "" && len(id) <= 64 })
}

// addTo skips the many other types of item that the service takes.
func (item responsesItem) addTo(r *Request) error {
	switch item.Type {
	case "", "message":
		text, images := unpack(item.Content)
		if item.Role == "system" || item.Role == "developer" {
			r.System += text
			return nil
		}
		r.addText(model.Role(item.Role), model.TextPart, text)
		r.addImages(images...)
	case "reasoning":
		text, _ := unpack(textOr[responsesPart]{List: item.Summary})
		if item.Summary == nil || item.EncryptedContent != r.sign(item.ID+text) {
			return fmt.Errorf("the encrypted content for item %s could not be verified", item.ID)
		}
		r.addText(model.Assistant, model.ThinkingPart, text)
	case "function_call":
		r.addCall(item.CallID, item.Name, []byte(item.Arguments))
	case "function_call_output":
		text, images := unpack(item.Output)
		r.addResult(model.Result{CallID: item.CallID, Text: text, Images: images})
	}
	return nil
}

func unpack(content textOr[responsesPart]) (text string, images []model.Image) {
	text = content.Text
	for _, p := range content.List {
		text += p.Text
		if p.Type == "input_image" {
			images = append(images, fromDataURL(p.ImageURL))
		}
	}
	return text, images
}

func (d *responses) response(r Request, status string) object {
	return object{
		"id": "resp_fake", "object": "response", "created_at": 1, "model": r.Model, "status": status,
		"output": append([]object{}, d.output...), "parallel_tool_calls": true, "tool_choice": "auto", "tools": []any{},
	}
}

func (d *responses) answer(s *stream, r Request, reply Reply) {
	s.send(object{"type": "response.created", "response": d.response(r, "in_progress")})
	step := r.Step()
	if text := reply.Thinking; text != "" {
		id := fmt.Sprintf("rs_%d", step)
		part := object{"type": "summary_text", "text": text}
		event := d.begin(s, object{"type": "reasoning", "id": id, "summary": []any{}}, object{"summary_index": 0})
		event("reasoning_summary_part.added", object{"part": object{"type": "summary_text", "text": ""}})
		for _, piece := range pieces(text) {
			event("reasoning_summary_text.delta", object{"delta": piece})
		}
		event("reasoning_summary_text.done", object{"text": text})
		event("reasoning_summary_part.done", object{"part": part})
		d.end(s, object{"summary": []object{part}, "encrypted_content": r.sign(id + text)})
	}
	if text := reply.Text; text != "" {
		part := object{"type": "output_text", "text": text, "annotations": []any{}}
		event := d.begin(s, object{
			"type": "message", "id": fmt.Sprintf("msg_%d", step), "role": "assistant", "status": "in_progress", "content": []any{},
			"phase": reply.reason("final_answer", "commentary", "final_answer", "final_answer"),
		}, object{"content_index": 0})
		event("content_part.added", object{"part": object{"type": "output_text", "text": "", "annotations": []any{}}})
		for _, piece := range pieces(text) {
			event("output_text.delta", object{"delta": piece, "logprobs": []any{}})
		}
		event("output_text.done", object{"text": text, "logprobs": []any{}})
		event("content_part.done", object{"part": part})
		d.end(s, object{"status": "completed", "content": []object{part}})
	}
	for i, c := range reply.Calls {
		item := object{
			"type": "function_call", "id": fmt.Sprintf("fc_%d_%d", step, i), "status": "in_progress",
			"call_id": c.ID, "name": c.Name, "arguments": "",
		}
		if c.Namespace != "" {
			item["namespace"] = c.Namespace
		}
		event := d.begin(s, item, nil)
		for _, piece := range pieces(c.Arguments) {
			event("function_call_arguments.delta", object{"delta": piece})
		}
		event("function_call_arguments.done", object{"arguments": c.Arguments})
		d.end(s, object{"status": "completed", "arguments": c.Arguments})
	}
}

// begin adds an item, and returns a function that sends events about it.
func (d *responses) begin(s *stream, item, place object) func(kind string, event object) {
	index := len(d.output)
	d.output = append(d.output, item)
	s.send(object{"type": "response.output_item.added", "output_index": index, "item": item})
	return func(kind string, event object) {
		maps.Copy(event, place)
		maps.Copy(event, object{"type": "response." + kind, "output_index": index, "item_id": item["id"]})
		s.send(event)
	}
}

// end finishes the last item with these changes.
func (d *responses) end(s *stream, changes object) {
	index := len(d.output) - 1
	maps.Copy(d.output[index], changes)
	s.send(object{"type": "response.output_item.done", "output_index": index, "item": d.output[index]})
}

func (d *responses) finish(s *stream, r Request, reply Reply) {
	status := reply.reason("completed", "completed", "incomplete", "incomplete")
	response := d.response(r, status)
	if status == "incomplete" {
		response["incomplete_details"] = object{"reason": reply.reason("", "", "max_output_tokens", "content_filter")}
	}
	if u := reply.Usage; !reply.NoUsage {
		response["usage"] = object{
			"input_tokens": u.InputTokens, "output_tokens": u.OutputTokens, "total_tokens": u.InputTokens + u.OutputTokens,
			"input_tokens_details":  object{"cached_tokens": u.CachedTokens, "cache_write_tokens": u.CacheWriteTokens},
			"output_tokens_details": object{"reasoning_tokens": 0},
		}
	}
	s.send(object{"type": "response." + status, "response": response})
}

func (*responses) refusal(status int, message string) any { return new(chat).refusal(status, message) }

func (d *responses) overloaded(s *stream) {
	response := d.response(Request{}, "failed")
	response["error"] = object{"code": "server_error", "message": "The server is overloaded."}
	s.send(object{"type": "response.failed", "response": response})
}

func (*responses) tooLong() string {
	return "Your input exceeds the context window of this model. Please adjust your input and try again."
}
