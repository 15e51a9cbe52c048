package app_test

import (
	"fmt"
	"os"
	"strings"

	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
)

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

func readGoals(r *reader) {
	r.answers("[y]es", "y", "verified")
	r.hasWork(r.goal("t1").Branch, 1)
	r.has("t7", "t1")
	r.enters("move-router")
	r.answers("[y]es", "y", "Move the router of shop", "verified")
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
