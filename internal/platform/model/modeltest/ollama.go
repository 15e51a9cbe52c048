package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"reeve/internal/platform/model"
)

// ollama is Ollama's own API.
type ollama struct{ server *Server }

type ollamaMessage struct {
	Role, Content, Thinking string

	Images     [][]byte
	ToolName   string `json:"tool_name"`
	ToolCallID string `json:"tool_call_id"`
	ToolCalls  []struct {
		ID       string
		Function struct {
			Name      string
			Arguments json.RawMessage
		}
	} `json:"tool_calls"`
}

func (s *Server) installed(name string) (Installed, error) {
	if s.Installed == nil {
		return Installed{name, []string{"completion", "tools", "vision", "thinking"}, 131_072}, nil
	}
	for _, m := range s.Installed {
		if m.Name == name {
			return m, nil
		}
	}
	return Installed{}, fmt.Errorf("model '%s' %w", name, errNotFound)
}

// serveInstalled answers the questions about Ollama's models.
func (s *Server) serveInstalled(w http.ResponseWriter, in *http.Request) {
	switch {
	case strings.HasSuffix(in.URL.Path, "/api/tags"):
		models := []object{}
		if s.Installed == nil {
			models = append(models, object{"name": "fake", "model": "fake"})
		}
		for _, m := range s.Installed {
			models = append(models, object{"name": m.Name, "model": m.Name})
		}
		writeJSON(w, http.StatusOK, object{"models": models})
	case strings.HasSuffix(in.URL.Path, "/api/show"):
		var body struct{ Model string }
		err := json.NewDecoder(io.LimitReader(in.Body, maxRequest)).Decode(&body)
		m, missing := s.installed(body.Model)
		if err := cmp.Or(err, missing); err != nil {
			writeJSON(w, http.StatusNotFound, object{"error": err.Error()})
			return
		}
		writeJSON(w, http.StatusOK, object{
			"capabilities": m.Capabilities,
			"model_info":   object{"general.architecture": "llama", "llama.context_length": m.Window},
		})
	default:
		http.NotFound(w, in)
	}
}

func (o ollama) decode(r *Request) error {
	var body struct {
		Model    string
		Think    any
		Tools    []chatTool
		Messages []ollamaMessage
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	m, err := o.server.installed(body.Model)
	lacks := func(capability string) bool { return !slices.Contains(m.Capabilities, capability) }
	switch {
	case err != nil:
		return err
	case len(body.Tools) > 0 && lacks("tools"):
		return fmt.Errorf("%q does not support tools", m.Name)
	case body.Think != nil && body.Think != false && lacks("thinking"):
		return fmt.Errorf("%q does not support thinking", m.Name)
	}
	r.Model = body.Model
	r.addTools(body.Tools)
	for _, message := range body.Messages {
		if len(message.Images) > 0 && lacks("vision") {
			return errors.New("this model does not support image input")
		}
		message.addTo(r)
	}
	return nil
}

func (m ollamaMessage) addTo(r *Request) {
	var images []model.Image
	for _, data := range m.Images {
		images = append(images, model.Image{MediaType: http.DetectContentType(data), Data: data})
	}
	switch m.Role {
	case "system":
		r.System += m.Content
	case "tool":
		r.addResult(model.Result{CallID: cmp.Or(m.ToolCallID, m.ToolName), Text: m.Content, Images: images})
	case "assistant":
		r.addText(model.Assistant, model.ThinkingPart, m.Thinking)
		r.addText(model.Assistant, model.TextPart, m.Content)
		for _, c := range m.ToolCalls {
			r.addCall(cmp.Or(c.ID, c.Function.Name), c.Function.Name, c.Function.Arguments)
		}
	default:
		r.addText(model.User, model.TextPart, m.Content)
		r.addImages(images...)
	}
}

func ollamaChunk(r Request, field string, value any) object {
	message := object{"role": "assistant", "content": ""}
	message[field] = value
	return object{"model": r.Model, "created_at": "2026-01-01T00:00:00Z", "message": message, "done": false}
}

func (ollama) answer(s *stream, r Request, reply Reply) {
	for _, piece := range pieces(reply.Thinking) {
		s.send(ollamaChunk(r, "thinking", piece))
	}
	for _, piece := range pieces(reply.Text) {
		s.send(ollamaChunk(r, "content", piece))
	}
	for i, c := range reply.Calls {
		if !isObject(c.Arguments) {
			return
		}
		function := object{"index": i, "name": c.Name, "arguments": json.RawMessage(c.Arguments)}
		s.send(ollamaChunk(r, "tool_calls", []object{{"id": c.ID, "function": function}}))
	}
}

func (ollama) finish(s *stream, r Request, reply Reply) {
	if c, ok := reply.malformed(); ok {
		s.send(object{"error": fmt.Sprintf("error parsing tool call: raw='%s'", c.Arguments)})
		return
	}
	last := ollamaChunk(r, "content", "")
	last["done"], last["done_reason"] = true, reply.reason("stop", "stop", "length", "stop")
	if u := reply.Usage; !reply.NoUsage {
		last["prompt_eval_count"], last["prompt_eval_cached_count"], last["eval_count"] = u.InputTokens, u.CachedTokens, u.OutputTokens
	}
	s.send(last)
}

func (ollama) refusal(_ int, message string) any { return object{"error": message} }

func (ollama) overloaded(s *stream) { s.send(object{"error": "model runner has unexpectedly stopped"}) }

func (ollama) tooLong() string {
	return "the prompt is longer than the context length currently available to the model"
}
