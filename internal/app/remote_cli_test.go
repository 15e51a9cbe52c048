package app_test

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/google/go-cmp/cmp"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
)

// A commandOutcome is all that a command showed.
type commandOutcome struct {
	stdout, stderr string
	code           int
}

// shell runs a command line, which may fail.
func (w *world) shell(line string) commandOutcome {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(w.Context(), "sh", "-c", line)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = w.dir, w.env, &stdout, &stderr
	_ = cmd.Run()
	return commandOutcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func TestCommandsDoTheSameOnTheHomeAndThroughAServer(t *testing.T) {
	t.Parallel()
	steps := []struct {
		code       int
		line, want string
	}{
		{0, `reeve session list --json`, "[]"},
		{0, `reeve workspace add . --name mine`, "mine"},
		{0, `reeve workspace list`, "PATH"},
		{2, `reeve workspace show nothing`, "reeve: "},
		{0, `reeve agent create terse --instructions "Be brief." --max-cost 1.5 --deny "Read(.env)"`, "$1.5"},
		{0, `reeve agent list`, "terse"},
		{0, `reeve agent show terse --json`, `"max_cost":1.5`},
		{0, `reeve provider test compat`, "answered"},
		{1, `reeve provider test compat --model broken`, "no such model"},
		{0, `reeve model list --provider compat`, "compat/fake"},
		{0, `reeve settings set attempts 2 && reeve settings show 2>/dev/null`, "attempts"},
		{0, `echo content | reeve blob put`, "size  8"},
		{0, `reeve blob get $(reeve blob put README --json | cut -d'"' -f4)`, "a project"},
		{2, `reeve blob put missing`, "no such file"},
		{2, `reeve run ""`, "the prompt is empty"},
		{0, `echo Work | reeve run - --attach README --verify "test -f made" --request-id one`, "verified"},
		{0, `echo Work | reeve run - --attach README --verify "test -f made" --request-id one`, "already over"},
		{0, `echo Work | reeve run - --verify "test -f made" --request-id one --json`, `"repeated":true`},
		{2, `reeve run Other --request-id one`, "another prompt"},
		{0, `reeve session show $(reeve session list --json | sed -n 2p | cut -d'"' -f4)`, "--verify 'test -f made'"},
		{3, `reeve run Work --verify false`, "unverified"},
		{0, `reeve run Work --mode ask`, "nobody was there to ask"},
		{4, `reeve run Work --mode ask --on-ask stop`, "reeve ask answer"},
		{4, `reeve run --continue`, "reeve ask answer"},
		{5, `reeve run Work --max-turns 1 --json >../lines; code=$?; tail -1 ../lines; exit $code`, `"outcome":"limit"`},
		{1, `reeve run Work --model compat/broken`, "no such model"},
		{0, `reeve session list`, "needs_person"},
		{0, `reeve event list --type folder --json`, "[]"},
		{0, `reeve token create ci --scope read >/dev/null && reeve token list`, "never"},
	}
	varying := regexp.MustCompile(`\d{4}-\d\d-\d\d[ T][\d:.]+Z?|\b[\d.]+m?s\b|"duration_ms":\d+|\b[a-z0-9]{12}\b|127\.0\.0\.1:\d+|[\d.]+k? in\b|\$0\.\d+|"(input_tokens|cost_usd)":[\d.e-]+`)
	var transcripts [2]string
	t.Run("each", func(t *testing.T) {
		for i, name := range []string{"home", "host"} {
			t.Run(name, func(t *testing.T) {
				w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
					if r.Model == "broken" {
						return modeltest.Reply{Status: 404, Error: "no such model"}
					}
					return modeltest.Steps(bash("echo more >> made"), say("Done."))(r)
				})
				if i == 1 {
					w = w.serve().remote()
				}
				for _, step := range steps {
					got := w.shell(step.line)
					if got.code != step.code || !strings.Contains(got.stdout+got.stderr, step.want) {
						t.Errorf("%s: want exit %d and %q, got %+v", step.line, step.code, step.want, got)
					}
					shown := strings.ReplaceAll(fmt.Sprintf("$ %s\n%s--\n%s", step.line, got.stdout, got.stderr), filepath.Dir(w.dir), "")
					transcripts[i] += varying.ReplaceAllString(shown, "_")
				}
			})
		}
	})
	if diff := cmp.Diff(strings.Split(transcripts[0], "\n"), strings.Split(transcripts[1], "\n")); diff != "" {
		t.Errorf("on the home (-) and through a server (+):\n%s", diff)
	}
}

