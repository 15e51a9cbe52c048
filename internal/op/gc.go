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
	"reeve/internal/platform/hint"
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

// OpenTaskInput names a task whose checkout a person wants to be in.
type OpenTaskInput struct {
	TaskID
	// Visit is the person's stay in dir, where commands should have these variables too.
	Visit func(dir string, env []string) error `json:"-"`
}

// checkoutOpened is the event of a person's visit to a task's checkout.
type checkoutOpened struct {
	By string `json:"by"`
}

func (checkoutOpened) EventType() string { return "checkout.opened" }

// OpenTask lends a person a task's checkout. No agent works in it meanwhile, and what they
// change is then proved like an agent's work.
func OpenTask() Op[OpenTaskInput, TaskDetail] {
	return define((*Node).openTask, Spec{Name: "task open", Summary: "Open a shell in a task's checkout; what you change is kept", Scope: access.Approve})
}

func (n *Node) openTask(ctx context.Context, in OpenTaskInput) (d TaskDetail, err error) {
	t, err := board.Find(n.Store.Read(ctx), in.ID)
	if err == nil && !t.Fixed {
		err = hint.With(hint.Conflict.Refusef("%s has no checkout yet", t.ID), "It gets one when it starts: reeve work --task %s", t.ID)
	}
	if err != nil {
		return d, err
	}
	lease, err := n.Store.Acquire(ctx, dispatch.Lease(t.Card))
	if _, held := errors.AsType[*store.HeldError](err); held {
		return d, hint.With(hint.Conflict.Refusef("the checkout of %s is %w", t.ID, err), "Wait for it, or first: reeve task cancel %s", t.ID)
	} else if err != nil {
		return d, err
	}
	defer lease.Release(ctx)

	var files *checkout.Checkout
	var before string
	err = hands{node: n}.Examine(ctx, t, nil, func(e verify.Examiner) (err error) {
		if files, err = e.Files, e.Prepare(ctx); err == nil {
			before, err = files.Snapshot(ctx)
		}
		return err
	})
	if err == nil {
		err = n.Store.Write(ctx, func(tx *store.Tx) error { return tx.Append(t.Owner(), checkoutOpened{access.From(ctx).Name}) })
	}
	if err != nil {
		return d, err
	}
	errVisit := in.Visit(files.Plan().Dir, (&assignment{Task: t}).environment(nil))
	// Ctrl-C in the person's shell is not meant for Reeve.
	ctx = context.WithoutCancel(ctx)
	after, err := files.Snapshot(ctx)
	if err != nil {
		return d, err
	}
	d, err = n.changeTask(ctx, t.ID, func(_ *store.Tx, t *board.Task) error {
		if before == after || t.State == board.Landed || t.State == board.Cancelled || t.Archived {
			return nil
		}
		return t.Recheck()
	})
	return d, cmp.Or(err, errVisit)
}
