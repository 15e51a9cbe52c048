package optimize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"reeve/internal/agent/session"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/checkout"
	"reeve/internal/work/study"
	"reeve/internal/work/verify"
)

// work is one go at an optimisation.
type work struct {
	study.Lab
	// o is read again before each round.
	o      Optimisation
	source git.Source
	// objects shares them with every checkout of the source.
	objects git.Store
	// hasUnit is set once a reading of this go has fixed that of o.
	hasUnit bool
}

// Next is the study.Method of an optimisation, whose parts come one after another: the baseline, the
// trials, and the confirmation. It does them itself, and returns early only to have rehearsals run.
func Next(ctx context.Context, lab study.Lab) (study.Batch, error) {
	if err := goOn(ctx, lab); !errors.Is(err, errRehearsing) {
		return study.Batch{}, err
	}
	return study.Batch{}, nil
}

func goOn(ctx context.Context, lab study.Lab) (err error) {
	w := &work{Lab: lab}
	if w.o, err = Read(lab.Store.Read(ctx), lab.ID); err != nil {
		return err
	}
	// Its sessions are of this folder, so that --continue in the person's never takes one up.
	if err := os.MkdirAll(study.Folder(lab.Data, lab.ID), 0o700); err != nil {
		return err
	}
	defer func() { _ = checkout.RemoveTree(lab.Path()) }() // The next go makes it anew.
	if w.source, w.objects, err = checkout.StoreBeside(ctx, lab.Data, lab.Path("git"), w.o.Plan.Root); err != nil {
		return err
	}
	for {
		if err := cmp.Or(w.publish(ctx), w.sweep(ctx, w.o.latest())); err != nil {
			return err
		}
		switch last := w.o.latest(); {
		case last.Session == "":
			err = w.open(ctx, Baseline)
		case last.Verdict == "" && last.N > Baseline && w.isStranded(ctx, last.Session):
			last.Verdict = Failed
			err = cmp.Or(w.sweep(ctx, last), w.Record(ctx, Voided{last.N, "it was begun in a home that is gone"}))
		case last.Verdict == "":
			err = w.play(ctx, last)
		case last.N == Confirmation || last.N == Baseline && last.Verdict == Failed:
			return cmp.Or(w.rig().Delete(), conclusion(last))
		case w.o.enough() == "":
			err = w.open(ctx, len(w.o.Rounds))
		case w.o.Best == Baseline:
			return cmp.Or(w.rig().Delete(), study.Conclude(session.Unverified, "no change was kept, and "+w.o.enough()))
		default:
			err = w.open(ctx, Confirmation)
		}
		if err != nil {
			return err
		}
		if w.o, err = Read(lab.Store.Read(ctx), lab.ID); err != nil {
			return err
		}
	}
}

// isStranded reports a session that can't go on, as after a restore to another place.
func (w *work) isStranded(ctx context.Context, id string) bool {
	s, err := session.Find(w.Store.Read(ctx), id)
	return err == nil && !fspath.IsDir(s.Dir)
}

// conclusion is that of an optimisation whose last round this is.
func conclusion(last Round) error {
	switch {
	case last.N == Baseline:
		return hint.With(study.Conclude(session.Failed, "there is no baseline: "+last.Reason),
			"On the last commit the checks must pass, and the metric must end with a line such as `12.5` or `time: 12.5 ms`. For other output, use --pattern or --clock.")
	case last.Verdict != Kept:
		return hint.With(study.Conclude(session.Unverified, "the gain did not hold when it was measured again: "+last.Why()),
			"What was kept is still there. For a metric with much noise, raise --samples.")
	}
	return study.Conclude(session.Completed, "")
}

// trial returns the terms of a session that starts from a commit.
func (w *work) trial(sessionID, title, base string) study.Trial {
	p := w.o.Plan
	return study.Trial{
		Session: sessionID, Title: title, Dir: study.Folder(w.Data, w.ID), Options: p.Options, Protect: p.Protect,
		Plan: w.Plan(sessionID, p.Root, p.Subfolder, base, "reeve/trial-"+sessionID),
	}
}

// best returns the commit that the next trial starts from.
func (w *work) best() string {
	if len(w.o.Rounds) == 0 {
		return w.o.Plan.Base
	}
	return cmp.Or(w.o.Rounds[w.o.Best].Commit, w.o.Plan.Base)
}

func (w *work) open(ctx context.Context, n int) error {
	id := store.NewID()
	return w.Enlist(ctx, w.trial(id, fmt.Sprintf("%s: %s", w.o.Title, Decided{N: n}.Name()), w.best()), Trying{n, id})
}

