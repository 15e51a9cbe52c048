package op

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/board"
)

// The bounds, in bytes, of one entry of a conversation and of a page of them.
const maxEntry, maxEntries = 16 << 10, 48 << 10

func talkOps() []Operation {
	return []Operation{AddTaskSession(), ReadConversation(), AskPerson(), AskParent()}
}

// sessionOf returns the id of the task's session that was typed, or else of its main one.
func sessionOf(r store.Reader, t board.Task, typed string) (string, error) {
	if typed == "" {
		return t.Session, nil
	}
	s, err := session.Find(r, typed)
	if err == nil && s.Task != t.ID {
		err = hint.With(hint.Invalidf("session %s does not work for %s", s.ID, t.ID), "Its sessions are in: reeve task show %s", t.ID)
	}
	return s.ID, err
}

// hear gives a task its caller's message, for one of its sessions.
func (n *Node) hear(ctx context.Context, tx *store.Tx, t *board.Task, typed string, m session.UserMessage) error {
	to, err := sessionOf(tx.Reader, *t, typed)
	if err := cmp.Or(err, roomFor(tx.Reader, to, n.usableSettings().Server.MaxQueued)); err != nil {
		return err
	}
	words := m.Text
	switch a := agentOf(ctx); {
	case a == nil:
		err = t.Attend(tx.Reader)
	case to == a.Session:
		err = hint.With(hint.Invalidf("that is your own session"), "Name another task, or another session.")
	case m.Delivery == session.Interrupt && t.Parent != a.Task:
		err = hint.Forbidden.Refusef("only the agent of its direct parent may interrupt %s", t.ID)
	case len(words) > MaxComment:
		err = hint.With(hint.TooLarge.Refusef("an agent's message takes at most %d KiB", MaxComment>>10), "Write a document.")
	default:
		if err = cmp.Or(n.checkPeer(tx.Reader, *a, *t), t.Prod()); err == nil && t.Parent == a.Task {
			to, err = answerChild(ctx, tx, *t, to, typed == "", words)
		}
	}
	if err != nil {
		return err
	}
	return t.TellSession(tx, to, voiced(ctx, m))
}

// checkPeer keeps an agent from having a stranger do what its own mode forbids it.
func (n *Node) checkPeer(r store.Reader, a access.Agent, to board.Task) error {
	own, errOwn := board.Find(r, a.Task)
	if cmp.Or(to.Delegation.Root, to.ID) == cmp.Or(own.Delegation.Root, own.ID) || own.Parent == to.ID {
		return errOwn
	}
	s, errSession := session.Find(r, a.Session)
	theirs, errSessions := session.OfTask(r, to.ID)
	chosen, err := optionsOf(to)
	modes := []string{strings.ToLower(cmp.Or(chosen.Mode, n.usableSettings().Permissions.Mode))}
	for _, other := range theirs {
		modes = append(modes, other.Mode)
	}
	for _, mode := range modes {
		if config.LooserMode(mode, s.Mode) {
			return hint.Forbidden.Refusef("the agent of %s may do more than you (%s mode), so only a person can tell it what to do", to.ID, mode)
		}
	}
	return cmp.Or(errOwn, errSession, errSessions, err)
}

// answerChild takes a parent's words as the answer to what its subtask has asked it, and
// returns the session that they are for. With anywhere, that is whichever asked.
func answerChild(ctx context.Context, tx *store.Tx, child board.Task, to string, anywhere bool, words string) (string, error) {
	sessions, err := session.OfTask(tx.Reader, child.ID)
	for _, s := range sessions {
		open, errOpen := ask.ListOpen(tx.Reader, s.ID, store.Place{}, MaxPage)
		for _, a := range open {
			if a.To != "" && (anywhere || s.ID == to) {
				_, err := ask.Settle(tx, a.ID, ask.Answer{Decision: ask.Allow, Text: text.Head(words, MaxAnswerText), By: access.From(ctx).Name})
				return s.ID, err
			}
		}
		err = cmp.Or(err, errOpen)
	}
	return to, err
}

// TaskSessionInput is the first message of another session.
type TaskSessionInput struct {
	TaskText
	Agent string `json:"agent,omitempty" value:"NAME" doc:"the agent that works in it (default: the step's)"`
	Once
}

// AddTaskSession starts another conversation in a task's checkout.
func AddTaskSession() Op[TaskSessionInput, Sent] {
	return define((*Node).addTaskSession, Spec{
		Name: "task session", Summary: "Start another session in a task's checkout; a task's sessions take turns",
		Route: "POST /v1/tasks/{id}/sessions", Scope: access.Run, Status: http.StatusCreated,
	})
}

