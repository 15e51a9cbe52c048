package google

import (
	"encoding/json"
	"testing"
)

func TestSchemaIsFittedToGemini(t *testing.T) {
	for given, want := range map[string]string{
		`{"type":"string","format":"uri","$comment":"x"}`:             `{"type":"STRING"}`,
		`{"type":["integer","null"],"minimum":1,"multipleOf":2}`:      `{"minimum":1,"nullable":true,"type":"INTEGER"}`,
		`{"oneOf":[{"const":"a"},{"type":"boolean"}]}`:                `{"anyOf":[{"enum":["a"],"type":"STRING"},{"type":"BOOLEAN"}]}`,
		`{"enum":[1,2],"description":"Size."}`:                        `{"description":"Size. One of [1 2].","type":"NUMBER"}`,
		`{"type":"array","uniqueItems":true}`:                         `{"items":{"type":"STRING"},"type":"ARRAY"}`,
		`{"$ref":"#/$defs/n","description":"Mine."}`:                  `{"description":"Mine.","type":"NUMBER"}`,
		`{"properties":{"const":true},"required":["const","ghost"]}`:  `{"properties":{"const":{"type":"STRING"}},"required":["const"],"type":"OBJECT"}`,
		`{"allOf":[{"properties":{"a":{}}},{"properties":{"b":{}}}]}`: `{"properties":{"a":{"type":"STRING"},"b":{"type":"STRING"}},"type":"OBJECT"}`,
	} {
		fitted := fitParameters([]byte(`{"$defs":{"n":{"type":"number","description":"Theirs."}},"properties":{"p":` + given + `}}`))
		if got, _ := json.Marshal(fitted["properties"].(schema)["p"]); string(got) != want {
			t.Errorf("%s\n got %s\nwant %s", given, got, want)
		}
	}
}

func FuzzFittingEndsAndIsRepeatable(f *testing.F) {
	f.Add(`{"properties":{"a":{"$ref":"#"},"b":{"$ref":"#"},"c":{"items":{"$ref":"#"}},"d":{"$ref":"#"}}}`)
	f.Add(`{"$ref":"#","allOf":[{"$ref":"#"},{"$ref":"#"},{"$ref":"#/allOf"}]}`)
	f.Add(`{"type":[{},["null"]],"properties":{"a":{"enum":[{}]}},"required":[{},1]}`)
	f.Add(`null`)
	f.Fuzz(func(t *testing.T, given string) {
		first, err := json.Marshal(fitParameters([]byte(given)))
		if second, _ := json.Marshal(fitParameters([]byte(given))); err != nil || string(first) != string(second) {
			t.Errorf("error %v, or %s is not %s", err, first, second)
		}
	})
}
