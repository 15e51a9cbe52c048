package workflow

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
)

// A File is the workflows that were read from one, and what their author should know.
type File struct {
	Workflows []Workflow `json:"workflows"`
	Warnings  []string   `json:"warnings"`
	// text is all of a file in Reeve's own format.
	text string
}

// textOf returns the file's text, with the name that a workflow took from the file's.
// It is empty unless that reads as the same workflow.
func (f File) textOf(w Workflow) string {
	for _, text := range []string{f.text, "name: " + w.Name + "\n" + f.text} {
		if same, _, err := parse("", text); err == nil && len(text) <= maxBytes && reflect.DeepEqual(same, w) {
			return text
		}
	}
	return ""
}

// Read reads a file in Reeve's format or in Kandev's, whose agents are looked for among
// those named.
func Read(file, source string, agents []string) (File, error) {
	root, err := config.ReadTree(file, source)
	if err != nil {
		return File{}, err
	}
	if field(root, "type").Value == kandevType {
		return fromKandev(file, root, agents)
	}
	w, warnings, err := parse(file, source)
	return File{[]Workflow{w}, warnings, source}, err
}

// parse reads Reeve's own format. A workflow with no name takes the file's.
func parse(file, source string) (w Workflow, warnings []string, err error) {
	layer, err := config.Decode(file, source, &w)
	if err != nil {
		if strings.Contains(source, kandevType) {
			err = hint.With(err, "Kandev's files are read by: reeve workflow import FILE")
		}
		return Workflow{}, nil, err
	}
	if ending := filepath.Ext(file); ending != "" {
		w.Name = cmp.Or(w.Name, strings.TrimSuffix(filepath.Base(file), ending))
	}
	c := &checker{Workflow: &w, mistakes: &hint.Mistakes{File: file}, lineOf: layer.Line}
	c.check()
	return w, c.warnings, c.mistakes.Err()
}

// YAML returns the workflow as a file.
func (w Workflow) YAML() ([]byte, error) {
	var b bytes.Buffer
	encoder := yaml.NewEncoder(&b)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(w), encoder.Close())
	return b.Bytes(), err
}

// SetPhrase implements config.Phrase.
func (a *Action) SetPhrase(word, argument string) {
	a.Kind, a.Arg = Kind(strings.ToLower(word)), argument
}

// MarshalYAML writes "kind", or "kind: argument".
func (a Action) MarshalYAML() (any, error) {
	if a.Arg == "" {
		return a.Kind, nil
	}
	return map[Kind]string{a.Kind: a.Arg}, nil
}

// A Duration is written as people write one, such as 7d, in JSON too.
type Duration time.Duration

func (d Duration) String() string {
	if day := Duration(24 * time.Hour); d%day == 0 {
		return fmt.Sprint(int64(d/day), "d")
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(time.Duration(d).String())
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText refuses a bare number, which might mean hours or days.
func (d *Duration) UnmarshalText(word []byte) error {
	parsed, err := config.ParseDuration(string(word))
	if *d = Duration(parsed); parsed > 0 && strings.Trim(string(word), "0123456789.") == "" {
		return hint.With(fmt.Errorf("%q has no unit", word), "Write it as 30m, 12h or 7d.")
	}
	return err
}
