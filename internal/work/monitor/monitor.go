// Package monitor counts the work done on a home, by reading the ledgers when it
// is asked. Between scrapes it does nothing, and no label holds a word that a
// client or a model chose.
package monitor

import (
	"cmp"
	"sync"

	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/platform/config"
	"reeve/internal/platform/metrics"
	"reeve/internal/platform/store"
	"reeve/internal/work/verify"
)

// pageSize is how many positions of the feed one query covers.
const pageSize = 500

// A Monitor counts the events that come after it is made.
type Monitor struct {
	mu       sync.Mutex
	position int64

	runs, checks             *metrics.Family
	calls, failures, tokens  *metrics.Family
	cost, unpriced, callTime *metrics.Family
	toolCalls, toolTime      *metrics.Family
}

// New returns a monitor whose counts are zero.
func New(r store.Reader) (*Monitor, error) {
	position, err := r.Head(store.AllStreams)
	seconds := []float64{0.01, 0.05, 0.25, 1, 2.5, 5, 10, 30, 60, 120, 300, 600}
	return &Monitor{
		position:  position,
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
	}, err
}

// Report brings the counts up to date, and writes them. The settings say which
// models have labels of their own.
func (m *Monitor) Report(r store.Reader, settings config.Settings, p *metrics.Page) error {
	queued, errQueued := store.One(r, store.Column[int], `SELECT count(*) FROM inbox WHERE tenant = $1 AND source = $2`, session.FromPerson)
	asks, errAsks := store.One(r, store.Column[int], `SELECT count(*) FROM asks WHERE tenant = $1 AND decision = ''`)
	if err := cmp.Or(errQueued, errAsks, m.catchUp(r, settings)); err != nil {
		return err
	}
	p.Gauge("reeve_messages_queued", "Messages that no turn has taken yet.", float64(queued))
	p.Gauge("reeve_asks_open", "Asks that wait for a person.", float64(asks))
	p.Families(m.runs, m.checks, m.calls, m.failures, m.tokens, m.cost, m.unpriced, m.callTime, m.toolCalls, m.toolTime)
	return nil
}

func (m *Monitor) catchUp(r store.Reader, settings config.Settings) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	count := store.Each(
		store.On(func(e verify.RunEnded) { m.runs.Add(1, string(e.Outcome)) }),
		store.On(m.countCheck),
		store.On(func(e session.ModelCalled) { m.countCall(e, settings) }),
		store.On(m.countTool),
	)
	head, err := r.Head(store.AllStreams)
	if err != nil {
		return err
	}
	for m.position < head {
		end := min(m.position+pageSize, head)
		events, err := countable(r, m.position, end)
		if err != nil {
			return err
		}
		for _, e := range events {
			_ = count(e) // One damaged event must not stop all counting.
		}
		m.position = end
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

func (m *Monitor) countCheck(e verify.CheckFinished) {
	switch {
	case e.Attempt == 0:
	case e.Passed:
		m.checks.Add(1, "passed")
	default:
		m.checks.Add(1, "failed")
	}
}

func (m *Monitor) countCall(e session.ModelCalled, settings config.Settings) {
	if e.PaidBy != "" {
		return
	}
	provider, model := modelLabels(e.Model, settings)
	m.calls.Add(1, provider, model)
	m.callTime.Add(float64(e.DurationMS)/1000, provider, model)
	// A rate of errors needs the series to be there before the first.
	m.failures.Add(float64(min(len(e.Error), 1)), provider, model)
	m.tokens.Add(float64(e.InputTokens), provider, model, "input")
	m.tokens.Add(float64(e.OutputTokens), provider, model, "output")
	m.tokens.Add(float64(e.CachedTokens), provider, model, "cache_read")
	m.tokens.Add(float64(e.CacheWriteTokens), provider, model, "cache_write")
	if e.CostUSD == nil {
		m.unpriced.Add(1, provider, model)
	} else {
		m.cost.Add(*e.CostUSD, provider, model)
	}
}

func (m *Monitor) countTool(e session.ToolFinished) {
	name := cmp.Or(tool.ProperName(e.Tool), metrics.Other)
	m.toolCalls.Add(1, name, string(e.Status))
	if e.Status == session.ToolOK || e.Status == session.ToolFailed {
		m.toolTime.Add(float64(e.DurationMS)/1000, name)
	}
}
