package verify

import (
	"slices"

	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
)

// After returns what is left of a result once some of its work has been taken back.
func (e RunEnded) After(w session.Rewound) RunEnded {
	if w.Conversation {
		if e.Answer = ""; e.Outcome == session.NeedsPerson {
			e.Outcome, e.Reason, e.Hint = session.Aborted, "the conversation was rewound", ""
		}
	}
	if w.Files == 0 {
		return e
	}
	if e.Outcome == session.Verified {
		e.Outcome, e.Reason = session.Unverified, "the files were rewound after the checks passed"
	}
	e.Checks, e.Work, e.Tree, e.Commit = slices.Clone(e.Checks), Work{}, "", ""
	for i := range e.Checks {
		e.Checks[i].Stale = true
	}
	e.Judgements = slices.Clone(e.Judgements)
	for i := range e.Judgements {
		e.Judgements[i].Stale = true
	}
	return e
}

func (p *Progress) onRewound(w session.Rewound) {
	if p.Ended != nil {
		p.Ended = new(p.Ended.After(w))
	}
	if p.judged = nil; w.Conversation {
		p.answer = ""
	}
	// The files are now older than that baseline.
	if w.Files > 0 && w.Since > 0 && p.baseline != nil && p.baseline.seq > w.Since {
		p.baseline = nil
	}
}

// ForgetTold has an agent told its criteria again, as a rewind may have taken them from it.
func ForgetTold(tx *store.Tx, sessionID string) error {
	return tx.Exec(`DELETE FROM requests WHERE tenant = $1 AND scope = 'verify ' || $2`, sessionID)
}
