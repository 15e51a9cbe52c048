package op

import (
	"context"

	"reeve/internal/agent/callback"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

func callbackOps() []Operation { return []Operation{ShowCall(), AnswerCall()} }

// addCallerTools offers the built-in agent the tools that run in the caller's program.
func (o outfitter) addCallerTools(_ context.Context, k *kit) error {
	if len(o.CallerTools) > 0 && o.client == nil {
		o.run.Notes = append(o.run.Notes, "The caller's tools are left out: only Reeve's own agent gets them.")
		return nil
	}
	extras, err := callback.Offer(o.CallerTools, o.runner, o.mcpPlanning)
	k.Extra = append(k.Extra, extras...)
	return err
}

// CallID names one call of a caller's tool.
type CallID struct {
	SessionID
	Seq int64 `json:"seq" required:"true" value:"N" doc:"the seq of its caller.called event"`
}

// ShowCall says whether a call still waits, so that one who reads an old event need not run it again.
func ShowCall() Op[CallID, callback.CallerCall] {
	return define((*Node).showCall, Spec{
		Name: "session call", Summary: "Show a call of a tool that the caller supplies", Route: "GET /v1/sessions/{id}/calls/{seq}", Scope: access.Read,
	})
}

func (n *Node) showCall(ctx context.Context, in CallID) (callback.CallerCall, error) {
	s, err := session.Find(n.Store.Read(ctx), in.ID)
	if err != nil {
		return callback.CallerCall{}, err
	}
	return callback.Find(n.Store.Read(ctx), s.ID, in.Seq)
}

// CallResultInput is what came of a call.
type CallResultInput struct {
	CallID
	Text    string `json:"text" audit:"-" value:"TEXT" doc:"the result, for the model; at most 1 MiB"`
	IsError bool   `json:"is_error,omitempty" doc:"the tool failed, and the text says why"`
	Once
}

// AnswerCall hands a result to the turn that waits for it, in whichever process that runs.
func AnswerCall() Op[CallResultInput, callback.CallerCall] {
	return define((*Node).answerCall, Spec{
		Name: "session result", Summary: "Give the result of a tool that the caller supplies", Route: "POST /v1/sessions/{id}/calls/{seq}/result", Scope: access.Run,
	})
}

func (n *Node) answerCall(ctx context.Context, in CallResultInput) (c callback.CallerCall, err error) {
	if len(in.Text) > callback.MaxResult {
		return c, hint.TooLarge.Refusef("the result is longer than %d MiB", callback.MaxResult>>20)
	}
	s, err := session.Find(n.Store.Read(ctx), in.ID)
	if err != nil {
		return c, err
	}
	if err := notFromWithin(ctx, s.ID); err != nil {
		return c, err
	}
	_, err = n.create(ctx, in.Once, s.ID, func(tx *store.Tx) (string, error) {
		return s.ID, callback.Answer(tx, s.ID, in.Seq, in.Text, in.IsError)
	})
	if err != nil {
		return c, err
	}
	return callback.Find(n.Store.Read(ctx), s.ID, in.Seq)
}
