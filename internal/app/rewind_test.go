package app_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"reeve/internal/agent/external"
	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/rewind"
)

func TestEveryDriverIsRewound(t *testing.T) {
	forEachDriver(t, part{command: "echo turn >> value"}, func(c cast) {
		id := c.run(0, "Apples").Session
		c.run(0, "Pears", "--continue")
		c.write("value", "mine\n"+c.read("value"))
		query[op.Rewind](c.world, "session", "rewind", id, "--turn", "2", "--confirm")
		if got := c.read("value"); got != "mine\nbroken\nturn\n" {
			c.Errorf("the file holds %q", got)
		}
		r := c.run(0, "Plums", "--continue")
		for _, p := range payloads[external.Prompted](c.world, r.events) {
			if p.Origin != external.New {
				c.Errorf("the agent's own session was %s", p.Origin)
			}
		}
		if c.agent == "builtin" {
			if told := fmt.Sprint(c.lastAsked().Messages); !strings.Contains(told, "Apples") || strings.Contains(told, "Pears") {
				c.Errorf("the model was told: %s", told)
			}
		}
		// A turn that was rewound is still there to go back to.
		query[op.Rewind](c.world, "session", "rewind", id, "--turn", "1", "--confirm")
		if got := c.read("value"); got != "mine\nbroken\n" {
			c.Errorf("the file holds %q", got)
		}
	})
}

func TestAnAgentIsToldOfFilesRewoundUnderIt(t *testing.T) {
	w := newWorld(t, modeltest.Sequence(bash("touch made"), say("Done."), say("I see.")))
	id := w.run(0, "Apples").Session
	query[op.Rewind](w, "session", "rewind", id, "--turn", "1", "--files", "--confirm")
	w.run(0, "Pears", "--continue")
	w.contains("the request", fmt.Sprint(w.lastAsked().Messages), "Apples", `taken back changes to these files`, `"made"`)
}

func TestAnAnswerFromARewoundTurnAllowsNothing(t *testing.T) {
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if len(r.Results()) > 0 {
			return say("Done.")
		}
		c := call("bash", "command", "touch made")
		c.ID = "same"
		return calls(c)
	})
	ask := []string{"--ask", "Bash(touch:*)", "--on-ask", "stop"}
	r := w.run(4, append(ask, "Go")...)
	w.sh("reeve ask answer " + r.Asks[0].ID + " allow")
	w.run(0, "--continue")
	query[op.Rewind](w, "session", "rewind", r.Session, "--turn", "1", "--confirm")
	w.run(4, append(ask, "Go", "--continue")...)
}

func TestChangesAroundACrashAreUnknownUntilConfirmed(t *testing.T) {
	w := newWorld(t, modeltest.Sequence(bash("echo half > work; exec sleep 600 > line")))
	held, released := w.lifeline("line")
	p := w.start("Go")
	held()
	id := query[[]op.Session](w, "session", "list")[0].ID
	if out, err := w.command("session", "rewind", id, "--turn", "1").CombinedOutput(); err == nil {
		w.Errorf("a running session was rewound: %s", out)
	}
	w.must(p.Process.Kill())
	released()
	if r := query[op.Rewind](w, "session", "rewind", id, "--turn", "1"); len(r.Unknown) != 1 || w.read("work") != "half\n" {
		w.Errorf("got %+v", r)
	}
	if hunks := query[[]rewind.Hunk](w, "session", "changes", id); len(hunks) != 1 || hunks[0].By != rewind.Unknown {
		w.Errorf("got %+v", hunks)
	}
	if query[op.Rewind](w, "session", "rewind", id, "--turn", "1", "--unknown"); w.read("work") != "" {
		w.Error("the file is still there")
	}
}

func TestARewindThatStopsHalfWayCanBeUndoneOrFinished(t *testing.T) {
	w := newWorld(t, modeltest.Sequence(bash("echo new > a; echo new > z/b"), say("Done.")))
	w.write("a", "old\n")
	w.write("z/b", "old\n")
	r := w.run(0, "Go", "--verify", "true")
	// No file can be written in a folder where this stands in the way of the draft.
	w.write("z/.reeve-rewind.tmp/in-the-way", "")
	files := func(want string) {
		w.Helper()
		if got := w.read("a") + w.read("z/b"); got != want {
			w.Errorf("the files hold %q, not %q", got, want)
		}
	}
	for _, then := range [][]string{{"new\nnew\n", "--undo"}, {"old\nold\n", "--turn", "1", "--confirm"}} {
		if w.command("session", "rewind", r.Session, "--turn", "1", "--confirm").Run() == nil {
			w.Fatal("it went through")
		}
		files("old\nnew\n")
		if s := query[op.SessionDetail](w, "session", "show", r.Session); s.Outcome != session.Unverified || !s.Result.Checks[0].Stale {
			w.Errorf("it stands as %+v", s.Result)
		}
		if then[1] != "--undo" {
			w.sh("rm -r z/.reeve-rewind.tmp")
		}
		query[op.Rewind](w, append([]string{"session", "rewind", r.Session}, then[1:]...)...)
		files(then[0])
	}
}

func TestAFolderTooLargeForSnapshotsSaysSo(t *testing.T) {
	w := newWorld(t, modeltest.Sequence(bash("touch made"), say("Done.")))
	for i := range 33 {
		w.write(fmt.Sprint("big", i), "")
		w.must(os.Truncate(w.path(fmt.Sprint("big", i)), 8<<20))
	}
	w.contains("the run", w.sh("reeve run Go 2>&1"), "No snapshots are taken")
	id := query[[]op.Session](w, "session", "list")[0].ID
	w.contains("the rewind", w.sh("! reeve session rewind "+id+" --turn 1 2>&1"), "turn 1 has no snapshot", "--conversation")
	query[op.Rewind](w, "session", "rewind", id, "--turn", "1", "--conversation")
}
