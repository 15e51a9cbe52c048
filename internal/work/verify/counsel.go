package verify

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
)

// Aids are what a run needs beside its agent. Each is needed only by a run that asks for it.
type Aids struct {
	// Consult has a fresh session, which can only read, answer a question at the run's expense.
	// Called again for the same session, it goes on with that, or returns how it ended.
	Consult func(context.Context, Consultation) (RunEnded, error)
	// Vet says what is wrong with an output that fits its schema.
	Vet func(context.Context, json.RawMessage) error
	// Keep, if set, stores the files where other machines can get them, with the objects that named gives the ids of.
	Keep func(ctx context.Context, named any) error
	// Request is what the work is for, if the session's messages may not say so.
	Request string
}

// A Consultation is a question for a mind other than the agent's.
type Consultation struct {
	Session string
	// Role names it to people, and Instructions are that role's.
	Role, Instructions string
	Model              string
	Question           string
	// Schema, if set, is that of the answer, which Vet then sees.
	Schema string
	Vet    func(context.Context, json.RawMessage) error
}

// Consulted says that a judge or the strategist has been set to work.
type Consulted struct {
	Role    string `json:"role"`
	Model   string `json:"model"`
	Session string `json:"session"`
}

func (Consulted) EventType() string { return "run.consulted" }

// consult puts a question once for each key, so that neither a crash nor the same work
// handed in again buys a second opinion. An error means that the run must stop.
func (p *prover) consult(ctx context.Context, c *Consultation, key ...any) (ended RunEnded, err error) {
	scope, name := "consult "+p.ID, fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %#v", c.Role, c.Model, key)))
	err = p.write(ctx, func(tx *store.Tx) error {
		earlier, err := tx.Request(scope, name)
		if c.Session = earlier.Made; err != nil || c.Session != "" {
			return err
		}
		c.Session = store.NewID()
		if _, err := tx.Claim(scope, name, store.Request{Made: c.Session}); err != nil {
			return err
		}
		return tx.Append(p.ID, Consulted{c.Role, c.Model, c.Session})
	})
	if err != nil {
		return ended, err
	}
	ended, err = p.aids.Consult(ctx, *c)
	switch {
	case ctx.Err() != nil:
		return ended, context.Cause(ctx)
	case err != nil:
		ended.Outcome, ended.Reason = session.Ending(ctx, err)
	case ended.Outcome == session.NeedsPerson, ended.Outcome == session.Interrupted:
		return ended, &session.Halt{Outcome: ended.Outcome, Reason: ended.Reason}
	}
	return ended, p.catchUp(ctx)
}
