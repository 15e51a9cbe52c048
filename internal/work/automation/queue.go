package automation

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"reeve/internal/agent/spend"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/attention"
)

// Fire records an occasion that passes the filter, inside Change. It returns the zero Firing
// for one that does not, and the earlier firing for one that has come before.
func (a *Automation) Fire(tx *store.Tx, o Occasion) (f Firing, isNew bool, err error) {
	if o.Data = tx.MaskJSON(o.Data); !o.ByHand && o.Refused == "" && o.Fields().Unmatched(a.If) != "" {
		return f, false, nil
	}
	if f, err = a.FiredFor(tx.Reader, o.Key); err != nil || f.ID != "" {
		return f, false, err
	}
	f = Firing{ID: store.NewID(), Automation: a.ID, Occasion: o, State: Queued, Created: tx.Now}
	if a.Do.Triage != nil && o.Refused == "" {
		if isNew, err := a.countFailure(tx, &f); !isNew || err != nil {
			return Firing{}, false, err
		}
	}
	// An error that has been counted must not be brought again.
	if f.Reason, err = a.admit(tx, o); errors.Is(err, hint.TooMany) && f.Failure != "" {
		f.Reason = err.Error()
	} else if err != nil {
		return f, false, err
	}
	if f.Reason != "" {
		f.State, f.Ended = Skipped, tx.Now
	}
	f.Summary = text.Shorten(text.Line(tx.Mask(f.Summary)), 200)
	f.Number, err = store.One(tx.Reader, store.Column[int64], `SELECT coalesce(max(number), 0) + 1 FROM firings WHERE tenant = $1 AND automation = $2`, a.ID)
	return f, true, cmp.Or(err, f.announce(tx))
}

// admit says why an occasion is skipped, or is "" and has made room for it in the queue.
func (a *Automation) admit(tx *store.Tx, o Occasion) (string, error) {
	running, errRunning := a.underWay(tx)
	queued, errQueued := store.One(tx.Reader, store.Column[int], `SELECT count(*) FROM firings WHERE tenant = $1 AND automation = $2 AND state = $3`, a.ID, Queued)
	spent, err := a.spent(tx.Reader, tx.Now)
	switch overlap := a.InForce().Overlap; {
	case cmp.Or(errRunning, errQueued, err) != nil:
		return "", cmp.Or(errRunning, errQueued, err)
	case o.Refused != "":
		return o.Refused, nil
	case !a.Active() && !o.ByHand:
		return "the automation was " + a.State(), nil
	case o.Depth >= MaxDepth:
		return fmt.Sprintf("%d firings in a row have led to it", o.Depth), nil
	// Another time will come. Any other occasion waits for the next day.
	case spent != "" && a.On.IsSchedule() && a.On.At == "" && !o.ByHand:
		return spent, nil
	case overlap == Skip && running+queued > 0 && !o.Late:
		return "the one before it had not ended", nil
	case overlap == Replace:
		return "", a.dropQueued(tx, "a later one took its place")
	case queued >= maxQueued:
		return "", hint.With(hint.TooMany.Refusef("%d firings of %s wait already", queued, a.Name), "Raise its daily caps, or narrow its trigger.")
	}
	return "", nil
}

func (a *Automation) dropQueued(tx *store.Tx, why string) error {
	queued, err := a.Firings(tx.Reader, Queued, maxQueued)
	for _, f := range queued {
		f.State, f.Reason, f.Ended = Skipped, why, tx.Now
		err = cmp.Or(err, f.announce(tx))
	}
	return err
}

// ready returns the firing that starts next, and from when. That is zero while it waits for
// another to end, or for a person.
func (a Automation) ready(r store.Reader, now time.Time) (f Firing, from time.Time, err error) {
	queued, errQueued := a.Firings(r, Queued, 1)
	running, errRunning := a.Firings(r, Running, 1)
	if err = cmp.Or(errQueued, errRunning); err != nil || len(queued) == 0 {
		return f, from, err
	}
	spent, err := a.spent(r, now)
	if f = queued[0]; spent != "" || !a.Active() {
		if f, err = a.firstByHand(r); f.ID == "" && a.Active() {
			year, month, day := now.Local().Date()
			return queued[0], time.Date(year, month, day+1, 0, 0, 0, 0, time.Local), err
		}
	}
	if overlap := a.InForce().Overlap; f.ID == "" || a.Problem != "" || len(running) > 0 && (overlap == Skip || overlap == Queue) {
		return f, from, err
	}
	return f, cmp.Or(f.Retry, f.Created), err
}

