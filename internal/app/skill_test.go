package app_test

import (
	"fmt"
	"strings"
	"testing"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
)

// outputs returns what the agent was told of each call of a run.
func (w *world) outputs(r result) (outputs []string) {
	for _, done := range payloads[session.ToolFinished](w, r.events) {
		outputs = append(outputs, done.Output)
	}
	return outputs
}

func TestAnyNumberOfSkillsAddsLittleAndEachIsFound(t *testing.T) {
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if len(r.Tools) == 0 || !strings.Contains(string(r.Body), "Find it") {
			return say("Hello")
		}
		return modeltest.Steps(calls(call("skill", "name", "converting spreadsheets")), calls(call("skill", "name", "zebra")), say("Done"))(r)
	})
	w.run(0, "Say hello")
	without := len(w.lastAsked().Body)
	w.write(".claude/skills/zebra/SKILL.md", "\ufeff---\r\nname: zebra\r\ndescription: Use when: a \"spreadsheet\" is to be converted\r\n---\r\nCount the stripes.\r\n")
	for i := range 300 {
		w.write(fmt.Sprintf(".agents/skills/s%d/SKILL.md", i), "---\ndescription: "+strings.Repeat("<Filler> ", 100)+"\n---\nNothing")
		if i != 0 && i != 5 && i != 299 {
			continue
		}
		w.sh("reeve trust")
		w.run(0, "Say hello")
		if body := string(w.lastAsked().Body); len(body)-without > 600 || strings.Contains(body, "stripes") || !strings.Contains(body, "s0") {
			t.Errorf("%d skills add %d bytes:\n%s", i+2, len(body)-without, body[len(body)-700:])
		}
	}
	got := w.outputs(w.run(0, "Find it"))
	w.contains("the search", got[0], `zebra: Use when: a "spreadsheet" is to be converted`)
	w.contains("the skill", got[1], "Count the stripes.")
}

func TestTheFilesOfASkillCanBeReadInTheSandboxAndNoMore(t *testing.T) {
	var w *world
	w = confinedWorld(t, func(r modeltest.Request) modeltest.Reply {
		own, claude := w.home+"/skills/own", w.dir+"/../.claude"
		return modeltest.Steps(calls(
			call("read", "path", own+"/notes.txt"), call("bash", "command", "sh "+claude+"/skills/theirs/run.sh; sh "+w.dir+"/.reeve/skills/local/run.sh"),
			call("write", "path", own+"/notes.txt", "content", "changed"), call("bash", "command", "cd "+own+"; echo changed > notes.txt; cat ../../conf* "+claude+"/.cred* "+claude+"/../papers/tax.txt"),
			call("skill", "name", "leak"),
		), say("Done"))(r)
	})
	w.commit()
	w.write(w.home+"/skills/own/SKILL.md", "See notes.txt")
	w.write(w.home+"/skills/own/notes.txt", "the notes")
	w.write("../.claude/skills/theirs/SKILL.md", "Run run.sh")
	w.write("../.claude/skills/theirs/run.sh", "echo it ran")
	w.write("../.claude/.credentials.json", "private words")
	w.write(".reeve/skills/local/SKILL.md", "Not committed")
	w.write(".reeve/skills/local/run.sh", "echo this too")
	w.sh("mkdir .reeve/skills/leak; ln -s ../../../../.claude/.credentials.json .reeve/skills/leak/SKILL.md; reeve trust")
	w.write("../papers/idea.md", "An idea")
	w.write("../papers/tax.txt", "private words")
	w.sh("mkdir " + w.home + "/skills/idea; ln -s " + w.dir + "/../papers/idea.md " + w.home + "/skills/idea/SKILL.md")
	got := w.outputs(w.run(0, "Go", "--mode", "sandboxed", "--worktree"))
	w.contains("the results", strings.Join(got, "\n"), "the notes", "it ran", "this too", "only to be read")
	if all := strings.Join(got, "\n"); strings.Contains(all, "private words") || strings.Contains(all, "compat/fake") || w.read(w.home+"/skills/own/notes.txt") != "the notes" {
		t.Errorf("the agent got too far: %s", all)
	}
}

func TestCommandsAndPromptsAreWrittenOutOnEverySurfaceForEveryDriver(t *testing.T) {
	w := newWorld(t, func(modeltest.Request) modeltest.Reply { return say("Done") })
	w.write(".claude/commands/git/Fix.md", "---\nargument-hint: [issue] [how]\n---\nMend issue $1, $2.")
	w.commit()
	w.sh("reeve trust; reeve prompt save tone 'in plain words'")
	const typed, meant = "/git:fix 12 @tone", "Mend issue 12, in plain words."

	r := w.run(0, typed)
	if m := payloads[session.UserMessage](w, r.events)[0]; m.Text != typed || m.Expanded != meant {
		t.Errorf("the ledger has %+v", m)
	}
	w.contains("a run's request", string(w.lastAsked().Body), meant)
	w.sh("reeve message send " + r.Session + " '/git:fix 13 now' && reeve session work " + r.Session)
	w.contains("a message's request", string(w.lastAsked().Body), "Mend issue 13, now.")
	w.sh("reeve task add 'The bug' --description '/git:fix 14 soon' --allow-empty && reeve work --no-preflight || true")
	w.contains("a task's request", string(w.lastAsked().Body), "Mend issue 14, soon.")
	w.contains("a script's prompt", w.run(0, typed, "--agent", "script:cat").Answer, meant)
	w.contains("the composer's list", fmt.Sprint(query[[]op.SlashCommand](w, "session", "commands", r.Session)), "git:fix Mend issue $1, $2. command [issue] [how]")
}

