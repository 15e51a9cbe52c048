package tui

import (
	"time"

	tea "charm.land/bubbletea/v2"

	"reeve/internal/op"
	"reeve/internal/platform/store"
)

// A step is what the loop is to do once some work beside it is over. Only steps and keys touch the app's state.
type step func()

// beside does work away from the loop. Bubble Tea owns the goroutine, and restores the terminal if that panics.
func (a *app) beside(work func() step) {
	a.cmds = append(a.cmds, func() tea.Msg {
		if next := work(); next != nil {
			return next
		}
		return nil
	})
}

func (a *app) after(wait time.Duration, next step) {
	a.cmds = append(a.cmds, tea.Tick(wait, func(time.Time) tea.Msg { return next }))
}

// attempt returns the work of calling an operation, whose step hands on what came of it.
func attempt[In, Out any](a *app, o op.Op[In, Out], in In, then func(Out, error)) func() step {
	return func() step {
		out, err := o.Call(a.ctx, a.node, in)
		return func() { then(out, err) }
	}
}

// orFail shows an error, and goes on only without one.
func orFail[Out any](a *app, then func(Out)) func(Out, error) {
	return func(out Out, err error) {
		if err != nil {
			a.fail(err)
		} else if then != nil {
			then(out)
		}
	}
}

// call carries out an operation whose order among others does not matter.
func call[In, Out any](a *app, o op.Op[In, Out], in In, then func(Out)) {
	a.beside(attempt(a, o, in, orFail(a, then)))
}

// do carries one out in its turn in the lane.
func do[In, Out any](a *app, o op.Op[In, Out], in In, then func(Out)) {
	a.inTurn(func() func() step { return attempt(a, o, in, orFail(a, then)) })
}

// A lane does what a person has asked for in the order of asking, so that a message
// never overtakes a change of mode. The app does not quit until it is empty.
type lane struct {
	// Each of waiting is called on the loop when its turn comes, and returns its work or nil.
	waiting []func() func() step
	busy    bool
}

func (a *app) inTurn(prepare func() func() step) {
	a.lane.waiting = append(a.lane.waiting, prepare)
	a.advance()
}

// then takes a step once all that was asked for before it is done.
func (a *app) then(next step) {
	a.inTurn(func() func() step {
		next()
		return nil
	})
}

func (a *app) advance() {
	for l := &a.lane; !l.busy && len(l.waiting) > 0 && a.fatal == nil; {
		prepare := l.waiting[0]
		l.waiting, l.busy = l.waiting[1:], true
		var work func() step
		a.ahead(func() { work = prepare() })
		if l.busy = work != nil; l.busy {
			a.beside(func() step {
				next := work()
				return func() {
					a.ahead(next)
					l.busy = false
					a.advance()
				}
			})
		}
	}
}

// ahead puts what a step adds to the lane before what waits there, as it is part of an earlier request.
func (a *app) ahead(next step) {
	later := a.lane.waiting
	a.lane.waiting = nil
	next()
	a.lane.waiting = append(a.lane.waiting, later...)
}

// A refresher reads something again: one read at a time, and once more if it was asked to meanwhile.
type refresher struct{ reading, again bool }

// run calls prepare on the loop for each read's work, and rests between two reads.
func (r *refresher) run(a *app, rest time.Duration, prepare func() func() step) {
	if r.again = r.reading; r.reading {
		return
	}
	r.reading = true
	work := prepare()
	a.beside(func() step {
		next := work()
		return func() {
			next()
			a.after(rest, func() {
				if r.reading = false; r.again {
					r.run(a, rest, prepare)
				}
			})
		}
	})
}

// payload returns what an event holds, if it is a P that can be read.
func payload[P store.Payload](e store.Event) (p P, ok bool) {
	_ = store.On(func(got P) { p, ok = got, true })(e)
	return p, ok
}
