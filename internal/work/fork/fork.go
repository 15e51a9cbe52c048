// Package fork gives a new session the conversation of another, up to a turn.
// Only what the agent saw is copied: no run, check, ask or receipt, so nothing is
// proved, allowed or paid for twice. The parent is never changed.
package fork

import (
	"cmp"
	"slices"

	"reeve/internal/agent/session"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/rewind"
	"reeve/internal/work/verify"
)

// Forked is the event that follows the copied ones.
type Forked struct {
	From string `json:"from"`
	// Turn is the first turn that was not copied.
	Turn int `json:"turn"`
	// Starts is empty unless the parent had a private checkout.
	Starts []Start `json:"starts,omitempty"`
	// Files, if set, is the snapshot that the fork's checkout then becomes.
	Files string `json:"files,omitempty"`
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
	// skipped is what had been rewound by then.
	skipped session.Skipped
}

// Before finds the point before a turn, or with 0 after the last finished one.
func Before(r store.Reader, parent string, turn int) (Point, error) {
	p := Point{Forked: Forked{From: parent}}
	var finished int
	var inherited Forked
	past, errPast := rewind.ReadPast(r, parent)
	_, err := r.Replay(parent, 0, store.Each(
		store.On(func(t session.TurnEnded) { finished = t.Turn }),
		store.On(func(f Forked) { inherited, p.Starts = f, f.Starts }),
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
	if err = cmp.Or(errPast, err); err != nil {
		return p, err
	}
	if p.Turn = cmp.Or(turn, finished+1); p.Turn < 1 || p.Turn > finished+1 {
		return p, hint.With(hint.Invalidf("session %s has finished %s, so it can't be forked before turn %d", parent, text.Count(finished, "turn"), turn),
			"Give --turn a number from 1 to %d, or leave it out.", finished+1)
	}
	at := rewind.Turn{Seq: past.Head + 1, Skipped: past.Last.Skipped, Tree: past.Tree}
	if i := slices.IndexFunc(past.Turns, func(t rewind.Turn) bool { return t.Turn >= p.Turn }); i >= 0 {
		at = past.Turns[i]
	}
	p.end, p.skipped = at.Seq, at.Skipped
	if p.Starts = slices.DeleteFunc(p.Starts, func(s Start) bool { return s.Turn > p.Turn }); p.Base() != "" {
		if p.Files = at.Tree; p.Turn >= inherited.Turn {
			p.Files = cmp.Or(p.Files, inherited.Files)
		}
	}
	return p, nil
}
