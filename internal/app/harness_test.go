package app_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"reeve/internal/agent/external/acptest"
	"reeve/internal/app"
	"reeve/internal/guard/sandbox"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/pdf"
	"reeve/internal/platform/store"
	"reeve/internal/platform/store/pgtest"
)

// TestMain puts this binary on the PATH as reeve, so the tests run the real
// program in processes of its own. Only the model is faked, at the wire.
func TestMain(m *testing.M) {
	sandbox.Supervise()
	pdf.Serve()
	testscript.Main(m, map[string]func(){"reeve": func() { os.Exit(app.Main()) }, "fake-acp": acptest.Main, "fake-mcp": fakeMCP, "fake-site": fakeSite, "crashing-app": crashingApp})
}

// A world is a person with an empty home, a folder and a model server.
type world struct {
	*testing.T
	dir, home, url string
	env            []string

	mu       sync.Mutex
	requests []modeltest.Request
}

func newWorld(t *testing.T, answer func(modeltest.Request) modeltest.Reply) *world {
	t.Parallel()
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	w := &world{T: t, dir: top + "/project", home: top + "/reeve"}
	server := httptest.NewServer(modeltest.New(func(r modeltest.Request) modeltest.Reply {
		w.mu.Lock()
		w.requests = append(w.requests, r)
		w.mu.Unlock()
		return answer(r)
	}))
	t.Cleanup(server.Close)
	w.url = server.URL
	w.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + top, "REEVE_HOME=" + w.home, "REEVE_KEYCHAIN=off", "REEVE_LOCAL_SERVERS=none", "GIT_CONFIG_NOSYSTEM=1", "GORACE=atexit_sleep_ms=0"}
	if url := pgtest.URL(t, w.home); url != "" {
		w.env = append(w.env, "REEVE_DATABASE_URL="+url, "REEVE_VAULT_KEY=a key that only these tests seal their secrets with")
	}
	w.write("README", "a project\n")
	w.settings("")
	return w
}

// settings writes the user's settings: the fake model, in full mode. A million
// of its tokens cost a dollar, and extra is added to its provider.
func (w *world) settings(extra string) {
	w.write(w.home+"/config.yaml", fmt.Sprintf(
		"model: compat/fake\npermissions: {mode: full}\nproviders:\n  compat: {base_url: %q, price: {input: 1, output: 1}, %s}\n", w.url+"/v1", extra))
}

func (w *world) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(w.dir, name)
}

func (w *world) write(name, content string) {
	w.Helper()
	w.must(os.MkdirAll(filepath.Dir(w.path(name)), 0o700))
	w.must(os.WriteFile(w.path(name), []byte(content), 0o600))
}

func (w *world) read(name string) string {
	data, _ := os.ReadFile(w.path(name))
	return string(data)
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) sh(script string) string {
	w.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = w.dir, w.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (w *world) commit() {
	w.sh("git init -q && git add -A && git -c user.name=P -c user.email=p@example.com commit -qm start")
}

func (w *world) asked() []modeltest.Request {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.requests
}

func (w *world) lastAsked() modeltest.Request { return w.asked()[len(w.asked())-1] }

// A process is a reeve that is running.
type process struct {
	*exec.Cmd
	w      *world
	stdout *json.Decoder
	stderr bytes.Buffer
	result
}

// A result is what `reeve run --json` printed.
type result struct {
	op.RunResult
	code   int
	events []store.Event
}

func (w *world) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.Context(), "reeve", args...)
	cmd.Dir, cmd.Env = w.dir, w.env
	return cmd
}

func (w *world) start(args ...string) *process {
	w.Helper()
	return w.startCommand(append([]string{"run", "--json"}, args...)...)
}

func (w *world) startCommand(args ...string) *process {
	w.Helper()
	p := &process{Cmd: w.command(args...), w: w}
	p.Stderr = &p.stderr
	stdout, err := p.StdoutPipe()
	w.must(errors.Join(err, p.Start()))
	p.stdout = json.NewDecoder(stdout)
	return p
}

// next reads one line, and returns its type, or "" at the end.
func (p *process) next() string {
	var line json.RawMessage
	var e store.Event
	if p.stdout.Decode(&line) != nil {
		return ""
	}
	p.w.must(json.Unmarshal(line, &e))
	if e.Type == "result" {
		p.w.must(json.Unmarshal(line, &p.RunResult))
	} else {
		p.events, p.Session = append(p.events, e), e.Stream
	}
	return e.Type
}

func (p *process) await(eventType string) {
	p.w.Helper()
	for got := p.next(); got != eventType; got = p.next() {
		if got == "" {
			p.w.Fatalf("ended before %s: %+v\n%s", eventType, p.wait().RunResult, &p.stderr)
		}
	}
}

func (p *process) wait() result {
	for p.next() != "" {
		continue
	}
	_ = p.Wait()
	p.code = p.ProcessState.ExitCode()
	return p.result
}

func (p *process) expect(code int) result {
	p.w.Helper()
	if p.wait(); p.code != code {
		p.w.Fatalf("%v: exit %d, want %d: %s: %s\n%s", p.Args, p.code, code, p.Outcome, p.Reason, &p.stderr)
	}
	return p.result
}

// run runs to the end, which must come with this exit code.
func (w *world) run(code int, args ...string) result {
	w.Helper()
	return w.start(args...).expect(code)
}

// query runs a command that prints JSON.
func query[T any](w *world, args ...string) (value T) {
	w.Helper()
	out, err := w.command(append(args, "--json")...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		w.Fatalf("%v: %v\n%s", args, err, exit.Stderr)
	}
	w.must(errors.Join(err, json.Unmarshal(out, &value)))
	return value
}

func payloads[P store.Payload](w *world, events []store.Event) (all []P) {
	for _, e := range events {
		w.must(store.On(func(p P) { all = append(all, p) })(e))
	}
	return all
}

// lifeline makes a FIFO that a command can hold open for writing. The first
// function waits until one does, and the second until every holder has died.
func (w *world) lifeline(name string) (held, released func()) {
	w.must(syscall.Mkfifo(w.path(name), 0o600))
	var fifo *os.File
	held = func() {
		var err error
		fifo, err = os.Open(w.path(name))
		w.must(err)
	}
	return held, func() {
		_, err := io.Copy(io.Discard, fifo)
		w.must(errors.Join(err, fifo.Close()))
	}
}

func call(tool string, pairs ...any) modeltest.Call {
	arguments := map[string]any{}
	for i := 0; i < len(pairs); i += 2 {
		arguments[pairs[i].(string)] = pairs[i+1]
	}
	data, _ := json.Marshal(arguments)
	return modeltest.Call{Name: tool, Arguments: string(data)}
}

func calls(all ...modeltest.Call) modeltest.Reply { return modeltest.Reply{Calls: all} }
func bash(command string) modeltest.Reply         { return calls(call("bash", "command", command)) }
func say(words string) modeltest.Reply            { return modeltest.Reply{Text: words} }

func (w *world) contains(what, got string, wants ...string) {
	w.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			w.Errorf("%s lacks %q:\n%s", what, want, got)
		}
	}
}
