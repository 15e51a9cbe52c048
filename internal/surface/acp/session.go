package acp

import (
	"cmp"
	"context"
	"path/filepath"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"reeve/internal/agent/extend"
	"reeve/internal/op"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
)

const (
	// maxThreads is how many sessions an editor may have open.
	maxThreads = 256
	// A list takes pages of pageSize, and reads at most maxPages for a match.
	pageSize = 50
	maxPages = 100
)

// NewSession makes a session, which is listed from its first prompt on.
func (a *agent) NewSession(ctx context.Context, in sdk.NewSessionRequest) (sdk.NewSessionResponse, error) {
	return handle(ctx, a, func(ctx context.Context) (out sdk.NewSessionResponse, err error) {
		if err := checkSetup(in.Cwd, in.McpServers); err != nil {
			return out, err
		}
		s, err := op.CreateSession().Call(ctx, a.node, op.CreateSessionInput{Dir: in.Cwd, Options: a.Defaults})
		if err != nil {
			return out, err
		}
		choices, err := op.SessionChoices().Call(ctx, a.node, op.SessionID{ID: s.ID})
		if err != nil {
			return out, err
		}
		if choices.NoKey != nil {
			return out, signInError(choices.NoKey)
		}
		t, err := a.open(s, in.Cwd, in.McpServers)
		if err != nil {
			return out, err
		}
		out = sdk.NewSessionResponse{SessionId: t.id, Modes: modesOf(choices), ConfigOptions: optionsOf(choices)}
		return out, a.out.follow(sdk.SessionNotification{SessionId: t.id, Update: t.commandsUpdate(ctx)})
	})
}

// LoadSession replays a session's conversation, wherever it was begun.
func (a *agent) LoadSession(ctx context.Context, in sdk.LoadSessionRequest) (sdk.LoadSessionResponse, error) {
	return handle(ctx, a, func(ctx context.Context) (out sdk.LoadSessionResponse, err error) {
		t, choices, err := a.reopen(ctx, in.SessionId, in.Cwd, in.McpServers)
		if err != nil {
			return out, err
		}
		return sdk.LoadSessionResponse{Modes: modesOf(choices), ConfigOptions: optionsOf(choices)}, t.replay(ctx, choices.Window)
	})
}

// ResumeSession is LoadSession without the replay.
func (a *agent) ResumeSession(ctx context.Context, in sdk.ResumeSessionRequest) (sdk.ResumeSessionResponse, error) {
	return handle(ctx, a, func(ctx context.Context) (sdk.ResumeSessionResponse, error) {
		_, choices, err := a.reopen(ctx, in.SessionId, in.Cwd, in.McpServers)
		return sdk.ResumeSessionResponse{Modes: modesOf(choices), ConfigOptions: optionsOf(choices)}, err
	})
}

func (a *agent) reopen(ctx context.Context, id sdk.SessionId, cwd string, servers []sdk.McpServer) (t *thread, choices op.Choices, err error) {
	if err := checkSetup(cwd, servers); err != nil {
		return nil, choices, err
	}
	s, err := op.ShowSession().Call(ctx, a.node, op.SessionID{ID: string(id)})
	switch {
	case err != nil:
		return nil, choices, err
	case s.ID != string(id):
		return nil, choices, hint.NotFound.Refusef("%q is only the start of a session's id", id)
	case s.Dir != fspath.Real(cwd):
		return nil, choices, hint.With(hint.Invalidf("session %s works in %s, not in %s", id, s.Dir, cwd), "Open that folder, or start a new session.")
	}
	if choices, err = op.SessionChoices().Call(ctx, a.node, op.SessionID{ID: s.ID}); err != nil {
		return nil, choices, err
	}
	if t, err = a.open(s, cwd, servers); err == nil {
		t.send(t.commandsUpdate(ctx))
	}
	return t, choices, err
}

