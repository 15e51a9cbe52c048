// Package ollama speaks Ollama's own chat API. It sets the window and turns
// truncation off, so a long conversation is an error and never silently cut.
package ollama

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"reeve/internal/platform/model"
	"reeve/internal/platform/model/wire"
)

// A Provider calls one model.
type Provider struct {
	server     *wire.Server
	spec       model.Spec
	transcript *wire.Transcript[message]
}

// New returns a provider for the model spec at server.
func New(server *wire.Server, spec model.Spec) *Provider {
	return &Provider{server, spec, wire.NewTranscript(translate)}
}

type request struct {
	Model    string    `json:"model"`
	Stream   bool      `json:"stream"`
	Truncate bool      `json:"truncate"`
	Shift    bool      `json:"shift"`
	Think    any       `json:"think,omitempty"` // false, or a level
	Options  options   `json:"options"`
	Tools    []tool    `json:"tools,omitempty"`
	Messages []message `json:"messages"`
}

type options struct {
	NumCtx      int      `json:"num_ctx"`
	NumPredict  int      `json:"num_predict,omitempty"`
	Temperature *float64 `json:"temperature,omitempty"`
	TopP        *float64 `json:"top_p,omitempty"`
	TopK        *int     `json:"top_k,omitempty"`
}

type tool struct {
	Type     string      `json:"type"`
	Function declaration `json:"function"`
}

type declaration struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}

type message struct {
	Role       string     `json:"role"`
	Content    string     `json:"content"`
	Thinking   string     `json:"thinking,omitempty"`
	Images     [][]byte   `json:"images,omitempty"`
	ToolCalls  []toolCall `json:"tool_calls,omitempty"`
	ToolName   string     `json:"tool_name,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
}

type toolCall struct {
	ID       string   `json:"id"`
	Function function `json:"function"`
}

type function struct {
	Index     int             `json:"index"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

type chunk struct {
	Error      wire.Error
	Message    message
	Done       bool
	DoneReason string `json:"done_reason"`
	Input      int    `json:"prompt_eval_count"`
	Cached     int    `json:"prompt_eval_cached_count"`
	Output     int    `json:"eval_count"`
}

// Stream implements model.Provider.
func (p *Provider) Stream(ctx context.Context, req model.Request, draft *model.Draft) error {
	// An older server knows no way to turn truncation off.
	if tokens := model.EstimateTokens(req); tokens > p.spec.Window {
		return &model.Failure{
			Code:    "context_length_exceeded",
			Message: fmt.Sprintf("about %d tokens are more than context_window, which is %d", tokens, p.spec.Window),
		}
	}
	err := p.server.Stream(ctx, "api/chat", p.request(req), func(data []byte) (bool, error) { return read(data, draft) })
	f, ok := errors.AsType[*model.Failure](err)
	switch {
	case ok && strings.HasPrefix(f.Message, "error parsing tool call"):
		draft.Malformed(f.Message)
		return nil
	case ok && f.Status == http.StatusNotFound && strings.HasPrefix(f.Message, "model"):
		f.Advice = "Run: ollama pull " + p.spec.ID
	}
	return err
}

func read(data []byte, draft *model.Draft) (last bool, err error) {
	var c chunk
	if err := wire.Decode(data, &c); err != nil {
		return false, err
	}
	draft.Write(model.ThinkingPart, c.Message.Thinking)
	draft.Write(model.TextPart, c.Message.Content)
	for _, call := range c.Message.ToolCalls {
		b := draft.Open(model.CallPart)
		b.ID, b.Name = call.ID, call.Function.Name
		b.Write(string(call.Function.Arguments))
	}
	if c.Done {
		draft.Usage = model.Usage{InputTokens: c.Input, CachedTokens: c.Cached, OutputTokens: c.Output}
	}
	if c.DoneReason == "length" {
		draft.Stop = model.StopLength
	}
	return c.Done, c.Error.Err()
}

func (p *Provider) request(req model.Request) wire.Body {
	s := p.spec
	r := &request{Model: s.ID, Stream: true, Options: options{s.Window, cmp.Or(req.MaxOutput, s.MaxOutput), s.Temperature, s.TopP, s.TopK}}
	switch effort := s.Thinking.Effort; effort {
	case "":
	case model.Off:
		r.Think = false
	default:
		r.Think = effort.Among([]model.Effort{model.Low, model.Medium, model.High})
	}
	for _, t := range req.Tools {
		r.Tools = append(r.Tools, tool{"function", declaration{t.Name, t.Description, t.Schema}})
	}
	r.Messages = []message{}
	if req.System != "" {
		r.Messages = append(r.Messages, message{Role: "system", Content: req.System})
	}
	return p.transcript.Body(r, req.Messages)
}

func translate(previous, m model.Message) []message {
	if m.Role == model.Assistant {
		return []message{assistant(m)}
	}
	return user(m, previous.Calls())
}

func assistant(m model.Message) message {
	out := message{Role: "assistant", Content: m.Text()}
	for _, p := range m.Parts {
		switch p.Kind {
		case model.ThinkingPart:
			out.Thinking += p.Text
		case model.CallPart:
			out.ToolCalls = append(out.ToolCalls, toolCall{p.Call.ID, function{len(out.ToolCalls), p.Call.Name, p.Call.Arguments}})
		}
	}
	return out
}

// user relies on a repaired history: m begins with a result for each of
// calls. Many templates show only the user's images, so a result's go there.
func user(m model.Message, calls []model.Call) []message {
	var messages []message
	var texts []string
	var images [][]byte
	for i, p := range m.Parts {
		switch p.Kind {
		case model.ResultPart:
			messages = append(messages, message{Role: "tool", Content: p.Result.Text, ToolName: calls[i].Name, ToolCallID: calls[i].ID})
			for _, image := range p.Result.Images {
				texts, images = append(texts, "Image from call "+calls[i].ID+"."), append(images, image.Data)
			}
		case model.ImagePart:
			images = append(images, p.Image.Data)
		default:
			texts = append(texts, p.Text)
		}
	}
	if texts == nil && images == nil {
		return messages
	}
	return append(messages, message{Role: "user", Content: strings.Join(texts, "\n\n"), Images: images})
}
