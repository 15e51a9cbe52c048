package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"reeve/internal/platform/model/modeltest"
	"reeve/internal/surface/tui/termtest"
)

const (
	screenColumns, screenRows = 100, 30
	screenPatience            = time.Minute
	// mark is a character that no agent shows unless it is typed.
	mark = "§"

	// Five seconds are too few for Codex to settle.
	settleFor, idleFor = 15 * time.Second, 10 * time.Second
	// maxIdle, in percent of a core, is what counts as no use.
	maxIdle = 0.1

	largeSession = 10_000
	keysInARound = 20
	// A cost counts as the same if it is at most sameInTheApp times the other, plus a floor in milliseconds for noise.
	sameInTheApp                     = 1.2
	resumeFloor, keyFloor, workFloor = 5, 2, 0.5
)

// terminal compares the agents' terminal apps.
func terminal(ctx context.Context, l *lab) (s section, err error) {
	if err := adoptOrphans(true); err != nil {
		return s, err
	}
	defer func() { err = errors.Join(err, adoptOrphans(false)) }()
	apps := slices.DeleteFunc(slices.Clone(l.agents), func(a agent) bool { return a.app == nil })
	progress("Opening each terminal app %d times", l.runs)
	frames, echoes := make([][]float64, len(apps)), make([][]float64, len(apps))
	// The first round only warms the homes.
	for round := range l.runs + 1 {
		for turn := range apps {
			i := (round + turn) % len(apps)
			frame, echo, err := l.timeOpening(ctx, apps[i])
			if err != nil {
				return s, fmt.Errorf("%s: %w", apps[i].name, err)
			}
			frames[i], echoes[i] = append(frames[i], frame), append(echoes[i], echo)
		}
	}
	frame := row{label: fmt.Sprintf("Terminal app: first frame with the prompt, median of %d", l.runs), format: "%.0f ms"}
	echo := row{label: "Terminal app: from the start to a typed character's echo", format: "%.0f ms"}
	fresh := row{label: "Terminal app: share of a core when idle, fresh", format: "%.3f%%"}
	used := row{label: "Terminal app: share of a core when idle, after a turn", format: "%.3f%%"}
	for i, a := range apps {
		progress("Leaving %s idle", a.name)
		before, after, err := l.idleShares(ctx, a)
		if err != nil {
			return s, fmt.Errorf("%s: %w", a.name, err)
		}
		s.columns = append(s.columns, a.name)
		frame.values, echo.values = append(frame.values, median(frames[i][1:])), append(echo.values, median(echoes[i][1:]))
		fresh.values, used.values = append(fresh.values, before), append(used.values, after)
	}
	s.rows = []row{frame, echo, fresh, used}
	if len(apps) > 1 {
		s.targets = []target{frame.against("The terminal app's first frame takes at most half of the faster peer's time", 1.0/2)}
	}
	s.targets = append(s.targets,
		target{"The fresh terminal app uses at most 0.1% of a core when idle", fresh.format, fresh.values[0], maxIdle},
		target{"After a turn it does the same, with its worker", used.format, used.values[0], maxIdle})
	return s, nil
}

// A pane has the only processes that the bench runs for as long as it is open.
type pane struct {
	*termtest.Terminal
	began time.Time
}

func openPane(cmd *exec.Cmd) (w pane, err error) {
	cmd.Env = append(cmd.Env, "TERM=xterm-256color", "LANG=C.UTF-8")
	w.began = time.Now()
	w.Terminal, err = termtest.Start(cmd, screenColumns, screenRows)
	return w, err
}

func (l *lab) openApp(ctx context.Context, a agent) (pane, error) {
	a.command, a.env = a.app, slices.Concat(a.env, a.appEnv)
	cmd := l.command(ctx, a)
	cmd.Args = a.app
	return openPane(cmd)
}

// close ends the app, and whatever that has left in the background.
func (w pane) close() {
	// The terminal is closed last, since that waits for all that hold it open.
	defer w.Close()
	_, _ = w.Cmd.Process.Kill(), w.Cmd.Wait()
	for left := descendants(os.Getpid()); len(left) > 0; left = descendants(os.Getpid()) {
		for _, pid := range left {
			_ = syscall.Kill(pid, syscall.SIGKILL)
			_, _ = syscall.Wait4(pid, nil, 0, nil)
		}
	}
}

// shows types keys, waits until all the words are on the screen, and returns the milliseconds since a moment.
func (w pane) shows(ctx context.Context, since time.Time, keys string, words ...string) (float64, error) {
	ctx, cancel := context.WithTimeout(ctx, screenPatience)
	defer cancel()
	if err := w.Type(keys); err != nil {
		return 0, err
	}
	err := w.AwaitVisible(ctx, func(text string) bool {
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
	})
	if err != nil {
		return 0, fmt.Errorf("waiting for %q: %w", words, err)
	}
	return milliseconds(time.Since(since)), nil
}

func (l *lab) timeOpening(ctx context.Context, a agent) (frame, echo float64, err error) {
	w, err := l.openApp(ctx, a)
	if err != nil {
		return 0, 0, err
	}
	defer w.close()
	if frame, err = w.shows(ctx, w.began, "", a.emptyPrompt); err != nil {
		return 0, 0, err
	}
	echo, err = w.shows(ctx, w.began, mark, a.promptStart+mark)
	return frame, echo, err
}

