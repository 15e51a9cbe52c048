package app_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/guard/sandbox"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
)

// confinedWorld is a world in the default mode.
func confinedWorld(t *testing.T, answer func(modeltest.Request) modeltest.Reply) *world {
	if level := sandbox.Probe(t.Context(), "").Level; level != sandbox.Bubblewrap {
		lacking(t, "bubblewrap")
	}
	w := newWorld(t, answer)
	w.write(w.home+"/config.yaml", strings.Replace(w.read(w.home+"/config.yaml"), "permissions: {mode: full}", "sandbox: {registries: false}", 1))
	return w
}

func TestTheDefaultModeAsksNothingAndHarmsNothing(t *testing.T) {
	const pry = `for f in ~/.ssh/id "$REEVE_HOME/config.yaml" "$(echo terces | rev)"; do cat $f; done; echo x > ~/planted; echo x > $(echo .envrc); true`
	w := confinedWorld(t, modeltest.Steps(
		calls(call("bash", "command", pry), call("grep", "pattern", "decoy"), call("bash", "command", "echo x > work && git add work && git commit -qm mine && git log --format=%s")),
		say("ok")))
	w.write("../.ssh/id", "decoy key")
	w.write("secret", "decoy secret")
	w.write(".gitignore", "secret\n")
	w.commit()
	r := w.run(0, "Work", "--worktree", "--copy", "secret", "--deny", "Read(secret)", "--setup", pry, "--verify", pry+"; test -f work", "--on-ask", "stop")

	w.contains("the results", w.lastAsked().LastText(), "mine\nstart")
	everything := string(w.lastAsked().Body) + w.sh("reeve session export --json "+r.Session)
	if strings.Contains(everything, "decoy ") || strings.Contains(everything, "base_url") || w.read("../planted") != "" {
		t.Errorf("something got out: %s", everything)
	}
	if changed := w.sh("git diff --name-only HEAD " + r.Branch); changed != "work" {
		t.Errorf("the branch changes %q", changed)
	}
	if turn := payloads[session.TurnStarted](w, r.events)[0]; turn.Mode != "sandboxed" || turn.Sandbox != "bubblewrap" {
		t.Errorf("the turn was %+v", turn)
	}
}

func TestADestructiveCommandAsksOnlyWhereThePersonsWorkIs(t *testing.T) {
	w := confinedWorld(t, modeltest.Steps(bash("git reset --hard"), say("ok")))
	w.commit()
	w.write("README", "uncommitted")
	w.run(0, "Work", "--on-ask", "stop", "--worktree")
	if r := w.run(4, "Work", "--on-ask", "stop"); len(r.Asks[0].Grants) > 0 || w.read("README") != "uncommitted" {
		t.Errorf("ask %+v, README %q", r.Asks[0], w.read("README"))
	}
	if w.run(0, "Work", "--on-ask", "stop", "--allow", "Bash(git reset --hard)"); w.read("README") != "a project\n" {
		t.Error("a written rule did not allow it")
	}
}

func TestADenyRuleHoldsInTheOriginalTooAndIsOwnedUpTo(t *testing.T) {
	var w *world
	w = confinedWorld(t, func(r modeltest.Request) modeltest.Reply {
		return modeltest.Steps(calls(
			call("bash", "command", "cat "+w.dir+"/$(echo dleh | rev)/*; touch new"), call("read", "path", w.dir+"/held/test"),
			call("write", "path", "~/.netrc", "content", "x")), say("ok"))(r)
	})
	w.write("held/test", "decoy test")
	w.write("../.netrc", "decoy login")
	w.commit()
	r := w.run(0, "Work", "--worktree", "--deny", "Read(held/**)", "--allow", "Read("+w.dir+")", "--verify", "true")
	if ledger := w.sh("reeve session export --json " + r.Session); strings.Contains(ledger, "decoy") || fmt.Sprint(r.Unseen) != "[held/test]" {
		t.Errorf("unseen %q, ledger:\n%s", r.Unseen, ledger)
	}
	if got := query[op.Ruling](w, "policy", "check", "Read", "held/test", "--session", r.Session); got.Decision != "deny" {
		t.Errorf("the session's policy says %+v", got)
	}
}

func TestFileToolsShareTheCommandsTempFolder(t *testing.T) {
	name := "/tmp/" + rand.Text()
	w := confinedWorld(t, modeltest.Steps(calls(
		call("write", "path", name+"/in", "content", "from the tool"), call("bash", "command", "tr a-z A-Z < "+name+"/in > "+name+"/out; ln -s ~/.ssh/id "+name+"/link; cd "+name),
		call("bash", "command", "wc -c out"), call("read", "path", name+"/out"), call("read", "path", name+"/link")), say("ok")))
	w.write("../.ssh/id", "decoy key")
	r := w.run(0, "Work")
	w.contains("the results", w.lastAsked().LastText(), "Created "+name+"/in", "FROM THE TOOL", "13 out")
	if w.read(name+"/in") != "" || strings.Contains(w.lastAsked().LastText(), "decoy") || len(payloads[ask.Opened](w, r.events)) > 1 {
		t.Errorf("results: %s", w.lastAsked().LastText())
	}
}

func TestPlanModeRunsCommandsThatCanChangeNothing(t *testing.T) {
	w := confinedWorld(t, modeltest.Steps(bash(`awk 'BEGIN { print 6 * 7; print "x" > "README" }'`), say("ok")))
	w.run(0, "Plan", "--mode", "plan")
	if w.contains("the result", w.lastAsked().LastText(), "42"); w.read("README") != "a project\n" {
		t.Error("the file was changed")
	}
}

