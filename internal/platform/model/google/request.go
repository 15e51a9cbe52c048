// Package google speaks the Gemini API. Thought signatures go back on the parts
// that they came with, and tools' schemas are fitted to what Gemini takes.
package google

import (
	"cmp"
	"encoding/json"
	"strings"

	"reeve/internal/platform/model"
	"reeve/internal/platform/model/wire"
)

// unsigned is "skip_thought_signature_validator" in base64: Google's stand-in
// for the signature of a call that another model made.
const unsigned = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="

// A Provider calls one model.
type Provider struct {
	server     *wire.Server
	spec       model.Spec
	transcript *wire.Transcript[content]
}

// New returns a provider for the model spec at server.
func New(server *wire.Server, spec model.Spec) *Provider {
	p := &Provider{server: server, spec: spec}
	p.transcript = wire.NewTranscript(p.translate)
	return p
}

type request struct {
	GenerationConfig  generationConfig `json:"generationConfig"`
	Tools             []tool           `json:"tools,omitempty"`
	SystemInstruction *content         `json:"systemInstruction,omitempty"`
	Contents          []content        `json:"contents"`
}

type generationConfig struct {
	MaxOutputTokens int            `json:"maxOutputTokens,omitempty"`
	Temperature     *float64       `json:"temperature,omitempty"`
	TopP            *float64       `json:"topP,omitempty"`
	TopK            *int           `json:"topK,omitempty"`
	ThinkingConfig  thinkingConfig `json:"thinkingConfig,omitzero"`
}

type thinkingConfig struct {
	IncludeThoughts bool   `json:"includeThoughts,omitempty"`
	ThinkingBudget  *int   `json:"thinkingBudget,omitempty"`
	ThinkingLevel   string `json:"thinkingLevel,omitempty"`
}

type tool struct {
	FunctionDeclarations []declaration `json:"functionDeclarations"`
}

type declaration struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Parameters  schema `json:"parameters,omitempty"`
}

type content struct {
	Role  string `json:"role,omitempty"`
	Parts []part `json:"parts"`
}

type part struct {
	Text             *string           `json:"text,omitempty"` // empty text can carry a signature
	Thought          bool              `json:"thought,omitempty"`
	InlineData       *blob             `json:"inlineData,omitempty"`
	FunctionCall     *functionCall     `json:"functionCall,omitempty"`
	FunctionResponse *functionResponse `json:"functionResponse,omitempty"`
	ThoughtSignature string            `json:"thoughtSignature,omitempty"`
}

type blob struct {
	MimeType string `json:"mimeType"`
	Data     []byte `json:"data"`
}

type functionCall struct {
	ID   string          `json:"id"`
	Name string          `json:"name"`
	Args json.RawMessage `json:"args"`
}

type functionResponse struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Response struct {
		Output string `json:"output,omitempty"`
		Error  string `json:"error,omitempty"`
	} `json:"response"`
	Parts []part `json:"parts,omitempty"`
}

func (p *Provider) request(req model.Request) wire.Body {
	s := p.spec
	r := &request{GenerationConfig: generationConfig{cmp.Or(req.MaxOutput, s.MaxOutput), s.Temperature, s.TopP, s.TopK, thinking(s.Thinking)}}
	if req.System != "" {
		r.SystemInstruction = &content{Parts: []part{{Text: &req.System}}}
	}
	var declarations []declaration
	for _, t := range req.Tools {
		declarations = append(declarations, declaration{t.Name, t.Description, fitParameters(t.Schema)})
	}
	if declarations != nil {
		r.Tools = []tool{{declarations}}
	}
	r.Contents = []content{}
	return p.transcript.Body(r, req.Messages)
}

func (p *Provider) translate(previous, m model.Message) []content {
	if m.Role == model.Assistant {
		return []content{assistant(m)}
	}
	return []content{p.user(m, previous.Calls())}
}

func thinking(t model.Thinking) thinkingConfig {
	c := thinkingConfig{IncludeThoughts: t.Effort != model.Off && (t.Known || t.Effort != "")}
	switch {
	case t.Effort == "":
	case t.Style == model.ByBudget:
		c.ThinkingBudget = new(t.Effort.Budget())
	default:
		level := t.Effort.Among([]model.Effort{model.Minimal, model.Low, model.Medium, model.High})
		c.ThinkingLevel = strings.ToUpper(string(level))
	}
	return c
}

func assistant(m model.Message) content {
	c := content{Role: "model", Parts: make([]part, len(m.Parts))}
	firstCall := true
	for i, p := range m.Parts {
		out := part{ThoughtSignature: p.Replay}
		if p.Kind == model.CallPart {
			out.FunctionCall = &functionCall{p.Call.ID, p.Call.Name, p.Call.Arguments}
			if firstCall && p.Replay == "" {
				out.ThoughtSignature = unsigned
			}
			firstCall = false
		} else {
			out.Text, out.Thought = &m.Parts[i].Text, p.Kind == model.ThinkingPart
		}
		c.Parts[i] = out
	}
	return c
}

// user relies on a repaired history: m begins with a result for each of calls.
func (p *Provider) user(m model.Message, calls []model.Call) content {
	c := content{Role: "user", Parts: make([]part, len(m.Parts))}
	for i, in := range m.Parts {
		switch in.Kind {
		case model.ResultPart:
			response := respond(calls[i], in.Result)
			// Models from before thinking levels take no image inside a response.
			if p.spec.Thinking.Style != model.ByEffort {
				c.Parts, response.Parts = append(c.Parts, response.Parts...), nil
			}
			c.Parts[i].FunctionResponse = response
		case model.ImagePart:
			c.Parts[i] = picture(*in.Image)
		default:
			c.Parts[i].Text = &m.Parts[i].Text
		}
	}
	return c
}

func respond(call model.Call, r *model.Result) *functionResponse {
	out := &functionResponse{ID: call.ID, Name: call.Name}
	if r.IsError {
		out.Response.Error = r.Text
	} else {
		out.Response.Output = r.Text
	}
	for _, image := range r.Images {
		out.Parts = append(out.Parts, picture(image))
	}
	return out
}

func picture(image model.Image) part { return part{InlineData: &blob{image.MediaType, image.Data}} }