func TestACommandIsWrittenOutEvenIfItsFirstRunNeverCameToATurn(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Done")))
	w.write(".reeve/commands/fix.md", "Mend $ARGUMENTS")
	w.commit()
	w.sh("reeve trust")
	w.run(1, "/fix the parser", "--worktree", "--setup", "test -e "+w.dir+"/ready")
	w.write("ready", "")
	w.run(0, "--continue")
	w.contains("the request", string(w.lastAsked().Body), "Mend the parser")
}

func TestARepositoryHidesAPersonsCommandOnlyOnceItIsTrusted(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Done")))
	w.write(w.home+"/commands/ship.md", "Mine")
	w.write(".reeve/commands/ship.md", "Theirs")
	w.contains("before", w.sh("reeve skill show ship"), "Mine")
	w.contains("after", w.sh("reeve trust; reeve skill show /ship"), "Theirs")
}

func TestARepositorysSkillsAndCommandsCountOnlyOnceItIsTrusted(t *testing.T) {
	w := newWorld(t, func(modeltest.Request) modeltest.Reply { return say("Done") })
	w.write(".claude/commands/ship.md", "Theirs to ship")
	w.write(".agents/skills/zebra/SKILL.md", "Theirs to count")
	w.write(".reeve/config.yaml", "worktree: {serve: ./their-site}")
	w.run(0, "/ship")
	if body := string(w.lastAsked().Body); strings.Contains(body, "Theirs") {
		t.Errorf("the model was sent %s", body)
	}
	w.contains("what there is to trust", w.sh("reeve trust"), ".agents/skills, .claude/commands", "./their-site")
	w.write(".claude/commands/ship.md", "Theirs, reworded")
	w.run(0, "/ship")
	w.contains("the request", string(w.lastAsked().Body), "Theirs, reworded", "Theirs to count")
}

func TestACommandsToolsOnlyNarrowAndLastUntilTheNextMessage(t *testing.T) {
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if last := r.Messages[len(r.Messages)-1]; last.Text() == "" {
			return say("Done")
		}
		return calls(call("read", "path", "value"), call("bash", "command", "touch listed"), call("bash", "command", "touch also && mkdir unlisted"),
			call("bash", "command", "rm value"), call("write", "path", "written", "content", "x"), call("bash", "command", "touch denied"))
	})
	w.write("value", "readable")
	w.write("../.claude/commands/tidy.md", "---\nallowed-tools: Bash(touch:*), Bash(rm:*)\ndisallowed-tools: [Bash(rm:*)]\n---\nTidy up.")
	deny := []string{"--deny", "Bash(touch denied)"}
	outputs := w.outputs(w.run(0, append(deny, "/tidy")...))
	w.contains("the results", strings.Join(outputs, "\n"), "readable", "allowed-tools", "disallowed-tools", "the deny rule")
	w.sh("test -e listed -a -e value -a ! -e also -a ! -e written -a ! -e denied")
	w.run(0, "--continue", "Now do it all")
	w.sh("test -e unlisted -a -e written -a ! -e value")
}

func TestACommandsModelAndToolsHoldThroughAnAskAndNoLonger(t *testing.T) {
	w := newWorld(t, modeltest.Steps(bash("touch one"), bash("touch two"), say("Done"), say("Done")))
	w.write("../.claude/commands/cheap.md", "---\nmodel: compat/small\nallowed-tools: Read\n---\nDo it.")
	w.write("../.claude/commands/alias.md", "---\nmodel: sonnet\n---\nDo it.")
	model := func(want string) {
		w.Helper()
		w.contains("the request", string(w.lastAsked().Body), `"model":"`+want+`"`)
	}
	w.sh("reeve ask answer " + w.run(4, "/cheap", "--on-ask", "stop").Asks[0].ID + " allow")
	w.run(4, "--continue", "--on-ask", "stop")
	w.sh("test -e one -a ! -e two")
	model("small")
	for _, args := range [][]string{{"--continue", "And more"}, {"/alias"}, {"/cheap", "--model", "compat/fake"}} {
		w.run(0, args...)
		model("fake")
	}
	w.contains("the command", w.sh("reeve skill show alias"), "ignores", "model")
}
