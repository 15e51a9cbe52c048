// Package openai speaks OpenAI's Responses API. It asks for nothing to be
// stored at the server: reasoning comes encrypted, and goes back as it came.
package openai

import (
	"cmp"
	"encoding/json"

	"reeve/internal/platform/model"
	"reeve/internal/platform/model/wire"
	"reeve/internal/platform/text"
)

const maxCacheKey = 64

// A Provider calls one model.
type Provider struct {
	server     *wire.Server
	spec       model.Spec
	transcript *wire.Transcript[any]
}

// New returns a provider for the model spec at server.
func New(server *wire.Server, spec model.Spec) *Provider {
	return &Provider{server, spec, wire.NewTranscript(inputItems)}
}

type request struct {
	Model           string    `json:"model"`
	Stream          bool      `json:"stream"`
	Store           bool      `json:"store"`
	MaxOutputTokens int       `json:"max_output_tokens,omitempty"`
	Temperature     *float64  `json:"temperature,omitempty"`
	TopP            *float64  `json:"top_p,omitempty"`
	Reasoning       reasoning `json:"reasoning,omitzero"`
	Include         []string  `json:"include,omitempty"`
	PromptCacheKey  string    `json:"prompt_cache_key,omitempty"`
	Tools           []tool    `json:"tools,omitempty"`
	Instructions    string    `json:"instructions,omitempty"`
	Input           []any     `json:"input"`
}

type reasoning struct {
	Effort  string `json:"effort"`
	Summary string `json:"summary,omitempty"`
}

type tool struct {
	Type        string          `json:"type"`
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
	// Strict is the default, and would make every optional argument required.
	Strict bool `json:"strict"`
}

type message struct {
	Type    string     `json:"type"`
	Role    model.Role `json:"role"`
	Phase   string     `json:"phase,omitempty"`
	Content any        `json:"content"` // a string, or a list of content
}

type content struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	ImageURL string `json:"image_url,omitempty"`
	Detail   string `json:"detail,omitempty"`
}

type functionCall struct {
	Type      string `json:"type"`
	CallID    string `json:"call_id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

type functionOutput struct {
	Type   string `json:"type"`
	CallID string `json:"call_id"`
	Output any    `json:"output"` // a string, or a list of content
}

func (p *Provider) request(req model.Request) wire.Body {
	r := &request{
		Model: p.spec.ID, Stream: true, Instructions: req.System, PromptCacheKey: text.Tail(req.CacheKey, maxCacheKey),
		MaxOutputTokens: cmp.Or(req.MaxOutput, p.spec.MaxOutput), Temperature: p.spec.Temperature, TopP: p.spec.TopP,
	}
	t := p.spec.Thinking
	r.Reasoning.Effort = t.Effort.OpenAI()
	if t.Known || t.Effort != "" {
		r.Include = []string{"reasoning.encrypted_content"}
	}
	// Summaries are refused to some accounts, so the default does without them.
	if t.Effort != "" && t.Effort != model.Off {
		r.Reasoning.Summary = "auto"
	}
	for _, t := range req.Tools {
		r.Tools = append(r.Tools, tool{Type: "function", Name: t.Name, Description: t.Description, Parameters: t.Schema})
	}
	r.Input = []any{}
	return p.transcript.Body(r, req.Messages)
}

func inputItems(_, m model.Message) []any {
	var items []any
	for i, part := range m.Parts {
		// Reasoning is rejected unless it is whole, and something follows it.
		if part.Kind != model.ThinkingPart || part.Replay != "" && i < len(m.Parts)-1 {
			items = append(items, inputItem(m.Role, part))
		}
	}
	return items
}

// inputItem reads Replay as a whole reasoning item, or as a text's phase.
func inputItem(role model.Role, p model.Part) any {
	switch p.Kind {
	case model.ThinkingPart:
		return json.RawMessage(p.Replay)
	case model.CallPart:
		return functionCall{"function_call", p.Call.ID, p.Call.Name, string(p.Call.Arguments)}
	case model.ResultPart:
		return functionOutput{"function_call_output", p.Result.CallID, output(p.Result)}
	case model.ImagePart:
		return message{Type: "message", Role: role, Content: []content{picture(*p.Image)}}
	default:
		return message{Type: "message", Role: role, Phase: p.Replay, Content: p.Text}
	}
}

func output(r *model.Result) any {
	if len(r.Images) == 0 {
		return &r.Text
	}
	list := []content{{Type: "input_text", Text: r.Text}}
	for _, image := range r.Images {
		list = append(list, picture(image))
	}
	return list
}

func picture(image model.Image) content {
	return content{Type: "input_image", ImageURL: image.DataURL(), Detail: "auto"}
}
