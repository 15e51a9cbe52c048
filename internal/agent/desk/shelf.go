package desk

import (
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"reeve/internal/agent/tool"
	"reeve/internal/platform/model"
)

// Shelf lets the built-in agent find some of the desk's tools by a search, and call them by name.
func (d *Desk) Shelf(topic string, wanted func(name string) bool) tool.Shelf {
	return tool.Shelf{Topic: topic, Tools: func() (extras []tool.Extra) {
		for _, t := range d.Tools() {
			if !wanted(t.Name) {
				continue
			}
			schema, _ := json.Marshal(t.InputSchema) // A server has to encode it too.
			prepare := func(arguments json.RawMessage) (tool.Call, error) {
				return t.call(arguments, func(*mcp.CallToolResult) {}), nil
			}
			extras = append(extras, tool.Extra{Prepare: prepare, Tool: model.Tool{Name: t.Name, Description: t.Description, Schema: schema}})
		}
		return extras
	}}
}
