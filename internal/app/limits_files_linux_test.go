//go:build !race

package app_test

import (
	"encoding/base64"
	"fmt"
	"image"
	"os"
	"regexp"
	"strings"

	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/store/pgtest"
)

const ownSettings, plainRun = "../reeve/config.yaml", "reeve run hi"

func anyInputTrials() []trial {
	const scripted, aliases = "reeve run hi --model scripted/s.yaml", "platform/config.maxCost platform/config.nodeCost"
	const alternatives = "platform/fspath.maxAlternatives"
	braces, repository := strings.Repeat("{a,b}", 40), (*world).commit
	message := func() string { return `{"jsonrpc":"2.0","id":1,"result":{"content":` + crowd(5<<20) + "}}\n" }
	const crowded, values = "more than 500000 values", "platform/text.MaxValues"
	return []trial{
		past("platform/config.MaxValues", backlog("b.yaml", many("[", "a,", 8<<20, "]"), "more than 1000000 values")),
		past("platform/config.MaxValues", backlog("b.json", many("[", "1,", 8<<20, "1]"), "more than 1000000 values")),

		past(values, answers("POST /v1/tasks", many(`{"title": "a", "caller_tools": [`, "{},", 2<<20, "{}]}"), 413, crowded)),
		past(values, editorSends(many(`{"jsonrpc":"2.0","id":1,"method":"session/prompt","params":{"prompt":[`, "{},", 2<<20, "{}]}}"), "500000 values")),
		past(values, peer(eventsMedia, many(`data: {"choices": [`, "{},", 5<<20, "{}]}\n\n")), fails(plainRun+" --base-url $PEER/v1", crowded)),
		past(values, func(w *world) {
			w.check(w.afterCall(modeltest.Call{Name: "todo", Arguments: `{"items": ` + crowd(300_000) + "}"}, "").LastText(), crowded)
		}),
		past(values, withFile("message", message), fails(plainRun+" --agent 'acp:cat message; cat'", crowded)),
		past(values, withFile("message", message), fails(`reeve mcp add big -- sh -c "cat $PWD/message; cat" && reeve mcp test big`, crowded)),
		past(values, peer(jsonMedia, message), fails(testMCP, crowded)),
		past(values, peer(eventsMedia, func() string { return "data: " + message() + "\n" }), fails(testMCP, crowded)),
		past(values, languageServerSends(func() string { m := message(); return fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(m), m) }, crowded)),
		past(values, forgeSends(many("[", "{},", 5<<20, "{}]"), crowded)),
		past(values, chatSends(many(`{"messages": [`, "{},", 5<<20, "{}]}"), crowded)),
		past(values, func(w *world) {
			w.addSettings("web_search: {engine: searxng, base_url: " + w.serving(jsonMedia, many(`{"results": [`, "{},", 3<<20, "{}]}")) + "}")
			w.check(w.afterCall(call("web_search", "query", "a"), allowLocal).LastText(), crowded)
		}),
		past(values, browserSends("Page.navigate", many(`{"more": [`, "{},", 5<<20, "{}]}"), crowded)),

		past(aliases, withFile("w.yaml", aliasBomb), fails("reeve workflow validate w.yaml", "too many values")),
		past(aliases, withFile("s.yaml", aliasBomb), fails(scripted, "too many values")),
		past(aliases, withFile("s.yaml", func() string {
			return "- text: &a " + strings.Repeat("x", 1<<20) + "\n- calls: [{name: x, arguments: {a: [" + strings.Repeat("*a,", 5000) + "]}}]"
		}), fails(scripted, "too many values")),
		past(aliases, backlog("b.yaml", many(aliasBomb(), strings.Repeat("#", 999)+"\n", 30_000, ""), "too many values")),

		past("platform/config.maxDepth", withFile(ownSettings, many("verify: ", "[", 200_000, "")), fails(plainRun, "exceeded max depth")),
		past("platform/config.maxDepth", setting("caps: &a {<<: *a}"), fails(plainRun, "nested too deeply")),
		past("platform/config.maxDepth", backlog("b.yaml", many("&a [*a", ",x", 400_000, "]"), "nested too deeply")),
		past("platform/config.maxDepth", withFile("v.json", many("", "[", 60_000, "")), fails("reeve kv set a - <v.json", "depth")),
		past("platform/config.maxDepth", answers("POST /v1/tasks", many(`{"title": `, "[", 400_000, ""), 400, "depth")),
		past("work/backlog.maxNesting", backlog("b.json", many("", "[", 8<<20, ""), "nested too deeply")),

		past("platform/text.maxPattern", setting("hooks: {PreToolUse: [{matcher: '"+strings.Repeat("[a-z]{1000}", 3000)+"', hooks: [{command: x}]}]}"), fails(plainRun, "up to 16 KiB")),
		past("platform/text.maxPattern", automationOf(many("on: {log: x, match: '", "[a-z]{1000}", 2900, "'}\ndo: {task: {title: x}}"), "longer than 16 KiB")),
		past("platform/text.maxPattern", tells(call("grep", "pattern", strings.Repeat("[a-z]{1000}", 1400)), "longer than 16 KiB")),

		past(alternatives, setting(`worktree: {copy: ["`+braces+`"]}`), fails(plainRun, "too many alternatives")),
		past(alternatives, setting(`forges: {github: {merge: ["`+braces+`"]}}`), fails(plainRun, "too many alternatives")),
		past(alternatives, repository,
			fails(plainRun+" --worktree --copy '"+braces+"'", "too many alternatives"),
			fails(plainRun+" --worktree --verify true --protect '"+braces+"'", "too many alternatives"),
			fails(plainRun+" --deny 'Read("+strings.Repeat("{"+strings.Repeat("a,", 60)+"}", 5)+")'", "too many alternatives")),
		past(alternatives, tells(call("glob", "pattern", braces), "too many alternatives")),
		past("platform/fspath.MaxLength", tells(call("glob", "pattern", strings.Repeat("*a", 2049)), "over 4096 bytes")),
		past("platform/fspath.MaxLength", tells(call("read", "path", strings.Repeat("a/", 2049)), "4096 bytes")),
		past("platform/fspath.maxLinks", setUp("ln -s a b && ln -s b a"), tells(call("read", "path", "a"), "link")),

		past("platform/model.maxImagePixels", withFile("bomb.png", pngBomb), tells(call("read", "path", "bomb.png"), "50 million")),
		past("platform/model.maxImageSide", scalesDown(4000, 10)),
		past("platform/model.maxImageBytes", scalesDown(1100, 1000)),
		past("platform/pdf.maxMemory", withFile("bomb.pdf", pdfBomb), tells(call("read", "path", "bomb.pdf"), "512 MiB")),
		past("platform/pdf.maxMemory", slow, withFile("loop.pdf", pdfLoop), tells(call("read", "path", "loop.pdf"), "15s")),
	}
}

