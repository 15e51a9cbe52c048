package callback

import (
	"encoding/json"
	"errors"

	"reeve/internal/agent/session"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// Called is the event that asks the caller to run a tool. Its seq names the call.
type Called struct {
	CallID    string          `json:"call_id"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
}

// Answered is the event that holds the caller's result.
type Answered struct {
	CallID  string `json:"call_id"`
	Text    string `json:"text"`
	IsError bool   `json:"is_error,omitempty"`
}

func (Called) EventType() string   { return "caller.called" }
func (Answered) EventType() string { return "caller.answered" }

// A CallerCall is a call of a caller's tool, and where it stands.
type CallerCall struct {
	Called
	Open bool `json:"open" doc:"it still waits for its result"`
}

var errSettled = errors.New("nothing later bears on the call")

// Find returns the call that the event with this seq announced.
func Find(r store.Reader, sessionID string, seq int64) (c CallerCall, err error) {
	closes := func(callID string) { c.Open = c.Open && callID != c.CallID }
	fold := store.Each(
		store.Try(func(e store.Event, called Called) error {
			if e.Seq == seq {
				c = CallerCall{called, true}
			}
			return nil
		}),
		store.On(func(a Answered) { closes(a.CallID) }),
		store.On(func(f session.ToolFinished) { closes(f.CallID) }),
	)
	_, err = r.Replay(sessionID, max(seq, 1)-1, func(e store.Event) error {
		if err := fold(e); err != nil || c.Open {
			return err
		}
		return errSettled
	})
	switch {
	case err != nil && !errors.Is(err, errSettled):
		return c, err
	case c.CallID == "":
		return c, hint.With(hint.NotFound.Refusef("event %d of session %s is no call of a caller's tool", seq, sessionID), "Give the seq of a caller.called event.")
	}
	return c, nil
}

// Answer records the result of a call, which takes the first one only.
func Answer(tx *store.Tx, sessionID string, seq int64, words string, isError bool) error {
	c, err := Find(tx.Reader, sessionID, seq)
	if err != nil {
		return err
	}
	if !c.Open {
		return hint.Conflict.Refusef("call %d has its result already, or waits for one no longer", seq)
	}
	return tx.Append(sessionID, Answered{c.CallID, words, isError})
}
