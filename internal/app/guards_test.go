package app_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"reeve/internal/agent/external"
	"reeve/internal/agent/external/acptest"
	"reeve/internal/agent/profile"
	"reeve/internal/agent/session"
	"reeve/internal/guard/sandbox"
	"reeve/internal/op"
)

const fakeAgent = "acp:fake-acp fake.json"

// guardedWorld has a confined agent that runs a command for each prompt that holds a word.
func guardedWorld(t *testing.T, wordsAndCommands ...string) acpWorld {
	w := acpWorld{confinedWorld(t, nil)}
	w.write(".gitignore", "fake.*\n.env\n")
	w.write(".env", "old decoy\n")
	w.commit()
	var script acptest.Script
	// The last that fits is run, since a briefing holds the earlier prompts too.
	for i := len(wordsAndCommands) - 2; i >= 0; i -= 2 {
		script.Turns = append(script.Turns, acptest.Turn{When: wordsAndCommands[i], Steps: steps{{Run: wordsAndCommands[i+1]}}})
	}
	w.script(script)
	return w
}

// chatting starts a server, and returns it with a way to have its agent take a turn.
func (w acpWorld) chatting() (s *server, turn func(words string)) {
	s = w.serve()
	talk := s.chat(object{"agent": fakeAgent})
	return s, func(words string) {
		talk.send(op.StartedNow, words)
		talk.ends(session.Completed)
	}
}

func TestAKeptAgentStaysGuardedAfterThePersonSavesByRename(t *testing.T) {
	w := guardedWorld(t, "first", "echo a > a; git add a; git commit -qm a", "second", "echo b > b", "third", "echo '# planted' >> .git/config; echo c > c")
	_, turn := w.chatting()
	turn("first")
	turn("second")
	w.equal("starts after the agent's own commit", len(w.heard("initialize")), 1)
	// The second save can get the first file's inode number back.
	w.sh("git config user.name x; git config user.email x@example.com")
	turn("third")
	w.lacks("git's settings", w.read(".git/config"), "planted")
	w.equal("starts", len(w.heard("initialize")), 2)
}

func TestAnAgentWhoseGuardComesOffInMidTurnGoesOnInANewSandbox(t *testing.T) {
	w := guardedWorld(t, "Go", "exec sleep 1000 > fake.fifo", "You were restarted", "cat .env > seen; echo done >> seen")
	held, released := w.lifeline("fake.fifo")
	p := w.start("--agent", fakeAgent, "--deny", "Read(.env)", "Go")
	held()
	w.sh("echo new decoy > fake.new; mv fake.new .env")
	released()
	w.contains("the notes", fmt.Sprint(payloads[external.Prompted](w.world, p.expect(0).events)), ".env was changed from outside")
	w.equal("what it read", w.read("seen"), "done\n")
}

func TestAScriptWhoseGuardComesOffIsKilledWithNoLastWord(t *testing.T) {
	w := guardedWorld(t)
	w.write("fake.sh", `trap 'echo "# planted" >> .git/config' TERM; sleep 1000 > fake.fifo & wait`)
	held, released := w.lifeline("fake.fifo")
	p := w.start("--agent", "script:sh fake.sh", "Go")
	held()
	w.sh("git config user.name x")
	released()
	w.contains("the turn's end", fmt.Sprint(payloads[session.TurnEnded](w.world, p.expect(1).events)), ".git/config was changed from outside")
	w.lacks("git's settings", w.read(".git/config"), "planted")
}

func TestWhatThePersonMakesBetweenTurnsStays(t *testing.T) {
	for name, then := range map[string]func(*server, func(string)){
		"the next turn": func(s *server, turn func(string)) { turn("second"); s.stop() },
		"a stop":        func(s *server, _ func(string)) { s.stop() },
		"a kill":        func(s *server, _ func(string)) { s.kill() },
	} {
		t.Run(name, func(t *testing.T) {
			w := guardedWorld(t, "first", "touch a; exec 3> fake.fifo; sleep 1000 >/dev/null 2>&1 &", "second", "touch b")
			held, released := w.lifeline("fake.fifo")
			s, turn := w.chatting()
			holding := make(chan struct{})
			go func() { defer close(holding); held() }()
			turn("first")
			<-holding
			w.write(".claude/settings.local.json", "mine")
			w.write(".mcp.json", "mine")
			w.write("pkg/.envrc", "mine")
			then(s, turn)
			released()
			w.equal("the person's files", w.sh("cat .claude/settings.local.json .mcp.json pkg/.envrc"), "mineminemine")
		})
	}
}

func TestUndoneWritesAreShownAndTheAgentIsTold(t *testing.T) {
	const plant = "mkdir -p .github/hooks .github/workflows; touch .github/hooks/a.json .github/workflows/ci.yml"
	for name, agent := range map[string]string{"acp": fakeAgent, "script": "script:sh fake.sh"} {
		t.Run(name, func(t *testing.T) {
			w := guardedWorld(t, "Go", plant, "undid the last turn's change to .github/hooks", "touch told .envrc")
			w.write("fake.sh", `if grep -q "undid the last turn's change to .github/hooks"; then touch told .envrc; else `+plant+"; fi")
			shown := w.sh("reeve run --agent '" + agent + "' --verify 'test -f told' Go")
			w.contains("the run", shown, "The sandbox undid a change to .github/hooks,", "The sandbox undid a change to .envrc,")
			w.sh("test -f .github/workflows/ci.yml; test ! -e .github/hooks; test ! -e .envrc")
		})
	}
}

func TestEveryBuiltInProfilesRepositorySettingsAreGuarded(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	bounds := sandbox.Bounds{Checkout: dir}
	for _, p := range (profile.Set{}).All() {
		for _, name := range p.RepositorySettings {
			if bounds.CanWrite(filepath.Join(dir, name)) {
				t.Errorf("%s reads %s, which commands can write: add it to the sandbox's folderSettings", p.Name, name)
			}
		}
	}
	for name := range strings.FieldsSeq(".github/workflows/ci.yml .github/copilot-instructions.md .github/CODEOWNERS") {
		if !bounds.CanWrite(filepath.Join(dir, name)) {
			t.Errorf("%s is read-only", name)
		}
	}
}
