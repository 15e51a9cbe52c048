package acp

import (
	"context"
	"errors"
	"slices"

	sdk "github.com/coder/acp-go-sdk"

	"reeve/internal/agent/extend"
	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/work/verify"
)

// A thread is a session that the editor has open.
type thread struct {
	agent  *agent
	editor sdk.ClientCapabilities
	id     sdk.SessionId
	// cwd is the folder as the editor spells it, and dir its real path.
	cwd, dir string
	servers  []extend.Server
	view     *view
	// turn is full while a prompt runs.
	turn  chan struct{}
	ended context.Context
	end   context.CancelFunc
}

// send fails only once the editor is gone, which cancels the run anyway.
func (t *thread) send(update sdk.SessionUpdate) {
	_ = t.agent.conn.SessionUpdate(context.Background(), sdk.SessionNotification{SessionId: t.id, Update: update})
}

func (t *thread) name() op.SessionID { return op.SessionID{ID: string(t.id)} }

func (t *thread) close() {
	t.end()
	t.turn <- struct{}{}
	<-t.turn
}

// replay shows the whole ledger.
func (t *thread) replay(ctx context.Context, window int) error {
	past := newView(t)
	past.replaying = true
	past.begin(ctx, session.NoUsage(), window)
	for in := (op.EventsInput{SessionID: t.name()}); ; {
		page, err := op.ListEvents().Call(ctx, t.agent.node, in)
		for _, e := range page.Items {
			past.Event(e)
		}
		if in.Cursor = page.Next; err != nil || in.Cursor == "" {
			return err
		}
	}
}

// Cancel has nothing to do, since the SDK ends the prompt's context.
func (*agent) Cancel(context.Context, sdk.CancelNotification) error { return nil }

// Prompt runs a prompt to its end. A second one cancels the first, and waits for it.
func (a *agent) Prompt(ctx context.Context, in sdk.PromptRequest) (sdk.PromptResponse, error) {
	return handle(ctx, a, func(ctx context.Context) (out sdk.PromptResponse, err error) {
		t, err := a.thread(in.SessionId)
		if err != nil {
			return out, err
		}
		t.turn <- struct{}{}
		defer func() { <-t.turn }()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(t.ended, cancel)()
		if ctx.Err() == nil && t.ended.Err() == nil {
			out, err = t.prompt(ctx, in.Prompt)
		}
		if ctx.Err() != nil || t.ended.Err() != nil {
			out.StopReason, err = sdk.StopReasonCancelled, nil
		}
		return out, err
	})
}

func (t *thread) prompt(ctx context.Context, blocks []sdk.ContentBlock) (sdk.PromptResponse, error) {
	if c, argument, ok := commandIn(blocks); ok {
		return c.run(t, ctx, argument)
	}
	words, attachments, err := t.compose(ctx, blocks)
	if err != nil {
		return sdk.PromptResponse{}, err
	}
	return t.work(ctx, words, attachments)
}

// work runs until a run ends for another reason than a change of options.
func (t *thread) work(ctx context.Context, words string, attachments []op.Attachment) (sdk.PromptResponse, error) {
	for {
		result, err := t.run(ctx, op.RunInput{Session: string(t.id), Prompt: words, Attachments: attachments})
		switch {
		case err != nil:
			return sdk.PromptResponse{}, err
		case result.Repeated:
			t.view.tell("There is nothing to go on with.")
		case forNewOptions(result.RunEnded) && ctx.Err() == nil:
			words, attachments = "", nil
			continue
		}
		return responseTo(result.RunEnded)
	}
}

func (t *thread) run(ctx context.Context, in op.RunInput) (op.RunResult, error) {
	node, given := t.agent.node, t.agent.Defaults
	s, errShow := op.ShowSession().Call(ctx, node, t.name())
	choices, err := op.SessionChoices().Call(ctx, node, t.name())
	if err = errors.Join(errShow, err); err != nil {
		return op.RunResult{}, err
	}
	if choices.NoKey != nil {
		return op.RunResult{}, signInError(choices.NoKey)
	}
	ctx, stop := t.view.begin(ctx, s.Usage, choices.Window)
	defer stop(nil)
	in.Allow, in.Ask, in.Deny = given.Allow, given.Ask, given.Deny
	in.Listener, in.Editor = t.view, t.lent(ctx)
	if given.OnAsk == "" {
		in.Prompter = t.ask
	}
	return op.Run().Call(ctx, node, in)
}

// responseTo ends a prompt. The protocol has no word for unverified work, so
// attempts that are spent count as the limit that they are.
func responseTo(r verify.RunEnded) (sdk.PromptResponse, error) {
	out := sdk.PromptResponse{StopReason: sdk.StopReasonEndTurn}
	_ = out.Meta.Set("reeve", map[string]string{"outcome": string(r.Outcome), "branch": r.Branch}) // Strings always encode.
	switch {
	case r.Outcome == session.Failed:
		return out, hint.With(errors.New(r.Reason), "%s", r.Hint)
	case r.Outcome == session.Aborted, r.Outcome == session.Interrupted:
		out.StopReason = sdk.StopReasonCancelled
	case r.Outcome == session.Limit, r.Outcome == session.Unverified && !allPassed(r.Checks):
		out.StopReason = sdk.StopReasonMaxTurnRequests
	}
	return out, nil
}

func allPassed(checks []verify.Result) bool {
	return !slices.ContainsFunc(checks, func(c verify.Result) bool { return !c.Passed })
}
