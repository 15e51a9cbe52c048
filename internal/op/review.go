package op

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/review"
)

func reviewOps() []Operation {
	return []Operation{
		ListNotes(), CommentOnLine(), ReportFinding(), EditNote(), DeleteNote(), SendNotes(), AnswerNote(), ResolveNote(), DismissNote(), ReopenNote(),
	}
}

// NotesInput picks a page of a task's comments and findings.
type NotesInput struct {
	TaskID
	All bool `json:"all,omitempty" doc:"list those that are resolved or dismissed too"`
	Paging
}

// ListNotes lists comments and findings, each where its line is in the task's latest diff.
func ListNotes() Op[NotesInput, Page[review.Note]] {
	return define((*Node).listNotes, Spec{Name: "review list", Summary: "List a task's open line comments and findings", Route: "GET /v1/tasks/{id}/notes", Scope: access.Read})
}

func (n *Node) listNotes(ctx context.Context, in NotesInput) (Page[review.Note], error) {
	t, err := board.Find(n.Store.Read(ctx), in.ID)
	if err != nil {
		return Page[review.Note]{}, err
	}
	fetch := func(after store.Place, limit int) ([]review.Note, error) {
		notes, err := review.Notes(n.Store.Read(ctx), t.ID)
		notes = slices.DeleteFunc(notes, func(note review.Note) bool {
			return int64(note.Number) <= after.Rank || !in.All && !note.State.IsOpen() && !note.Blocks() || note.State == review.Draft && agentOf(ctx) != nil
		})
		notes = notes[:min(len(notes), limit)]
		return notes, cmp.Or(err, n.locate(ctx, t.ID, notes))
	}
	return page(in.Paging, fetch, func(note review.Note) store.Place { return store.Place{Rank: int64(note.Number)} })
}

func (n *Node) locate(ctx context.Context, id string, notes []review.Note) error {
	if len(notes) == 0 {
		return nil
	}
	return n.withChange(ctx, id, func(_ board.Task, c *review.Change) error { return c.Locate(ctx, notes) })
}

// LineInput is words about a line of a task's diff.
type LineInput struct {
	TaskID
	File string `json:"file" arg:"FILE[:LINE]" doc:"a file of the diff, from the repository's root"`
	Text string `json:"text" arg:"TEXT" audit:"-" doc:"what is to be said of the line"`
	Line int    `json:"line,omitempty" cli:"-" doc:"its number in that file; none for the whole file"`
	Side string `json:"side,omitempty" value:"SIDE" doc:"new (the default), or old for a line that was deleted"`
	Once
}

func (in LineInput) note(ctx context.Context) review.Note {
	place := review.Place{File: in.File, Line: in.Line, Side: review.Side(in.Side)}
	// A file's own name may end in digits after a colon. It is then given with :0 after that.
	if at := strings.LastIndex(in.File, ":"); at > 0 && in.Line == 0 {
		if line, err := strconv.Atoi(in.File[at+1:]); err == nil {
			place.File, place.Line = in.File[:at], line
		}
	}
	return review.Note{Place: place, Text: in.Text, By: access.From(ctx).Name}
}

// addNote ties a note to its line, in the task's diff or in that between the trees given.
func (n *Node) addNote(ctx context.Context, in LineInput, note review.Note, from, to string) (review.Note, error) {
	t, err := board.Find(n.Store.Read(ctx), in.ID)
	if err != nil {
		return note, err
	}
	unfit := n.withChange(ctx, t.ID, func(t board.Task, c *review.Change) error {
		span, _, err := DiffScope{From: from, To: to, File: note.File}.pick(ctx, n, t, c)
		if err != nil {
			return err
		}
		return c.Anchor(ctx, span, &note)
	})
	number, err := n.create(ctx, in.Once, t.ID, func(tx *store.Tx) (string, error) {
		// A repeat gets its answer even if the line has gone since.
		if unfit != nil {
			return "", unfit
		}
		err := alter(tx, t.ID, func(t *board.Task) (err error) {
			note, err = review.Add(tx, t, note)
			return err
		})
		return strconv.Itoa(note.Number), err
	})
	if err != nil {
		return note, err
	}
	return n.showNote(ctx, t.ID, number)
}

