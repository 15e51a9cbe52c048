package app_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"sync"

	acp "github.com/coder/acp-go-sdk"
)

// An editor drives `reeve acp` with the SDK's client. It never saves a buffer,
// unless onSave is set.
type editor struct {
	*world
	acp.Client
	conn    *acp.ClientSideConnection
	process *exec.Cmd
	stdin   io.Closer
	hello   acp.InitializeResponse
	id      acp.SessionId

	decide func(context.Context, acp.RequestPermissionRequest) acp.PermissionOptionId
	onSave func(text string) string

	lock     sync.Mutex
	updates  []acp.SessionUpdate
	buffers  map[string]string
	opened   []string
	terminal *exec.Cmd
	printed  []byte
}

func (w *world) editor(offers acp.ClientCapabilities, args ...string) *editor {
	w.Helper()
	return w.editorAt(w.command(append([]string{"acp"}, args...)...), offers)
}

func (w *world) editorAt(cmd *exec.Cmd, offers acp.ClientCapabilities) *editor {
	w.Helper()
	e := &editor{world: w, process: cmd, buffers: map[string]string{}}
	// With no model set, Reeve would look for the machine's own Ollama.
	e.process.Env, e.process.Stderr = append(e.process.Env, "OLLAMA_HOST="+w.url+"/none"), os.Stderr
	stdin, errIn := e.process.StdinPipe()
	stdout, errOut := e.process.StdoutPipe()
	w.must(errors.Join(errIn, errOut, e.process.Start()))
	w.Cleanup(func() { _ = e.process.Wait() })
	e.stdin, e.conn = stdin, acp.NewClientSideConnection(e, stdin, stdout)
	e.conn.SetLogger(slog.New(slog.DiscardHandler))
	var err error
	e.hello, err = e.conn.Initialize(w.Context(), acp.InitializeRequest{ProtocolVersion: 2, ClientCapabilities: offers})
	w.must(err)
	return e
}

func withBuffers() acp.ClientCapabilities {
	return acp.ClientCapabilities{Fs: acp.FileSystemCapabilities{ReadTextFile: true, WriteTextFile: true}}
}

func (e *editor) begin(servers ...acp.McpServer) acp.NewSessionResponse {
	e.Helper()
	s, err := e.conn.NewSession(e.Context(), acp.NewSessionRequest{Cwd: e.dir, McpServers: append([]acp.McpServer{}, servers...)})
	e.must(err)
	e.id = s.SessionId
	return s
}

func (e *editor) try(blocks ...acp.ContentBlock) (acp.PromptResponse, error) {
	return e.conn.Prompt(e.Context(), acp.PromptRequest{SessionId: e.id, Prompt: blocks})
}

// prompt must end for this reason, and returns the updates since the last one.
func (e *editor) prompt(words string, want acp.StopReason) shown {
	e.Helper()
	got, err := e.try(acp.TextBlock(words))
	if e.must(err); got.StopReason != want {
		e.Fatalf("%q stopped with %s, want %s: %s", words, got.StopReason, want, e.take().json())
	}
	return e.take()
}

type shown []acp.SessionUpdate

func (e *editor) take() (s shown) {
	e.lock.Lock()
	defer e.lock.Unlock()
	s, e.updates = e.updates, nil
	return s
}

func (s shown) json() string {
	data, _ := json.Marshal(s)
	return string(data)
}

func (s shown) text() (words string) {
	for _, u := range s {
		if u.AgentMessageChunk != nil {
			words += u.AgentMessageChunk.Content.Text.Text
		}
	}
	return words
}

// calls lists each tool call as its last status and title.
func (s shown) calls() string {
	var order []acp.ToolCallId
	titles, statuses := map[acp.ToolCallId]string{}, map[acp.ToolCallId]acp.ToolCallStatus{}
	for _, u := range s {
		if c := u.ToolCall; c != nil {
			order, titles[c.ToolCallId], statuses[c.ToolCallId] = append(order, c.ToolCallId), c.Title, c.Status
		} else if c := u.ToolCallUpdate; c != nil {
			if title, ok := c.Title.Value(); ok {
				titles[c.ToolCallId] = title
			}
			if status, ok := c.Status.Value(); ok {
				statuses[c.ToolCallId] = status
			}
		}
	}
	var b strings.Builder
	for _, id := range order {
		b.WriteString(string(statuses[id]) + " " + titles[id] + "\n")
	}
	return b.String()
}

func (e *editor) SessionUpdate(_ context.Context, n acp.SessionNotification) error {
	e.lock.Lock()
	defer e.lock.Unlock()
	e.updates = append(e.updates, n.Update)
	return nil
}

func (e *editor) RequestPermission(ctx context.Context, r acp.RequestPermissionRequest) (acp.RequestPermissionResponse, error) {
	if choice := e.decide(ctx, r); choice != "" {
		return acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeSelected(choice)}, nil
	}
	return acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeCancelled()}, nil
}

func (e *editor) types(name, text string) {
	e.lock.Lock()
	defer e.lock.Unlock()
	e.buffers[e.path(name)] = text
}

func (e *editor) ReadTextFile(_ context.Context, r acp.ReadTextFileRequest) (acp.ReadTextFileResponse, error) {
	e.lock.Lock()
	defer e.lock.Unlock()
	e.opened = append(e.opened, r.Path)
	if _, open := e.buffers[r.Path]; !open {
		saved, err := os.ReadFile(r.Path)
		if err != nil {
			return acp.ReadTextFileResponse{}, err
		}
		e.buffers[r.Path] = string(saved)
	}
	return acp.ReadTextFileResponse{Content: e.buffers[r.Path]}, nil
}

func (e *editor) WriteTextFile(_ context.Context, r acp.WriteTextFileRequest) (acp.WriteTextFileResponse, error) {
	if strings.HasSuffix(r.Path, ".locked") {
		return acp.WriteTextFileResponse{}, errors.New("the buffer is locked")
	}
	if e.types(r.Path, r.Content); e.onSave != nil {
		e.write(r.Path, e.onSave(r.Content))
	}
	return acp.WriteTextFileResponse{}, nil
}

// CreateTerminal runs the command to its end, with a key that only the editor has.
func (e *editor) CreateTerminal(ctx context.Context, r acp.CreateTerminalRequest) (acp.CreateTerminalResponse, error) {
	e.lock.Lock()
	defer e.lock.Unlock()
	e.terminal = exec.CommandContext(ctx, r.Command, r.Args...)
	e.terminal.Dir, e.terminal.Env = *r.Cwd, append([]string{"OPENAI_API_KEY=only-the-editor-has-it"}, e.env...)
	e.printed, _ = e.terminal.CombinedOutput()
	return acp.CreateTerminalResponse{TerminalId: "the-terminal"}, nil
}

func (e *editor) WaitForTerminalExit(context.Context, acp.WaitForTerminalExitRequest) (acp.WaitForTerminalExitResponse, error) {
	e.lock.Lock()
	defer e.lock.Unlock()
	return acp.WaitForTerminalExitResponse{ExitCode: new(int64(e.terminal.ProcessState.ExitCode()))}, nil
}

func (e *editor) TerminalOutput(context.Context, acp.TerminalOutputRequest) (acp.TerminalOutputResponse, error) {
	e.lock.Lock()
	defer e.lock.Unlock()
	return acp.TerminalOutputResponse{Output: string(e.printed)}, nil
}

func (e *editor) ReleaseTerminal(context.Context, acp.ReleaseTerminalRequest) (acp.ReleaseTerminalResponse, error) {
	return acp.ReleaseTerminalResponse{}, nil
}
