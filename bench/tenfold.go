package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"reeve/internal/platform/model/modeltest"
)

// A job is measured at a size, and at ten times that.
type job struct {
	label string
	size  int
	// time is how many times as long the larger may take: ten if the job must touch all of what has grown.
	time    float64
	prepare preparation
	// files, if set, says that the size is the repository's.
	files bool
}

// tenfoldMemory is how many times the memory any of the larger jobs may take.
const tenfoldMemory = 2

func jobs() []job {
	return []job{
		{label: "A turn, in a session of %d events", size: 1000, time: 10, prepare: amongEvents("run", "--session", longSession, prompt)},
		{label: "Verifying a session of %d events", size: 10_000, time: 10, prepare: amongEvents("session", "verify", longSession)},
		{label: "A run, in a home of %d sessions", size: 1000, time: sameCost, prepare: amongSessions},
		{label: "Adding a task to a board of %d", size: 1000, time: sameCost, prepare: amongTasks("task", "add", "One more", "--no-start")},
		{label: "Exporting a board of %d tasks", size: 1000, time: 10, prepare: amongTasks("task", "export")},
		{label: "A run that edits one of %d files", size: 2000, time: 10, files: true, prepare: withCommand(func(int) string { return "echo $$ > d0/f0" })},
		{label: "A run whose command prints %d MB", size: 20, time: 10, prepare: withCommand(func(size int) string { return fmt.Sprintf("yes a line of output | head -c %d000000", size) })},
		{label: "A run with %d MCP tools", size: 200, time: 10, prepare: amongTools},
	}
}

// tenfold sees that time and memory grow no faster than each job needs.
func tenfold(ctx context.Context, l *lab) (s section, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.columns = []string{"Time, ms", "At ten times", "Memory, MB", "At ten times"}
	for _, j := range jobs() {
		label := fmt.Sprintf(j.label, j.size)
		progress("%s, and ten times that", label)
		times, peaks, err := j.measure(ctx, l)
		if err != nil {
			return s, fmt.Errorf("%s: %w", label, err)
		}
		s.rows = append(s.rows, row{label, "%.0f", []float64{times[0], times[1], peaks[0], peaks[1]}})
		s.targets = append(s.targets,
			target{label + ": time at ten times the size", "×%.1f", times[1] / times[0], j.time},
			target{label + ": memory at ten times the size", "×%.1f", peaks[1] / peaks[0], tenfoldMemory})
	}
	return s, nil
}

// measure has the two sizes take turns. The first round warms each home, and the last weighs.
func (j job) measure(ctx context.Context, l *lab) (medians, peaks [2]float64, err error) {
	var commands [2]func() *exec.Cmd
	for i, size := range []int{j.size, 10 * j.size} {
		y, err := l.newYard(ctx, map[bool]int{true: size, false: 1}[j.files])
		if err == nil {
			commands[i], err = j.prepare(ctx, y, size)
		}
		if err != nil {
			return medians, peaks, err
		}
	}
	var times [2][]float64
	for round := range l.stepRuns + 4 {
		for i, command := range commands {
			var said strings.Builder
			cmd, began := command(), time.Now()
			if cmd.Stdout, cmd.Stderr = io.Discard, &said; round < l.stepRuns+3 {
				err = cmd.Run()
				times[i] = append(times[i], milliseconds(time.Since(began)))
			} else {
				var peak int
				peak, err = weigh(cmd)
				medians[i], peaks[i] = median(times[i][1:]), float64(peak)/megabyte
			}
			if err != nil {
				return medians, peaks, fmt.Errorf("%w\n%s", err, &said)
			}
		}
	}
	return medians, peaks, nil
}

// withModel gives the yard a model that runs a command, if there is one, and then answers.
// The model lasts as long as ctx.
func (y yard) withModel(ctx context.Context, command, settings string, args ...string) (func() *exec.Cmd, error) {
	server := httptest.NewServer(modeltest.New(func(r modeltest.Request) modeltest.Reply {
		if command != "" && r.Step() == 0 {
			return modeltest.Reply{Calls: []modeltest.Call{y.agents[0].shell(command)}}
		}
		if results := r.Results(); command != "" && (len(results) != 1 || results[0].IsError) {
			return modeltest.Reply{Status: http.StatusBadRequest, Error: "the command failed"}
		}
		return modeltest.Reply{Text: finalAnswer}
	}))
	context.AfterFunc(ctx, server.Close)
	settings += fmt.Sprintf("model: compat/bench\npermissions: {mode: full}\nproviders:\n  compat: {base_url: %q, context_window: 10000000}\n", server.URL+"/v1")
	err := errors.Join(os.MkdirAll(y.data(), 0o700), os.WriteFile(filepath.Join(y.data(), "config.yaml"), []byte(settings), 0o600))
	return func() *exec.Cmd { return y.program(ctx, filepath.Join(y.scratch, "reeve"), args...) }, err
}

// A preparation fills a yard to a size, and returns what makes the job's command.
type preparation func(context.Context, yard, int) (func() *exec.Cmd, error)

func amongEvents(args ...string) preparation {
	return func(ctx context.Context, y yard, events int) (func() *exec.Cmd, error) {
		command, err := y.withModel(ctx, "", "", args...)
		return command, errors.Join(err, fill(ctx, y.data(), y.repository(), 1, events))
	}
}

func amongSessions(ctx context.Context, y yard, sessions int) (func() *exec.Cmd, error) {
	command, err := y.withModel(ctx, "", "", "run", prompt)
	return command, errors.Join(err, fill(ctx, y.data(), y.repository(), sessions, 10))
}

func amongTasks(args ...string) preparation {
	return func(ctx context.Context, y yard, tasks int) (func() *exec.Cmd, error) {
		command, err := y.withModel(ctx, "", "", args...)
		return command, errors.Join(err, y.addTasks(ctx, tasks, "--no-start"))
	}
}

func withCommand(command func(size int) string) preparation {
	return func(ctx context.Context, y yard, size int) (func() *exec.Cmd, error) {
		return y.withModel(ctx, command(size), "", "run", prompt)
	}
}

func amongTools(ctx context.Context, y yard, tools int) (func() *exec.Cmd, error) {
	many := mcp.NewServer(&mcp.Implementation{Name: "many"}, nil)
	for i := range tools {
		tool := &mcp.Tool{Name: fmt.Sprint("tool", i), Description: strings.Repeat("Does one of many things. ", 8)}
		mcp.AddTool(many, tool, func(context.Context, *mcp.CallToolRequest, struct{ Path, Query string }) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{}, nil, nil
		})
	}
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return many }, nil))
	context.AfterFunc(ctx, server.Close)
	command, err := y.withModel(ctx, "", fmt.Sprintf("mcp_servers:\n  many: {url: %q}\n", server.URL), "run", prompt)
	if err == nil {
		_, err = y.sh(ctx, fmt.Sprintf("reeve mcp test many | grep -qw tool%d", tools-1))
	}
	return command, err
}
