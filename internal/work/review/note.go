package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/audit"
	"reeve/internal/work/board"
)

// The bounds of a task's notes.
const (
	MaxText    = 8 << 10 // bytes of a note, a reply or an explanation
	maxNotes   = 500
	maxReplies = 20 // of one note
)

// A State says how far a note has come.
type State string

// The states.
const (
	Draft     State = "draft" // a comment that the agent has not been sent
	Raised    State = "open"  // a finding that it has not been sent
	Sent      State = "sent"
	Resolved  State = "resolved"
	Dismissed State = "dismissed"
	deleted   State = "deleted" // a draft, whose number is not given out again
)

// IsOpen reports whether a note in this state has yet to be dealt with.
func (s State) IsOpen() bool { return s == Draft || s == Raised || s == Sent }

// A Severity says how much a finding matters. A person's comment has none.
type Severity string

// Blocker is the highest. It keeps a task from landing by itself.
const Blocker Severity = "blocker"

// ParseSeverity reads a severity, by any of the names that reviewers give it.
func ParseSeverity(word string) (Severity, error) {
	for _, all := range []string{"blocker blocking critical", "major high error", "minor medium warning", "nit low info"} {
		if names := strings.Fields(all); slices.Contains(names, strings.ToLower(strings.TrimSpace(word))) {
			return Severity(names[0]), nil
		}
	}
	return "", hint.Invalidf("the severity must be blocker, major, minor or nit, not %.40q", word)
}

// A Note is a person's comment on a line, or a reviewer's finding.
type Note struct {
	Task string `json:"task"`
	// Number counts from 1 in its task.
	Number   int      `json:"number"`
	State    State    `json:"state"`
	Severity Severity `json:"severity,omitempty"`
	Text     string   `json:"text"`
	Place
	// Origin is where it was made. Place is the same until Locate has moved it.
	Origin  Origin  `json:"origin"`
	Replies []Reply `json:"replies,omitempty"`
	// Claimed is set while it is resolved on an agent's word alone.
	Claimed bool      `json:"claimed,omitempty"`
	By      string    `json:"by"`
	Created time.Time `json:"created"`
}

// A Reply is what someone said as they closed or reopened a note.
type Reply struct {
	Text string    `json:"text"`
	By   string    `json:"by"`
	Time time.Time `json:"time"`
}

// Noted is the event that says what has become of a note. A draft's words are not in it.
type Noted struct {
	Note     int      `json:"note"`
	State    State    `json:"state"`
	Severity Severity `json:"severity,omitempty"`
	File     string   `json:"file"`
	Line     int      `json:"line,omitempty"`
	Text     string   `json:"text,omitempty"`
	// Reply is the latest.
	Reply string `json:"reply,omitempty"`
	By    string `json:"by"`
}

func (Noted) EventType() string { return "task.noted" }

// Add stores a comment as a draft, or a finding as open. A finding that has been made
// before, and not resolved, is returned as it stands.
func Add(tx *store.Tx, t *board.Task, n Note) (Note, error) {
	all, err := Notes(tx.Reader, t.ID)
	if n.Text = tx.Mask(strings.TrimSpace(n.Text)); err != nil {
		return n, err
	}
	if i := slices.IndexFunc(all, n.repeats); i >= 0 {
		return all[i], nil
	}
	if len(all) >= maxNotes {
		return n, hint.Conflict.Refusef("%s has %d comments and findings, which is the most", t.ID, maxNotes)
	}
	if n.Task, n.State, n.Created = t.ID, n.unsent(), tx.Now; n.Text == "" {
		return n, hint.Invalidf("the text is empty")
	}
	n.Number, err = nextNumber(tx.Reader, t.ID)
	if err = cmp.Or(checkText(n.Text), err); err != nil {
		return n, err
	}
	return n, n.commit(tx, t, n.By)
}

func (n *Note) repeats(old Note) bool {
	return n.Severity != "" && old.State != Resolved && n.Severity == old.Severity && n.File == old.File && n.Text == old.Text &&
		n.Origin.Quote == old.Origin.Quote && (n.Line == old.Line || n.Origin.Tree != old.Origin.Tree)
}