func (n *Node) showNote(ctx context.Context, task, number string) (review.Note, error) {
	note, err := review.Find(n.Store.Read(ctx), task, number)
	if err != nil {
		return note, err
	}
	located := []review.Note{note}
	err = n.locate(ctx, task, located)
	return located[0], err
}

// CommentOnLineInput is a person's comment.
type CommentOnLineInput struct {
	LineInput
	From string `json:"from,omitempty" value:"TREE" doc:"the from of the diff that you read, if that is not the task's latest"`
	To   string `json:"to,omitempty" value:"TREE" doc:"the to of that diff"`
}

// CommentOnLine adds a draft, which the agent does not see until it is sent.
func CommentOnLine() Op[CommentOnLineInput, review.Note] {
	comment := func(n *Node, ctx context.Context, in CommentOnLineInput) (review.Note, error) {
		return n.addNote(ctx, in.LineInput, in.note(ctx), in.From, in.To)
	}
	return define(comment, Spec{
		Name: "review comment", Summary: "Draft a comment on a line of a task's diff", Route: "POST /v1/tasks/{id}/notes", Scope: access.Run, Status: http.StatusCreated,
	})
}

// FindingInput is a reviewer's finding.
type FindingInput struct {
	LineInput
	Severity string `json:"severity" required:"true" value:"WORD" doc:"blocker (it must not land), major, minor or nit"`
}

// ReportFinding adds a finding, which a person then sends on or dismisses.
func ReportFinding() Op[FindingInput, review.Note] {
	report := func(n *Node, ctx context.Context, in FindingInput) (note review.Note, err error) {
		note = in.note(ctx)
		if note.Severity, err = review.ParseSeverity(in.Severity); err != nil {
			return note, err
		}
		return n.addNote(ctx, in.LineInput, note, "", "")
	}
	return define(report, Spec{
		Name: "review finding", Summary: "Report what a review has found on a line of a task's diff",
		Route: "POST /v1/tasks/{id}/findings", Scope: access.Run, Status: http.StatusCreated,
	})
}

// NoteInput names a comment or a finding, and has words for it.
type NoteInput struct {
	TaskID
	Note NoteNumber `json:"note" arg:"NOTE" doc:"the note's number"`
	Text string     `json:"text,omitempty" arg:"[TEXT]" audit:"-" doc:"what to say"`
}

// A NoteNumber is a note's number in its task. In JSON it is a number or a string.
type NoteNumber string

// UnmarshalJSON implements json.Unmarshaler.
func (number *NoteNumber) UnmarshalJSON(data []byte) error {
	*number = NoteNumber(strings.Trim(string(data), `"`))
	return nil
}

// acting defines an operation that does one thing to one note.
//
//go:noinline
func acting(act review.Act, s Spec) Op[NoteInput, review.Note] {
	do := func(n *Node, ctx context.Context, in NoteInput) (note review.Note, err error) {
		err = n.write(ctx, func(tx *store.Tx) error {
			return alter(tx, in.ID, func(t *board.Task) (err error) {
				if note, err = review.Find(tx.Reader, t.ID, string(in.Note)); err == nil && s.Scope == access.Approve {
					err = n.notFromWithinTask(ctx, *t)
				}
				if err == nil {
					note, err = review.Do(tx, t, note, act, in.Text, access.From(ctx).Name)
				}
				return err
			})
		})
		if err != nil || act == review.Delete {
			return note, err
		}
		return n.showNote(ctx, note.Task, string(in.Note))
	}
	return define(do, s)
}

const noteRoute = " /v1/tasks/{id}/notes/{note}"

