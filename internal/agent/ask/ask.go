// Package ask stores what waits for a person. An ask outlives the process that
// opened it, can be answered from any other, and takes the first answer only.
package ask

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// ErrSettled is returned for an answer that came second.
var ErrSettled = errors.New("already settled")

// A Decision settles an ask.
type Decision string

// The decisions.
const (
	Allow Decision = "allow"
	Deny  Decision = "deny"
	// Withdrawn closes an ask that no longer needs an answer.
	Withdrawn Decision = "withdrawn"
)

// A Kind says what an ask is about. One with none asks leave for a call.
type Kind string

// The kinds.
const (
	Approval   Kind = "approval"   // whether a task may go on
	Inquiry    Kind = "question"   // what an agent needs to know
	Repository Kind = "repository" // whether its task may have one more
	Plan       Kind = "plan"       // whether an agent may carry out its plan
	Memory     Kind = "memory"     // whether a note may have a wider scope, or a skill be added
	Automation Kind = "automation" // whether a draft is to be turned on
	Issue      Kind = "issue"      // whether a draft is to be filed
)

// StandsAlone reports whether no work waits for the answer.
func (q Question) StandsAlone() bool {
	return q.Kind == Memory || q.Kind == Automation || q.Kind == Issue
}

// IsAgents reports whether the answer goes to an agent as a message, and not to a call
// that waits for it. Such an ask can be answered even after it was withdrawn.
func (q Question) IsAgents() bool {
	return q.Kind == Repository || q.Kind == Inquiry && q.Tool == string(Inquiry)
}

// A Question is what a person is asked.
type Question struct {
	Kind Kind `json:"kind,omitempty"`
	// Task is set if it is the task that asks, and not its agent.
	Task    string       `json:"task,omitempty"`
	CallID  string       `json:"call_id"`
	Tool    string       `json:"tool"`
	Summary string       `json:"summary"`
	Action  rules.Action `json:"action"`
	// Reason says why a person is asked.
	Reason string `json:"reason"`
	// Grants are the rules that a remembered yes would add. With none, the
	// answer can only be for this once.
	Grants []string `json:"grants,omitempty"`
	// Workspace is the root of the repository that "always" is for.
	Workspace string `json:"workspace"`
	// Queries are an Inquiry's, and To the task whose agent may answer them, if any.
	Queries []Query `json:"questions,omitempty"`
	To      string  `json:"to,omitempty"`
	// Plan is the text of one.
	Plan string `json:"plan,omitempty"`
	// Repos are those that a Repository ask is for.
	Repos []string `json:"repos,omitempty"`
}

// Subject says what the question's tool would act on, or where.
func (q Question) Subject() string {
	switch action := q.Action; {
	case action.Outside, action.Kind == rules.Bash:
		return "in " + action.Path
	case action.Kind == rules.Net && action.Port != 0:
		return net.JoinHostPort(action.Host, strconv.Itoa(action.Port))
	case action.Kind == rules.Net:
		return action.Host
	case action.Widen:
		return fmt.Sprintf("to %s %s, with any command", action.Kind, action.Path)
	case q.Kind != Inquiry && (action.Kind == rules.Input || q.Kind != ""):
		return q.Summary
	}
	return q.Action.Path
}

// An Answer settles an ask. It is zero while the ask is open.
type Answer struct {
	Decision Decision `json:"decision,omitempty"`
	// Text is passed on to the agent with a refusal.
	Text     string `json:"text,omitempty"`
	Remember Scope  `json:"remember,omitempty"`
	// By names the surface or setting that answered.
	By string `json:"by,omitempty"`
}

// Withdrawal is the answer that closes an ask which no longer needs one.
func Withdrawal() Answer { return Answer{Decision: Withdrawn, By: "reeve"} }

// An Ask is a question and what has become of it.
type Ask struct {
	ID      string    `json:"id"`
	Session string    `json:"session"`
	Created time.Time `json:"created"`
	Question
	Answer
}

// Opened is the event that announces an ask.
type Opened struct {
	Ask string `json:"ask"`
	Question
	// DiffBlob is the whole diff, if Action holds only its start.
	DiffBlob string `json:"diff_blob,omitempty"`
	// In is set if the ask is open in a parent session, and this only says that a call waits for it.
	In string `json:"in,omitempty"`
}

// Settled is the event that announces an answer.
type Settled struct {
	Ask    string `json:"ask"`
	CallID string `json:"call_id"`
	Answer
}

func (Opened) EventType() string  { return "ask.opened" }
func (Settled) EventType() string { return "ask.answered" }

// Blobs lists the blobs that the event names.
func (o Opened) Blobs() []string { return []string{o.DiffBlob} }

// Open stores a question, masked, unless it was asked before. An earlier no
// stands for the call; a yes, or an open ask, only for the very same action.
func Open(tx *store.Tx, sessionID string, q Question) (a Ask, isNew bool, err error) {
	question, err := json.Marshal(q)
	if err != nil {
		return a, false, err
	}
	question = tx.MaskJSON(question)
	fresh := Ask{ID: store.NewID(), Session: sessionID, Created: tx.Now}
	if err := json.Unmarshal(question, &fresh.Question); err != nil {
		return a, false, err
	}
	a, err = Latest(tx.Reader, sessionID, q.CallID)
	switch {
	case err != nil, a.Decision == Deny, a.ID != "" && a.Action == fresh.Action:
		return a, false, err
	case a.ID != "" && a.Decision == "":
		if _, err := Settle(tx, a.ID, Withdrawal()); err != nil {
			return a, false, err
		}
	}
	return fresh, true, insert(tx, fresh, question)
}

