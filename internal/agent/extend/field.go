package extend

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/mail"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"reeve/internal/agent/ask"
	"reeve/internal/platform/text"
)

// skip is the answer that takes a field's default, or leaves it out.
const skip = "-"

// A field is one value of a server's form.
type field struct {
	name     string
	schema   *jsonschema.Schema
	required bool
}

// A choice is a value that a field may have, and what a person knows it by.
type choice struct {
	value any
	title string
}

func choicesOf(s *jsonschema.Schema) (choices []choice) {
	if s == nil {
		return nil
	}
	titles, _ := s.Extra["enumNames"].([]any)
	for i, value := range s.Enum {
		if choices = append(choices, choice{value, fmt.Sprint(value)}); i < len(titles) {
			choices[i].title = fmt.Sprint(titles[i])
		}
	}
	for _, one := range slices.Concat(s.OneOf, s.AnyOf) {
		if one != nil && one.Const != nil {
			choices = append(choices, choice{*one.Const, cmp.Or(one.Title, fmt.Sprint(*one.Const))})
		}
	}
	for i := range choices {
		choices[i].title = text.Shorten(text.Line(choices[i].title), 100)
	}
	return choices
}

func (f field) query(fault string) (q ask.Query) {
	s := f.schema
	for _, c := range choicesOf(cmp.Or(s.Items, s)) {
		q.Options = append(q.Options, c.title)
	}
	parts := []string{text.Shorten(cmp.Or(s.Title, f.name), 100), text.Shorten(s.Description, 300), s.Format}
	switch {
	case s.Type == "boolean":
		q.Options = []string{"yes", "no"}
	case s.Type == "array":
		parts, q.Options = append(parts, "with commas between, any of: "+text.Shorten(strings.Join(q.Options, ", "), 1000)), nil
	case len(q.Options) > ask.MaxOptions:
		parts, q.Options = append(parts, "one of: "+text.Shorten(strings.Join(q.Options, ", "), 1000)), nil
	case s.Type == "number" || s.Type == "integer":
		parts = append(parts, s.Type)
	}
	if s.Default != nil {
		parts = append(parts, skip+" for "+text.Shorten(string(s.Default), 100))
	} else if !f.required {
		parts = append(parts, skip+" to leave it out")
	}
	if fault != "" {
		parts = append(parts, "your last answer does not fit: "+text.Shorten(fault, 200))
	}
	q.Text = text.Line(text.Dotted(parts...))
	return q
}

// read turns an answer into a value that fits the field, or into nil to leave it out.
func (f field) read(answer string) (value any, err error) {
	switch answer = strings.TrimSpace(answer); {
	case answer != skip && answer != "":
		value, err = valueOf(f.schema, answer)
	case f.schema.Default != nil:
		err = json.Unmarshal(f.schema.Default, &value)
	case f.required:
		err = errors.New("it is required")
	}
	if err != nil || value == nil {
		return nil, err
	}
	resolved, err := f.schema.Resolve(nil)
	if err == nil {
		err = resolved.Validate(value)
	}
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "validating root: "))
	}
	return value, nil
}

func valueOf(s *jsonschema.Schema, answer string) (_ any, err error) {
	for _, c := range choicesOf(s) {
		if strings.EqualFold(c.title, answer) || strings.EqualFold(fmt.Sprint(c.value), answer) {
			return c.value, nil
		}
	}
	switch s.Type {
	case "boolean":
		return truthOf(answer)
	case "number", "integer":
		n, err := strconv.ParseFloat(answer, 64)
		if err != nil || math.IsInf(n, 0) || math.IsNaN(n) {
			return nil, errors.New("it is not a number")
		}
		return n, nil
	case "array":
		var items []any
		for word := range strings.SplitSeq(answer, ",") {
			item, err := valueOf(cmp.Or(s.Items, &jsonschema.Schema{}), strings.TrimSpace(word))
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		return items, nil
	}
	return answer, checkFormat(s.Format, answer)
}

func truthOf(answer string) (bool, error) {
	word := strings.ToLower(strings.TrimSpace(answer))
	if yes := slices.Contains([]string{"yes", "y", "true"}, word); yes || slices.Contains([]string{"no", "n", "false"}, word) {
		return yes, nil
	}
	return false, errors.New("it is neither yes nor no")
}

// checkFormat is for the formats that MCP names, which the validator passes over.
func checkFormat(format, answer string) (err error) {
	var example string
	switch format {
	case "email":
		_, err = mail.ParseAddress(answer)
		example = "name@example.com"
	case "uri":
		_, err = url.ParseRequestURI(answer)
		example = "https://example.com"
	case "date":
		_, err = time.Parse(time.DateOnly, answer)
		example = "2030-01-31"
	case "date-time":
		_, err = time.Parse(time.RFC3339, answer)
		example = "2030-01-31T09:00:00Z"
	}
	if err != nil {
		return fmt.Errorf("write it like %s", example)
	}
	return nil
}
