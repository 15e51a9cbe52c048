package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
	"reeve/internal/work/verify"
	"reeve/internal/work/workflow"
)

func (h *hand) do(ctx context.Context, item board.Item) (upshot, error) {
	if !h.Fixed {
		return h.fix(ctx)
	}
	plan, err := h.Plan(h.Store.Read(ctx))
	if err != nil {
		return nil, err
	}
	switch files := checkout.Open(h.Depot.Home.Data, h.ID, plan); item.Kind {
	case board.Turn:
		return h.turn(ctx, item)
	case workflow.Run:
		return h.command(ctx, item, files)
	case workflow.TakePlan:
		return h.takePlan(ctx, item)
	case board.Spawn:
		return h.spawn(ctx, item)
	case board.Gather:
		return h.gather(ctx, item)
	case board.Compare:
		return h.compare(ctx, item)
	case board.Take:
		return h.take(ctx, item)
	case board.Clear:
		return h.clear(ctx, item)
	case board.Absorb, board.Join, board.Retarget, board.Rename:
		return h.replan(ctx, item, files)
	case workflow.Land, board.Revert, board.CatchUp:
		return h.land(ctx, item, files)
	}
	return nil, fmt.Errorf("this version can't do the action %q", item.Kind)
}

func (h *hand) turn(ctx context.Context, item board.Item) (upshot, error) {
	if ran, err := h.Hands.Turn(ctx, h.Task, h.shift); !ran || err != nil {
		return nil, cmp.Or(err, errBusy)
	}
	// The work is kept even if the task was cancelled or moved meanwhile.
	return func(tx *store.Tx, t *board.Task) error {
		_, err := t.NoteResult(tx.Reader, item.Session)
		return err
	}, nil
}

// fix settles the task's checks, and where it works.
func (h *hand) fix(ctx context.Context) (upshot, error) {
	var terms Terms
	var plan checkout.Plan
	var err error
	// A goal has settled its own checks, and those of its tasks. A way has its task's, and a rehearsal its study's.
	if len(h.Verify) == 0 && h.Within() == "" && h.Study == "" && !h.Flow.OnlyReads() {
		terms, err = h.Hands.Terms(ctx, h.Task)
	}
	if err == nil && h.Tracks() {
		err = h.Hands.Fetch(ctx, h.Task)
	}
	if err == nil && h.Shares == "" {
		plan, err = PlanCheckout(ctx, h.Store.Read(ctx), h.Depot.Home.Data, h.Task)
	}
	if err != nil {
		return nil, err
	}
	read := h.Revision
	return func(tx *store.Tx, t *board.Task) error {
		if t.Revision != read {
			return nil
		}
		if t.Fixed, t.Checkout = true, plan; len(t.Verify) == 0 {
			t.Verify = terms.Checks
		}
		return t.EnsureSession(tx)
	}, nil
}

// PlanCheckout plans a checkout for a task: from its targets, and the work of the tasks
// that it waits on.
func PlanCheckout(ctx context.Context, r store.Reader, data string, t board.Task) (checkout.Plan, error) {
	needed, err := t.Dependencies(r)
	var after []checkout.Plan
	for _, n := range needed {
		if n.HasWorkFor(t.Card) && err == nil {
			var plan checkout.Plan
			plan, err = n.Plan(r)
			after = append(after, plan)
		}
	}
	if err != nil {
		return checkout.Plan{}, err
	}
	// Each node has a clone of its own, in which two could give out one name.
	if r.Shared() && t.Repositories[0].URL != "" {
		t.Title = t.ID + " " + t.Title
	}
	// A rehearsal takes no name that a person's branch might want.
	if t.Study != "" {
		t.Title = "trial " + t.ID
	}
	// A home that is restored from a backup gives the same numbers out again.
	plan, err := checkout.ForTask(ctx, data, t.ID+"-"+store.NewID()[:6], t.Title, t.Repositories, after)
	if _, conflict := errors.AsType[*checkout.ConflictError](err); conflict {
		return plan, hint.With(fmt.Errorf("the work that it builds on (%s) can't be merged: %w", strings.Join(t.After, ", "), err), "Land those tasks first.")
	}
	if within, inside := strings.CutPrefix(t.Dir, t.Repositories[0].Path); inside {
		plan.Dir = filepath.Join(plan.Root, within)
	}
	return plan, err
}

