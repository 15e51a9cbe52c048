package external

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

const (
	// maxOutput is how many bytes of a call's output its event holds. A blob holds
	// up to MaxMessage.
	maxOutput = 24 << 10
	// maxHeld bounds the bytes that unfinished calls hold, each counting callCost more.
	maxHeld, callCost = 256 << 20, 4 << 10
	// maxRemembered bounds the finished calls and the paths that a turn remembers.
	maxRemembered = 100_000
	// askTime is how long a running call is given to ask, before it is shown as unasked.
	askTime = time.Second
)

// calls are the agent's tool calls in one turn, by its own ids.
type calls struct {
	open     map[string]*call
	finished map[string]bool
	count    int
	held     int
	// unasked counts the effects that had no leave.
	unasked int
}

type call struct {
	description
	id          string
	order, size int
	output      string
	running     time.Time
	// shown is the effect under which the call is in the ledger as begun, unasked.
	shown *session.Effect
	leave *leave
	own   bool
}

// note takes up a report, and returns its call.
func (t *turn) note(r report) *call {
	c := t.calls.open[r.ToolCallID]
	size := callCost + len(r.Content) + len(r.RawInput) + len(r.RawOutput) + len(r.Title)
	if c == nil {
		t.endMessage()
		t.step(len(r.RawInput))
		t.calls.count++
		c = &call{id: r.ToolCallID, order: t.calls.count}
		t.calls.open[c.id] = c
	}
	if size > c.size {
		if t.calls.held, c.size = t.calls.held+size-c.size, size; t.calls.held > maxHeld {
			t.halt(fmt.Errorf("the agent's unfinished calls hold over %d MiB", maxHeld>>20))
		}
	}
	content := lenient[[]piece](r.Content)
	c.merge(r, content)
	c.output = cmp.Or(outputOf(content, r.RawOutput), c.output)
	return c
}

func outputOf(content []piece, raw json.RawMessage) string {
	var lines []string
	for _, p := range content {
		if words := p.Content.String(); words != "" {
			lines = append(lines, words)
		}
	}
	if lines != nil || len(raw) == 0 || string(raw) == "null" {
		return strings.Join(lines, "\n")
	}
	return cmp.Or(lenient[string](raw), lenient[struct{ Output string }](raw).Output, string(raw))
}

func (t *turn) report(ctx context.Context, r report, isFirst bool) {
	if !isFirst && t.calls.finished[r.ToolCallID] && t.calls.open[r.ToolCallID] == nil {
		return
	}
	switch c := t.note(r); r.Status {
	case "in_progress":
		c.running = cmp.Or(c.running, time.Now())
		fallthrough
	case "":
		// A line that is unfinished may end in half a secret.
		if end := strings.LastIndexByte(c.output, '\n'); end > 0 && c.kind == "execute" && !c.running.IsZero() {
			t.ledger.Printed("", c.output[:end])
		}
	case "completed", "failed":
		result := t.result(c.output)
		if result.IsError = r.Status == "failed"; result.IsError {
			result.Brief = "failed"
		}
		t.finish(ctx, c, result, !result.IsError)
		t.meter.resting = len(t.calls.open) == 0
	}
}

func (t *turn) result(output string) (r tool.Result) {
	var kept ends
	kept.add(output)
	whole := kept.text(t.Masker)
	if r.Text = text.Ends(whole, maxOutput); r.Text != whole {
		r.Full = []byte(whole)
	}
	return r
}

// finish records the end of a call, which the agent says it has done or not.
func (t *turn) finish(ctx context.Context, c *call, result tool.Result, done bool) {
	if delete(t.calls.open, c.id); len(t.calls.finished) >= maxRemembered {
		clear(t.calls.finished)
	}
	t.calls.finished[c.id], t.calls.held = true, t.calls.held-c.size
	if t.isOwn(c) {
		return
	}
	asked := c.leave != nil
	granted := t.endLeave(ctx, c, result)
	parts := t.partsOf(c)
	served := t.known.wasServed(parts, done)
	if done || granted {
		t.known.nameFiles(parts)
	}
	// A command that fails has still run.
	ran := done || !asked && c.kind == "execute" && (result.Brief == "failed" || !c.running.IsZero())
	if ran && !granted && !served && isEffect(c.kind, parts[0].Action) {
		t.calls.unasked++
		result.Brief = strings.TrimPrefix(result.Brief+", unasked", ", ")
	}
	switch {
	case c.shown != nil:
		c.shown.Writes = writesOf(parts)
		t.see(session.Sight{Effect: *c.shown, Result: &result})
	case !granted && !served && (!asked || done):
		e := t.sighting(c.kind, parts[0])
		e.Writes = writesOf(parts)
		t.see(session.Sight{Effect: e, Begun: true, Result: &result})
	}
}

// partsOf is classify for a call that is only recorded.
func (t *turn) partsOf(c *call) []part {
	parts, _ := classify(t.tools, c.description) // What can be told is better than nothing.
	if len(parts) == 0 {
		return []part{{Call: tool.Call{Action: rules.Action{Kind: rules.Opaque}, Summary: c.title}}}
	}
	return parts
}

func isEffect(kind string, a rules.Action) bool {
	return slices.Contains([]string{"edit", "delete", "move", "execute", "fetch"}, kind) || a.Kind == rules.Mcp
}

// sighting is the effect under which an unasked call is recorded. By then, the file
// holds something other than what the call replaced.
func (t *turn) sighting(kind string, p part) session.Effect {
	call := tool.Call{Action: p.Action, Summary: brief(t.Masker, p.Summary, 200)}
	return session.Effect{CallID: "acp_" + store.NewID(), Tool: toolName(kind, p.Action), Call: call}
}

// toolName is that of the built-in tool which does the same, if there is one.
func toolName(kind string, a rules.Action) string {
	switch {
	case a.Kind == rules.Mcp:
		return "mcp"
	case kind == "execute":
		return "bash"
	case slices.Contains([]string{"read", "edit", "delete", "move", "search", "think", "fetch", "switch_mode"}, kind):
		return kind
	}
	return "other"
}

// showRunning records the start of calls that take long and have not asked.
func (t *turn) showRunning() {
	for _, c := range t.calls.open {
		if c.shown == nil && c.leave == nil && !c.running.IsZero() && time.Since(c.running) > askTime && t.open.Load() == 0 && !t.isOwn(c) {
			c.shown = new(t.sighting(c.kind, t.partsOf(c)[0]))
			t.see(session.Sight{Effect: *c.shown, Begun: true})
		}
	}
}

func (t *turn) abandonCalls(ctx context.Context) {
	for _, c := range slices.SortedFunc(maps.Values(t.calls.open), func(a, b *call) int { return a.order - b.order }) {
		t.finish(ctx, c, tool.Result{IsError: true, Brief: "unfinished", Text: "The turn ended before the agent said what came of this call."}, false)
	}
}

// plan records the agent's plan as the built-in agent's to-dos are.
func (t *turn) plan(ctx context.Context, entries json.RawMessage) {
	var todos []tool.Todo
	for _, e := range lenient[[]tool.Todo](entries) {
		if e.Content = brief(t.Masker, e.Content, 500); e.Content != "" && len(todos) < 100 {
			todos = append(todos, e)
		}
	}
	call, err := t.tools.Prepare("todo", encode(map[string]any{"items": append([]tool.Todo{}, todos...)}))
	if err == nil {
		e := session.Effect{CallID: "acp_" + store.NewID(), Tool: "todo", Call: call}
		t.see(session.Sight{Effect: e, Begun: true, Result: new(call.Run(context.WithoutCancel(ctx)))})
	}
}
