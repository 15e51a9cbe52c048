package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/text"
)

// runTimeout ends an agent that hangs.
const runTimeout = 5 * time.Minute

// A lab is what measurements share: the server, and agents with warm homes.
type lab struct {
	options
	scratch string
	server  *server
	// agents begins with Reeve.
	agents []agent
}

func openLab(ctx context.Context, o options, scratch string) (*lab, error) {
	l := &lab{options: o, scratch: scratch, agents: []agent{reeve(scratch)}}
	for _, p := range o.peers {
		a, err := p.agent(filepath.Join(o.peersDir, "node_modules"))
		if err != nil {
			return nil, err
		}
		l.agents = append(l.agents, a)
	}
	l.server = startServer()
	for _, a := range l.agents {
		if err := l.settle(ctx, a); err != nil {
			l.server.Close()
			return nil, err
		}
	}
	return l, nil
}

func (l *lab) home(a agent) string { return filepath.Join(l.scratch, "agents", a.name, "home") }
func (l *lab) work(a agent) string { return filepath.Join(l.scratch, "agents", a.name, "work") }

func (l *lab) fill(a agent, s string) string {
	return strings.NewReplacer("$ORIGIN", l.server.URL, "$URL", l.server.baseURL(), "$WORK", l.work(a)).Replace(s)
}

// settle gives an agent its settings and an empty repository, and warms its home.
func (l *lab) settle(ctx context.Context, a agent) error {
	progress("Warming %s", a.name)
	path := filepath.Join(l.home(a), a.settingsPath)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(path, []byte(l.fill(a, a.settings)), 0o600); err != nil {
		return err
	}
	if _, err := output(exec.CommandContext(ctx, "git", "init", "--quiet", l.work(a))); err != nil {
		return err
	}
	for _, steps := range []int{1, 0} {
		if _, err := l.run(ctx, a, trial{steps: steps}); err != nil {
			return err
		}
	}
	return nil
}

// A trial is one run to make.
type trial struct {
	steps int
	// weigh samples the memory, which spoils the run's times.
	weigh   bool
	observe func(step int, r modeltest.Request)
}

// An outcome is what a trial showed.
type outcome struct {
	// elapsed is from start to exit, less the server's time.
	elapsed   time.Duration
	visits    []visit
	peakBytes int
}

// run makes a trial, and fails unless the agent did all that it was asked.
func (l *lab) run(ctx context.Context, a agent, t trial) (o outcome, err error) {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := l.command(ctx, a)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	s := &script{steps: t.steps, shell: a.shell, observe: t.observe}
	o.visits, err = l.server.record(a.name, s.answer, func() (err error) {
		if t.weigh {
			o.peakBytes, err = weigh(cmd)
			return err
		}
		began := time.Now()
		err = cmd.Run()
		o.elapsed = time.Since(began)
		return err
	})
	for _, v := range o.visits {
		o.elapsed -= v.answered.Sub(v.received)
	}
	if err = errors.Join(err, s.verdict(len(o.visits))); err == nil && !strings.Contains(stdout.String(), finalAnswer) {
		err = errors.New("the answer was not printed")
	}
	if err != nil {
		return o, fmt.Errorf("%s: %w\n%s", a.name, err, text.Clean(text.Tail(stderr.String(), 2000)))
	}
	return o, nil
}

// command passes on no variable but PATH, and so no key and no proxy.
func (l *lab) command(ctx context.Context, a agent) *exec.Cmd {
	cmd := exec.CommandContext(ctx, a.command[0], a.command[1:]...)
	cmd.Args = append(cmd.Args, prompt)
	cmd.Dir, cmd.WaitDelay = l.work(a), time.Second
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + l.home(a), "LANG=C.UTF-8", "BENCH_KEY=" + a.name}
	for _, variable := range a.env {
		cmd.Env = append(cmd.Env, l.fill(a, variable))
	}
	return cmd
}

// rounds makes a trial n times with each agent, and returns the outcomes by
// agent. They take turns, and another goes first in each round, so that a busy
// spell of the machine falls on all alike.
func (l *lab) rounds(ctx context.Context, n int, t trial) ([][]outcome, error) {
	outcomes := make([][]outcome, len(l.agents))
	for round := range n {
		for turn := range l.agents {
			i := (round + turn) % len(l.agents)
			o, err := l.run(ctx, l.agents[i], t)
			if err != nil {
				return nil, err
			}
			outcomes[i] = append(outcomes[i], o)
		}
	}
	return outcomes, nil
}

// describe names the versions and the machine.
func (l *lab) describe(ctx context.Context) string {
	ask := func(name string, args ...string) string {
		answer, err := output(exec.CommandContext(ctx, name, args...))
		if err != nil {
			return "unknown"
		}
		return answer
	}
	versions := []string{fmt.Sprintf("Reeve %s (%s)", ask("git", "describe", "--always", "--dirty"), runtime.Version())}
	for i, p := range l.peers {
		versions = append(versions, l.agents[i+1].name+" "+p.version)
	}
	if len(l.peers) > 0 {
		versions = append(versions, "Node.js "+ask("node", "--version"))
	}
	memory, _ := procBytes("/proc/meminfo", "MemTotal")
	load, _ := os.ReadFile("/proc/loadavg")
	lastMinute, _, _ := strings.Cut(string(load), " ")
	return fmt.Sprintf("Measured on %s: %s.\n%d cores of %s, %.0f GB, %s, homes on %s. Load average at the start: %s.",
		time.Now().Format("2 January 2006"), strings.Join(versions, ", "),
		runtime.NumCPU(), procField("/proc/cpuinfo", "model name"), float64(memory)/1e9, ask("uname", "-srm"),
		ask("findmnt", "--noheadings", "--first-only", "--output", "FSTYPE", "--target", l.scratch), lastMinute)
}
