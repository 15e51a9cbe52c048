package spend

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
)

// patience is how long a call waits for a receipt before it looks for what no
// event tells of: a dead process, a new day, or new settings.
const patience = time.Second

// A Purse is the session.Purse of one run.
type Purse struct {
	store  *store.Store
	load   func() (config.Budgets, error)
	ownCap session.Caps

	mu   sync.Mutex
	caps config.Budgets // as last loaded
}

// NewPurse returns the purse of a run that has some caps of its own. The budgets
// start as given, and are loaded anew for each call. While that fails, the last
// good ones hold.
func NewPurse(s *store.Store, run session.Caps, budgets config.Budgets, load func() (config.Budgets, error)) *Purse {
	return &Purse{store: s, load: load, ownCap: run, caps: budgets}
}

// Meterable refuses models with no known price under a budget, which would hold
// nothing back, unless the run has another bound.
func Meterable(budgets config.Budgets, run session.Caps, unpriced ...string) error {
	if len(unpriced) == 0 || budgets == (config.Budgets{}) || run.MaxCalls > 0 || run.TimeoutMS > 0 {
		return nil
	}
	return hint.With(hint.Invalidf("the budgets in the settings can't be enforced: the price of %s is unknown", strings.Join(unpriced, " and ")),
		"Set its price under providers: in the settings, or add --max-turns or --timeout.")
}

func (p *Purse) reload() config.Budgets {
	caps, err := p.load()
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.caps = caps
	}
	return p.caps
}

// Request implements session.Purse.
func (p *Purse) Request(ctx context.Context, r *session.Runner, purpose string, q model.Quote) (float64, error) {
	for {
		caps := p.reload()
		// A call with a worst case but no estimate is priced by whoever makes it.
		if q.Estimate.CostUSD == nil && q.Most == 0 {
			if err := Meterable(caps, p.ownCap, q.Estimate.Model); err != nil {
				return 0, err
			}
		}
		if free := q.Estimate.CostUSD != nil && q.Most == 0; free || caps == (config.Budgets{}) {
			return 0, r.Record(ctx, session.ModelRequested{Estimate: q.Estimate, Purpose: purpose})
		}
		var v verdict
		err := r.Write(ctx, func(tx *store.Tx) (err error) {
			v, err = admit(tx, caps, r.ID, purpose, q)
			return err
		})
		switch {
		case err != nil:
			return 0, err
		case v.short != nil:
			return 0, refusal(v.short.Account)
		case !v.crowded:
			return v.allowed, nil
		}
		if err := p.wait(ctx, caps, r.ID, q); err != nil {
			return 0, err
		}
	}
}

// A verdict says whether a call can be paid for.
type verdict struct {
	payer Payer
	// allowed is the call's worst case, or what is left if that is less.
	allowed float64
	// short is a budget that can't pay for even the shortest answer.
	short *Balance
	// crowded is set if allowed is to be had only once other calls have ended. To
	// cut the answer short for their sake would waste it: most cost far less than
	// their worst.
	crowded bool
}

func weigh(r store.Reader, caps config.Budgets, sessionID string, q model.Quote, now time.Time) (v verdict, err error) {
	if v.payer, err = PayerOf(r, sessionID, now); err != nil {
		return v, err
	}
	balances, err := Balances(r, caps, v.payer)
	if err != nil {
		return v, err
	}
	v.allowed = q.Most
	for _, b := range balances {
		if b.LeftUSD < q.Least || b.LeftUSD == 0 {
			v.short = &b
			return v, nil
		}
		v.allowed = min(v.allowed, b.LeftUSD)
	}
	for _, b := range balances {
		v.crowded = v.crowded || v.allowed > max(b.LeftUSD-b.ReservedUSD, 0)
	}
	return v, nil
}

// admit weighs a call, and records what follows from that.
func admit(tx *store.Tx, caps config.Budgets, sessionID, purpose string, q model.Quote) (verdict, error) {
	v, err := weigh(tx.Reader, caps, sessionID, q, tx.Now)
	switch {
	case err != nil, v.crowded:
		return v, err
	case v.short != nil:
		return v, warn(tx, sessionID, *v.short, full)
	case q.Estimate.CostUSD != nil:
		if err := reserve(tx, v.payer, purpose, v.allowed, *q.Estimate.CostUSD); err != nil {
			return v, err
		}
	}
	return v, tx.Append(sessionID, session.ModelRequested{Estimate: q.Estimate, Purpose: purpose})
}

var errRoom = errors.New("the call need not wait")

// wait returns when it is worth weighing a crowded call again. It only reads, so
// that many waiting calls don't hold up the receipts that they wait for.
func (p *Purse) wait(ctx context.Context, caps config.Budgets, sessionID string, q model.Quote) error {
	r := p.store.Read(ctx)
	var seen int64
	look := func() (err error) {
		if seen, err = r.Head(store.AllStreams); err != nil {
			return err
		}
		if v, err := weigh(r, caps, sessionID, q, time.Now()); err != nil || v.crowded {
			return err
		}
		return errRoom
	}
	brief, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := look()
	if err == nil {
		err = p.store.Follow(brief, store.AllStreams, seen, false, func(e store.Event) error {
			if e.Position <= seen || e.Type != (session.ModelCalled{}).EventType() {
				return nil
			}
			return look()
		})
	}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, errRoom):
		return nil
	case errors.Is(err, context.DeadlineExceeded):
		return reclaim(ctx, p.store)
	}
	return err
}

// refusal ends work that a budget can't pay for.
func refusal(a Account) error {
	other := "or go on tomorrow"
	switch a.Budget {
	case PerTurn:
		other = "or go on in a new turn"
	case PerSession:
		other = "or start a new session"
	default:
	}
	halt := &session.Halt{Outcome: session.Limit, Reason: fmt.Sprintf("another model call could pass %s (%s)", a.Name(), a.spending())}
	return hint.With(halt, "Raise budgets.%s in the settings, %s. See: reeve usage budgets", a.Budget, other)
}

// Warn implements session.Purse.
func (p *Purse) Warn(tx *store.Tx, sessionID string) error {
	p.mu.Lock()
	caps := p.caps
	p.mu.Unlock()
	if caps == (config.Budgets{}) {
		return nil
	}
	payer, err := PayerOf(tx.Reader, sessionID, tx.Now)
	if err != nil {
		return err
	}
	balances, err := Balances(tx.Reader, caps, payer)
	for i := 0; i < len(balances) && err == nil; i++ {
		err = warn(tx, sessionID, balances[i], balances[i].reached())
	}
	return err
}
