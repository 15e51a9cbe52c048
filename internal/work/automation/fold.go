package automation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/agent/spend"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/attention"
	"reeve/internal/work/board"
	"reeve/internal/work/verify"
)

// Fold is the store.Fold that follows what firings have set going, to its cost and its end.
func Fold(tx *store.Tx, e store.Event) error {
	return store.Each(
		store.Try(func(_ store.Event, c board.Created) error { return inherit(tx, e.Stream, c.Parent) }),
		store.Try(func(_ store.Event, c session.Created) error { return inherit(tx, e.Stream, c.Parent) }),
		store.Try(func(_ store.Event, c board.Changed) error { return followTask(tx, e.Stream, c) }),
		store.Try(func(_ store.Event, r verify.RunEnded) error { return followRun(tx, e.Stream, r) }),
		store.Try(func(_ store.Event, c session.ModelCalled) error {
			if c.PaidBy != "" || c.CostUSD == nil {
				return nil
			}
			return charge(tx, e.Stream, *c.CostUSD)
		}),
		store.Try(func(_ store.Event, w session.MessageWithdrawn) error {
			return followWithdrawal(tx, e.Stream, w.Message)
		}),
		store.Try(func(_ store.Event, s ask.Settled) error { return followAnswer(tx, s) }),
	)(e)
}

func enlist(tx *store.Tx, stream, firing string) error {
	return tx.Exec(`INSERT INTO firing_work (tenant, stream, firing) VALUES ($1, $2, $3) ON CONFLICT (tenant, stream) DO UPDATE SET firing = $3`, stream, firing)
}

// inherit has a subtask or a subagent work for the firing that its parent does.
func inherit(tx *store.Tx, stream, parent string) error {
	if parent == "" {
		return nil
	}
	f, err := Behind(tx.Reader, parent)
	if err != nil || f.ID == "" {
		return err
	}
	return enlist(tx, stream, f.ID)
}

// formerly goes before the id of a session that has been let go, whose events may yet be unread.
const formerly = "was "

// discharge lets a session go. A task stays its firing's, as its pull request may send it back to work.
func discharge(tx *store.Tx, f Firing) error {
	if f.Session == "" {
		return nil
	}
	return cmp.Or(tx.Exec(`DELETE FROM firing_work WHERE tenant = $1 AND stream = $2`, f.Session), enlist(tx, formerly+f.Session, f.ID))
}

// causeOf returns the firing whose work an event is of, or the zero Firing.
func causeOf(r store.Reader, e store.Event) (Firing, error) {
	// A script's session is its firing's for good, and a person's only for a time.
	f, err := Behind(r, formerly+e.Stream)
	if err != nil || f.ID != "" && (f.Message == "" || !e.Time.Before(f.Started) && !e.Time.After(f.Ended)) {
		return f, err
	}
	return Behind(r, e.Stream)
}

// Behind returns the firing that a task or a session works for, or the zero Firing.
func Behind(r store.Reader, stream string) (Firing, error) {
	return store.Optional(store.One(r, store.JSON[Firing], selectFirings+`AND id = (SELECT firing FROM firing_work WHERE tenant = $1
		AND stream IN ($2, (SELECT task FROM sessions WHERE tenant = $1 AND id = $2)) ORDER BY length(stream) DESC LIMIT 1)`, stream))
}

func finish(tx *store.Tx, f Firing, state State, reason string) error {
	_, err := Change(tx, f.Automation, func(a *Automation) error { return a.end(tx, f, state, reason) })
	return err
}

func followTask(tx *store.Tx, id string, c board.Changed) error {
	if !c.State.Ended() && !c.Archived || c.Due {
		return nil
	}
	f, err := Behind(tx.Reader, id)
	if err != nil || f.Task != id {
		return err
	}
	if f.Failure != "" && c.State.Succeeded() {
		if err := draftIssue(tx, f); err != nil {
			return err
		}
	}
	switch {
	case f.State != Running:
		return nil
	case c.State.Succeeded():
		return finish(tx, f, Succeeded, "")
	case c.State == board.Cancelled, !c.State.Ended():
		return finish(tx, f, Cancelled, c.Reason)
	}
	return finish(tx, f, Failed, c.Reason)
}

func followWithdrawal(tx *store.Tx, sessionID, message string) error {
	f, err := Behind(tx.Reader, sessionID)
	if err != nil || f.State != Running || f.Message != message {
		return err
	}
	return finish(tx, f, Cancelled, "its message was withdrawn")
}

