package shape_test

import (
	"encoding/json"
	"strings"
	"testing"

	"reeve/internal/platform/shape"
)

func TestTheValueIsFoundAsModelsWriteIt(t *testing.T) {
	schema, err := shape.Parse(`{"type":"object","required":["n"],"properties":{"n":{"type":"integer"}}}`)
	if err != nil {
		t.Fatal(err)
	}
	for answer, want := range map[string]string{
		`{"n": 1}`: `{"n":1}`,
		"Here it is:\r\n```json\r\n{\r\n \"n\": 2\r\n}\r\n```\r\nDone.": `{"n":2}`,
		"{\"n\": 1}\nOn second thoughts:\n{\"n\": 3}":                   `{"n":3}`,
		"[a link](x)\n{\"n\": 4, \"in\":\n{\"n\": 5}}":                  `{"n":4,"in":{"n":5}}`,
		`{"n": "one"}`: "does not fit",
		"n is 1":       "no JSON",
		`{"n": 1`:      "no JSON",
	} {
		got, err := schema.Read(answer)
		if string(got) != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q gives %s, %v; want %s", answer, got, err, want)
		}
	}
}

func TestASchemaThatCantBeUsedIsRefused(t *testing.T) {
	for source, want := range map[string]string{
		`{"$ref":"#"}`: "back to itself",
		`{"properties":{"a":{"$ref":"#/$defs/a"}},"$defs":{"a":{"anyOf":[{"$ref":"#/$defs/a"}]}}}`: "back to itself",
		`{"$ref":"https://example.com/s.json"}`:                                                    "must point into",
		`{"$schema":"http://json-schema.org/draft-04/schema#"}`:                                    "only draft",
		`type: object`: "no JSON Schema",
	} {
		if _, err := shape.Parse(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v; want %s", source, err, want)
		}
	}
	if _, err := shape.Parse(`{"properties":{"children":{"items":{"$ref":"#"}}}}`); err != nil {
		t.Errorf("a tree is refused: %v", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(`{"items":{"$ref":"#"},"not":{"$ref":"#/items/x"}}`, "So:\n[[],[1]]")
	f.Add(`{"$defs":{"a":{"type":"integer"}},"allOf":[{"$ref":"#/$defs/a"}]}`, "7")
	f.Fuzz(func(t *testing.T, source, answer string) {
		schema, err := shape.Parse(source)
		if err != nil {
			return
		}
		if value, err := schema.Read(answer); err == nil && !json.Valid(value) {
			t.Errorf("%q is no JSON", value)
		}
	})
}