func scalesDown(width, height int) act {
	return func(w *world) {
		w.settings("images: true")
		w.write("a.png", picture(width, height))
		sent := regexp.MustCompile(`;base64,([^"]+)`).FindSubmatch(w.afterCall(call("read", "path", "a.png"), "").Body)
		if sent == nil {
			w.Fatal("the model got no image")
		}
		data, err := base64.StdEncoding.DecodeString(string(sent[1]))
		w.must(err)
		if size, _, err := image.DecodeConfig(strings.NewReader(string(data))); err != nil || size.Width > 2000 || len(data) > 1<<20 {
			w.Errorf("the image is %d pixels wide, in %d bytes: %v", size.Width, len(data), err)
		}
	}
}

// refusesFile expects a refusal from a line that reads a file.
func refusesFile(name string, c content, line, want string) act {
	return func(w *world) {
		w.write(name, c())
		fails(line, want)(w)
	}
}

func backlog(name string, c content, want string) act {
	return refusesFile(name, c, "reeve task import "+name, want)
}

func automationOf(c content, want string) act {
	return refusesFile("a.yaml", c, "reeve automation add a --file a.yaml", want)
}

func onlyPostgres(w *world) {
	if os.Getenv(pgtest.Variable) == "" {
		w.Skip("it is about PostgreSQL")
	}
}

