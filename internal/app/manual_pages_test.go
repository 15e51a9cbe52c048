package app_test

import (
	"fmt"
	"os/exec"
	"regexp"

	"reeve/internal/agent/external/acptest"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/forge/forgetest"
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
