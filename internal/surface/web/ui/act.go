package ui

import (
	"encoding"
	"encoding/json"
	"io"
	"reflect"

	"github.com/a-h/templ"

	"reeve/internal/op"
)

// Act returns the attributes that have a button call an operation.
func Act[In, Out any](o op.Op[In, Out], in In) templ.Attributes {
	attrs := call(o.Spec, in)
	attrs["type"] = "button"
	return attrs
}

// Form returns the attributes that have a form call an operation. Each of its
// controls gives the field of the input that it is named for, over that of in.
func Form[In, Out any](o op.Op[In, Out], in In) templ.Attributes { return form(o.Spec, in) }

func form(s op.Spec, in any) templ.Attributes {
	kinds := map[string]string{}
	for _, f := range op.Fields(reflect.TypeOf(in)) {
		if kind := kindOf(f); kind != "" {
			kinds[f.Name] = kind
		}
	}
	attrs := call(s, in)
	// Such a form goes nowhere by itself, so a key that is typed in can't end up in a URL.
	attrs["method"], attrs["data-kinds"] = "dialog", asJSON(kinds)
	return attrs
}

func call(s op.Spec, in any) templ.Attributes {
	given := map[string]any{}
	for _, f := range op.Fields(reflect.TypeOf(in)) {
		if value := reflect.ValueOf(in).FieldByIndex(f.Index); !value.IsZero() {
			given[f.Name] = value.Interface()
		}
	}
	return templ.Attributes{"data-op": s.Route, "data-input": asJSON(given)}
}

// kindOf tells the script what to make of a control's text. It is empty for a string.
func kindOf(f op.Field) string {
	t := f.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch zero := reflect.Zero(t); {
	case f.Name == "request_id":
		return "key"
	case t == reflect.TypeFor[io.Reader]():
		return "body"
	case t.Kind() == reflect.String, t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return ""
	case t.Kind() == reflect.Bool:
		return "bool"
	case zero.CanInt(), zero.CanFloat():
		return "number"
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.String:
		return "list"
	}
	return "json"
}

func asJSON(value any) string {
	data, _ := json.Marshal(value) // Every operation's input is JSON.
	return string(data)
}