func fileTrials() []trial {
	const size, validate, evaluate = "platform/config.maxFileSize", "reeve workflow validate w.yaml", "reeve eval --tasks t.jsonl --no-score"
	const plan, instance = "reeve goal 'Do it' --no-start --plan p.yaml", `{"instance_id": "i%d", "base_commit": "abcdef0", "problem_statement": "`
	repository, large := (*world).commit, many("", "#", 257<<10, "")
	return []trial{
		past(size, refusesFile(ownSettings, large, plainRun, "limit of 256 KiB")),
		past(size, withFile("../reeve/agents/a.md", large), fails(plainRun+" --agent a", "256 KiB")),
		past(size, withFile("../reeve/profiles/a.yaml", large), fails(plainRun+" --agent a", "256 KiB")),
		past(size, withFile("../reeve/skills/a/SKILL.md", large), prints("reeve skill list", "256 KiB")),
		past(size, withFile("../reeve/commands/a.md", large), prints("reeve skill list", "256 KiB")),
		past("On PostgreSQL, a file or checkout that nodes share", onlyPostgres, hollow("../reeve/agents/a.md"), fails(plainRun, `a.md" is over 1024 MiB`)),
		past(size, answers("POST /v1/prompts", many(`{"name": "a", "text": "`, "a", 257<<10, `"}`), 413, "256 KiB")),
		past(size, hollow(ownHooks), fails(plainRun, "256 KiB")),
		past(size, hollow(".mcp.json"), prints(plainRun, "256 KiB")),
		past(size, withFile("p/pack.yaml", large), fails("reeve pack install ./p --yes", "256 KiB")),
		past("platform/config.maxAgentFiles", folderOf(201, "../reeve/agents/a%d.md", "Be brief."), fails("reeve agent show a1", "limit of 200 files")),
		past("platform/config.maxAgentFiles", folderOf(201, "../reeve/workflows/w%d.yaml", "steps: [{name: A}]"), prints("reeve workflow list", "limit of 200 files")),
		past("platform/config.maxAgentFiles", folderOf(201, "../reeve/automations/a%d.yaml", "on: {every: 1h}\ndo: {task: {title: x}}"), prints("reeve automation list", "limit of 200 files")),
		past("agent/skill.maxFiles", folderOf(2001, "../reeve/commands/c%04d.md", "Go."), prints("reeve skill show c1999", "Go."), fails("reeve skill show c2000", "c2000")),
		past("agent/skill.maxDepth", withFile("../reeve/commands/a/b/near.md", just("Go.")), withFile("../reeve/commands/a/b/c/far.md", just("Go.")),
			prints("reeve skill list", "near", "!far")),
		past("platform/config.MaxMCPServers", setting(counted("mcp_servers:\n", "  s%d: {command: x}\n", 33, "")()), fails(plainRun, "at most 32 MCP servers")),
		past("guard/rules.maxRule", fails(plainRun+" --deny 'Bash("+strings.Repeat("a", 1024)+")'", "longer than 1024 bytes")),
		past("guard/rules.maxBranches", fails(plainRun+" --deny 'Read("+strings.Repeat("**/a/", 7)+"b)'", "over 6")),

		past("work/workflow.maxBytes", hollow("w.yaml"), fails(validate, "KiB")),
		past("work/workflow.maxBytes", refusesFile("w.yaml", counted("steps:\n", "- {name: S%d, on_enter: [{run: "+strings.Repeat("a", 2000)+"}]}\n", 40, ""), validate, "64 KiB")),
		past("work/workflow.maxSteps", refusesFile("w.yaml", counted("steps:\n", "- name: S%d\n", 51, ""), validate, "at most 50 steps")),
		past("work/workflow.maxActions", refusesFile("w.yaml", many("steps: [{name: A, on_enter: [", "{run: x},", 21, "]}]"), validate, "at most 20 actions")),
		past("work/automation.MaxText", automationOf(many("", "#", 33<<10, ""), "limit of 32 KiB")),
		past("work/automation.MaxText", fails("reeve automation next --cron '"+strings.Repeat("1,", 2000)+"1 * * * *'", "too long")),
		past("work/automation.maxFilled", repository, withFile("data.json", many(`{"a": "`, "~", 500_000, `"}`)), func(w *world) {
			hookedWorld(w).automate("a", "on: {webhook: HOOK_SECRET}\ndo: {task: {title: x, description: '"+strings.Repeat("{{a}}", 5000)+"'}}")
			said, code := w.capped(memoryCap, "reeve automation run a --data data.json --dry-run")
			if n := strings.Count(said, "~"); code != 0 || n == 0 || n > 2<<20 {
				w.Errorf("exit %d, with %d bytes of the value: %.300s", code, n, said)
			}
		}),

		past("platform/shape.MaxValue", repository, refusesFile("p.yaml", counted("intake: plan\ntasks:\n", "- {key: k%d, title: A, description: "+strings.Repeat("a", 4000)+"}\n", 20, ""), plan, "64 KiB")),
		past("work/goal.MaxTasks", repository, refusesFile("p.yaml", counted("intake: plan\nchecks: ['true']\ntasks:\n", "- {key: k%d, title: A}\n", 25, ""), plan, "1 to 24 tasks")),
		past("work/goal.MaxParams work/goal.maxParam", repository,
			fails("reeve goal 'Do it' $(seq -f --param=p%g=a 21)", "at most 20 parameters"), fails("reeve goal 'Do it' --param p="+strings.Repeat("a", 1001), "1000 bytes")),

		past("work/backlog.MaxBytes", fails("reeve task import </dev/zero", "limit of 32 MiB")),
		past("work/backlog.maxLines", backlog("b.md", many("- [ ] a", "\n", 30<<20, ""), "limit of 1000000 lines")),
		past("work/backlog.maxTaken", backlog("b.csv", many("title"+strings.Repeat(",verify", 100)+"\n", "a"+strings.Repeat(",a", 100)+"\n", 10_000, ""), "1000000 values in their fields")),
		past("work/backlog.maxTaken", backlog("b.md", many("- [ ] a\n", "  description: a\n", 1000, ""), "more than 100 descriptions")),
		past("work/backlog.maxColumns", backlog("b.csv", many("title", ",", 1_000_000, "\na"), "5000 columns")),
		past("work/backlog.MaxTasks", backlog("b.md", counted("", "- [ ] a%d\n", 10_001, ""), "at most 10000 tasks")),
		past("work/backlog.maxEntries", backlog("b.md", many("", "- [x] a\n", 999_000, ""), "more than 100000 tasks")),
		past("work/backlog.maxPiece", backlog("b.json", many(`[{"title": "`, "a ", 1<<20, `"}]`), "longer than 1 MiB")),
		past("work/backlog.maxPiece", backlog("b.md", many("- [ ] a\n  verify: ", "`a`", 8<<20, ""), "longer than 1 MiB")),
		past("work/backlog.maxPiece", backlog("b.csv", many("title\na", ",", 16<<20, ""), "b.csv:2: the row is longer than 1 MiB")),

		past("agent/builtin.MaxInstructions", withFile("AGENTS.md", many("First. ", "a ", 16<<10, "Beyond.")), setUp("truncate -s 8G AGENTS.md"),
			prints(plainRun, "32 KiB"), func(w *world) { w.check(string(w.lastAsked().Body), "First.", "Cut at 32 KiB", "!Beyond.") }),
		past("agent/memory.MaxWritten", fails("reeve memory save "+strings.Repeat("a", 65<<10), "64 KiB")),
		past("agent/memory.MaxNote", tells(call("reeve", "tool", "memory_save", "arguments", object{"text": strings.Repeat("a ", 1100)}), "2 KiB")),
		past("agent/memory.maxDocuments", folderOf(5001, "k/%04d.md", ""), prints("reeve knowledge add k", "from 5000.md on are left out")),
		past("agent/memory.maxBaseBytes", folderOf(33, "k/%02d.md", ""), setUp("truncate -s 1M k/00.md"), prints("reeve knowledge add k", "from 32.md on are left out")),
		past("agent/memory.maxDocument", hollow("k/a.md"), prints("reeve knowledge add k", "Files over 1 MiB")),

		past("work/checkout.maxSearchedFiles", repository, folderOf(255, "c/b%d.env", ""), withFile("c/a.env", just(firstSecret)), withFile("c/z.env", just(lastSecret)), masksOnlyTheFirst),
		past("work/checkout.maxSearchedSize", repository, withFile("c/a.env", many(firstSecret, "#\n", 128<<10, lastSecret)), masksOnlyTheFirst),
		past("work/checkout.maxCopiedSecrets", repository, withFile("c/a.env", just(firstSecret)), func(w *world) {
			for i := range 32 {
				w.write(fmt.Sprintf("c/b%d.env", i), counted("", fmt.Sprintf("API_KEY=x7Hq%dw%%dLp29fK\n", i), 32, "")())
			}
		}, withFile("c/z.env", just(lastSecret)), masksOnlyTheFirst),
		past("agent/tool.maxIgnoreFile", withFile(".gitignore", many("early.txt\n", "#\n", 512<<10, "late.txt\n")), setUp("git init -q; touch early.txt late.txt"),
			tells(call("glob", "pattern", "*.txt"), "late.txt", "!early.txt")),
		past("guard/executor.maxDevcontainer", repository, hollow("d.json"), setting("executors: {dev: {kind: docker, devcontainer: d.json}}"),
			fails("reeve executor test dev", "limit of 256 KiB")),
		past("work/eval.MaxFile", repository, hollow("t.jsonl"), fails(evaluate, "limit of 256 MiB")),
		// All of its 135 MiB are read first.
		past("work/eval.MaxInstances", repository, refusesFile("t.jsonl", counted("", instance+strings.Repeat("a", 7000)+"\"}\n", 20_001, ""), evaluate, "t.jsonl:20001: there are more than 20000 instances")),
		past("work/eval.maxInstance", repository, refusesFile("t.jsonl", many(`{"patch": "`, "a", 40<<20, `"}`), evaluate, "t.jsonl:1: the instance is larger than 32 MiB")),
		past("work/eval.maxInstance", repository, refusesFile("t.jsonl", many(`{"PASS_TO_PASS": [`, `"",`, 10<<20, `""]}`), evaluate, "more than 500000 values")),
		past("platform/model/connect.maxScript", hollow("s.yaml"), fails(plainRun+" --model scripted/s.yaml", "at most 16 MiB")),
	}
}

