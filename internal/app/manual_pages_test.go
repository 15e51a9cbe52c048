package app_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	"reeve/internal/agent/external/acptest"
	"reeve/internal/op"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/store/pgtest"
	"reeve/internal/work/board"
	"reeve/internal/work/forge"
	"reeve/internal/work/forge/forgetest"
	"reeve/internal/work/messenger/messengertest"
)

// lessons has each page of the manual that has commands. Every address that one names leads to a fake.
func lessons() []lesson {
	return []lesson{
		{page: "access", read: readAccess},
		{page: "acp", read: readACP},
		{page: "agents", read: readAgents},
		{page: "api", read: readAPI},
		{page: "automations", read: readAutomations, model: modeltest.Steps(say("name: triage\non: {forge: issue, look: '0 9 * * mon-fri'}\ndo: {task: {workflow: triage-issue}}"))},
		{page: "backlog", read: readBacklog},
		{page: "board", read: readBoard},
		{page: "board-tools", read: readBoardTools, model: inquisitive()},
		{page: "chat", read: readChat},
		{page: "cli", read: readCLI},
		{page: "cluster", read: readCluster},
		{page: "deploy", read: readDeploy},
		{page: "editors", read: readEditors, model: modeltest.Steps(calls(call("write", "path", "a.work", "content", "done")), say("Done."))},
		{page: "eval", read: readEval},
		{page: "executors", read: readExecutors},
		{page: "first-run", read: readFirstRun},
		{page: "forges", read: readForges},
		{page: "goals", read: readGoals},
		{page: "handoff", read: readHandoff},
		{page: "judges", read: readJudges},
		{page: "landing", read: readLanding},
		{page: "mcp-servers", read: readMCPServers, model: modeltest.Steps(searching("k0"), calls(call("mcp__docs__t0")), say("Done."))},
		{page: "memory", read: readMemory, model: modeltest.Steps(say(`{"statements": [{"text": "Within a month.", "passage": 1, "quote": "Refunds take thirty days"}]}`))},
		{page: "money", read: readMoney, model: metered},
		{page: "monitoring", read: readMonitoring},
		{page: "optimize", read: readOptimize, model: improving},
		{page: "packs", read: readPacks},
		{page: "permissions", read: readPermissions, model: modeltest.Steps(bash("git tag v1"), say("Done."))},
		{page: "profiles", read: readProfiles},
		{page: "proof", read: readProof, model: modeltest.Steps(bash(addTest+"; touch a.work; echo edited > testdata/dates"), say("Done."))},
		{page: "review", read: readReview, model: reviewed},
		{page: "rewind", read: readRewind, model: writesOrRuns},
		{page: "run", read: delivers("reeve/fix-the-date-parser")},
		{page: "secrets", read: readSecrets},
		{page: "server", read: readServer},
		{page: "settings", read: readSettings},
		{page: "shared-state", read: readSharedState},
		{page: "skills", read: readSkills},
		{page: "team", read: readTeam},
		{page: "web", read: readWeb},
		{page: "workbench", read: readWorkbench},
		{page: "worktrees", read: delivers("reeve/fix-the-parser")},
	}
}

const (
	goTest       = "go test ./..."
	addTest      = "echo 'func TestParse(t *testing.T) { parse(t) }' > parse_test.go"
	secretPrompt = "Paste it"
)

func (r *reader) needs(programs ...string) {
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			lacking(r.T, program)
		}
	}
}

// exports sets variables in this terminal, and in all others.
func (r *reader) exports(env ...string) {
	r.env = append(r.env, env...)
	r.newTerminal()
}

// keeps commits files, which come as pairs of name and content.
func (r *reader) keeps(files ...string) {
	for i := 0; i < len(files); i += 2 {
		r.write(files[i], files[i+1])
	}
	r.commit()
}

// proves puts so many verified tasks on the board.
func (r *reader) proves(tasks int) {
	for i := range tasks {
		r.addTask(fmt.Sprint("Part ", i+1), "--verify", goTest)
	}
	r.work(0)
}

