package main

import (
	"os"
	"strings"
	"testing"
)

const sampleSource = `package cli

type Spec struct{ Name, Route string }
type Op[In, Out any] struct{}

func define[In, Out any](func(In) Out, Spec) (o Op[In, Out]) { return }

type Place struct{ Branch string 'json:"branch"' }
type landed struct {
	Place
	Parts  []landed
	Costs  map[string]struct{ Tokens int }
	Hidden bool 'json:"-"'
}

func (landed) EventType() string { return "task.landed" }

type Size struct{ Bytes int64 'json:"bytes"' }

var _ = define(func(int) Size { return Size{} }, Spec{Name: "backup"})
var _ = struct{ Type string 'json:"type"' }{"result"}
`

func promisesInSource(t *testing.T, source string) []string {
	dir := t.TempDir()
	for name, content := range map[string]string{"go.mod": "module cli\ngo 1.22\n", "run.go": strings.ReplaceAll(source, "'", "`")} {
		if err := os.WriteFile(dir+"/"+name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	found, err := readOutputs(t.Context(), dir, ".")
	if err != nil {
		t.Fatal(err)
	}
	return surface{outputs: found}.promises()
}

func TestAChangeToAnEventOrToPrintedJSONIsABreak(t *testing.T) {
	before := promisesInSource(t, sampleSource)
	for _, c := range []struct {
		from, to string
		breaks   bool
	}{
		{"task.landed", "task.merged", true},
		{`"branch"`, `"ref"`, true},
		{"Tokens int", "Tokens string", true},
		{"[]landed", "*landed", true},
		{`"bytes"`, `"size"`, true},
		{`"type"`, `"kind"`, true},
		{"Hidden bool", "Unseen bool", false},
		{"\tPlace\n", "\tPlace\n\tNote string\n", false},
		{"Size", "Extent", false},
	} {
		if broken := breaks(before, promisesInSource(t, strings.ReplaceAll(sampleSource, c.from, c.to))); len(broken) > 0 != c.breaks {
			t.Errorf("from %s to %s breaks %q", c.from, c.to, broken)
		}
	}
}
