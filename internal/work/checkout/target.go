package checkout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// maxNamed bounds the paths that an error names.
const maxNamed = 10

// A ConflictError lists the files in which two lines of work can't be merged.
type ConflictError struct{ Paths []string }

func (e *ConflictError) Error() string {
	names := text.Line(strings.Join(e.Paths[:min(len(e.Paths), maxNamed)], ", "))
	if len(e.Paths) > maxNamed {
		names += fmt.Sprintf(" and %d more", len(e.Paths)-maxNamed)
	}
	return "the changes conflict in " + names
}

// A Target is the branch that one repository's work lands on, as it stood at one moment.
type Target struct {
	Source git.Source
	// Store has all the commits below.
	Store git.Store
	// Name is the branch, and At its commit.
	Name, At string
	// Side is the branch that landings go to while Name can't take them, and
	// Parked its commit, or "".
	Side, Parked string
	// Tip is what new work builds on: At and Parked, merged if each is ahead of the other.
	Tip string
	// Apart lists the files in which those two conflict. Tip then lacks At.
	Apart []string

	dataDir string
}

// Mover waits for the sole right to move the target of a checkout of one repository.
func (c *Checkout) Mover(ctx context.Context) (*git.Mover, error) {
	source, err := c.repository(ctx)
	if err != nil {
		return nil, err
	}
	return source.Mover(ctx, c.mirrors())
}

// Target looks up the target of a checkout of one repository, and works out its tip.
func (c *Checkout) Target(ctx context.Context) (Target, error) {
	if _, err := c.recorded(); err != nil {
		return Target{}, err
	}
	return c.target(ctx, c.plan.Target)
}

func (c *Checkout) target(ctx context.Context, name string) (Target, error) {
	if c.plan.Folder {
		if err := c.noteFolder(ctx); err != nil {
			return Target{}, err
		}
	}
	t, err := c.Branch(ctx, name)
	if err != nil {
		return t, err
	}
	t.Tip = t.At
	if t.Parked != "" {
		if t.Tip, t.Apart, err = t.unite(ctx, t.Parked, t.At, t.Name); err != nil {
			return t, err
		}
	}
	if c.plan.URL == "" {
		return t, nil
	}
	// What conflicts with the remote is the person's to settle, when they push.
	upstream, err := t.Source.Fetched(ctx, "origin/"+name)
	if err == nil && upstream != "" {
		if err = t.Store.Refresh(ctx, t.Source, upstream); err == nil {
			t.Tip, _, err = t.unite(ctx, t.Tip, upstream, "origin/"+name)
		}
	}
	return t, err
}

// noteFolder commits the files of a plain folder to the repository that Reeve keeps for it.
func (c *Checkout) noteFolder(ctx context.Context) error {
	mover, err := c.Mover(ctx)
	if err != nil {
		return err
	}
	defer mover.Close()
	return mover.NoteFolder(ctx)
}

// Branch returns where a target and its side branch are, and leaves Tip empty.
// It needs nothing of the checkout but its plan.
func (c *Checkout) Branch(ctx context.Context, name string) (t Target, err error) {
	if name == "" {
		return t, errors.New("only a task's checkout has a target")
	}
	t = Target{Store: c.store, Name: name, dataDir: c.dataDir}
	if t.Source, err = c.repository(ctx); err != nil {
		return t, err
	}
	// The side branch is read first, as it goes only after the target has its commits.
	if t.Side, t.Parked, err = sideOf(ctx, t.Source, name); err != nil {
		return t, err
	}
	if tracks(c.plan.Upstream, name) {
		t.Parked = ""
	}
	if t.At, err = tipOf(ctx, t.Source, name, c.plan.Upstream); err != nil {
		return t, err
	} else if t.At == "" {
		return t, hint.With(fmt.Errorf("the branch %s is gone from %s", name, c.plan.Source), "Make it again, or give the task another base.")
	}
	if err := c.ensureStore(ctx, t.At, t.Parked); err != nil {
		return t, err
	}
	return t, c.store.Refresh(ctx, t.Source, t.At, t.Parked)
}

