// Package fork gives a new session the conversation of another, up to a turn.
// Only what the agent saw is copied: no run, check, ask or receipt, so nothing is
// proved, allowed or paid for twice. The parent is never changed.
package fork

import (
	"cmp"
	"math"
	"slices"

	"reeve/internal/agent/session"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/verify"
)

// Forked is the event that follows the copied ones.
type Forked struct {
	From string `json:"from"`
	// Turn is the first turn that was not copied.
	Turn int `json:"turn"`
	// Starts is empty unless the parent had a private checkout.
	Starts []Start `json:"starts,omitempty"`
}

// A Start is the commit that holds the work delivered before a turn.
type Start struct {
	Turn   int    `json:"turn"`
	Commit string `json:"commit"`
}

func (Forked) EventType() string { return "session.forked" }

// Base is the commit that the fork's checkout starts from, or "" for HEAD.
func (f Forked) Base() string {
	if len(f.Starts) == 0 {
		return ""
	}
	return f.Starts[len(f.Starts)-1].Commit
}

// A Point is a place in a ledger to fork at.
type Point struct {
	Forked
	// Root is the parent's private checkout, if it has run in one.
	Root string
	// end is the seq of the first event that is not copied.
	end int64
}

// Before finds the point before a turn, or with 0 after the last finished one.
func Before(r store.Reader, parent string, turn int) (Point, error) {
	p := Point{Forked: Forked{From: parent}}
	var started []int64 // the seq of each turn's start
	var finished int
	head, err := r.Replay(parent, 0, store.Each(
		store.Try(func(e store.Event, _ session.TurnStarted) error {
			started = append(started, e.Seq)
			return nil
		}),
		store.On(func(session.TurnEnded) { finished = len(started) }),
		store.On(func(f Forked) { p.Starts = f.Starts }),
		store.On(func(run verify.RunStarted) {
			if run.Checkout.Private && p.Root == "" {
				p.Root, p.Starts = run.Checkout.Root, append(p.Starts, Start{finished + 1, run.Checkout.Base})
			}
		}),
		store.On(func(run verify.RunEnded) {
			if run.Commit != "" {
				p.Starts = append(p.Starts, Start{finished + 1, run.Commit})
			}
		}),
	))
	if err != nil {
		return p, err
	}
	if p.Turn = cmp.Or(turn, finished+1); p.Turn < 1 || p.Turn > finished+1 {
		return p, hint.With(hint.Invalidf("session %s has finished %s, so it can't be forked before turn %d", parent, text.Count(finished, "turn"), turn),
			"Give --turn a number from 1 to %d, or leave it out.", finished+1)
	}
	p.end = min(append(started, math.MaxInt64)[p.Turn-1], head+1)
	p.Starts = slices.DeleteFunc(p.Starts, func(s Start) bool { return s.Turn > p.Turn })
	return p, nil
}
