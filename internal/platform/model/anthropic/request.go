// Package anthropic speaks Anthropic's Messages API. Signed thinking goes back
// as it came, and every request asks for its prefix to be cached.
package anthropic

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"reeve/internal/platform/model"
	"reeve/internal/platform/model/wire"
)

const (
	// defaultOutput stands in when no limit is known, since one is required.
	defaultOutput  = 32_000
	smallestBudget = 1024
	// redacted begins the Replay of thinking that came encrypted. Any other
	// Replay is a signature.
	redacted = "redacted:"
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
	Model        string   `json:"model"`
	Stream       bool     `json:"stream"`
	MaxTokens    int      `json:"max_tokens"`
	Temperature  *float64 `json:"temperature,omitempty"`
	TopP         *float64 `json:"top_p,omitempty"`
	TopK         *int     `json:"top_k,omitempty"`
	Thinking     thinking `json:"thinking,omitzero"`
	OutputConfig struct {
		Effort model.Effort `json:"effort"`
	} `json:"output_config,omitzero"`
	// At this level the mark moves with the end of the conversation, and no
	// message has to change from one request to the next.
	CacheControl cacheControl `json:"cache_control"`
	Tools        []tool       `json:"tools,omitempty"`
	System       []systemText `json:"system,omitempty"`
	Messages     []message    `json:"messages"`
}

type thinking struct {
	Type         string `json:"type"`
	BudgetTokens int    `json:"budget_tokens,omitempty"`
	Display      string `json:"display,omitempty"`
}

type cacheControl struct {
	Type string `json:"type"`
}

type systemText struct {
	Type         string       `json:"type"`
	Text         string       `json:"text"`
	CacheControl cacheControl `json:"cache_control"`
}

type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"input_schema"`
	// Eager keeps a long argument from being held back, which looks like a stall.
	Eager bool `json:"eager_input_streaming"`
}

type message struct {
	Role    model.Role `json:"role"`
	Content []block    `json:"content"`
}

type block struct {
	Type      string          `json:"type"`
	Text      string          `json:"text,omitempty"`
	Thinking  *string         `json:"thinking,omitempty"` // required, even if empty
	Signature string          `json:"signature,omitempty"`
	Data      string          `json:"data,omitempty"`
	Source    *source         `json:"source,omitempty"`
	ID        string          `json:"id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Input     json.RawMessage `json:"input,omitempty"`
	ToolUseID string          `json:"tool_use_id,omitempty"`
	Content   any             `json:"content,omitempty"` // a string, or blocks
	IsError   bool            `json:"is_error,omitempty"`
}

type source struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

func (p *Provider) request(req model.Request) wire.Body {
	cached := cacheControl{"ephemeral"}
	r := &request{Model: p.spec.ID, Stream: true, MaxTokens: cmp.Or(req.MaxOutput, p.spec.MaxOutput, defaultOutput), CacheControl: cached}
	if req.System != "" {
		// A mark of its own lets a new session reuse the tools and the prompt.
		r.System = []systemText{{"text", req.System, cached}}
	}
	for _, t := range req.Tools {
		r.Tools = append(r.Tools, tool{t.Name, t.Description, t.Schema, true})
	}
	r.Messages = []message{}
	// The API takes no sampling together with thinking.
	if !p.setThinking(r, req.Messages) {
		r.Temperature, r.TopP, r.TopK = p.spec.Temperature, p.spec.TopP, p.spec.TopK
	}
	return p.transcript.Body(r, req.Messages)
}

// setThinking reports whether it has turned thinking on.
func (p *Provider) setThinking(r *request, messages []model.Message) bool {
	switch t := p.spec.Thinking; {
	case t.Style == model.NoThinking, t.Effort == "" && !t.Known:
		return false
	case t.Effort == model.Off:
		r.Thinking.Type = "disabled"
		return false
	case t.Style == model.ByBudget:
		budget := min(t.Effort.Budget(), r.MaxTokens*3/4)
		if budget < smallestBudget || !turnMayThink(messages) {
			return false
		}
		r.Thinking = thinking{Type: "enabled", BudgetTokens: budget}
	case t.Effort == "" && cmp.Or(p.spec.Temperature, p.spec.TopP) != nil:
		// The person has asked for sampling, and not for thinking.
		return false
	default:
		r.Thinking = thinking{Type: "adaptive", Display: "summarized"}
		r.OutputConfig.Effort = t.Effort.Among([]model.Effort{model.Low, model.Medium, model.High, model.Max})
	}
	return true
}

// turnMayThink reports whether the turn in hand is new or began with thinking.
// One that another model began can't go on with a budget.
func turnMayThink(messages []model.Message) bool {
	var firstAnswer []model.Part
	for _, m := range slices.Backward(messages) {
		if m.Role == model.Assistant {
			firstAnswer = m.Parts
		} else if m.Parts[0].Kind != model.ResultPart {
			break
		}
	}
	begun := blocks(firstAnswer)
	return len(begun) == 0 || begun[0].Type == "thinking" || begun[0].Type == "redacted_thinking"
}

func translate(_, m model.Message) []message { return []message{{m.Role, blocks(m.Parts)}} }

func blocks(parts []model.Part) []block {
	out := make([]block, 0, len(parts))
	for i, p := range parts {
		switch p.Kind {
		case model.TextPart:
			out = append(out, block{Type: "text", Text: p.Text})
		case model.ImagePart:
			out = append(out, picture(*p.Image))
		case model.CallPart:
			out = append(out, block{Type: "tool_use", ID: p.Call.ID, Name: p.Call.Name, Input: p.Call.Arguments})
		case model.ResultPart:
			out = append(out, result(p.Result))
		case model.ThinkingPart:
			// Thinking that was cut off has no signature, and is rejected.
			if data, ok := strings.CutPrefix(p.Replay, redacted); ok {
				out = append(out, block{Type: "redacted_thinking", Data: data})
			} else if p.Replay != "" {
				out = append(out, block{Type: "thinking", Thinking: &parts[i].Text, Signature: p.Replay})
			}
		}
	}
	return out
}

func result(r *model.Result) block {
	b := block{Type: "tool_result", ToolUseID: r.CallID, Content: &r.Text, IsError: r.IsError}
	if len(r.Images) > 0 {
		content := []block{{Type: "text", Text: r.Text}}
		for _, image := range r.Images {
			content = append(content, picture(image))
		}
		b.Content = content
	}
	return b
}

func picture(image model.Image) block {
	return block{Type: "image", Source: &source{"base64", image.MediaType, image.Data}}
}
