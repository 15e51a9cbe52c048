package op

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/trace"
	"reeve/internal/work/board"
	"reeve/internal/work/review"
	"reeve/internal/work/worker"
)

// MaxComment is the length, in bytes, of the longest comment, summary or hand-off.
const MaxComment = 64 << 10

func taskSteeringOps() []Operation {
	return []Operation{
		EditTask(), StartTask(), CancelTask(), RetryTask(), MoveTask(), ArchiveTask(), RestoreTask(), CommentOnTask(), MessageTask(),
		FinishStep(), ApproveTask(), RejectTask(), VerifyTask(), LandTask(), RevertTask(),
	}
}

// changeTask is how an operation changes a task.
func (n *Node) changeTask(ctx context.Context, id string, change func(*store.Tx, *board.Task) error) (TaskDetail, error) {
	err := n.write(ctx, func(tx *store.Tx) error {
		return alter(tx, id, func(t *board.Task) error {
			if agentOf(ctx) != nil {
				return change(tx, t)
			}
			return cmp.Or(t.RefuseRehearsal(), t.Attend(tx.Reader), change(tx, t))
		})
	})
	if err != nil {
		return TaskDetail{}, err
	}
	return n.showTask(ctx, TaskID{id})
}

// alter changes a task, and has the workers look at what that has made due.
func alter(tx *store.Tx, id string, change func(*board.Task) error) error {
	_, err := board.Change(tx, id, change)
	return cmp.Or(err, worker.Stir(tx))
}

// wake has the workers run a session that has been given something to do.
func wake(tx *store.Tx, s session.Session) error {
	if s.Task == "" {
		return worker.Wake(tx, s.ID)
	}
	return alter(tx, s.Task, func(t *board.Task) error { return t.Rouse(tx, s.ID) })
}

// notFromWithinTask keeps a task's agents from deciding what its work is held to.
func (n *Node) notFromWithinTask(ctx context.Context, t board.Task) error {
	if len(access.From(ctx).Within) == 0 {
		return nil
	}
	sessions, err := session.OfTask(n.Store.Read(ctx), t.ID)
	for _, s := range sessions {
		err = cmp.Or(err, notFromWithin(ctx, s.ID))
	}
	return err
}

// steering defines an operation that takes a task's id and no more.
//
//go:noinline
func steering(verb, summary string, scope access.Scope, change func(*store.Tx, *board.Task, string) error) Op[TaskID, TaskDetail] {
	do := func(n *Node, ctx context.Context, in TaskID) (TaskDetail, error) {
		return n.changeTask(ctx, in.ID, func(tx *store.Tx, t *board.Task) error {
			if scope == access.Approve {
				if err := n.notFromWithinTask(ctx, *t); err != nil {
					return err
				}
			}
			return change(tx, t, access.From(ctx).Name)
		})
	}
	return define(do, Spec{Name: "task " + verb, Summary: summary, Route: "POST /v1/tasks/{id}/" + verb, Scope: scope})
}

// StartTask lets a task go that was made without starting.
func StartTask() Op[TaskID, TaskDetail] {
	return steering("start", "Let a task go that was added with --no-start", access.Run, func(_ *store.Tx, t *board.Task, _ string) error { return t.Start() })
}

// CancelTask stops a task, and keeps its work.
func CancelTask() Op[TaskID, TaskDetail] {
	return steering("cancel", "Stop a task, and keep its work", access.Run, func(tx *store.Tx, t *board.Task, by string) error { return t.Cancel(tx, by) })
}

// RetryTask has a task that stopped go on.
func RetryTask() Op[TaskID, TaskDetail] {
	return steering("retry", "Go on with a task that failed or was cancelled", access.Run, func(tx *store.Tx, t *board.Task, _ string) error { return t.Retry(tx) })
}

// ArchiveTask takes a task off the board.
func ArchiveTask() Op[TaskID, TaskDetail] {
	return steering("archive", "Take a task off the board", access.Run, func(_ *store.Tx, t *board.Task, _ string) error { return t.Archive(true) })
}

// RestoreTask puts an archived task back.
func RestoreTask() Op[TaskID, TaskDetail] {
	return steering("restore", "Put an archived task back on the board", access.Run, func(_ *store.Tx, t *board.Task, _ string) error { return t.Archive(false) })
}

// VerifyTask has a task's files checked as they are.
func VerifyTask() Op[TaskID, TaskDetail] {
	return steering("verify", "Run a task's checks on its files as they are", access.Run, func(_ *store.Tx, t *board.Task, _ string) error {
		return cmp.Or(t.RefuseWhileLeading(), t.Recheck())
	})
}

