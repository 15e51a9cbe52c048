package extend

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"reeve/internal/agent/tool"
	"reeve/internal/platform/model"
	"reeve/internal/platform/text"
)

// The bounds, in bytes, on what a server puts before the model.
const (
	maxDescription = 2 << 10
	maxSchema      = 16 << 10
	maxResult      = 24 << 10
	// maxKept is how much of a longer result is stored.
	maxKept = 4 << 20

	maxImages = 4
)

// A sender makes the request for a call, to a server that runs.
type sender func(ctx context.Context, arguments json.RawMessage) (*mcp.CallToolResult, error)

func said(words string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: words}}}
}

// declined is the result of a call that was not sent.
func declined(format string, args ...any) (*mcp.CallToolResult, error) {
	result := said(fmt.Sprintf(format, args...))
	result.IsError = true
	return result, nil
}

// toolSender looks at the tool again, since it was offered by a listing that may be old.
func (o offer) toolSender(p *peer, name string) sender {
	return func(ctx context.Context, arguments json.RawMessage) (*mcp.CallToolResult, error) {
		tools := p.listing.Load().Tools
		switch i := slices.IndexFunc(tools, func(t Tool) bool { return t.Name == name }); {
		case i < 0:
			return declined("The server has this tool no more. Find its present ones with tool_search.")
		case !tools[i].ReadOnly && o.gate.planning(ctx):
			return declined("Refused: %v", errNotForPlans)
		}
		return p.session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: arguments})
	}
}

func (p *peer) run(ctx context.Context, g Gate, callID string, arguments json.RawMessage, send sender) tool.Result {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.ready(ctx, g); err != nil {
		return tool.Result{IsError: true, Brief: "not run", Text: p.leftOut(err)}
	}
	changed := p.catchUp(ctx, g)
	var answer *mcp.CallToolResult
	err := p.use(ctx, g, callID, func(ctx context.Context) (err error) {
		answer, err = send(ctx, arguments)
		return err
	})
	if errors.Is(err, ErrSignIn) {
		return tool.Result{IsError: true, Brief: "not run", Text: p.leftOut(err)}
	} else if err != nil {
		why := text.Head(p.explain(err), maxResult)
		return tool.Result{IsError: true, Brief: "failed", Text: fmt.Sprintf("The MCP server %s gave no result: %s. The call may or may not have taken effect.", p.label, why)}
	}
	words, images := contentOf(answer)
	words = p.withhold(text.Clean(words))
	r := tool.Result{Text: text.Ends(words, maxResult), IsError: answer.IsError, Images: images, Brief: text.Count(strings.Count(words, "\n")+1, "line")}
	if len(words) > maxResult {
		r.Full = []byte(text.Ends(words, maxKept))
	}
	if p.catchUp(ctx, g) || changed {
		r.Text += fmt.Sprintf("\n[The tools of %s have changed. Find them with tool_search.]", p.label)
	}
	return r
}

// catchUp lists the server again if it has asked for that, and reports whether it has other tools now.
func (p *peer) catchUp(ctx context.Context, g Gate) bool {
	before := p.listing.Load().Tools
	if !p.changed.Load() || p.bounded(ctx, g, p.list) != nil {
		return false
	}
	return !slices.EqualFunc(before, p.listing.Load().Tools, func(a, b Tool) bool { return a.Name == b.Name })
}

func contentOf(answer *mcp.CallToolResult) (words string, images []model.Image) {
	var parts []string
	show := func(data []byte) string {
		if len(images) < maxImages {
			if image, err := model.FitImage(data); err == nil {
				images = append(images, image)
				return "[An image]"
			}
		}
		return unshown
	}
	for _, content := range answer.Content {
		part := unshown
		switch c := content.(type) {
		case *mcp.TextContent:
			part = c.Text
		case *mcp.ResourceLink:
			part = c.Name + ": " + c.URI
		case *mcp.EmbeddedResource:
			switch r := c.Resource; {
			case r == nil:
			case len(r.Blob) == 0:
				part = r.URI + "\n" + r.Text
			case strings.HasPrefix(r.MIMEType, "text/"):
				part = r.URI + "\n" + string(r.Blob)
			default:
				part = r.URI + "\n" + show(r.Blob)
			}
		case *mcp.ImageContent:
			part = show(c.Data)
		}
		parts = append(parts, part)
	}
	if len(parts) == 0 && answer.StructuredContent != nil {
		structured, _ := json.Marshal(answer.StructuredContent) // It was decoded from JSON.
		return string(structured), nil
	}
	return cmp.Or(strings.Join(parts, "\n"), "[No output]"), images
}

const unshown = "[Content that can't be shown]"
