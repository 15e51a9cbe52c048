package app_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/automation"
	"reeve/internal/work/board"
	"reeve/internal/work/forge"
	"reeve/internal/work/forge/forgetest"
)

const injected = "<i class=injected>"

// showsSafely checks that a page holds no outside markup, and that a reader's has no button that acts.
func (s *server) showsSafely(path string, wants ...string) {
	s.w.Helper()
	s.w.contains(path, s.reads(path), wants...)
	s.w.lacks(path, s.expect(http.StatusOK, "GET "+path, nil).body, injected)
	_, read, _ := strings.Cut(s.expect(http.StatusOK, "GET "+path, nil, "Reeve-Scopes", "read").body, "<main")
	// The inbox shows an ask's form to all, disabled.
	s.w.lacks("a reader's "+path, regexp.MustCompile(`(?s)<fieldset[^>]* disabled>.*?</fieldset>`).ReplaceAllString(read, ""), "data-op=")
}

func TestAutomationsPagesShowTextAsTextAndAReaderNoButtons(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("name: drafted\ndescription: '"+injected+"'\non: {webhook: NO_SUCH_SECRET}\ndo: {script: date}")))
	w.write(".reeve/automations/theirs.yaml", "do: {script: date}")
	w.commit()
	w.automate("loud", "on: {cron: '0 3 29 2 *', tz: UTC}\ndo: {script: \"echo '"+injected+"'\"}")
	w.automate("bad", "do: {script: exit 3}\npause_after: 1")
	w.sh("reeve automation run loud; reeve automation run bad || true; reeve automation draft 'Print the date'")
	s, loud := w.serve(), query[op.AutomationDetail](w, "automation", "show", "loud")

	s.showsSafely("/automations", "not trusted", "It is paused, as", "Read the draft", "The rest loud on")
	s.showsSafely("/automations/"+loud.ID, "29 Feb", "03:00 UTC", "1 of 2000 firings", "succeeded", injected)
	s.showsSafely("/automations/bad", "exit status 3", "Retry", "Resume")
	s.showsSafely("/automations/drafted", "NO_SUCH_SECRET lacking", "/webhooks/automations/drafted", "Turn it on")
	s.showsSafely("/automations/loud/edit", injected)
	s.showsSafely("/automations/new", "Cron expression")
	s.showsSafely("/automations/new?as=yaml", "name: nightly")
	s.showsSafely("/outbox", "Nothing has been sent")
	s.showsSafely("/failures", "No error has been counted")
	s.showsSafely("/", "It has paused itself", "From automations 1 loud", "webhook: NO_SUCH_SECRET", "Turn it on Drop it")
	w.contains("the inbox's links", s.finds("/", `href="(/automations/\w+)"`), loud.ID, query[op.AutomationDetail](w, "automation", "show", "drafted").ID)
	w.contains("the palette", s.finds("/palette?q=LOU", `href="([^"]+)"`), "/automations/"+loud.ID)
	s.refused(http.StatusNotFound, "GET /automations/nothing", nil)
	s.refused(http.StatusBadRequest, "GET /outbox?state=lost", nil)
}

func TestAHistoryIsPaged(t *testing.T) {
	w := quietWorld(t)
	w.commit()
	w.automate("picky", "if: {status: red}\ndo: {script: date}")
	s := w.serve()
	for range 26 {
		if ran := request[op.Ran](s, "POST /v1/automations/picky/run", object{"data": `{"status": "green"}`}); ran.Firings[0].State != automation.Skipped {
			t.Fatalf("it ran: %+v", ran)
		}
	}
	older := s.reads(s.finds("/automations/picky", `href="([^"]+)" rel="next"`))
	w.contains("the older page", older, "#1 ", "does not pass the filter")
	w.lacks("the older page", older, "#2 ")
}

func TestATaskThatLandsAtItsForgeIsNeitherLandedNorRevertedHere(t *testing.T) {
	w := forgedWorld(t, fakeForge(forge.GitHub), "poll: 1s", nil)
	issue := w.hub.OpenIssue(forgetest.Writer, "Dates "+injected, injected)
	w.addTask(issue.URL, "--agent", scribe, "--verify", "test -s notes")
	s := w.serve()
	p := s.pull("t1", "waits for review", 0)
	for _, path := range []string{"/", "/tasks/t1/evidence"} {
		s.showsSafely(path, "See the pull request")
		w.lacks(path, s.finds(path, `data-op="([^"]+)"`), "/land")
	}
	w.contains("the links", s.finds("/tasks/t1/timeline", `class="outside" href="([^"]+)"`), issue.URL, p.URL)
	s.showsSafely("/outbox?task=t1", "sent", p.URL)

	w.hub.Merge(forgetest.Writer, p.Key)
	s.reaches("t1", board.Landed)
	s.showsSafely("/tasks/t1/evidence", "merged at its forge, so no branch here has moved")
	w.lacks("a landed task", s.finds("/tasks/t1/evidence", `data-op="([^"]+)"`), "/revert", "/pull-request")
}
