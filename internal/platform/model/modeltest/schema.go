package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
)

// checkSchema rejects the sound JSON Schemas that an API does. Gemini's are checked as they are decoded.
func checkSchema(api API, data json.RawMessage) error {
	var top object
	if json.Unmarshal(data, &top) != nil || api == Google {
		return nil //nolint:nilerr // A tool may have no schema.
	}
	if api == Ollama {
		return json.Unmarshal(data, new(ollamaProperty))
	}
	for _, key := range []string{"allOf", "anyOf", "oneOf"} {
		if top[key] != nil {
			return fmt.Errorf("the schema has %s at the top level", key)
		}
	}
	if api == Anthropic {
		return nil
	}
	if top["type"] == "object" && top["properties"] == nil {
		return errors.New("an object's schema has no properties")
	}
	return checkArrays(top)
}

// An ollamaProperty has the members of a schema that Ollama decodes into fixed types.
type ollamaProperty struct {
	Properties map[string]ollamaProperty
	AnyOf      []ollamaProperty
	Required   []string
}

func checkArrays(s object) (err error) {
	if s["type"] == "array" && s["items"] == nil {
		return errors.New("an array's schema has no items")
	}
	properties, _ := s["properties"].(object)
	for _, property := range properties {
		inner, _ := property.(object)
		err = errors.Join(err, checkArrays(inner))
	}
	return err
}