const firstSecret, lastSecret = "FIRST_TOKEN=zq8Xk29fLm03\n", "LAST_TOKEN=vb5Rt71cWn46\n"

func masksOnlyTheFirst(w *world) {
	w.check(w.afterCall(call("bash", "command", "cat c/* | grep _TOKEN"), "--worktree --copy c").LastText(), "FIRST_TOKEN=", "!"+firstSecret, strings.TrimSpace(lastSecret))
}

func archiveTrials() []trial {
	pack := func(c content, want string) act {
		return refusesFile("p.zip", c, "reeve pack install ./p.zip --yes", want)
	}
	backup := func(c content, want string) act {
		return func(w *world) {
			pgtest.OnlySQLite(w.T)
			w.sh("reeve kv set kept 7")
			refusesFile("b.zip", c, "reeve restore b.zip", want)(w)
			prints("reeve kv get kept", "7")(w)
		}
	}
	return []trial{
		past("work/pack.MaxFiles", pack(func() string { return zipDirectory(200_000) }, "5000 files")),
		past("work/pack.MaxFiles", pack(func() string { return zipOf(5001, "a/%d", 0) }, "5000 files")),
		past("work/pack.MaxBytes", hollow("huge"), fails("reeve pack install ./huge --yes", "at most 64 MiB")),
		past("work/pack.MaxBytes", pack(func() string { return zipOf(5, "a/%d", 13<<20) }, "64 MiB, unpacked")),
		past("work/pack.MaxFileBytes", pack(func() string { return zipBomb("skills/a/SKILL.md", 1<<30) }, "16 MiB")),
		past("work/pack.MaxFileBytes", pack(func() string { return zipBomb("skills/a/SKILL.md", 100) }, "can't be read")),
		past("work/pack.MaxPath", pack(func() string { return zipOf(1, strings.Repeat("a", 240)+"%d", 0) }, "240 bytes")),
		past("work/pack.MaxDepth", pack(func() string { return zipOf(1, strings.Repeat("a/", 18)+"%d", 0) }, "16 folders")),
		past("work/upkeep.maxFiles", backup(func() string { return zipDirectory(1_100_000) }, "more than 1000000 files")),
		past("work/upkeep.maxFiles", backup(func() string { return zipBomb("data/reeve.db", 1<<60) }, "more than the disk has room for")),
		past("work/upkeep.maxFiles", backup(func() string { return zipBomb("data/reeve.db", 100) }, "not a valid zip file")),
	}
}
