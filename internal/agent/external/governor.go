package external

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	acp "github.com/coder/acp-go-sdk"

	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/store"
)

// A leave is a permission request, from the gate to the end of its call.
type leave struct {
	// claims are those that no file or terminal request has used yet.
	claims  []session.Claim
	diffs   []piece
	granted atomic.Bool
	// result takes what came of the call. withdraw ends the wait at the gate.
	result   chan tool.Result
	withdraw context.CancelFunc
	over     chan struct{}
}

type permissionRequest struct {
	ToolCall report
	Options  []struct{ OptionID, Kind string }
}

func cancelled() acp.RequestPermissionResponse {
	return acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeCancelled()}
}

// choose answers with the option of a kind. Reeve never chooses an "always" of either
// sort: the agent would remember it, and stop asking.
func (r permissionRequest) choose(kind string) (_ acp.RequestPermissionResponse, offered bool) {
	for _, o := range r.Options {
		if o.Kind == kind {
			return acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeSelected(acp.PermissionOptionId(o.OptionID))}, true
		}
	}
	return cancelled(), false
}

// govern takes a permission request through the gate. The effect's Run is the yes, and
// the wait for the agent to say what came of it.
func (t *turn) govern(ctx context.Context, m message) {
	var request permissionRequest
	malformed := json.Unmarshal(m.Params, &request)
	c := t.note(request.ToolCall)
	t.supersede(ctx, c)
	yes, canAllow := request.choose("allow_once")
	no, _ := request.choose("reject_once")
	if c.own = malformed == nil && canAllow && t.isOwn(c); c.own {
		t.agent.reply(m, yes)
		return
	}
	parts, err := classify(t.tools, c.description)
	if err = errors.Join(malformed, err); err == nil && !canAllow {
		err = errors.New("the agent offers no way to allow it just once")
	}
	l := &leave{diffs: c.diffs, result: make(chan tool.Result, 1), over: make(chan struct{}), withdraw: func() {}}
	if c.leave = l; err != nil {
		e := t.sighting(c.kind, t.partsOf(c)[0])
		t.failIf(t.host.Record(ctx, session.ToolFinished{
			CallID: e.CallID, Tool: e.Tool, Summary: e.Summary, Status: session.ToolRefused, Brief: "refused", Output: "Refused: " + brief(t.Masker, err.Error(), 500),
		}))
		close(l.over)
		t.agent.reply(m, no)
		return
	}

	answer := t.owe()
	e := t.effect(toolName(c.kind, parts[0].Action), parts[0].Call, parts[1:]...)
	e.Refused = func(why error) {
		t.refusal.Store(new(brief(t.Masker, why.Error(), 500)))
		answer(func() { t.agent.reply(m, no) })
	}
	e.Run = func(context.Context) tool.Result {
		l.granted.Store(true)
		t.refusal.Store(nil)
		answer(func() { t.agent.reply(m, yes) })
		return <-l.result
	}
	l.claims = slices.Clone(e.Claims)
	asking, withdraw := context.WithCancel(ctx)
	l.withdraw = withdraw
	t.start(func() {
		defer close(l.over)
		t.do(ctx, asking, e)
		answer(func() { t.agent.reply(m, cancelled()) })
	})
}

// isOwn reports a call of Reeve's own tools. That is judged and recorded where it arrives,
// whether or not the agent asks.
func (t *turn) isOwn(c *call) bool {
	return c.own || t.Own != nil && c.leave == nil && c.shown == nil && t.Own(c.tool())
}

// supersede closes what the ledger has of a call that now asks, or asks again.
func (t *turn) supersede(ctx context.Context, c *call) {
	result := tool.Result{Brief: "asks first"}
	if t.endLeave(ctx, c, result); c.shown != nil {
		t.see(session.Sight{Effect: *c.shown, Result: &result})
	}
	c.shown = nil
	t.save(ctx)
}

// endLeave records the result of a call that asked, and reports whether it had a yes.
func (t *turn) endLeave(ctx context.Context, c *call, result tool.Result) (granted bool) {
	l := c.leave
	if l == nil {
		return false
	}
	t.endMessage()
	t.save(ctx)
	l.result <- result
	l.withdraw()
	<-l.over
	c.leave = nil
	return l.granted.Load()
}

// owe notes that the agent waits for an answer. Only the first that is given is sent.
func (t *turn) owe() (answer func(send func())) {
	var once sync.Once
	t.waiting.Add(1)
	return func(send func()) {
		once.Do(func() {
			t.waiting.Add(-1)
			send()
		})
	}
}

// do takes an effect through the gate, under a context that ends with the turn's or
// before. If the turn is ending, the agent hears that before it hears of the effect.
func (t *turn) do(turn, ctx context.Context, e session.Effect) {
	err := t.host.Do(ctx, e)
	if halt, ok := errors.AsType[*session.Halt](err); ok {
		t.halt(halt)
	} else if ctx.Err() == nil || !errors.Is(err, ctx.Err()) {
		t.failIf(err)
	}
	if turn.Err() != nil {
		t.cancel()
	}
}

// effect makes one of a call and its other parts. Its id begins with a fingerprint of what
// it does. So when an agent repeats a call that was left waiting for a person, under any
// id of its own, the call gets its old id, and with that the person's answer.
func (t *turn) effect(name string, chief tool.Call, others ...part) session.Effect {
	parts := append([]part{{Call: chief}}, others...)
	var subjects []rules.Action
	for _, p := range parts {
		subjects = append(subjects, subject(p.Action))
	}
	mark := digest(string(encode(subjects)))
	e := session.Effect{CallID: "acp_" + mark + "_" + store.NewID(), Tool: name, Call: chief}
	if parked, ok := t.memory.parked[mark]; ok {
		e.CallID = parked.CallID
		delete(t.memory.parked, mark)
	}
	e.Summary, e.Writes = brief(t.Masker, e.Summary, 200), writesOf(parts)
	for i, p := range parts {
		claim := session.Claim{ID: e.CallID, Summary: brief(t.Masker, p.Summary, 200), Action: p.Action, Doubtful: p.doubtful}
		if i > 0 {
			claim.ID += fmt.Sprint("/", i)
			e.Action.Diff += p.Action.Diff
		}
		e.Claims = append(e.Claims, claim)
	}
	return e
}

func digest(content string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(content))) }

// fingerprintIn returns that of a call id which effect made, or "".
func fingerprintIn(callID string) string {
	if words := strings.SplitN(callID, "_", 3); len(words) == 3 && words[0] == "acp" {
		return words[1]
	}
	return ""
}

// reuseLeave has the gate judge an effect as the claim that was granted for it, so that
// nobody is asked twice. A claim serves once, and only if fits says that it is the same.
func (t *turn) reuseLeave(e *session.Effect, fits func(*leave) bool) {
	for _, c := range t.calls.open {
		l := c.leave
		if l == nil || !l.granted.Load() || !fits(l) {
			continue
		}
		if i := slices.IndexFunc(l.claims, func(c session.Claim) bool { return !c.Doubtful && subject(c.Action) == subject(e.Action) }); i >= 0 {
			e.Claims = []session.Claim{l.claims[i], {ID: e.CallID, Action: e.Action, Doubtful: true}}
			l.claims = slices.Delete(l.claims, i, i+1)
			return
		}
	}
}
