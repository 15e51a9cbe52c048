package board

import (
	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
)

// CanRewind refuses a rewind in a task that is past more work.
func (t *Task) CanRewind() error { return t.takesWork() }

// Rewound takes note of a rewind in one of a task's sessions. Whatever was proved of
// the files is proved again before it can land, also by the tasks that share them.
func Rewound(tx *store.Tx, s session.Session, w session.Rewound) error {
	own, err := Change(tx, s.Task, func(t *Task) error {
		if w.Conversation && w.Turn == 1 && t.Session == s.ID {
			t.Briefed = false
		}
		if w.Files == 0 {
			return t.takesWork()
		}
		t.Proof, t.Wish = nil, nil
		return t.Recheck()
	})
	if err != nil || w.Files == 0 {
		return err
	}
	others, err := InCheckout(tx.Reader, own.Owner())
	for i := 0; i < len(others) && err == nil; i++ {
		if other := others[i]; other.ID != own.ID && other.Proof != nil && other.takesWork() == nil {
			_, err = Change(tx, other.ID, (*Task).Recheck)
		}
	}
	return err
}
