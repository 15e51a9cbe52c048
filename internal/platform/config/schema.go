package config

import (
	"cmp"
	"encoding"
	"errors"
	"reflect"
	"strings"
	"time"
)

// A Schema is a JSON Schema, of draft 7, which is what editors know best. It has the usual spelling of
// a file: Reeve also reads other letter cases, and checks more than this can say.
type Schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []any              `json:"enum,omitempty"`
	AnyOf       []*Schema          `json:"anyOf,omitempty"`
	Items       *Schema            `json:"items,omitempty"`
	Properties  map[string]*Schema `json:"properties,omitempty"`
	// Others is false, or the Schema of the values whose keys the person chooses.
	Others any `json:"additionalProperties,omitempty"`
}

// Words are the values that a key can have, or the words of a Phrase, by the key's name.
type Words func(key string) []string

// SettingsSchema describes config.yaml.
func SettingsSchema() *Schema { return describe("Reeve's settings", reflect.TypeFor[Settings](), nil) }

// AgentSchema describes an agent's file.
func AgentSchema() *Schema { return describe("An agent for Reeve", reflect.TypeFor[Agent](), nil) }

// SchemaOf describes the files that Decode reads into a T.
func SchemaOf[T any](title string, words Words) *Schema {
	return describe(title, reflect.TypeFor[T](), words)
}

func describe(title string, whole reflect.Type, words Words) *Schema {
	s := describer{decoder{whole: whole}, words}.value(whole, "")
	s.Dialect, s.Title = "http://json-schema.org/draft-07/schema#", title
	return s
}

// A describer walks a type as a decoder does, and asks that one's parsers for their words.
type describer struct {
	decoder
	words Words
}

func (d describer) value(t reflect.Type, key string) *Schema {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch reflect.New(t).Interface().(type) {
	case *MCPServer:
		d.inServer = true
	case *Channel:
		d.inChannel = true
	case *Executor:
		d.inExecutor = true
	case *HookTable:
		return keyed(HookEvents(), d.value(t.Elem(), ""))
	case Phrase:
		return &Schema{AnyOf: []*Schema{d.word(key), keyed(d.choices(key), d.word(""))}}
	case *time.Duration, encoding.TextUnmarshaler:
		return &Schema{Type: orNull("string", "number"), Description: "a time, such as 90s, 30m or 7d"}
	}
	switch t.Kind() {
	case reflect.Struct:
		s := keyed(nil, nil)
		for _, f := range fields(t) {
			tag, key, value := t.FieldByIndex(f.index).Tag, f.key, d.value(f.typ, f.key)
			// Keys are matched in lower case, and some are usually written in another.
			if usual, _, _ := strings.Cut(tag.Get("json"), ","); strings.EqualFold(usual, key) {
				key = usual
			}
			s.Properties[key], value.Description = value, cmp.Or(tag.Get("doc"), value.Description)
		}
		return s
	case reflect.Map:
		return &Schema{Type: orNull("object"), Others: d.value(t.Elem(), "")}
	case reflect.Slice:
		// One value may stand for a list of one.
		item := d.value(t.Elem(), key)
		return &Schema{AnyOf: []*Schema{{Type: []string{"array"}, Items: item}, item}}
	case reflect.String:
		return d.word(key)
	case reflect.Bool:
		return &Schema{Type: orNull("boolean")}
	case reflect.Int:
		return &Schema{Type: orNull("integer")}
	}
	return &Schema{Type: orNull("number")}
}

// word describes a string, as which a number or a boolean is read too.
func (d describer) word(key string) *Schema {
	choices := d.choices(key)
	if choices == nil {
		return &Schema{Type: orNull("string", "number", "boolean")}
	}
	var s Schema
	for _, choice := range choices {
		s.Enum = append(s.Enum, choice)
	}
	s.Enum = append(s.Enum, nil)
	return &s
}

func (d describer) choices(key string) []string {
	if d.words != nil {
		return d.words(key)
	}
	_, err := d.parserOf(key)("")
	unknown, _ := errors.AsType[unknownWord](err)
	return unknown.choices
}

func keyed(keys []string, each *Schema) *Schema {
	s := &Schema{Type: orNull("object"), Properties: map[string]*Schema{}, Others: false}
	for _, key := range keys {
		s.Properties[key] = each
	}
	return s
}

// orNull is there since a key with no value is unset.
func orNull(types ...string) []string { return append(types, "null") }