// LandingBranches are those that a landing may move: the target, and its side branch by either name.
func LandingBranches(target string) []string {
	return []string{target, branchPrefix + landedName + "/" + target, "reeve-" + landedName + "/" + target}
}

// sideOf returns the name of a target's side branch, and its commit if it exists.
func sideOf(ctx context.Context, source git.Source, target string) (name, tip string, err error) {
	names := LandingBranches(target)
	usual, other := names[1], names[2]
	for _, name := range []string{usual, other} {
		if tip, err := source.Tip(ctx, name); err != nil || tip != "" {
			return name, tip, err
		}
	}
	// A branch can't share its name with a folder of others.
	for _, folder := range []string{"reeve", branchPrefix + landedName} {
		if tip, err := source.Tip(ctx, folder); err != nil || tip != "" {
			return other, "", err
		}
	}
	return usual, "", nil
}

// unite returns a commit that has both tip and a branch's. If they conflict, it returns tip.
func (t Target) unite(ctx context.Context, tip, commit, branch string) (united string, conflicts []string, err error) {
	shared, err := t.Store.MergeBase(ctx, tip, commit)
	switch {
	case err != nil || shared == commit:
		return tip, nil, err
	case shared == tip:
		return commit, nil, nil
	case shared == "":
		return tip, []string{"."}, nil
	}
	merged, err := t.Apply(ctx, shared, tip, commit)
	if err != nil || len(merged.Conflicts) > 0 {
		return tip, merged.Conflicts, err
	}
	united, err = t.join(ctx, merged.Tree, "Merge "+branch+" and the work that Reeve has landed", commit, tip)
	return united, nil, err
}

// Apply merges into the commit onto what changed from one commit to another.
func (t Target) Apply(ctx context.Context, from, to, onto string) (git.Merged, error) {
	trees := []string{from, to, onto}
	for i, commit := range trees {
		var err error
		if trees[i], err = t.Store.TreeOf(ctx, commit); err != nil {
			return git.Merged{}, err
		}
	}
	return t.Store.Merge(ctx, trees[0], trees[1], trees[2])
}

// join makes a merge commit for work to build on. The repository is given it at
// once, so that a delivery need send only what is newer.
func (t Target) join(ctx context.Context, tree, message string, parents ...string) (string, error) {
	commit, err := t.Store.Write(t.Source.NewCommit(tree, message, parents...))
	if err != nil {
		return "", err
	}
	return commit, t.Source.Receive(ctx, t.Store, commit, t.At, t.Name, t.Side)
}

// gather merges into base each of works that it lacks, and returns those too.
func (t Target) gather(ctx context.Context, base string, works []Work) (_ string, lacked []Work, err error) {
	for i, w := range works {
		if slices.Contains(works[:i], w) {
			continue
		}
		before := base
		if base, err = t.add(ctx, base, w); err != nil {
			return "", nil, err
		} else if base != before {
			lacked = append(lacked, w)
		}
	}
	return base, lacked, nil
}

// add returns a commit that has base and a task's work: base itself, if that has it.
func (t Target) add(ctx context.Context, base string, w Work) (string, error) {
	if err := t.Store.Refresh(ctx, t.Source, w.Commit); err != nil {
		return "", err
	}
	span, err := t.Span(ctx, w, base)
	switch {
	case err != nil || span.Since == w.Commit:
		return base, err
	case span.Since == base:
		return w.Commit, nil
	}
	merged, err := t.Apply(ctx, span.Since, w.Commit, base)
	if err != nil {
		return "", err
	} else if len(merged.Conflicts) > 0 {
		return "", &ConflictError{merged.Conflicts}
	}
	if tree, err := t.Store.TreeOf(ctx, base); err != nil || tree == merged.Tree {
		return base, err
	}
	return t.join(ctx, merged.Tree, "Merge the work that a task builds on", base, w.Commit)
}
