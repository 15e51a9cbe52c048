package extend

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// maxPrompt is the size, in bytes, of the longest prompt that a person is given.
const maxPrompt = 256 << 10

func promptsTool(label string) Tool {
	return Tool{
		Name: "prompts", ReadOnly: true,
		Description: "Get a prompt (a template of instructions) of " + label + " by its name. With no name, list its prompts.",
		Schema:      json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"},"arguments":{"type":"array","items":{"type":"string"},"description":"each as name=value"}}}`),
	}
}

func (p *peer) sendPrompts(ctx context.Context, arguments json.RawMessage) (*mcp.CallToolResult, error) {
	var in struct {
		Name      string
		Arguments []string
	}
	if json.Unmarshal(arguments, &in) != nil {
		return declined("The name must be a string, and the arguments a list of strings.")
	}
	if in.Name == "" {
		var lines strings.Builder
		for _, prompt := range p.listing.Load().Prompts {
			fmt.Fprintf(&lines, "%s(%s): %s\n", prompt.Name, strings.Join(prompt.Arguments, ", "), text.Shorten(text.Line(prompt.Description), 200))
		}
		return said(lines.String()), nil
	}
	params, err := p.promptParams(in.Name, in.Arguments)
	if err != nil {
		return declined("%s", p.explain(err))
	}
	return p.getPrompt(ctx, params)
}

// promptParams gives each word to the argument that it names, as in city=Oslo, or else to
// the next that has none. The last takes all that are left.
func (p *peer) promptParams(name string, words []string) (*mcp.GetPromptParams, error) {
	prompts := p.listing.Load().Prompts
	i := slices.IndexFunc(prompts, func(prompt Prompt) bool { return strings.EqualFold(prompt.Name, name) })
	if i < 0 {
		return nil, hint.With(hint.NotFound.Refusef("%s has no prompt %.60q", p.label, name), "List them with: reeve mcp test %s", p.label)
	}
	takes, given := prompts[i].Arguments, map[string]string{}
	var unnamed []string
	for _, word := range words {
		if key, value, ok := strings.Cut(word, "="); ok && (slices.Contains(takes, key) || slices.Contains(takes, key+"?")) {
			given[key] = value
		} else {
			unnamed = append(unnamed, word)
		}
	}
	named, last := maps.Clone(given), ""
	for _, argument := range takes {
		key, optional := strings.CutSuffix(argument, "?")
		if _, has := named[key]; !has && len(unnamed) > 0 {
			given[key], unnamed, last = unnamed[0], unnamed[1:], key
		} else if !has && !optional {
			return nil, hint.With(hint.Invalidf("the prompt %s needs its %s", name, key), "It takes: %s", strings.Join(takes, ", "))
		}
	}
	if len(unnamed) > 0 && last == "" {
		return nil, hint.Invalidf("the prompt %s has no argument for %.60q", name, unnamed[0])
	} else if len(unnamed) > 0 {
		given[last] += " " + strings.Join(unnamed, " ")
	}
	return &mcp.GetPromptParams{Name: prompts[i].Name, Arguments: given}, nil
}

func (p *peer) getPrompt(ctx context.Context, params *mcp.GetPromptParams) (*mcp.CallToolResult, error) {
	got, err := p.session.GetPrompt(ctx, params)
	if err != nil {
		return nil, err
	}
	result := new(mcp.CallToolResult)
	for _, message := range got.Messages {
		if message != nil {
			result.Content = append(result.Content, message.Content)
		}
	}
	return result, nil
}

// PromptText starts one server, and returns the text that it makes of a prompt and its arguments.
func PromptText(ctx context.Context, s Server, o Options, name string, arguments []string) (words string, _ error) {
	p := New([]Server{s}, o).peers[0]
	defer p.close()
	if err := p.refresh(ctx, Gate{}); err != nil {
		return "", p.safe(err)
	}
	params, err := p.promptParams(name, arguments)
	if err != nil {
		return "", err
	}
	err = p.use(ctx, Gate{}, "", func(ctx context.Context) error {
		result, err := p.getPrompt(ctx, params)
		if err == nil {
			words, _ = contentOf(result)
		}
		return err
	})
	if len(words) > maxPrompt {
		return "", hint.TooLarge.Refusef("the prompt is longer than %d KiB", maxPrompt>>10)
	}
	return p.withhold(text.Clean(words)), p.safe(err)
}
