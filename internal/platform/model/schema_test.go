package model

import (
	"bytes"
	"encoding/json"
	"testing"
)

func FuzzAFittedSchemaIsAnObjectThatNeedsNoMoreFitting(f *testing.F) {
	f.Add(`{"oneOf":[{"$ref":"#/properties/a"},{"properties":{"a":true}},false],"properties":{"a":{"properties":{"a":{"type":"array"}}}}}`)
	f.Add(`{"allOf":[{"required":[{},"a"]},{"$ref":"#/anyOf/0"}],"required":[[]],"not":1}`)
	f.Fuzz(func(t *testing.T, given string) {
		fitted := fitSchema(json.RawMessage(given))
		if !json.Valid(fitted) || !bytes.Equal(fitSchema(fitted), fitted) {
			t.Errorf("it became %s, and then %s", fitted, fitSchema(fitted))
		}
	})
}
