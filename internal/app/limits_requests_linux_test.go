//go:build !race

package app_test

import (
	"fmt"
	"strings"

	"reeve/internal/op"
)

func fieldTrials() []trial {
	const add = "reeve task add A --no-start"
	repository, task := (*world).commit, setUp(add)
	long := func(n int) string { return strings.Repeat("a", n) }
	return []trial{
		past("op.MaxPrompt", fails("reeve run - </dev/zero", "longer than 1 MiB")),
		past("agent/skill.MaxAdded", withFile("../reeve/commands/a.md", many("", "$ARGUMENTS ", 20_000, "")), fails("reeve run '/a "+long(100_000)+"'", "add more than 1 MiB")),
		past("op.MaxAttachments", folderOf(21, "f%d", "a"), fails(plainRun+" $(seq -f --attach=f%g 0 20)", "at most 20 attachments")),
		past("platform/store.MaxBlob", hollow("huge"), fails(plainRun+" --attach huge", "64 MiB"), fails("reeve blob put </dev/zero", "64 MiB")),
		past("surface/cli.maxDocument", hollow("huge"), fails("reeve automation add a --file huge", "longer than 1 MiB")),
		past("platform/shape.MaxSchema", refusesFile("s.json", many(`{"description": "`, "a", 32<<10, `"}`), plainRun+" --output-schema s.json", "longer than 32 KiB")),
		past("op.MaxChecks", fails(plainRun+" $(seq -f --verify=c%g 101)", "at most 100 checks")),
		past("op.MaxAttempts", fails(plainRun+" --verify true --attempts 101", "from 1 to 100")),
		past("op.MaxCriteria op.MaxCriterion", fails(plainRun+" $(seq -f --criterion=c%g 21)", "at most 20 criteria"), fails(plainRun+" --criterion "+long(2001), "2000 bytes")),
		past("op.MaxRules", fails(plainRun+" $(seq -f '--deny=Read(f%g)' 1001)", "1000"), fails(plainRun+" --verify true $(seq -f --protect=f%g 1001)", "1000")),
		past("work/board.MaxAfter", repository, fails(add+" $(seq -f --after=t%g 101)", "at most 100 others")),
		past("work/board.MaxSubtasks", repository, backlog("b.md", counted("- [ ] a\n", "  - [ ] b%d\n", 201, ""), "200 subtasks")),
		past("work/board.MaxDepth", repository, task, fails("for i in 1 2 3 4 5 6; do "+add+" --parent t$i >/dev/null || exit; done", "at most 5 levels")),
		past("op.MaxLabels", repository, fails(add+" $(seq -f --label=l%g 21)", "at most 20 labels")),
		past("op.MaxName", repository, prints("reeve task add --no-start --json "+long(201), `"description":"`+long(201)), fails(add+" --label "+long(201), "200 bytes")),
		past("op.MaxRequestID", fails(plainRun+" --request-id "+long(201), "longer than 200 bytes")),
		past("op.MaxComment work/board.MaxPaper", repository, task,
			fails("reeve task comment t1 "+long(64<<10+1), "64 KiB"), fails("reeve document write t1 plan "+long(64<<10+1), "64 KiB")),
		past("work/review.MaxText op.MaxCommand", func(w *world) { w.provedTask() },
			fails("reeve review comment t1 made "+long(8<<10+1), "longer than 8 KiB"), fails("reeve task exec t1 "+long(8<<10+1), "longer than 8 KiB")),
		past("guard/secret.MaxValue", fails("reeve secret set A </dev/zero", "larger than 64 KiB")),
		past("work/kv.MaxValue", fails("reeve kv set a - </dev/zero", "at most 64 KiB")),
		past("work/kv.MaxDepth", fails("reeve kv set a '"+strings.Repeat("[", 33)+strings.Repeat("]", 33)+"'", "more than 32 deep")),
	}
}

func requestTrials() []trial {
	return []trial{
		past("app.maxHeaderBytes", answers("GET /v1/tasks?search="+strings.Repeat("a", 80<<10), just(""), 431, "Too Large")),
		past("platform/store.MaxBlob", answers("POST /v1/tasks", many("", " ", 8<<20+1, ""), 413, "larger than 8 MiB")),
		past("platform/store.MaxBlob", answers("POST /v1/blobs", many("", " ", 64<<20+1, ""), 413, "64 MiB")),
		past("op.MaxPage", (*world).commit, withFile("b.md", counted("", "- [ ] a%d\n", 201, "")), setUp("reeve task import b.md --no-start"), func(w *world) {
			s := w.cappedServer()
			first := request[op.Page[object]](s, "GET /v1/tasks?limit=1000", nil)
			if rest := request[op.Page[object]](s, "GET /v1/tasks?limit=1000&cursor="+first.Next, nil); len(first.Items) != 200 || len(rest.Items) != 1 {
				w.Errorf("the pages have %d and %d tasks", len(first.Items), len(rest.Items))
			}
		}),
		past("platform/webhook.MaxBody", answers("POST /webhooks/automations/a", many("", " ", 1<<20+1, ""), 413, "1 MiB")),
		past("surface/acp.maxLine", editorSends(many(`{"jsonrpc":"2.0","id":1,"method":"session/prompt","params":{"a":"`, "a", 10<<20, `"}}`), "larger than 9 MiB")),
		past("A message from an MCP client", withFile("m.json", mcpMessage(4<<20)), fails("reeve mcp <m.json", "exceed")),
		past("A message from an MCP client", answers("POST /mcp", mcpMessage(4<<20), 413, "4194304")),
		past("agent/desk.maxMessage", withFile("m.json", mcpMessage(2<<20)), withFile("short.json", mcpMessage(1<<20)),
			tells(call("bash", "command", "for f in short m; do mkfifo $f; echo $f:; (cat $f.json; head -n 1 >&2; true) <$f | reeve mcp >$f; done"), "short:\n{", "!m:\n{")),
	}
}

