package eval

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"reeve/internal/platform/fspath"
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

// batchSize is about how many bytes of instances share a file, and so are in memory together.
const batchSize = 2 << 20

func batchName(n int) string {
	if n == 0 {
		return "all"
	}
	return fmt.Sprint("all-", n)
}

// Stock keeps the instances that an evaluation is to sift, so that their file may change or go.
// It takes those that Pick does.
func (s Shelf) Stock(file string, from io.Reader, ids []string) error {
	var batch []Instance
	var batches, size int
	err := Pick(file, from, ids, func(in Instance) (err error) {
		if size += in.size(); size > batchSize && len(batch) > 0 {
			err = s.keep(batchName(batches), batch)
			batch, batches, size = nil, batches+1, in.size()
		}
		batch = append(batch, in)
		return err
	})
	if err != nil {
		return errors.Join(err, os.RemoveAll(study.Folder(s.Data, s.ID)))
	}
	return s.keep(batchName(batches), batch)
}

// size is roughly what it takes in memory.
func (in Instance) size() int {
	n := len(in.Repo) + len(in.Statement) + len(in.Patch) + len(in.TestPatch)
	for _, name := range slices.Concat(in.FailToPass, in.PassToPass) {
		n += len(name) + 16
	}
	return n
}

// stocked lists what Stock has kept. Each is read again when it is wanted.
func (s Shelf) stocked() (all []candidate, err error) {
	for n := 0; n == 0 || fspath.Exists(study.Folder(s.Data, s.ID, "tasks", batchName(n))); n++ {
		ids, err := fetch[[]struct{ ID string }](s, batchName(n))
		if err != nil {
			return nil, err
		}
		for i := range ids {
			all = append(all, func(context.Context) (Instance, error) {
				batch, err := fetch[[]Instance](s, batchName(n))
				if err != nil {
					return Instance{}, err
				}
				return batch[i], nil
			})
		}
	}
	return all, nil
}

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