func checkSetup(cwd string, servers []sdk.McpServer) error {
	switch {
	case !filepath.IsAbs(cwd):
		return hint.Invalidf("cwd must be an absolute path, not %.200q", cwd)
	case len(servers) > extend.MaxServers:
		return hint.Invalidf("a session takes at most %d MCP servers", extend.MaxServers)
	}
	return nil
}

// open takes a session up, in place of any thread that it had.
func (a *agent) open(s op.SessionDetail, cwd string, servers []sdk.McpServer) (*thread, error) {
	t := &thread{agent: a, id: sdk.SessionId(s.ID), cwd: filepath.Clean(cwd), dir: s.Dir, turn: make(chan struct{}, 1)}
	t.servers = serversOf(servers)
	t.view = newView(t)
	t.ended, t.end = context.WithCancel(a.serving)
	a.mu.Lock()
	earlier := a.threads[t.id]
	if earlier == nil && len(a.threads) >= maxThreads {
		a.mu.Unlock()
		t.end()
		return nil, hint.With(hint.Invalidf("%d sessions are open", maxThreads), "Close some, or restart the agent.")
	}
	a.threads[t.id], t.editor = t, a.editor
	a.mu.Unlock()
	if earlier != nil {
		earlier.close()
	}
	return t, nil
}

func serversOf(given []sdk.McpServer) (servers []extend.Server) {
	for _, g := range given {
		s := extend.Server{Env: map[string]string{}, Headers: map[string]string{}}
		switch {
		case g.Stdio != nil:
			s.Name, s.Command, s.Args = g.Stdio.Name, g.Stdio.Command, g.Stdio.Args
			for _, variable := range g.Stdio.Env {
				s.Env[variable.Name] = variable.Value
			}
		case g.Http != nil:
			s.Name, s.URL = g.Http.Name, g.Http.Url
			for _, header := range g.Http.Headers {
				s.Headers[header.Name] = header.Value
			}
		case g.Sse != nil:
			s.Name = g.Sse.Name
		}
		servers = append(servers, s)
	}
	return servers
}

func (a *agent) thread(id sdk.SessionId) (*thread, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if t := a.threads[id]; t != nil {
		return t, nil
	}
	return nil, hint.With(hint.NotFound.Refusef("session %.60q is not open", id), "Load it, or start a new one.")
}

// CloseSession cancels a session's prompt, and ends its MCP servers.
func (a *agent) CloseSession(ctx context.Context, in sdk.CloseSessionRequest) (sdk.CloseSessionResponse, error) {
	return handle(ctx, a, func(context.Context) (out sdk.CloseSessionResponse, err error) {
		t, err := a.thread(in.SessionId)
		if err != nil {
			return out, err
		}
		a.mu.Lock()
		delete(a.threads, t.id)
		a.mu.Unlock()
		t.close()
		return out, nil
	})
}

// ListSessions lists the latest first.
func (a *agent) ListSessions(ctx context.Context, in sdk.ListSessionsRequest) (sdk.ListSessionsResponse, error) {
	return handle(ctx, a, func(ctx context.Context) (sdk.ListSessionsResponse, error) {
		out := sdk.ListSessionsResponse{Sessions: []sdk.SessionInfo{}}
		cwd, next := *cmp.Or(in.Cwd, new("")), *cmp.Or(in.Cursor, new(""))
		for range maxPages {
			page, err := op.ListSessions().Call(ctx, a.node, op.SessionsInput{Paging: op.Paging{Limit: pageSize, Cursor: next}})
			if err != nil {
				return out, err
			}
			for _, s := range page.Items {
				if cwd == "" || s.Dir == fspath.Real(cwd) {
					out.Sessions = append(out.Sessions, sdk.SessionInfo{
						SessionId: sdk.SessionId(s.ID), Cwd: cmp.Or(cwd, s.Dir), Title: &s.Title, UpdatedAt: new(s.Updated.UTC().Format(time.RFC3339)),
					})
				}
			}
			if next = page.Next; next == "" || len(out.Sessions) > 0 {
				break
			}
		}
		if next != "" {
			out.NextCursor = &next
		}
		return out, nil
	})
}
