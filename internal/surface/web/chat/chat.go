// Package chat is the conversation of a task or a session, its composer, and the list
// of sessions. No page reads more than a part of a ledger, so a long conversation opens
// as quickly as a short one, and each answer is shown once, from its first word on.
package chat

import (
	"cmp"
	"slices"

	"github.com/a-h/templ"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/surface/web/task"
	"reeve/internal/surface/web/ui"
	"reeve/internal/work/board"
)

// outdating lists the events that change what stands around the log.
const outdating = "session message user.message ask run turn todos model.called context.pruned context.compacted cancel resume"

// Routes lists the pages, and the parts that they fetch.
func Routes() []ui.Route {
	return []ui.Route{
		{Path: "/tasks/{id}", Show: showTask},
		{Path: "/tasks/{id}/choices", Show: taskChoices},
		{Path: "/sessions", Show: showList},
		{Path: "/sessions/new", Show: showStart},
		{Path: "/sessions/{id}", Show: showSession},
		{Path: "/sessions/{id}/choices", Show: sessionChoices},
		{Path: "/sessions/{id}/recap", Show: showOverview},
		{Path: "/sessions/{id}/log", Show: showLater},
		{Path: "/sessions/{id}/earlier", Show: showEarlier},
		{Path: "/sessions/{id}/detail", Show: showDetail},
	}
}

// A talk is one conversation, as it stands. A task that has not started has no session.
type talk struct {
	op.SessionDetail
	task  *op.TaskDetail
	gauge op.Gauge
	queue []session.Queued
	log   templ.Component
	// siblings are all the sessions of its task, if that has several.
	siblings []op.Session
}

func readTalk(r *ui.Request, s op.SessionDetail) talk {
	id := op.SessionID{ID: s.ID}
	c := talk{SessionDetail: s, gauge: ui.Read(r, op.GaugeSession(), id), log: unread(s.ID, r.Number("at"))}
	c.queue = ui.Read(r, op.ListMessages(), op.MessagesInput{SessionID: id}).Items
	if !r.IsRefetch() {
		c.log = readLog(r, s.ID)
	}
	return c
}

func showSession(r *ui.Request) ui.Page {
	s := ui.Read(r, op.ShowSession(), op.SessionID{ID: r.PathValue("id")})
	if s.Task != "" {
		r.SetPathValue("id", s.Task)
		return taskPage(r, s.ID)
	}
	c := readTalk(r, s)
	return ui.Page{
		Title: titleOf(s.Session), Section: "/sessions", Body: sessionPage(c), Scripts: []string{"chat.js"},
		Watch: ui.Watch{On: outdating, Of: []string{s.ID}}, Signals: []string{s.ID},
	}
}

func showTask(r *ui.Request) ui.Page { return taskPage(r, r.Query("session")) }

// taskPage shows one of a task's sessions, or its main one if none is named.
func taskPage(r *ui.Request, sessionID string) ui.Page {
	var c talk
	page := task.Frame(r, "", func(t op.TaskDetail) templ.Component {
		if id := cmp.Or(sessionID, t.Session); id != "" {
			c = readTalk(r, ui.Read(r, op.ShowSession(), op.SessionID{ID: id}))
			if c.Task != t.ID {
				r.Fail(hint.Invalidf("session %s does not work for %s", c.ID, t.ID))
			}
		}
		// An ask of any of its sessions holds the task up.
		c.task, c.Asks, c.siblings = &t, t.Asks, readSiblings(r, t)
		return conversation(c)
	})
	page.Scripts, page.Signals = []string{"chat.js"}, []string{c.ID}
	page.Watch.On += " " + outdating
	return page
}

func readSiblings(r *ui.Request, t op.TaskDetail) (all []op.Session) {
	const most = 30
	if len(t.Sessions) < 2 {
		return nil
	}
	for _, id := range t.Sessions[max(0, len(t.Sessions)-most):] {
		all = append(all, ui.Read(r, op.ShowSession(), op.SessionID{ID: id}).Session)
	}
	return all
}

func titleOf(s op.Session) string { return cmp.Or(s.Title, "Untitled session") }

func (c talk) id() op.SessionID { return op.SessionID{ID: c.ID} }

// asks leaves out an approval, which is in the task's header.
func (c talk) asks() []ask.Ask {
	return slices.DeleteFunc(slices.Clone(c.Asks), func(a ask.Ask) bool { return a.Kind == ask.Approval })
}

// busy reports whether a message would find work under way, or waiting to go on.
func (c talk) busy() bool { return c.Status == op.Running || !c.ResumeAt.IsZero() || len(c.asks()) > 0 }

// closed says why the conversation takes no message, if it takes none.
func (c talk) closed() string {
	switch {
	case c.Shelf == session.Trash:
		return "This session is in the trash."
	case c.Parent != "":
		return "This is a subagent or a side question, and takes no messages."
	case c.task == nil:
		return ""
	case c.task.Archived:
		return "This task is archived. Restore it to go on."
	case c.task.State == board.Landed:
		return "This task has landed. For more work, add another."
	}
	return ""
}
