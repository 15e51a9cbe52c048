package chat

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/work/board"
	"reeve/internal/work/messenger"
)

// maxListed is how many asks, or tasks, are shown at once.
const maxListed = 10

const help = "Write to talk to an agent, and attach files if you like. Or:\n" +
	"`!task WHAT` puts work on the board\n" +
	"`!new` leaves this session for a fresh one\n" +
	"`!open ID` turns to a task or a session\n" +
	"`!steer WORDS` reaches the agent in the middle of its turn\n" +
	"`!cancel`, `!status`, `!diff` and `!proof` are about the work here, or that of an id\n" +
	"`!asks` shows what waits for you, and `!deny WHY` says no with a reason"

type command func(e *exchange, ctx context.Context, rest string) error

func commands() map[string]command {
	return map[string]command{
		"help": (*exchange).help, "start": (*exchange).help, "pair": (*exchange).help,
		"task": (*exchange).task, "new": (*exchange).anew, "open": (*exchange).open, "steer": (*exchange).steer,
		"cancel": (*exchange).cancel, "status": (*exchange).status, "diff": (*exchange).diff, "proof": (*exchange).proof,
		"asks": (*exchange).asks, "deny": (*exchange).deny,
	}
}

func (e *exchange) do(ctx context.Context, verb, rest string) error {
	run, known := commands()[verb]
	switch {
	case e.in.Pressed != "":
		return e.press(ctx)
	case known:
		return run(e, ctx, rest)
	case verb != "":
		return hint.With(hint.Invalidf("there is no command %.40q", verb), "See them with: !help")
	case rest == "" && len(e.in.Files) == 0:
		return e.help(ctx, "")
	}
	if a, err := e.asked(ctx); err != nil {
		return err
	} else if a.Kind == ask.Inquiry && len(e.in.Files) == 0 {
		return e.answer(ctx, a, op.AnswerInput{Decision: string(ask.Allow), Answers: a.Split(rest)})
	}
	return e.tell(ctx, rest, "")
}

func (e *exchange) help(context.Context, string) error {
	e.say(help)
	return nil
}

func (e *exchange) attachments(ctx context.Context) (all []op.Attachment, err error) {
	if len(e.in.Files) > op.MaxAttachments {
		return nil, hint.Invalidf("a message takes at most %d files", op.MaxAttachments)
	}
	for _, f := range e.in.Files {
		var blob op.Blob
		data, err := f.Fetch(ctx)
		if err == nil {
			blob, err = op.PutBlob().Call(ctx, e.node, op.BlobInput{Content: bytes.NewReader(data)})
		}
		if err != nil {
			return nil, fmt.Errorf("%.80q can't be fetched: %w", f.Name, err)
		}
		all = append(all, op.Attachment{Name: f.Name, Blob: blob.Hash})
	}
	return all, nil
}

func (e *exchange) task(ctx context.Context, words string) (err error) {
	if words == "" {
		return hint.With(hint.Invalidf("the task is empty"), "Say what to do: !task Fix the date parser")
	}
	in := op.AddTaskInput{Once: e.once()}
	in.Title, in.Description, _ = strings.Cut(words, "\n")
	if in.Dir, in.Options, err = e.node.TermsOf(ctx, e.line.Channel, true); err != nil {
		return err
	}
	if in.Attachments, err = e.attachments(ctx); err != nil {
		return err
	}
	t, err := op.AddTask().Call(ctx, e.node, in)
	if err != nil {
		return err
	}
	err = e.bind(ctx, t.ID)
	e.reply(messenger.Message{Title: t.ID + " is on the board: " + t.Title, Link: e.line.LinkTo(t.ID)})
	return err
}

func (e *exchange) anew(ctx context.Context, words string) error {
	if e.Work = ""; words != "" || len(e.in.Files) > 0 {
		return e.tell(ctx, words, "")
	}
	e.say("Your next message starts a session.")
	return e.bind(ctx, "")
}

func (e *exchange) steer(ctx context.Context, words string) error {
	if err := e.turnTo(ctx, ""); err != nil {
		return err
	}
	return e.tell(ctx, words, session.Steer)
}

// tell sends a message to the thread's work, or else to a new session.
func (e *exchange) tell(ctx context.Context, words string, when session.Delivery) error {
	isNew := e.Work == ""
	if !isNew {
		if err := e.node.MaySteer(ctx, e.line.Channel, e.Work); err != nil {
			return err
		}
	}
	files, err := e.attachments(ctx)
	if err == nil && isNew {
		err = e.begin(ctx)
	}
	// The thread is bound first, so that the answer finds it.
	if err != nil {
		return err
	} else if err := e.bind(ctx, e.Work); err != nil {
		return err
	}
	var status op.Receipt
	if board.IsID(e.Work) {
		var told op.Told
		told, err = op.MessageTask().Call(ctx, e.node, op.MessageTaskInput{TaskText: op.TaskText{TaskID: op.TaskID{ID: e.Work}, Text: words}, Delivery: string(when), Attachments: files, Once: e.once()})
		status = told.Status
	} else {
		var sent op.Sent
		sent, err = op.SendMessage().Call(ctx, e.node, op.SendInput{SessionID: op.SessionID{ID: e.Work}, Text: words, Delivery: string(when), Attachments: files, Once: e.once()})
		status = sent.Status
	}
	switch {
	case errors.Is(err, hint.NotFound):
		return hint.With(err, "Start afresh with: !new")
	case err != nil:
		return err
	case isNew:
		e.reply(messenger.Message{Title: "Session " + e.Work + " has started", Link: e.line.LinkTo(e.Work)})
	case when == session.Steer:
		e.say("The agent gets that at its next step.")
	case status == op.QueuedUp:
		e.say("That waits for the end of the agent's turn. To reach it sooner, use `!steer`.")
	case board.IsID(e.Work):
		e.say(e.Work + " is at work again.")
	}
	return nil
}

