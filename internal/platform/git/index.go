package git

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
)

// An Entry is what a tree holds at a path. With no mode, it holds nothing there.
type Entry struct{ Path, Mode, ID string }

// Absent reports that there is nothing at the path.
func (e Entry) Absent() bool { return e.Mode == "" }

// IsSubmodule reports that the entry is a commit of another repository.
func (e Entry) IsSubmodule() bool { return e.Mode == "160000" }

// Entries lists the store's index.
func (s Store) Entries(ctx context.Context) ([]Entry, error) { return s.entriesOf(ctx, "index") }

func (s Store) entriesOf(ctx context.Context, name string) ([]Entry, error) {
	if index, ok := s.readIndex(name); ok {
		return index.entries, nil
	}
	return listEntries(ctx, s.work().with("GIT_INDEX_FILE="+s.path(name)))
}

func listEntries(ctx context.Context, git runner) ([]Entry, error) {
	lines, err := git.list(ctx, "ls-files", "-z", "--stage")
	all := make([]Entry, len(lines))
	for i, line := range lines {
		about, path, _ := strings.Cut(line, "\t")
		mode, rest, _ := strings.Cut(about, " ")
		id, _, _ := strings.Cut(rest, " ")
		all[i] = Entry{path, mode, id}
	}
	return all, err
}

// Put sets entries in the store's index, and leaves the files alone.
func (s Store) Put(ctx context.Context, entries []Entry) error { return put(ctx, s.work(), entries) }

func put(ctx context.Context, git runner, entries []Entry) error {
	var gone, lines []string
	for _, e := range entries {
		if e.Absent() {
			gone = append(gone, e.Path)
		} else {
			lines = append(lines, e.Mode+" "+e.ID+"\t"+e.Path)
		}
	}
	if len(gone) > 0 {
		if err := git.give(ctx, gone, "update-index", "-z", "--force-remove", "--stdin"); err != nil {
			return err
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return git.give(ctx, lines, "update-index", "-z", "--index-info")
}

// WriteTree returns the tree that the store's index holds.
func (s Store) WriteTree(ctx context.Context) (string, error) {
	// A partial clone lacks the files that are outside its sparse checkout.
	return s.work().output(ctx, "write-tree", "--missing-ok")
}

// Fill writes a commit's files into the work tree, which is empty.
func (s Store) Fill(ctx context.Context, commit string) error {
	if err := removeIfThere(s.path("index")); err != nil {
		return err
	}
	return s.work().run(ctx, "read-tree", "--reset", "-u", commit)
}

// Restore writes entries over whatever is at their paths in the work tree.
func (s Store) Restore(ctx context.Context, entries []Entry) error {
	if err := s.Put(ctx, entries); err != nil {
		return err
	}
	paths := make([]string, len(entries))
	for i, e := range entries {
		paths[i] = e.Path
	}
	return s.work().give(ctx, paths, "checkout-index", "-z", "--force", "--index", "--stdin")
}

// Filters names the filters that the indexed files ask for, and the store does not run.
func (s Store) Filters(ctx context.Context) ([]string, error) {
	entries, err := s.Entries(ctx)
	if err != nil {
		return nil, err
	}
	paths, rules := make([]string, len(entries)), readText(s.path("info/attributes"))+readText(s.path("attributes"))
	for i, e := range entries {
		if paths[i] = e.Path; filepath.Base(e.Path) == ".gitattributes" {
			rules += readText(filepath.Join(s.WorkTree, e.Path))
		}
	}
	if !strings.Contains(rules, "filter") {
		return nil, nil
	}
	out, err := s.work().feed(ctx, terminated(paths), "check-attr", "-z", "--stdin", "filter")
	var names []string
	for answer := range slices.Chunk(records(out), 3) {
		if name := answer[len(answer)-1]; name != "unspecified" && name != "unset" && name != "set" && (name != "lfs" || !s.RunsLFS()) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}
