package app_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"reeve/internal/op"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/surface/tui"
	"reeve/internal/surface/tui/termtest"
)

// The keys, as a terminal sends them. Esc is in the form that can't be the start of another.
const (
	enter, tab, shiftTab, esc = "\r", "\t", "\x1b[Z", "\x1b[27u"
	up, down                  = "\x1b[A", "\x1b[B"
	ctrlC, ctrlD, ctrlG       = "\x03", "\x04", "\x07"
	ctrlO, ctrlR, ctrlT       = "\x0f", "\x12", "\x14"
	ctrlU, ctrlV              = "\x15", "\x16"

	idlePrompt, askReady, dialogReady = "Ask, or type / for commands", "enter answers", "enter picks"
)

// patience only turns a hang into a failure that shows the screen.
const patience = 3 * time.Minute

func pasted(words string) string { return "\x1b[200~" + words + "\x1b[201~" }

// A sitting is a person at the terminal app.
type sitting struct {
	*termtest.Terminal
	w *world
}

// sit opens the app at 80 by 24, and waits until it is ready.
func (w *world) sit(args ...string) *sitting {
	w.Helper()
	s := w.sitAt(w.command(args...))
	s.see("$")
	return s
}

func (w *world) sitAt(cmd *exec.Cmd) *sitting {
	w.Helper()
	cmd.Env = append(slices.Clone(cmd.Env), "TERM=xterm-256color")
	terminal, err := termtest.Start(cmd, 80, 24)
	w.must(err)
	w.Cleanup(func() {
		terminal.Close()
		w.awaitWorkers()
	})
	return &sitting{terminal, w}
}

// awaitWorkers waits for the background processes, which hold the home for as long as they live.
func (w *world) awaitWorkers() {
	locks, err := os.Open(w.home + "/locks")
	if err != nil {
		return
	}
	defer func() { _ = locks.Close() }()
	// So does a server, which makes the token.
	if !w.Failed() && w.read(w.home+"/token") == "" {
		w.must(syscall.Flock(int(locks.Fd()), syscall.LOCK_EX))
	}
}

func (s *sitting) until(wanted func(termtest.Screen) bool) termtest.Screen {
	s.w.Helper()
	ctx, cancel := context.WithTimeout(s.w.Context(), patience)
	defer cancel()
	screen, err := s.Await(ctx, wanted)
	s.w.must(err)
	return screen
}

// see waits until the screen or its scrollback has all of these.
func (s *sitting) see(words ...string) termtest.Screen {
	s.w.Helper()
	return s.until(func(screen termtest.Screen) bool {
		all := either(screen.Alternate, screen.Text, screen.All())
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(all, word) })
	})
}

func (s *sitting) seeTimes(n int, words string) {
	s.w.Helper()
	s.until(func(screen termtest.Screen) bool { return strings.Count(screen.All(), words) >= n })
}

func (s *sitting) seeNo(words string) {
	s.w.Helper()
	s.until(func(screen termtest.Screen) bool {
		return !strings.Contains(screen.Text, words) && strings.TrimSpace(screen.Text) != ""
	})
}

func (s *sitting) press(keys ...string) {
	s.w.Helper()
	s.w.must(s.Type(strings.Join(keys, "")))
}

// exit waits for the app's end, which must come with this code.
func (s *sitting) exit(code int) {
	s.w.Helper()
	ctx, cancel := context.WithTimeout(s.w.Context(), patience)
	defer cancel()
	if _, err := s.Await(ctx, func(termtest.Screen) bool { return false }); ctx.Err() != nil {
		s.w.Fatal(err)
	}
	if _ = s.Cmd.Wait(); s.Cmd.ProcessState.ExitCode() != code {
		s.w.Fatalf("%v, want exit %d:\n%s", s.Cmd.ProcessState, code, s.Screen().All())
	}
}

// quit is for an app with nothing at work.
func (s *sitting) quit() {
	s.w.Helper()
	s.press(ctrlU, ctrlD)
	s.exit(0)
}

// byPrompt answers by the steps of the latest message that is one of the keys, and else with "Noted."
func byPrompt(scripts map[string][]modeltest.Reply) func(modeltest.Request) modeltest.Reply {
	return func(r modeltest.Request) modeltest.Reply {
		var steps []modeltest.Reply
		for _, m := range r.Messages {
			if m.Role == model.Assistant {
				steps = steps[min(len(steps), 1):]
			}
			latest := -1
			for key, script := range scripts {
				if at := strings.LastIndex(m.Text(), key); m.Role != model.Assistant && at > latest {
					steps, latest = script, at
				}
			}
		}
		if len(steps) == 0 {
			return say("Noted.")
		}
		return steps[0]
	}
}

// faulty lends the app a node that panics when it is to make a session.
type faulty struct{ tui.CommandLine }

func (faulty) Open(context.Context) (*op.Node, error) {
	return &op.Node{Remote: func(_ context.Context, s op.Spec, _, out any) error {
		if o, ok := out.(*op.Outlook); ok {
			o.Mode = "ask"
			return nil
		} else if s.Name == op.CreateSession().Name {
			panic("the node has a fault")
		}
		return errors.New("not here")
	}}, nil
}

func crashingApp() {
	if err := tui.Run(context.Background(), faulty{}, tui.Start{Dir: "/"}, true); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
