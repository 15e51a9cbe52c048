// Package monitor counts the work of a home and its tenants, by reading the ledgers when it
// is asked. Between scrapes it does nothing, and no label holds a word that a
// client, a tenant or a model chose.
package monitor

import (
	"cmp"
	"context"
	"sync"

	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/metrics"
	"reeve/internal/platform/store"
)

const tenantLabel = "tenant"

// A Monitor counts the events that come after it is made.
type Monitor struct {
	store *store.Store

	mu      sync.Mutex
	tallies map[string]*tally // by their labels
}

// New returns a monitor whose counts are zero.
func New(ctx context.Context, s *store.Store) (*Monitor, error) {
	m := &Monitor{store: s, tallies: map[string]*tally{}}
	_, err := m.each(ctx, func(t *tally, r store.Reader) (err error) {
		t.position, err = r.Head(store.AllStreams)
		return err
	})
	return m, err
}

// each visits the operator's tally and every tenant's, and returns them. A new tenant's starts at its first event.
func (m *Monitor) each(ctx context.Context, visit func(*tally, store.Reader) error) (all []*tally, err error) {
	tenants, err := access.Tenants(m.store.ForTenant(store.Directory).Read(ctx))
	tenants = append([]access.Tenant{{}}, tenants...)
	for i := 0; i < len(tenants) && err == nil; i++ {
		name := tenants[i].Name
		if m.tallies[name] == nil {
			m.tallies[name] = newTally(name)
		}
		all, err = append(all, m.tallies[name]), visit(m.tallies[name], m.store.ForTenant(cmp.Or(name, store.LocalTenant)).Read(ctx))
	}
	return all, err
}

// Report brings the counts up to date, and writes them. The server's settings say which
// models have labels of their own.
func (m *Monitor) Report(ctx context.Context, settings config.Settings, p *metrics.Page) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	all, err := m.each(ctx, func(t *tally, r store.Reader) error { return t.update(r, settings) })
	if err != nil {
		return err
	}
	for _, t := range all {
		p.Gauge("reeve_messages_queued", "Messages that no turn has taken yet.", float64(t.queued), tenantLabel, t.label)
	}
	for _, t := range all {
		p.Gauge("reeve_asks_open", "Asks that wait for a person.", float64(t.asks), tenantLabel, t.label)
	}
	for i := range all[0].families() {
		for _, t := range all {
			p.Families(t.families()[i])
		}
	}
	return nil
}