// RevertTask takes a landed task's change out of its target, by a commit that passes too.
func RevertTask() Op[TaskID, TaskDetail] {
	return steering("revert", "Take a landed task's change out of its target", access.Approve, func(tx *store.Tx, t *board.Task, _ string) error {
		return t.Revert(tx.Reader)
	})
}

// ApproveTask says yes to what a task waits for.
func ApproveTask() Op[SeenTask, TaskDetail] {
	approve := func(n *Node, ctx context.Context, in SeenTask) (TaskDetail, error) {
		return n.changeTask(ctx, in.ID, func(tx *store.Tx, t *board.Task) error {
			return cmp.Or(n.notFromWithinTask(ctx, *t), in.check(tx.Reader, t), t.Approve(tx, access.From(ctx).Name))
		})
	}
	return define(approve, Spec{
		Name: "task approve", Summary: "Approve a task's work, and let it go on if it waits for that", Route: "POST /v1/tasks/{id}/approve", Scope: access.Approve,
	})
}

// SeenTask names a task, and the work of it that a person has looked at.
type SeenTask struct {
	TaskID
	Tree string `json:"tree,omitempty" value:"ID" doc:"the tree of the result that you read; this is refused if there is other work by now"`
}

func (in SeenTask) check(r store.Reader, t *board.Task) error {
	ended, err := t.Evidence().Read(r)
	if err == nil && in.Tree != "" && (ended == nil || ended.Tree != in.Tree || t.State == board.Running) {
		return hint.With(hint.Conflict.Refusef("the work of %s has changed since you read it", t.ID), "Look at it again.")
	}
	return err
}

// TaskText is words about a task.
type TaskText struct {
	TaskID
	Text string `json:"text" arg:"[TEXT]" audit:"-" doc:"what to say"`
}

func (in *TaskText) check(most int) error {
	if in.Text = strings.TrimSpace(in.Text); len(in.Text) > most {
		return hint.TooLarge.Refusef("the text is longer than %d KiB", most>>10)
	}
	return nil
}

// RejectTask says no to what a task waits for. With words or draft comments, its agent goes back to work.
func RejectTask() Op[TaskText, TaskDetail] {
	reject := func(n *Node, ctx context.Context, in TaskText) (TaskDetail, error) {
		sent, err := n.askForChanges(ctx, in, review.Batch{}, false)
		return sent.Task, err
	}
	return define(reject, Spec{Name: "task reject", Summary: "Ask for changes to a task, or turn it down", Route: "POST /v1/tasks/{id}/reject", Scope: access.Approve})
}

// CommentInput is a note on a task.
type CommentInput struct {
	TaskText
	Once
}

// CommentOnTask adds a note, which starts nothing.
func CommentOnTask() Op[CommentInput, TaskDetail] {
	comment := func(n *Node, ctx context.Context, in CommentInput) (d TaskDetail, err error) {
		t, err := board.Find(n.Store.Read(ctx), in.ID)
		if err = cmp.Or(err, in.check(MaxComment)); err == nil && in.Text == "" {
			err = hint.Invalidf("the comment is empty")
		}
		if a := agentOf(ctx); a != nil && err == nil {
			err = n.checkPeer(n.Store.Read(ctx), *a, t)
		}
		if err != nil {
			return d, err
		}
		_, err = n.create(ctx, in.Once, t.ID, func(tx *store.Tx) (string, error) {
			return t.ID, tx.Append(t.ID, board.Comment{Text: in.Text, By: access.From(ctx).Name, ByAgent: agentOf(ctx) != nil})
		})
		if err != nil {
			return d, err
		}
		return n.showTask(ctx, in.TaskID)
	}
	return define(comment, Spec{
		Name: "task comment", Summary: "Leave a note on a task, and start nothing", Route: "POST /v1/tasks/{id}/comments", Scope: access.Run, Status: http.StatusCreated,
	})
}

// MessageTaskInput is a message for a task's agent.
type MessageTaskInput struct {
	TaskText
	Session     string       `json:"session,omitempty" value:"ID" doc:"another of its sessions than the main one"`
	Delivery    string       `json:"delivery,omitempty" value:"WHEN" doc:"follow_up (the default), steer or interrupt"`
	Attachments []Attachment `json:"attachments,omitempty" cli:"-" doc:"files that go with it"`
	Once
}

