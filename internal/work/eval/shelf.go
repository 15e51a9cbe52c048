package eval

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/work/study"
)

// A Shelf is an evaluation's files, which no sandbox shows: the answers, and the agents' patches.
// They are not events, since a patch must come back byte for byte.
type Shelf struct{ Data, ID string }

func (s Shelf) path(kind string, name any) string {
	return study.Folder(s.Data, s.ID, kind, fmt.Sprint(name))
}

// put writes a file durably and in one step.
func put(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

func get(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = hint.With(hint.NotFound.Refusef("the evaluation's file %s is gone", path), "Its figures stay. For its patches, or to go on, run a new one.")
	}
	return data, err
}

// keep uses gob, as JSON can't hold a patch that is not UTF-8.
func keep(path string, value any) error {
	var b bytes.Buffer
	if err := gob.NewEncoder(&b).Encode(value); err != nil {
		return err
	}
	return put(path, b.Bytes())
}

func fetch[T any](path string) (value T, err error) {
	data, err := get(path)
	if err != nil {
		return value, err
	}
	return value, gob.NewDecoder(bytes.NewReader(data)).Decode(&value)
}

// Stock keeps the instances that an evaluation is to sift, so that their file may change or go.
func (s Shelf) Stock(all []Instance) error { return keep(s.path("tasks", "all"), all) }

func (s Shelf) instance(t Task) (Instance, error) { return fetch[Instance](s.path("tasks", t.N)) }

// Patch returns what an attempt changed.
func (s Shelf) Patch(a Attempt) ([]byte, error) { return get(s.path("patches", a.Session)) }

// WriteTasks writes the tasks that are kept as SWE-bench's JSON Lines, answers and all.
func (s Shelf) WriteTasks(w io.Writer, e Evaluation) error {
	for _, t := range e.Tasks {
		in, err := s.instance(t)
		if err != nil {
			return err
		}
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
		patch, err := s.Patch(a)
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
