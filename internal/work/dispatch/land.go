package dispatch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
	"reeve/internal/work/land"
	"reeve/internal/work/verify"
	"reeve/internal/work/workflow"
)

// maxOvertaken is how often a landing starts over because its target has moved meanwhile.
const maxOvertaken = 5

// errStale means that the checkout holds more than was proved.
var errStale = errors.New("the files have changed since they were proved")

// A refusal is a result that the target must not move to.
type refusal struct {
	reason, report string
	failed         []string
}

func (r *refusal) Error() string { return r.reason }

// land moves the task's targets to a commit that has passed: with its work, without it
// again, or with the landings that went beside them.
func (h *hand) land(ctx context.Context, item board.Item, files *checkout.Checkout) (upshot, error) {
	var queues store.Leases
	for _, o := range h.Repositories {
		queue, err := h.Store.Acquire(ctx, fmt.Sprintf("land %.8x", sha256.Sum256([]byte(o.Path+"\x00"+o.Base))))
		if _, held := errors.AsType[*store.HeldError](err); held {
			return nil, errBusy
		} else if err != nil {
			return nil, err
		}
		defer queue.Release(ctx)
		queues = append(queues, queue)
	}
	terms, err := h.Hands.Terms(ctx, h.Task)
	// Another node may have landed since the item began.
	if err = cmp.Or(err, Gather(ctx, h.Depot, h.Task)); err != nil {
		return nil, err
	}
	// The workspace's checks are for a goal's whole result, and may fail half-way there.
	if h.OnGoalBranch() {
		terms.Checks = nil
	}
	for range maxOvertaken {
		if h.Intent == nil {
			if err := h.intend(ctx, item, files, terms); err != nil || h.Intent == nil {
				return turnedAway(item, terms, err)
			}
		}
		// Once it has begun, a move is short, and better finished.
		moved, err := land.Advance(context.WithoutCancel(ctx), files, h.Intent.Candidate)
		if err == nil {
			if err := h.shareLanding(ctx, files, queues); err != nil {
				return nil, errors.Join(errBusy, err)
			}
		}
		if !errors.Is(err, land.ErrMoved) {
			return h.arrival(ctx, item, moved, err)
		}
		if err := h.change(ctx, func(_ *store.Tx, t *board.Task) error { t.Intent = nil; return nil }); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("its target moved %d times while the result was checked", maxOvertaken)
}

// intend makes the commit to move to, checks it, and records that the move is to come.
// It records nothing for a task that has been told otherwise meanwhile.
func (h *hand) intend(ctx context.Context, item board.Item, files *checkout.Checkout, terms Terms) error {
	candidate, checks, err := h.propose(ctx, item, files, terms)
	if conflict, ok := errors.AsType[*checkout.ConflictError](err); ok {
		return &refusal{
			reason: "it conflicts with its target in " + text.Shorten(text.Line(strings.Join(conflict.Paths, ", ")), 200),
			report: conflictReport("Your work passed, but other work has landed since, and the two conflict.", conflict.Paths),
		}
	} else if err != nil {
		return err
	}
	intent := board.Intent{Candidate: candidate}
	if len(checks) > 0 && len(candidate.Moves) > 0 {
		err = h.Hands.Examine(ctx, h.Task, checks, func(e verify.Examiner) (err error) {
			intent.Checks, err = e.Check(ctx, cmp.Or(map[workflow.Kind]string{board.Revert: "revert"}[item.Kind], "landing"), candidate.Tree)
			return cmp.Or(err, refuseFailures(intent.Checks))
		})
	}
	if err == nil {
		err = h.keep(ctx, intent)
	}
	if err != nil {
		return err
	}
	return h.change(ctx, func(_ *store.Tx, t *board.Task) error {
		if t.Holds(item) {
			t.Intent = &intent
		}
		return nil
	})
}

// propose returns the commit, and the checks that have yet to pass on its tree.
func (h *hand) propose(ctx context.Context, item board.Item, files *checkout.Checkout, terms Terms) (c land.Candidate, checks []string, err error) {
	switch item.Kind {
	case board.Revert:
		c, err = land.Revert(ctx, files, h.Landing.Candidate, fmt.Sprintf("Revert \"%s\"\n\nReeve-Reverts: %s\n", h.Title, h.ID))
		checks, errChecks := h.DependentChecks(h.Store.Read(ctx))
		return c, board.Union(terms.Checks, checks), cmp.Or(err, errChecks)
	case board.CatchUp:
		if c, err = land.CatchUp(ctx, files, *item.Parked); c.Proven {
			return c, nil, err
		}
		return c, board.Union(h.Verify, terms.Checks), err
	}
	if fspath.IsDir(h.Checkout.Root) {
		if tree, err := files.Snapshot(ctx); err != nil || tree != h.Proof.Tree {
			return c, nil, cmp.Or(err, errStale)
		}
	}
	if checks, err = h.AllChecks(h.Store.Read(ctx)); err != nil {
		return c, nil, err
	}
	strategy := cmp.Or(cmp.Or(h.Task.Wish, &h.Dispatcher.Wish).Strategy, terms.Strategy)
	message := fmt.Sprintf("%s\n\nReeve-Task: %s\n", h.Title, h.ID)
	if strategy == land.ByMerge {
		message = "Merge: " + message
	}
	c, err = land.Merge(ctx, files, h.Proof.Tree, strategy, message)
	// Evidence holds for the tree that it names, and for no other.
	proved := func(check string) bool { return c.Tree == h.Proof.Tree && slices.Contains(h.Proof.Checks, check) }
	return c, slices.DeleteFunc(board.Union(checks, terms.Checks), proved), err
}

func refuseFailures(evidence []verify.Evidence) error {
	var r refusal
	var report strings.Builder
	for _, e := range evidence {
		if !e.Passed {
			r.failed = append(r.failed, e.Command)
			report.WriteString(e.Complaint())
		}
	}
	if len(r.failed) == 0 {
		return nil
	}
	r.reason = fmt.Sprintf("on its target, `%s` fails", text.Shorten(text.Line(r.failed[0]), 200))
	r.report = "Your work passed alone, but it fails together with the branch that it is to land on. That branch is now merged into your files.\n" +
		report.String() + "\nMake both work together; don't undo the other work, and don't weaken the checks."
	return &r
}

func conflictReport(news string, paths []string) string {
	return news + " It is now merged into your files, with conflict markers in:\n\n" + text.Head(strings.Join(paths, "\n"), 8<<10) +
		"\n\nResolve them so that both changes keep their purpose. You need not run git for that."
}

// turnedAway says what becomes of a task whose commit did not get as far as an intent.
func turnedAway(item board.Item, terms Terms, err error) (upshot, error) {
	refused, isRefusal := errors.AsType[*refusal](err)
	switch {
	case isRefusal && item.Kind != workflow.Land:
		return nil, &session.Halt{Outcome: session.Unverified, Reason: fmt.Sprintf("the %s was not made: %s", strings.ReplaceAll(string(item.Kind), "_", "-"), refused.reason)}
	case !isRefusal && !errors.Is(err, errStale):
		return nil, err
	}
	return func(tx *store.Tx, t *board.Task) error {
		switch {
		case !t.Holds(item):
		case isRefusal:
			return t.SendBack(tx, terms.Rounds, refused.reason, refused.report, refused.failed)
		default:
			t.Proof = nil
		}
		return nil
	}, nil
}

// arrival pushes the target if that was asked for. A push that fails undoes no landing.
func (h *hand) arrival(ctx context.Context, item board.Item, moved land.Landing, err error) (upshot, error) {
	if err != nil {
		return nil, err
	}
	var note string
	if wish := h.Task.Wish; wish != nil && wish.Push != "" && len(moved.Parked) == 0 {
		if err := land.Push(ctx, h.Intent.Candidate, wish.Push); err != nil {
			note = strings.TrimSuffix("not pushed: "+err.Error()+". "+hint.Of(err), ". ")
		}
	}
	return func(tx *store.Tx, t *board.Task) error { return t.Arrive(tx, item, moved, note) }, nil
}
