package builtin

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/guard/secret"
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
)

//go:embed system.md
var systemPrompt string

// reeveMark opens each message that is from Reeve and not from the person.
const reeveMark = "[Reeve] "

// A conversation is the model's view of a ledger, up to the event seq.
type conversation struct {
	seq    int64
	system string
	history

	// answered is set while the last message is the agent's and calls nothing.
	answered bool
	answer   string
	stop     model.Stop
	// tokens is the provider's own count of the messages before the seq counted, or 0.
	tokens, toolTokens int
	counted            int64
	// draft is the summary for the next compaction, and wish a person's for one.
	draft Summarised
	wish  *CompactionWished

	// pending are the calls that have no result, and parked those of them that
	// a person was asked about.
	pending []model.Call
	parked  map[string]bool
	// asked lists the calls that a person was ever asked about. No later one may have such an id.
	asked []string

	standing      map[NoteKind]standingNote
	report        int64 // the seq of the verifier's latest
	todos         []tool.Todo
	reminders     reminders
	changed, read files
	instructions  map[string]string // the hash of each file given, by path
	touched       []string          // paths worked on since instructions were looked for

	turn    int64            // the seq at which this turn began
	notes   map[NoteKind]int // in this turn
	repeats repeats

	// restore, if set, is handed what the tools remembered in earlier processes.
	restore func(tool.State)
}

type standingNote struct {
	seq  int64
	text string
}

// follow returns the handler that brings the conversation up to date.
func (c *conversation) follow(blob func(name string) ([]byte, error), masker *secret.Masker) store.Handler {
	if c.instructions == nil {
		c.instructions, c.parked, c.notes = map[string]string{}, map[string]bool{}, map[NoteKind]int{}
		c.standing, c.changed, c.read = map[NoteKind]standingNote{}, files{}, files{}
	}
	return store.Each(
		store.Try(func(e store.Event, m session.AssistantMessage) error {
			m.Message = m.AsWritten(masker)
			return c.onAssistant(e, m)
		}),
		store.Try(func(e store.Event, t session.ToolFinished) error { return c.onResult(e, t, blob) }),
		store.Try(func(e store.Event, m session.UserMessage) error { return c.onUser(e, m, blob) }),
		store.Try(c.onNote),
		store.Try(c.onCall),
		store.Try(func(e store.Event, r session.ModelCalled) error {
			if r.Purpose == "" && r.Error == "" {
				c.tokens, c.counted = r.InputTokens+r.OutputTokens, e.Seq
			}
			return nil
		}),
		store.On(func(t session.TurnEnded) {
			if t.Outcome != session.Interrupted && t.Outcome != session.NeedsPerson {
				c.reminders = nil
			}
		}),
		store.Try(func(e store.Event, _ session.TurnStarted) error {
			clear(c.notes)
			c.turn, c.repeats = e.Seq, repeats{}
			return nil
		}),
		store.On(func(o ask.Opened) {
			if id := callOf(o.CallID); !c.parked[id] {
				c.parked[id], c.asked = true, append(c.asked, id)
			}
		}),
		store.On(func(s ask.Settled) { c.parked[callOf(s.CallID)] = s.Decision != ask.Withdrawn }),
		store.On(func(b Briefed) {
			c.system, c.toolTokens = systemPrompt+"\n"+b.Text, b.ToolTokens
			c.learn(b.Files)
		}),
		store.On(func(p Pruned) { c.history, c.tokens = c.pruned(p.Before), 0 }),
		store.On(func(s Summarised) { c.draft = s }),
		store.On(func(w CompactionWished) { c.wish = &w }),
		store.On(func(k Compacted) { c.history, c.tokens, c.draft, c.wish = c.compacted(k), 0, Summarised{}, nil }),
	)
}

func (c *conversation) onCall(e store.Event, t session.ToolStarted) error {
	c.touched = append(append(c.touched, t.Action.Path), t.Edited()...)
	for _, path := range t.Edited() {
		c.changed[path] = e.Seq
	}
	if t.Tool == "read" {
		c.read[t.Action.Path] = e.Seq
	}
	return nil
}

