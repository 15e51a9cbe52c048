package op

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"reeve/internal/agent/builtin"
	"reeve/internal/agent/search"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
	"reeve/internal/work/checkout"
	"reeve/internal/work/fork"
	"reeve/internal/work/rewind"
	"reeve/internal/work/upkeep"
)

// ForkInput says where a fork leaves its parent.
type ForkInput struct {
	SessionID
	Turn  int    `json:"turn,omitempty" value:"N" doc:"take the conversation up to before this turn, counted from 1 (default: through the last finished one)"`
	Title string `json:"title,omitempty" value:"TEXT" doc:"its title (default: the parent's)"`
	Once
}

// ForkSession makes a session that begins with another's conversation.
func ForkSession() Op[ForkInput, SessionDetail] {
	return define((*Node).forkSession, Spec{
		Name: "session fork", Summary: "Make a session that begins with another's conversation",
		Route: "POST /v1/sessions/{id}/fork", Scope: access.Run, Status: http.StatusCreated,
	})
}

func (n *Node) forkSession(ctx context.Context, in ForkInput) (d SessionDetail, err error) {
	title, errTitle := oneLine("title", in.Title)
	parent, err := session.Find(n.Store.Read(ctx), in.ID)
	if err = cmp.Or(errTitle, err); err != nil {
		return d, err
	}
	at, err := fork.Before(n.Store.Read(ctx), parent.ID, in.Turn)
	if err != nil {
		return d, err
	}
	id, err := n.create(ctx, in.Once, parent.ID, func(tx *store.Tx) (string, error) {
		id := store.NewID()
		if err := inherit(tx, parent.ID, id, title); err != nil {
			return "", err
		}
		return id, n.copyConversation(tx, at, id)
	})
	if err != nil {
		return d, err
	}
	return n.showSession(ctx, SessionID{id})
}

// inherit makes a session with another's folder, agent and options.
func inherit(tx *store.Tx, parentID, id, title string) error {
	parent, errParent := session.Find(tx.Reader, parentID)
	options, errOptions := chosen(tx.Reader, parentID, false)
	pin, pinned, errPin := store.Last[Pinned](tx.Reader, parentID)
	if err := cmp.Or(errParent, errOptions, errPin, untrashed(parent)); err != nil {
		return err
	}
	settled := []store.Payload{Configured{options.Options}}
	if pinned > 0 {
		settled = append(settled, pin)
	}
	created := session.Created{Workspace: parent.Workspace, Dir: parent.Dir, Title: cmp.Or(title, parent.Title), Agent: parent.Agent, ForkedFrom: parentID}
	if err := session.Create(tx, id, created); err != nil {
		return err
	}
	return errors.Join(session.Change(tx, id, session.Changed{Model: parent.Model, Mode: parent.Mode}), tx.Append(id, settled...))
}

func (n *Node) copyConversation(tx *store.Tx, at fork.Point, id string) error {
	var move fork.Move
	if at.Base() != "" {
		move = fork.Move{From: cmp.Or(at.Root, checkout.PrivateRoot(n.Home.Data, at.From)), To: checkout.PrivateRoot(n.Home.Data, id)}
	}
	if err := at.Copy(tx, id, move, search.Fold, upkeep.NoteBlobs); err != nil {
		return err
	}
	err := closeCalls(tx, id, session.ToolFinished{
		Status: session.ToolNotRun, Brief: "not run", Output: "Not run: the conversation was forked before this call began. Make it again if it is still needed.",
	})
	if err == nil && at.Files != "" {
		err = rewind.Share(n.Home.Data, id, at.Files)
	}
	if err != nil || move.To == "" || at.Turn == 1 {
		return err
	}
	return tx.Append(id, builtin.Noted{Kind: builtin.InstructionsNote, Text: fmt.Sprintf(
		"This conversation was forked, and has a checkout of its own: %s, at commit %s. Use it in place of any earlier one. "+
			"It has the files as they were at this point, less those that git ignores, and no job is running.", move.To, at.Base())})
}

// closeCalls gives a result to each of the agent's last calls that has none, so
// that it is never run.
func closeCalls(tx *store.Tx, sessionID string, result session.ToolFinished) error {
	last, seq, err := store.Last[session.AssistantMessage](tx.Reader, sessionID)
	if err != nil || seq == 0 {
		return err
	}
	open := last.Calls()
	_, err = tx.Replay(sessionID, seq, store.On(func(t session.ToolFinished) {
		open = slices.DeleteFunc(open, func(c model.Call) bool { return c.ID == t.CallID })
	}))
	for i := 0; i < len(open) && err == nil; i++ {
		result.CallID, result.Tool = open[i].ID, open[i].Name
		err = tx.Append(sessionID, result)
	}
	return err
}