func (e *exchange) begin(ctx context.Context) (err error) {
	in := op.CreateSessionInput{Once: e.once()}
	if in.Dir, in.Options, err = e.node.TermsOf(ctx, e.line.Channel, false); err != nil {
		return err
	}
	s, err := op.CreateSession().Call(ctx, e.node, in)
	e.Work = s.ID
	return err
}

// turnTo makes the exchange about the task or session that is named, if any is.
func (e *exchange) turnTo(ctx context.Context, id string) error {
	switch {
	case id == "" && e.Work == "":
		return hint.With(hint.Invalidf("no task or session belongs here"), "Turn to one with: !open ID")
	case id == "":
		return nil
	case board.Number(id) > 0:
		t, err := op.ShowTask().Call(ctx, e.node, op.TaskID{ID: id})
		e.Work = t.ID
		return err
	}
	s, err := op.ShowSession().Call(ctx, e.node, op.SessionID{ID: id})
	e.Work = cmp.Or(s.Task, s.ID)
	return err
}

func (e *exchange) open(ctx context.Context, id string) error {
	if err := e.turnTo(ctx, id); err != nil {
		return err
	}
	return cmp.Or(e.bind(ctx, e.Work), e.status(ctx, ""))
}

// cancel is for any work, whatever its rules: it allows nothing.
func (e *exchange) cancel(ctx context.Context, id string) (err error) {
	if err = e.turnTo(ctx, id); err == nil && board.IsID(e.Work) {
		_, err = op.CancelTask().Call(ctx, e.node, op.TaskID{ID: e.Work})
	} else if err == nil {
		_, err = op.CancelSession().Call(ctx, e.node, op.SessionID{ID: e.Work})
	}
	if err == nil {
		e.say(e.Work + " is cancelled. What it has done is kept.")
	}
	return err
}

func (e *exchange) status(ctx context.Context, id string) error {
	if id == "" && e.Work == "" {
		return e.board(ctx)
	} else if err := e.turnTo(ctx, id); err != nil {
		return err
	}
	m := messenger.Message{Link: e.line.LinkTo(e.Work)}
	if board.IsID(e.Work) {
		t, err := op.ShowTask().Call(ctx, e.node, op.TaskID{ID: e.Work})
		if err != nil {
			return err
		}
		m.Title, m.Parts = t.ID+": "+t.Title, []messenger.Part{{Text: text.Dotted(string(t.State), t.Step, t.Reason, t.Branch, t.Usage.Cost())}}
	} else {
		s, err := op.ShowSession().Call(ctx, e.node, op.SessionID{ID: e.Work})
		if err != nil {
			return err
		}
		m.Title, m.Parts = s.ID+": "+s.Title, []messenger.Part{{Text: text.Dotted(string(s.Status), string(s.Outcome), s.Branch, s.Usage.Cost())}}
	}
	e.reply(m)
	return nil
}

func (e *exchange) board(ctx context.Context) error {
	page, err := op.ListTasks().Call(ctx, e.node, op.TasksInput{Order: "board", Paging: op.Paging{Limit: maxListed}})
	var lines []string
	for _, t := range page.Items {
		lines = append(lines, text.Dotted(t.ID, string(t.State), t.Title))
	}
	if page.Next != "" {
		lines = append(lines, "There are more.")
	}
	if err == nil {
		e.reply(messenger.Message{Parts: []messenger.Part{{Text: cmp.Or(strings.Join(lines, "\n"), "The board is empty.")}}, Link: e.line.LinkTo("")})
	}
	return err
}

func (e *exchange) diff(ctx context.Context, id string) error {
	return e.send(ctx, id, ".diff", func(t op.TaskID) (op.Document, error) {
		return op.TaskPatch().Call(ctx, e.node, op.PatchInput{DiffScope: op.DiffScope{TaskID: t}, ToRead: true})
	})
}

func (e *exchange) proof(ctx context.Context, id string) error {
	return e.send(ctx, id, "-proof.md", func(t op.TaskID) (op.Document, error) {
		return op.TaskProof().Call(ctx, e.node, op.ProofInput{TaskID: t})
	})
}

// A file is a buffer that takes no more than a service does.
type file struct{ data []byte }

func (f *file) Write(p []byte) (int, error) {
	if f.data = append(f.data, p...); len(f.data) > messenger.MaxFile {
		return 0, hint.With(hint.TooLarge.Refusef("it is larger than %d MiB", messenger.MaxFile>>20), "Look at it in Reeve.")
	}
	return len(p), nil
}

// send replies with a document of a task's. Looser work may have read what the channel's may not.
func (e *exchange) send(ctx context.Context, id, ending string, get func(op.TaskID) (op.Document, error)) error {
	if err := e.turnTo(ctx, id); err != nil {
		return err
	} else if !board.IsID(e.Work) {
		return hint.With(hint.Invalidf("only a task has that, and this is a session"), "Start one with: !task WHAT")
	}
	var f file
	document, err := get(op.TaskID{ID: e.Work})
	if err = cmp.Or(err, e.node.MaySteer(ctx, e.line.Channel, e.Work)); err == nil {
		err = document.Write(&f)
	}
	if err == nil && len(f.data) == 0 {
		e.say(e.Work + " has changed nothing.")
	} else if err == nil {
		e.reply(messenger.Message{File: e.Work + ending, Data: f.data})
	}
	return err
}
