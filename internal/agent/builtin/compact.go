package builtin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/platform/model"
	"reeve/internal/platform/text"
)

const (
	// nearlyFullPercent of the window is when to compact unasked. Some servers
	// cut a request that is too long without saying so.
	nearlyFullPercent = 90
	// worthCompacting is the least saving, in tokens, for which the provider's
	// cache is given up before the provider has complained.
	worthCompacting = 500

	bytesPerToken = 4
	summaryHeader = "Earlier steps were left out to fit the context window. In order, the latest of them were:\n"
	todosHeader   = "\nOpen to-dos:\n"
)

func (t *turn) nearlyFull() bool {
	window := t.Model.Window()
	return window > 0 && max(t.talk.tokens, model.EstimateTokens(t.request()))*100 > window*nearlyFullPercent
}

// compact shortens the conversation, if that saves at least so many tokens, and
// reports whether it did. It calls no model, so it can't fail for want of one.
func (t *turn) compact(ctx context.Context, saving int) (bool, error) {
	request := t.request()
	before := model.EstimateTokens(request)
	// The steps may keep half of their present room, or of what the window
	// leaves beside all that is pinned.
	request.Messages = t.talk.compacted(Compacted{Before: t.talk.seq + 1}).messages
	room := before
	if window := t.Model.Window(); window > 0 {
		room = min(room, window)
	}
	room = max(room-model.EstimateTokens(request), 0) / 2

	for _, k := range t.talk.compactions(room) {
		request.Messages = t.talk.compacted(k).messages
		k.TokensBefore, k.TokensAfter = before, model.EstimateTokens(request)
		if k.TokensAfter+saving <= before {
			if err := t.host.Record(ctx, k); err != nil {
				return false, err
			}
			return true, t.catchUp(ctx)
		}
	}
	return false, nil
}

// compactions lists ways to fit the steps into room tokens, gentlest first:
// keep the latest whole; keep the last with its results clipped; keep none.
func (c *conversation) compactions(room int) []Compacted {
	whole, last, size := -1, -1, 0
	for i, m := range slices.Backward(c.messages) {
		if !c.entries[i].pinned {
			size += model.EstimateTokens(model.Request{Messages: c.messages[i : i+1]})
		}
		if m.Role != model.Assistant {
			continue
		}
		last = max(last, i)
		if size > room*3/4 {
			break
		}
		whole = i
	}
	keepFrom := func(seq int64, clip int) Compacted {
		return Compacted{Before: seq, Summary: c.summarise(seq, room/4*bytesPerToken), ClipResults: clip}
	}
	var ways []Compacted
	if whole >= 0 {
		ways = append(ways, keepFrom(c.entries[whole].seq, 0))
	}
	if last >= 0 {
		results := max(len(c.messages[last].Calls()), 1)
		ways = append(ways, keepFrom(c.entries[last].seq, max(room*3/4*bytesPerToken/results, 200)))
	}
	return append(ways, keepFrom(c.seq+1, 0), Compacted{Before: c.seq + 1, Summary: c.todoList()})
}

// summarise lists, in about limit bytes, the latest steps before a seq. The open
// to-dos follow in full.
func (c *conversation) summarise(before int64, limit int) string {
	steps, _, _ := strings.Cut(strings.TrimPrefix(c.summary, summaryHeader), todosHeader)
	var lines strings.Builder
	lines.WriteString(steps)
	for _, m := range c.messages[:c.indexOf(before)] {
		if m.Role != model.Assistant {
			continue
		}
		if words := text.Line(m.Text()); words != "" {
			fmt.Fprintf(&lines, "- you said: %s\n", text.Shorten(words, 300))
		}
		for _, call := range m.Calls() {
			fmt.Fprintf(&lines, "- %s %s\n", call.Name, text.Shorten(string(call.Arguments), 120))
		}
	}
	if steps = lines.String(); steps == "" {
		return c.todoList()
	}
	if limit = max(limit, 400); len(steps) > limit {
		_, steps, _ = strings.Cut(text.Tail(steps, limit), "\n")
	}
	return summaryHeader + steps + c.todoList()
}

func (c *conversation) todoList() string {
	if open := c.openTodos(); len(open) > 0 {
		return todosHeader + strings.Join(open, "\n")
	}
	return ""
}