func insert(tx *store.Tx, a Ask, question []byte) error {
	err := tx.Exec(`INSERT INTO asks (tenant, id, session, call_id, created, question) VALUES ($1, $2, $3, $4, $5, $6)`,
		a.ID, a.Session, a.CallID, a.Created.UnixMicro(), question)
	if err != nil {
		return err
	}
	opened := Opened{Ask: a.ID, Question: a.Question}
	if opened.Action, opened.DiffBlob, err = session.Inline(tx, a.Action); err != nil {
		return err
	}
	return tx.Append(a.Session, opened)
}

// Settle answers an open ask. With ErrSettled it returns the first answer.
func Settle(tx *store.Tx, id string, answer Answer) (Ask, error) {
	a, err := Find(tx.Reader, id)
	if err != nil {
		return a, err
	}
	if late := a.Decision == Withdrawn && a.IsAgents() && answer.Decision != Withdrawn; a.Decision != "" && !late {
		return a, hint.Conflict.Mark(fmt.Errorf("ask %s is %w: %s, by %s", a.ID, ErrSettled, a.Decision, a.By))
	}
	if answer.Remember != "" && (answer.Decision != Allow || len(a.Grants) == 0) {
		return a, hint.With(hint.Invalidf("this answer to ask %s can't be remembered", a.ID),
			"Only a yes can be, and never for a destructive command, one outside the sandbox, or one that a rule asks about.")
	}
	// To be let into a path or host just once would be of no use.
	if answer.Decision == Allow && a.Action.Widen {
		answer.Remember = cmp.Or(answer.Remember, ForSession)
	}
	a.Answer = answer
	err = tx.Exec(`UPDATE asks SET decision = $3, answer_text = $4, answered_by = $5, remember = $6 WHERE tenant = $1 AND id = $2`,
		a.ID, a.Decision, tx.Mask(a.Text), a.By, a.Remember)
	if err == nil && a.Remember != "" {
		err = remember(tx, a)
	}
	if err != nil {
		return a, err
	}
	return a, tx.Append(a.Session, Settled{a.ID, a.CallID, answer})
}

// WithdrawAll closes a session's open asks.
func WithdrawAll(tx *store.Tx, sessionID string) error {
	ids, err := store.All(tx.Reader, store.Column[string], `SELECT id FROM asks WHERE tenant = $1 AND session = $2 AND decision = ''`, sessionID)
	for i := 0; i < len(ids) && err == nil; i++ {
		_, err = Settle(tx, ids[i], Withdrawal())
	}
	return err
}

// WithdrawCalls closes those of them that a call waits for.
func WithdrawCalls(tx *store.Tx, sessionID string) error {
	open, err := store.All(tx.Reader, scan, selectAsks+`AND session = $2 AND decision = ''`, sessionID)
	for i := 0; i < len(open) && err == nil; i++ {
		if open[i].Kind != Approval && !open[i].IsAgents() {
			_, err = Settle(tx, open[i].ID, Withdrawal())
		}
	}
	return err
}

const selectAsks = `SELECT id, session, created, question, decision, answer_text, answered_by, remember FROM asks WHERE tenant = $1 `

func scan(row store.Row) (a Ask, err error) {
	var created int64
	var question []byte
	if err := row.Scan(&a.ID, &a.Session, &created, &question, &a.Decision, &a.Text, &a.By, &a.Remember); err != nil {
		return a, err
	}
	a.Created = store.Time(created)
	return a, json.Unmarshal(question, &a.Question)
}

// Find returns the ask with this id, or the only one whose id begins so.
func Find(r store.Reader, id string) (Ask, error) {
	a, err := store.ByPrefix(r, "ask", scan, selectAsks, id)
	return a, hint.With(err, "List the open ones with: reeve ask list")
}

// Latest returns the last ask about a call, or the zero Ask.
func Latest(r store.Reader, sessionID, callID string) (Ask, error) {
	return store.Optional(store.One(r, scan,
		selectAsks+`AND session = $2 AND call_id = $3 AND decision <> $4 ORDER BY created DESC LIMIT 1`, sessionID, callID, Withdrawn))
}

// FindOpen returns an open ask, of any session, whose call id begins so, or the zero Ask.
func FindOpen(r store.Reader, callPrefix string) (Ask, error) {
	return store.Optional(store.One(r, scan, selectAsks+`AND decision = '' AND substr(call_id, 1, length($2)) = $2 LIMIT 1`, callPrefix))
}

// ListOpen returns the open asks that come after a place, oldest first: those
// of one session, or of all if none is named.
func ListOpen(r store.Reader, sessionID string, after store.Place, limit int) ([]Ask, error) {
	return store.All(r, scan, selectAsks+`AND decision = '' AND $2 IN ('', session) AND (created, id) > ($3, $4)
		ORDER BY created, id LIMIT $5 + 0`, sessionID, after.Rank, after.ID, limit)
}

// Wait returns once an ask of the runner's session is settled, or else with the
// cause of ctx's end.
func Wait(ctx context.Context, r *session.Runner, id string) error {
	// The head is read first, so that an answer is in the row or after it.
	head, err := r.Read(ctx).Head(r.ID)
	if err != nil {
		return err
	}
	if a, err := Find(r.Read(ctx), id); err != nil || a.Decision != "" {
		return err
	}
	err = r.Follow(ctx, head, store.Try(func(_ store.Event, s Settled) error {
		if s.Ask == id {
			return ErrSettled
		}
		return nil
	}))
	if errors.Is(err, ErrSettled) {
		return nil
	}
	return cmp.Or(context.Cause(ctx), err)
}
