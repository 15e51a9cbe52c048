package extend

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"reeve/internal/platform/text"
)

func resourcesTool(label string) Tool {
	return Tool{
		Name: "resources", ReadOnly: true,
		Description: "Read a resource (a document, file or record) of " + label + " by its uri. With no uri, list its resources.",
		Schema:      json.RawMessage(`{"type":"object","properties":{"uri":{"type":"string"},"cursor":{"type":"string"}}}`),
	}
}

func (p *peer) sendResources(ctx context.Context, arguments json.RawMessage) (*mcp.CallToolResult, error) {
	var in struct{ URI, Cursor string }
	if json.Unmarshal(arguments, &in) != nil {
		return declined("The uri and the cursor must be strings.")
	}
	if in.URI == "" {
		return p.listResources(ctx, in.Cursor)
	}
	read, err := p.session.ReadResource(ctx, &mcp.ReadResourceParams{URI: in.URI})
	if err != nil {
		return nil, err
	}
	result := new(mcp.CallToolResult)
	for _, contents := range read.Contents {
		result.Content = append(result.Content, &mcp.EmbeddedResource{Resource: contents})
	}
	return result, nil
}

func (p *peer) listResources(ctx context.Context, cursor string) (*mcp.CallToolResult, error) {
	page, err := p.session.ListResources(ctx, &mcp.ListResourcesParams{Cursor: cursor})
	if err != nil {
		return nil, err
	}
	var lines strings.Builder
	add := func(uri, name, description string) {
		fmt.Fprintf(&lines, "%s: %s\n", uri, text.Shorten(text.Line(p.described(text.Dotted(name, description))), 200))
	}
	for _, r := range page.Resources {
		if r != nil {
			add(r.URI, r.Name, r.Description)
		}
	}
	if page.NextCursor != "" {
		fmt.Fprintf(&lines, "[There are more, at the cursor %s]\n", page.NextCursor)
	} else if templates, err := p.session.ListResourceTemplates(ctx, nil); err == nil { // Many servers lack the method.
		for _, t := range templates.ResourceTemplates {
			if t != nil {
				add(t.URITemplate, t.Name, t.Description)
			}
		}
	}
	return said(cmp.Or(lines.String(), "It has no resources.")), nil
}