func followRun(tx *store.Tx, sessionID string, r verify.RunEnded) error {
	f, err := Behind(tx.Reader, sessionID)
	if err != nil || f.Session != sessionID || f.State != Running || r.Outcome == session.NeedsPerson || r.Outcome == session.Interrupted || !r.ResumeAt.IsZero() {
		return err
	}
	inbox, errInbox := session.Inbox(tx.Reader, sessionID)
	// Several messages, of several automations, may have gone into one run.
	running, err := store.All(tx.Reader, store.JSON[Firing], selectFirings+`AND automation IN (SELECT id FROM automations WHERE tenant = $1)
		AND state = $2 ORDER BY number LIMIT 100000`, Running)
	if err = cmp.Or(errInbox, err); err != nil {
		return err
	}
	var waiting string
	for _, f := range running {
		if f.Session == sessionID && !slices.ContainsFunc(inbox, func(q session.Queued) bool { return q.ID == f.Message }) {
			err = cmp.Or(err, conclude(tx, f, r))
		} else if f.Session == sessionID {
			waiting = cmp.Or(waiting, f.ID)
		}
	}
	if err != nil || waiting == "" {
		return err
	}
	return enlist(tx, sessionID, waiting)
}

func conclude(tx *store.Tx, f Firing, r verify.RunEnded) error {
	printed, shelf := strings.TrimSpace(r.Answer), session.Archive
	a, err := Get(tx.Reader, f.Automation)
	switch {
	case err != nil:
	case r.Outcome == session.Aborted:
		err = finish(tx, f, Cancelled, r.Reason)
	case r.Outcome != session.Completed && r.Outcome != session.Verified:
		err = finish(tx, f, Failed, r.Reason)
	case f.Message != "", printed == "":
		shelf, err = session.Trash, finish(tx, f, Succeeded, "")
	default:
		printed = text.Ends(printed, maxKept)
		err = cmp.Or(finish(tx, f, Succeeded, printed), a.notice("firing", attention.Finished, printed).Post(tx, Stream))
	}
	if err != nil || f.Message != "" {
		return err
	}
	return session.Change(tx, f.Session, session.Changed{Shelf: shelf})
}

// underWay counts the firings that run. It first ends those whose message has been withdrawn,
// or whose session is gone.
func (a *Automation) underWay(tx *store.Tx) (count int, err error) {
	running, err := a.Firings(tx.Reader, Running, maxQueued)
	for _, f := range running {
		var s session.Session
		var asks []ask.Ask
		if f.Session != "" && err == nil {
			if s, err = store.Optional(session.Find(tx.Reader, f.Session)); err == nil {
				asks, err = ask.ListOpen(tx.Reader, f.Session, store.Place{}, 1)
			}
		}
		if f.Session == "" || !s.Due.IsZero() || len(asks) > 0 {
			count++
		} else if err == nil {
			err = a.end(tx, f, Cancelled, "its session has nothing more to do for it")
		}
	}
	return count, err
}

func charge(tx *store.Tx, sessionID string, cost float64) error {
	f, err := Behind(tx.Reader, sessionID)
	if err != nil || f.ID == "" {
		return err
	}
	f.Cost += cost
	return cmp.Or(f.save(tx), tx.Exec(`INSERT INTO automation_costs (tenant, automation, day, cost) VALUES ($1, $2, $3, $4)
		ON CONFLICT (tenant, automation, day) DO UPDATE SET cost = automation_costs.cost + $4`, f.Automation, spend.Day(tx.Now), cost))
}

func (a Automation) dayCap() string {
	return fmt.Sprintf("the automation %s has reached its cap of %s a day (daily_cost)", a.Name, session.Dollars(a.InForce().DailyCost))
}

// Allowance returns what a firing may yet spend, and words the cap that it would then reach.
func (f Firing) Allowance(r store.Reader, now time.Time) (left float64, limit string, err error) {
	a, errAutomation := Get(r, f.Automation)
	today, err := a.Today(r, now)
	p := a.InForce()
	if left = p.DailyCost - today.Cost; f.State != Running || left < p.MaxCost-f.Cost {
		return left, a.dayCap(), cmp.Or(errAutomation, err)
	}
	return p.MaxCost - f.Cost, fmt.Sprintf("the automation %s has reached its cap of %s a firing (max_cost)", a.Name, session.Dollars(p.MaxCost)), cmp.Or(errAutomation, err)
}
