package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"reeve/internal/platform/text"
)

// mendCall makes a call of what a model wrote, changing only what has one
// possible meaning. cut says that the answer was stopped during this call.
func mendCall(name, arguments string, cut bool, tools []Tool) Call {
	call := Call{Name: mendName(name), Arguments: []byte("{}")}
	object, err := parseObject(arguments)
	switch {
	case cut && (err != nil || blank(arguments)), errors.Is(err, io.ErrUnexpectedEOF):
		call.Problem = "The arguments were cut off before their end, so the call was not run. " +
			"Send it again; if it is long, do the work in smaller pieces."
	case err != nil:
		call.Problem = fmt.Sprintf("The arguments were not a JSON object (%v), so the call was not run. You sent: %s",
			err, text.Shorten(text.Line(arguments), 200))
	default:
		call.Arguments = object
		if i := slices.IndexFunc(tools, func(t Tool) bool { return t.Name == call.Name }); i >= 0 {
			call.Arguments = mendTypes(object, tools[i].Schema)
		}
	}
	return call
}

// mendName returns a name that no provider rejects when it is sent back.
func mendName(name string) string {
	name = strings.TrimPrefix(strings.TrimSpace(name), "functions.")
	if name == "" {
		return "unnamed"
	}
	return text.Head(strings.Map(func(r rune) rune {
		if inIdentifier(r) {
			return r
		}
		return '_'
	}, name), maxNameLength)
}

// parseObject reads a JSON object that may be empty, fenced, encoded twice or
// hold raw line breaks in its strings, and returns it in compact form.
func parseObject(s string) (json.RawMessage, error) {
	s = strings.TrimSpace(strings.ToValidUTF8(s, "\uFFFD"))
	if body, ok := strings.CutPrefix(s, "```"); ok {
		s = strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(body, "json"), "```"))
	}
	if s == "" || s == "null" {
		return []byte("{}"), nil
	}
	if err := text.CheckValues(s); err != nil {
		return nil, fmt.Errorf("the text %w", err)
	}
	s = escapeBreaks(s)
	var value json.RawMessage
	decoder := json.NewDecoder(strings.NewReader(s))
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	if decoder.InputOffset() < int64(len(s)) {
		return nil, errors.New("more text follows the first value")
	}
	if inner := ""; json.Unmarshal(value, &inner) == nil {
		return parseObject(inner)
	}
	if value[0] != '{' {
		return nil, errors.New("the value does not begin with {")
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, value)
	return compact.Bytes(), err
}

// escapeBreaks escapes the line breaks and tabs that stand inside strings.
func escapeBreaks(s string) string {
	var out strings.Builder
	var quoted, escaped bool
	for _, c := range []byte(s) {
		if i := strings.IndexByte("\n\r\t", c); i >= 0 && quoted && !escaped {
			out.WriteByte('\\')
			out.WriteByte("nrt"[i])
			continue
		}
		quoted = quoted != (c == '"' && !escaped)
		escaped = c == '\\' && !escaped
		out.WriteByte(c)
	}
	return out.String()
}

// shape is as much of a JSON Schema as mending needs.
type shape struct {
	Type       any               `json:"type"`
	Properties map[string]*shape `json:"properties"`
	Items      *shape            `json:"items"`
}

// mendTypes unquotes each value that came as a string where schema allows no
// string. Arguments that need no mending keep their bytes.
func mendTypes(arguments, schema json.RawMessage) json.RawMessage {
	var s shape
	// What does not fit a shape, such as a tuple's items, is left unmended.
	_ = json.Unmarshal(schema, &s)
	object, _ := parseValue(string(arguments))
	if _, changed := s.mend(object); changed {
		if mended, err := json.Marshal(object); err == nil {
			return mended
		}
	}
	return arguments
}

// mend returns the mended value; maps and slices are mended in place.
func (s *shape) mend(value any) (_ any, changed bool) {
	if s == nil {
		return value, false
	}
	if quoted, ok := value.(string); ok && !s.allows("string") {
		if inner, ok := parseValue(quoted); ok && s.fits(inner) {
			value, changed = inner, true
		}
	}
	var within bool
	switch v := value.(type) {
	case map[string]any:
		for key := range v {
			v[key], within = s.Properties[key].mend(v[key])
			changed = changed || within
		}
	case []any:
		for i := range v {
			v[i], within = s.Items.mend(v[i])
			changed = changed || within
		}
	}
	return value, changed
}

func (s *shape) fits(value any) bool {
	switch v := value.(type) {
	case json.Number:
		_, err := v.Int64()
		return s.allows("number") || err == nil && s.allows("integer")
	case bool:
		return s.allows("boolean")
	case []any:
		return s.allows("array")
	case map[string]any:
		return s.allows("object")
	default:
		return false
	}
}

func (s *shape) allows(name string) bool {
	if names, ok := s.Type.([]any); ok {
		return slices.Contains(names, any(name))
	}
	return s.Type == name
}

// parseValue reads one JSON value, with its numbers exact.
func parseValue(s string) (value any, ok bool) {
	if s == "True" || s == "False" {
		return s == "True", true
	}
	decoder := json.NewDecoder(strings.NewReader(s))
	decoder.UseNumber()
	ok = decoder.Decode(&value) == nil && blank(s[decoder.InputOffset():])
	return value, ok
}