// play takes a round to its verdict.
func (w *work) play(ctx context.Context, r Round) (err error) {
	t := w.trial(r.Session, "", w.best())
	switch r.N {
	case Baseline:
		err = w.takeBaseline(ctx, t, &r)
	case Confirmation:
		// It is a single test, so it has all of the risk.
		err = w.contest(ctx, t, &r, w.best(), w.o.Rounds[Baseline].Commit, 1, 0)
	default:
		err = w.try(ctx, t, &r)
	}
	if f, failed := errors.AsType[fault](err); failed && ctx.Err() == nil {
		r.Verdict, r.Reason, r.Detail, err = Failed, f.reason, r.Detail+f.detail, nil
	}
	if err != nil {
		return err
	}
	return w.Record(ctx, r.Decided)
}

func (w *work) takeBaseline(ctx context.Context, t study.Trial, r *Round) (err error) {
	if r.Commit = w.o.Plan.Base; w.o.Plan.Workflow != "" {
		if r.Commit, err = w.layWorkflow(ctx); err != nil {
			return err
		}
	}
	tree, err := w.objects.TreeOf(ctx, r.Commit)
	// Prompts that fail their tasks are still a baseline to improve on.
	if err == nil && len(w.o.Plan.Tasks) == 0 {
		err = w.Examine(ctx, t, nil, func(e verify.Examiner) error {
			if err := w.check(ctx, e, tree); err != nil {
				return err
			}
			return w.warmUp(ctx, e, tree)
		})
	}
	for err == nil && len(r.Samples) < w.o.Plan.Samples {
		err = w.sample(ctx, t, r, tree, false)
	}
	if err != nil {
		return err
	}
	r.Verdict, r.Comparison = Measured, &Comparison{}
	r.Comparison.Value, r.Comparison.Spread = meanAndSpread(r.Samples)
	return nil
}

// commit writes one, and lets the person's repository have it, though on no branch.
func (w *work) commit(ctx context.Context, tree, message, parent string) (string, error) {
	id, err := w.objects.Write(w.source.NewCommit(tree, message, parent))
	if err != nil {
		return "", err
	}
	return id, w.source.Receive(ctx, w.objects, id, w.o.Plan.Base)
}

// publish has a branch end at the best code. If the person has moved it or checked it out, that is a new one.
func (w *work) publish(ctx context.Context) error {
	was, best := w.o.Published, w.best()
	if w.o.Best == Baseline || w.o.Plan.Workflow != "" || was.Commit == best {
		return nil
	}
	if err := w.source.Receive(ctx, w.objects, best, w.o.Plan.Base); err != nil {
		return err
	}
	first := "reeve/" + w.ID
	var err error
	for _, to := range []Published{{cmp.Or(was.Branch, first), was.Commit}, {fmt.Sprint(first, "-", w.o.Best), ""}, {fmt.Sprint("reeve-", w.ID, "-", w.o.Best), ""}} {
		var tip string
		if tip, err = w.source.Tip(ctx, to.Branch); err == nil && tip != best {
			err = w.source.MoveBranch(ctx, to.Branch, to.Commit, best)
		}
		if err == nil {
			w.o.Published = Published{to.Branch, best}
			return w.Record(ctx, w.o.Published)
		} else if !errors.Is(err, git.ErrBranchTaken) {
			break
		}
	}
	return fmt.Errorf("make a branch of %s: %w", best, err)
}

// sweep clears what a round has left, but for the sessions and tasks that are to go on.
func (w *work) sweep(ctx context.Context, last Round) (err error) {
	for _, e := range last.enlisted {
		switch {
		case err != nil, last.Verdict == "" && (e.Session == last.Session || slices.Contains(slices.Collect(maps.Values(last.rehearsals)), e.Task)):
		case e.Task != "":
			err = w.Strike(ctx, e.Task)
		default:
			err = w.clear(ctx, e.Session)
		}
	}
	return err
}

// clear deletes a session's folder, and the branch that its run made.
func (w *work) clear(ctx context.Context, id string) error {
	started, _, err := store.Last[verify.RunStarted](w.Store.Read(ctx), id)
	t := w.trial(id, "", started.Checkout.Base)
	// The branch outlasts a folder that `reeve gc` has taken.
	if err = cmp.Or(err, checkout.Open(w.Data, id, t.Plan).Withdraw(ctx)); err != nil || !fspath.Exists(t.Plan.Root) {
		return err
	}
	return w.Examine(ctx, t, nil, func(e verify.Examiner) error { return study.Dismantle(ctx, e) })
}
