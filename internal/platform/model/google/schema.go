package google

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Bounds on a fitted schema, since references can loop and multiply.
const (
	maxSchemaDepth = 12
	maxSchemaNodes = 2000
)

type schema = map[string]any

// fitParameters rewrites a JSON Schema in the subset of OpenAPI that Gemini
// takes. One unknown keyword fails a whole request, so only known ones are
// kept. A function with no arguments has no schema at all.
func fitParameters(raw json.RawMessage) schema {
	f := fitter{nodes: maxSchemaNodes}
	if json.Unmarshal(raw, &f.root) != nil {
		return nil
	}
	if fitted := f.fit(f.root, 0); fitted["properties"] != nil {
		return fitted
	}
	return nil
}

type fitter struct {
	root  schema
	nodes int // that may yet be visited
}

func (f *fitter) fit(node any, depth int) schema {
	in := f.flatten(node, depth)
	out := schema{}
	for _, key := range []string{
		"description", "default", "nullable", "pattern", "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems",
	} {
		if value := in[key]; value != nil {
			out[key] = value
		}
	}
	switch choices := alternatives(in, out); len(choices) {
	case 0:
		f.fitType(in, out, depth)
	case 1:
		only := f.fit(choices[0], depth+1)
		maps.Copy(only, out)
		return only
	default:
		for i, choice := range choices {
			choices[i] = f.fit(choice, depth+1)
		}
		out["anyOf"] = choices
	}
	return out
}

// flatten merges into node what its $ref and allOf point to.
func (f *fitter) flatten(node any, depth int) schema {
	in, _ := node.(schema)
	if f.nodes--; depth > maxSchemaDepth || f.nodes < 0 {
		in = schema{"type": "object"}
	}
	bases, _ := in["allOf"].([]any)
	if ref, ok := in["$ref"].(string); ok {
		bases = slices.Concat(bases, []any{f.resolve(ref)})
	}
	out, properties, required := schema{}, schema{}, []any{}
	merge := func(s schema) {
		maps.Copy(out, s)
		more, _ := s["properties"].(schema)
		maps.Copy(properties, more)
		names, _ := s["required"].([]any)
		required = append(required, names...)
	}
	for _, base := range bases {
		merge(f.flatten(base, depth+1))
	}
	merge(in)
	out["properties"], out["required"] = properties, required
	return out
}

func (f *fitter) resolve(ref string) any {
	var node any = f.root
	for _, key := range strings.Split(ref, "/")[1:] {
		parent, _ := node.(schema)
		node = parent[strings.NewReplacer("~1", "/", "~0", "~").Replace(key)]
	}
	return node
}

// alternatives lists the schemas that in is a union of, and notes null in out.
func alternatives(in, out schema) []any {
	anyOf, _ := in["anyOf"].([]any)
	oneOf, _ := in["oneOf"].([]any)
	choices := slices.Concat(anyOf, oneOf)
	if types, ok := in["type"].([]any); ok {
		choices = nil
		for _, t := range types {
			choices = append(choices, schema{
				"type": t, "items": in["items"], "enum": in["enum"], "properties": in["properties"], "required": in["required"],
			})
		}
	} else if len(in["properties"].(schema)) > 0 {
		// Beside properties, a union only narrows what is already described.
		return nil
	}
	return slices.DeleteFunc(choices, func(choice any) bool {
		s, _ := choice.(schema)
		if s["type"] == "null" {
			out["nullable"] = true
		}
		return s["type"] == "null"
	})
}

func (f *fitter) fitType(in, out schema, depth int) {
	values, _ := in["enum"].([]any)
	if constant := in["const"]; constant != nil {
		values = []any{constant}
	}
	values = slices.DeleteFunc(slices.Clone(values), func(v any) bool { return v == nil })
	kind := kindOf(in, values)
	out["type"] = strings.ToUpper(kind)
	switch {
	case kind == "array":
		out["items"] = f.fit(in["items"], depth+1)
	case kind == "object":
		f.fitProperties(in, out, depth)
	case len(values) == 0:
	case kind == "string":
		for i, v := range values {
			values[i] = fmt.Sprint(v)
		}
		out["enum"] = values
	default: // Only strings can be listed.
		description, _ := out["description"].(string)
		out["description"] = strings.TrimSpace(fmt.Sprintf("%s One of %v.", description, values))
	}
}

// kindOf is the type of in. Gemini has none that means any value.
func kindOf(in schema, values []any) string {
	kind, _ := in["type"].(string)
	switch {
	case slices.Contains([]string{"string", "number", "integer", "boolean", "array", "object"}, kind):
		return kind
	case len(in["properties"].(schema)) > 0:
		return "object"
	case in["items"] != nil:
		return "array"
	case len(values) > 0:
		switch values[0].(type) {
		case float64:
			return "number"
		case bool:
			return "boolean"
		}
	}
	return "string"
}

func (f *fitter) fitProperties(in, out schema, depth int) {
	properties, wanted := in["properties"].(schema), in["required"].([]any)
	var required []string
	// In order, so that the bound on nodes falls in the same place each time.
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		properties[name] = f.fit(properties[name], depth+1)
		out["properties"] = properties
		if slices.Contains(wanted, any(name)) {
			required = append(required, name)
			out["required"] = required
		}
	}
}