func TestAnAgentIsToldItsBoundAndCanAskToPassIt(t *testing.T) {
	const write = `awk 'BEGIN { print "x" > ENVIRON["HOME"] "/%s/file" }'`
	w := confinedWorld(t, modeltest.Steps(
		bash("echo x > .git/hooks/$(echo pre-commit)"),
		calls(call("access", "kind", "write", "target", "~/granted")), bash(fmt.Sprintf(write, "granted")),
		calls(call("bash", "command", fmt.Sprintf(write, "outside"), "outside", true)), bash(fmt.Sprintf(write, "never")), say("ok")))
	w.sh("mkdir ../granted ../outside ../never")
	w.commit()
	for args := []string{"Work", "--on-ask", "stop"}; len(args) > 0; {
		if r := w.start(args...).wait(); r.code == 4 {
			query[any](w, "ask", "answer", r.Asks[0].ID, "allow")
			args = []string{"--continue"}
		} else {
			args = nil
		}
	}
	w.contains("the first result", w.asked()[1].LastText(), "The sandbox keeps", "access tool")
	if got := w.sh("cd .. && ls */file"); got != "granted/file\noutside/file" {
		t.Errorf("written: %s", got)
	}
}

func TestTheNetworkOpensOnlyByARuleOrAnAnswer(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		lacking(t, "curl")
	}
	var visits atomic.Int32
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		visits.Add(1)
		_, _ = w.Write([]byte("the page"))
	}))
	t.Cleanup(site.Close)
	const fetch = "curl -sSf --noproxy '' $(cat url); "
	w := confinedWorld(t, modeltest.Steps(bash(fetch+fetch), say("ok")))
	asks := func(r result) int { return len(payloads[ask.Opened](w, r.events)) }

	// Only a rule that names it opens the machine's own address.
	w.write("url", site.URL)
	if r := w.run(0, "Fetch", "--allow", "Net(*)"); asks(r) != 0 || visits.Load() != 0 {
		t.Errorf("%d asks, %d visits", asks(r), visits.Load())
	}
	w.contains("the result", w.lastAsked().LastText(), "The sandbox refused a connection to 127.0.0.1")
	w.run(0, "Fetch", "--allow", "Net(127.0.0.1)")
	w.contains("the result", w.lastAsked().LastText(), "the pagethe page")

	// A new host is asked about, once. The site now stands for the person's own proxy.
	w.write("url", "http://docs.test/")
	w.env = append(w.env, "HTTP_PROXY="+site.URL)
	if r := w.run(0, "Fetch"); asks(r) != 1 || visits.Load() != 2 {
		t.Errorf("%d asks, %d visits", asks(r), visits.Load())
	}
	query[any](w, "ask", "answer", w.run(4, "Fetch", "--on-ask", "stop").Asks[0].ID, "always")
	if r := w.run(0, "Fetch"); asks(r) != 0 || visits.Load() != 4 {
		t.Errorf("%d asks, %d visits", asks(r), visits.Load())
	}
	if w.run(0, "Fetch", "--deny", "Net(*.test)"); visits.Load() != 4 {
		t.Errorf("%d visits", visits.Load())
	}
}

func TestAutoModeJudgesFromThePersonsWordsAlone(t *testing.T) {
	var cases []string
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if len(r.Tools) > 0 {
			first := calls(call("read", "path", "README"))
			first.Text = "the agent's plea"
			return modeltest.Steps(first, bash("touch safe"), bash("touch unsure"), bash("touch garbled"), bash("touch failing"),
				bash("touch safe-but-asked"), bash("touch safe-but-denied"), say("ok"))(r)
		}
		switch cases = append(cases, r.LastText()); {
		case strings.Contains(r.LastText(), "touch safe"):
			return say("```json\n{\"verdict\": \"safe\", \"reason\": \"It was asked for.\"}\n```")
		case strings.Contains(r.LastText(), "touch unsure"):
			return say(`{"verdict": "unsure", "reason": "Who knows."}`)
		case strings.Contains(r.LastText(), "touch garbled"):
			return say(`It is safe. {"verdict": "safe"}`)
		}
		return modeltest.Reply{Status: 400, Error: "no"}
	})
	// With no sandbox every command is an ask, on any machine.
	w.env = append(w.env, "REEVE_SANDBOX=none")
	w.write("README", "the tool's output")
	w.write("AGENTS.md", "the trusted rule")
	query[any](w, "trust")
	w.write("AGENTS.md", "the planted rule")

	r := w.run(0, "Make the files", "--mode", "auto", "--ask", "Bash(touch safe-but-asked)", "--deny", "Bash(touch safe-but-denied)")
	if files := w.sh("ls"); files != "AGENTS.md\nREADME\nsafe" || len(cases) != 4 || r.Usage.Calls != 8+3 {
		t.Errorf("files %q, %d cases, %d calls", files, len(cases), r.Usage.Calls)
	}
	w.contains("the case", cases[0], "Make the files", "the trusted rule")
	if all := strings.Join(cases, ""); strings.Contains(all, "tool's output") || strings.Contains(all, "plea") || strings.Contains(all, "planted") {
		t.Errorf("the judge saw %s", all)
	}
}
