package spend_test

import (
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/agent/spend"
	"reeve/internal/guard/secret"
	"reeve/internal/platform/config"
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
)

// A home has a budget of a dollar a day. Its time is simulated: nothing waits.
type home struct {
	*testing.T
	store *store.Store
}

func inHome(t *testing.T, test func(home)) {
	synctest.Test(t, func(t *testing.T) {
		s, err := store.Open(t.Context(), t.TempDir(), spend.Fold)
		h := home{t, s}
		h.must(err)
		defer func() { h.must(s.Close()) }()
		test(h)
	})
}

func (h home) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

type deaf struct{}

func (deaf) Event(store.Event) {}
func (deaf) Delta(model.Delta) {}

func (h home) take(id string) session.Meter {
	masker, err := secret.NewMasker(h.TempDir(), nil)
	h.must(err)
	r, err := session.Take(h.Context(), h.store, id, masker, deaf{})
	h.must(err)
	caps, budget := config.Budgets{Day: 1}, session.NewBudget(session.Caps{})
	budget.Purse = spend.NewPurse(h.store, session.Caps{}, caps, func() (config.Budgets, error) { return caps, nil })
	return session.Meter{Runner: r, Budget: budget}
}

func (h home) newSession() session.Meter {
	m := h.take(store.NewID())
	h.must(m.Runner.Write(h.Context(), func(tx *store.Tx) error { return session.Create(tx, m.Runner.ID, session.Created{Workspace: "w"}) }))
	return m
}

// call quotes a cent for the input, and costs a share of what it is allowed.
func (h home) call(m session.Meter, most, share float64) error {
	allowed, err := m.Attempting(h.Context(), quote(most))
	if err != nil {
		return err
	}
	return m.Charge(h.Context(), model.Receipt{CostUSD: new(allowed * share)})
}

func quote(most float64) model.Quote {
	return model.Quote{Estimate: model.Receipt{CostUSD: new(0.01)}, Least: 0.01, Most: most}
}

func (h home) today() spend.Balance {
	all, err := spend.Balances(h.store.Read(h.Context()), config.Budgets{Day: 1}, spend.Payer{Day: spend.Day(time.Now())})
	h.must(err)
	return all[0]
}

func halted(err error) bool {
	halt, ok := errors.AsType[*session.Halt](err)
	return ok && halt.Outcome == session.Limit
}

func TestAHundredTurnsInOneProcessSpendTheBudgetAndNoMore(t *testing.T) {
	inHome(t, func(h home) {
		var turns sync.WaitGroup
		for i := range uint64(100) {
			m, random := h.newSession(), rand.New(rand.NewPCG(i, i))
			turns.Go(func() {
				var err error
				for err == nil {
					err = h.call(m, 0.01+random.Float64()/5, min(1.2*random.Float64(), 1))
				}
				if !halted(err) {
					h.Error(err)
				}
			})
		}
		turns.Wait()
		if b := h.today(); b.SpentUSD > 1+1e-9 || b.SpentUSD < 0.99 || b.ReservedUSD != 0 {
			h.Errorf("%+v", b)
		}
	})
}

func TestTheDaysBudgetStartsAgainAtLocalMidnight(t *testing.T) {
	inHome(t, func(h home) {
		m := h.newSession()
		h.must(h.call(m, 1, 1))
		year, month, day := time.Now().Date()
		<-time.After(time.Until(time.Date(year, month, day, 23, 59, 59, 0, time.Local)))
		if err := h.call(m, 1, 1); !halted(err) {
			h.Fatalf("before midnight: %v", err)
		}
		<-time.After(time.Second)
		h.must(h.call(m, 1, 1))
	})
}

func TestAHolderDoesNotWaitForWhatTheOneBeforeItReserved(t *testing.T) {
	inHome(t, func(h home) {
		gone := h.newSession()
		gone.Purpose = "judge"
		_, err := gone.Attempting(h.Context(), quote(0.9))
		h.must(errors.Join(err, gone.Runner.Release(h.Context())))
		h.must(h.call(h.take(gone.Runner.ID), 0.9, 0.5))
		if b := h.today(); b.ReservedUSD != 0 {
			h.Errorf("%+v", b)
		}
	})
}

func TestSpendingOutlastsItsSession(t *testing.T) {
	inHome(t, func(h home) {
		m := h.newSession()
		h.must(h.call(m, 0.5, 1))
		h.must(h.store.Write(h.Context(), func(tx *store.Tx) error { return tx.Exec(`DELETE FROM sessions WHERE tenant = $1`) }))
		total, err := spend.Total(h.store.Read(h.Context()), spend.Filter{Session: m.Runner.ID})
		if err != nil || total.KnownCostUSD != 0.5 || h.today().LeftUSD != 0.5 {
			h.Errorf("%+v, %+v, %v", total, h.today(), err)
		}
	})
}
