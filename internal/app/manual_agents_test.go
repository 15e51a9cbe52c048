package app_test

import (
	"fmt"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	"reeve/internal/op"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/modeltest"
)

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

func readEditors(r *reader) {
	r.exports("ANTHROPIC_API_KEY=a-key-for-the-fake-model")
	e := r.editorAt(r.aside(), acp.ClientCapabilities{})
	e.begin()
	r.contains("what the editor shows", e.prompt("Fix the parser", acp.StopReasonEndTurn).json(), goTest)
	if asked := r.lastAsked(); asked.Model != "claude-sonnet-4-5" || r.read("a.work") != "done" {
		r.Errorf("%s wrote %q", asked.Model, r.read("a.work"))
	}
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

func readSettings(r *reader) {
	r.settings("models: {qwen2.5: {thinking: low}}")
	r.types()
	settings := r.read(r.home + "/config.yaml")
	r.contains("the settings", settings, "max_cost: 5", "go vet ./...")
	r.lacks("the settings", settings, "thinking")
}

func readSkills(r *reader) {
	r.write(r.home+"/skills/release/SKILL.md", "---\ndescription: Cuts a release\n---\nTag it first.\n")
	r.write(r.home+"/commands/fix.md", "Fix issue $ARGUMENTS\n")
	r.enters("release", "Cuts a release", "fix")
	r.enters("Tag it first.")
	r.types()
	r.contains("the prompt", r.asked()[0].LastText(), "Fix issue 123", "Answer in plain words.")
}