func (n *Note) unsent() State {
	if n.Severity == "" {
		return Draft
	}
	return Raised
}

func checkText(words string) error {
	if len(words) > MaxText {
		return hint.TooLarge.Refusef("the text is longer than %d KiB", MaxText>>10)
	}
	return nil
}

// An Act is something that is done to a note.
type Act string

// The acts. Answer is an agent's Resolve.
const (
	Edit    Act = "edited"
	Delete  Act = "deleted"
	Resolve Act = "resolved"
	Answer  Act = "answered"
	Dismiss Act = "dismissed"
	Reopen  Act = "reopened"
	send    Act = "sent"
)

// move is the table of the states that an act takes a note from, and the one that it leaves it in.
func (a Act) move(n *Note) (from []State, to State) {
	switch a {
	case Edit:
		return []State{Draft}, Draft
	case Delete:
		return []State{Draft}, deleted
	case send:
		return []State{Draft, Raised, Sent}, Sent
	case Answer:
		return []State{Sent}, Resolved
	case Resolve:
		return []State{Draft, Raised, Sent, Resolved}, Resolved
	case Dismiss:
		return []State{Raised, Sent}, Dismissed
	case Reopen:
		return []State{Resolved, Dismissed}, n.unsent()
	}
	return nil, n.State
}

// Do applies an act to one of a task's notes, inside board.Change. The words are an
// edit's new text, or else a reply.
func Do(tx *store.Tx, t *board.Task, n Note, act Act, words, by string) (Note, error) {
	if err := checkText(words); err != nil {
		return n, err
	}
	words = tx.Mask(strings.TrimSpace(words))
	from, to := act.move(&n)
	switch {
	case !slices.Contains(from, n.State):
		return n, hint.Conflict.Refusef("note %d of %s is %s, and so can't be %s", n.Number, t.ID, n.State, act)
	case words == "" && (act == Edit || act == Answer):
		return n, hint.Invalidf("the text is empty")
	case act == Edit:
		n.Text = words
	case words != "":
		// The events keep those that drop out.
		n.Replies = append(n.Replies[max(len(n.Replies)-maxReplies+1, 0):], Reply{words, by, tx.Now})
	}
	n.State, n.Claimed = to, act == Answer
	return n, n.commit(tx, t, by)
}

// commit stores a note and announces it, and tells its task what blocks it.
func (n *Note) commit(tx *store.Tx, t *board.Task, by string) error {
	noted := Noted{Note: n.Number, State: n.State, Severity: n.Severity, File: n.File, Line: n.Line, By: by}
	if n.State != Draft && n.State != deleted {
		noted.Text, noted.Reply = n.Text, n.lastReply().Text
	}
	if err := cmp.Or(n.save(tx), tx.Append(n.Task, noted)); err != nil || n.Severity != Blocker {
		return err
	}
	all, err := Notes(tx.Reader, t.ID)
	t.SetBlockers(blockers(all))
	return err
}

func (n *Note) lastReply() Reply {
	if len(n.Replies) == 0 {
		return Reply{}
	}
	return n.Replies[len(n.Replies)-1]
}

// Blocks reports whether a note keeps its task from landing by itself. An agent's word
// that it has mended a blocker is a claim, which a person has to accept.
func (n *Note) Blocks() bool { return n.Severity == Blocker && (n.State.IsOpen() || n.Claimed) }

func blockers(notes []Note) (flags []audit.Flag) {
	const shown = 200
	for _, n := range slices.DeleteFunc(notes, func(n Note) bool { return !n.Blocks() }) {
		detail := fmt.Sprintf("finding %d is a blocker: %s", n.Number, text.Shorten(text.Line(n.Text), shown))
		if n.Claimed {
			detail += fmt.Sprintf(" (the agent answers: %s)", text.Shorten(text.Line(n.lastReply().Text), shown))
		}
		flags = append(flags, audit.Flag{Kind: "finding", Path: n.File, Line: n.Line, Detail: detail, Digest: fmt.Sprint(n.Number)})
	}
	return flags
}
