package op

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/builtin"
	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/guard/access"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/verify"
)

// The bounds of a recap: the messages looked through for the person's last, and its lists.
const maxRecapMessages, maxRecapFiles, maxRecapText = 200, 50, 4 << 10

// A Recap is what has happened in a session since the person last spoke. No model writes it.
type Recap struct {
	Session SessionDetail `json:"session"`
	Request string        `json:"request" doc:"the person's last message"`
	Since   time.Time     `json:"since,omitzero"`
	Calls   int           `json:"calls" doc:"how many tool calls there were"`
	Failed  int           `json:"failed" doc:"how many of those failed or were refused"`
	Usage   session.Usage `json:"usage"`
	Files   []string      `json:"files" doc:"the first 50 that its tools edited or its checks found changed"`
	Todos   []tool.Todo   `json:"todos"`
	Notes   string        `json:"notes,omitempty" doc:"a model's latest summary of the earlier steps"`
	Said    string        `json:"said,omitempty" doc:"the agent's latest words, which are a claim"`
}

// RecapSession is for a person who comes back.
func RecapSession() Op[SessionID, Recap] {
	return define((*Node).recapSession, Spec{
		Name: "session recap", Summary: "Sum up what has happened in a session since you last spoke", Route: "GET /v1/sessions/{id}/recap", Scope: access.Read,
	})
}

func (n *Node) recapSession(ctx context.Context, in SessionID) (out Recap, err error) {
	out = Recap{Usage: session.NoUsage(), Files: []string{}}
	if out.Session, err = n.showSession(ctx, in); err != nil {
		return out, err
	}
	r, id := n.Store.Read(ctx), out.Session.ID
	plan, _, errPlan := session.LastKept[session.TodosChanged](r, id)
	// Each message of the person's starts the recap anew, so it is enough to begin at or before the last.
	_, kept, errKept := session.LastKept[session.UserMessage](r, id)
	_, spoke, err := store.LastThat(r, id, maxRecapMessages, func(m session.UserMessage) bool { return m.Source == session.FromPerson })
	if errPlan = cmp.Or(errPlan, errKept); spoke > kept {
		spoke = 0
	}
	if out.Todos = plan.Todos; cmp.Or(errPlan, err) != nil {
		return out, cmp.Or(errPlan, err)
	}
	_, err = session.ReplayKept(r, id, max(spoke-1, 0), out.follow())
	return out, err
}

func (r *Recap) follow() store.Handler {
	changed := func(path string) {
		if path = strings.TrimPrefix(path, r.Session.WorkDir+"/"); len(r.Files) < maxRecapFiles && !slices.Contains(r.Files, path) {
			r.Files = append(r.Files, path)
		}
	}
	return store.Each(
		store.Try(func(e store.Event, m session.UserMessage) error {
			if m.Source == session.FromPerson || r.Since.IsZero() {
				*r = Recap{Session: r.Session, Todos: r.Todos, Usage: session.NoUsage(), Files: []string{}, Since: e.Time, Request: text.Ends(m.Text, maxRecapText)}
			}
			return nil
		}),
		store.On(func(m session.AssistantMessage) {
			r.Said = cmp.Or(text.Ends(strings.TrimSpace(m.Text()), maxRecapText), r.Said)
		}),
		store.On(func(c session.ModelCalled) { r.Usage = r.Usage.Plus(c.Receipt) }),
		store.On(func(k builtin.Compacted) { r.Notes = cmp.Or(k.Summary, r.Notes) }),
		store.On(func(t session.ToolStarted) {
			for _, path := range t.Edited() {
				changed(path)
			}
		}),
		store.On(func(t session.ToolFinished) {
			if r.Calls++; t.Status != session.ToolOK {
				r.Failed++
			}
		}),
		store.On(func(c verify.ChecksStarted) {
			for _, change := range c.Changes {
				changed(change.Path)
			}
		}),
	)
}

// Headline says in a line where the work stands, and what it has taken.
func (r Recap) Headline() string {
	state := string(r.Session.Status)
	if result := r.Session.Result; r.Session.Status == Idle && result != nil {
		state = text.Dotted(string(result.Outcome), result.Reason)
	}
	calls := text.Count(r.Calls, "call")
	if r.Failed > 0 {
		calls += fmt.Sprintf(", of which %d failed", r.Failed)
	}
	cost := "cost unknown"
	if r.Usage.CostUSD != nil {
		cost = session.Dollars(*r.Usage.CostUSD)
	}
	return text.Dotted(state, calls, cost)
}

// Checks returns the evidence of the last run, once that is over.
func (r Recap) Checks() []verify.Result {
	if r.Session.Result == nil {
		return nil
	}
	return r.Session.Result.Checks
}
