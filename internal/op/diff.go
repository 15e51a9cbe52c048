package op

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"reeve/internal/guard/access"
	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
	"reeve/internal/work/review"
)

func diffOps() []Operation { return []Operation{TaskDiff(), TaskPatch(), ListTurns()} }

// withChange lends a task's change, as it is at this moment.
func (n *Node) withChange(ctx context.Context, id string, use func(board.Task, *review.Change) error) (err error) {
	r := n.Store.Read(ctx)
	t, err := board.Find(r, id)
	if err == nil {
		err = n.gatherTask(ctx, t)
	}
	if err != nil {
		return err
	}
	// Broken settings must not hide the work.
	w, _ := n.site(ctx, t.Dir)
	keys, err := n.secrets(ctx, w.settings)
	if err != nil {
		return err
	}
	o, errOptions := optionsOf(t)
	plan, err := t.Plan(r)
	if err = cmp.Or(errOptions, err); err != nil {
		return err
	}
	keys.masker.Learn(checkout.Open(n.Home.Data, t.ID, plan).CopiedSecrets(ctx, orElse(o.Copy, w.settings.Worktree.Copy))...)
	change, err := review.Open(ctx, r, n.Home.Data, t, keys.masker)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, change.Close()) }()
	return use(t, change)
}

// DiffScope picks a part of a task's change.
type DiffScope struct {
	TaskID
	Turn        *int   `json:"turn,omitempty" value:"N" doc:"only what this turn changed, counted from 1 over the task's sessions"`
	SinceReview bool   `json:"since_review,omitempty" doc:"only what has changed since a person approved it or asked for changes"`
	File        string `json:"file,omitempty" value:"PATH" doc:"only this file or folder, from the repository's root"`
	From        string `json:"from,omitempty" value:"TREE" doc:"the from of a diff that you were given, to read more of the same one"`
	To          string `json:"to,omitempty" value:"TREE" doc:"the to of that diff"`
	Whole       bool   `json:"whole,omitempty" doc:"show each file whole, and not only around its changes"`
}

func (in DiffScope) pick(ctx context.Context, n *Node, t board.Task, c *review.Change) (s review.Span, changes []git.Change, err error) {
	switch s = c.Span; {
	case in.From != "" || in.To != "":
		s, err = c.Between(ctx, in.From, in.To)
	case in.Turn != nil && in.SinceReview:
		err = hint.Invalidf("give --turn or --since-review, not both")
	case in.Turn != nil:
		s, err = c.OfTurn(ctx, *in.Turn)
	case in.SinceReview:
		s, err = c.SinceReview(ctx)
	}
	if s.Whole = in.Whole; err == nil {
		changes, err = c.Changes(ctx, s, in.File)
	}
	if err == nil && in.From+in.To != "" && (s.From != c.From || s.To != c.To) {
		err = n.checkShown(ctx, t, c, changes)
	}
	return s, changes, err
}

// checkShown refuses files that are hidden, and no part of the task's change. Between trees
// of the caller's choice, such as the empty one and the base, any file at all differs.
func (n *Node) checkShown(ctx context.Context, t board.Task, c *review.Change, changes []git.Change) error {
	own, err := c.Changes(ctx, c.Span, "")
	changed := map[string]bool{}
	for _, f := range own {
		changed[f.Path] = true
	}
	others := slices.DeleteFunc(slices.Clone(changes), func(f git.Change) bool { return changed[f.Path] })
	if err != nil || len(others) == 0 {
		return err
	}
	s, err := n.taskShowcase(ctx, t)
	for i := 0; i < len(others) && err == nil; i++ {
		_, _, err = s.locate(others[i].Path)
	}
	return err
}

// DiffInput picks a page of a diff's files.
type DiffInput struct {
	DiffScope
	Stat bool `json:"stat,omitempty" doc:"list the files and their counts of lines, and no hunks"`
	Paging
}

