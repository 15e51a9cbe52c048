package cell

import (
	"bytes"
	"encoding/json"
	"slices"
)

// overlaid lays one JSON object over another: objects merge and lists add up. If either
// is no such object, the upper one stands alone.
func overlaid(lower, upper []byte) []byte {
	below, above := object(lower), object(upper)
	if below == nil || above == nil {
		return upper
	}
	merge(below, above)
	return spell(below)
}

func merge(below, above map[string]any) {
	for key, value := range above {
		switch old := below[key].(type) {
		case map[string]any:
			if inner, ok := value.(map[string]any); ok {
				merge(old, inner)
				continue
			}
		case []any:
			if more, ok := value.([]any); ok {
				value = slices.Concat(old, more)
			}
		}
		below[key] = value
	}
}

// object reads a JSON object, which may have the comments that settings files allow,
// or returns nil.
func object(data []byte) (o map[string]any) {
	decoder := json.NewDecoder(bytes.NewReader(withoutComments(bytes.TrimPrefix(data, []byte("\ufeff")))))
	if decoder.UseNumber(); decoder.Decode(&o) != nil {
		return nil
	}
	return o
}

func withoutComments(data []byte) (kept []byte) {
	for inString := false; len(data) > 0; {
		size := 1
		switch {
		case inString && data[0] == '\\':
			size = min(2, len(data))
		case data[0] == '"':
			inString = !inString
		case !inString && bytes.HasPrefix(data, []byte("//")):
			_, data, _ = bytes.Cut(data, []byte("\n"))
			continue
		case !inString && bytes.HasPrefix(data, []byte("/*")):
			_, data, _ = bytes.Cut(data[2:], []byte("*/"))
			continue
		}
		kept, data = append(kept, data[:size]...), data[size:]
	}
	return kept
}

func spell(o map[string]any) []byte {
	data, _ := json.MarshalIndent(o, "", "  ") // It was read from JSON.
	return append(data, '\n')
}
