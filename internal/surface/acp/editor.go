package acp

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"reeve/internal/op"
)

const (
	// editorTime bounds the wait for a buffer, and for a terminal to be put away.
	editorTime = 30 * time.Second
	// maxTerminalOutput is how many bytes, from its end, are taken of a command's output.
	maxTerminalOutput = 1 << 20
)

// lent returns what the editor lends to a run.
func (t *thread) lent(ctx context.Context) op.Editor {
	e := op.Editor{MCP: t.servers}
	// Were a buffer read but not written, the next read would undo each edit.
	if t.editor.Fs.ReadTextFile && t.editor.Fs.WriteTextFile {
		e.Buffers = buffers{t, ctx}
	}
	if t.editor.Terminal {
		e.Terminal = t.runInTerminal
	}
	return e
}

func (t *thread) within(path string) (rel string, ok bool) {
	rel, err := filepath.Rel(t.dir, path)
	return rel, err == nil && filepath.IsLocal(rel)
}

// spelled writes a real path as the editor knows it.
func (t *thread) spelled(path string) string {
	if rel, ok := t.within(path); ok {
		return filepath.Join(t.cwd, rel)
	}
	return path
}

// buffers implements tool.Buffers, for one run.
type buffers struct {
	*thread
	run context.Context
}

func (b buffers) Covers(path string) bool {
	_, ok := b.within(path)
	return ok
}

func (b buffers) Read(path string) (string, error) {
	ctx, cancel := context.WithTimeout(b.run, editorTime)
	defer cancel()
	file, err := b.agent.conn.ReadTextFile(ctx, sdk.ReadTextFileRequest{SessionId: b.id, Path: b.spelled(path)})
	if refusal, ok := errors.AsType[*sdk.RequestError](err); ok && refusal.Code == codeNotFound {
		err = fs.ErrNotExist
	}
	return file.Content, err
}

// Write is not cancelled with the run, or the buffer could change and not the disk.
func (b buffers) Write(path, content string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(b.run), editorTime)
	defer cancel()
	_, err := b.agent.conn.WriteTextFile(ctx, sdk.WriteTextFileRequest{SessionId: b.id, Path: b.spelled(path), Content: content})
	return err
}

func (t *thread) runInTerminal(ctx context.Context, dir string, argv []string) (output string, code int, err error) {
	conn := t.agent.conn
	// A terminal that was made must be heard of, or nothing could end it.
	making, cancel := context.WithTimeout(context.WithoutCancel(ctx), editorTime)
	defer cancel()
	terminal, err := conn.CreateTerminal(making, sdk.CreateTerminalRequest{
		SessionId: t.id, Command: argv[0], Args: argv[1:], Cwd: new(t.spelled(dir)), OutputByteLimit: new(int64(maxTerminalOutput)),
	})
	if err != nil {
		return "", -1, err
	}
	id := terminal.TerminalId
	t.view.embed(sdk.ToolTerminalRef(string(id)))
	exit, errWait := conn.WaitForTerminalExit(ctx, sdk.WaitForTerminalExitRequest{SessionId: t.id, TerminalId: id})

	ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), editorTime)
	defer cancel()
	if errWait != nil {
		_, _ = conn.KillTerminal(ctx, sdk.KillTerminalRequest{SessionId: t.id, TerminalId: id}) // Releasing it kills it too.
	}
	printed, errOutput := conn.TerminalOutput(ctx, sdk.TerminalOutputRequest{SessionId: t.id, TerminalId: id})
	_, errRelease := conn.ReleaseTerminal(ctx, sdk.ReleaseTerminalRequest{SessionId: t.id, TerminalId: id})
	if output = printed.Output; printed.Truncated {
		// The cut may have left half a secret, which no masking would find.
		_, output, _ = strings.Cut(output, "\n")
		output = "[… the start is left out …]\n" + output
	}
	return output, int(*cmp.Or(exit.ExitCode, new(int64(-1)))), cmp.Or(errWait, errOutput, errRelease)
}

// embed shows a terminal in the call that is running.
func (v *view) embed(terminal sdk.ToolCallContent) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if c := v.running(); c != nil {
		c.content = []sdk.ToolCallContent{terminal}
		v.send(sdk.UpdateToolCall(c.id, sdk.WithUpdateContent(c.content)))
	}
}
