package automation

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/board"
	"reeve/internal/work/failure"
	"reeve/internal/work/forge"
	"reeve/internal/work/outbox"
	"reeve/internal/work/service"
	"reeve/internal/work/workspace"
)

// maxOffered bounds the open issues that a triage is shown.
const maxOffered = 200

// DraftSchema is what a triage answers with.
const DraftSchema = `{"type":"object","additionalProperties":false,"required":["title","body"],"properties":{` +
	`"title":{"type":"string","minLength":1,"maxLength":200},"body":{"type":"string","minLength":1,"maxLength":12000},"existing":{"type":"string"}}}`

// countFailure counts the error of a firing's occasion, and reports whether it is to be triaged.
func (a *Automation) countFailure(tx *store.Tx, f *Firing) (isNew bool, err error) {
	// Only a new one gets a firing, so what may be seen again needs another record of that.
	if a.On.Forge != "" || a.On.Tracker != "" || f.ByHand {
		if first, err := tx.Claim("automation "+a.ID, f.Key, store.Request{Made: a.ID}); !first || err != nil {
			return false, err
		}
	}
	seen, err := failure.Count(tx, a.ID, f.Error(a.Do.Triage.Error))
	if f.Failure, f.Summary = seen.ID, seen.Title; err != nil || seen.State != failure.New {
		return false, err
	}
	// One whose triage was skipped, or could not start, has another chance after a resume, or after an hour.
	last, err := store.Optional(store.One(tx.Reader, store.JSON[Firing], selectFirings+`AND id = $2`, seen.Firing))
	tooSoon := last.Ended.After(a.Mark.Began) && tx.Now.Sub(last.Ended) < time.Hour
	if err != nil || last.ID != "" && (last.Ended.IsZero() || tooSoon || !a.Active()) {
		return false, err
	}
	return true, failure.Change(tx, seen.ID, func(seen *failure.Failure) error { seen.Firing = f.ID; return nil })
}

// TriageBrief words a failure for the agent that looks into it. It also notes where an issue
// would go, and which are open there, when record is called.
func TriageBrief(ctx context.Context, c *service.Connection, f failure.Failure) (brief string, record func(tx *store.Tx, task string) error, err error) {
	open, err := c.Issues(ctx, forge.Query{})
	var listed strings.Builder
	var keys []string
	for _, issue := range open[:min(len(open), maxOffered)] {
		fmt.Fprintf(&listed, "%s: %s\n", issue.Key, text.Shorten(text.Line(issue.Title), 150))
		keys = append(keys, issue.Key)
	}
	brief = service.Untrusted("The error", f.Text) + "\n\n" + service.Untrusted("The list of open issues, by their keys", cmp.Or(listed.String(), "There are none."))
	return brief, func(tx *store.Tx, task string) error {
		return failure.Change(tx, f.ID, func(f *failure.Failure) error {
			f.State, f.Task, f.Place, f.Open = failure.Triaging, task, c.Place, keys
			return nil
		})
	}, err
}

const issuePrefix = "failure "

// draftIssue asks a person about what a triage has found.
func draftIssue(tx *store.Tx, f Firing) error {
	t, errTask := board.Find(tx.Reader, f.Task)
	a, err := Get(tx.Reader, f.Automation)
	var draft failure.Draft
	if err = cmp.Or(errTask, err); err != nil || t.Proof == nil || json.Unmarshal(t.Proof.Output, &draft) != nil {
		return err
	}
	return failure.Change(tx, f.Failure, func(seen *failure.Failure) error {
		if seen.State != failure.Triaging {
			return nil
		}
		if draft.Existing = strings.TrimPrefix(draft.Existing, "#"); !slices.Contains(seen.Open, draft.Existing) {
			draft.Existing = ""
		}
		draft.Title = service.Defuse(text.Line(tx.Mask(draft.Title)))
		draft.Body = fmt.Sprintf("%s\n\nSeen %s, first at %s. A model wrote the text above.\n\n%s", service.Defuse(tx.Mask(draft.Body)),
			text.Count(seen.Count, "time"), seen.First.Format(time.RFC3339), service.Shown(seen.Text))
		summary := fmt.Sprintf("file an issue at %s: %s", seen.Project, draft.Title)
		if draft.Existing != "" {
			summary = fmt.Sprintf("add to %s: %s", service.Link{Place: seen.Place, Ref: forge.Ref{Key: draft.Existing}}, draft.Title)
		}
		asked, err := openApart(tx, a.Dir, "A failure: "+seen.Title, ask.Question{
			Kind: ask.Issue, CallID: issuePrefix + seen.ID, Summary: summary, Action: rules.Action{Command: draft.Title + "\n\n" + draft.Body},
			Reason: fmt.Sprintf("%s has met an error that is new, and %s has looked into it", a.Name, t.ID),
		})
		draft.Labels = cmp.Or(a.Do.Triage, &Triage{}).Labels
		seen.State, seen.Draft, seen.Ask, seen.Open = failure.Drafted, &draft, asked.ID, nil
		return err
	})
}

// fileIssue acts on the answer to that. What is sent is what the person has read.
func fileIssue(tx *store.Tx, s ask.Settled) error {
	id, isIssue := strings.CutPrefix(s.CallID, issuePrefix)
	if !isIssue {
		return nil
	}
	return failure.Change(tx, id, func(f *failure.Failure) error {
		if f.Ask != s.Ask {
			return nil
		}
		if f.State, f.Ask = failure.Ignored, ""; s.Decision != ask.Allow {
			return nil
		}
		e := service.Errand{Do: service.File, Place: f.Place, Title: f.Draft.Title, Body: f.Draft.Body, Labels: f.Draft.Labels}
		l := outbox.Letter{Key: issuePrefix + f.ID, Lane: issuePrefix + f.ID, Task: f.Task, Summary: "File an issue at " + f.Project}
		if f.Draft.Existing != "" {
			e.Do, e.On = service.Comment, forge.Ref{Key: f.Draft.Existing}
			l.Summary = "Comment on " + service.Link{Place: f.Place, Ref: e.On}.String()
		}
		l, err := e.Put(tx, l)
		f.State, f.Letter = failure.Approved, l.ID
		return err
	})
}

// openApart opens an ask in a session of its own, which has no message and so is not listed.
func openApart(tx *store.Tx, dir, title string, q ask.Question) (ask.Ask, error) {
	w, err := workspace.Ensure(tx, dir, "")
	id := store.NewID()
	if err := cmp.Or(err, session.Create(tx, id, session.Created{Workspace: w.ID, Dir: dir, Title: session.Title(title), Agent: Clerk})); err != nil {
		return ask.Ask{}, err
	}
	q.Tool, q.Workspace = string(q.Kind), dir
	asked, _, err := ask.Open(tx, id, q)
	return asked, err
}

// Clerk is the agent that is shown for what automations do outside any run.
const Clerk = "automation"
