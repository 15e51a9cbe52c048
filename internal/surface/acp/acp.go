// Package acp makes Reeve an agent for editors, by version 1 of the Agent Client
// Protocol. It is a view of the operations: a prompt is a run, an update is an
// event of the ledger, and a permission request is an ask. Work that the checks
// did not pass is never shown as done.
package acp

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"reeve/internal/guard/access"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

// The protocol's error codes.
const (
	codeInvalid  = -32602
	codeInternal = -32603
	codeSignIn   = -32000
	codeNotFound = -32002
)

// Options say how an editor is served.
type Options struct {
	// Defaults are those of each new session. Their rules hold in a loaded one too.
	Defaults op.Options
	Version  string
}

// An agent serves one editor.
type agent struct {
	Options
	node   *op.Node
	caller access.Caller
	conn   *sdk.AgentSideConnection
	out    *output
	// requests counts those under way, which must end before the node is closed.
	requests sync.WaitGroup
	serving  context.Context

	mu      sync.Mutex
	editor  sdk.ClientCapabilities
	threads map[sdk.SessionId]*thread
}

// Serve answers an editor until it goes away or ctx ends. It then cancels what is
// running, and waits for that to be recorded.
func Serve(ctx context.Context, n *op.Node, o Options, in io.Reader, out io.Writer) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	a := &agent{Options: o, node: n, caller: access.From(ctx), out: &output{to: out}, serving: ctx, threads: map[sdk.SessionId]*thread{}}
	a.caller.Name = "an editor"
	lines := newInput(in)
	a.conn = sdk.NewAgentSideConnection(a, a.out, lines)
	// The SDK logs whole lines that it can't parse, and those may hold keys.
	a.conn.SetLogger(slog.New(slog.DiscardHandler))
	close(lines.ready)
	select {
	case <-ctx.Done():
	case <-a.conn.Done():
	}
	a.mu.Lock()
	stop()
	a.mu.Unlock()
	a.requests.Wait()
	for _, t := range a.threads {
		t.close()
	}
}

// handle runs a request as the editor, and words its error for a person.
func handle[Out any](ctx context.Context, a *agent, do func(context.Context) (Out, error)) (out Out, err error) {
	a.mu.Lock()
	if err = a.serving.Err(); err == nil {
		a.requests.Add(1)
		defer a.requests.Done()
	}
	a.mu.Unlock()
	if err != nil {
		return out, err
	}
	ctx, cancel := context.WithCancel(access.With(ctx, a.caller))
	defer cancel()
	defer context.AfterFunc(a.serving, cancel)()
	if out, err = do(ctx); err != nil {
		return out, explain(err)
	}
	return out, nil
}

// explain puts the advice in the message, which is all that editors show.
func explain(err error) error {
	code := codeInternal
	switch {
	case errors.Is(err, hint.Unauthenticated):
		code = codeSignIn
	case errors.Is(err, store.ErrNotFound), errors.Is(err, hint.NotFound):
		code = codeNotFound
	case hint.IsInvalid(err):
		code = codeInvalid
	}
	return sdk.NewRequestError(code, text.Clean(hint.Lines(err)), nil)
}

// Initialize answers any version with the only one that Reeve speaks.
func (a *agent) Initialize(ctx context.Context, in sdk.InitializeRequest) (sdk.InitializeResponse, error) {
	a.mu.Lock()
	a.editor = in.ClientCapabilities
	a.mu.Unlock()
	return handle(ctx, a, func(ctx context.Context) (sdk.InitializeResponse, error) {
		return sdk.InitializeResponse{
			ProtocolVersion: 1,
			AgentInfo:       &sdk.Implementation{Name: "reeve", Title: new("Reeve"), Version: a.Version},
			AuthMethods:     a.signIns(ctx, in.ClientCapabilities.Auth.Terminal),
			AgentCapabilities: sdk.AgentCapabilities{
				LoadSession:        true,
				PromptCapabilities: sdk.PromptCapabilities{Image: true, EmbeddedContext: true},
				McpCapabilities:    sdk.McpCapabilities{Http: true},
				SessionCapabilities: sdk.SessionCapabilities{
					List: &sdk.SessionListCapabilities{}, Resume: &sdk.SessionResumeCapabilities{}, Close: &sdk.SessionCloseCapabilities{},
				},
			},
		}, nil
	})
}

// Logout is not offered.
func (*agent) Logout(context.Context, sdk.LogoutRequest) (sdk.LogoutResponse, error) {
	return sdk.LogoutResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodLogout)
}

// DeleteSession is not offered.
func (*agent) DeleteSession(context.Context, sdk.DeleteSessionRequest) (sdk.DeleteSessionResponse, error) {
	return sdk.DeleteSessionResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodSessionDelete)
}
