package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"reeve/internal/platform/text"
)

const (
	benchToken = "a-token-for-the-bench-alone"
	readyEvery = 500 * time.Microsecond
	// settling is how long a server is left alone before it counts as idle.
	settling = 5 * time.Second
)

// A service is a server under measurement.
type service struct {
	name, home string
	// command serves on $PORT, and readyPath answers 200 once it does.
	command, env []string
	readyPath    string
}

func (l *lab) reeveService(home string) service {
	home = filepath.Join(l.scratch, "servers", home)
	return service{
		name: "Reeve", home: home, readyPath: "/readyz",
		command: []string{filepath.Join(l.scratch, "reeve"), "serve", "--listen", "127.0.0.1:$PORT"},
		env:     []string{"REEVE_HOME=" + home + "/reeve", "REEVE_TOKEN=" + benchToken, "REEVE_LOCAL_SERVERS=none"},
	}
}

// A running is a service that has been started.
type running struct {
	*exec.Cmd
	url    string
	client *http.Client
	// ready is the time from its start to its first good answer.
	ready time.Duration
}

func (s service) start(ctx context.Context) (*running, error) {
	port, errPort := freePort()
	errHome := os.MkdirAll(s.home, 0o700)
	log, err := os.Create(s.home + ".log")
	if err = errors.Join(errPort, errHome, err); err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	r := &running{Cmd: exec.CommandContext(ctx, s.command[0]), url: "http://127.0.0.1:" + port, client: &http.Client{Transport: &http.Transport{}}}
	for _, arg := range s.command[1:] {
		r.Args = append(r.Args, strings.ReplaceAll(arg, "$PORT", port))
	}
	r.Dir, r.Stderr, r.Env = s.home, log, append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.home}, s.env...)
	began := time.Now()
	if err := r.Start(); err != nil {
		return nil, err
	}
	for !r.answers(ctx, s.readyPath) {
		if time.Sleep(readyEvery); ctx.Err() != nil || time.Since(began) > time.Minute {
			r.stop()
			said, _ := os.ReadFile(log.Name())
			return nil, fmt.Errorf("%s never got ready:\n%s", s.name, text.Clean(text.Tail(string(said), 2000)))
		}
	}
	r.ready = time.Since(began)
	return r, nil
}

// answers gives up soon, since a server may never answer a request that came early.
func (r *running) answers(ctx context.Context, path string) bool {
	ctx, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	return r.call(ctx, "GET "+path, nil, nil) == nil
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

func (r *running) stop() {
	r.client.CloseIdleConnections()
	_, _ = r.Process.Kill(), r.Wait()
}

// megabytes is the resident memory of its process tree: VmRSS now, or VmHWM at its peak.
func (r *running) megabytes(field string) float64 {
	return float64(treeBytes(strconv.Itoa(r.Process.Pid), field)) / megabyte
}

// open sends a request, which must succeed.
func (r *running) open(ctx context.Context, route, accept string, body any) (io.ReadCloser, error) {
	var data []byte
	if body != nil {
		data, _ = json.Marshal(body)
	}
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(ctx, method, r.url+path, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + benchToken}, "Accept": {accept}}
	answer, err := r.client.Do(request)
	if err != nil {
		return nil, err
	}
	if answer.StatusCode/100 != 2 {
		said, _ := io.ReadAll(io.LimitReader(answer.Body, 2000))
		return nil, errors.Join(fmt.Errorf("%s: %s: %s", route, answer.Status, said), answer.Body.Close())
	}
	return answer.Body, nil
}

// call is open for a whole answer, which it decodes unless into is nil.
func (r *running) call(ctx context.Context, route string, body, into any) error {
	answer, err := r.open(ctx, route, "application/json", body)
	if err != nil {
		return err
	}
	data, err := io.ReadAll(answer)
	if err = errors.Join(err, answer.Close()); err != nil || into == nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// serving compares how soon the servers are ready, and what they hold when idle.
func serving(ctx context.Context, l *lab) (s section, err error) {
	services := []service{l.reeveService("idle")}
	for _, a := range l.agents {
		if a.serve != nil {
			services = append(services, service{name: a.name, home: filepath.Join(l.scratch, "servers", a.name), command: a.serve, env: a.env, readyPath: a.readyPath})
		}
	}
	progress("Starting each server %d times", l.runs)
	times := make([][]float64, len(services))
	ready, idle := row{label: fmt.Sprintf("Ready, median of %d", l.runs), format: "%.0f ms"}, row{label: "Memory when idle", format: "%.0f MB"}
	// The first round warms each home, and the last is left to settle.
	for round := range l.runs + 1 {
		for i, service := range services {
			r, err := service.start(ctx)
			if err != nil {
				return s, err
			}
			if round == 0 || round == l.runs {
				time.Sleep(settling)
			}
			if times[i] = append(times[i], milliseconds(r.ready)); round == l.runs {
				s.columns = append(s.columns, service.name)
				ready.values, idle.values = append(ready.values, median(times[i][1:])), append(idle.values, r.megabytes("VmRSS"))
			}
			r.stop()
		}
	}
	if s.rows = []row{ready, idle}; len(services) > 1 {
		s.targets = []target{
			ready.against("The server is ready in a tenth of OpenCode's time", 1.0/10),
			idle.against("The server idles in a fifth of OpenCode's memory", 1.0/5),
		}
	}
	return s, nil
}
