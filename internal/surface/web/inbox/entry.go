package inbox

import (
	"cmp"
	"strings"

	"reeve/internal/agent/ask"
	"reeve/internal/op"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/surface/web/ui"
	"reeve/internal/work/attention"
	"reeve/internal/work/verify"
)

// fill reads what an entry shows beside its item. An agent's ask has all in itself.
func (e *entry) fill(r *ui.Request) {
	switch {
	case e.Kind == attention.Ask && e.ask.Kind != ask.Approval, e.Page != "":
		return
	case e.Task != "":
		e.task = ui.Read(r, op.ShowTask(), op.TaskID{ID: e.Task})
	default:
		e.session = ui.Read(r, op.ShowSession(), op.SessionID{ID: e.Session})
	}
	if e.Kind != attention.Failure {
		return
	}
	for _, c := range e.result().Checks {
		if !c.Passed {
			e.failed = append(e.failed, c)
		}
	}
	if len(e.failed) == 0 && e.task.Session != "" {
		e.failed = failedOnTarget(r, e.task)
	}
}

// failedOnTarget finds the check that passed on the work alone, and that the task's
// reason names as having failed on the merged result.
func failedOnTarget(r *ui.Request, t op.TaskDetail) (failed []verify.Result) {
	var in op.EventsInput
	in.ID, in.Type, in.Tail = t.Session, []string{verify.ExamChecked{}.EventType()}, new(op.MaxChecks)
	// A task outlasts its sessions.
	events, _ := ui.Try(r, op.ListEvents(), in)
	for _, e := range events.Items {
		r.Fail(store.On(func(c verify.ExamChecked) {
			if !c.Passed && strings.Contains(t.Reason, "`"+c.Command+"`") {
				failed = []verify.Result{{Evidence: c.Evidence}}
			}
		})(e))
	}
	return failed
}

func (e entry) result() verify.RunEnded {
	return *cmp.Or(e.task.Result, e.session.Result, &verify.RunEnded{})
}

// anchor is the id of the entry's element. A task's keeps it from one result to the next.
func (e entry) anchor() string {
	if e.Kind == attention.Budget || e.Page != "" {
		return "item-" + e.ID
	}
	return "item-" + cmp.Or(e.Ask, e.Task, e.Session)
}

func (e entry) url() string {
	_, about, _ := strings.Cut(e.ask.CallID, " ")
	switch {
	case e.Page != "":
		return ui.Path(e.Page)
	case e.ask.Kind == ask.Automation:
		return ui.Path("automations", about)
	case e.ask.Kind == ask.Issue:
		return "/failures#failure-" + about
	case e.Task != "":
		return ui.TaskURL(e.Task)
	}
	return ui.SessionURL(e.Session)
}

// state is the word for how its task or its run stands.
func (e entry) state() string {
	if e.Page != "" {
		return ui.Either(e.Kind == attention.Failure, "failed", "done")
	}
	return cmp.Or(string(e.State), string(e.Outcome), "waiting")
}

// question is an approval's own words, without the task's name.
func (e entry) question() string {
	return strings.TrimPrefix(e.ask.Summary, e.Task+" "+e.Title+": ")
}

// notes says what a review has left open.
func (e entry) notes() string {
	open := e.task.Review.Open
	return text.Dotted(
		ui.Either(open.Findings > 0, text.Count(open.Findings, "open finding"), ""),
		ui.Either(open.Drafts > 0, text.Count(open.Drafts, "comment")+" not yet sent", ""),
	)
}

func (e entry) advice() string { return withoutCommands(cmp.Or(e.task.Hint, e.result().Hint)) }
