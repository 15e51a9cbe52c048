package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"reeve/internal/agent/session"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/study"
	"reeve/internal/work/verify"
)

// maxVoids is how often an attempt that can't start is made again, before it counts as failed.
const maxVoids = 3

// work is one spell on an evaluation.
type work struct {
	study.Lab
	plan  Planned
	shelf Shelf
}

// Run does whatever an evaluation still lacks: it finds the tasks, and has each entrant try each.
func Run(ctx context.Context, lab study.Lab) error {
	e, err := Read(lab.Store.Read(ctx), lab.ID)
	if err != nil {
		return err
	}
	w := &work{lab, e.Plan, Shelf{lab.Shelf()}}
	if err := w.sweep(e); err != nil {
		return err
	}
	if err := w.siftAll(ctx, e); err != nil {
		return err
	}
	if e, err = Read(lab.Store.Read(ctx), lab.ID); err != nil {
		return err
	}
	if len(e.Tasks) == 0 {
		return cmp.Or(os.RemoveAll(lab.Path()), hint.With(study.Conclude(session.Failed, "no task is left: all "+fmt.Sprint(len(e.Dropped))+" were dropped"),
			"The reasons are listed. If the tests fail even with the true change, mend --verify or --setup."))
	}
	grid := e.Grid()
	var jobs []func() error
	for _, t := range e.Tasks {
		for _, by := range e.Plan.Entrants {
			if a := grid.At(t.ID, by.Name); !a.Scored {
				jobs = append(jobs, func() error { return w.attempt(ctx, t, by, a.Session, e.voids[[2]string{t.ID, by.Name}]) })
			}
		}
	}
	if err := inParallel(e.Plan.Parallel, jobs); err != nil {
		return err
	}
	return os.RemoveAll(lab.Path())
}

// inParallel starts no more jobs once one has failed, and waits for those under way.
func inParallel(atOnce int, jobs []func() error) (first error) {
	var mu sync.Mutex
	next := func(err error) (job func() error) {
		mu.Lock()
		defer mu.Unlock()
		if first = cmp.Or(first, err); first == nil && len(jobs) > 0 {
			job, jobs = jobs[0], jobs[1:]
		}
		return job
	}
	var workers sync.WaitGroup
	for range atOnce {
		workers.Go(func() {
			for job := next(nil); job != nil; {
				job = next(job())
			}
		})
	}
	workers.Wait()
	return first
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

// siftAll looks at candidates until enough are kept. It never looks at more at once than
// are still wanted, so the tasks are the first that fit, whatever the timing.
func (w *work) siftAll(ctx context.Context, e Evaluation) error {
	if len(e.Attempts) > 0 {
		return nil
	}
	all, err := w.candidates(ctx)
	kept, seen := len(e.Tasks), map[int]bool{}
	for _, t := range slices.Concat(e.Tasks, e.Dropped) {
		seen[t.N] = true
	}
	var mu sync.Mutex
	for n := 1; err == nil && n <= len(all) && kept < w.plan.Count; {
		var jobs []func() error
		for ; n <= len(all) && kept+len(jobs) < w.plan.Count; n++ {
			if n := n; !seen[n] {
				jobs = append(jobs, func() error {
					t, err := w.sift(ctx, n, all[n-1])
					if err != nil {
						return err
					}
					mu.Lock()
					defer mu.Unlock()
					if t.Dropped == "" {
						kept++
					}
					return w.Record(ctx, Sifted{t})
				})
			}
		}
		err = inParallel(w.plan.Parallel, jobs)
	}
	return err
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
	if study.IsNoStart(err) && voids < maxVoids {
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
