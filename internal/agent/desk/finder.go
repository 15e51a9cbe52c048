package desk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/model"
)

// maxResult is how many bytes of an answer a ledger holds, and the built-in agent reads.
const maxResult = 128 << 10

// Finder returns the one tool by which the built-in agent finds and calls the rest, so
// that they cost no request anything until they are used.
func (d *Desk) Finder() tool.Extra {
	return tool.Extra{Prepare: d.prepare, Tool: model.Tool{
		Name:        Name,
		Description: "Reeve's board: tasks, subtasks, messages, questions for the user, plans. Give no tool to list its tools and their arguments.",
		Schema:      json.RawMessage(`{"type":"object","properties":{"tool":{"type":"string"},"arguments":{"type":"object"}}}`),
	}}
}

func (d *Desk) prepare(raw json.RawMessage) (tool.Call, error) {
	var in struct {
		Tool      string
		Arguments json.RawMessage
	}
	if json.Unmarshal(raw, &in) != nil {
		return tool.Call{}, errors.New("reeve takes {tool, arguments}")
	}
	// Some providers take no object whose properties are not named, and then send it as text.
	if quoted := ""; json.Unmarshal(in.Arguments, &quoted) == nil {
		in.Arguments = json.RawMessage(quoted)
	}
	if in.Tool == "" {
		list := func(context.Context) tool.Result { return tool.Result{Text: d.catalogue(), Brief: "listed"} }
		return tool.Call{Action: rules.Action{Kind: rules.Internal}, Summary: "its tools", Run: list}, nil
	}
	found := d.find(strings.TrimPrefix(in.Tool, Name+"."))
	if found.Tool == nil {
		return tool.Call{}, fmt.Errorf("reeve has no tool %.60q; give none to list them", in.Tool)
	}
	return found.call(in.Arguments, func(*mcp.CallToolResult) {}), nil
}

func (d *Desk) catalogue() string {
	var b strings.Builder
	b.WriteString(d.Instructions + "\n")
	for _, t := range d.Tools() {
		schema, _ := json.Marshal(t.InputSchema) // A server has to encode it too.
		fmt.Fprintf(&b, "\n%s: %s\n%s\n", t.Name, t.Description, schema)
	}
	return b.String()
}
