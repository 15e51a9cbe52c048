package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"reeve/internal/guard/access"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// defaultLimit is the length of a page that a call gives no limit for.
const defaultLimit = 50

// A tool is one operation, as one caller may use it.
type tool struct {
	op.Operation
	node    *op.Node
	options Options
	fields  []op.Field
}

// handle gives every failure as a result, which is what a model gets to read.
func (t tool) handle(ctx context.Context, arguments json.RawMessage) *sdk.CallToolResult {
	result, err := t.call(access.With(ctx, t.options.Caller), arguments)
	if err != nil {
		result = said(hint.Lines(err))
		result.IsError = true
	}
	return result
}

func (t tool) call(ctx context.Context, arguments json.RawMessage) (*sdk.CallToolResult, error) {
	in, err := t.input(arguments)
	if err != nil {
		return nil, err
	}
	out, err := t.Invoke(ctx, t.node, in)
	if err != nil {
		return nil, err
	}
	if session := op.Unattended(out); session != "" && t.options.Attend != nil {
		if err := t.options.Attend(ctx, session); err != nil {
			return nil, err
		}
	}
	if d, ok := out.(op.Document); ok {
		return document(d)
	}
	result, err := structured(out)
	if t.options.Caller.Agent == nil && err == nil && op.AwaitsWork(out) {
		result.Content = append(result.Content, &sdk.TextContent{Text: "No server runs, so the task waits until the person runs `reeve work`. Tell them so."})
	}
	return result, err
}

// input returns a pointer to the operation's input.
func (t tool) input(arguments json.RawMessage) (any, error) {
	var given map[string]json.RawMessage
	if len(arguments) > 0 && json.Unmarshal(arguments, &given) != nil {
		return nil, hint.Invalidf("the arguments are not an object")
	}
	inType, _ := t.Types()
	in := reflect.New(inType)
	var names []string
	for _, f := range t.fields {
		if err := t.fill(f, in.Elem().FieldByIndex(f.Index), given[f.Name]); err != nil {
			return nil, err
		}
		names = append(names, f.Name)
		delete(given, f.Name)
	}
	if len(given) > 0 {
		return nil, hint.With(hint.Invalidf("there is no argument %.60q", slices.Min(slices.Collect(maps.Keys(given)))),
			"The arguments are: %s.", cmp.Or(strings.Join(names, ", "), "none"))
	}
	if list, ok := in.Interface().(interface{ Pages() *op.Paging }); ok {
		list.Pages().Limit = cmp.Or(list.Pages().Limit, defaultLimit)
	}
	return in.Interface(), nil
}

func (t tool) fill(f op.Field, field reflect.Value, given json.RawMessage) error {
	if err := text.CheckValues([]byte(given)); err != nil {
		return hint.TooLarge.Refusef("the argument %s %w", f.Name, err)
	}
	switch absent := given == nil || string(given) == "null"; {
	case absent && f.Required():
		return hint.With(hint.Invalidf("the argument %s is missing", f.Name), "It is %s.", f.Tag.Get("doc"))
	case !absent && isJSON(f.Type):
		// What is not text can only be meant as the value itself.
		if written := ""; json.Unmarshal(given, &written) == nil {
			given = json.RawMessage(written)
		}
		field.SetBytes(given)
	case !absent && json.Unmarshal(given, field.Addr().Interface()) != nil:
		return hint.Invalidf("the argument %s must be of the type %s, not %s", f.Name, schemaOf(f.Type).Type, text.Shorten(string(given), 60))
	case isDir(f) && !filepath.IsAbs(field.String()):
		field.SetString(filepath.Join(t.options.Dir, field.String()))
	case !absent:
		return refuseUnknownKeys(f, given)
	}
	return nil
}

// refuseUnknownKeys looks at every depth of an argument that is of the right type.
func refuseUnknownKeys(f op.Field, given json.RawMessage) error {
	strict := json.NewDecoder(bytes.NewReader(given))
	strict.DisallowUnknownFields()
	err := strict.Decode(reflect.New(f.Type).Interface())
	if err == nil {
		return nil
	}
	object := schemaOf(f.Type)
	for object.Items != nil {
		object = *object.Items
	}
	return hint.With(hint.Invalidf("the argument %s has an %.80s", f.Name, strings.TrimPrefix(err.Error(), "json: ")),
		"Its fields are: %s.", strings.Join(slices.Sorted(maps.Keys(object.Properties)), ", "))
}
