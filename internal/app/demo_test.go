package app_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"reeve/internal/op"
	"reeve/internal/work/board"
)

// reaches waits until a task is in a state.
func (s *server) reaches(id string, state board.State) op.TaskDetail {
	s.w.Helper()
	events := s.follow("/v1/events")
	defer func() { _ = events.Close() }()
	for {
		if t := request[op.TaskDetail](s, "GET /v1/tasks/"+id, nil); t.State == state {
			return t
		} else if t.State == board.Failed {
			s.w.Fatalf("%s has failed: %s", id, t.Reason)
		}
		events.await("task.changed")
	}
}

func TestTheWebDemoWorksItsBoardAndLeavesThingsForAPerson(t *testing.T) {
	w := newWorld(t, nil)
	const token = "a-token-for-the-demo"
	w.env = append(w.env, "TMPDIR="+t.TempDir(), "REEVE_TOKEN="+token, "REEVE_SCRIPTED_PACE=1us", "REEVE_MODEL=compat/mine")
	p := w.startCommand("demo", "--web", "--json")
	var where struct{ URL, Link, Repository string }
	w.must(p.stdout.Decode(&where))
	s := &server{w: w, token: token, cmd: p.Cmd, base: where.URL, client: &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	defer s.kill()
	if to := s.expect(303, "GET "+strings.TrimPrefix(where.Link, s.url()), nil, "Authorization", "").header.Get("Location"); to != "/board" {
		t.Errorf("the link leads to %q", to)
	}

	ask := s.reaches("t5", board.Waiting).Asks[0]
	s.expect(200, "POST /v1/asks/"+ask.ID+"/answer", object{"decision": "allow"})
	s.reaches("t5", board.Verified)

	s.reaches("t6", board.Verified)
	w.contains("the plan", s.expect(200, "GET /v1/tasks/t6/documents/plan", nil).body, "Zeller")
	w.contains("the walkthrough", s.expect(200, "GET /v1/tasks/t6/walkthrough", nil).body, "The weekday")
	request[object](s, "POST /v1/tasks/t6/notes", object{"file": "format.sh", "line": 11, "text": "And 30 February?"})
	request[object](s, "POST /v1/tasks/t6/notes/send", object{})
	s.reaches("t6", board.Verified)
	w.contains("the notes", s.expect(200, "GET /v1/tasks/t6/notes?all=true", nil).body, "goes on with no arguments", "fails on an invalid date")

	s.reaches("t7", board.Open)
	for _, id := range []string{"t1", "t2", "t3", "t4"} {
		s.reaches(id, board.Landed)
	}
	request[object](s, "POST /v1/tasks/t6/land", object{})
	s.reaches("t6", board.Landed)
	w.sh("cd " + where.Repository + " && sh test.sh && . ./format.sh && ! long_date 2024-02-30")

	// A task of the person's gets a script too, which changes nothing.
	own := request[op.TaskDetail](s, "POST /v1/tasks", object{"dir": where.Repository, "title": "My own"})
	s.reaches(own.ID, board.Unverified)
	s.stop()
	w.contains("stderr", p.stderr.String(), "scripted", "Its home is")
}

func TestAScriptStreamsAtItsPaceAndCanBeStoppedInMidAnswer(t *testing.T) {
	w := newWorld(t, nil)
	w.write("script.yaml", "- text: Two words")
	w.env = append(w.env, "REEVE_SCRIPTED_PACE=1h")
	w.run(5, "Speak", "--model", "scripted/script.yaml", "--timeout", "200ms")
	w.env = append(w.env, "REEVE_SCRIPTED_PACE=slow")
	w.run(2, "Speak", "--model", "scripted/script.yaml")
}

func TestASignInLinkLeadsOnlyToTheServersOwnPages(t *testing.T) {
	s := newWorld(t, nil).serve()
	for _, next := range []string{"//example.com", `/\example.com`, "https://example.com", "/\t/example.com", "board"} {
		s.refused(400, "POST /v1/signin", object{"next": next})
		link := strings.TrimPrefix(request[op.Link](s, "POST /v1/signin", object{}).URL, s.url())
		if to := s.expect(303, "GET "+link+"&next="+url.QueryEscape(next), nil).header.Get("Location"); to != "/" {
			t.Errorf("%q leads to %q", next, to)
		}
	}
}
