package external

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
)

// A service is a request that Reeve carries out for the agent.
type service struct {
	session.Effect
	request message
	// answer sends the one answer. respond, which Run may set, is that answer once the
	// result is in the ledger.
	answer  func(send func())
	respond func()
}

// perform takes a service through the gate, and leaves its request answered.
func (t *turn) perform(ctx context.Context, s *service) {
	run := s.Run
	s.Run = func(ctx context.Context) tool.Result {
		t.known.serve(s.Action, true)
		return run(ctx)
	}
	s.Refused = func(why error) { s.respond = func() { t.agent.fail(s.request, codeInternal, "Refused: "+why.Error()) } }
	s.respond = func() { t.agent.fail(s.request, codeCancelled, "Request cancelled") }
	t.known.serve(s.Action, false)
	t.do(ctx, ctx, s.Effect)
	s.answer(s.respond)
}

func (t *turn) readFile(ctx context.Context, m message) error {
	var request struct {
		Path        string
		Line, Limit int
	}
	if err := json.Unmarshal(m.Params, &request); err != nil {
		return err
	}
	s := &service{request: m}
	call, err := t.tools.ReadText(request.Path, func(content string, err error) {
		s.respond = func() {
			switch {
			case errors.Is(err, fs.ErrNotExist):
				t.agent.fail(m, codeNotFound, "Resource not found: "+request.Path)
			case err != nil:
				t.agent.fail(m, codeInternal, err.Error())
			default:
				t.agent.reply(m, acp.ReadTextFileResponse{Content: page(content, request.Line, request.Limit)})
			}
		}
	})
	if err != nil {
		return err
	}
	s.Effect, s.answer = t.effect("read", call), t.owe()
	t.reuseLeave(&s.Effect, func(*leave) bool { return true })
	t.start(func() { t.perform(ctx, s) })
	return nil
}

// page returns limit lines from the first, which counts from 1. Zero is no bound.
func page(content string, first, limit int) string {
	if first <= 1 && limit <= 0 {
		return content
	}
	var b strings.Builder
	number := 0
	for line := range strings.Lines(content) {
		if number++; number >= first && (limit <= 0 || number-max(first, 1) < limit) {
			b.WriteString(line)
		}
	}
	return b.String()
}

// writeFile is the built-in write, which keeps what the file was and puts back the
// secrets that the agent read as placeholders.
func (t *turn) writeFile(ctx context.Context, m message) error {
	var request struct {
		Path    string  `json:"path"`
		Content *string `json:"content"`
	}
	if err := json.Unmarshal(m.Params, &request); err != nil || request.Content == nil {
		return errors.Join(errors.New("a write needs a path and content"), err)
	}
	// A set of its own has no view of the file to be stale: the agent reads by other ways too.
	call, err := t.newTools().Prepare("write", encode(request))
	if err != nil {
		return err
	}
	s, content := &service{Effect: t.effect("write", call), request: m, answer: t.owe()}, unixLines(*request.Content)
	t.reuseLeave(&s.Effect, func(l *leave) bool {
		return len(l.diffs) == 0 || slices.ContainsFunc(l.diffs, func(d piece) bool { return strings.Contains(content, unixLines(d.NewText)) })
	})
	s.Run = func(ctx context.Context) tool.Result {
		result := call.Run(ctx)
		if s.respond = func() { t.agent.reply(m, struct{}{}) }; result.IsError {
			s.respond = func() { t.agent.fail(m, codeInternal, result.Text) }
		}
		return result
	}
	t.start(func() { t.perform(ctx, s) })
	return nil
}

func unixLines(content string) string { return strings.ReplaceAll(content, "\r\n", "\n") }

func (t *turn) newTools() *tool.Set {
	return tool.NewSet(tool.Options{Dir: t.Dir, Box: t.Box, Masker: t.Masker, Hidden: t.Hidden})
}