// agentScript is a fake ACP agent that does the work, and has one mode and one model.
func (r *reader) agentScript(mode string) string {
	script := doing(execute("a", "echo done > $$-$(ls | wc -l).work"), acptest.Step{Say: "The other agent is done."})
	script.Results = map[string]object{"session/new": {
		"sessionId": acptest.SessionID,
		"modes":     object{"currentModeId": mode, "availableModes": []object{{"id": mode, "name": mode}}},
		"configOptions": []object{{
			"id": "model", "name": "Model", "category": "model", "type": "select", "currentValue": "large", "options": []object{{"value": "large", "name": "Large"}},
		}},
	}}
	r.write("../bin/"+mode+".json", asJSON(script))
	return "exec fake-acp " + r.path("../bin/"+mode+".json")
}

// hasAgents stands in for Claude Code and Codex, which the tests in e2e run.
func (r *reader) hasAgents() {
	r.program("../bin/node", "echo v22.0.0")
	r.program("../bin/claude-agent-acp", r.agentScript("default"))
	r.program("../bin/codex-acp", r.agentScript("read-only"))
	r.write("../.claude/.credentials.json", `{"token": "a made-up login"}`)
	r.write("../.codex/auth.json", `{"token": "a made-up login"}`)
}

// hasGitHub is withGitHub for one who has a model already.
func (r *reader) hasGitHub() forgetest.Forge {
	settings := r.read(r.home + "/config.yaml")
	hub := withGitHub(r.world)
	r.addSettings(settings)
	r.exports()
	return hub
}

// pastes enters a command that reads a secret from the terminal.
func (r *reader) pastes(name, secret string) {
	r.Helper()
	r.answers(secretPrompt, secret)
	r.contains("the vault", r.sh("reeve secret list"), name)
}

func first(pattern, text string) string { return regexp.MustCompile(pattern).FindString(text) }

func delivers(branch string) func(*reader) {
	return func(r *reader) {
		r.types("✓ verified", branch)
		r.hasWork(branch, 1)
		r.hasWork("main", 0)
	}
}

