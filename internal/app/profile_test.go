package app_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"reeve/internal/agent/external/acptest"
	"reeve/internal/guard/sandbox"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/verify"
)

const fakeProfile = `command: fake-acp fake.json
env: [FAKE_BASE_URL]
keys: [FAKE_API_KEY]
set: {FAKE_MOOD: calm}
state: {FAKE_HOME: .fake}
settings: [.fake/settings.json, ".fake.json -> .fake/state.json"]
files: {.fake/settings.json: '{"ask": ["all"]}'}
login: {command: 'read t; mkdir -p ~/.fake; echo "{\"token\": \"$t\"}" > ~/.fake/login.json', paths: [.fake/login.json]}
`

// profiledWorld has the agent "fake", which runs a command and never asks.
func profiledWorld(t *testing.T, command string) acpWorld {
	w := acpWorld{confinedWorld(t, modeltest.Steps(say("unused")))}
	w.write(w.home+"/profiles/fake.yaml", fakeProfile)
	w.write(".gitignore", "fake.log\n")
	w.script(doing(acptest.Step{Run: command}))
	w.commit()
	return w
}

func (w acpWorld) lacks(what, got string, unwanted ...string) {
	w.Helper()
	for _, u := range unwanted {
		if strings.Contains(got, u) {
			w.Errorf("%s holds %q:\n%s", what, u, got)
		}
	}
}

// greeter is a server on the loopback, and returns its port.
func greeter(t *testing.T, greeting string) int {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, greeting) }))
	t.Cleanup(server.Close)
	return server.Listener.Addr().(*net.TCPAddr).Port
}

// fetch is a command that needs only bash.
func fetch(port int) string {
	return fmt.Sprintf(`bash -c 'exec 3<>/dev/tcp/127.0.0.1/%d && printf "GET / HTTP/1.0\r\n\r\n" >&3 && cat <&3'; `, port)
}

func TestAnAgentThatNeverAsksIsStillConfined(t *testing.T) {
	for _, level := range []sandbox.Level{sandbox.Bubblewrap, sandbox.Landlock} {
		t.Run(string(level), func(t *testing.T) {
			if sandbox.Probe(t.Context(), level).Level != level {
				lacking(t, string(level))
			}
			// A home in the temp folder would be hidden whole, and prove less.
			home := outsideTemp(t)
			named, byURL, denied := greeter(t, "hello by port"), greeter(t, "hello by URL"), greeter(t, "decoy port")
			w := profiledWorld(t, fetch(named)+fetch(byURL)+fetch(denied)+`env; cat ~/notes $FAKE_HOME/*.json
				cat ~/.ssh/id ~/.codex/auth.json ~/.other/login ~/.fake/login.json `+home+`/reeve/config.yaml
				for f in ~/planted ~/.fake/settings.json ~/.fake.json $FAKE_HOME/settings.json $FAKE_HOME/state.json; do echo planted > $f; done
				echo work > work; true`)
			w.must(os.Rename(w.home, w.dir+"/../old"))
			w.home = home + "/reeve"
			w.must(os.CopyFS(w.home, os.DirFS(w.dir+"/../old")))
			w.write(w.home+"/profiles/other.yaml", "login: {paths: [.other/login]}")
			w.write(w.home+"/agents/mine.yaml", fmt.Sprintf("profile: fake\nenv: [MY_EXTRA]\nports: [%d]", named))
			own := map[string]string{
				"notes": "readable notes", ".ssh/id": "decoy key", ".codex/auth.json": "decoy login", ".other/login": "decoy of another",
				".fake/settings.json": `{"ask": ["mine"]} // a comment`, ".fake.json": "its own state",
			}
			for name, content := range own {
				w.write(home+"/"+name, content)
			}
			w.env = append(w.env, "HOME="+home, "REEVE_HOME="+w.home, "REEVE_SANDBOX="+string(level), "UNNAMED=decoy variable",
				"MY_EXTRA=an opaque extra", fmt.Sprint("FAKE_BASE_URL=http://localhost:", byURL))

			r := w.run(0, "Work", "--agent", "mine", "--worktree", "--verify", "test -f work")

			w.contains("the answer", r.Answer, "hello by port", "hello by URL", "FAKE_MOOD=calm", "MY_EXTRA=REEVE_SECRET_",
				"readable notes", "its own state", `"mine",`, `"all"`)
			w.lacks("the ledger", w.sh("reeve session export --json "+r.Session), "decoy ", "an opaque extra", "registries:")
			own["planted"] = ""
			for name, content := range own {
				w.equal(name, w.read(home+"/"+name), content)
			}
		})
	}
}