func TestARunThroughAServerRidesOutARestart(t *testing.T) {
	for name, stop := range map[string]func(*server){"kill": (*server).kill, "drain": (*server).stop} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, modeltest.Steps(bash("exec 3> alive; sleep 600"), say("Done.")))
			w.write(w.home+"/config.yaml", w.read(w.home+"/config.yaml")+"server: {drain_timeout: 1ms}\n")
			held, _ := w.lifeline("alive")
			s := w.serve()
			p := s.remote().start("Work")
			held()
			p.await("tool.started")
			stop(s)
			s.restart()
			if r := p.expect(0); r.Answer != "Done." || r.Dir != w.dir {
				t.Errorf("result %+v", r.RunResult)
			}
		})
	}
}

func TestCtrlCCancelsARunOnTheServer(t *testing.T) {
	w := newWorld(t, modeltest.Steps(bash("exec 3> alive; sleep 600")))
	held, released := w.lifeline("alive")
	p := w.serve().remote().start("Work")
	held()
	w.must(p.Process.Signal(os.Interrupt))
	if r := p.expect(130); r.Outcome != session.Aborted {
		t.Errorf("outcome %s", r.Outcome)
	}
	released()
}

func TestARunThatAQuotaStopsSaysWhenTheServerGoesOn(t *testing.T) {
	w := newWorld(t, modeltest.Steps(modeltest.Reply{Status: 429, Error: "quota", RetryAfter: "86400"}))
	remote := w.serve().remote()
	got := remote.shell("reeve run Work")
	if w.contains("stderr", got.stderr, "goes on by itself at"); got.code != w.shell("reeve run Work").code {
		t.Errorf("the exit code differs from a local run's: %+v", got)
	}
	for _, s := range query[[]op.Session](remote, "session", "list") {
		if s.ResumeAt.After(time.Now()) {
			w.contains("the session", remote.shell("reeve session show "+s.ID).stdout, "resumes")
			return
		}
	}
	t.Error("no session waits for the quota")
}

// A console is a command at a terminal.
type console struct {
	*exec.Cmd
	w      *world
	pty    *os.File
	reader *bufio.Reader
	screen string
}

func (w *world) console(args ...string) *console {
	c := &console{Cmd: w.command(args...), w: w}
	var err error
	c.pty, err = pty.Start(c.Cmd)
	w.must(err)
	w.Cleanup(func() { _ = c.pty.Close() })
	c.reader = bufio.NewReader(c.pty)
	return c
}

func (c *console) expect(words string) {
	c.w.Helper()
	for from := len(c.screen); !strings.Contains(c.screen[from:], words); {
		b, err := c.reader.ReadByte()
		if err != nil {
			c.w.Fatalf("no %q in:\n%s", words, c.screen)
		}
		c.screen += string([]byte{b})
	}
}

func (c *console) typeIn(keys string) {
	_, err := c.pty.WriteString(keys)
	c.w.must(err)
}

func TestARunThroughAServerPromptsAndDropsWhatIsAnsweredElsewhere(t *testing.T) {
	w := newWorld(t, modeltest.Steps(bash("touch refused"), bash("touch elsewhere"), bash("touch allowed"), say("All \x1b]0;title\adone.")))
	c := w.serve().remote().console("run", "Work", "--mode", "ask")
	c.expect("Allow?")
	c.typeIn("what\n")
	c.expect("Allow?")
	c.typeIn("n use the makefile\n")
	c.expect("Allow?")
	query[any](w, "ask", "answer", query[[]ask.Ask](w, "ask", "list")[0].ID, "allow")
	c.expect("Settled elsewhere")
	c.expect("Allow?")
	c.typeIn("y\n")
	c.expect("Next:")
	w.must(c.Wait())
	w.contains("the refusal", w.asked()[1].LastText(), "use the makefile")
	if files := w.sh("ls"); files != "README\nallowed\nelsewhere" || strings.Contains(c.screen, "\x1b]") || strings.Count(c.screen, "done.") != 1 {
		t.Errorf("files %q, screen %q", files, c.screen)
	}
}

