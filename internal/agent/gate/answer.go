package gate

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/store"
)

// Unattended is who answers when nobody can be asked.
const Unattended = "--on-ask deny"

// settle stores an answer, and returns the ask with whichever answer was first.
func settle(ctx context.Context, r *session.Runner, a ask.Ask, answer ask.Answer) (ask.Ask, error) {
	err := r.Write(ctx, func(tx *store.Tx) (err error) {
		a, err = ask.Settle(tx, a.ID, answer)
		return err
	})
	if errors.Is(err, ask.ErrSettled) {
		return a, nil
	}
	return a, err
}

// withdraw closes an ask, if it is open.
func withdraw(ctx context.Context, r *session.Runner, a ask.Ask) error {
	if a.ID == "" || a.Decision != "" {
		return nil
	}
	_, err := settle(ctx, r, a, ask.Answer{Decision: ask.Withdrawn, By: "reeve"})
	return err
}

func withdrawAbout(ctx context.Context, r *session.Runner, callID string) error {
	a, err := ask.Latest(r.Read(ctx), r.ID, callID)
	return errors.Join(err, withdraw(ctx, r, a))
}

// sameAction compares a stored action with a live one. Storing replaces each
// byte that is not UTF-8, as a diff of such a file has.
func sameAction(stored, live rules.Action) bool {
	live.Diff = strings.Map(func(r rune) rune { return r }, live.Diff)
	return stored == live
}

// refusal tells the agent why, so that it does not simply try again.
func refusal(a ask.Ask) error {
	switch {
	case a.By == Unattended:
		return fmt.Errorf("this needs a person's approval (%s), and nobody is there to give it. "+
			"Do what you can without it, and say in your answer what is left", a.Reason)
	case a.Text != "":
		return fmt.Errorf("the person said no: %s", a.Text)
	}
	return errors.New("the person said no. Don't try to reach the same effect another way")
}
