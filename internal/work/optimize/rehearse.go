package optimize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
	"reeve/internal/work/study"
	"reeve/internal/work/verify"
)

// errRehearsing means that tasks are on the board, and that the optimisation goes on once they are at rest.
var errRehearsing = errors.New("its rehearsals have yet to run")

// rehearse has the board take each task through a tree's workflow, and returns the mean of the metric.
// If the prompts are on trial, it is a fault for a task not to get through.
func (w *work) rehearse(ctx context.Context, t study.Trial, r *Round, tree string, onTrial bool) (reading Reading, err error) {
	if len(r.rehearsals) < len(w.o.Plan.Tasks) {
		return reading, cmp.Or(w.cast(ctx, r, tree), errRehearsing)
	}
	tasks, values := make([]board.Task, len(r.rehearsals)), make([]float64, len(r.rehearsals))
	for i := range tasks {
		var errTask error
		if tasks[i], errTask = board.Find(w.Store.Read(ctx), r.rehearsals[i]); errTask != nil {
			return reading, errTask
		}
		err = cmp.Or(err, w.scrapIfUnfair(ctx, r, i, tasks[i]))
	}
	for i := 0; i < len(tasks) && err == nil; i++ {
		reading, err = w.rate(ctx, t, tasks[i], w.o.Plan.Tasks[i], onTrial)
		values[i] = reading.Value
	}
	reading.Value, _ = meanAndSpread(values)
	return reading, err
}

// cast adds the tasks that a sample lacks. All start from the commit that the optimisation did.
func (w *work) cast(ctx context.Context, r *Round, tree string) error {
	p := w.o.Plan
	flow, _, err := w.workflowIn(ctx, tree)
	for i := 0; i < len(p.Tasks) && err == nil; i++ {
		if r.rehearsals[i] != "" {
			continue
		}
		t := board.Task{Dir: filepath.Join(p.Root, p.Subfolder), Options: p.Rehearser.Options}
		t.Title, t.Agent, t.Verify, t.Flow, t.Repositories = p.Tasks[i], p.Rehearser.Agent, p.Checks, flow, []checkout.Origin{{Path: p.Root, Commit: p.Base}}
		err = w.Rehearse(ctx, t, func(id string) store.Payload { return Rehearsing{r.N, i, id} })
	}
	return err
}

// scrapIfUnfair returns an error for a task that a wrong key, a cancel or the like has stopped, and has it begun anew.
func (w *work) scrapIfUnfair(ctx context.Context, r *Round, of int, t board.Task) error {
	ended, err := t.Result.Read(w.Store.Read(ctx))
	switch {
	case err != nil:
		return err
	case t.Result.Seq == 0 && t.Stop == nil:
		return faultf("a new task of the workflow %s comes to no step that starts an agent: %s", t.Workflow, t.Reason)
	case t.Result.Seq == 0:
		err = fmt.Errorf("the task %s could not begin: %s", t.ID, t.Reason)
	case ended == nil:
		// Its session has been deleted.
		err = errRehearsing
	case t.Stop == nil:
	case ended.Outcome == session.Aborted:
		err = errRehearsing
	default:
		err = study.Unfair(w.Store.Read(ctx), t.Result.Session, *ended)
	}
	if err == nil || study.IsNoStart(err) && r.voids >= study.MaxVoids*len(w.o.Plan.Tasks) {
		return nil
	}
	return cmp.Or(w.Record(ctx, Scrapped{Rehearsing{r.N, of, t.ID}, t.Reason, study.IsNoStart(err)}), err)
}

// rate takes the metric of the files that a task has left, with its words and its last answer beside them.
func (w *work) rate(ctx context.Context, trial study.Trial, t board.Task, words string, onTrial bool) (reading Reading, err error) {
	ended, err := t.Result.Read(w.Store.Read(ctx))
	if err != nil || ended == nil {
		return reading, cmp.Or(err, errRehearsing)
	}
	proof := cmp.Or(t.Proof, &board.Proof{})
	work, err := w.objects.TreeOf(ctx, cmp.Or(ended.Tree, proof.Tree, w.o.Plan.Base))
	tree := work
	for name, content := range map[string]string{taskFile: words, answerFile: cmp.Or(ended.Answer, proof.Answer)} {
		if err == nil {
			tree, err = w.objects.WithFile(ctx, tree, w.path(name), content+"\n")
		}
	}
	switch {
	case err != nil:
		return reading, err
	case !onTrial:
	case t.Unfinished() != "":
		// Work that is cut off may well be the smallest, or the fastest.
		return reading, fault{fmt.Sprintf("a task stopped in %s: %.300s", t.Step, t.Unfinished()), complaint(ended)}
	case len(proof.Flags) > 0:
		return reading, faultf("the audit flagged what the prompts led to: %s", proof.Flags[0])
	}
	err = w.Examine(ctx, trial, nil, func(e verify.Examiner) (err error) {
		// A workflow may end in a step that leaves the checks out.
		if onTrial && !proof.Full {
			err = w.check(ctx, e, work)
		}
		if err == nil {
			reading, err = w.measure(ctx, e, tree)
		}
		return err
	})
	return reading, err
}

// complaint returns the output of the first check that a run failed.
func complaint(ended *verify.RunEnded) string {
	for _, c := range ended.Checks {
		if !c.Passed {
			return c.Excerpt
		}
	}
	return ""
}