func (a Automation) firstByHand(r store.Reader) (Firing, error) {
	return store.Optional(store.One(r, store.JSON[Firing], selectFirings+`AND automation = $2 AND state = $3 AND by_hand ORDER BY number LIMIT 1`, a.ID, Queued))
}

// Ready returns the firing that is to start now, or the zero Firing.
func (a Automation) Ready(r store.Reader, now time.Time) (Firing, error) {
	f, from, err := a.ready(r, now)
	if from.IsZero() || from.After(now) {
		return Firing{}, err
	}
	return f, err
}

// Start has start make a firing's work, inside Change, if that firing is still the one to start.
// It first has cancel stop those whose place it takes.
func (a *Automation) Start(tx *store.Tx, id string, cancel func(Made) error, start func() (Made, error)) error {
	f, err := a.Ready(tx.Reader, tx.Now)
	if err != nil || f.ID != id {
		return err
	}
	if a.InForce().Overlap == Replace {
		running, err := a.Firings(tx.Reader, Running, maxQueued)
		for _, old := range running {
			err = cmp.Or(err, a.end(tx, old, Cancelled, "a later one took its place"), cancel(old.Made))
		}
		if err != nil {
			return err
		}
	}
	if f.Made, err = start(); err != nil {
		return err
	}
	f.State, f.Reason, f.Started, f.Retry = Running, "", tx.Now, time.Time{}
	return cmp.Or(f.announce(tx), enlist(tx, cmp.Or(f.Task, f.Session), f.ID))
}

// Superfluous is why a firing need not start.
type Superfluous string

func (s Superfluous) Error() string { return string(s) }

// Stumble notes that a firing could not start, inside Change. What may pass is tried again.
func (a *Automation) Stumble(tx *store.Tx, id string, why error) error {
	f, err := FindFiring(tx.Reader, id)
	if err != nil || f.State != Queued {
		return err
	}
	f.Reason = hint.Lines(why)
	if _, superfluous := errors.AsType[Superfluous](why); superfluous {
		return a.end(tx, f, Skipped, f.Reason)
	}
	if f.Starts++; hint.IsInvalid(why) || f.Starts >= maxStarts {
		return a.end(tx, f, Failed, f.Reason)
	}
	f.Retry = tx.Now.Add(5 * time.Second << (2 * (f.Starts - 1)))
	return f.announce(tx)
}

// Again queues a firing once more, as a person's wish, inside Change.
func (a *Automation) Again(tx *store.Tx, id string) error {
	f, err := FindFiring(tx.Reader, id)
	switch {
	case err != nil:
		return err
	case a.Removed:
		return hint.Conflict.Refusef("%s has been removed", a.Name)
	case a.Ask != "":
		return hint.Conflict.Refusef("%s is a draft", a.Name)
	case f.State != Failed && f.State != Skipped:
		return hint.Conflict.Refusef("the firing %s is %s", f.ID, f.State)
	case f.Task != "":
		return hint.With(hint.Conflict.Refusef("the firing %s has made the task %s", f.ID, f.Task), "Go on with that: reeve task retry %s", f.Task)
	case f.Data == nil:
		return hint.With(hint.Conflict.Refusef("the firing %s has no occasion to run for", f.ID), "Make a new one: reeve automation run %s", a.Name)
	}
	f.State, f.ByHand, f.Reason, f.Starts, f.Retry, f.Ended, f.Made = Queued, true, "", 0, time.Time{}, time.Time{}, Made{}
	return f.announce(tx)
}

// end records how a firing came out, and pauses an automation that keeps failing.
func (a *Automation) end(tx *store.Tx, f Firing, state State, reason string) error {
	if f.State, f.Reason, f.Ended = state, reason, tx.Now; state == Succeeded {
		if a.Failures = 0; len(f.Data) > maxKept {
			f.Data = nil
		}
	}
	if err := cmp.Or(f.announce(tx), discharge(tx, f)); err != nil || state != Failed {
		return err
	}
	// The end of the day's money is no fault to pause for.
	if strings.Contains(reason, a.dayCap()) {
		a.Spent = spend.Day(tx.Now)
	} else if a.Failures++; a.Failures >= a.InForce().PauseAfter && a.Active() {
		a.Paused = fmt.Sprintf("%s in a row failed, the last with: %s", text.Count(a.Failures, "firing"), text.Shorten(text.Line(f.Reason), 200))
	}
	// A task, and a person's session, speak for themselves.
	if f.Task != "" || f.Message != "" {
		return nil
	}
	return a.notice("firing", attention.Failure, "It failed: "+f.Reason).Post(tx, Stream)
}
