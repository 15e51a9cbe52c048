package optimize

import (
	"cmp"
	"context"
	"fmt"

	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
	"reeve/internal/work/study"
	"reeve/internal/work/verify"
	"reeve/internal/work/workflow"
)

// rehearseAll runs the prompts of a tree's workflow on each task, and returns the mean of the metric.
// If they are on trial, it is a fault for the checks to fail on what they lead to.
func (w *work) rehearseAll(ctx context.Context, round, tree string, onTrial bool) (Reading, error) {
	flow, _, err := w.workflowIn(ctx, tree)
	if err != nil {
		return Reading{}, err
	}
	var reading Reading
	var values []float64
	for i, task := range w.o.Plan.Tasks {
		r := &rehearsal{work: w, title: fmt.Sprintf("%s: %s, task %d", w.o.Title, round, i+1), task: task}
		if err = r.perform(ctx, Cues(flow)); err == nil {
			reading, err = r.rate(ctx, onTrial)
		}
		// One that is cut short begins anew, so nothing of it is needed.
		if err := cmp.Or(err, w.clear(context.WithoutCancel(ctx), r.sessions...)); err != nil {
			return Reading{}, err
		}
		values = append(values, reading.Value)
	}
	reading.Value, _ = meanAndSpread(values)
	return reading, nil
}

// A rehearsal is one task's way through a workflow's prompts. It is on no board, asks nobody and lands nothing.
type rehearsal struct {
	*work
	title, task string
	sessions    []string
	// current is the latest session, and ended its latest run.
	current study.Trial
	ended   verify.RunEnded
}

func (r *rehearsal) perform(ctx context.Context, cues []Cue) (err error) {
	base := r.o.Plan.Base
	for _, cue := range cues {
		if cue.Fresh {
			r.current = r.trial(store.NewID(), r.title, base)
			if err := r.Enlist(ctx, r.current); err != nil {
				return err
			}
			r.sessions = append(r.sessions, r.current.Session)
		}
		t := &r.current
		t.Turn, t.Mode, t.Checks = t.Turn+1, cue.Step.Mode, nil
		if proof := cue.Step.Wants(); proof == workflow.Green || proof == workflow.RedGreen {
			t.Checks = r.o.Plan.Checks
		}
		if r.ended, err = r.Run(ctx, *t, cue.words(r.task)); err != nil {
			return err
		}
		if base = cmp.Or(r.ended.Commit, base); r.ended.Outcome == session.Failed || r.ended.Outcome == session.Limit {
			break
		}
	}
	return nil
}

// rate takes the metric of the files that it has left, with the task and the last answer beside them.
func (r *rehearsal) rate(ctx context.Context, onTrial bool) (reading Reading, err error) {
	if onTrial && (r.ended.Outcome == session.Failed || r.ended.Outcome == session.Limit) {
		// Work that is cut off may well be the smallest, or the fastest.
		return reading, faultf("a task did not finish: %.300s", r.ended.Reason)
	}
	work, err := r.objects.TreeOf(ctx, cmp.Or(r.ended.Tree, r.current.Plan.Base))
	tree := work
	for name, content := range map[string]string{taskFile: r.task, answerFile: r.ended.Answer} {
		if err == nil {
			tree, err = r.objects.WithFile(ctx, tree, r.path(name), content+"\n")
		}
	}
	if err != nil {
		return reading, err
	}
	err = r.Examine(ctx, r.current, nil, func(e verify.Examiner) (err error) {
		if onTrial {
			if err := r.check(ctx, e, work); err != nil {
				return err
			}
			if len(r.ended.Flags) > 0 {
				return faultf("the audit flagged what the prompts led to: %s", r.ended.Flags[0])
			}
		}
		reading, err = r.measure(ctx, e, tree)
		return err
	})
	return reading, err
}
