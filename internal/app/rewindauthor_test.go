package app_test

import (
	"fmt"
	"strings"
	"testing"

	"reeve/internal/agent/external/acptest"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/rewind"
)

func (w *world) wantAuthors(id string, want ...string) {
	w.Helper()
	var got []string
	for _, k := range query[[]rewind.Hunk](w, "session", "changes", id) {
		got = append(got, fmt.Sprint(k.Path, ": ", k.Who))
	}
	if strings.Join(got, "; ") != strings.Join(want, "; ") {
		w.Errorf("got %q, want %q", got, want)
	}
}

func TestAnEditDuringAnyDriversCommandGoesOnlyOnceConfirmed(t *testing.T) {
	forEachDriver(t, part{command: "echo turn >> value; : > begun; read -r word < edited"}, func(c cast) {
		c.sh("mkfifo begun edited")
		p := c.start("Go")
		c.sh("cat begun; echo mine > notes; echo > edited")
		id := p.expect(0).Session
		c.wantAuthors(id, "notes: unknown, during turn 1", "value: unknown, during turn 1")
		back := "reeve session rewind " + id
		files := func(want string) {
			c.Helper()
			if got := c.read("notes") + c.read("value"); got != want {
				c.Errorf("the files hold %q, not %q", got, want)
			}
		}
		c.contains("the refusal", c.sh("! "+back+" --turn 1 2>&1"), `"notes", "value"`, "--confirm")
		c.contains("the rewind", c.sh(back+" --turn 1 --files --keep-unknown"), "Kept", "notes")
		files("mine\nbroken\nturn\n")
		c.sh(back + " --turn 1 --confirm --keep notes")
		files("mine\nbroken\n")
		// What is gone is neither asked about again, nor brought back.
		c.sh(back + " --turn 1 --keep notes && " + back + " --turn 1 --keep-unknown")
		files("mine\nbroken\n")
		c.sh(back + " --turn 1 --confirm")
		files("broken\n")
		c.sh(back + " --undo && ! " + back + " --turn 1 2>&1")
		files("mine\nbroken\n")
	})
}

func TestAnUndoThatTakesALaterTurnAsksToo(t *testing.T) {
	w := quietWorld(t)
	back := "reeve session rewind " + w.run(0, "Go", "--agent", "script:touch first").Session
	w.sh(back + " --turn 1 --confirm && test ! -e first && reeve run More --continue --agent 'script:touch later'")
	w.contains("the refusal", w.sh("! "+back+" --undo 2>&1"), `by you: "later"`)
	w.sh(back + " --undo --confirm && test -e first -a ! -e later")
}

func TestAnACPAgentsEditsAreItsOwnOnlyAsFarAsItHasToldThem(t *testing.T) {
	edit := func(name, before, after string) object {
		return object{"toolCallId": name, "kind": "edit", "content": []object{{"type": "diff", "path": "$CWD/" + name, "oldText": before, "newText": after}}}
	}
	unasked := func(call object) acptest.Step {
		call["sessionUpdate"], call["status"] = "tool_call", "completed"
		return acptest.Step{Update: call}
	}
	w := newACPWorld(t, doing(
		acptest.Step{Call: "fs/write_text_file", Params: object{"path": "$CWD/new/served", "content": "new\n"}},
		acptest.Step{Ask: edit("asked", "old", "new"), Run: "echo new > asked"},
		acptest.Step{Ask: edit("beyond", "old", "new"), Run: "printf 'new\\nmine\\n' > beyond"},
		acptest.Step{Ask: object{"toolCallId": "rm", "kind": "delete", "locations": []object{{"path": "$CWD/deleted"}}}, Run: "rm deleted"},
		acptest.Step{Run: "echo new > told; echo new > untold; echo new > whole"}, unasked(edit("told", "old", "new")), unasked(edit("whole", "", "new\n")),
	))
	for _, name := range []string{"asked", "beyond", "deleted", "told", "untold", "whole"} {
		w.write(name, "old\n")
	}
	id := w.drive(0, "Go").Session
	const own, unknown = ": turn 1", ": unknown, during turn 1"
	w.wantAuthors(id, "asked"+own, "beyond"+unknown, "deleted"+own, "new/served"+own, "told"+own, "untold"+unknown, "whole"+unknown)
	w.sh("reeve session rewind " + id + " --turn 1 --keep-unknown && test ! -e new")
	if got := w.sh("cat asked beyond deleted told untold whole | tr -d '\\n'"); got != "oldnewmineoldoldnewnew" {
		t.Errorf("the files hold %q", got)
	}
}

func TestAPatchNeedsNoConfirmation(t *testing.T) {
	const patch = "*** Begin Patch\n*** Delete File: gone\n*** Update File: moved\n*** Move to: far/away\n-old\n+new\n*** Add File: added\n+new\n*** End Patch"
	w := newWorld(t, modeltest.Steps(searching("apply_patch"), calls(call("apply_patch", "input", patch)), say("Done.")))
	w.write("gone", "old\n")
	w.write("moved", "old\n")
	if r := query[op.Rewind](w, "session", "rewind", w.run(0, "Go").Session, "--turn", "1"); r.ChangedFiles != 5 {
		t.Errorf("got %+v", r)
	}
	w.sh("test -e gone -a -e moved -a ! -e far -a ! -e added")
}

func TestACheckoutIsTheAgentsAloneUntilAPersonOpensIt(t *testing.T) {
	w := quietWorld(t)
	w.write("value", "")
	w.commit()
	w.sh(`reeve task add Task --agent 'script:echo x > made$(ls | grep -c made)' --verify 'test -e made1' --attempts 1; ! reeve work --no-preflight
		reeve task open t1 -c true && reeve task retry t1 && reeve work --no-preflight`)
	w.wantAuthors(query[op.TaskDetail](w, "task", "show", "t1").Session, "made0: turn 1", "made1: unknown, during turn 2")
}
