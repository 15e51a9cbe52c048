// Bench measures Reeve beside its peers, in one run and against one local model
// server, and exits with 1 if Reeve misses a target. It reports a figure only
// if the server saw every step of the run behind it do its work.
//
// To add a measurement, write a function that returns a section, and list it
// in measure.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// scratchVariable is set for the copy of this program that runs in isolation.
const scratchVariable = "REEVE_BENCH_SCRATCH"

// Exit codes.
const (
	exitMissed = 1
	exitFailed = 2
)

var errMissed = errors.New("a target was missed")

type options struct {
	runs, stepRuns   int
	steps, longSteps int
	crowd, sessions  int
	peers            []peer
	only             string
	peersDir, cache  string
	write            bool
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code, err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
	}
	os.Exit(code)
}

func run(ctx context.Context) (code int, err error) {
	o, err := parseOptions()
	if err != nil {
		return exitFailed, err
	}
	scratch := os.Getenv(scratchVariable)
	if scratch == "" {
		return launch(ctx, o)
	}
	switch err := measure(ctx, o, scratch); {
	case errors.Is(err, errMissed):
		return exitMissed, err
	case err != nil:
		return exitFailed, err
	}
	return 0, nil
}

func parseOptions() (o options, err error) {
	if o.cache, err = os.UserCacheDir(); err != nil {
		return o, err
	}
	o.cache = filepath.Join(o.cache, "reeve-bench")
	flag.IntVar(&o.runs, "runs", 11, "one-answer runs of each agent")
	flag.IntVar(&o.stepRuns, "step-runs", 3, "runs of each agent with tool steps, and long runs")
	flag.IntVar(&o.steps, "steps", 100, "tool steps in a run")
	flag.IntVar(&o.longSteps, "long", 1000, "tool steps in Reeve's long run; 0 leaves it out")
	flag.StringVar(&o.peersDir, "peers", filepath.Join(o.cache, "peers"), "the `folder` that npm installs the peers in")
	flag.BoolVar(&o.write, "write", false, "put the results in "+page)
	flag.IntVar(&o.crowd, "crowd", 500, "sessions that stream at once; 0 leaves it out")
	flag.IntVar(&o.sessions, "sessions", 10_000, "sessions in the large home; 0 leaves it out")
	flag.StringVar(&o.only, "only", "", "make just these measurements, such as serving,crowd")
	with := flag.String("with", "pi,codex,opencode,gemini", "the peers to measure; empty for none")
	flag.Parse()
	switch {
	case flag.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q: see -help", flag.Arg(0))
	case min(o.runs, o.stepRuns, o.steps) < 1:
		return o, errors.New("-runs, -step-runs and -steps must be at least 1")
	case o.write && o.only != "":
		return o, errors.New("-write needs every measurement: leave out -only")
	case o.longSteps != 0 && o.longSteps <= o.steps:
		return o, errors.New("-long must be 0, or more than -steps")
	}
	if o.peersDir, err = filepath.Abs(o.peersDir); err != nil {
		return o, err
	}
	o.peers, err = choosePeers(strings.Fields(strings.ReplaceAll(*with, ",", " ")))
	return o, err
}

// launch does all that needs the network, then runs this program again without
// it. The scratch folder is in the cache because /tmp may be in memory, where a
// sync is free, and because Codex treats a home in /tmp differently.
func launch(ctx context.Context, o options) (code int, err error) {
	if _, err := os.Stat("bench/main.go"); err != nil {
		return exitFailed, errors.New("run this from the root of the repository")
	}
	if err := os.MkdirAll(o.cache, 0o700); err != nil {
		return exitFailed, err
	}
	scratch, err := os.MkdirTemp(o.cache, "run-")
	if err != nil {
		return exitFailed, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	if err := errors.Join(buildReeve(ctx, scratch), install(ctx, o.peersDir, o.peers)); err != nil {
		return exitFailed, err
	}
	err = rerunIsolated(ctx, scratchVariable+"="+scratch)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exit.ExitCode(), nil
	}
	if err != nil {
		return exitFailed, err
	}
	return 0, nil
}

func measure(ctx context.Context, o options, scratch string) error {
	if err := raiseLoopback(); err != nil {
		return err
	}
	l, err := openLab(ctx, o, scratch)
	if err != nil {
		return err
	}
	defer l.server.Close()
	r := report{setting: l.describe(ctx)}
	for _, m := range []struct {
		name string
		take func(context.Context, *lab) (section, error)
	}{
		{"agents", sideBySide}, {"long", longRun}, {"sandbox", sandboxCost}, {"serving", serving}, {"crowd", crowd}, {"scale", scale},
		{"checkout", secondCheckout}, {"snapshot", snapshots}, {"backlog", backlog}, {"listing", listing}, {"pages", pages},
		{"tenfold", tenfold}, {"terminal", terminal}, {"terminal", terminalAtLength}, {"cluster", cluster}, {"load", databaseLoad},
	} {
		if o.only != "" && !slices.Contains(strings.Split(o.only, ","), m.name) {
			continue
		}
		s, err := m.take(ctx, l)
		if err != nil {
			return err
		}
		r.sections = append(r.sections, s)
	}
	fmt.Print(r)
	if o.write {
		if err := r.writeInto(page); err != nil {
			return err
		}
	}
	if r.missed() {
		return errMissed
	}
	return nil
}

// output runs a command, and returns what it printed.
func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return strings.TrimSpace(string(out)), nil
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