func (n *Node) addTaskSession(ctx context.Context, in TaskSessionInput) (sent Sent, err error) {
	read, err := board.Find(n.Store.Read(ctx), in.ID)
	switch err = cmp.Or(err, in.check(MaxComment)); {
	case err != nil:
	case in.Text == "":
		err = hint.Invalidf("the message is empty")
	case !read.Fixed:
		err = hint.With(hint.Conflict.Refusef("%s has no files yet", read.ID), "Start it with: reeve work --task %s", read.ID)
	case agentOf(ctx) != nil:
		// Any other agent, even the step's, may have more tools or looser caps.
		var own Pinned
		own, _, err = store.Last[Pinned](n.Store.Read(ctx), agentOf(ctx).Session)
		in.Agent = own.Name
	case in.Agent != "":
		err = n.chooseFor(ctx, &read, Options{Agent: in.Agent})
	}
	if err != nil {
		return sent, err
	}
	sent = Sent{Task: read.ID, Status: Duplicate}
	sent.Session, err = n.create(ctx, in.Once, read.ID, func(tx *store.Tx) (id string, err error) {
		err = alter(tx, read.ID, func(t *board.Task) (err error) {
			if sent.Status = QueuedUp; t.Due.IsZero() {
				sent.Status = StartedNow
			}
			if id, err = t.NewSession(tx, in.Agent); err != nil {
				return err
			}
			if err := admitSession(ctx, tx, t, id); err != nil {
				return err
			}
			return t.TellSession(tx, id, voiced(ctx, session.UserMessage{Text: in.Text}))
		})
		return id, err
	})
	if err == nil {
		sent.Attended, err = n.attended(ctx)
	}
	return sent, err
}

// admitSession counts a session that an agent starts, and gives it that agent's restrictions.
func admitSession(ctx context.Context, tx *store.Tx, t *board.Task, id string) error {
	a := agentOf(ctx)
	if a == nil {
		return t.Attend(tx.Reader)
	}
	if t.Delegation.Sessions++; t.Delegation.Sessions > board.MaxAgentSessions {
		return hint.With(hint.Forbidden.Refusef("agents start at most %d sessions in a task", board.MaxAgentSessions), "Message one that it has.")
	}
	own, err := chosen(tx.Reader, a.Session, true)
	return cmp.Or(err, t.Prod(), tx.Append(id, Configured{Options{RuleOptions: RuleOptions{Ask: own.Ask, Deny: own.Deny}}}))
}

// ConversationInput picks a page of a conversation.
type ConversationInput struct {
	TaskID
	Session string `json:"session,omitempty" value:"ID" doc:"another of its sessions than the main one"`
	Paging
}

// An Entry is something said or done in a conversation.
type Entry struct {
	Seq int64 `json:"seq"`
	// From is assistant, tool, or the source of a message.
	From string `json:"from"`
	By   string `json:"by,omitempty"`
	Text string `json:"text"`
}

// ReadConversation lists what was said in a task's session. It names the calls and leaves
// out their output, which may hold what the reader's own rules hide.
func ReadConversation() Op[ConversationInput, Page[Entry]] {
	return define((*Node).readConversation, Spec{
		Name: "task conversation", Summary: "Read what was said and done in a task's session, in order", Route: "GET /v1/tasks/{id}/conversation", Scope: access.Read,
	})
}

func (n *Node) readConversation(ctx context.Context, in ConversationInput) (page Page[Entry], _ error) {
	r := n.Store.Read(ctx)
	t, errTask := board.Find(r, in.ID)
	id, errSession := sessionOf(r, t, in.Session)
	after, limit, err := in.read()
	if err = cmp.Or(errTask, errSession, err); err != nil || id == "" {
		return page, err
	}
	size, errFull := 0, errors.New("the page is full")
	add := func(e Entry) error {
		if e.Text = text.Ends(strings.TrimSpace(e.Text), maxEntry); e.Text == "" {
			return nil
		}
		if size += len(e.Text); len(page.Items) == limit || size > maxEntries {
			return errFull
		}
		page.Items = append(page.Items, e)
		return nil
	}
	last, err := r.Replay(id, after.Rank, store.Each(
		store.Try(func(e store.Event, m session.UserMessage) error {
			return add(Entry{e.Seq, string(m.Source), m.By, m.Text})
		}),
		store.Try(func(e store.Event, m session.AssistantMessage) error {
			return add(Entry{e.Seq, "assistant", "", m.Text()})
		}),
		store.Try(func(e store.Event, f session.ToolFinished) error {
			return add(Entry{e.Seq, "tool", "", f.Tool + " " + f.Summary + ": " + string(f.Status)})
		}),
	))
	if errors.Is(err, errFull) {
		page.Next, err = cursor(store.Place{Rank: last}), nil
	}
	return page, err
}