func mcpMessage(size int) content {
	return many(`{"jsonrpc":"2.0","id":1,"method":"ping","params":{"_meta":{"a":"`, "a", size, "\"}}}\n")
}

// editorSends expects an error for a message, and an answer to the next.
func editorSends(message content, want string) act {
	return func(w *world) {
		w.write("m.json", message()+"\n"+`{"jsonrpc":"2.0","id":2,"method":"initialize","params":{"protocolVersion":1}}`+"\n")
		// With head last, the shell would become it, and close Reeve's input before the answers.
		prints("mkfifo answer; (cat m.json; head -n 2 >&2; true) <answer | reeve acp >answer", want, "agentCapabilities")(w)
	}
}

const allowLocal = "--allow 'Net(127.0.0.1)'"

func agentTrials() []trial {
	asks := func(command string) act {
		return func(w *world) {
			w.check(w.afterCall(call("bash", "command", command), "--deny 'Bash(rm:*)'").LastText(), "too long or too deeply nested")
		}
	}
	fetches := func(media string, page content, offset int, wants ...string) act {
		return func(w *world) {
			w.check(w.afterCall(call("web_fetch", "url", w.serving(media, page), "offset", offset), allowLocal).LastText(), wants...)
		}
	}
	const heading = "<h1>Title</h1>"
	return []trial{
		past("guard/sandbox.MaxScript", tells(call("bash", "command", "echo "+strings.Repeat("a", 512<<10)), "the limit is 524288")),
		past("guard/rules.maxScript", asks("echo "+strings.Repeat("a", 1<<20))),
		past("guard/rules.maxScript", asks(strings.Repeat(":;", 300<<10))),
		past("guard/rules.maxDepth", asks("echo "+strings.Repeat("{a,b}", 100)+strings.Repeat("$(", 20_000))),
		past("guard/rules.maxDepth", asks(strings.Repeat("env ", 25)+"true")),
		past("agent/tool.maxFile", hollow("huge"), tells(call("edit", "path", "huge", "old_string", "a", "new_string", "b"), "32 MiB")),
		past("agent/tool.maxFile", withFile("a.pdf", pdfBomb), setUp("truncate -s 8G a.pdf"), tells(call("read", "path", "a.pdf"), "32 MiB")),
		past("platform/text.MaxValues", withFile("a.ipynb", many(`{"cells": [{"outputs": [`, "{},", 5<<20, "{}]}]}")), tells(call("read", "path", "a.ipynb"), "Long lines are cut")),
		past("agent/fetch.maxQuery", braveIsAsked(strings.Repeat("a", 401), "over 400 bytes")),
		past("agent/fetch.maxBraveWords", braveIsAsked(strings.Repeat("a ", 51), "over 50 words")),
		past("agent/fetch.maxBody", fetches("text/plain", many("", "a", 11<<20, "Beyond."), 10<<20-100, "Cut at 10 MiB", "!Beyond.")),
		past("agent/fetch.maxNodes", fetches("text/html", many(heading, "<p>", 3<<20, ""), 0, "Title", "!# Title")),
		// A parser opens each of the 400 again in each paragraph.
		past("agent/fetch.maxNodes", fetches("text/html", counted(heading+"<p>", "<b id=%d>", 400, strings.Repeat("<p>a", 40_000)), 0, "Title", "!# Title")),
		past("agent/fetch.maxDepth", fetches("text/html", many(heading, "<div>", 101, "a"), 0, "Title", "!# Title")),
		past("agent/fetch.maxDepth", fetches("text/html", many(heading, "<div>", 50_000, "a"), 0, "Title", "!# Title")),
		past("platform/git.maxNewFiles", (*world).commit, folderOf(200_100, "new/%d", ""), fails(plainRun+" --verify true", "more than 200000 new files")),
		past("surface/web/ui.maxMarkdown", shownPlain(strings.Repeat("a ", 32<<10))),
		past("surface/web/ui.maxLinks", shownPlain(strings.Repeat("[a](", 1001))),
	}
}

func braveIsAsked(query, want string) act {
	return func(w *world) {
		w.env = append(w.env, "BRAVE_API_KEY=a-key-for-brave")
		w.addSettings(fmt.Sprintf("web_search: {engine: brave, base_url: %q}", w.serving(jsonMedia, just("{}"))))
		w.check(w.afterCall(call("web_search", "query", query), allowLocal).LastText(), want)
	}
}

// shownPlain expects a text to turn a task's description from Markdown into plain text.
func shownPlain(text string) act {
	return func(w *world) {
		w.commit()
		w.addTask("A", "--no-start", "--description", "**bold** a")
		w.addTask("B", "--no-start", "--description", "**bold** "+text)
		s := w.cappedServer()
		w.check(s.expect(200, "GET /tasks/t1", nil).body, "<strong>bold</strong>")
		w.check(s.expect(200, "GET /tasks/t2", nil).body, "**bold**", "!<strong>bold</strong>")
	}
}