// A Diff is a page of the files that differ between two trees.
type Diff struct {
	Task string `json:"task"`
	review.Span
	// ChangedFiles, Added and Deleted count over all the pages.
	ChangedFiles int           `json:"changed_files"`
	Added        int           `json:"added"`
	Deleted      int           `json:"deleted"`
	Files        []review.File `json:"files"`
	// Next is the cursor of the next page. It is empty on the last.
	Next string `json:"next"`
}

// TaskDiff gives a task's change as files, hunks and numbered lines.
func TaskDiff() Op[DiffInput, Diff] {
	return define((*Node).taskDiff, Spec{Name: "task diff", Summary: "Show what a task has changed", Route: "GET /v1/tasks/{id}/diff", Scope: access.Read})
}

func (n *Node) taskDiff(ctx context.Context, in DiffInput) (d Diff, err error) {
	after, limit, err := in.read()
	if err != nil {
		return d, err
	}
	err = n.withChange(ctx, in.ID, func(t board.Task, c *review.Change) error {
		span, all, err := in.pick(ctx, n, t, c)
		if err != nil {
			return err
		}
		d = Diff{Task: t.ID, Span: span, ChangedFiles: len(all)}
		for _, change := range all {
			d.Added, d.Deleted = d.Added+change.Added, d.Deleted+change.Deleted
		}
		// A task at work may have changed more files since the page before.
		start := cmp.Or(slices.IndexFunc(all, func(c git.Change) bool { return c.Path == after.ID })+1, int(min(max(after.Rank, 0), int64(len(all)))))
		changes := all[start:min(start+limit, len(all))]
		if in.Stat {
			for _, change := range changes {
				d.Files = append(d.Files, review.File{Change: change})
			}
		} else if d.Files, err = c.Files(ctx, span, changes, in.File != "" && len(all) == 1); err != nil {
			return err
		}
		if end := start + len(d.Files); end < len(all) {
			d.Next = cursor(store.Place{Rank: int64(end), ID: all[end-1].Path})
		}
		return nil
	})
	return d, err
}

// PatchInput picks a patch.
type PatchInput struct {
	DiffScope
	ToRead bool `json:"to_read,omitempty" doc:"leave out the content of binary files, and mask all that looks like a secret"`
}

// TaskPatch gives a task's change in the form that git apply takes.
func TaskPatch() Op[PatchInput, Document] {
	return define((*Node).taskPatch, Spec{Name: "task patch", Summary: "Write a task's change as a patch", Route: "GET /v1/tasks/{id}/patch", Scope: access.Read})
}

func (n *Node) taskPatch(ctx context.Context, in PatchInput) (Document, error) {
	// What is wrong with the request is found before anything is written.
	var span review.Span
	err := n.withChange(ctx, in.ID, func(t board.Task, c *review.Change) (err error) {
		span, _, err = in.pick(ctx, n, t, c)
		return err
	})
	return Document{"text/x-diff", func(w io.Writer) error {
		return n.withChange(ctx, in.ID, func(_ board.Task, c *review.Change) error { return c.WritePatch(ctx, w, span, in.File, !in.ToRead) })
	}}, err
}

// TurnsInput picks a page of a task's turns.
type TurnsInput struct {
	TaskID
	Paging
}

// ListTurns lists the turns that a diff can be asked for by.
func ListTurns() Op[TurnsInput, Page[review.Turn]] {
	list := func(n *Node, ctx context.Context, in TurnsInput) (Page[review.Turn], error) {
		r := n.Store.Read(ctx)
		t, err := board.Find(r, in.ID)
		if err != nil {
			return Page[review.Turn]{}, err
		}
		fetch := func(after store.Place, limit int) ([]review.Turn, error) {
			turns, err := review.Turns(r, t)
			turns = slices.DeleteFunc(turns, func(turn review.Turn) bool { return int64(turn.Number) <= after.Rank })
			return turns[:min(len(turns), limit)], err
		}
		return page(in.Paging, fetch, func(turn review.Turn) store.Place { return store.Place{Rank: int64(turn.Number)} })
	}
	return define(list, Spec{Name: "task turns", Summary: "List a task's turns, over all its sessions", Route: "GET /v1/tasks/{id}/turns", Scope: access.Read})
}