// EditNote replaces the text of a draft.
func EditNote() Op[NoteInput, review.Note] {
	return acting(review.Edit, Spec{Name: "review edit", Summary: "Change the text of a draft comment", Route: "PATCH" + noteRoute, Scope: access.Run})
}

// DeleteNote removes a draft.
func DeleteNote() Op[NoteInput, review.Note] {
	return acting(review.Delete, Spec{Name: "review delete", Summary: "Delete a draft comment", Route: "DELETE" + noteRoute, Scope: access.Run})
}

// AnswerNote is how an agent resolves a note that it was sent.
func AnswerNote() Op[NoteInput, review.Note] {
	return acting(review.Answer, Spec{
		Name: "review reply", Summary: "Resolve a note that was sent to the agent, saying what was changed or why not", Route: "POST" + noteRoute + "/reply", Scope: access.Run,
	})
}

// ResolveNote is a person's word that a note has been dealt with.
func ResolveNote() Op[NoteInput, review.Note] {
	return acting(review.Resolve, Spec{Name: "review resolve", Summary: "Mark a comment or finding as dealt with", Route: "POST" + noteRoute + "/resolve", Scope: access.Approve})
}

// DismissNote closes a note that needs no change.
func DismissNote() Op[NoteInput, review.Note] {
	return acting(review.Dismiss, Spec{Name: "review dismiss", Summary: "Close a finding that needs no change", Route: "POST" + noteRoute + "/dismiss", Scope: access.Approve})
}

// ReopenNote has a closed note go with the next batch, or wait to be sent if it is a finding.
func ReopenNote() Op[NoteInput, review.Note] {
	return acting(review.Reopen, Spec{Name: "review reopen", Summary: "Open a comment or finding again", Route: "POST" + noteRoute + "/reopen", Scope: access.Run})
}

// SendNotesInput picks the notes to send, and has words that go before them.
type SendNotesInput struct {
	TaskText
	Notes    []int `json:"notes,omitempty" flag:"note" value:"N" doc:"send these, and not all the drafts"`
	Findings bool  `json:"findings,omitempty" doc:"send all the open findings too"`
}

// SentNotes is the answer to that.
type SentNotes struct {
	Notes []review.Note `json:"notes"`
	Task  TaskDetail    `json:"task"`
}

// SendNotes gives a task's agent a batch of notes as one message, which reopens a task in review.
func SendNotes() Op[SendNotesInput, SentNotes] {
	send := func(n *Node, ctx context.Context, in SendNotesInput) (SentNotes, error) {
		return n.askForChanges(ctx, in.TaskText, review.Batch{Numbers: in.Notes, Findings: in.Findings}, true)
	}
	return define(send, Spec{Name: "review send", Summary: "Send the draft comments, or findings, to the task's agent", Route: "POST /v1/tasks/{id}/notes/send", Scope: access.Approve})
}

func (n *Node) askForChanges(ctx context.Context, in TaskText, batch review.Batch, needsNotes bool) (sent SentNotes, err error) {
	t, err := board.Find(n.Store.Read(ctx), in.ID)
	if err = cmp.Or(err, in.check(MaxAnswerText), n.notFromWithinTask(ctx, t)); err != nil {
		return sent, err
	}
	located, err := batch.Pick(n.Store.Read(ctx), t.ID)
	if err = cmp.Or(err, n.locate(ctx, t.ID, located)); err != nil {
		return sent, err
	}
	sent.Task, err = n.changeTask(ctx, t.ID, func(tx *store.Tx, t *board.Task) (err error) {
		notes, err := batch.Pick(tx.Reader, t.ID)
		if err == nil && needsNotes && len(notes) == 0 {
			err = hint.With(hint.Conflict.Refusef("%s has no such notes to send", t.ID), "Draft one with `reeve review comment %s FILE:LINE TEXT`, or add --findings.", t.ID)
		}
		if err == nil {
			sent.Notes, err = review.Send(tx, t, notes, located, in.Text, access.From(ctx).Name)
		}
		return err
	})
	return sent, err
}
