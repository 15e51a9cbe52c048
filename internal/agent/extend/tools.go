package extend

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/model"
	"reeve/internal/platform/text"
)

// The bounds, in bytes, on what a server puts before the model.
const (
	maxName        = 64
	maxDescription = 2 << 10
	maxSchema      = 16 << 10
	maxResult      = 24 << 10
	// maxKept is how much of a longer result is stored.
	maxKept = 4 << 20

	maxImages = 4
)

// names holds the names that are taken. Rules ignore letter case, so it does too.
type names map[string]bool

// claim returns wanted, or if that is too long or taken, a name like it that
// depends on what it stands for.
func (taken names) claim(wanted, standsFor string) string {
	name := wanted
	for try := 0; name == "" || len(name) > maxName || taken[strings.ToLower(name)]; try++ {
		sum := sha256.Sum256(fmt.Append(nil, standsFor, try))
		name = fmt.Sprintf("%.*s_%x", maxName-9, wanted, sum[:4])
	}
	taken[strings.ToLower(name)] = true
	return name
}

// plain keeps the characters that every provider takes in a name, and those of also.
func plain(name, also string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' || strings.ContainsRune(also, r) {
			return r
		}
		return '_'
	}, name)
}

// offer describes the server's tools to the model, by names that are not taken.
func (p *peer) offer(taken names) (tools []tool.Extra) {
	session := p.session
	for _, t := range p.tools {
		// No grant for one tool may hold for another, so a name is never cut for rules.
		ruled := p.label + "." + plain(t.Name, ".")
		if ruled != p.label+"."+t.Name {
			ruled += fmt.Sprintf("_%.4x", sha256.Sum256([]byte(t.Name)))
		}
		spec := model.Tool{
			Name:        taken.claim("mcp__"+p.label+"__"+plain(t.Name, ""), ruled),
			Description: text.Head(text.Clean(p.withhold.Replace(t.Description)), maxDescription),
			Schema:      schemaOf(t),
		}
		tools = append(tools, tool.Extra{Tool: spec, Prepare: func(arguments json.RawMessage) (tool.Call, error) {
			return tool.Call{
				Action:  rules.Action{Kind: rules.Mcp, Command: ruled},
				Summary: ruled + " " + string(arguments),
				Run:     func(ctx context.Context) tool.Result { return p.call(ctx, session, t.Name, arguments) },
			}, nil
		}})
	}
	return tools
}

// schemaOf stands in for a schema that would have every request refused, or crowd it.
func schemaOf(t *mcp.Tool) json.RawMessage {
	fields, _ := t.InputSchema.(map[string]any)
	if schema, err := json.Marshal(fields); err == nil && fields["type"] == "object" && len(schema) <= maxSchema {
		return schema
	}
	return json.RawMessage(`{"type":"object","properties":{}}`)
}

func (p *peer) call(ctx context.Context, session *mcp.ClientSession, name string, arguments json.RawMessage) tool.Result {
	ctx, cancel := context.WithTimeoutCause(ctx, p.CallTime, fmt.Errorf("%w in %v", errSilent, p.CallTime))
	defer cancel()
	answer, err := session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: arguments})
	if err != nil {
		why := text.Head(p.withhold.Replace(cmp.Or(context.Cause(ctx), err).Error()), maxResult)
		return tool.Result{IsError: true, Brief: "failed", Text: fmt.Sprintf("The MCP server %s gave no result: %s. The call may or may not have taken effect.", p.label, why)}
	}
	words, images := contentOf(answer)
	words = p.withhold.Replace(text.Clean(words))
	r := tool.Result{Text: text.Ends(words, maxResult), IsError: answer.IsError, Images: images, Brief: text.Count(strings.Count(words, "\n")+1, "line")}
	if len(words) > maxResult {
		r.Full = []byte(text.Ends(words, maxKept))
	}
	return r
}

func contentOf(answer *mcp.CallToolResult) (words string, images []model.Image) {
	var parts []string
	for _, content := range answer.Content {
		part := "[Content that can't be shown]"
		switch c := content.(type) {
		case *mcp.TextContent:
			part = c.Text
		case *mcp.ResourceLink:
			part = c.Name + ": " + c.URI
		case *mcp.EmbeddedResource:
			if c.Resource != nil {
				part = c.Resource.URI + "\n" + cmp.Or(c.Resource.Text, part)
			}
		case *mcp.ImageContent:
			if len(images) == maxImages {
				break
			}
			if image, err := model.FitImage(c.Data); err == nil {
				part, images = "[An image]", append(images, image)
			}
		}
		parts = append(parts, part)
	}
	if len(parts) == 0 && answer.StructuredContent != nil {
		structured, _ := json.Marshal(answer.StructuredContent) // It was decoded from JSON.
		return string(structured), nil
	}
	return cmp.Or(strings.Join(parts, "\n"), "[No output]"), images
}