func (c *conversation) onUser(e store.Event, m session.UserMessage, blob func(string) ([]byte, error)) error {
	if m.Text = m.Words(); m.Source != session.FromPerson {
		m.Text = reeveMark + m.Text
	}
	// Of the verifier's reports, only the latest is worth keeping for ever.
	if m.Source == session.FromVerifier {
		c.unpin(c.report)
		c.report = e.Seq
	}
	message := said(m.Text)
	for _, a := range m.Attachments {
		parts, err := attached(a, blob)
		if err != nil {
			return fmt.Errorf("the attachment of event %d: %w", e.Seq, err)
		}
		message.Parts = append(message.Parts, parts...)
	}
	c.add(entry{e.Seq, true, requests}, message)
	c.answered = false
	return nil
}

// attached shows a picture, and says where any other file is.
func attached(a session.Attachment, blob func(string) ([]byte, error)) ([]model.Part, error) {
	if a.Image == nil {
		return said(fmt.Sprintf("%sThe person attached a file of %d bytes. It is saved, read-only, as %s", reeveMark, a.Size, a.Path)).Parts, nil
	}
	data, err := blob(a.Image.Blob)
	return append(said(reeveMark+"The person attached "+a.Name+":").Parts,
		model.Part{Kind: model.ImagePart, Image: &model.Image{MediaType: a.Image.MediaType, Data: data}}), err
}

func (c *conversation) onNote(e store.Event, n Noted) error {
	if n.Standing {
		c.unpin(c.standing[n.Kind].seq)
		c.standing[n.Kind] = standingNote{e.Seq, n.Text}
		c.preface(c.turn, entry{e.Seq, true, notes}, said(reeveMark+n.Text))
	} else {
		c.add(entry{e.Seq, n.Kind == InstructionsNote, notes}, said(reeveMark+n.Text))
	}
	if n.Kind == ReminderNote {
		c.reminders = c.reminders[min(1, len(c.reminders)):]
	}
	c.answered = false
	c.notes[n.Kind]++
	c.learn(n.Files)
	return nil
}

func (c *conversation) onAssistant(e store.Event, m session.AssistantMessage) error {
	c.add(entry{seq: e.Seq, what: answers}, m.Message)
	if c.stop == model.StopLength && c.notes[CutOffNote] > 0 {
		c.answer += m.Text()
	} else {
		c.answer = m.Text()
	}
	c.pending, c.stop = m.Calls(), m.Stop
	c.answered = len(c.pending) == 0
	clear(c.parked)
	c.repeats.beginStep()
	return nil
}

func (c *conversation) onResult(e store.Event, t session.ToolFinished, blob func(string) ([]byte, error)) error {
	if strings.HasPrefix(t.CallID, session.SocketCall) {
		return nil
	}
	result := model.Result{CallID: t.CallID, Text: t.Output, IsError: t.Status != session.ToolOK}
	for _, image := range t.Images {
		data, err := blob(image.Blob)
		if err != nil {
			return fmt.Errorf("the image of event %d: %w", e.Seq, err)
		}
		result.Images = append(result.Images, model.Image{MediaType: image.MediaType, Data: data})
	}
	c.add(entry{seq: e.Seq, what: "results of " + t.Tool}, model.Message{Role: model.User, Parts: []model.Part{{Kind: model.ResultPart, Result: &result}}})

	if i := slices.IndexFunc(c.pending, func(call model.Call) bool { return call.ID == t.CallID }); i >= 0 {
		c.repeats.add(c.pending[i], t.Output)
		c.pending = slices.Delete(c.pending, i, i+1)
	}
	if t.State.Todos != nil {
		c.todos = *t.State.Todos
	}
	if r := t.State.Reminder; r != nil {
		c.reminders = c.reminders.with(*r)
	}
	c.touched = append(c.touched, t.State.Dir)
	if c.restore != nil {
		c.restore(t.State)
		c.touched = nil
	}
	return nil
}

// callOf returns the call that an ask is about, which may be one of several.
func callOf(asked string) string {
	id, _, _ := strings.Cut(asked, "#")
	return id
}

func (c *conversation) learn(files []InstructionFile) {
	for _, f := range files {
		c.instructions[f.Path] = f.Hash
	}
}

func (c *conversation) openTodos() (lines []string) {
	for _, todo := range c.todos {
		if todo.IsOpen() {
			lines = append(lines, "- "+todo.Content)
		}
	}
	return lines
}

func said(text string) model.Message {
	return model.Message{Role: model.User, Parts: []model.Part{{Kind: model.TextPart, Text: text}}}
}
