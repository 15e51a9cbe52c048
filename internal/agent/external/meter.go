package external

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model"
	"reeve/internal/platform/text"
)

const (
	// leastCost stands for the price of a step, which only the agent learns. A budget
	// that has this much left lets it go on.
	leastCost     = 1e-6
	bytesPerToken = 4
)

// A meter turns an agent's reports of usage into the receipts of one prompt.
type meter struct {
	model string
	began time.Time
	// charged is the part of the agent's running total that has receipts. If unsure is
	// set, a new process may or may not have started that total again from nothing.
	charged        float64
	unsure, priced bool
	used, size     int
	// sent and received count bytes, for an agent that reports no tokens.
	sent, received int
	// resting is set until the agent's next model call shows itself.
	resting bool
}

func (t *turn) openMeter(ctx context.Context, p Prompted, promptSize int) error {
	t.meter = meter{model: cmp.Or(p.Model, p.Name, "acp"), began: time.Now(), sent: promptSize, resting: true}
	switch m := &t.meter; {
	case p.Origin == New:
	case p.Origin != Kept && t.agent.cost > 0:
		m.charged = min(t.agent.cost, t.memory.charged)
	default:
		m.charged, m.unsure = t.memory.charged, p.Origin != Kept && t.memory.charged > 0
	}
	if t.memory.unpriced && t.Caps.MaxCost > 0 && t.Caps.MaxCalls == 0 && t.Caps.TimeoutMS == 0 {
		return unmetered("--max-cost")
	}
	return t.afford(ctx, t.memory.unpriced)
}

func unmetered(what string) error {
	halt := &session.Halt{Outcome: session.Limit, Reason: what + " can't be enforced: the agent reports no cost"}
	return hint.With(halt, "Add --max-turns or --timeout.")
}

// afford holds the agent's next step to the caps and the budgets.
func (t *turn) afford(ctx context.Context, unpriced bool) error {
	q := model.Quote{Estimate: t.meter.receipt(), Least: leastCost, Most: leastCost}
	if q.Estimate.InputTokens, q.Estimate.Estimated = t.meter.sent/bytesPerToken, true; unpriced {
		q.Least, q.Most = 0, 0
	}
	_, err := t.host.Attempting(ctx, q)
	if unpriced && hint.IsInvalid(err) {
		return unmetered("a budget in the settings")
	}
	return err
}

func (m *meter) receipt() model.Receipt { return model.Receipt{Model: m.model, Attempt: 1} }

// step notes some output. The first after a round of calls means one more model call,
// which is how --max-turns holds an agent that never ends its turn.
func (t *turn) step(size int) {
	if t.meter.received += size; !t.meter.resting {
		return
	}
	t.meter.resting = false
	if t.steps++; t.Caps.MaxCalls > 0 && t.steps > t.Caps.MaxCalls {
		t.halt(&session.Halt{Outcome: session.Limit, Reason: fmt.Sprintf("the cap of %s was reached", text.Count(t.Caps.MaxCalls, "model call"))})
	}
}

// usage charges what a report adds to the total, and ends the turn at a cap.
func (t *turn) usage(ctx context.Context, u update) {
	m, total := &t.meter, u.Cost.Amount
	if m.used, m.size = max(u.Used, 0), max(u.Size, 0); u.Cost.Currency != "USD" || total <= 0 {
		return
	}
	r := m.receipt()
	r.Partial, r.CostUSD, r.Estimated = true, new(total-m.charged), m.unsure
	if total < m.charged {
		r.CostUSD, r.Estimated = &total, false
	}
	if m.charged, m.unsure, m.priced = total, false, true; *r.CostUSD == 0 {
		return
	}
	t.save(ctx)
	t.failIf(t.host.Charge(ctx, r, Metered{TotalUSD: total, Used: m.used, Size: m.size}))
	if err := t.afford(ctx, false); err != nil {
		t.halt(err)
	}
}

// closeMeter records the prompt's own receipt: its tokens, and whether its cost is known.
func (t *turn) closeMeter(ctx context.Context, end ending, failure error) error {
	m := &t.meter
	r, state := m.receipt(), Metered{Used: m.used, Size: m.size, Unpriced: !m.priced && failure == nil}
	r.Usage, r.DurationMS = m.tokens(end), time.Since(m.began).Milliseconds()
	if m.priced {
		// A prompt that was cut short may have cost more than it last reported.
		r.CostUSD, r.Estimated, state.TotalUSD = new(0.0), r.Estimated || end.StopReason == "", m.charged
	}
	if _, halted := errors.AsType[*session.Halt](failure); end.StopReason == "" && !halted {
		r.Error = "the agent did not finish"
	}
	return t.host.Charge(ctx, r, state)
}

// tokens takes the agent's counts to be those of one prompt. The schema says that they
// are the session's, but no agent that Reeve knows sends that.
func (m *meter) tokens(end ending) model.Usage {
	u := end.Usage
	if min(u.InputTokens, u.OutputTokens, u.CachedReadTokens, u.CachedWriteTokens, u.ThoughtTokens) < 0 || u.InputTokens+u.OutputTokens == 0 {
		return model.Usage{InputTokens: max(m.used, m.sent/bytesPerToken, 1), OutputTokens: (m.received + bytesPerToken - 1) / bytesPerToken, Estimated: true}
	}
	usage := model.Usage{InputTokens: u.InputTokens, OutputTokens: u.OutputTokens, CachedTokens: u.CachedReadTokens, CacheWriteTokens: u.CachedWriteTokens}
	// Only the total shows whether cached and thought tokens are counted apart.
	if cached := u.CachedReadTokens + u.CachedWriteTokens; u.TotalTokens >= u.InputTokens+u.OutputTokens+cached {
		usage.InputTokens += cached
	}
	if u.TotalTokens >= usage.InputTokens+u.OutputTokens+u.ThoughtTokens {
		usage.OutputTokens += u.ThoughtTokens
	}
	return usage
}
