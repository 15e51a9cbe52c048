package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"

	"reeve/internal/agent/session"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/study"
	"reeve/internal/work/verify"
)

// work is what the jobs of an evaluation share.
type work struct {
	study.Lab
	plan  Planned
	shelf Shelf
}

// Next is the study.Method of an evaluation: it finds the tasks, and then has each entrant try each.
func Next(ctx context.Context, lab study.Lab) (next study.Batch, err error) {
	e, err := Read(lab.Store.Read(ctx), lab.ID)
	if err != nil {
		return next, err
	}
	w := &work{lab, e.Plan, Shelf{lab.Shelf()}}
	if err := w.sweep(e); err != nil {
		return next, err
	}
	next.AtOnce = e.Plan.Parallel
	if next.Jobs, err = w.sifters(ctx, e); err != nil || len(next.Jobs) > 0 {
		return next, err
	}
	grid := e.Grid()
	for _, t := range e.Tasks {
		for _, by := range e.Plan.Entrants {
			if a := grid.At(t.ID, by.Name); !a.Scored {
				next.Jobs = append(next.Jobs, func(ctx context.Context) error {
					return w.attempt(ctx, t, by, a.Session, e.voids[[2]string{t.ID, by.Name}])
				})
			}
		}
	}
	verdict := study.Conclude(session.Completed, "")
	if len(next.Jobs) > 0 {
		return next, nil
	} else if len(e.Tasks) == 0 {
		verdict = hint.With(study.Conclude(session.Failed, "no task is left: all "+fmt.Sprint(len(e.Dropped))+" were dropped"),
			"The reasons are listed. If the tests fail even with the true change, mend --verify or --setup.")
	}
	return next, cmp.Or(os.RemoveAll(lab.Path()), verdict)
}

// sweep clears the arenas that a kill has left, but for those of attempts that are to go on.
func (w *work) sweep(e Evaluation) (err error) {
	left, _ := os.ReadDir(w.Path("arenas")) // There may be none yet.
	for _, entry := range left {
		if !slices.ContainsFunc(e.Attempts, func(a Attempt) bool { return a.Session == entry.Name() && !a.Scored }) {
			err = errors.Join(err, w.clear(entry.Name()))
		}
	}
	return err
}

// sifters returns a job for each task that is still wanted. Each looks at the next candidates until
// it keeps one, so the tasks are the first that fit, whatever the timing.
func (w *work) sifters(ctx context.Context, e Evaluation) ([]study.Job, error) {
	wanted := w.plan.Count - len(e.Tasks)
	if len(e.Attempts) > 0 || wanted <= 0 {
		return nil, nil
	}
	all, err := w.candidates(ctx)
	seen := map[int]bool{}
	for _, t := range slices.Concat(e.Tasks, e.Dropped) {
		seen[t.N] = true
	}
	var taken atomic.Int64
	sifter := func(ctx context.Context) error {
		for n := int(taken.Add(1)); n <= len(all); n = int(taken.Add(1)) {
			if seen[n] {
				continue
			}
			t, err := w.sift(ctx, n, all[n-1])
			if err == nil {
				err = w.Record(ctx, Sifted{t})
			}
			if err != nil || t.Dropped == "" {
				return err
			}
		}
		return nil
	}
	return slices.Repeat([]study.Job{sifter}, max(min(wanted, len(all)-len(seen)), 0)), err
}

func (w *work) sift(ctx context.Context, n int, c candidate) (Task, error) {
	in, err := c(ctx)
	t := Task{N: n, ID: in.ID, Title: session.Title(in.Statement), Base: in.Base}
	if err == nil {
		err = w.vet(ctx, &t, in)
	}
	if why, dropped := errors.AsType[unfit](err); dropped && ctx.Err() == nil {
		t.Dropped, t.Detail = why.reason, why.detail
		return t, nil
	} else if err != nil {
		return t, err
	}
	return t, w.shelf.keep(n, in)
}

