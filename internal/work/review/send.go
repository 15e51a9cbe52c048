package review

import (
	"fmt"
	"slices"
	"strings"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
)

// maxBatch bounds, in bytes, the message that notes are sent as.
const maxBatch = 256 << 10

// A Batch picks notes to send. With no numbers, it is all the drafts.
type Batch struct {
	Numbers []int
	// Findings adds all that are open and unsent.
	Findings bool
}

// Pick returns the batch's notes.
func (b Batch) Pick(r store.Reader, task string) ([]Note, error) {
	for _, number := range b.Numbers {
		if _, err := Find(r, task, fmt.Sprint(number)); err != nil {
			return nil, err
		}
	}
	all, err := Notes(r, task)
	return slices.DeleteFunc(all, func(n Note) bool {
		wanted := slices.Contains(b.Numbers, n.Number) || len(b.Numbers) == 0 && n.State == Draft || b.Findings && n.State == Raised
		return !wanted
	}), err
}

// Send asks for changes, inside board.Change: it gives the task's agent some words and
// a batch of notes as one message. Those among located are named by their places there.
func Send(tx *store.Tx, t *board.Task, notes, located []Note, words, by string) (sent []Note, err error) {
	sent = make([]Note, len(notes))
	for i, n := range notes {
		if sent[i], err = Do(tx, t, n, send, "", by); err != nil {
			return nil, err
		}
		if at := slices.IndexFunc(located, func(l Note) bool { return l.Number == n.Number }); at >= 0 {
			sent[i].Place = located[at].Place
		}
	}
	if len(sent) > 0 {
		words = strings.TrimSpace(words + "\n\n" + describe(sent))
	}
	if len(words) > maxBatch {
		return nil, hint.With(hint.TooLarge.Refusef("these notes come to more than %d KiB", maxBatch>>10), "Send some of them: reeve review send %s --note N", t.ID)
	}
	return sent, t.Reject(tx, words, by)
}

func describe(notes []Note) string {
	var b strings.Builder
	b.WriteString("Your change has been reviewed. Deal with each note below. Then answer it with Reeve's review_reply tool, " +
		"giving its number as note, and as text what you changed or why you did not.\n")
	for _, n := range notes {
		fmt.Fprintf(&b, "\n## Note %d, on %s\n\n", n.Number, n.Place)
		if n.Severity != "" {
			fmt.Fprintf(&b, "A reviewing agent's finding (%s), which may be mistaken.\n", n.Severity)
		}
		if n.Outdated {
			b.WriteString("This has changed since the note was made.\n")
		}
		if n.Line > 0 {
			fmt.Fprintf(&b, "> %s\n\n", n.Origin.Quote)
		}
		b.WriteString(n.Text + "\n")
		for _, r := range n.Replies {
			fmt.Fprintf(&b, "\n%s replied: %s\n", r.By, r.Text)
		}
	}
	return b.String()
}
