package app_test

import (
	"bytes"
	"image"
	"image/png"
	"regexp"
	"slices"
	"strings"
	"testing"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/store"
	"reeve/internal/platform/store/pgtest"
	"reeve/internal/work/board"
	"reeve/internal/work/forge"
	"reeve/internal/work/forge/forgetest"
)

// loseCommit has the first write of a type of event run twice, as it does when PostgreSQL restarts under it.
func (w *world) loseCommit(eventType string) {
	w.Helper()
	w.sh("reeve task list") // That makes the tables.
	pgtest.LoseCommit(w.T, w.home, "events", "NEW.type = '"+eventType+"'")
}

func TestALostWriteLosesNoReviewOfAPullRequest(t *testing.T) {
	w := atGitHub(t, "poll: 1s")
	s := w.serve()
	w.addTask("Mend it", "--agent", scribe, "--verify", "true", "--merge")
	p := s.pull("t1", "waits for review", 0)
	w.loseCommit("task.changed")
	w.hub.Comment(forgetest.Writer, forge.Ref{Key: p.Key, Pull: true}, "Mind the leap year")
	p = s.pull("t1", "waits for review", 1)
	w.contains("what the agent was told", w.hub.Git("show", p.Commit+":notes"), "Mind the leap year")
}

func TestALostWriteLosesNoMergeOfAPullRequest(t *testing.T) {
	w := atGitHub(t, "poll: 1s")
	s := w.serve()
	w.addTask("Mend it", "--agent", scribe, "--verify", "true", "--merge")
	p := s.pull("t1", "waits for review", 0)
	w.loseCommit("task.changed")
	w.hub.Merge(forgetest.Writer, p.Key)
	s.until("it has landed", func() bool { return request[op.TaskDetail](s, "GET /v1/tasks/t1", nil).State == board.Landed })
}

func TestALostWriteLeavesAnImportAsItsFileHasIt(t *testing.T) {
	for name, backlog := range map[string]string{"alone": "- [ ] First\n- [ ] Second\n", "linked": "1. [ ] First\n   after: 2\n2. [ ] Second\n"} {
		t.Run(name, func(t *testing.T) {
			w := flowWorld(t, "steps: [{name: Only, on_enter: {run: 'echo once >> ran'}}]")
			w.write("../backlog.md", backlog)
			w.loseCommit("task.created")
			w.sh("reeve task import ../backlog.md")
			if first := query[op.TaskDetail](w, "task", "show", "t1"); slices.Contains(first.After, "t2") != (name == "linked") {
				t.Errorf("the first waits for %q", first.After)
			}
			w.entersOnce("t2")
		})
	}
}

// entersOnce wants a task that has not started to have its first step ahead of it, and nothing else.
func (w *world) entersOnce(id string) {
	w.Helper()
	var t board.Task
	w.inStore(func(tx *store.Tx) (err error) {
		t, err = board.Find(tx.Reader, id)
		return err
	})
	if len(t.Agenda) != 1 {
		w.Errorf("the agenda of %s is %+v", id, t.Agenda)
	}
}

func TestALostWriteLeavesAnAgentsTaskAsItWasAskedFor(t *testing.T) {
	w := newWorld(t, modeltest.Steps(calls(use("task_add", object{"title": "Later"})), say("Done.")))
	w.commit()
	w.loseCommit("task.created")
	w.run(0, "Look")
	w.entersOnce("t1")
}

func TestALostWriteStillSettlesADraftsAsk(t *testing.T) {
	for _, verb := range []string{"resume", "remove"} {
		t.Run(verb, func(t *testing.T) {
			w := newWorld(t, modeltest.Steps(say("```yaml\nname: daily\non: {every: 24h}\ndo: {task: {title: Look}}\n```")))
			w.commit()
			w.sh("reeve automation draft 'Look each day'")
			w.loseCommit("automation.changed")
			w.sh("reeve automation " + verb + " daily")
			if open := query[[]ask.Ask](w, "ask", "list"); len(open) > 0 {
				t.Errorf("the open asks: %+v", open)
			}
		})
	}
}

func TestALostWriteStillReplacesADraft(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("```yaml\nname: daily\non: {every: 24h}\ndo: {task: {title: Look}}\n```")))
	w.commit()
	w.sh("reeve automation draft 'Look each day'")
	w.loseCommit("ask.opened")
	w.sh("reeve automation add daily --replace --every 12h --task Look")
	w.contains("the ask", w.onlyAsk().Summary, "12h")
}

