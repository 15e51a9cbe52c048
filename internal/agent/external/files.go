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
	"reeve/internal/guard/rules"
)

// perform does something for the agent. If the effect's Run does not answer the request,
// the agent is told why it never ran.
func (t *turn) perform(ctx context.Context, m message, e session.Effect, answer func(func())) {
	e.Refused = func(why error) { answer(func() { t.agent.fail(m, codeInternal, "Refused: "+why.Error()) }) }
	t.do(ctx, ctx, e)
	answer(func() { t.agent.fail(m, codeCancelled, "Request cancelled") })
}

func (t *turn) readFile(ctx context.Context, m message) error {
	var request struct {
		Path        string
		Line, Limit int
	}
	if err := json.Unmarshal(m.Params, &request); err != nil {
		return err
	}
	var answer func(func())
	call, err := t.tools.ReadText(request.Path, func(content string, err error) {
		answer(func() {
			switch {
			case errors.Is(err, fs.ErrNotExist):
				t.agent.fail(m, codeNotFound, "Resource not found: "+request.Path)
			case err != nil:
				t.agent.fail(m, codeInternal, err.Error())
			default:
				t.agent.reply(m, acp.ReadTextFileResponse{Content: page(content, request.Line, request.Limit)})
			}
		})
	})
	if err != nil {
		return err
	}
	e := t.effect("read", call)
	t.reuseLeave(&e, e.Action, func(*leave) bool { return true })
	answer = t.owe()
	t.start(func() { t.perform(ctx, m, e, answer) })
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
	e, answer, content := t.effect("write", call), t.owe(), unixLines(*request.Content)
	t.reuseLeave(&e, e.Action, func(l *leave) bool {
		return len(l.diffs) == 0 || slices.ContainsFunc(l.diffs, func(d piece) bool { return strings.Contains(content, unixLines(d.NewText)) })
	})
	if e.Action.Kind == rules.Edit {
		t.calls.nameFiles([]part{{Call: call}})
	}
	e.Run = func(ctx context.Context) tool.Result {
		result := call.Run(ctx)
		answer(func() {
			if result.IsError {
				t.agent.fail(m, codeInternal, result.Text)
			} else {
				t.agent.reply(m, struct{}{})
			}
		})
		return result
	}
	t.start(func() { t.perform(ctx, m, e, answer) })
	return nil
}

func unixLines(content string) string { return strings.ReplaceAll(content, "\r\n", "\n") }

func (t *turn) newTools() *tool.Set {
	return tool.NewSet(tool.Options{Dir: t.Dir, Box: t.Box, Masker: t.Masker, Hidden: t.Hidden})
}
