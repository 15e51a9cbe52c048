// Package shape holds a model's answer to a JSON Schema.
package shape

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"reeve/internal/platform/text"
)

// The limits, in bytes.
const (
	MaxSchema = 32 << 10
	MaxValue  = 64 << 10
)

// maxStarts bounds the places in an answer at which a value is looked for.
const maxStarts = 64

// A Schema says what a value must look like.
type Schema struct{ resolved *jsonschema.Resolved }

// Parse reads a schema of draft 2020-12 or 7. It fetches nothing, so a $ref stays within it.
func Parse(source string) (Schema, error) {
	if len(source) > MaxSchema {
		return Schema{}, fmt.Errorf("the schema is longer than %d KiB", MaxSchema>>10)
	}
	var s jsonschema.Schema
	if err := json.Unmarshal([]byte(source), &s); err != nil {
		return Schema{}, fmt.Errorf("this is no JSON Schema: %w", err)
	}
	if err := refuseLoops(source); err != nil {
		return Schema{}, err
	}
	resolved, err := s.Resolve(nil)
	if err != nil {
		return Schema{}, fmt.Errorf("the schema can't be used: %w", err)
	}
	// The validator tells of a draft that it does not know only once it is used.
	if err := resolved.Validate(nil); err != nil && strings.Contains(err.Error(), "cannot validate version") {
		return Schema{}, fmt.Errorf("the schema is of %.80s, and only draft 2020-12 and draft-07 are known", s.Schema)
	}
	return Schema{resolved}, nil
}

// Read returns the value that an answer gives, compacted, if it fits.
func (s Schema) Read(answer string) (json.RawMessage, error) {
	raw, err := Find(answer)
	if err != nil {
		return nil, err
	}
	var value any
	if err := json.Unmarshal(raw, &value); err != nil {
		return nil, err
	}
	if err := s.resolved.Validate(value); err != nil {
		return nil, fmt.Errorf("it does not fit the schema: %s", text.Shorten(text.Line(err.Error()), 1000))
	}
	return raw, nil
}

// Find returns the JSON of an answer: all of it, or else the last object or array that
// starts a line, as one in a code block does.
func Find(answer string) (json.RawMessage, error) {
	found := strings.TrimSpace(strings.TrimPrefix(answer, "\ufeff"))
	if !json.Valid([]byte(found)) {
		found = lastValue(found)
	}
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(found)) != nil {
		return nil, errors.New("it holds no JSON")
	}
	if compact.Len() > MaxValue {
		return nil, fmt.Errorf("its JSON is longer than %d KiB", MaxValue>>10)
	}
	return compact.Bytes(), nil
}

func lastValue(rest string) (last string) {
	for starts := 0; rest != "" && starts < maxStarts; _, rest, _ = strings.Cut(rest, "\n") {
		if rest[0] != '{' && rest[0] != '[' {
			continue
		}
		starts++
		var value json.RawMessage
		if json.NewDecoder(strings.NewReader(rest)).Decode(&value) == nil {
			last, rest = string(value), rest[len(value):]
		}
	}
	return last
}
