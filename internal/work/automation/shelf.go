package automation

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// A Shelf is the files that define the person's automations, or one repository's.
type Shelf struct {
	Root  string
	Files []config.DefinitionFile
	// Problem, if set, keeps them all from use.
	Problem string
	// Home is the person's folder, which ~ stands for.
	Home string
}

// ErrSecret refuses a definition that holds one.
func ErrSecret() error {
	return hint.With(hint.Invalidf("the automation holds a secret"), "Store that with `reeve secret set`, and give only its name.")
}

// Read returns what the files define. Of two namesakes, the later counts. With mask, it
// returns nothing of a file that has a secret.
func (s Shelf) Read(mask func(string) string) (all []Automation) {
	for _, f := range s.Files {
		a := Automation{Text: f.Source, Source: f.Scope, File: f.File, Root: s.Root, Dir: s.Root, Problem: s.Problem}
		var err error
		a.Definition, err = Parse(f.File, f.Source)
		twin := slices.IndexFunc(all, func(o Automation) bool { return o.Name == f.Name })
		switch {
		case mask != nil && mask(f.Source) != f.Source:
			a.Definition, a.Text, err = Definition{}, "", ErrSecret()
		case f.Problem != nil:
			err = hint.Invalidf("%s: %w", f.File, f.Problem)
		case err != nil:
		case a.Name != f.Name:
			err = hint.With(hint.Invalidf("%s:1: the name %q is not that of the file", f.File, a.Name), "Remove the name, or rename the file.")
		case twin >= 0 && all[twin].Source == f.Scope:
			err = hint.With(hint.Invalidf("%s and %s both define the automation %s", all[twin].File, f.File, f.Name), "Keep one of the two.")
		case f.Scope != config.User && a.Workspace != "":
			err = hint.With(hint.Invalidf("%s: only your own automations name a workspace", f.File), "Remove the line.")
		case f.Scope == config.User:
			a.Dir, err = Folder(a.Workspace, s.Home)
		}
		if a.Name = cmp.Or(f.Name, "automations"); err != nil {
			a.Problem = hint.Lines(err)
		}
		all = append(slices.DeleteFunc(all, func(o Automation) bool { return o.Name == a.Name }), a)
	}
	return all
}

// Folder returns the one that a definition's workspace names.
func Folder(workspace, home string) (string, error) {
	if rest, ok := strings.CutPrefix(workspace+"/", "~/"); ok {
		workspace = filepath.Join(home, rest)
	}
	if !filepath.IsAbs(workspace) || !fspath.IsDir(workspace) {
		return "", hint.With(hint.Invalidf("the workspace %.200q is not a folder", workspace), `Give the whole path of one, as in "workspace: ~/src/app".`)
	}
	return fspath.Real(workspace), nil
}

// Outdated returns what must be stored for the rows to agree with some shelves. A saved
// automation hides a file's of its name.
func Outdated(rows []Automation, shelves []Shelf, mask func(string) string) (changes []Automation) {
	for _, s := range shelves {
		defined := s.Read(mask)
		for _, a := range defined {
			if !slices.ContainsFunc(rows, func(row Automation) bool {
				return row.Root == a.Root && row.Name == a.Name && (row.Source == Saved ||
					row.Source == a.Source && row.Text == a.Text && row.Problem == a.Problem && (row.Dir == a.Dir || a.Dir == ""))
			}) {
				changes = append(changes, a)
			}
		}
		for _, row := range rows {
			if row.Root == s.Root && row.Source != Saved && !slices.ContainsFunc(defined, func(a Automation) bool { return a.Name == row.Name }) {
				if row.Removed = s.Problem == ""; row.Removed || row.Problem != s.Problem {
					row.Problem = s.Problem
					changes = append(changes, row)
				}
			}
		}
	}
	return changes
}

// Store lays a definition over the row of its name, which keeps its history and its pause.
func Store(tx *store.Tx, next Automation) (Automation, error) {
	a, err := named(tx.Reader, next.Root, next.Name)
	before := a
	if err == nil && (a.ID == "" || a.Removed) {
		a = Automation{ID: cmp.Or(a.ID, store.NewID()), Revision: a.Revision, Root: next.Root}
		a.Name, err = next.Name, checkRoom(tx.Reader)
	}
	if err != nil {
		return a, err
	}
	// That goes too for a pack's that comes out from behind a file of the person's.
	if next.Source == config.PackScope && a.Source != config.PackScope {
		a.Dir, a.Paused = "", "it is a pack's, and waits until you resume it in a workspace"
	}
	// A yes to the words that it had is none to these.
	if a.Ask != "" {
		if err := a.withdraw(tx); err != nil {
			return a, err
		}
		a.Ask, a.Paused = "", ""
	}
	// What is broken keeps its last trigger, so that mending it loses no time and no place.
	if next.Problem == "" || a.Revision == 0 {
		a.Definition, a.Dir = next.Definition, cmp.Or(next.Dir, a.Dir)
	}
	if a.DailyCost != before.DailyCost {
		a.Spent = ""
	}
	a.Text, a.Source, a.File, a.By, a.Maker, a.Expires = next.Text, next.Source, next.File, next.By, next.Maker, next.Expires
	a.Problem, a.Removed, a.Paused, a.Revision = next.Problem, next.Removed, cmp.Or(a.Paused, next.Paused), a.Revision+1
	if a.Removed {
		err = a.dropQueued(tx, "its automation was removed")
	}
	err = cmp.Or(err, a.commit(tx, before))
	return a, err
}

func checkRoom(r store.Reader) error {
	all, err := List(r)
	if len(all) >= maxAutomations {
		return hint.With(hint.TooLarge.Refusef("there are %d automations, which is the most", maxAutomations), "Remove one: reeve automation remove NAME")
	}
	return err
}

// Remove takes a saved automation away. Its history stays for one that takes its name.
func Remove(tx *store.Tx, a Automation) (Automation, error) {
	if a.Source != Saved {
		return a, hint.With(hint.Conflict.Refusef("%s is defined by %s", a.Name, a.File), "Delete that, or: reeve automation pause %s", a.Name)
	}
	if err := a.withdraw(tx); err != nil {
		return a, err
	}
	return Change(tx, a.ID, func(a *Automation) error {
		a.Removed, a.Ask = true, ""
		return a.dropQueued(tx, "its automation was removed")
	})
}
