package app_test

import (
	"strings"
	"testing"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/board"
)

func TestAnAgentStartsSessionsOnlyWithItsOwnAgent(t *testing.T) {
	w := newWorld(t, byTitle(map[string][]modeltest.Reply{
		"Look aside": {calls(use("task_session", object{"text": "Further", "agent": "builtin"}), use("task_session", object{"text": "Further"}))},
	}))
	w.commit()
	w.sh("reeve agent create narrow --tools read --tools reeve")
	id := w.addTask("Work")
	w.work(0)
	w.sh("reeve task session t1 'Look aside' --agent narrow")
	w.work(0)

	w.answered(id, `no argument "agent"`, "ok ")
	narrow := 0
	for _, turn := range payloads[session.TurnStarted](w, w.ledger(id)) {
		if turn.Agent == "narrow" {
			narrow++
		}
	}
	if narrow != 2 {
		t.Errorf("%d turns were the narrow agent's, want its own and that of the session that it started", narrow)
	}
}

func TestAnAgentLeavesAPersonsSubtasksAsTheyAre(t *testing.T) {
	w := newWorld(t, modeltest.Steps(calls(
		use("task_archive", object{"id": "t2"}), use("task_cancel", object{"id": "t2"}), use("task_start", object{"id": "t2"}),
		use("task_edit", object{"id": "t2", "title": "Do nothing"}), use("task_move", object{"id": "t2", "step": "next"}),
		use("task_restore", object{"id": "t3"}), use("task_message", object{"id": "t2", "text": "Ready for you"}),
		use("task_add", object{"title": "Mine", "no_start": true}), use("task_edit", object{"id": "t4", "title": "Still mine"}),
		use("task_archive", object{"id": "t4"}), use("task_restore", object{"id": "t4"}), use("task_cancel", object{"id": "t4"}),
	), say("Done.")))
	w.commit()
	id := w.addTask("Work")
	w.addTask("Security sign-off", "--parent", id, "--no-start")
	w.sh("reeve task archive " + w.addTask("Put away", "--parent", id))
	w.work(0)

	const refused = "a person has added"
	w.answered(id, refused, refused, refused, refused, refused, refused, "ok ", "ok ", "ok ", "ok ", "ok ", "ok ")
	if held := query[op.TaskDetail](w, "task", "show", "t2"); !held.Held || held.Archived || held.Title != "Security sign-off" {
		t.Errorf("the person's subtask: %+v", held.Card)
	}
}

func TestABacklogFileRaisesNoCapAndItsBaseIsShown(t *testing.T) {
	w := newWorld(t, modeltest.Steps())
	w.write(w.home+"/config.yaml", "caps: {max_turns: 40}")
	w.commit()
	w.sh("git branch release && reeve agent create lavish --max-cost 500")
	for _, c := range []struct {
		field, flags, want string
		code               int
	}{
		{"max_cost: 2", "--max-cost 1", "raise max_cost above $1", 2},
		{"max_cost: 21", "", "raise max_cost above $20", 2},
		{"agent: lavish", "", "raise max_cost above $20", 2},
		{"max_turns: 41", "", "raise max_turns above 40", 2},
		{"timeout: 3h", "", "raise timeout above 2h", 2},
		{"attempts: 4", "", "raise attempts above 3", 2},
		{"attempts: 4", "--attempts 4", "", 0},
		{"max_turns: 40", "", "", 0},
		{"max_cost: 50", "--max-cost 60", "", 0},
		{"agent: lavish", "--max-cost 1", "", 0},
		{"max_cost: 9999", "--max-cost 1 --trust", "", 0},
		{"base: release", "", "land on: release", 0},
	} {
		w.write("../b.md", "- [ ] Work\n  "+c.field+"\n")
		if got := w.shell("reeve task import ../b.md --dry-run " + c.flags); got.code != c.code || !strings.Contains(got.stderr, c.want) {
			t.Errorf("%+v: %+v", c, got)
		}
	}
}

func TestAToolRefusesAnUnknownKeyInsideAnArgument(t *testing.T) {
	step := func(key string) modeltest.Call {
		return use("walkthrough_write", object{"steps": []object{{"title": "It", "explanation": "Why.", "file": "made", key: 1}}})
	}
	w := newWorld(t, modeltest.Steps(bash("echo 1 > made"), calls(step("start_line"), step("line")), say("Done.")))
	w.commit()
	id := w.addTask("Work")
	w.work(0)
	w.answered(id, "unknown field \"start_line\"\nIts fields are: end_line, explanation", "ok ")
}

func TestAPlannersSubtasksWaitForAPerson(t *testing.T) {
	w := newWorld(t, nil)
	w.write(w.home+"/workflows/split.yaml", `name: split
steps:
  - name: Split
    agent: "script:reeve mcp call task_add '{\"title\":\"part\"}'; reeve mcp call task_start '{\"id\":\"t2\"}' 2>&1; true"
    on_enter: [start_agent]
`)
	w.commit()
	id := w.addTask("Whole", "--workflow", "split")
	w.work(0)
	w.contains("the answer", w.task(id, board.Done, "Split").Result.Answer, "wait for a person to start them")
	if part := w.task("t2", board.Open, "Split"); !part.Held {
		t.Errorf("the subtask is not held: %s", part.Reason)
	}
}
