package op

import (
	"errors"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
	"reeve/internal/work/verify"
)

// A standing is where a session's work stands, as far as a few lookups tell.
type standing struct {
	run            verify.RunStarted
	result         verify.RunEnded
	started, ended int64 // the seqs of those two
	asks           []ask.Ask
	queued         int
	// rewound is the latest rewind since that result, if any.
	rewound *session.Rewound
	// overruled is set if the run was told to go on while a cancel was ending it.
	overruled bool
}

func standingOf(r store.Reader, sessionID string) (s standing, err error) {
	var errs [6]error
	s.run, s.started, errs[0] = store.Last[verify.RunStarted](r, sessionID)
	s.result, s.ended, errs[1] = store.Last[verify.RunEnded](r, sessionID)
	s.asks, errs[2] = ask.ListOpen(r, sessionID, store.Place{}, MaxPage)
	s.queued, errs[3] = session.CountInbox(r, sessionID, "")
	errs[4] = s.followRewinds(r, sessionID)
	if !s.open() && s.result.Outcome == session.Aborted {
		_, cancelled, errCancel := store.Last[session.CancelRequested](r, sessionID)
		_, resumed, errResume := store.Last[session.ResumeRequested](r, sessionID)
		s.overruled, errs[5] = s.started < cancelled && cancelled < resumed && resumed < s.ended, errors.Join(errCancel, errResume)
	}
	return s, errors.Join(errs[:]...)
}

// followRewinds takes from the result what no longer holds.
func (s *standing) followRewinds(r store.Reader, sessionID string) error {
	if _, seq, err := store.Last[session.Rewound](r, sessionID); err != nil || seq <= s.ended {
		return err
	}
	_, err := r.Replay(sessionID, s.ended, store.On(func(w session.Rewound) { s.result, s.rewound = s.result.After(w), &w }))
	return err
}

// open reports whether a run has started and not ended. Its process may be dead.
func (s standing) open() bool { return s.started > s.ended }

// unparked reports whether the run stopped for asks that have all been answered.
func (s standing) unparked() bool {
	return !s.open() && s.result.Outcome == session.NeedsPerson && len(s.asks) == 0
}

// due returns from when a worker has something to do, or the zero time.
func (s standing) due(now time.Time) time.Time {
	switch {
	case !s.open() && !s.result.ResumeAt.IsZero():
		return s.result.ResumeAt
	case s.queued > 0, s.run.Served && (s.open() || s.unparked() || s.overruled || s.result.Outcome == session.Interrupted):
		return now
	}
	return time.Time{}
}

// reviewDue lets a session off that workers have nothing more to do for, for now.
func reviewDue(tx *store.Tx, sessionID string) error {
	s, err := session.Find(tx.Reader, sessionID)
	if err != nil || s.Due.IsZero() {
		return err
	}
	stands, err := standingOf(tx.Reader, sessionID)
	if err != nil {
		return err
	}
	return session.SetDue(tx, sessionID, stands.due(tx.Now))
}

// dueFold makes a session idle in the very transaction that ends its last run.
func dueFold(tx *store.Tx, e store.Event) error {
	if e.Type != (verify.RunEnded{}).EventType() {
		return nil
	}
	return reviewDue(tx, e.Stream)
}
