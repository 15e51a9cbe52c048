package op

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"reeve/internal/agent/desk"
	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/verify"
)

const (
	forTasks = "You work on task %s of Reeve's board. A tool's id is that task unless you give another. " +
		"task_add makes a subtask, which another agent does in a checkout of its own, under your checks and rules and out of your budget. " +
		"Nothing waits within a turn: after ask_person or ask_parent, end your turn, and the answer comes as a message. " +
		"task_message with the delivery interrupt, and task_cancel, stop a direct subtask. " +
		"Give task_edit a title once to name your branch. Keep a plan as the document named plan. " +
		"Reeve runs the checks itself, and only a person approves or lands."
	forOthers = "These tools read the board of this workspace. task_add proposes a task, which waits until a person starts it."
)

// addDesk gives the agent, and its processes, Reeve's own tools.
func (o outfitter) addDesk(ctx context.Context, k *kit) error {
	o.desk = o.openDesk(ctx, o.run)
	if len(o.pin.Tools) == 0 || slices.Contains(o.pin.Tools, desk.Name) {
		o.gate.Furnish = o.desk.Furnish
	}
	k.Extra, k.around = slices.Insert(k.Extra, 0, o.desk.Finder()), append(k.around, o.desk.Around)
	return nil
}

// openDesk returns the desk at which the run's agent gets Reeve's own tools.
func (l *launch) openDesk(ctx context.Context, run *verify.RunStarted) *desk.Desk {
	id := l.session.ID
	d, err := l.hall.Desk(id)
	if err != nil {
		run.Notes = append(run.Notes, "The agent's processes can't reach Reeve's tools: "+err.Error())
	}
	d.Instructions, d.Tools = forOthers, sync.OnceValue(func() []desk.Tool {
		// A new session has its workspace only once it is recorded.
		s, err := session.Find(l.Store.Read(context.WithoutCancel(ctx)), id)
		if err != nil || l.Tools == nil || l.seal() != nil {
			return nil
		}
		return l.keys.maskingCopied(l.Tools(agentCaller(s)))
	})
	if l.task != nil {
		d.Instructions, d.Awaits = fmt.Sprintf(forTasks, l.task.ID), func(ctx context.Context) error {
			open, err := openInquiries(l.Store.Read(ctx), id)
			if len(open) > 0 {
				return &session.Halt{Outcome: session.NeedsPerson, Reason: fmt.Sprintf("ask %s waits for an answer", open[0].ID)}
			}
			return err
		}
	}
	return d
}

// capsOf returns those of a task's next run.
func (n *Node) capsOf(ctx context.Context, t board.Task) (caps session.Caps, err error) {
	l := &launch{Node: n, session: session.Session{ID: cmp.Or(t.Session, store.NewID()), Dir: t.Dir}, task: &assignment{Task: t}}
	if l.ws, err = n.site(ctx, t.Dir); err != nil {
		return caps, err
	}
	if err := l.choose(ctx, false); err != nil {
		return caps, err
	}
	caps, err = l.resolve(l.ws.settings.Caps)
	if t.Pursuit != nil {
		caps.MaxCalls = cmp.Or(caps.MaxCalls, goalCalls)
	} else if t.Contest != nil && caps.MaxCalls == 0 {
		caps.MaxCalls = finite(caps).MaxCalls * len(t.Contest.Ways)
	}
	return finite(caps), err
}