// idleShares measures an app before and after a turn with one step, which gets its answer only if that ran.
func (l *lab) idleShares(ctx context.Context, a agent) (fresh, used float64, err error) {
	// An app may make requests on the side, as for a title, so each is answered by what it holds.
	answer := func(r modeltest.Request) modeltest.Reply {
		if len(r.Tools) == 0 {
			return modeltest.Reply{Text: "Steps"}
		}
		return (&script{steps: 1, shell: a.shell, served: r.Step()}).answer(r)
	}
	_, err = l.server.record(a.name, answer, func() error {
		w, err := l.openApp(ctx, a)
		if err != nil {
			return err
		}
		defer w.close()
		if _, err := w.shows(ctx, w.began, "", a.emptyPrompt); err != nil {
			return err
		}
		fresh = idleShare(ctx)
		if _, err := w.shows(ctx, w.began, prompt, prompt); err != nil {
			return err
		}
		pause(ctx, time.Second) // An Enter that comes at once is taken for part of a paste.
		if _, err := w.shows(ctx, w.began, "\r", finalAnswer); err != nil {
			return err
		}
		used = idleShare(ctx)
		// An app that has died would be very idle.
		_, err = w.shows(ctx, w.began, mark, a.promptStart+mark)
		return err
	})
	return fresh, used, err
}

// idleShare is the percentage of a core that all the processes under the bench use, once they have settled.
func idleShare(ctx context.Context) float64 {
	pause(ctx, settleFor)
	before, began := cpuTime(descendants(os.Getpid())), time.Now()
	pause(ctx, idleFor)
	processes := descendants(os.Getpid())
	share := 100 * (cpuTime(processes) - before).Seconds() / time.Since(began).Seconds()
	progress("  %.3f%% of a core, in %d processes", share, len(processes))
	return share
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// A conversation is a session to resume, and what that has cost in milliseconds.
type conversation struct {
	yard
	id, lastWords string
	events        int

	resumes, keys, work []float64
}

// terminalAtLength compares Reeve's terminal app in a short session and in a long one.
func terminalAtLength(ctx context.Context, l *lab) (s section, err error) {
	if err := adoptOrphans(true); err != nil {
		return s, err
	}
	defer func() { err = errors.Join(err, adoptOrphans(false)) }()
	progress("Filling a session with %d events", largeSession)
	var small, large conversation
	if err := errors.Join(small.fill(ctx, l, 0), large.fill(ctx, l, largeSession)); err != nil {
		return s, err
	}
	progress("Resuming each session %d times", l.runs)
	for round := range l.runs + 1 {
		for turn := range 2 {
			if err := []*conversation{&small, &large}[(round+turn)%2].resume(ctx, round > 0); err != nil {
				return s, err
			}
		}
	}
	s.columns = []string{fmt.Sprint(small.events, " events"), fmt.Sprint(large.events, " events")}
	for _, cost := range []struct {
		label, format string
		small, large  []float64
		floor         float64
	}{
		{"a resume", "%.0f ms", small.resumes, large.resumes, resumeFloor},
		{"a keystroke's echo", "%.1f ms", small.keys, large.keys, keyFloor},
		{"a keystroke's processor time", "%.2f ms", small.work, large.work, workFloor},
	} {
		short, long := median(cost.small), median(cost.large)
		s.rows = append(s.rows, row{fmt.Sprintf("Terminal app: %s, median of %d", cost.label, len(cost.small)), cost.format, []float64{short, long}})
		promise := fmt.Sprintf("With 10,000 events, %s is at most %v times that of a short session, plus %v ms", cost.label, sameInTheApp, cost.floor)
		s.targets = append(s.targets, target{promise, cost.format, long, sameInTheApp*short + cost.floor})
	}
	return s, nil
}

// fill has a real run leave at least so many events. With 0, the run is one answer.
func (c *conversation) fill(ctx context.Context, l *lab, events int) (err error) {
	if c.yard, err = l.newYard(ctx, 1); err != nil {
		return err
	}
	model := httptest.NewServer(modeltest.New(talker(events)))
	defer model.Close()
	out, err := output(c.program(ctx, "sh", "-c", fmt.Sprintf(`set -e; exec 3>&1 >../log 2>&1; trap 'test $? = 0 || tail ../log >&3' EXIT
		reeve settings set providers.compat.base_url %s/v1; reeve settings set providers.compat.context_window 10000000; reeve settings set model compat/fake
		id=$(reeve run Talk --mode full --json | tail -1 | sed -n 's/.*"session": *"\([a-z0-9]*\)".*/\1/p')
		echo $id $(reeve session events $id | wc -l) >&3`, model.URL)))
	if err != nil {
		return err
	}
	id, count, _ := strings.Cut(out, " ")
	c.id, c.lastWords = id, fmt.Sprint("return day + ", (events+eventsOfAStep-1)/eventsOfAStep)
	if c.events, _ = strconv.Atoi(count); c.events < max(events, 1) {
		return fmt.Errorf("the session to resume has %d events, not %d", c.events, events)
	}
	return nil
}

// resume opens the session and types in it.
func (c *conversation) resume(ctx context.Context, counts bool) error {
	app := c.agents[0]
	w, err := openPane(c.program(ctx, app.app[0], "--resume", c.id))
	if err != nil {
		return err
	}
	defer w.close()
	took, err := w.shows(ctx, w.began, "", c.lastWords, app.emptyPrompt)
	if err != nil || !counts {
		return err
	}
	c.resumes = append(c.resumes, took)
	pause(ctx, time.Second)
	before := cpuTime(descendants(os.Getpid()))
	for typed := range keysInARound {
		// Keys that came in step with the frames would always wait for a whole one.
		pause(ctx, rand.N(40*time.Millisecond))
		if took, err = w.shows(ctx, time.Now(), mark, app.promptStart+strings.Repeat(mark, typed+1)); err != nil {
			return err
		}
		c.keys = append(c.keys, took)
	}
	c.work = append(c.work, milliseconds(cpuTime(descendants(os.Getpid()))-before)/keysInARound)
	return nil
}
