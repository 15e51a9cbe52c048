package app_test

import (
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/board"
)

// reads returns a page's words, with single spaces between.
func (s *server) reads(path string) string {
	s.w.Helper()
	_, body, _ := strings.Cut(s.expect(http.StatusOK, "GET "+path, nil).body, "<main")
	return strings.Join(strings.Fields(html.UnescapeString(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(body, " "))), " ")
}

// finds returns each match of a pattern's group in a page, with spaces between.
func (s *server) finds(path, pattern string) string {
	s.w.Helper()
	var found []string
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(s.expect(http.StatusOK, "GET "+path, nil).body, -1) {
		found = append(found, html.UnescapeString(m[1]))
	}
	return strings.Join(found, " ")
}

const onBoard = `id="(?:task|node)-(t\d+)"`

func TestEveryTaskCanBeFoundOnTheBoard(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Unused.")))
	w.commit()
	w.write("flow.yaml", "name: brief\nsteps: [{name: To Do}, {name: Doing, wip: 2, pull_from: To Do, on_enter: [start_agent]}]")
	w.sh(`reeve workflow import flow.yaml
		reeve task add Slow --no-start --priority low --label docs
		reeve task add Quick --no-start --priority urgent --after t1
		reeve task add Other --no-start --workflow brief
		reeve task add Old --no-start && reeve task archive t4
		mkdir ../second && echo >../second/file && reeve -C ../second task add Elsewhere --no-start --agent script:true`)
	second := query[op.TaskDetail](w, "task", "show", "t5").Workspace
	s := w.serve()
	for query, want := range map[string]string{
		"": "t2 t5 t1", "workflow=brief": "t3", "q=other": "t3", "workspace=" + second: "t5", "label=docs": "t1", "priority=urgent": "t2",
		"agent=script:true": "t5", "archived=true": "t4", "q=nothing": "", "view=list": "t2 t3 t5 t1", "view=graph": "t2 t1", "view=graph&q=quick": "t2 t1",
	} {
		if got := s.finds("/board?"+query, onBoard); got != want {
			t.Errorf("?%s shows %q, want %q", query, got, want)
		}
	}
	w.contains("the board", s.reads("/board"), "kanban 3 brief 1", "Waits for t1")
	w.contains("a step with a limit", s.reads("/board?workflow=brief"), "Doing 0 limit 0/2")
	w.contains("a graph with a filter", s.reads("/board?view=graph&q=quick"), "t1 Not in this view")
	w.contains("the form", s.reads("/board/new"), "project second", "brief feature fix-issue kanban")
	for _, bad := range []string{"view=pie", "state=asleep", "cards.backlog=many", "workflow=unheard"} {
		if got, err := s.try("GET /board?"+bad, nil); err != nil || got.status/100 != 4 {
			t.Errorf("?%s: status %d, %v", bad, got.status, err)
		}
	}

	w.sh("reeve workflow delete brief")
	if got := s.finds("/board?workflow=brief", `data-(?:step|task)="([^"]+)"`); got != "To Do t3 Doing" {
		t.Errorf("a task whose workflow is gone: %q", got)
	}
}

func TestALargeBoardShowsOnlyItsFirstTasks(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Unused.")))
	w.commit()
	backlog := "- [ ] Task 0\n"
	for i := 1; i < 130; i++ {
		backlog += fmt.Sprintf("- [ ] Task %d\n  after: Task 0\n", i)
	}
	w.write("backlog.md", backlog)
	w.sh("reeve task import backlog.md --no-start")
	s := w.serve()
	deeper, next := s.finds("/board", `href="([^"]+)" data-more`), s.finds("/board?view=list", `href="([^"]+cursor=[^"]+)"`)
	for path, want := range map[string]int{"/board": 12, deeper: 60, "/board?cards.backlog=9999": 130, "/board?view=list": 50, "/board?view=graph": 120} {
		if got := len(strings.Fields(s.finds(path, onBoard))); got != want {
			t.Errorf("%s shows %d tasks, want %d", path, got, want)
		}
	}
	if got := s.finds(next, onBoard); !strings.HasPrefix(got, "t51 ") {
		t.Errorf("the list's second page: %s", got)
	}
	w.contains("the board", s.reads("/board"), "Backlog 130", "118 more")
	w.contains("the graph", s.reads("/board?view=graph"), "Not all are drawn")
}