// A Told is the answer to a message for a task.
type Told struct {
	Status Receipt    `json:"status" doc:"started a turn, sent into the one under way, queued for the next, or duplicate"`
	Task   TaskDetail `json:"task"`
}

// MessageTask sends a task's agent a message. A task in review goes back to work.
func MessageTask() Op[MessageTaskInput, Told] {
	return define((*Node).messageTask, Spec{
		Name: "task message", Summary: "Tell a task's agent something, which reopens a task in review",
		Route: "POST /v1/tasks/{id}/messages", Scope: access.Run, Status: http.StatusAccepted,
	})
}

func (n *Node) messageTask(ctx context.Context, in MessageTaskInput) (told Told, err error) {
	m := session.UserMessage{RequestID: in.RequestID, Traceparent: trace.From(ctx).String()}
	if m.Text, m.Delivery, err = checkMessage(in.Text, in.Delivery); err != nil {
		return told, err
	}
	if m.Text == "" && len(in.Attachments) == 0 {
		return told, hint.Invalidf("the message is empty")
	}
	if m.Attachments, err = n.attach(ctx, in.Attachments); err != nil {
		return told, err
	}
	told.Status = Duplicate
	_, err = n.create(ctx, in.Once, "", func(tx *store.Tx) (id string, err error) {
		err = alter(tx, in.ID, func(t *board.Task) error {
			if told.Status, id = QueuedUp, t.ID; t.Started && t.Due.IsZero() {
				told.Status = StartedNow
			}
			if t.State == board.Running && m.Delivery != "" && m.Delivery != session.FollowUp {
				told.Status = SentOn
			}
			return n.hear(ctx, tx, t, in.Session, m)
		})
		return id, err
	})
	if err == nil {
		told.Task, err = n.showTask(ctx, in.TaskID)
	}
	return told, err
}

// MoveTaskInput says where a task goes.
type MoveTaskInput struct {
	TaskID
	Step string `json:"step" arg:"STEP" doc:"the step's name, next or previous"`
	Now  bool   `json:"now,omitempty" doc:"cancel a turn that is under way, in place of waiting for its end"`
}

// MoveTask takes a task to another step. To get past an approval takes the right to give it.
func MoveTask() Op[MoveTaskInput, TaskDetail] {
	move := func(n *Node, ctx context.Context, in MoveTaskInput) (TaskDetail, error) {
		return n.changeTask(ctx, in.ID, func(tx *store.Tx, t *board.Task) error {
			if agentOf(ctx) != nil {
				return t.MoveForAgent(in.Step)
			}
			if t.SkipsApproval(in.Step) {
				if err := cmp.Or(access.From(ctx).Need(access.Approve), n.notFromWithinTask(ctx, *t)); err != nil {
					return err
				}
			}
			return t.MoveTo(tx, in.Step, access.From(ctx).Name, in.Now)
		})
	}
	return define(move, Spec{Name: "task move", Summary: "Move a task to another step of its workflow", Route: "POST /v1/tasks/{id}/move", Scope: access.Run})
}

// FinishStepInput is the word that a step is finished.
type FinishStepInput struct {
	TaskID
	Summary string `json:"summary,omitempty" audit:"-" value:"TEXT" doc:"what was done"`
	HandOff string `json:"hand_off,omitempty" audit:"-" value:"TEXT" doc:"what the next step's agent should know"`
}

// A Finished is the answer to that word.
type Finished struct {
	// Accepted is false if the step had been said to be finished before.
	Accepted bool       `json:"accepted"`
	Task     TaskDetail `json:"task"`
}

// FinishStep signals the end of a step that waits for that. Its checks still decide.
func FinishStep() Op[FinishStepInput, Finished] {
	finish := func(n *Node, ctx context.Context, in FinishStepInput) (f Finished, err error) {
		if max(len(in.Summary), len(in.HandOff)) > MaxComment {
			return f, hint.TooLarge.Refusef("a summary or hand-off takes at most %d KiB", MaxComment>>10)
		}
		f.Task, err = n.changeTask(ctx, in.ID, func(tx *store.Tx, t *board.Task) (err error) {
			f.Accepted, err = t.FinishStep(tx, board.Signal{Summary: in.Summary, HandOff: in.HandOff})
			return err
		})
		return f, err
	}
	return define(finish, Spec{Name: "task finish", Summary: "Say that a task's step is finished; its checks still decide", Route: "POST /v1/tasks/{id}/finish", Scope: access.Run})
}