// vet returns an unfit unless a task's tests pass with its true change, and fail without.
func (w *work) vet(ctx context.Context, t *Task, in Instance) (err error) {
	switch {
	case len(in.Statement) > maxStatement:
		return unfitf("its statement is longer than %d KiB", maxStatement>>10)
	case !w.plan.IsScored():
		_, _, err := w.repositoryOf(ctx, in)
		return err
	case max(len(in.Patch), len(in.TestPatch)) > maxPatch:
		return unfitf("its diff is larger than %d MiB", maxPatch>>20)
	case in.Patch == "" || in.TestPatch == "":
		return unfitf("it lacks a patch or a test_patch")
	}
	id := store.NewID()
	defer func() { err = cmp.Or(w.clear(id), err) }()
	a, err := w.enter(ctx, id, "Tests of "+in.ID, in, w.plan.Entrants[0])
	if err != nil {
		return err
	}
	p, err := a.unveil(ctx)
	if t.Tests = p.files[:min(len(p.files), maxFiles)]; err != nil {
		return err
	}
	truth, err := a.apply(ctx, "patch", in.Patch)
	if err != nil {
		return err
	}
	if err := w.Enlist(ctx, a.Trial, Sifting{in.ID, id}); err != nil {
		return err
	}
	t.Session = id
	return w.Examine(ctx, a.Trial, p.checks, func(e verify.Examiner) error {
		if err := e.Files.Stock(ctx); err != nil {
			return err
		}
		switch after, err := p.sit(ctx, e, "the true change", truth); {
		case err != nil:
			return err
		case !after.passed() && len(e.Run.Copy) > 0:
			return unfit{"with the true change, and without the files of worktree.copy, " + after.fault.reason, after.fault.detail}
		case !after.passed():
			return unfit{"with the true change, " + after.fault.reason, after.fault.detail}
		case slices.ContainsFunc(after.evidence, func(seen verify.Evidence) bool { return seen.Flaky }):
			return unfitf("its tests are flaky")
		}
		before, err := p.sit(ctx, e, "no change", p.tests)
		if err == nil && before.passed() {
			err = unfitf("its tests pass without the change")
		}
		return err
	})
}

// attempt takes an entrant through a task, in the session that it has begun in, if any.
func (w *work) attempt(ctx context.Context, t Task, by Entrant, begun string, voids int) error {
	in, err := w.shelf.instance(t)
	if err != nil {
		return err
	}
	// No backup holds an arena, so after a restore the attempt begins anew.
	if begun != "" && !fspath.IsDir(w.Path("arenas", begun)) {
		begun = ""
	}
	intent := Attempting{t.ID, by.Name, cmp.Or(begun, store.NewID())}
	a, err := w.enter(ctx, intent.Session, "Evaluation: "+t.Title, in, by)
	if err == nil && begun == "" {
		err = w.Enlist(ctx, a.Trial, intent)
	}
	if err != nil {
		return err
	}
	ended, err := w.Run(ctx, a.Trial, in.Statement+"\n\n"+brief)
	if study.IsNoStart(err) && voids < study.MaxVoids {
		return cmp.Or(w.Record(ctx, Voided{intent, ended.Reason}), w.clear(intent.Session), err)
	} else if err != nil && !study.IsNoStart(err) {
		return err
	}
	result, err := w.score(ctx, a, ended)
	if result.Attempting = intent; err != nil {
		return err
	}
	if err := w.Record(ctx, Scored{result}); err != nil {
		return err
	}
	return w.clear(intent.Session)
}

const brief = "Make the change that is described above, in this repository. Nobody can answer questions. " +
	"When you finish, your work is put to tests that you can't see."

// score keeps an attempt's patch, and puts its work to the hidden tests, however its run has ended.
func (w *work) score(ctx context.Context, a *arena, ended verify.RunEnded) (Attempt, error) {
	result := Attempt{Scored: true, Outcome: ended.Outcome, ChangedFiles: ended.ChangedFiles, Usage: ended.Usage, DurationMS: ended.DurationMS}
	work := cmp.Or(ended.Tree, a.Plan.Base)
	var p paper
	var err error
	if w.plan.IsScored() {
		if p, err = a.unveil(ctx); err != nil {
			return result, err
		}
	}
	err = w.Examine(ctx, a.Trial, p.checks, func(e verify.Examiner) (err error) {
		if result.Detail, err = w.shelf.KeepPatch(ctx, a.Session, a.store, e.Runner.MaskKnown, a.Plan.Base, work); err != nil {
			return err
		}
		// The agent's folder goes first, so that the tests can run on nothing but the tree.
		if err := cmp.Or(study.Dismantle(ctx, e), e.Files.Stock(ctx)); err != nil || !w.plan.IsScored() {
			return err
		}
		m, errSit := p.sit(ctx, e, "the hidden tests", work)
		tampering, err := p.tampering(ctx, e, work)
		if m.passed() && tampering != "" {
			m.fault.reason = "the tests pass, but with a change to what runs them: " + tampering
		}
		result.Checks, result.Verified, result.Reason, result.Detail = m.evidence, m.passed(), m.fault.reason, result.Detail+m.fault.detail
		return cmp.Or(errSit, err)
	})
	for i := range result.Checks {
		// The session has all of it, for as long as that is kept.
		seen := &result.Checks[i]
		seen.Command, seen.Excerpt, seen.OutputBlob = text.Shorten(seen.Command, 500), "", ""
	}
	switch {
	case result.Verified:
	case ended.Outcome != session.Completed:
		result.Reason = text.Dotted(text.Shorten(text.Line(ended.Reason), 300), result.Reason)
	case ended.ChangedFiles == 0:
		result.Reason = "nothing was changed"
	}
	return result, err
}