func TestALostWriteShowsAnImageOnce(t *testing.T) {
	w := newWorld(t, modeltest.Steps(calls(call("read", "path", "a.png")), say("Done.")))
	var picture bytes.Buffer
	w.must(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	w.write("a.png", picture.String())
	w.loseCommit("tool.finished")
	if done := payloads[session.ToolFinished](w, w.run(0, "Look").events); len(done) != 1 || len(done[0].Images) != 1 {
		t.Errorf("the results are %+v", done)
	}
}

func TestALostWriteIsReportedOnce(t *testing.T) {
	t.Run("a firing", func(t *testing.T) {
		w := flowWorld(t, "steps: [{name: Only}]")
		w.sh("reeve automation add daily --every 24h --task Look")
		w.loseCommit("automation.fired")
		if ran := query[op.Ran](w, "automation", "run", "daily"); len(ran.Firings) != 1 {
			t.Errorf("the firings are %+v", ran.Firings)
		}
	})
	t.Run("a workflow", func(t *testing.T) {
		w := flowWorld(t, "steps: [{name: Only}]")
		w.write("../other.yaml", "name: other\nsteps: [{name: Only}]")
		w.sh("reeve task list")
		pgtest.LoseCommit(t, w.home, "workflows", "TRUE")
		if saved := query[[]any](w, "workflow", "import", "../other.yaml"); len(saved) != 1 {
			t.Errorf("%d workflows are saved", len(saved))
		}
	})
	t.Run("a channel's test", func(t *testing.T) {
		p := newParlour(quietWorld(t), "ntfy", "")
		pgtest.LoseCommit(t, p.home, "outbox", "TRUE")
		p.sh("reeve channel test phone")
		p.times("News will reach you here", 1)
	})
	t.Run("a pairing", func(t *testing.T) {
		p := newParlour(quietWorld(t), "webhook", "")
		pgtest.LoseCommit(t, p.home, "outbox", "TRUE")
		p.paired().letters()
		p.times("You are paired", 1)
	})
}

func TestAWriteThatIsLostAsItReadsStillKnowsItsAsk(t *testing.T) {
	t.Run("a person's answer", func(t *testing.T) {
		w := flowWorld(t, "steps: [{name: Gate, on_enter: approval}]")
		w.addTask("Wait")
		w.work(4)
		pgtest.LoseRead(t, w.home, "asks", "TRUE")
		w.allowAsk()
	})
	t.Run("the gate's", func(t *testing.T) {
		w := newWorld(t, modeltest.Steps(bash("touch made"), say("Done.")))
		w.sh("reeve task list")
		pgtest.LoseRead(t, w.home, "asks", "current_query() LIKE '%id >= $2%'")
		w.run(0, "Go", "--mode", "ask", "--on-ask", "deny")
		w.lacks("what the agent is told", w.lastAsked().LastText(), "not found")
		if open := query[[]ask.Ask](w, "ask", "list"); len(open) > 0 {
			t.Errorf("the open asks: %+v", open)
		}
	})
}

func TestAWriteThatIsLostAsItReadsRepeatsNoStepsCommand(t *testing.T) {
	w := flowWorld(t, "steps: [{name: Only, on_enter: {run: 'echo once >> ran'}}]")
	w.addTask("Run it")
	pgtest.LoseRead(t, w.home, "tasks", "EXISTS (SELECT FROM events WHERE type = 'command.finished') AND EXISTS (SELECT FROM leases WHERE name = 'task t1' AND node <> '')")
	w.startWork().wait()
	if got := w.read(query[op.TaskDetail](w, "task", "show", "t1").WorkDir + "/ran"); strings.Count(got, "once") != 1 {
		t.Errorf("the command wrote %q", got)
	}
}

func TestALostWriteThatARepeatOvertakesShowsNothingOfItsOwn(t *testing.T) {
	w := newWorld(t, modeltest.Steps())
	w.sh("reeve task list")
	pgtest.LoseCommitToRival(t, w.home, "tokens")
	both := w.sh(`for n in 1 2; do reeve token create ci --scope read --request-id once --json >../$n 2>&1 & done; wait; cat ../1 ../2`)
	if secrets := regexp.MustCompile(`"token": *"[^"]`).FindAllString(both, -1); len(secrets) != 1 {
		t.Errorf("one token is kept, and these are the answers:\n%s", both)
	}
}

func TestALostWriteLeavesAnEditBetweenRunsThePersons(t *testing.T) {
	w := newWorld(t, modeltest.Sequence(bash("echo one >> made"), say("Done."), bash("echo two >> made"), say("Done.")))
	id := w.run(0, "Apples").Session
	w.write("notes", "mine\n")
	w.loseCommit("snapshot.taken")
	w.run(0, "Pears", "--continue")
	w.sh("reeve session rewind " + id + " --turn 1 --confirm --unknown")
	if notes, made := w.read("notes"), w.read("made"); notes != "mine\n" || made != "" {
		t.Errorf("the person's file holds %q, and the agent's %q", notes, made)
	}
}

func TestAWriteThatIsLostAsItReadsStillDropsAnEarlierWishToLand(t *testing.T) {
	w, id := leftByANightThatLands(t)
	pgtest.LoseRead(t, w.home, "tasks", "TRUE")
	w.work(0)
	w.task(id, board.Verified, "Review")
}
