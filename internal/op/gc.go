package op

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
	"reeve/internal/work/console"
	"reeve/internal/work/dispatch"
	"reeve/internal/work/verify"
)

// planningTime is how long a record with no owner may be that of a task that is just starting.
const planningTime = time.Hour

// CollectInput says which checkouts to delete.
type CollectInput struct {
	DryRun bool `json:"dry_run,omitempty" doc:"list what would go, and change nothing"`
	All    bool `json:"all,omitempty" doc:"also those of unfinished work, unless it is running"`
}

// A Collected is a checkout, and what has become of it.
type Collected struct {
	ID string `json:"id"`
	// Owner is a task, a session, or "" for an orphan.
	Owner string `json:"owner"`
	Bytes int64  `json:"bytes"`
	// Deleted is set if it is gone, or in a dry run would go. Otherwise Kept says why not.
	Deleted bool   `json:"deleted"`
	Kept    string `json:"kept,omitempty"`
	// Unsaved is set in a dry run, for one that has changes which no branch has.
	Unsaved bool           `json:"unsaved,omitempty"`
	Saved   checkout.Saved `json:"saved,omitzero"`
}

// A Collection is the result of a clean-up.
type Collection struct {
	DryRun    bool        `json:"dry_run"`
	Checkouts []Collected `json:"checkouts"`
	// Others has the bytes in the folders that are never cleaned, by their paths.
	Others map[string]int64 `json:"others"`
	// Executors has the containers and copies that nothing used.
	Executors []Sweeping `json:"executors,omitempty"`
}

// Collect deletes the checkouts that are not needed, once all that only they hold is saved.
func Collect() Op[CollectInput, Collection] {
	return define((*Node).collect, Spec{Name: "gc", Summary: "Delete the checkouts of finished work, after saving what only they hold", Route: "POST /v1/gc", Scope: access.Admin})
}

func (n *Node) collect(ctx context.Context, in CollectInput) (Collection, error) {
	all := Collection{DryRun: in.DryRun, Others: map[string]int64{}}
	ids, err := checkout.IDs(n.Home.Data)
	for i := 0; i < len(ids) && err == nil; i++ {
		c := Collected{ID: ids[i]}
		problem := n.collectOne(ctx, in, &c)
		if _, held := errors.AsType[*store.HeldError](problem); held {
			c.Kept = "it is in use"
		} else if problem != nil {
			c.Kept = problem.Error()
		}
		if err = ctx.Err(); c.Deleted || c.Kept != "" {
			all.Checkouts = append(all.Checkouts, c)
		}
	}
	if err == nil && !in.DryRun {
		err = errors.Join(checkout.Sweep(n.Home.Data), fspath.SweepTemp())
	}
	all.Executors = n.sweepExecutors(ctx, true, in.DryRun)
	for _, name := range []string{"mirrors", "clones", "caches", "saved"} {
		if dir := filepath.Join(n.Home.Data, name); fspath.Exists(dir) {
			all.Others[dir] = fspath.Size(dir)
		}
	}
	return all, err
}

func (n *Node) collectOne(ctx context.Context, in CollectInput, c *Collected) (err error) {
	r := n.Store.Read(ctx)
	number, _, _ := strings.Cut(c.ID, "-")
	t, errTask := store.Optional(board.Find(r, number))
	s, errSession := store.Optional(session.Find(r, c.ID))
	hasFolder := fspath.Exists(checkout.PrivateRoot(n.Home.Data, c.ID))
	isOwned := t.Checkout.ID == c.ID || s.ID == c.ID
	if err := cmp.Or(errTask, errSession); err != nil || isOwned && !hasFolder {
		return err
	}
	var changed time.Time
	switch c.Bytes, changed = checkout.Size(n.Home.Data, c.ID); {
	case t.Checkout.ID == c.ID:
		c.Owner = t.ID
		return n.collectTask(ctx, in, c, t)
	case s.ID == c.ID:
		c.Owner = s.ID
		return n.collectSession(ctx, in, c, s)
	case !hasFolder && time.Since(changed) < planningTime:
		return nil
	case !in.DryRun:
		c.Saved, err = checkout.DeleteOrphan(ctx, n.Home.Data, c.ID)
	}
	c.Deleted, c.Unsaved = err == nil, in.DryRun && hasFolder
	return err
}

func (n *Node) collectTask(ctx context.Context, in CollectInput, c *Collected, t board.Task) error {
	lease, err := n.Store.Acquire(ctx, dispatch.Lease(t.Card))
	if err != nil {
		return err
	}
	defer lease.Release(ctx)
	if t, err = board.Find(n.Store.Read(ctx), t.ID); err != nil {
		return err
	}
	if !in.All && !t.Archived && t.State != board.Landed && t.State != board.Cancelled {
		return fmt.Errorf("the task is %s", t.State)
	}
	if !in.DryRun {
		if err := console.StopAll(ctx, n.Store, t.ID, "reeve gc"); err != nil {
			return err
		}
	}
	return hands{node: n}.Examine(ctx, t, nil, func(e verify.Examiner) error { return clearOut(ctx, in, c, e) })
}

func (n *Node) collectSession(ctx context.Context, in CollectInput, c *Collected, s session.Session) error {
	l := &launch{Node: n, session: s}
	return l.examine(ctx, nil, func(e verify.Examiner) error {
		if !in.All && s.Shelf == session.Active && (l.progress.Resumable() || !s.Due.IsZero()) {
			return errors.New("its run has not ended")
		}
		return clearOut(ctx, in, c, e)
	})
}

func clearOut(ctx context.Context, in CollectInput, c *Collected, e verify.Examiner) (err error) {
	if in.DryRun {
		// One that can't be read is saved whole.
		c.Unsaved, _ = e.Files.Unsaved(ctx)
	} else {
		c.Saved, err = e.Clear(ctx)
	}
	c.Deleted = err == nil
	return err
}
