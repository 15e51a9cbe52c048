package desk

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

// A turn is the time for which a desk is open.
type turn struct {
	*Desk
	host    session.Host
	masked  func(string) string
	clients atomic.Int32
	calls   sync.WaitGroup
	// whenOver runs a function once the turn ends, and halt ends it early.
	whenOver func(func()) (stop func() bool)
	halt     context.CancelCauseFunc

	mu   sync.Mutex // one call at a time
	seen int64
	// parked holds the ids of the calls that were asked about, and have not ended.
	parked map[string]bool
}

// Around returns a driver whose turns have the desk open.
func (d *Desk) Around(driver session.Driver) session.Driver { return attended{d, driver} }

type attended struct {
	*Desk
	driver session.Driver
}

func (a attended) Turn(ctx context.Context, in session.Input, host session.Host) (string, error) {
	turnCtx, halt := context.WithCancelCause(ctx)
	t := &turn{Desk: a.Desk, host: host, masked: in.Masker.Mask, halt: halt, parked: map[string]bool{}}
	t.whenOver = func(f func()) func() bool { return context.AfterFunc(turnCtx, f) }
	a.hall.open(a.key, t)
	answer, err := a.driver.Turn(turnCtx, in, host)
	a.hall.open(a.key, nil)
	halted := context.Cause(turnCtx)
	halt(nil)
	t.calls.Wait()
	if halted != nil && ctx.Err() == nil {
		return answer, halted
	}
	if err == nil && a.Awaits != nil {
		err = a.Awaits(ctx)
	}
	return answer, err
}

// open says which turn a key leads to, which may be none.
func (h *Hall) open(key string, t *turn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.turns == nil {
		h.turns = map[string]*turn{}
	}
	if h.turns[key] = t; t == nil {
		delete(h.turns, key)
	}
}

// enter returns the turn that a key leads to, or nil. That waits for its calls.Done.
func (h *Hall) enter(key string) *turn {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.turns[key]
	if t != nil {
		t.calls.Add(1)
	}
	return t
}

// use takes a call through the gate.
func (t *turn) use(ctx context.Context, tool Tool, arguments json.RawMessage) (answer *mcp.CallToolResult) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer t.whenOver(cancel)()
	t.mu.Lock()
	defer t.mu.Unlock()
	id, err := t.callID(ctx, tool.Name, arguments)
	if err == nil {
		e := session.Effect{CallID: id, Tool: "mcp", Arguments: arguments, Call: tool.call(arguments, func(r *mcp.CallToolResult) { answer = r })}
		e.Summary = text.Shorten(text.Line(t.masked(e.Summary)), 200)
		e.Refused = func(why error) { answer = refusal("Refused: " + why.Error()) }
		err = t.host.Do(ctx, e)
	}
	if _, isHalt := errors.AsType[*session.Halt](err); isHalt || err != nil && ctx.Err() == nil {
		t.halt(err)
	}
	return cmp.Or(answer, refusal(fmt.Sprintf("Not run: %v. If the work goes on, make the call again, unchanged.", err)))
}

// callID gives the repeat of a call that was left waiting for a person its old id, and
// with that their answer.
func (t *turn) callID(ctx context.Context, name string, arguments json.RawMessage) (_ string, err error) {
	t.seen, err = t.host.Replay(ctx, t.seen, store.Each(
		store.On(func(o ask.Opened) { t.parked[o.CallID] = true }),
		store.On(func(f session.ToolFinished) { delete(t.parked, f.CallID) }),
	))
	var given any
	_ = json.Unmarshal(arguments, &given) // The tool says what is wrong with them.
	prefix := fmt.Sprintf("%s%.8x_", session.SocketCall, sha256.Sum256(fmt.Appendf(nil, "%s %#v", name, given)))
	for id := range t.parked {
		if strings.HasPrefix(id, prefix) {
			return id, err
		}
	}
	return prefix + store.NewID(), err
}
