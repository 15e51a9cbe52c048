package model

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// anyObject is the schema that every provider takes.
const anyObject = `{"type":"object","properties":{}}`

type schema = map[string]any

// fitSchema rewrites what is sound JSON Schema, but fails a whole request at some provider.
// A schema with none of that keeps its bytes. The tool still checks its own arguments.
func fitSchema(raw json.RawMessage) json.RawMessage {
	value, _ := parseValue(string(raw))
	root, ok := value.(schema)
	if !ok {
		return json.RawMessage(anyObject)
	}
	changed := fitRoot(root)
	if changed = fitNode(root) || changed; !changed {
		return raw
	}
	fitted, _ := json.Marshal(root) // It was decoded from JSON.
	return fitted
}

// fitRoot leaves a plain object with the properties of all its variants. Anthropic and
// OpenAI take no union at the top, and OpenAI no object without properties.
func fitRoot(root schema) (changed bool) {
	properties, had := root["properties"].(schema)
	if !had {
		properties = schema{}
	}
	changed = !had || root["type"] != "object"
	root["type"], root["properties"] = "object", properties
	for _, key := range []string{"allOf", "anyOf", "oneOf", "enum", "not"} {
		if _, has := root[key]; !has {
			continue
		}
		variants, _ := root[key].([]any)
		for _, variant := range variants {
			absorb(root, definitionOf(root, variant), key == "allOf")
		}
		delete(root, key)
		changed = true
	}
	return changed
}

// definitionOf follows a reference to one of root's own definitions.
func definitionOf(root schema, node any) schema {
	s, _ := node.(schema)
	ref, _ := s["$ref"].(string)
	if place, name, local := strings.Cut(strings.TrimPrefix(ref, "#/"), "/"); local {
		definitions, _ := root[place].(schema)
		s, _ = definitions[name].(schema)
	}
	return s
}

// absorb adds a variant's properties to root. One that variants describe in different ways may be either.
func absorb(root, variant schema, always bool) {
	properties := root["properties"].(schema)
	more, _ := variant["properties"].(schema)
	for name, property := range more {
		if known, has := properties[name]; !has {
			properties[name] = property
		} else if !always {
			properties[name] = either(known, property)
		}
	}
	if names, _ := variant["required"].([]any); always && len(names) > 0 {
		required, _ := root["required"].([]any)
		for _, name := range names {
			if name, ok := name.(string); ok && !slices.Contains(required, any(name)) {
				required = append(required, name)
				root["required"] = required
			}
		}
	}
}

func either(known, other any) any {
	choices := []any{known}
	if s, _ := known.(schema); len(s) == 1 {
		if earlier, ok := s["anyOf"].([]any); ok {
			choices = earlier
		}
	}
	if slices.ContainsFunc(choices, func(choice any) bool { return reflect.DeepEqual(choice, other) }) {
		return known
	}
	return schema{"anyOf": append(slices.Clip(choices), other)}
}

// fitNode gives each array its items, which OpenAI demands. It spells out a schema that is only
// true or false, and drops an early draft's "required": true, since Ollama can decode neither.
func fitNode(node schema) (changed bool) {
	if _, early := node["required"].(bool); early {
		delete(node, "required")
		changed = true
	}
	if (&shape{Type: node["type"]}).allows("array") && node["items"] == nil {
		node["items"], changed = schema{}, true
	}
	fit := func(child any) any {
		switch child := child.(type) {
		case bool:
			if changed = true; !child {
				return schema{"not": schema{}}
			}
			return schema{}
		case schema:
			changed = fitNode(child) || changed
		}
		return child
	}
	for _, key := range []string{"properties", "$defs", "definitions"} {
		named, _ := node[key].(schema)
		for name, child := range named {
			named[name] = fit(child)
		}
	}
	for _, key := range []string{"allOf", "anyOf", "oneOf"} {
		listed, _ := node[key].([]any)
		for i, child := range listed {
			listed[i] = fit(child)
		}
	}
	for _, key := range []string{"items", "additionalProperties"} {
		if child, ok := node[key].(schema); ok {
			fit(child)
		}
	}
	return changed
}

// inWords returns t with its schema moved into its description, where no provider checks it.
func (t Tool) inWords() Tool {
	t.Description += "\n\nIts arguments must fit this JSON Schema: " + string(t.Schema)
	t.Schema = json.RawMessage(anyObject)
	return t
}