// command runs a step's command. Files that it changes are proved again.
func (h *hand) command(ctx context.Context, item board.Item, files *checkout.Checkout) (upshot, error) {
	var tree string
	err := h.Hands.Examine(ctx, h.Task, nil, func(e verify.Examiner) error {
		seen, err := e.Command(ctx, item.Arg)
		if err == nil && !seen.Passed {
			return hint.With(fmt.Errorf("`%s` %s", seen.Command, seen.Status()), "%s", strings.TrimSpace(seen.Excerpt))
		}
		return err
	})
	if err == nil {
		tree, err = files.Snapshot(ctx)
	}
	if err != nil {
		return nil, err
	}
	return func(_ *store.Tx, t *board.Task) error {
		if t.Finish(item); t.Proof != nil && t.Proof.Tree != tree && t.Landing == nil {
			t.Reprove()
		}
		return nil
	}, nil
}

// clear deletes the checkout of a task that has landed. If that fails, gc says why.
func (h *hand) clear(ctx context.Context, item board.Item) (upshot, error) {
	var saved checkout.Saved
	_ = h.Hands.Examine(ctx, h.Task, nil, func(e verify.Examiner) (err error) {
		saved, err = e.Clear(ctx)
		return err
	})
	return func(_ *store.Tx, t *board.Task) error {
		if t.Saved = saved; ctx.Err() == nil {
			t.Finish(item)
		}
		return nil
	}, nil
}

// unstack drops the work that the task was built on, if the forge has merged all of that.
func (h *hand) unstack(ctx context.Context, files *checkout.Checkout) error {
	needed, err := h.Dependencies(h.Store.Read(ctx))
	isLacking := func(n board.Task) bool { return n.Branch != "" && (n.Landing == nil || n.Landing.Elsewhere == "") }
	if err != nil || slices.ContainsFunc(needed, isLacking) {
		return err
	}
	return files.Unstack()
}

// replan changes the checkout's branch, base or repositories.
func (h *hand) replan(ctx context.Context, item board.Item, files *checkout.Checkout) (upshot, error) {
	var plan checkout.Plan
	var conflicts []string
	var err error
	news := "The task's base has changed."
	if item.Kind != board.Rename {
		// A dev server's sandbox would undo the settings that a merge brings, and so have the task delete them.
		if err = h.Hands.Vacate(ctx, h.Task); err != nil {
			return nil, err
		}
	}
	switch {
	case item.Kind == board.Rename:
		plan, err = files.Rename(ctx, h.Title)
	case item.Kind == board.Retarget:
		plan, conflicts, err = files.Retarget(ctx, h.Repositories)
	case item.Kind == board.Join && item.Arg == "":
		if err = h.unstack(ctx, files); err == nil {
			plan, conflicts, err = files.Absorb(ctx)
		}
	case item.Kind == board.Join:
		news = "Someone has pushed work to your pull request."
		err = h.withFiles(ctx, func(files *checkout.Checkout) (err error) {
			plan, conflicts, err = files.Join(ctx, item.Arg)
			return err
		})
	default:
		plan, _, err = files.Absorb(ctx)
	}
	if err != nil {
		return nil, err
	}
	return func(tx *store.Tx, t *board.Task) (err error) {
		t.Finish(item)
		plan.Published = t.Checkout.Published
		t.Checkout = plan
		switch {
		case item.Kind == board.Rename && t.Branch != "":
			t.Branch = plan.Branch
		case t.Landing != nil:
		case len(conflicts) > 0 && t.Stop == nil:
			t.Proof = nil
			_, err = t.Tell(tx, session.UserMessage{Source: session.FromVerifier, Text: conflictReport(news, conflicts)})
		case (item.Kind == board.Retarget || item.Kind == board.Join) && t.Proof != nil:
			t.Proof.Full = false
			t.Reprove()
		}
		return err
	}, nil
}
