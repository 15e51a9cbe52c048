package model

import (
	"encoding/json"
	"strings"
	"testing"
)

func mendTools() []Tool {
	return []Tool{{Name: "t", Schema: []byte(`{"type":"object","properties":{
		"s":{"type":"string"},"n":{"type":"integer"},"b":{"type":["boolean","null"]},"either":{"type":["string","number"]},"any":true,
		"list":{"type":"array","items":{"type":"object","properties":{"f":{"type":"number"}}}}}}`)}}
}

func TestUnambiguousArgumentsAreMended(t *testing.T) {
	for given, want := range map[string]string{
		"":                                `{}`,
		"null":                            `{}`,
		`{"s": "<7>", "n": 1}`:            `{"s":"<7>","n":1}`,
		"```json\n{\"n\": 1}\n```":        `{"n":1}`,
		`"{\"n\":\"1\"}"`:                 `{"n":1}`,
		"{\n\"s\":\"a\\\"\n\tb\"}":        `{"s":"a\"\n\tb"}`,
		`{"s":"7","n":"7","b":"True"}`:    `{"b":true,"n":7,"s":"7"}`,
		`{"n":"9007199254740993"}`:        `{"n":9007199254740993}`,
		`{"list":"[{\"f\":\"1.5\"}]"}`:    `{"list":[{"f":1.5}]}`,
		`{"n":"1.5","b":"yes","x":"1"}`:   `{"n":"1.5","b":"yes","x":"1"}`,
		`{"either":"1","any":"1","n":""}`: `{"either":"1","any":"1","n":""}`,
	} {
		if got := mendCall("functions.t", given, false, mendTools()); string(got.Arguments) != want || got.Problem != "" || got.Name != "t" {
			t.Errorf("%q became %s, with problem %q", given, got.Arguments, got.Problem)
		}
	}
}

func TestOtherArgumentsAreAProblem(t *testing.T) {
	for _, c := range []struct {
		given string
		cut   bool
		want  string
	}{
		{`{"s":"half`, false, "cut off"}, {``, true, "cut off"}, {`"{\"s\":"`, false, "cut off"},
		{`{'s': 1}`, false, "You sent: {'s': 1}"}, {`[1]`, false, "not a JSON object"}, {`{"n":1}{"n":2}`, false, "more text follows"},
	} {
		if got := mendCall("t", c.given, c.cut, mendTools()); string(got.Arguments) != "{}" || !strings.Contains(got.Problem, c.want) {
			t.Errorf("%q became %s, with problem %q", c.given, got.Arguments, got.Problem)
		}
	}
}

func FuzzMendedCallCanAlwaysBeSentBack(f *testing.F) {
	for _, seed := range []string{`{"n":"1","list":"[{}]"}`, "```", `"\"\""`, "{\"s\":\"\xff\n", `"null"`} {
		f.Add("t", seed)
		f.Add(seed, seed)
	}
	f.Fuzz(func(t *testing.T, name, arguments string) {
		got := mendCall(name, arguments, false, mendTools())
		if !json.Valid(got.Arguments) || got.Arguments[0] != '{' || !isIdentifier(got.Name, maxNameLength) {
			t.Errorf("got %q(%s)", got.Name, got.Arguments)
		}
	})
}
