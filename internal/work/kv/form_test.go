package kv

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"reeve/internal/platform/hint"
)

func FuzzAStoredValueReadsBackTheSame(f *testing.F) {
	for _, seed := range []string{`{"b": [1.50, null], "a": "<\u0000\ud800>"}`, "\ufeff 12345678901234567890\r\n", `1 2`, "\"\xff\"", strings.Repeat("[", 40) + strings.Repeat("]", 40)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, given []byte) {
		value, err := Parse(given)
		if err != nil {
			if !hint.IsInvalid(err) {
				t.Fatalf("the refusal is no fault of the input: %v", err)
			}
			return
		}
		// A client on the way may escape more than it has to.
		escaped, err := json.Marshal(value)
		if err != nil {
			t.Fatal(err)
		}
		if again, err := Parse(escaped); err != nil || !bytes.Equal(again, value) {
			t.Fatalf("%s became %s: %v", value, again, err)
		}
	})
}
