package tui

import (
	"slices"
	"time"

	"reeve/internal/op"
)

// An errand is something slow that the person has asked for beside the agent's work.
type errand struct {
	doing string
	since time.Time
}

// errand shows that something slow is under way, until done is called.
func (a *app) errand(doing string) (done func()) {
	t, e := a.talk, &errand{doing, time.Now()}
	t.errands = append(t.errands, e)
	return func() { t.errands = slices.DeleteFunc(t.errands, func(other *errand) bool { return other == e }) }
}

// slowly is call, with a sign of life.
func slowly[In, Out any](a *app, doing string, o op.Op[In, Out], in In, then func(Out)) {
	done := a.errand(doing)
	a.beside(attempt(a, o, in, func(out Out, err error) {
		done()
		orFail(a, then)(out, err)
	}))
}
