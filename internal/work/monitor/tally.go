package monitor

import (
	"cmp"

	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/platform/config"
	"reeve/internal/platform/metrics"
	"reeve/internal/platform/store"
	"reeve/internal/work/verify"
)

// pageSize is how many positions of the feed one query covers.
const pageSize = 500

// A tally is one tenant's figures, as of a position in its feed.
type tally struct {
	// label is the tenant's name, and empty for the operator's own work.
	label        string
	position     int64
	queued, asks int

	runs, checks             *metrics.Family
	calls, failures, tokens  *metrics.Family
	cost, unpriced, callTime *metrics.Family
	toolCalls, toolTime      *metrics.Family
}

func newTally(label string) *tally {
	seconds := []float64{0.01, 0.05, 0.25, 1, 2.5, 5, 10, 30, 60, 120, 300, 600}
	t := &tally{
		label:     label,
		runs:      metrics.Counter("reeve_runs_total", "Runs that have ended.", "outcome"),
		checks:    metrics.Counter("reeve_checks_total", "Checks run after an attempt.", "result"),
		calls:     metrics.Counter("reeve_model_calls_total", "Attempts to call a model.", "provider", "model"),
		failures:  metrics.Counter("reeve_model_errors_total", "Attempts that failed or were cancelled.", "provider", "model"),
		tokens:    metrics.Counter("reeve_model_tokens_total", "Tokens. Those read from or written to a cache count as input too.", "provider", "model", "type"),
		cost:      metrics.Counter("reeve_model_cost_usd_total", "The cost of the calls whose price is known.", "provider", "model"),
		unpriced:  metrics.Counter("reeve_model_unpriced_calls_total", "Calls whose price is unknown.", "provider", "model"),
		callTime:  metrics.Histogram("reeve_model_call_duration_seconds", "How long attempts took.", seconds, "provider", "model"),
		toolCalls: metrics.Counter("reeve_tool_calls_total", "Tool calls that have ended.", "tool", "status"),
		toolTime:  metrics.Histogram("reeve_tool_duration_seconds", "How long the calls that ran took.", seconds, "tool"),
	}
	for _, f := range t.families() {
		f.Fix(tenantLabel, label)
	}
	return t
}

func (t *tally) families() []*metrics.Family {
	return []*metrics.Family{t.runs, t.checks, t.calls, t.failures, t.tokens, t.cost, t.unpriced, t.callTime, t.toolCalls, t.toolTime}
}

func (t *tally) update(r store.Reader, settings config.Settings) error {
	var errQueued, errAsks error
	t.queued, errQueued = store.One(r, store.Column[int], `SELECT count(*) FROM inbox WHERE tenant = $1 AND source = $2`, session.FromPerson)
	t.asks, errAsks = store.One(r, store.Column[int], `SELECT count(*) FROM asks WHERE tenant = $1 AND decision = ''`)
	return cmp.Or(errQueued, errAsks, t.catchUp(r, settings))
}

func (t *tally) catchUp(r store.Reader, settings config.Settings) error {
	count := store.Each(
		store.On(func(e verify.RunEnded) { t.runs.Add(1, string(e.Outcome)) }),
		store.On(t.countCheck),
		store.On(func(e session.ModelCalled) { t.countCall(e, settings) }),
		store.On(t.countTool),
	)
	head, err := r.Head(store.AllStreams)
	if err != nil {
		return err
	}
	for t.position < head {
		end := min(t.position+pageSize, head)
		events, err := countable(r, t.position, end)
		if err != nil {
			return err
		}
		for _, e := range events {
			_ = count(e) // One damaged event must not stop all counting.
		}
		t.position = end
	}
	return nil
}

// countable leaves out events that are older than their session, which a fork has
// copied.
func countable(r store.Reader, after, end int64) ([]store.Event, error) {
	scan := func(row store.Row) (e store.Event, err error) {
		err = row.Scan(&e.Type, (*[]byte)(&e.Data))
		return e, err
	}
	return store.All(r, scan, `SELECT type, data FROM events e WHERE tenant = $1 AND position > $2 AND position <= $3 AND type IN ($4, $5, $6, $7)
		AND time >= (SELECT created FROM sessions WHERE tenant = $1 AND id = e.stream) ORDER BY position`, after, end,
		verify.RunEnded{}.EventType(), verify.CheckFinished{}.EventType(), session.ModelCalled{}.EventType(), session.ToolFinished{}.EventType())
}

func (t *tally) countCheck(e verify.CheckFinished) {
	switch {
	case e.Attempt == 0:
	case e.Passed:
		t.checks.Add(1, "passed")
	default:
		t.checks.Add(1, "failed")
	}
}

func (t *tally) countCall(e session.ModelCalled, settings config.Settings) {
	if e.PaidBy != "" {
		return
	}
	provider, model := modelLabels(e.Model, settings)
	t.calls.Add(1, provider, model)
	t.callTime.Add(float64(e.DurationMS)/1000, provider, model)
	// A rate of errors needs the series to be there before the first.
	t.failures.Add(float64(min(len(e.Error), 1)), provider, model)
	t.tokens.Add(float64(e.InputTokens), provider, model, "input")
	t.tokens.Add(float64(e.OutputTokens), provider, model, "output")
	t.tokens.Add(float64(e.CachedTokens), provider, model, "cache_read")
	t.tokens.Add(float64(e.CacheWriteTokens), provider, model, "cache_write")
	if e.CostUSD == nil {
		t.unpriced.Add(1, provider, model)
	} else {
		t.cost.Add(*e.CostUSD, provider, model)
	}
}

func (t *tally) countTool(e session.ToolFinished) {
	name := cmp.Or(tool.ProperName(e.Tool), metrics.Other)
	t.toolCalls.Add(1, name, string(e.Status))
	if e.Status == session.ToolOK || e.Status == session.ToolFailed {
		t.toolTime.Add(float64(e.DurationMS)/1000, name)
	}
}
