package lsp

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"reeve/internal/agent/tool"
	"reeve/internal/guard/sandbox"
)

func TestMain(m *testing.M) {
	sandbox.Supervise()
	os.Exit(m.Run())
}

func TestAServerThatHangsIsGivenUpOn(t *testing.T) {
	const greets = `read -r _; printf 'Content-Length: 20\r\n\r\n{"id":1,"result":{}}'; `
	box := sandbox.New(sandbox.Spec{})
	p := &Pool{Tools: tool.NewSet(tool.Options{Dir: t.TempDir(), Box: box}), Servers: []Server{
		{Name: "mute", Command: "cat >/dev/null", Extensions: []string{"a"}},
		{Name: "stuck", Command: greets + "cat >/dev/null", Extensions: []string{"b"}},
	}}
	t.Cleanup(func() {
		if err := errors.Join(p.Close(), box.Close()); err != nil {
			t.Error(err)
		}
	})
	ask := func(ctx context.Context, c *client) error { return c.Call(ctx, "", "workspace/symbol", object{}, nil) }
	want := func(err error, words string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
	// A start is given startTime on top of the limit.
	for range maxStarts {
		want(p.use(t.Context(), p.slotFor("x.a"), quietTime-startTime, ask), "mute: ")
	}
	want(p.use(t.Context(), p.slotFor("x.a"), askTime, ask), "is not started again")

	if err := p.use(t.Context(), p.slotFor("x.b"), askTime, func(context.Context, *client) error { return nil }); err != nil {
		t.Fatal(err)
	}
	want(p.use(t.Context(), p.slotFor("x.b"), quietTime, ask), "stuck: it gave no answer")
}
