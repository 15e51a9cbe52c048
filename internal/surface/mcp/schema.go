package mcp

import (
	"encoding"
	"encoding/json"
	"reflect"

	"reeve/internal/op"
)

// A schema is the small part of JSON Schema that every model's provider takes: one
// type to a value, and no references.
type schema struct {
	Type        string `json:"type,omitempty"`
	Description string `json:"description,omitempty"`

	Items *schema `json:"items,omitempty"`

	Properties           map[string]schema `json:"properties,omitzero"`
	Required             []string          `json:"required,omitempty"`
	AdditionalProperties *bool             `json:"additionalProperties,omitempty"`
}

func objectSchema(fields []op.Field) schema {
	object := schema{Type: "object", Properties: map[string]schema{}, AdditionalProperties: new(false)}
	for _, f := range fields {
		property := schemaOf(f.Type)
		if property.Description = f.Tag.Get("doc"); isDir(f) && property.Description == "" {
			property.Description = "the folder to work in (default: the one that this server runs in)"
		}
		if isJSON(f.Type) {
			property.Description += `; write it as JSON text, so a string has its own double quotes: "\"done\""`
		}
		if object.Properties[f.Name] = property; f.Required() {
			object.Required = append(object.Required, f.Name)
		}
	}
	return object
}

func schemaOf(t reflect.Type) schema {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Pointer:
		return schemaOf(t.Elem())
	case t.Kind() == reflect.String, isJSON(t), t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return schema{Type: "string"}
	case t.Kind() == reflect.Bool:
		return schema{Type: "boolean"}
	case zero.CanInt(), zero.CanUint():
		return schema{Type: "integer"}
	case zero.CanFloat():
		return schema{Type: "number"}
	case t.Kind() == reflect.Slice:
		return schema{Type: "array", Items: new(schemaOf(t.Elem()))}
	case t.Kind() == reflect.Struct:
		return objectSchema(op.Fields(t))
	}
	return schema{Type: "object"}
}

func isDir(f op.Field) bool { return f.Tag.Get("cli") == "dir" }

// isJSON reports a value of any type. A schema has to name one, so a tool takes it as text.
func isJSON(t reflect.Type) bool { return t == reflect.TypeFor[json.RawMessage]() }
