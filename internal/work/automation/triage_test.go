package automation_test

import (
	"strings"
	"testing"
	"time"

	"reeve/internal/platform/store"
	"reeve/internal/work/automation"
	"reeve/internal/work/failure"
)

func TestAnErrorThatFirstCameInAPauseIsTriagedWhenItComesAgain(t *testing.T) {
	onClock(t, "2027-06-01T12:00:00Z", "on: {webhook: S}", func(w *clockwork) {
		report := func(keys ...string) {
			for _, key := range keys {
				w.change(func(tx *store.Tx, a *automation.Automation) error {
					_, _, err := a.Fire(tx, automation.Occasion{Key: key, Data: automation.DataOf([]byte("disk full"))})
					return err
				})
			}
		}
		w.change(func(_ *store.Tx, a *automation.Automation) error {
			a.Do = automation.Action{Triage: &automation.Triage{}}
			a.Pause("me")
			return nil
		})
		report("1", "2")
		time.Sleep(time.Minute)
		w.change(func(tx *store.Tx, a *automation.Automation) error { return a.Resume(tx.Now) })
		report("3", "4")
		w.fired("skipped disk full", "disk full")
	})
}

func TestPythonsErrorsDifferByTheirEnds(t *testing.T) {
	stack := "Traceback (most recent call last):\n" + strings.Repeat("  File \"framework.py\", line 5, in inner\n    return next(request)\n", 20)
	if failure.Fingerprint(stack+"KeyError: 'user'") == failure.Fingerprint(stack+"OSError: disk full") {
		t.Error("two errors under one framework count as one")
	}
}
