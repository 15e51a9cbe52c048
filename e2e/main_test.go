//go:build e2e

// Package e2e tests the built binary against real things: a model server, a Go
// module and the makers' SDKs. A part that is missing fails its test, and
// `.ci/run e2e` installs them all.
package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	binaryVariable = "REEVE_E2E_BINARY"
	// patience bounds a command that hangs. It is no measure of speed.
	patience = 5 * time.Minute
)

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	// A test that runs itself again, confined, has the binary already.
	if os.Getenv(binaryVariable) != "" {
		m.Run()
		return nil
	}
	dir, err := os.MkdirTemp("", "reeve-e2e-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary := filepath.Join(dir, "reeve")
	build := exec.Command("go", "build", "-o", binary, "..")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, out)
	}
	if err := os.Setenv(binaryVariable, binary); err != nil {
		return err
	}
	m.Run()
	return nil
}

// need returns the variable that names a part, or fails the test.
func need(t *testing.T, variable, what string) string {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" {
		t.Fatalf("set %s to %s, or run `.ci/run e2e`", variable, what)
	}
	return value
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A user has a folder and a home of their own, and none of the keys, settings
// or git identity of whoever runs the tests.
type user struct {
	t   *testing.T
	dir string
	env []string
}

func newUser(t *testing.T, settings string) user {
	home := t.TempDir()
	must(t, os.WriteFile(filepath.Join(home, "config.yaml"), []byte(settings), 0o600))
	// With Go's cache shared, the standard library is compiled once.
	cache, err := exec.CommandContext(t.Context(), "go", "env", "GOCACHE").Output()
	must(t, err)
	return user{t, t.TempDir(), []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "REEVE_HOME=" + home, "REEVE_LOCAL_SERVERS=none",
		"GOCACHE=" + strings.TrimSpace(string(cache)), "GOTOOLCHAIN=local", "GIT_CONFIG_NOSYSTEM=1",
	}}
}

func (u user) in(dir string) user {
	u.dir = dir
	return u
}

// exits runs a program that must exit with code, and returns its stdout.
func (u user) exits(code int, program string, args ...string) string {
	u.t.Helper()
	ctx, cancel := context.WithTimeout(u.t.Context(), patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = u.dir, u.env, &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code {
		u.t.Fatalf("%.300s: %v, want exit status %d\n%s%s", cmd, err, code, &stdout, &stderr)
	}
	return strings.TrimSpace(stdout.String())
}

func (u user) git(args ...string) string {
	u.t.Helper()
	return u.exits(0, "git", args...)
}

// A report is what `reeve run --json` prints. It is declared here, so that a
// change to the public names fails the tests.
type report struct {
	Type, Session, Outcome, Reason, Hint, Answer, Branch string

	Attempts int
	Usage    tokens
	Checks   []struct {
		check
		Label  string
		Before check
	}
	events []event
}

type tokens struct {
	Input     int `json:"input_tokens"`
	Output    int `json:"output_tokens"`
	Cached    int `json:"cached_tokens"`
	Estimated bool
}

type check struct {
	Command, Tree string
	Passed        bool
}

type event struct {
	Type string
	Data json.RawMessage
}

// run calls `reeve run --json`, which must exit with code and leave a ledger
// that verifies.
func (u user) run(code int, args ...string) report {
	u.t.Helper()
	reeve := os.Getenv(binaryVariable)
	lines := strings.Split(u.exits(code, reeve, append([]string{"run", "--json"}, args...)...), "\n")
	last := len(lines) - 1
	r := report{events: make([]event, last)}
	for i, line := range lines[:last] {
		must(u.t, json.Unmarshal([]byte(line), &r.events[i]))
	}
	must(u.t, json.Unmarshal([]byte(lines[last]), &r))
	if r.Type != "result" {
		u.t.Fatalf("the last line is no result: %s", lines[last])
	}
	u.exits(0, reeve, "session", "verify", r.Session)
	return r
}

// eventsOf decodes the data of a report's events of one type.
func eventsOf[T any](t *testing.T, r report, eventType string) []T {
	t.Helper()
	var found []T
	for _, e := range r.events {
		if e.Type == eventType {
			var data T
			must(t, json.Unmarshal(e.Data, &data))
			found = append(found, data)
		}
	}
	return found
}
