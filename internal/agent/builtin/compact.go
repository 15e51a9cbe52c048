package builtin

import (
	"context"
	"fmt"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/platform/model"
	"reeve/internal/platform/text"
)

// Compact shortens the conversation between turns, if a person has wished for that.
func (d *Driver) Compact(ctx context.Context, in session.Input, host session.Host) error {
	t, err := d.open(ctx, in, host)
	if err != nil || t.talk.wish == nil {
		return err
	}
	return t.compactAsWished(ctx, *t.talk.wish)
}

func (t *turn) compactAsWished(ctx context.Context, wish CompactionWished) error {
	// A summary that was begun earlier lacks the focus.
	if err := t.endSummary(ctx, false); err != nil {
		return err
	}
	t.talk.draft = Summarised{}
	why := Leaving{Manual: true, Focus: wish.Focus}
	t.beginSummary(ctx, why)
	if err := t.endSummary(ctx, true); err != nil {
		return err
	}
	// Nothing presses, so a mere list of the steps would be a needless loss.
	if t.talk.draft.Summary != "" {
		if shrunk, err := t.compact(ctx, why, 1); err != nil || shrunk {
			return err
		}
	}
	size := t.size(t.talk.history)
	return t.note(ctx, Compacted{Failure: t.talk.draft.Failure, TokensBefore: size, TokensAfter: size})
}

// room is how many tokens the steps may keep: half of their present room, or of what the
// window leaves beside all that is pinned.
func (t *turn) room() int {
	room := t.size(t.talk.history)
	if window := t.window(); window > 0 {
		room = min(room, window)
	}
	return max(room-t.size(t.talk.compacted(Compacted{Before: t.talk.seq + 1})), 0) / 2
}

// compact shortens the conversation, if that saves at least so many tokens, and reports
// whether it did. Steps that no summary covers are listed, so it needs no model.
func (t *turn) compact(ctx context.Context, why Leaving, saving int) (bool, error) {
	t.beginSummary(ctx, why)
	if err := t.endSummary(ctx, true); err != nil {
		return false, err
	}
	before, room := t.size(t.talk.history), t.room()
	carried := t.carried(max(room/8*bytesPerToken, 200))
	for _, k := range t.talk.compactions(room) {
		k.Carried, k.Focus, k.Failure = carried, why.Focus, t.talk.draft.Failure
		k.TokensBefore, k.TokensAfter = before, t.size(t.talk.compacted(k))
		if k.TokensAfter+saving <= before {
			return true, t.note(ctx, k)
		}
	}
	return false, nil
}

// compactions lists ways to fit the steps into room tokens, gentlest first: keep
// the latest whole; keep the last with its results clipped; keep none.
func (c *conversation) compactions(room int) (ways []Compacted) {
	keepFrom := func(seq int64, clip int) Compacted {
		k := Compacted{Before: seq, Summary: c.summary, ClipResults: clip}
		steps := c.steps + c.list(0, seq)
		if c.draft.Summary != "" {
			k.Summary, steps = c.draft.Summary, c.list(c.draft.Before, seq)
		}
		k.Steps = lastLines(steps, max(room/8*bytesPerToken, 400))
		return k
	}
	last, whole := c.recent(0), max(c.recent(room/2), c.draft.Before)
	// The steps since the summary was begun may stay too, if they are not too many.
	if c.draft.Summary != "" && c.tokensFrom(c.draft.Before) <= room*3/4 {
		whole = c.draft.Before
	}
	if c.tokensFrom(whole) <= room*3/4 {
		ways = append(ways, keepFrom(whole, 0))
	}
	if i := c.indexOf(last); i < len(c.messages) {
		results := max(len(c.messages[i].Calls()), 1)
		ways = append(ways, keepFrom(last, max(room/2*bytesPerToken/results, 200)))
	}
	return append(ways, keepFrom(c.seq+1, 0), Compacted{Before: c.seq + 1})
}

// list names what the agent said and called between two seqs.
func (c *conversation) list(from, before int64) string {
	var lines strings.Builder
	for i, m := range c.messages {
		if seq := c.entries[i].seq; m.Role != model.Assistant || seq < from || seq >= before {
			continue
		}
		if words := text.Line(m.Text()); words != "" {
			fmt.Fprintf(&lines, "- you said: %s\n", text.Shorten(words, 300))
		}
		for _, call := range m.Calls() {
			fmt.Fprintf(&lines, "- %s %s\n", call.Name, text.Shorten(string(call.Arguments), 120))
		}
	}
	return lines.String()
}

func lastLines(lines string, limit int) string {
	if len(lines) > limit {
		_, lines, _ = strings.Cut(text.Tail(lines, limit), "\n")
	}
	return lines
}

// carried returns what outlives a compaction exactly, beside the pinned messages. Each list
// of files keeps its latest, in about limit bytes.
func (t *turn) carried(limit int) string {
	var todos, running strings.Builder
	for _, todo := range t.talk.todos {
		fmt.Fprintf(&todos, "- [%s] %s\n", todo.Status, todo.Content)
	}
	for _, b := range t.backgrounds() {
		for _, line := range b.Running() {
			fmt.Fprintf(&running, "- %s\n", line)
		}
	}
	return section("To-dos", todos.String()) + section("Still running, or to come", running.String()) +
		section("Files that you changed", t.talk.changed.list(t.Dir, limit*2/3)) + section("Files that you read", t.talk.read.list(t.Dir, limit/3))
}

func section(heading, body string) string {
	if body == "" {
		return ""
	}
	return "\n" + heading + ":\n" + strings.TrimSpace(body) + "\n"
}
