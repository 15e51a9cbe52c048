package workflow

import (
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

// Default is the workflow of a task that names none.
const Default = "kanban"

// maxSaved bounds the workflows that are saved.
const maxSaved = 200

//go:embed builtin
var builtin embed.FS

// A Source says whose a workflow is.
type Source string

// The sources, in the order that they hide each other.
const (
	Builtin    Source = "builtin"
	User              = Source(config.User)
	Repository        = Source(config.Repository)
	Saved      Source = "saved"
)

// A Definition is a workflow, and where it is from.
type Definition struct {
	Workflow
	Source   Source    `json:"source" doc:"builtin, user, repository or saved"`
	File     string    `json:"file,omitempty" doc:"the file that defines it"`
	Revision int64     `json:"revision,omitempty" doc:"counts the changes to a saved workflow"`
	Saved    time.Time `json:"saved,omitzero" doc:"when this revision was saved"`
	Problem  string    `json:"problem,omitempty" doc:"why it can't be used"`
	Warnings []string  `json:"warnings,omitempty"`
	// text is a saved workflow as its author wrote it, if that was kept.
	text string
	err  error
}

// YAML returns the workflow as a file. A saved one has its author's comments and layout.
func (d Definition) YAML() ([]byte, error) {
	if d.text != "" {
		return []byte(d.text), nil
	}
	return d.Workflow.YAML()
}

// stored is what a revision's row holds.
type stored struct {
	Workflow
	Text string `json:"text,omitempty"`
}

func builtinFiles() (files []config.DefinitionFile) {
	entries, _ := builtin.ReadDir("builtin") // What is embedded can be read.
	for _, entry := range entries {
		data, _ := builtin.ReadFile("builtin/" + entry.Name())
		files = append(files, config.DefinitionFile{
			Name: strings.TrimSuffix(entry.Name(), ".yaml"), File: entry.Name(), Scope: config.Scope(Builtin), Source: string(data),
		})
	}
	return files
}

// FromFiles returns what files define. One that is broken has a Problem, and no steps.
func FromFiles(files []config.DefinitionFile) (all []Definition) {
	for i, f := range files {
		d := Definition{Source: Source(f.Scope), File: f.File}
		d.Workflow, d.Warnings, d.err = parse(f.File, f.Source)
		twin := slices.IndexFunc(files[:i], func(o config.DefinitionFile) bool { return o.Name == f.Name && o.Scope == f.Scope })
		switch {
		case f.Problem != nil:
			d.err = hint.Invalidf("%s: %w", f.File, f.Problem)
		case twin >= 0:
			d.err = hint.With(hint.Invalidf("%s and %s both define the workflow %s", files[twin].File, f.File, f.Name), "Keep one of the two.")
		case d.err == nil && d.Name != f.Name:
			d.err = hint.With(hint.Invalidf("%s:1: the name %q is not that of the file", f.File, d.Name), "Remove the name, or rename the file.")
		}
		if d.err != nil {
			d.Workflow, d.Problem = Workflow{Name: cmp.Or(f.Name, f.File), Steps: []Step{}}, d.err.Error()
		}
		if d.Source == Builtin {
			d.File = ""
		}
		all = append(all, d)
	}
	return all
}

// List returns every workflow that has a name in some settings, broken ones too.
func List(r store.Reader, settings config.Settings) ([]Definition, error) {
	saved, err := store.All(r, scan, selectSaved+`AND NOT deleted AND revision = (
		SELECT max(revision) FROM workflows WHERE tenant = $1 AND name = w.name) LIMIT $2 + 0`, maxSaved)
	all := append(FromFiles(append(builtinFiles(), settings.Workflows...)), saved...)
	slices.Reverse(all)
	slices.SortStableFunc(all, func(a, b Definition) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(all, func(a, b Definition) bool { return a.Name == b.Name }), err
}

// Find returns the workflow that a name stands for. A broken file is an error, and never
// gives way to a namesake, which may lack its checks and approvals.
func Find(r store.Reader, settings config.Settings, name string) (Definition, error) {
	name = strings.ToLower(strings.TrimSpace(name))
	if d, err := latest(r, name); err != nil || len(d.Steps) > 0 {
		return d, err
	}
	isNamed := func(f config.DefinitionFile) bool { return f.Name == name }
	files := slices.DeleteFunc(append(builtinFiles(), settings.Workflows...), func(f config.DefinitionFile) bool { return !isNamed(f) })
	if found := FromFiles(files); len(found) > 0 {
		return found[len(found)-1], found[len(found)-1].err
	}
	if slices.ContainsFunc(settings.Offer.Workflows, isNamed) {
		return Definition{}, hint.With(hint.Untrusted.Refusef("the workflow %s is this repository's, which you have not trusted as it is", name),
			"Read it with `reeve trust --show`, and run `reeve trust`.")
	}
	all, err := List(r, settings)
	var names []string
	for _, d := range all {
		names = append(names, d.Name)
	}
	return Definition{}, cmp.Or(err, hint.With(hint.NotFound.Refusef("there is no workflow %.70q", name), "%s", text.Line(choose(name, names))))
}

const selectSaved = `SELECT name, revision, saved, definition FROM workflows w WHERE tenant = $1 `

func scan(row store.Row) (d Definition, err error) {
	var saved int64
	var data []byte
	if err := row.Scan(&d.Name, &d.Revision, &saved, &data); err != nil {
		return d, err
	}
	var s stored
	err = json.Unmarshal(data, &s)
	d.Workflow, d.text, d.Source, d.Saved = s.Workflow, s.Text, Saved, store.Time(saved)
	return d, err
}

// latest returns a name's last revision. It has no steps if it is a deletion, or there is none.
func latest(r store.Reader, name string) (Definition, error) {
	return store.Optional(store.One(r, scan, selectSaved+`AND name = $2 ORDER BY revision DESC LIMIT 1`, name))
}

// AtRevision returns a saved workflow as it once was, even if it has been deleted since.
func AtRevision(r store.Reader, name string, revision int64) (Definition, error) {
	d, err := store.Optional(store.One(r, scan, selectSaved+`AND name = $2 AND revision = $3`, strings.ToLower(name), revision))
	if err == nil && len(d.Steps) == 0 {
		err = hint.NotFound.Refusef("the workflow %.70q has no revision %d", name, revision)
	}
	return d, err
}

// Save stores a workflow that was read from a file as its name's next revision, unless it is the last.
func Save(tx *store.Tx, w Workflow, from File, edited int64) (Definition, error) {
	next := stored{w, from.textOf(w)}
	last, errLast := latest(tx.Reader, w.Name)
	all, err := List(tx.Reader, config.Settings{})
	if err := cmp.Or(errLast, err, store.CheckRevision("the workflow "+w.Name, edited, last.Revision)); err != nil || last.is(next) {
		return last, err
	}
	if len(last.Steps) == 0 && len(all) >= maxSaved {
		return last, hint.With(hint.TooLarge.Refusef("there are %d workflows, which is the most", maxSaved), "Delete one: reeve workflow delete NAME")
	}
	return insert(tx, next, last.Revision+1)
}

// is reports whether saving would change nothing, even of what an export gives.
func (d Definition) is(s stored) bool {
	was, _ := d.YAML() // What has been saved can be written.
	return reflect.DeepEqual(d.Workflow, s.Workflow) && (s.Text == "" || s.Text == string(was))
}

// Delete takes a saved workflow off the shelf, and returns it. Its revisions stay.
func Delete(tx *store.Tx, name string, edited int64) (Definition, error) {
	last, err := latest(tx.Reader, strings.ToLower(name))
	if err == nil && len(last.Steps) == 0 {
		err = hint.With(hint.NotFound.Refusef("there is no saved workflow %.70q", name), "One that a file defines goes with its file. See: reeve workflow list")
	}
	if err := cmp.Or(err, store.CheckRevision("the workflow "+last.Name, edited, last.Revision)); err != nil {
		return last, err
	}
	_, err = insert(tx, stored{Workflow: Workflow{Name: last.Name}}, last.Revision+1)
	return last, err
}

func insert(tx *store.Tx, w stored, revision int64) (Definition, error) {
	data, err := json.Marshal(w)
	if err != nil {
		return Definition{}, fmt.Errorf("save the workflow %s: %w", w.Name, err)
	}
	if tx.Mask(string(data)) != string(data) {
		return Definition{}, hint.With(hint.Invalidf("the workflow %s holds a secret", w.Name), "Take it out. Each task keeps a copy of its workflow.")
	}
	return Definition{Workflow: w.Workflow, text: w.Text, Source: Saved, Revision: revision, Saved: tx.Now},
		tx.Exec(`INSERT INTO workflows (tenant, name, revision, saved, deleted, definition) VALUES ($1, $2, $3, $4, $5, $6)`,
			w.Name, revision, tx.Now.UnixMicro(), len(w.Steps) == 0, data)
}
