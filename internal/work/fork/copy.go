package fork

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/agent/builtin"
	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
)

// A Move says where the fork works in place of the parent's checkout. It is zero
// if both work on the same files.
type Move struct{ From, To string }

func (m Move) apply(s string) string {
	if m.From == "" {
		return s
	}
	return strings.ReplaceAll(s, m.From, m.To)
}

// A copier turns the parent's events into the fork's.
type copier struct {
	tx   *store.Tx
	id   string
	move Move
	// The copy of the event with the seq sources[i] has the seq first+i.
	first   int64
	sources []int64
}

// Copy appends the conversation up to p to the session id, in which no turn has
// run. Only the given folds see the copies.
func (p Point) Copy(tx *store.Tx, id string, move Move, folds ...store.Fold) error {
	head, err := tx.Head(id)
	c := &copier{tx: tx, id: id, move: move, first: head + 1}
	for after := int64(0); after < p.end-1 && err == nil; {
		const page = 200
		size := min(page, p.end-1-after)
		err = c.copyPage(p, after, int(size), folds)
		after += size
	}
	if err != nil {
		return err
	}
	if err := tx.Exec(`UPDATE sessions SET turns = $3 WHERE tenant = $1 AND id = $2`, id, p.Turn-1); err != nil {
		return err
	}
	return tx.Append(id, p.Forked)
}

func (c *copier) copyPage(p Point, after int64, size int, folds []store.Fold) error {
	events, err := c.tx.Events(p.From, after, size)
	if err != nil {
		return err
	}
	events = slices.DeleteFunc(events, func(e store.Event) bool { return !isConversation(e.Type) || p.skipped.Has(e.Seq) })
	for i := range events {
		if err := c.adapt(&events[i]); err != nil {
			return err
		}
		c.sources = append(c.sources, events[i].Seq)
	}
	if err := c.tx.Copy(c.id, events); err != nil {
		return err
	}
	for _, e := range events {
		for _, fold := range folds {
			if err := fold(c.tx, e); err != nil {
				return err
			}
		}
	}
	return nil
}

func isConversation(eventType string) bool {
	return slices.ContainsFunc([]store.Payload{
		session.TurnStarted{}, session.TurnEnded{}, session.UserMessage{}, session.AssistantMessage{},
		session.ToolStarted{}, session.ToolFinished{}, session.TodosChanged{}, builtin.Briefed{}, builtin.Noted{}, builtin.Pruned{}, builtin.Compacted{},
	}, func(p store.Payload) bool { return p.EventType() == eventType })
}

// adapt changes what holds only in the parent: seqs, and the paths that Reeve acts
// on. The agent's own words stay, as its provider may have signed them.
func (c *copier) adapt(e *store.Event) error {
	return store.Each(
		rewrite(e, func(k *builtin.Compacted) error {
			k.Before = c.seqOf(k.Before)
			return nil
		}),
		rewrite(e, func(p *builtin.Pruned) error {
			p.Before = c.seqOf(p.Before)
			return nil
		}),
		rewrite(e, func(b *builtin.Briefed) error {
			b.Text = c.moveInstructions(b.Text, b.Files)
			return nil
		}),
		rewrite(e, func(n *builtin.Noted) error {
			n.Text = c.moveInstructions(n.Text, n.Files)
			return nil
		}),
		rewrite(e, func(t *session.ToolFinished) error {
			seen := map[string]string{}
			for path, hash := range t.State.Seen {
				seen[c.move.apply(path)] = hash
			}
			if t.State.Dir = c.move.apply(t.State.Dir); len(seen) > 0 {
				t.State.Seen = seen
			}
			return nil
		}),
		rewrite(e, c.saveAttachments),
	)(*e)
}

// seqOf returns the seq of the first copy of an event from a seq on, and 0 for 0.
func (c *copier) seqOf(source int64) int64 {
	if source == 0 {
		return 0
	}
	i, _ := slices.BinarySearch(c.sources, source)
	return c.first + int64(i)
}

func (c *copier) moveInstructions(words string, files []builtin.InstructionFile) string {
	for i := range files {
		files[i].Path = c.move.apply(files[i].Path)
	}
	return c.move.apply(words)
}

// saveAttachments gives the fork files of its own, since it may not read the
// parent's, and may outlive them.
func (c *copier) saveAttachments(m *session.UserMessage) (err error) {
	for i := 0; i < len(m.Attachments) && err == nil; i++ {
		if a := &m.Attachments[i]; a.Path != "" {
			a.Path, err = c.tx.SaveBlob(a.Blob, filepath.Join(session.AttachmentsDir(c.id), a.Blob[:8], a.Name))
		}
	}
	return err
}

// rewrite makes a handler that changes e's data, if that is a P.
func rewrite[P store.Payload](e *store.Event, change func(*P) error) store.Handler {
	return store.Try(func(_ store.Event, payload P) (err error) {
		if err = change(&payload); err == nil {
			e.Data, err = json.Marshal(payload)
		}
		return err
	})
}
