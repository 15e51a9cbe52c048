package rewind

import (
	"cmp"
	"slices"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

// A Turn is a point that a session can go back to.
type Turn struct {
	Turn    int       `json:"turn"`
	Started time.Time `json:"started"`
	// Prompt is the first line of what it was told.
	Prompt  string `json:"prompt"`
	Rewound bool   `json:"rewound,omitempty" doc:"the conversation leaves it out"`

	// Seq is that of its first event, and Skipped what the conversation left out then.
	Seq     int64           `json:"-"`
	Skipped session.Skipped `json:"-"`
	// Tree is the snapshot of the files as it found them, if there is one.
	Tree string `json:"-"`
}

// A Past is a session's turns, and its rewinds.
type Past struct {
	Turns []Turn
	// Tree is the latest snapshot, if there is one.
	Tree string
	// Last is the latest rewind, at LastSeq, and Head the seq of the latest event.
	Last          session.Rewound
	LastSeq, Head int64

	session string
	// beforeLast is what the conversation left out before Last.
	beforeLast session.Skipped
}

// ReadPast reads a session's.
func ReadPast(r store.Reader, sessionID string) (p Past, err error) {
	p.session = sessionID
	var next Turn // as far as messages before its start tell
	running, seen := false, 0
	p.Head, err = r.Replay(sessionID, 0, store.Each(
		store.Try(func(e store.Event, m session.UserMessage) error {
			t := &next
			if running {
				t = &p.Turns[len(p.Turns)-1]
			}
			if m.Source != session.FromRewind {
				t.Seq = cmp.Or(t.Seq, e.Seq)
			}
			if m.Source.Prompts() || m.Source == session.FromVerifier {
				t.Prompt = cmp.Or(t.Prompt, session.Title(m.Text))
			}
			return nil
		}),
		store.Try(func(e store.Event, t session.TurnStarted) error {
			p.Turns = append(p.Turns, Turn{Turn: t.Turn, Started: e.Time, Prompt: next.Prompt, Seq: cmp.Or(next.Seq, e.Seq), Skipped: p.Last.Skipped, Tree: p.Tree})
			next, running = Turn{}, true
			return nil
		}),
		store.On(func(session.TurnEnded) { running = false }),
		store.On(func(t Taken) {
			// A turn's own first snapshot takes the place of the one before it.
			if p.Tree = t.Tree; running && seen < len(p.Turns) {
				seen = len(p.Turns)
				p.Turns[seen-1].Tree = t.Tree
			}
		}),
		store.Try(func(e store.Event, w session.Rewound) error {
			p.beforeLast, p.Last, p.LastSeq, next = p.Last.Skipped, w, e.Seq, Turn{}
			return nil
		}),
	))
	for i := range p.Turns {
		p.Turns[i].Rewound = p.Last.Skipped.Has(p.Turns[i].Seq)
	}
	return p, err
}

// Before returns the event that takes the session back to before a turn, less its files.
func (p Past) Before(turn int, conversation bool) (session.Rewound, error) {
	i := slices.IndexFunc(p.Turns, func(t Turn) bool { return t.Turn == turn })
	if i < 0 {
		return session.Rewound{}, hint.With(hint.Invalidf("session %s has had %s, and there is no turn %d", p.session, text.Count(len(p.Turns), "turn"), turn),
			"List them with: reeve session turns %s", p.session)
	}
	return p.back(session.Rewound{Turn: turn, Since: p.Turns[i].Seq, Conversation: conversation}, p.Turns[i].Skipped), nil
}

// Undo returns the event that takes back the latest rewind, less its files.
func (p Past) Undo() (session.Rewound, error) {
	if p.LastSeq == 0 {
		return session.Rewound{}, hint.Conflict.Refusef("session %s has no rewind to undo", p.session)
	}
	return p.back(session.Rewound{Undoes: p.LastSeq, Since: p.LastSeq, Conversation: p.Last.Conversation}, p.beforeLast), nil
}

// back has the conversation, if that is wanted, be what it was when it left out then.
func (p Past) back(w session.Rewound, then session.Skipped) session.Rewound {
	if w.Skipped = p.Last.Skipped; w.Conversation {
		w.Skipped = append(slices.Clone(then), [2]int64{w.Since, p.Head})
	}
	return w
}
