package mcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/surface/api"
)

// MaxResult is the most, in bytes, that a result holds of a document or of JSON.
const MaxResult = 128 << 10

func said(words string) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text.Clean(words)}}}
}

func cut(start, advice string) *sdk.CallToolResult {
	return said(fmt.Sprintf("%s\n\n[Cut after %d KiB. %s]", text.Head(start, MaxResult), MaxResult>>10, advice))
}

// structured gives an output as an object, and as text for clients that read only that.
func structured(out any) (*sdk.CallToolResult, error) {
	if reflect.TypeOf(out).Kind() == reflect.Slice {
		out = map[string]any{"items": out}
	}
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(api.WithoutNulls(out)); err != nil {
		return nil, err
	}
	data := strings.TrimSpace(b.String())
	if len(data) > MaxResult {
		return cut(data, "The call succeeded. For a list, give a smaller limit."), nil
	}
	result := said(data)
	result.StructuredContent = json.RawMessage(data)
	return result, nil
}

func document(d op.Document) (*sdk.CallToolResult, error) {
	var start head
	err := d.Write(&start)
	switch full := len(start.data) > MaxResult; {
	case err != nil && !full:
		return nil, err
	case bytes.IndexByte(start.data, 0) >= 0:
		return nil, hint.With(hint.Invalidf("this is not text"), "The command of the same name writes it out whole.")
	case full:
		return cut(string(start.data), "The command of the same name prints it whole."), nil
	}
	return said(string(start.data)), nil
}

// A head keeps one byte more than a result holds, and then stops its writer.
type head struct{ data []byte }

func (h *head) Write(p []byte) (int, error) {
	n := min(len(p), MaxResult+1-len(h.data))
	if h.data = append(h.data, p[:n]...); n < len(p) {
		return n, errors.New("the result is full")
	}
	return n, nil
}
