package session

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

// FromRewind is the source of a message that tells the agent which files were put back.
const FromRewind Source = "rewind"

// Rewound says that a person has taken something back: the turns from one on, a hunk,
// or an earlier rewind. It is recorded before any file is touched.
type Rewound struct {
	// One of Turn, Hunk and Undoes is set. The last is the seq of a Rewound.
	Turn   int    `json:"turn,omitempty"`
	Hunk   string `json:"hunk,omitempty"`
	Undoes int64  `json:"undoes,omitempty"`
	// Since is the seq of the first event that it takes back, if it is not of a hunk.
	Since        int64 `json:"since,omitempty"`
	Conversation bool  `json:"conversation,omitempty"`
	// Files counts the paths that it writes, and Plan names what they are to hold.
	Files int    `json:"files,omitempty"`
	Plan  string `json:"plan,omitempty"`
	// Skipped is all that the conversation leaves out from here on, also by earlier rewinds.
	Skipped Skipped `json:"skipped,omitempty"`
	By      string  `json:"by"`
}

func (Rewound) EventType() string { return "session.rewound" }

// Summary says in a sentence what was taken back.
func (w Rewound) Summary() string {
	var parts []string
	if w.Conversation {
		parts = append(parts, "the conversation")
	}
	if w.Files > 0 || !w.Conversation {
		parts = append(parts, text.Count(w.Files, "path"))
	}
	switch what := strings.Join(parts, " and "); {
	case w.Hunk != "":
		return fmt.Sprintf("Hunk %s was reverted by %s.", w.Hunk, w.By)
	case w.Undoes > 0:
		return fmt.Sprintf("The rewind before this was undone by %s: %s.", w.By, what)
	default:
		return fmt.Sprintf("Rewound to before turn %d by %s: %s.", w.Turn, w.By, what)
	}
}

// Skipped lists stretches of a ledger, each by its first and last seq.
type Skipped [][2]int64

// Has reports whether an event is in one of the stretches.
func (s Skipped) Has(seq int64) bool {
	return slices.ContainsFunc(s, func(stretch [2]int64) bool { return stretch[0] <= seq && seq <= stretch[1] })
}

// ReplayKept is store.Reader.Replay, less the turns that have been rewound. Whoever
// wants what the agent knows reads by it; costs and evidence are read from the whole ledger.
func ReplayKept(r store.Reader, id string, after int64, handle store.Handler) (int64, error) {
	last, _, err := store.Last[Rewound](r, id)
	if err != nil {
		return after, err
	}
	return r.Replay(id, after, func(e store.Event) error {
		if last.Skipped.Has(e.Seq) {
			return nil
		}
		return handle(e)
	})
}

// Replay gives a driver the conversation as it stands.
func (h host) Replay(ctx context.Context, after int64, handle store.Handler) (int64, error) {
	return ReplayKept(h.Read(ctx), h.ID, after, handle)
}

// LastKept is store.Last, less the turns that have been rewound.
func LastKept[P store.Payload](r store.Reader, id string) (last P, seq int64, err error) {
	rewound, _, errRewound := store.Last[Rewound](r, id)
	last, seq, err = store.Last[P](r, id)
	if err = cmp.Or(errRewound, err); err != nil || !rewound.Skipped.Has(seq) {
		return last, seq, err
	}
	last, seq = *new(P), 0
	_, err = ReplayKept(r, id, 0, store.Try(func(e store.Event, p P) error {
		last, seq = p, e.Seq
		return nil
	}))
	return last, seq, err
}