func TestTheInboxPutsWhatIsMostPressingFirst(t *testing.T) {
	w := newWorld(t, modeltest.Steps(bash("touch made"), say("Done.")))
	s := w.serve()
	if to := s.expect(http.StatusSeeOther, "GET /", nil).header.Get("Location"); to != "/welcome" {
		t.Errorf("an empty home goes to %q", to)
	}
	w.commit()
	events := s.follow("/v1/events")
	for _, task := range []struct {
		state board.State
		args  []string
	}{
		{board.Landed, []string{"Overnight", "--agent", "script:touch a", "--verify", "test -f a", "--land"}},
		{board.Unverified, []string{"Broken", "--agent", "script:touch b", "--verify", "echo want $((6*7)); false", "--attempts", "1"}},
		{board.Verified, []string{"Proved", "--agent", "script:seq 3 >c; echo Wrote c.", "--verify", "test -f c"}},
		{board.Waiting, []string{"Careful", "--ask", "Bash(touch:*)"}},
	} {
		events.awaitTask(w.addTask(task.args...), task.state)
	}
	if got := s.finds("/", `<section id="(\w+)" class`); got != "asks reviews failures landings" {
		t.Errorf("the groups are %q", got)
	}
	w.contains("the inbox", s.reads("/"), "touch made", "Wrote c.", "1 file changed +3", "want 42", "Landed on ")

	query[any](w, "attention", "read", "--all")
	if got := s.finds("/", `<section id="(\w+)" class`); got != "asks" {
		t.Errorf("once all is read, the groups are %q", got)
	}
	w.contains("all items", s.reads("/?show=all"), "Wrote c.", "want 42")
}

func TestTheInboxShowsTheCheckThatFailedOnTheTarget(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Unused.")))
	w.addSettings("board: {land_rounds: 0}")
	w.commit()
	w.addTask("Clash", "--agent", "script:touch a", "--verify", "! test -f b || { echo both $((6*7)); false; }")
	w.work(0)
	w.sh("touch b; git add b; git -c user.name=P -c user.email=p@example.com commit -qm b; reeve task land t1 || true")
	w.contains("the inbox", w.serve().reads("/"), "On its target", "both 42")
	if checks := w.glance("t1").Checks; checks.Passed > 0 {
		t.Errorf("its card says %+v", checks)
	}
}

func TestAReaderIsOfferedNothingInTheInboxOrOnTheBoard(t *testing.T) {
	w := newWorld(t, modeltest.Steps(bash("touch made"), say("Done.")))
	w.commit()
	w.addTask("Careful", "--ask", "Bash(touch:*)")
	w.addTask("Proved", "--agent", "script:touch a", "--verify", "true")
	w.addTask("Idle", "--agent", "script:echo It was so already.", "--verify", "true", "--attempts", "1")
	s := w.serve()
	s.reaches("t1", board.Waiting)
	s.reaches("t2", board.Verified)
	s.reaches("t3", board.Unverified)
	w.contains("work that changed nothing", s.reads("/"), "nothing was changed. It was so already.")
	reader := "Bearer " + request[op.NewToken](s, "POST /v1/tokens", object{"name": "guest", "scope": []string{"read"}}).Secret
	disabled := regexp.MustCompile(`(?s)<fieldset[^>]* disabled>.*?</form></fieldset>`)
	for _, path := range []string{"/", "/board", "/board/new"} {
		_, page, _ := strings.Cut(s.expect(http.StatusOK, "GET "+path, nil, "Authorization", reader).body, "<main")
		w.contains(path, page, "does not have")
		if strings.Contains(disabled.ReplaceAllString(page, ""), "data-op=") {
			t.Errorf("%s offers a reader an action", path)
		}
	}
}
