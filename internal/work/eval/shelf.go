package eval

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/work/study"
)

// A Shelf holds an evaluation's answers, and the agents' patches.
type Shelf struct{ study.Shelf }

// keep uses gob, as JSON can't hold a patch that is not UTF-8.
func (s Shelf) keep(name, value any) error {
	var b bytes.Buffer
	if err := gob.NewEncoder(&b).Encode(value); err != nil {
		return err
	}
	return s.Put("tasks", name, b.Bytes())
}

func fetch[T any](s Shelf, name any) (value T, err error) {
	data, err := s.Get("tasks", name)
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(data)).Decode(&value)
	}
	return value, err
}

// Stock keeps the instances that an evaluation is to sift, so that their file may change or go.
func (s Shelf) Stock(all []Instance) error { return s.keep("all", all) }

func (s Shelf) instance(t Task) (Instance, error) { return fetch[Instance](s, t.N) }

// WriteTasks writes the tasks that are kept as SWE-bench's JSON Lines, answers and all, with their texts masked.
func (s Shelf) WriteTasks(w io.Writer, e Evaluation, mask func(string) string) error {
	for _, t := range e.Tasks {
		in, err := s.instance(t)
		if err != nil {
			return err
		}
		in.Statement, in.Patch, in.TestPatch = mask(in.Statement), mask(in.Patch), mask(in.TestPatch)
		if err := writeLine(w, in); err != nil {
			return err
		}
	}
	return nil
}

// WritePredictions writes an entrant's finished attempts as SWE-bench's JSON Lines.
func (s Shelf) WritePredictions(w io.Writer, e Evaluation, by Entrant) error {
	// The harness makes a folder of the name.
	name := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("._-", r) {
			return r
		}
		return '_'
	}, text.Head("reeve-"+by.Name, 100))
	for _, a := range e.Attempts {
		if a.Entrant != by.Name || !a.Scored {
			continue
		}
		patch, err := s.Patch(a.Session)
		if err != nil {
			return err
		}
		if err := writeLine(w, Prediction{a.Task, name, string(patch)}); err != nil {
			return err
		}
	}
	return nil
}

func writeLine(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// Entrant returns the one with a name, or a number from 1. The only one needs neither.
func (p Planned) Entrant(name string) (Entrant, error) {
	var listed []string
	for i, e := range p.Entrants {
		if strings.EqualFold(e.Name, name) || fmt.Sprint(i+1) == name || name == "" && len(p.Entrants) == 1 {
			return e, nil
		}
		listed = append(listed, fmt.Sprintf("%d is %s", i+1, text.Shorten(text.Line(e.Name), 80)))
	}
	return Entrant{}, hint.With(hint.Invalidf("which of the evaluation's agents is meant?"),
		"Give --agent a name or a number: %s.", strings.Join(listed, "; "))
}