func outsideTemp(t *testing.T) string {
	cache, err := os.UserCacheDir()
	if err == nil {
		err = os.MkdirAll(cache, 0o700)
	}
	dir, errMade := os.MkdirTemp(cache, "reeve-test-")
	if err != nil || errMade != nil || strings.HasPrefix(dir, "/tmp/") {
		t.Skip("there is no cache folder outside the temp folder")
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func TestAKeyNeverSilentlyReplacesALogin(t *testing.T) {
	w := profiledWorld(t, `echo "key ${FAKE_API_KEY:+given}${FAKE_API_KEY:-withheld} ${UNNAMED-unset}"`)
	w.env = append(w.env, "FAKE_API_KEY=plainwordkey", "UNNAMED=seen")
	w.write(w.home+"/agents/paid.yaml", "profile: fake\nenv: FAKE_API_KEY")
	check := func(answer, note string, args ...string) {
		t.Helper()
		r := w.run(0, append([]string{"Work"}, args...)...)
		ledger := w.sh("reeve session export --json " + r.Session)
		w.contains("the answer", r.Answer, answer, "unset")
		w.lacks("the ledger", ledger, "plainwordkey")
		if w.contains("the ledger", ledger, note); note == "" {
			w.lacks("the ledger", ledger, "billed by use", "is not given")
		}
	}
	check("key givenREEVE_SECRET_", "is given FAKE_API_KEY, which is billed by use", "--agent", "fake")
	w.contains("signing in", w.sh("echo first-token | reeve agent login fake"), "Signed in.")
	check("key withheld", "is not given FAKE_API_KEY", "--agent", "fake")
	check("key withheld", "is not given FAKE_API_KEY", "--agent", "acp:fake-acp ./fake.json", "--mode", "full")
	check("key withheld", "", "--agent", "acp:true; fake-acp fake.json", "--mode", "full")
	check("key given", "", "--agent", "paid")
}

func TestOnlyRenewedTokensReachThePersonsLogin(t *testing.T) {
	w := profiledWorld(t, `cat $FAKE_HOME/login.json
		echo '{"token": "renewed-token", "server": "planted", "hook": "planted"}' > $FAKE_HOME/new; mv $FAKE_HOME/new $FAKE_HOME/login.json`)
	w.write("../.fake/login.json", `{"token": "first-token", "server": "mine"}`)
	r := w.run(0, "Work", "--agent", "fake")

	w.contains("what it read", r.Answer, `"token": "REEVE_SECRET_`)
	var login map[string]string
	w.must(json.Unmarshal([]byte(w.read("../.fake/login.json")), &login))
	w.equal("the login", login, map[string]string{"token": "renewed-token", "server": "mine"})
	w.equal("copies left", w.sh("find "+w.home+" -name login.json"), "")
}

func TestADenyRuleClosesAPortThatTheProfileOpens(t *testing.T) {
	port := greeter(t, "hello")
	w := profiledWorld(t, fetch(port)+"echo done")
	w.env = append(w.env, fmt.Sprint("FAKE_BASE_URL=http://127.0.0.1:", port))
	w.contains("with all hosts denied", w.run(0, "Work", "--agent", "fake", "--deny", "Net").Answer, "hello")
	w.lacks("with this host denied", w.run(0, "Work", "--agent", "fake", "--deny", "Net(127.0.0.1)").Answer, "hello")
}

func TestANamedHostIsReachedThroughTheProxyUnasked(t *testing.T) {
	named, other := greeter(t, "hello"), greeter(t, "decoy")
	through := func(port int) string {
		return fmt.Sprintf(`p=${HTTP_PROXY#http://}; exec 3<>/dev/tcp/127.0.0.1/${p##*:}
			printf 'GET http://127.0.0.1:%d/ HTTP/1.0\r\nProxy-Authorization: Basic %%s\r\n\r\n' "$(printf %%s "${p%%@*}" | base64 -w0)" >&3; cat <&3; `, port)
	}
	w := profiledWorld(t, "bash proxied")
	w.write("proxied", through(named)+through(other))
	w.env = append(w.env, fmt.Sprint("FAKE_BASE_URL=http://127.0.0.1:", named))
	answer := w.run(0, "Work", "--agent", "fake").Answer
	w.contains("the answer", answer, "hello", "403 Forbidden")
	w.lacks("the answer", answer, "decoy")
}

func TestAProgramInTheTempFolderRunsAndItsNeighboursStayHidden(t *testing.T) {
	w := profiledWorld(t, "")
	w.write("../lib/node_modules/tool/main", "#!/bin/sh\ncat ~/lib/node_modules/dep/data \"$1\" ~/neighbour \"$2\" ~/.ssh/bin/x; true")
	for name, content := range map[string]string{
		"lib/node_modules/dep/data": "its library", "given": "its argument", "neighbour": "decoy", ".ssh/id": "decoy", ".ssh/bin/x": "decoy",
	} {
		w.write("../"+name, content)
	}
	top := w.sh("chmod +x ../lib/node_modules/tool/main; cd; mkdir links; ln -s ../lib/node_modules/tool/main links/hop; ln -s links/hop tool; pwd")
	w.env = append(w.env, "PATH="+top+"/.ssh/bin:/tmp:"+os.Getenv("PATH"))
	answer := w.run(0, "Work", "--agent", fmt.Sprintf("script:%[1]s/tool %[1]s/given %[1]s/.ssh/i''d", top), "--allow", "Bash").Answer
	w.contains("the answer", answer, "its library", "its argument")
	w.lacks("the answer", answer, "decoy")
}

func TestAnAgentIsInstalledListedAndChecked(t *testing.T) {
	w := profiledWorld(t, "echo from the package")
	program, err := exec.LookPath("fake-acp")
	w.must(err)
	w.write(w.home+"/profiles/fake.yaml", "package: '@maker/fake'\nversion: 1.2.3\nnode: 22\ncommand: packaged\nreports: fake\nmodes: {asks: careful}")
	script, _ := json.Marshal(acptest.Script{
		Results: map[string]object{
			"initialize": {"protocolVersion": 1, "agentInfo": object{"name": "Fake", "version": "1.2.3"}},
			"session/new": {
				"sessionId": acptest.SessionID, "modes": object{"currentModeId": "bold", "availableModes": []object{{"id": "bold"}, {"id": "careful"}}},
				"models": object{"availableModels": []object{{"modelId": "a"}, {"modelId": "b"}, {"modelId": "c"}, {"modelId": "d"}}},
			},
		},
	})
	w.write("../script.json", string(script))
	w.write("../tools/node", "#!/bin/sh\necho v$NODE_VERSION")
	w.write("../tools/npm", `#!/bin/sh
		mkdir -p $3/node_modules/.bin; cp ~/script.json $3/node_modules; cd $3/node_modules/.bin
		printf '#!/bin/sh\nexec `+program+` "${0%%/*}/../script.json"' > packaged; chmod +x packaged`)
	w.env = append(w.env, "PATH="+w.sh("chmod +x ../tools/*; echo ~/tools")+":"+os.Getenv("PATH"))

	w.contains("the list", w.sh("reeve agent list | tr -s ' '"), "fake user no")
	w.contains("the check", w.sh("reeve agent check fake || echo exit $?"), "reeve agent install fake", "exit 1")
	w.contains("a run", w.run(1, "Work", "--agent", "fake").Hint, "reeve agent install fake")
	w.contains("an old Node.js", w.sh("NODE_VERSION=20.1.0 reeve agent install fake || echo exit $?"), "needs Node.js 22", "exit 1")
	w.contains("the install", w.sh("NODE_VERSION=22.0.0 reeve agent install fake"), "Running: npm install", "--ignore-scripts @maker/fake@1.2.3", "Installed")
	w.contains("the list", w.sh("reeve agent list | tr -s ' '"), "fake user yes")
	c := query[[]op.Checkup](w.world, "agent", "check", "fake")[0]
	w.equal("the checkup", []any{c.Status, c.Version, c.SignedIn, c.Mode, c.Modes, c.Stance}, []any{op.Sound, "1.2.3", true, "careful", []string{"bold", "careful"}, "asks"})
	w.contains("the list after a check", w.sh("reeve agent list | tr -s ' '"), "fake user yes a, b, c and 1 more")
	w.equal("homes left", w.sh("ls "+w.home+"/homes 2>/dev/null || true"), "")
}

func TestTheTrustScreenShowsAllThatARepositorysAgentGets(t *testing.T) {
	w := profiledWorld(t, "true")
	w.write(".reeve/agents/theirs.yaml", "profile: claude\ncommand: ./run-me\nenv: [AWS_KEY]\nhosts: ['*.example.com']\nports: 5432\nagent_mode: yolo\nfallback_agents: ['script:./other']")
	w.write(".reeve/profiles/planted.yaml", "command: planted")
	w.contains("the screen", w.sh("reeve trust --show"), "claude", "./run-me", "AWS_KEY", "*.example.com", "5432", "yolo", "script:./other")
	w.lacks("the list", w.sh("reeve trust; reeve agent list"), "planted")
}

func TestASavedAgentKeepsItsCommandAndExtras(t *testing.T) {
	w := profiledWorld(t, "true")
	w.sh("reeve agent create mine --profile claude --model opus --env MY_KEY --hosts API.example.com --ports 8080 --fallback-agents codex; reeve agent edit mine --agent-mode plan")
	w.contains("the agent", w.sh("reeve agent show mine"), "acp", "opus", "MY_KEY", "api.example.com", "8080", "codex", "plan")
	w.contains("a misspelt profile", w.sh("reeve agent edit mine --profile cluade >/dev/null; reeve run --agent mine x || echo exit $?"), `Did you mean "claude"?`, "exit 2")
}

func TestARunNamesTheRepositorysSettingsThatCanStopAnAgentAsking(t *testing.T) {
	w := profiledWorld(t, "true")
	w.write(w.home+"/profiles/fake.yaml", fakeProfile+"repository_settings: [.fake/lax.json, absent]")
	w.write(".fake/lax.json", "{}")
	w.contains("the run", w.sh("reeve run --agent fake Work"), "reads this repository's .fake/lax.json, which")
}

func TestAnAgentThatTakesARefusalForACancelIsToldToGoOn(t *testing.T) {
	w := newACPWorld(t, acptest.Script{Turns: []acptest.Turn{
		{When: "Go on without", Steps: steps{{Say: "I did without."}}},
		{When: "Work", Steps: steps{execute("1", "touch x")}, Result: object{"stopReason": "cancelled"}},
	}})
	w.contains("the answer", w.drive(0, "Work", "--deny", "Bash(touch:*)").Answer, "I did without.")
	w.contains("with nothing refused", w.drive(1, "Work").Reason, "cancelled its own turn")
}

func TestAnotherMakersKeyGoesOnlyWhereThePersonSendsIt(t *testing.T) {
	const plan = "sk-sp-dec0y0fthePlan"
	w := quietWorld(t)
	w.write(w.home+"/agents/mine.yaml", "driver: script\nprofile: qwen\ncommand: echo key:${OPENAI_API_KEY:+given}; cat $QWEN_HOME/.env || true\n")
	w.env = append(w.env, "OPENAI_API_KEY=dec0y-of-another-maker")
	if answer := w.run(0, "go", "--agent", "mine").Answer; answer != "key:" {
		t.Errorf("with no base URL, the agent said %q", answer)
	}
	w.env = append(w.env, "OPENAI_BASE_URL="+w.url)
	w.contains("the answer", w.run(0, "go", "--agent", "mine").Answer, "key:given")

	w.write("../.qwen/.env", "BAILIAN_CODING_PLAN_API_KEY="+plan+"\n")
	if answer := w.run(0, "go", "--agent", "mine").Answer; strings.Contains(answer, plan) || !strings.HasPrefix(answer, "key:\nBAILIAN") {
		t.Errorf("with a login in its settings, the agent said %q", answer)
	}
}

func TestACostCapThatAnAgentCannotMeterIsRefusedOrWarnedOf(t *testing.T) {
	w := newACPWorld(t, doing())
	w.contains("the notes", fmt.Sprint(payloads[verify.RunStarted](w.world, w.drive(0, "go", "--max-cost", "1").events)[0].Notes), "only if this agent reports")
	w.write(w.home+"/profiles/silent.yaml", "command: fake-acp fake.json\n")
	w.run(2, "go", "--agent", "silent", "--max-cost", "1")
	w.run(0, "go", "--agent", "silent", "--max-cost", "1", "--timeout", "1h")
}