func TestDetachedWorkOutlivesItsTerminal(t *testing.T) {
	gate := make(chan struct{})
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		<-gate
		return modeltest.Steps(bash("touch made"), say("Done."))(r)
	})
	terminal := exec.CommandContext(w.Context(), "sh", "-c", `reeve run Work --detach --verify "test -f made" >../id && echo left && read _`)
	terminal.Dir, terminal.Env = w.dir, w.env
	screen, err := pty.Start(terminal)
	w.must(err)
	c := &console{Cmd: terminal, w: w, reader: bufio.NewReader(screen)}
	c.expect("background process")
	c.expect("left")
	w.must(syscall.Kill(-terminal.Process.Pid, syscall.SIGHUP))
	_, _ = screen.Close(), terminal.Wait()

	id := strings.TrimSpace(w.read("../id"))
	if s := query[op.Session](w, "session", "show", id); s.Status != op.Running {
		t.Errorf("after --detach the session is %s, %s", s.Status, s.Outcome)
	}
	close(gate)
	got := w.shell("reeve session attach " + id)
	if w.contains("attach", got.stdout, "> Work", "touch made", "Done.", "verified"); got.code != 0 {
		t.Errorf("attach: %+v", got)
	}

	w.write("notes.txt", "remember the milk")
	got = w.shell("echo More | reeve message send " + id + " - --attach notes.txt")
	w.contains("message send", got.stdout+got.stderr, "started", "background process")
	got = w.shell("reeve session attach --json " + id)
	if w.contains("attach", got.stdout, `"notes.txt"`, `{"type":"result"`); got.code != 3 {
		t.Errorf("a run that changed nothing: %+v", got)
	}
}

func TestAttachTalksToASessionAndLeavesWithoutCancelling(t *testing.T) {
	for _, way := range []string{"home", "server"} {
		t.Run(way, func(t *testing.T) {
			gate := make(chan struct{})
			w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
				<-gate
				if strings.Contains(r.LastText(), "later") {
					return say("Second answer.")
				}
				return modeltest.Steps(bash("touch allowed"), say("First answer."))(r)
			})
			if way == "server" {
				w = w.serve().remote()
			}
			id := query[op.Started](w, "run", "Work", "--detach", "--mode", "ask").Session
			events := w.console("session", "events", id, "--follow")
			events.expect("model.requested")
			events.typeIn("\x03")
			_ = events.Wait()
			for _, key := range []string{"\x04", "\x03"} {
				c := w.console("session", "attach", id)
				c.expect("Type to steer")
				c.typeIn(key)
				c.expect("Detached")
				_ = c.Wait()
			}
			c := w.console("session", "attach", id)
			c.expect("Type to steer")
			c.typeIn("use tabs\n/queue and later this\n")
			c.expect("end of the turn")
			if queued := query[[]session.Queued](w, "message", "list", id); queued[len(queued)-1].Delivery != session.FollowUp {
				t.Errorf("the inbox: %+v", queued)
			}
			close(gate)
			c.expect("Allow?")
			c.typeIn("y\n")
			c.expect("Second answer.")
			w.must(c.Wait())
			if strings.Contains(c.screen, "background process") {
				t.Errorf("a session that had a worker was given another:\n%s", c.screen)
			}
			w.contains("the files", w.sh("ls"), "allowed")
			w.contains("the events", w.shell("reeve session events --type user "+id).stdout, `"text":"use tabs","delivery":"steer"`)
		})
	}
}

func TestEventsCanBeFollowed(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Done.")))
	id := query[op.Session](w, "session", "create").ID
	for i, args := range [][]string{{"session", "events", id, "--follow"}, {"session", "follow", id}, {"event", "follow"}} {
		c := w.console(args...)
		c.expect("session.created")
		title := fmt.Sprint("title", i)
		query[any](w, "session", "rename", id, title)
		c.expect(title)
		c.typeIn("\x03")
		if _ = c.Wait(); c.ProcessState.ExitCode() != 130 {
			t.Errorf("%v ended with %v", args, c.ProcessState)
		}
	}
}
