package app_test

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"reeve/internal/platform/porttest"
	"reeve/internal/platform/store"
	"reeve/internal/surface/api"
)

// A server is `reeve serve` in a world. It is killed when the test ends.
type server struct {
	w *world
	// command is serve or worker.
	command string
	args    []string
	token   string
	// client follows no redirect.
	client *http.Client

	mu   sync.Mutex
	cmd  *exec.Cmd
	base string
}

// serve starts a server on a free port.
func (w *world) serve(args ...string) *server {
	w.Helper()
	return w.node("serve", args...)
}

func (w *world) node(command string, args ...string) *server {
	w.Helper()
	s := &server{w: w, command: command, args: args, client: &http.Client{
		Transport:     &http.Transport{MaxIdleConnsPerHost: 64},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	s.start(porttest.Address(w.T))
	s.token = strings.TrimSpace(w.read(w.home + "/token"))
	w.Cleanup(func() {
		if s.kill(); w.Failed() {
			w.Logf("the server's log ends:\n%s", s.log()[max(len(s.log())-4000, 0):])
		}
	})
	return s
}

func (s *server) start(address string) {
	s.w.Helper()
	cmd := s.w.command(append([]string{s.command, "--listen", address}, s.args...)...)
	log, err := os.OpenFile(s.w.home+".log", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	s.w.must(err)
	cmd.Stderr = log
	stdout, err := cmd.StdoutPipe()
	s.w.must(errors.Join(err, cmd.Start(), log.Close()))
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		s.w.Fatalf("the server did not start: %v\n%s", cmd.Wait(), s.log())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cmd, s.base = cmd, strings.TrimSpace(line)
}

// url is where the server is, or last was.
func (s *server) url() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.base
}

// log is what the world's servers have written to stderr.
func (s *server) log() string { return s.w.read(s.w.home + ".log") }

// signal does not wait.
func (s *server) signal(sig syscall.Signal) { _ = s.cmd.Process.Signal(sig) }

// wait returns the exit code, which is -1 after a fatal signal.
func (s *server) wait() int {
	// An unused connection would hold a server that is stopping for a while.
	s.client.CloseIdleConnections()
	_ = s.cmd.Wait()
	return s.cmd.ProcessState.ExitCode()
}

func (s *server) kill() {
	s.signal(syscall.SIGKILL)
	s.wait()
}

// stop asks the server to drain, which must end with exit 0.
func (s *server) stop() {
	s.w.Helper()
	if s.signal(syscall.SIGTERM); s.wait() != 0 {
		s.w.Fatalf("the server ended with %v", s.cmd.ProcessState)
	}
}

// restart kills the server if it runs, and starts another on the same port.
func (s *server) restart() {
	s.w.Helper()
	s.kill()
	_, address, _ := strings.Cut(s.url(), "://")
	s.start(address)
}

// remote returns the world of a person whose commands go through the server, and
// who has no home of their own.
func (s *server) remote() *world {
	env := append(append([]string{}, s.w.env...), "REEVE_HOME="+s.w.home+"-unused", "REEVE_SERVER="+s.url(), "REEVE_TOKEN="+s.token)
	return &world{T: s.w.T, dir: s.w.dir, home: s.w.home, url: s.w.url, env: env}
}

// An object is a request's JSON.
type object = map[string]any

// open sends a request with the server's token. The route is a method and a path.
// A string is sent as it is, and any other body as JSON. Headers come as pairs of
// name and value, where an empty value removes one.
func (s *server) open(route string, body any, headers ...string) (*http.Response, error) {
	data, raw := body.(string)
	if !raw && body != nil {
		encoded, err := json.Marshal(body)
		if err != nil {
			return nil, err
		}
		data = string(encoded)
	}
	method, path, _ := strings.Cut(route, " ")
	r, err := http.NewRequestWithContext(s.w.Context(), method, s.url()+path, strings.NewReader(data))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Authorization", "Bearer "+s.token)
	for i := 0; i < len(headers); i += 2 {
		if r.Header.Set(headers[i], headers[i+1]); headers[i+1] == "" {
			r.Header.Del(headers[i])
		}
	}
	r.Host = cmp.Or(r.Header.Get("Host"), r.Host)
	return s.client.Do(r)
}

// A served is a whole answer.
type served struct {
	status int
	header http.Header
	body   string
}

// try is for a server that may be down. Any goroutine can call it.
func (s *server) try(route string, body any, headers ...string) (served, error) {
	answer, err := s.open(route, body, headers...)
	if err != nil {
		return served{}, err
	}
	data, err := io.ReadAll(answer.Body)
	return served{answer.StatusCode, answer.Header, string(data)}, errors.Join(err, answer.Body.Close())
}

// expect sends a request, which must be answered with this status.
func (s *server) expect(status int, route string, body any, headers ...string) served {
	s.w.Helper()
	got, err := s.try(route, body, headers...)
	if err != nil || got.status != status {
		s.w.Fatalf("%s: status %d, want %d: %v %.2000s", route, got.status, status, err, got.body)
	}
	return got
}

// request sends a request that must succeed, and decodes the answer.
func request[T any](s *server, route string, body any, headers ...string) (value T) {
	s.w.Helper()
	got, err := s.try(route, body, headers...)
	if err != nil || got.status/100 != 2 {
		s.w.Fatalf("%s: status %d: %v %.2000s", route, got.status, err, got.body)
	}
	s.w.must(json.Unmarshal([]byte(got.body), &value))
	return value
}

// refused sends a request that must get a problem with this status.
func (s *server) refused(status int, route string, body any, headers ...string) (p api.Problem) {
	s.w.Helper()
	got := s.expect(status, route, body, headers...)
	if json.Unmarshal([]byte(got.body), &p) != nil || p.Status != status || got.header.Get("Content-Type") != api.MediaProblem {
		s.w.Fatalf("%s: this is no problem: %.2000s", route, got.body)
	}
	return p
}

// An eventStream reads server-sent events.
type eventStream struct {
	io.Closer
	w     *world
	lines *bufio.Reader
	// cursor is the last id, and events holds each event that came with one.
	cursor int64
	events []store.Event
}

// tryFollow is follow for a server that may be down. Any goroutine can call it.
func (s *server) tryFollow(path string, headers ...string) (*eventStream, error) {
	answer, err := s.open("GET "+path, nil, append([]string{"Accept", api.MediaStream}, headers...)...)
	if err != nil {
		return nil, err
	}
	if answer.Header.Get("Content-Type") != api.MediaStream {
		data, _ := io.ReadAll(answer.Body)
		return nil, errors.Join(errors.New(answer.Status+": "+string(data)), answer.Body.Close())
	}
	return &eventStream{Closer: answer.Body, w: s.w, lines: bufio.NewReader(answer.Body)}, nil
}

// follow opens a stream, which is closed when the test ends.
func (s *server) follow(path string, headers ...string) *eventStream {
	s.w.Helper()
	stream, err := s.tryFollow(path, headers...)
	s.w.must(err)
	return stream
}

// next returns the next event or signal, or false when the stream ends.
func (s *eventStream) next() (e store.Event, ok bool) {
	var id, data []byte
	for {
		line, err := s.lines.ReadBytes('\n')
		switch name, value, _ := bytes.Cut(bytes.TrimSuffix(line, []byte("\n")), []byte(": ")); {
		case err != nil:
			return e, false
		case string(name) == "id":
			id = value
		case string(name) == "data":
			data = value
		case len(line) == 1 && data != nil:
			if err := json.Unmarshal(data, &e); err != nil {
				s.w.Errorf("%v in the event %s", err, data)
			}
			if id != nil {
				s.cursor, _ = strconv.ParseInt(string(id), 10, 64)
				s.events = append(s.events, e)
			}
			return e, true
		}
	}
}

// await reads up to the next event of a type.
func (s *eventStream) await(eventType string) store.Event {
	s.w.Helper()
	for {
		e, ok := s.next()
		if !ok {
			s.w.Fatalf("the stream ended before %s", eventType)
		}
		if e.Type == eventType {
			return e
		}
	}
}

// toEnd reads until the server ends the stream.
func (s *eventStream) toEnd() {
	for _, ok := s.next(); ok; _, ok = s.next() {
		continue
	}
}
