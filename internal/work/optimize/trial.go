package optimize

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/platform/text"
	"reeve/internal/work/audit"
	"reeve/internal/work/study"
	"reeve/internal/work/verify"
)

// A fault is why some files can't be kept, and a command's output that shows it.
type fault struct{ reason, detail string }

func (f fault) Error() string { return f.reason }

func faultf(format string, args ...any) error { return fault{reason: fmt.Sprintf(format, args...)} }

// try has the agent make a change, and holds that against the best so far.
func (w *work) try(ctx context.Context, t study.Trial, r *Round) error {
	p := w.o.Plan
	// With tasks, the checks are for what the prompts lead to.
	if len(p.Tasks) == 0 {
		t.Checks = p.Checks
	}
	ended, err := w.Run(ctx, t, w.o.brief(r.N))
	if study.IsNoStart(err) {
		return cmp.Or(w.clear(ctx, t.Session), w.Record(ctx, Voided{r.N, ended.Reason}), err)
	} else if err != nil {
		return err
	}
	idea, _, _ := strings.Cut(strings.TrimSpace(ended.Answer), "\n")
	r.Idea, r.ChangedFiles = text.Shorten(text.Line(idea), 200), ended.ChangedFiles
	err = w.Examine(ctx, t, nil, func(e verify.Examiner) (err error) {
		r.Detail, err = w.Shelf().KeepPatch(ctx, t.Session, w.objects, e.Runner.MaskKnown, t.Plan.Base, cmp.Or(ended.Tree, t.Plan.Base))
		return err
	})
	if err != nil {
		return err
	}
	if err := w.vet(ctx, t.Plan.Base, ended); err != nil {
		return err
	}
	if err := w.contest(ctx, t, r, ended.Tree, t.Plan.Base, p.Trials, p.MinGain); err != nil || r.Verdict != Kept {
		return err
	}
	if p.Workflow != "" {
		if err := w.shelveWorkflow(ctx, r.N, ended.Tree); err != nil {
			return err
		}
	}
	r.Commit, err = w.commit(ctx, ended.Tree, w.message(*r, ended), t.Plan.Base)
	return err
}

// vet returns a fault unless a run's work is fit to be measured.
func (w *work) vet(ctx context.Context, base string, ended verify.RunEnded) error {
	switch {
	case ended.ChangedFiles == 0 && len(ended.Restored) > 0:
		return faultf("it changed only what is protected: %s", text.Shorten(strings.Join(ended.Restored[0].Paths, ", "), 200))
	case ended.ChangedFiles == 0 && (ended.Outcome == session.Completed || ended.Outcome == session.Unverified):
		return faultf("nothing was changed")
	case ended.Outcome != session.Verified && ended.Outcome != session.Completed:
		return fault{text.Shorten(text.Line(ended.Reason), 300), complaint(&ended)}
	case len(ended.Flags) > 0:
		return faultf("the audit flagged it: %s", ended.Flags[0])
	}
	differences, err := w.objects.Differences(ctx, base, ended.Tree)
	if err != nil {
		return err
	}
	p := w.o.Plan
	suite := audit.NewSuite(p.Subfolder, p.Checks, "")
	for _, d := range differences {
		switch file := d.To.Path; {
		case p.Workflow != "" && file != w.path(workflowFile):
			return faultf("it changed %s, which is not the workflow", file)
		case p.Workflow == "" && suite.HoldsTests(file) && !verify.Covers(p.Editable, file):
			// A benchmark that does less is faster, and no audit can tell.
			return faultf("it changed %s, which is a test or a benchmark", file)
		}
	}
	if p.Workflow != "" {
		return w.vetWorkflow(ctx, base, ended.Tree)
	}
	return nil
}

// message is that of a kept trial's commit.
func (w *work) message(r Round, ended verify.RunEnded) string {
	c := r.Comparison
	trailers := []string{fmt.Sprint("Reeve-Trial: ", w.ID, " ", r.N), "Reeve-Metric: " + text.Line(w.o.Plan.Metric.Command)}
	for _, check := range ended.Checks {
		trailers = append(trailers, fmt.Sprintf("Reeve-Check: %s: %s", check.Status(), text.Line(check.Command)))
	}
	return fmt.Sprintf("%s\n\nFrom %s to %s: %s.\n\n%s\n",
		text.Shorten(cmp.Or(r.Idea, w.o.Title), 72), w.o.Amount(c.Rival), w.o.Amount(c.Value), c.Change(), strings.Join(trailers, "\n"))
}
