// Package compat speaks Chat Completions, as vLLM, llama.cpp, LM Studio,
// OpenRouter, DeepSeek, Kimi, Mistral and OpenAI itself do. It sends only what was
// asked for, and reads each server's dialect of the stream.
package compat

import (
	"cmp"
	"encoding/json"
	"strings"

	"reeve/internal/platform/model"
	"reeve/internal/platform/model/wire"
)

// A Provider calls one model.
type Provider struct {
	server     *wire.Server
	spec       model.Spec
	transcript *wire.Transcript[message]

	openAI, openRouter bool
	// keepsThoughts is set for DeepSeek and Kimi, which turn thinking on and
	// off in their own way, and reject an answer that comes back without any.
	keepsThoughts bool
	// mistral is set for Mistral's models, whose validator comes with them to other servers.
	mistral bool
}

// New returns a provider for the model spec at server.
func New(server *wire.Server, spec model.Spec) *Provider {
	name, _, _ := strings.Cut(spec.Name, "/")
	is := func(maker string) bool { return name == maker || strings.Contains(server.Host(), maker+".") }
	p := &Provider{
		server: server, spec: spec,
		openAI: is("openai"), openRouter: is("openrouter"),
		keepsThoughts: is("deepseek") || is("moonshot") || is("kimi"),
		mistral:       is("mistral") || isMistrals(spec.ID),
	}
	p.transcript = wire.NewTranscript(p.translate)
	return p
}

type request struct {
	Model         string `json:"model"`
	Stream        bool   `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	MaxTokens           int       `json:"max_tokens,omitempty"`
	MaxCompletionTokens int       `json:"max_completion_tokens,omitempty"`
	Temperature         *float64  `json:"temperature,omitempty"`
	TopP                *float64  `json:"top_p,omitempty"`
	TopK                *int      `json:"top_k,omitempty"`
	ReasoningEffort     string    `json:"reasoning_effort,omitempty"`
	Reasoning           reasoning `json:"reasoning,omitzero"`
	Thinking            typed     `json:"thinking,omitzero"`
	PromptCacheKey      string    `json:"prompt_cache_key,omitempty"`
	CacheControl        typed     `json:"cache_control,omitzero"`
	Tools               []tool    `json:"tools,omitempty"`
	Messages            []message `json:"messages"`
}

type typed struct {
	Type string `json:"type"`
}

type reasoning struct {
	Effort string `json:"effort"`
}

type tool struct {
	Type     string      `json:"type"`
	Function declaration `json:"function"`
}

type declaration struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters,omitempty"`
}

type message struct {
	Role string `json:"role"`
	// Content is a string, or a list of content if it holds an image.
	Content          any             `json:"content"`
	ReasoningContent string          `json:"reasoning_content,omitempty"`
	Reasoning        string          `json:"reasoning,omitempty"`
	ReasoningDetails json.RawMessage `json:"reasoning_details,omitempty"`
	ToolCalls        []toolCall      `json:"tool_calls,omitempty"`
	ToolCallID       string          `json:"tool_call_id,omitempty"`
}

type content struct {
	Type     string   `json:"type"`
	Text     string   `json:"text,omitempty"`
	ImageURL imageURL `json:"image_url,omitzero"`
}

type imageURL struct {
	URL string `json:"url"`
}

type toolCall struct {
	ID       string   `json:"id"`
	Type     string   `json:"type"`
	Function function `json:"function"`
	// ExtraContent holds the thought signature of Gemini behind this API.
	ExtraContent json.RawMessage `json:"extra_content,omitempty"`
}

type function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

func (p *Provider) request(req model.Request) wire.Body {
	r := &request{Model: p.spec.ID, Stream: true, Temperature: p.spec.Temperature, TopP: p.spec.TopP, TopK: p.spec.TopK}
	r.StreamOptions.IncludeUsage = true
	p.setThinking(r)
	if limit := cmp.Or(req.MaxOutput, p.spec.MaxOutput); p.openAI {
		r.MaxCompletionTokens, r.PromptCacheKey, r.TopK = limit, req.CacheKey, nil
	} else {
		r.MaxTokens = limit
	}
	// Of OpenRouter's models, Anthropic's cache only when asked to.
	if p.openRouter && strings.HasPrefix(p.spec.ID, "anthropic/") {
		r.CacheControl.Type = "ephemeral"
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

func (p *Provider) translate(_, m model.Message) (messages []message) {
	if m.Role == model.Assistant {
		messages = []message{p.assistant(m)}
	} else {
		messages = user(m)
	}
	if p.mistral {
		return forMistral(messages)
	}
	return messages
}

func (p *Provider) setThinking(r *request) {
	switch effort := p.spec.Thinking.Effort; {
	case effort == "":
	case p.openRouter:
		r.Reasoning.Effort = effort.OpenAI()
	case p.keepsThoughts && effort == model.Off:
		r.Thinking.Type = "disabled"
	case p.keepsThoughts:
		r.Thinking.Type, r.ReasoningEffort = "enabled", effort.OpenAI()
	default:
		r.ReasoningEffort = effort.OpenAI()
	}
}

func (p *Provider) assistant(m model.Message) message {
	out := message{Role: "assistant", Content: m.Text()}
	for _, part := range m.Parts {
		switch {
		case part.Kind == model.CallPart:
			out.ToolCalls = append(out.ToolCalls, toolCall{
				ID: part.Call.ID, Type: "function", ExtraContent: json.RawMessage(part.Replay),
				Function: function{part.Call.Name, string(part.Call.Arguments)},
			})
		case part.Kind != model.ThinkingPart:
		case part.Replay == inReasoningContent:
			out.ReasoningContent += part.Text
		case part.Replay == inReasoning:
			out.Reasoning += part.Text
		default:
			out.ReasoningDetails = json.RawMessage(part.Replay)
		}
	}
	if p.keepsThoughts {
		out.ReasoningContent = cmp.Or(out.ReasoningContent, " ")
	}
	// Behind OpenRouter, DeepSeek needs the list even if it is empty.
	if p.openRouter && out.ReasoningDetails == nil && out.Reasoning+out.ReasoningContent == "" {
		out.ReasoningDetails = json.RawMessage("[]")
	}
	return out
}

// user makes a message for each result, then one for all else. A tool's
// message can't hold images, so they follow as the user's.
func user(m model.Message) []message {
	var messages []message
	var rest []content
	var texts []string
	for _, part := range m.Parts {
		switch part.Kind {
		case model.ResultPart:
			messages = append(messages, message{Role: "tool", ToolCallID: part.Result.CallID, Content: part.Result.Text})
			for _, image := range part.Result.Images {
				rest = append(rest, content{Type: "text", Text: "Image from call " + part.Result.CallID + ":"}, picture(image))
			}
		case model.ImagePart:
			rest = append(rest, picture(*part.Image))
		default:
			rest, texts = append(rest, content{Type: "text", Text: part.Text}), append(texts, part.Text)
		}
	}
	switch len(rest) {
	case 0:
		return messages
	case len(texts):
		// Some chat templates take nothing but a string.
		return append(messages, message{Role: "user", Content: strings.Join(texts, "\n\n")})
	default:
		return append(messages, message{Role: "user", Content: rest})
	}
}

func picture(image model.Image) content {
	return content{Type: "image_url", ImageURL: imageURL{image.DataURL()}}
}