func readAccess(r *reader) {
	r.enters("reeve_", "token ci")
	r.enters("read, run")
	r.enters("Revoked ci")
	r.enters("admin")
	r.enters("/signin")
	r.enters("token create", "token revoke")

	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	r.must(err)
	r.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	r.write("chain.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	r.enters()
	r.server.client.Transport = lender.Client().Transport
	r.server.expect(200, "GET /v1/tasks", nil)
	r.server.stop()
	r.enters()
	r.contains("a link", r.server.remote().sh("reeve signin"), "https://reeve.example.com/signin")
}

func readACP(r *reader) {
	r.hasAgents()
	r.program("../bin/my-agent", r.agentScript("default"))
	r.enters("✓ verified")
	r.hasWork("reeve/fix-the-parser", 1)
	r.enters("The other agent is done.")
}

func readAgents(r *reader) {
	r.enters("fixer")
	r.contains("the agent", r.sh("reeve agent show fixer"), "ollama/qwen3-coder")
	r.enters("fixer")
	shown := r.sh("reeve agent show fixer")
	r.contains("the agent", shown, "high", "Edit(migrations/**)")
	r.lacks("the agent", shown, "qwen3-coder")
}

func readAPI(r *reader) {
	r.needs("curl")
	r.enters()
	r.has("localhost:7878", r.server.url())
	r.enters()
	r.enters(`"path":"` + r.dir)
	r.watches("kv.", func() { r.sh("reeve kv set busy $$") })
}

func readAutomations(r *reader) {
	r.hasGitHub()
	r.enters("fixes")
	r.enters("deps", "03:00")
	r.enters("triage", "It does nothing yet")
	r.write("../app.log", "")
	r.has("/var/log/app.log", r.path("../app.log"))
	r.enters("errors")
	r.enters("reports")
	r.contains("the list", r.sh("reeve automation list"), "fixes", "deps", "draft", "errors", "reports")
}

func readBacklog(r *reader) {
	page, err := os.ReadFile("../../" + r.page)
	r.must(err)
	r.write("backlog.md", first("(?s)# Tonight[^#]*priority: high\n", string(page)))
	r.enters("Fix the date parser", "go test ./dates")
	r.lacks("the board", r.sh("reeve task list"), "Fix the date parser")
	r.enters("Show the weekday")
	r.enters("3 landed")
	r.hasWork("main", 3)
}

func readBoard(r *reader) {
	r.write("backlog.md", "- [ ] Name the months\n  verify: go test ./...\n")
	r.types("t1", "t2", "Name the months", "landed")
	r.hasWork("main", 3)
}

func inquisitive() answer {
	store, system := object{"question": "Which store?", "options": []string{"SQLite", "Postgres"}}, object{"question": "Where?", "options": []string{"here", "there"}}
	asks := func(questions ...object) []modeltest.Reply {
		return []modeltest.Reply{calls(use("ask_person", object{"questions": questions}))}
	}
	return byTitle(map[string][]modeltest.Reply{"Ask once": asks(store), "Ask twice": asks(store, system), "Ask in vain": asks(system)})
}

func readBoardTools(r *reader) {
	for _, title := range []string{"Ask once", "Ask twice", "Ask in vain"} {
		r.addTask(title)
	}
	r.work(4, "--parallel", "1")
	r.enters("Which store?", "2. Postgres")
	for _, id := range []string{"t1", "t2", "t3"} {
		r.has("k3f9", query[op.TaskDetail](r.world, "task", "show", id).Asks[0].ID)
		r.enters()
	}
	r.work(0)
	r.contains("the first answer", r.personsWords("t1"), "Postgres")
	r.contains("the second answer", r.personsWords("t2"), "1. Postgres\n2. only on Linux")

	r.write("plan.md", "First the parser.\n")
	r.enters("revision 1")
	r.enters("First the parser.")
	r.enters("the command line")
}

func readChat(r *reader) {
	telegram := messengertest.New(r.T, "telegram")
	r.addSettings(fmt.Sprintf("channels: {telegram: {workspace: %q, base_url: %q, token_env: TELEGRAM_BOT_TOKEN}}", r.dir, telegram.URL))
	r.pastes("TELEGRAM_BOT_TOKEN", messengertest.Token)
	r.enters()
	telegram.Connected(1)
	telegram.Say(spoken{User: ann, Text: first(`!pair \S+`, r.enters("!pair "))})
	telegram.Await("You are paired")
	before := len(telegram.Posts())
	if r.enters("took the message"); len(telegram.Posts()) != before+1 {
		r.Errorf("the chat has:\n%s", telegram.Transcript())
	}
}

func readCLI(r *reader) {
	r.needs("bash", "zsh", "fish", "man")
	s := r.serve()
	r.has("https://reeve.example.com", s.url())
	r.has("REEVE_TOKEN=…", "REEVE_TOKEN="+s.token)
	r.newTerminal("REEVE_HOME=" + r.TempDir())
	r.types("✓ verified")
	s.stop()

	r.sh("rm *.work $REEVE_HOME/token")
	r.newTerminal()
	r.types("✓ verified")
	r.awaitWorkers()
	r.contains("what the model heard", string(r.lastAsked().Body), "Keep the old format working")

	r.contains("bash's completions", r.sh("bash -c '"+r.copies().Text+"; complete -p reeve'"), "reeve")
	r.contains("zsh's completions", r.sh("zsh -fc 'autoload compinit; compinit -D -u; "+r.copies().Text+"; echo $_comps[reeve]'"), "_reeve")
	r.enters()
	r.contains("fish's completions", r.sh(`fish -c 'complete -C "reeve task la"'`), "land")
	r.enters("reeve task land")
	r.enters()
	r.contains("the manual page", r.read("../.local/share/man/man1/reeve.1"), ".TH")
}

func readCluster(r *reader) {
	database := pgtest.URL(r.T, r.home)
	if database == "" {
		r.Skip("this page needs PostgreSQL, which `.ci/run postgres` gives it")
	}
	r.addSettings("verify: [go test ./...]")
	r.sh("git clone -q --bare . ../app.git")
	r.has("postgres://reeve:PASSWORD@db.example.com/reeve", "'"+database+"'")
	r.has("/var/lib/reeve REEVE_TOKEN=… REEVE_VAULT_KEY=…", r.home+" REEVE_TOKEN="+readersToken+" REEVE_VAULT_KEY="+strings.Repeat("k", 32))
	r.has("git@example.com:acme/app.git", "file://"+r.path("../app.git"))
	r.newTerminal("REEVE_DATABASE_URL=")
	r.enters()
	r.enters()
	r.enters()
	s := r.server
	r.types("t1")
	s.reaches("t1", board.Landed)
}

func readDeploy(r *reader) {
	r.needs("openssl")
	r.write("deploy/compose.yaml", "")
	r.types()
	if env := r.read("deploy/.env"); !regexp.MustCompile(`^(\w+=[0-9a-f]{64}\n){3}$`).MatchString(env) {
		r.Errorf(".env has %q", env)
	}
	r.contains("its mode", r.sh("ls -l deploy/.env"), "-rw-------")
}

func readEditors(r *reader) {
	r.exports("ANTHROPIC_API_KEY=a-key-for-the-fake-model")
	e := r.editorAt(r.aside(), acp.ClientCapabilities{})
	e.begin()
	r.contains("what the editor shows", e.prompt("Fix the parser", acp.StopReasonEndTurn).json(), goTest)
	if asked := r.lastAsked(); asked.Model != "claude-sonnet-4-5" || r.read("a.work") != "done" {
		r.Errorf("%s wrote %q", asked.Model, r.read("a.work"))
	}
}

func readEval(r *reader) {
	r.hasAgents()
	r.program("../bin/go", `case $1 in env) echo "$GOCACHE";; test) [ ! -e parse_test.go ] || ls *.work;; esac`)
	r.keeps("parse_test.go", "package parse\n", "true.work", "done\n")
	r.has("ID", first(`eval-\w+`, r.enters("builtin", "codex")))
	r.enters("1/1 100%")

	r.program("../bin/pytest", `test "$1" = test_parse && ls *.work`)
	r.sh("git clone -q . ../clones/acme__app")
	r.write("swe-bench.jsonl", asJSON(object{
		"instance_id": "acme__app-1", "repo": "acme/app", "base_commit": r.sh("git rev-parse HEAD^"), "problem_statement": "Fix the parser",
		"patch": r.sh("git diff HEAD^ -- true.work"), "test_patch": r.sh("git diff HEAD^ -- parse_test.go"), "FAIL_TO_PASS": []string{"test_parse"},
	}))
	r.enters("1/1 100%")
	r.has("ID", first(`eval-\w+`, r.enters()))
	r.enters()
	r.contains("the predictions", r.read("predictions.jsonl"), `"instance_id":"acme__app-1"`, "+done")

	r.write("../patches/true.sh", "echo done > true.work")
	r.write("../std/README", "")
	r.exports("PATCHES="+r.path("../patches"), "STD="+r.path("../std"))
	r.enters("1/1 100%", "0/1 0%")
}

func readExecutors(r *reader) {
	// The host is this machine. The tests in e2e reach a real sshd.
	r.program("../bin/ssh", `for last; do :; done; exec sh -c "$last"`)
	r.addSettings(`executors: {box: {kind: podman, image: localhost/golang}, big: {kind: ssh, host: build.invalid}}`)
	r.enters("box", "big")
	r.enters("ran a command")
	r.enters("t1")
	r.work(0)
	r.contains("the task's ledger", asJSON(r.ledger("t1")), `"executor":"big"`)
	r.sh("reeve tenant create acme")
	r.enters()
	r.contains("the tenant's executors", r.sh("REEVE_TENANT=acme reeve executor list"), "box", "big")
}

func readFirstRun(r *reader) {
	r.hasAgents()
	r.exports("OPENAI_API_KEY=an-openai-key", "OLLAMA_HOST="+r.mock(&modeltest.Server{Installed: []modeltest.Installed{{Name: "qwen3-coder", Capabilities: []string{"tools"}}}}))
	c, printed := r.copies(), ""
	// Local servers are given only a moment, which one on a busy machine can miss.
	for try := 0; try < 10 && !strings.Contains(printed, "served locally"); try++ {
		printed = r.sh(c.Text)
	}
	r.compares(c, printed)
}

func readForges(r *reader) {
	hub := r.hasGitHub()
	r.addSettings("verify: [go test ./...]")
	hub.Push("theirs", map[string]string{"theirs": "a start\n"})
	r.has("https://github.com/acme/app/issues/12", hub.OpenIssue(forgetest.Writer, "Dates are off by one", "").URL)
	r.has("https://github.com/acme/app/pull/15", hub.OpenPull(forgetest.Writer, forge.Proposal{Title: "Name the months", Head: "theirs", Base: "main"}).URL)
	r.has("https://github.com/acme/app/issues/14", hub.OpenIssue(forgetest.Writer, "Move the router", "").URL)
	r.enters("t1", "Dates are off by one")
	r.enters("t2", "Name the months")
	r.enters("t3")
	r.answers("[y]es", "y", "verified")
	r.has("t7", r.addTask("Show the weekday"))
	r.enters()
	r.enters("fixes")
	r.work(0)
	r.contains("the pull requests", fmt.Sprint(hub.Pulls()), "Dates are off by one", "Fix the date parser", "Move the router", "Show the weekday")
	r.contains("their branch", hub.Git("ls-tree", "theirs"), ".work")
}

func readGoals(r *reader) {
	r.answers("[y]es", "y", "verified")
	r.hasWork(r.goal("t1").Branch, 1)
	r.has("t7", "t1")
	r.enters("move-router")
	r.answers("[y]es", "y", "Move the router of shop", "verified")
}

func readHandoff(r *reader) {
	r.hasAgents()
	r.program("codemod.sh", "touch renamed.work")
	r.commit()
	r.enters("✓ verified")
	r.hasWork("reeve/rename-the-package", 1)
	r.has("ID", query[[]op.Session](r.world, "session", "list")[0].ID)
	r.enters("The other agent is done.", "✓ verified")
	r.hasWork("reeve/rename-the-package", 2)
}

func readJudges(r *reader) {
	r.hasAgents()
	r.enters("✓ verified", "1 checked by command, 1 judged by a model")
	r.sh("rm *.work")
	r.enters("verified")
	r.contains("the ways", r.sh("reeve task compare t1"), "t2", "t3", "t4", "They are alike.")
	r.hasWork("reeve/speed-up-the-parser", 1)
	id := first(`t\d+`, r.enters())
	r.work(0)
	r.contains("the ways", r.sh("reeve task compare "+id), "claude", "codex")
	r.hasWork("reeve/fix-the-flaky-test", 1)
}

func readLanding(r *reader) {
	r.proves(3)
	r.sh("git clone -q --bare . ../origin.git && git remote add origin ../origin.git")
	r.has("t3", "t1")
	r.has("t4", "t2")
	r.enters("landed")
	r.hasWork("main", 1)
	r.enters("landed")
	r.contains("the remote", r.sh("git ls-remote origin main"), r.sh("git rev-parse main"))
	r.enters("landed")
	r.hasWork("main", 3)
	r.enters()
	r.hasWork("main", 2)
}

func readMCPServers(r *reader) {
	address, _ := r.serveTools(1)
	r.has("https://docs.example.com/mcp", address)
	r.program("../bin/npx", "exec fake-mcp")
	r.exports("DB_PASSWORD=the-password-of-the-database")
	r.enters("docs")
	r.enters("db")
	r.contains("the other server's tools", r.sh("reeve mcp test db"), "greet")
	r.enters("t0", "explain")
	r.enters()
	r.contains("the tool's result", r.lastAsked().LastText(), "found by t0")
}

func readMemory(r *reader) {
	r.enters("(workspace)")
	r.enters("(user)")
	r.lacks("what is found", r.enters("Docker running"), "small commits")
	r.enters("Docker running", "small commits")
	r.write("docs/policy.md", "# Policy\n\nWe pay by card.\nRefunds take\nthirty days.\n")
	r.has("/home/me/shop", r.dir)
	r.types()
}

// metered does a task at its first or second try, or never, as its title says.
func metered(r modeltest.Request) modeltest.Reply {
	reply := say("Done.")
	if title := r.Messages[0]; r.Step() == 0 && strings.Contains(fmt.Sprint(title), "At once") || r.Step() == 1 && strings.Contains(fmt.Sprint(title), "Later") {
		reply = bash("touch a.work")
	}
	reply.Usage = map[string]model.Usage{
		"big":   {InputTokens: 400_000, OutputTokens: 100_000, CachedTokens: 300_000},
		"small": {InputTokens: 1500, OutputTokens: 2},
		"coder": {InputTokens: 10_000, OutputTokens: 190_000},
	}[r.Model]
	return reply
}

func readMoney(r *reader) {
	r.addSettings(fmt.Sprintf("  local: {base_url: %q}", r.url+"/v1"))
	for _, name := range []string{"compat/big", "compat/big", "local/small"} {
		r.run(0, "Talk", "--model", name)
	}
	r.enters()
	r.addTask("At once", "--model", "compat/coder", "--verify", goTest)
	r.addTask("Later", "--model", "compat/coder", "--verify", goTest)
	r.addTask("Never", "--model", "compat/coder", "--verify", goTest, "--attempts", "1")
	r.addTask("Unchecked", "--model", "compat/coder")
	r.work(3)
	r.sh("reeve task land t1")
	r.enters()
}

func readMonitoring(r *reader) {
	collector := r.collect()
	r.has("http://localhost:4318", strings.TrimPrefix(r.env[len(r.env)-1], "OTEL_EXPORTER_OTLP_ENDPOINT="))
	r.enters()
	r.server.remote().sh("reeve run 'Fix the parser'")
	r.server.stop()
	if len(collector.named("run")) != 1 || len(collector.named("turn")) != 1 {
		r.Errorf("the spans are %+v", collector.all())
	}
}

// improving has one good idea for the code and one for a workflow, and otherwise does as each step says.
func improving(r modeltest.Request) modeltest.Reply {
	switch asked := r.LastText(); {
	case len(r.Results()) > 0:
		return say("Done.")
	case strings.Contains(asked, "This is trial 1 "):
		return bash(`if [ -e reeve-workflow.yaml ]; then sed -i.old 's/Now make/Neatly make/' reeve-workflow.yaml; rm *.old; else echo 100 > cost; fi`)
	case strings.Contains(asked, "write only a test"):
		return bash(addTest)
	case strings.Contains(asked, "Neatly make"):
		return bash("touch a.work neat.work")
	case strings.Contains(asked, "Now make"):
		return bash("touch a.work")
	}
	return say("Nothing to add.")
}

func readOptimize(r *reader) {
	r.program("../bin/go", `case $* in *-bench*) echo "BenchmarkParse-2 1000 $(cat cost) ns/op";; test*) [ ! -e parse_test.go ] || ls *.work;; esac`)
	r.keeps("cost", "1500\n", "score.sh", "ls *.work | wc -l\n")
	r.contains("the branch", r.sh("git show "+first(`reeve/opt-\w+`, r.enters("from 1500 ns/op to 100 ns/op"))+":cost"), "100")
	r.has("ID", first(`opt-\w+`, r.enters("Kept 1 of 3")))
	r.enters()
	r.contains("the workflow", r.sh("reeve workflow export feature"), "Neatly make")
}

func readPacks(r *reader) {
	const question = "Install it?"
	r.sh(`mkdir -p ../team/packs; cd ../team/packs; reeve pack new kit; reeve pack new code-review; cd ..
		echo '{name: official, packs: [{name: code-review, description: Code review, path: packs/code-review}]}' > index.yaml
		git init -q; git add -A; git -c user.name=P -c user.email=p@example.com commit -qm start; git tag v1.2.0
		cp -R packs/kit ../project`)
	r.has("https://example.com/team/kit.git", "file://"+r.path("../team"))
	r.has("https://github.com/anthropics/claude-plugins-official", "file://"+r.path("../team"))
	r.answers(question, "y", "Installed kit")
	r.answers(question, "y", "Installed kit")
	r.enters("official")
	r.enters("code-review")
	r.answers(question, "y", "Installed code-review")
	r.enters("kit", "pinned", "code-review")

	r.sh("rm -r kit")
	r.enters("kit")
	r.has("ed25519:…", first(`ed25519:\S+`, r.enters("ed25519:")))
	r.enters("pack.sig")
	r.enters("kit-0.1.0.zip")
	// The last block is for another person.
	r.exports("REEVE_HOME="+r.TempDir(), "REEVE_DATABASE_URL=")
	r.enters("Trusted")
	r.answers(question, "y", "signed by ada", "Installed kit")
}

func readPermissions(r *reader) {
	s := r.sitAt(r.command("run", "Tag it", "--mode", "ask"))
	s.see("[a]lways")
	s.press("a" + enter)
	s.exit(0)
	r.enters("allow: it runs in the sandbox")
	r.enters("Bash(git tag:*)")
	r.enters("Added deny Read(.env)")
	r.contains("the decision", r.sh("reeve policy check Read .env || true"), "deny", "config.yaml")
	r.enters()
	r.lacks("the rules", r.sh("reeve policy list"), "Bash(git tag:*)")
}

func readProfiles(r *reader) {
	r.program("../bin/node", "echo v22.0.0")
	r.program("../package", `[ "$1" != --cli ] || { mkdir -p ~/.claude; echo '{"token": "a made-up login"}' > ~/.claude/.credentials.json; exit; }`+"\n"+r.agentScript("default"))
	r.program("../bin/npm", `mkdir -p node_modules/.bin && cp `+r.path("../package")+` node_modules/.bin/claude-agent-acp`)
	r.enters("npm install", "claude-agent-acp@")
	r.lacks("the sign-in", r.enters("auth login"), "No login")
	r.enters("signed in  yes", "large")
	r.enters("✓ verified")
	r.hasWork("reeve/fix-the-parser", 1)
}

func readProof(r *reader) {
	r.keeps("testdata/dates", "original\n")
	r.has("TREE", first(`[0-9a-f]{40}`, r.enters("✓ verified", "testdata/dates")))
	r.has("PATH", "testdata/dates")
	r.dir = first(`\S+/checkouts/\S+`, r.sh("reeve session show "+query[[]op.Session](r.world, "session", "list")[0].ID))
	r.contains("the protected file", r.read("testdata/dates"), "original")
	r.newTerminal()
	r.enters()
	r.contains("the file that was brought back", r.read("testdata/dates"), "edited")
}

// reviewed adds a line to the parser each time that it works, and finds one fault when it reviews.
func reviewed(r modeltest.Request) modeltest.Reply {
	switch {
	case len(r.Results()) > 0:
		return say("Done.")
	case strings.Contains(r.LastText(), "review_finding"):
		return calls(use("review_finding", object{"file": "parse.go", "line": 51, "severity": "minor", "text": "It says nothing"}))
	}
	return bash(fmt.Sprintf("echo // Step %d. >> parse.go; touch a.work", r.Step()))
}

func readReview(r *reader) {
	r.proves(1)
	r.enters("+// Step 0.")
	r.enters("parse.go:42")
	r.enters("It says nothing")
	r.enters()
	r.enters("verified")
	r.contains("what the agent heard", string(r.lastAsked().Body), "This fails in a leap year", "It says nothing")
	r.lacks("the diff", r.enters("+// Step 2."), "+// Step 0.")
	r.enters("landed")
	r.hasWork("main", 1)

	r.addTask("Change a line", "--verify", goTest, "--agent", "script:sed -i 42s/line/rule/ parse.go")
	r.work(0)
	r.contains("the review", r.sh("reeve task review t2 --agent "+quoted("script:"+r.copies().Text)), "parse.go:42", "major", "Fails in a leap year.")
}

func quoted(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// writesOrRuns makes a file with a tool, so that its author is known, unless it is told to run a command.
func writesOrRuns(r modeltest.Request) modeltest.Reply {
	if _, name, found := strings.Cut(r.LastText(), "please write "); found {
		return calls(call("write", "path", name, "content", "a line\n"))
	}
	return obliging(r)
}

func readRewind(r *reader) {
	files := func(want string) {
		r.Helper()
		if got := r.sh("echo *.txt"); got != want {
			r.Errorf("there is %s, want %s", got, want)
		}
	}
	id := r.run(0, "please write 1.txt").Session
	r.run(0, "--session", id, "please write 2.txt")
	r.run(0, "--session", id, "please write 3.txt")
	r.has("ID", id)
	r.enters("1.txt", "2.txt", "3.txt")
	r.enters("-a line")
	files("1.txt 2.txt 3.txt")
	r.enters()
	files("1.txt 2.txt")
	r.run(0, "--session", id, "please run touch 4.txt")
	r.enters()
	files("1.txt 2.txt")
	r.enters()
	files("1.txt 2.txt 4.txt")
}

func readSecrets(r *reader) {
	r.pastes("ANTHROPIC_API_KEY", "a-key-for-the-fake-model")
	r.pastes("DEPLOY_TOKEN", "the-token-that-deploys")
	r.lacks("the list", r.enters("ANTHROPIC_API_KEY", "DEPLOY_TOKEN"), "the-token-that-deploys")
	r.enters()
	r.lacks("the list", r.sh("reeve secret list"), "DEPLOY_TOKEN")
}

func readServer(r *reader) {
	r.needs("jq")
	r.types("✓ verified")
	r.hasWork("reeve/fix-the-date-parser", 1)
}

func readSettings(r *reader) {
	r.settings("models: {qwen2.5: {thinking: low}}")
	r.types()
	settings := r.read(r.home + "/config.yaml")
	r.contains("the settings", settings, "max_cost: 5", "go vet ./...")
	r.lacks("the settings", settings, "thinking")
}

func readSharedState(r *reader) {
	r.write("findings.json", `["a leak"]`)
	for range 4 {
		r.enters()
	}
	r.holds("owner/parser", `"t3"`)
	r.holds("offset", "-1")
	r.holds("findings", `["a leak"]`)
	r.enters("8081")
	r.lacks("the list", r.enters("ports/api", "8081"), "offset")
	r.enters()
	r.lacks("the list", r.sh("reeve kv list"), "owner/parser")
	r.watches("owner/lexer", func() { r.sh("reeve kv set owner/lexer $$") })
}

func readSkills(r *reader) {
	r.write(r.home+"/skills/release/SKILL.md", "---\ndescription: Cuts a release\n---\nTag it first.\n")
	r.write(r.home+"/commands/fix.md", "Fix issue $ARGUMENTS\n")
	r.enters("release", "Cuts a release", "fix")
	r.enters("Tag it first.")
	r.types()
	r.contains("the prompt", r.asked()[0].LastText(), "Fix issue 123", "Answer in plain words.")
}

func readTeam(r *reader) {
	hub := forgetest.Start(r.T, forge.GitHub, r.dir)
	r.must(os.Remove(r.home + "/config.yaml"))
	r.exports("ANTHROPIC_API_KEY=a-key-for-the-fake-model")
	r.enters("anthropic/")
	s := r.serve()
	r.has("https://reeve.example.com", s.url())
	token := s.accepts(r.types("/invitation"))

	r.sh(fmt.Sprintf(`reeve tenant edit acme --host %s
		REEVE_TENANT=acme reeve settings set forges.github '{base_url: "http://%[1]s", token_env: GITHUB_TOKEN}'`, strings.TrimPrefix(hub.Service().URL, "http://")))
	r.has("REEVE_TOKEN=…", "REEVE_TOKEN="+token)
	r.has("https://github.com/acme/app", hub.CloneURL())
	r.newTerminal("REEVE_HOME=" + r.TempDir())
	r.enters()
	r.answers(secretPrompt, hub.Service().Token)
	r.enters("t1")
	r.enters("/invitation")
	s.as(token).reaches("t1", board.Verified)
}

func readWeb(r *reader) {
	r.enters()
	r.server.expect(200, "GET /board", nil)
	r.server.stop()
	r.enters()
	r.server.until("the demo has its tasks", func() bool {
		return strings.Contains(r.server.expect(200, "GET /board", nil).body, "Describe the functions")
	})
	r.server.stop()
}

func readWorkbench(r *reader) {
	r.keeps("src/dates.go", "package src\n")
	r.proves(1)
	r.program("../bin/npm", `[ "$*" != "run dev" ] || exec fake-site`)
	r.enters("dates.go")
	r.enters("parse.go")
	r.enters(".work")
	site, pass := r.visitor(first(`http\S+`, r.watches("http", nil)))
	r.contains("the preview", site.expect(200, "GET /README", nil, pass...).body, "a project")
}
