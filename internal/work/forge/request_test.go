package forge_test

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/work/forge"
	"reeve/internal/work/forge/forgetest"
)

const token = "s3cret-t0ken"

var (
	first  = forge.Ref{Key: "1"}
	commit = strings.Repeat("a", 40)
)

func open(t *testing.T, c *forge.Client, s forge.Service, project string) forge.Forge {
	t.Helper()
	f, err := c.Forge(s, project)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// served returns a repository at a server that answers as the test says.
func served(t *testing.T, kind forge.Kind, handle http.HandlerFunc) forge.Forge {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return open(t, new(forge.Client), forge.Service{Kind: kind, URL: server.URL, Token: token}, "o/r")
}

// untouched returns the address of a server that fails the test if it is asked anything.
func untouched(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("another host got %s", r.URL) }))
	t.Cleanup(server.Close)
	return server.URL
}

func answer(err error) forge.Error {
	if e, ok := errors.AsType[*forge.Error](err); ok {
		return *e
	}
	return forge.Error{}
}

func array(n int) string { return "[" + strings.TrimSuffix(strings.Repeat(`{"id":1},`, n), ",") + "]" }

// recorder notes a request's address, and sends nothing.
type recorder struct{ url string }

func (r *recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	r.url = req.URL.String()
	return nil, io.EOF
}

func TestTheAPIIsFoundFromTheWebAddress(t *testing.T) {
	for s, want := range map[forge.Service]string{
		{Kind: forge.GitHub}:                                  "https://api.github.com/user",
		{Kind: forge.GitHub, URL: "https://GitHub.com/"}:      "https://api.github.com/user",
		{Kind: forge.GitHub, URL: "https://acme.ghe.com"}:     "https://api.acme.ghe.com/user",
		{Kind: forge.GitHub, URL: "https://git.example.com"}:  "https://git.example.com/api/v3/user",
		{Kind: forge.GitLab, URL: "https://example.com/lab/"}: "https://example.com/lab/api/v4/user",
		{Kind: forge.Jira, URL: "https://example.com/jira"}:   "https://example.com/jira/rest/api/2/myself",
		{Kind: forge.Linear}:                                  "https://api.linear.app/graphql",
		{Kind: forge.Sentry}:                                  "https://sentry.io/api/0/",
	} {
		var sent recorder
		s.Token = token
		project := "o/r"
		if s.Kind == forge.Jira || s.Kind == forge.Linear {
			project = "APP"
		}
		tracker, err := (&forge.Client{Transport: &sent}).Tracker(s, project)
		if err != nil {
			t.Fatal(err)
		}
		if _, _ = tracker.Me(t.Context()); sent.url != want {
			t.Errorf("asked %s, want %s", sent.url, want)
		}
	}
}

func TestBadSettingsAreRefusedWithAFix(t *testing.T) {
	for _, c := range []struct {
		service forge.Service
		project string
	}{
		{forge.Service{Kind: "bitbucket", Token: token}, "o/r"},
		{forge.Service{Kind: forge.Jira, URL: "https://example.com", Token: token}, "APP"},
		{forge.Service{Kind: forge.GitHub}, "o/r"},
		{forge.Service{Kind: forge.GitHub, Token: token + "\nHost: x"}, "o/r"},
		{forge.Service{Kind: forge.GitHub, Token: token}, "o/r/issues"},
		{forge.Service{Kind: forge.GitLab, Token: token}, "o/../r"},
		{forge.Service{Kind: forge.Gitea, URL: "example.com", Token: token}, "o/r"},
		{forge.Service{Kind: forge.Gitea, URL: "https://me:" + token + "@example.com", Token: token}, "o/r"},
	} {
		if _, err := new(forge.Client).Forge(c.service, c.project); !hint.IsInvalid(err) || hint.Of(err) == "" || strings.Contains(err.Error(), token) {
			t.Errorf("%v gave %v", c, err)
		}
	}
}

func TestAPollOfWhatIsUnchangedGetsOnly304s(t *testing.T) {
	for _, kind := range []forge.Kind{forge.GitHub, forge.GitLab} {
		fake, client := forgetest.Start(t, kind, ""), new(forge.Client)
		for range 2 * forgetest.PageSize {
			fake.OpenIssue(forgetest.Writer, "Fault", "A <body>", "bug")
		}
		poll := func() string {
			items, err := open(t, client, fake.Service(), fake.Project()).Issues(t.Context(), forge.Query{})
			return fmt.Sprint(items, err)
		}
		want := poll()
		var pollers sync.WaitGroup
		for range 4 {
			pollers.Go(func() {
				if got := poll(); got != want {
					t.Errorf("from the cache came %s, want %s", got, want)
				}
			})
		}
		pollers.Wait()
		if fake.Unchanged() != 8 || fake.Requests(forgetest.Reads) != 10 {
			t.Errorf("%d of %d were unchanged", fake.Unchanged(), fake.Requests(forgetest.Reads))
		}
		if fake.OpenIssue(forgetest.Writer, "Another", ""); !strings.Contains(poll(), "Another") {
			t.Error("a new issue was missed")
		}
	}
}

func TestAPageAfterAFullLastPageIsNotMissed(t *testing.T) {
	asked := 0
	f := served(t, forge.GitHub, func(w http.ResponseWriter, r *http.Request) {
		switch asked++; {
		case r.URL.Query().Get("page") == "2":
			_, _ = io.WriteString(w, array(1))
		case r.Header.Get("If-None-Match") != "":
			w.WriteHeader(http.StatusNotModified)
		default:
			if w.Header().Set("ETag", `"same"`); asked > 1 {
				w.Header().Set("Link", `<`+untouched(t)+`/x?page=2>; rel="next"`)
			}
			_, _ = io.WriteString(w, array(100))
		}
	})
	for _, want := range []int{100, 101, 101} {
		if got, err := f.Comments(t.Context(), first); len(got) != want || err != nil {
			t.Errorf("got %d comments, %v; want %d", len(got), err, want)
		}
	}
}

func TestOnlyTheLatestAnswersAreKept(t *testing.T) {
	f := served(t, forge.GitHub, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"any"`)
		_, _ = fmt.Fprintf(w, `{"title":%q,"body":%q}`, r.Header.Get("If-None-Match"), strings.Repeat("x", 400<<10))
	})
	var kept []bool
	for _, key := range strings.Fields("1 2 3 4 5 1 6 1 2") {
		item, _ := f.Issue(t.Context(), key)
		kept = append(kept, item.Title != "")
	}
	if got := fmt.Sprint(kept[5:]); got != "[true false true false]" {
		t.Errorf("of 1, 6, 1 and 2, these had been kept: %s", got)
	}
}

func TestAnEndlessListIsBounded(t *testing.T) {
	f := served(t, forge.GitHub, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Link", `<?page=2>; rel="next"`)
		_, _ = io.WriteString(w, array(100))
	})
	if items, err := f.Issues(t.Context(), forge.Query{}); len(items) != forge.MaxOpen || err != nil {
		t.Errorf("got %d issues, %v", len(items), err)
	}
	if _, err := f.Comments(t.Context(), first); err == nil || !strings.Contains(err.Error(), "too long") {
		t.Errorf("a part of the comments passed for all: %v", err)
	}
}

func TestARedirectLeadsNeitherToAnotherHostNorFromAWriteToARead(t *testing.T) {
	elsewhere := untouched(t)
	f := served(t, forge.GitHub, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/moved":
			_, _ = fmt.Fprintf(w, `{"title":%q}`, r.Header.Get("Authorization"))
		case "/api/v3/user":
			http.Redirect(w, r, elsewhere, http.StatusTemporaryRedirect)
		default:
			http.Redirect(w, r, "/moved", http.StatusMovedPermanently)
		}
	})
	if item, err := f.Issue(t.Context(), "1"); item.Title != "Bearer "+token || err != nil {
		t.Errorf("a read of a renamed repository gave %v, %v", item, err)
	}
	if _, err := f.Me(t.Context()); answer(err).Status != http.StatusTemporaryRedirect {
		t.Errorf("a redirect to another host gave %v", err)
	}
	if _, err := f.Comment(t.Context(), first, "Hello"); answer(err).Status != http.StatusMovedPermanently || !strings.Contains(hint.Of(err), "moved") {
		t.Errorf("a redirected write gave %v", err)
	}
}

func TestAnErrorIsShortAndHoldsNoToken(t *testing.T) {
	f := served(t, forge.GitLab, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		_, _ = fmt.Fprintf(w, `{"error":"insufficient_scope","error_description":"\u001b[31m%s\n%s"}`, r.Header.Get("Authorization"), strings.Repeat("x", 9000))
	})
	_, err := f.Me(t.Context())
	if !strings.HasPrefix(err.Error(), "GitLab answered 403 Forbidden: insufficient_scope; Bearer [token] xx") || len(err.Error()) > 500 || !strings.Contains(hint.Of(err), "api scope") {
		t.Errorf("%q: %s", err, hint.Of(err))
	}
}

func TestAnAnswerThatCannotBeReadLeavesTheOutcomeUnknown(t *testing.T) {
	for body, want := range map[string]string{"<html>Sign in</html>": "can't read", strings.Repeat(" ", 17<<20): "is over"} {
		f := served(t, forge.Gitea, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })
		if _, err := f.Comment(t.Context(), first, "Hello"); err == nil || answer(err).Status != 0 || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestGitHubsLimitsAreToldFromItsRefusals(t *testing.T) {
	const date, reset = "Date: Sun, 09 Sep 2001 01:46:40 GMT", "X-RateLimit-Reset: 1000000300"
	for _, c := range []struct {
		status  int
		message string
		header  []string
		want    time.Duration
	}{
		{403, "Resource not accessible", []string{date, reset, "X-RateLimit-Remaining: 9"}, 0},
		{403, "API rate limit exceeded", []string{date, reset, "X-RateLimit-Remaining: 0"}, 5 * time.Minute},
		{403, "You have exceeded a secondary rate limit", []string{date, reset, "X-RateLimit-Remaining: 9"}, time.Minute},
		{403, "Slow down", []string{"Retry-After: 7"}, 7 * time.Second},
		{429, "", []string{date, "Retry-After: Sun, 09 Sep 2001 01:47:00 GMT"}, 20 * time.Second},
		{429, "", []string{"Retry-After: 1e30"}, 24 * time.Hour},
	} {
		f := served(t, forge.GitHub, func(w http.ResponseWriter, _ *http.Request) {
			for _, line := range c.header {
				name, value, _ := strings.Cut(line, ": ")
				w.Header().Set(name, value)
			}
			w.WriteHeader(c.status)
			_, _ = fmt.Fprintf(w, `{"message":%q}`, c.message)
		})
		if _, err := f.Me(t.Context()); answer(err).Wait != c.want {
			t.Errorf("%v waits %s", c, answer(err).Wait)
		}
	}
}

func TestTheLastSearchHoldsBackOnlySearches(t *testing.T) {
	f := served(t, forge.GitHub, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/search/") {
			w.Header().Set("X-RateLimit-Remaining", "0")
			w.Header().Set("X-RateLimit-Reset", fmt.Sprint(time.Now().Add(time.Hour).Unix()))
		}
		_, _ = io.WriteString(w, `{"items":[{"number":1,"repository_url":"x/repos/O/R"},{"number":2,"repository_url":"x/repos/o/other"}]}`)
	})
	q := forge.Query{Text: "repo:o/other"}
	if items, err := f.Issues(t.Context(), q); len(items) != 1 || err != nil {
		t.Errorf("found %v, %v", items, err)
	}
	if _, err := f.Issues(t.Context(), q); answer(err).Wait == 0 {
		t.Errorf("a search past the limit gave %v", err)
	}
	if _, err := f.Me(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestTextIsNoQuickActionAtGitLab(t *testing.T) {
	fake := forgetest.Start(t, forge.GitLab, "")
	f := open(t, new(forge.Client), fake.Service(), fake.Project())
	fake.Push("fix", nil)
	const body, want = "/close\n/usr/bin/go: 1/2\n\r/CLO\rSE \r\n/merge now", "\\/close\n/usr/bin/go: 1/2\n\\/CLOSE \n\\/merge now"
	item, filing := f.File(t.Context(), "Title", body, nil)
	comment, commenting := f.Comment(t.Context(), item.Ref, body)
	pull, opening := f.OpenPull(t.Context(), forge.Proposal{Title: "Title", Body: body, Head: "fix", Base: "main"})
	if err := errors.Join(filing, commenting, opening, f.Describe(t.Context(), pull.Key, body)); err != nil {
		t.Fatal(err)
	}
	if comment.Body != want || fake.Issues()[0].Closed || fake.Pulls()[0].Closed {
		t.Errorf("it became %q, and left %v and %v", comment.Body, fake.Issues(), fake.Pulls())
	}
}

func TestChecksThatDoNotBlockHavePassed(t *testing.T) {
	lab := served(t, forge.GitLab, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `[{"id":1,"name":"a","status":"failed","allow_failure":true},{"id":2,"name":"b","status":"manual","allow_failure":true},
			{"id":3,"name":"c","status":"skipped"},{"id":4,"name":"d","status":"manual"},{"id":5,"name":"e","status":"canceled"}]`)
	})
	hub := served(t, forge.GitHub, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"check_runs":[{"id":1,"status":"completed","conclusion":"neutral"},{"status":"completed","conclusion":"skipped"},
			{"status":"completed","conclusion":"success"},{"status":"queued"},{"status":"completed","conclusion":"timed_out"}],"output":{"summary":"Two faults"}}`)
	})
	var checks []forge.Check
	for _, f := range []forge.Forge{lab, hub} {
		var results []forge.Result
		checks, _ = f.Checks(t.Context(), commit)
		for _, c := range checks {
			results = append(results, c.Result)
		}
		if fmt.Sprint(results) != "[passed passed passed pending failed]" {
			t.Fatalf("the results are %v", results)
		}
	}
	if log, err := hub.Log(t.Context(), checks[0], 100); log != "Two faults" {
		t.Errorf("the log of another app's check is %q, %v", log, err)
	}
}

func TestOnlyALaterRunOfItsOwnWorkflowReplacesAJobAtGitHub(t *testing.T) {
	const again = `"workflow_id":1,"event":"push","status":"completed","conclusion":"success"`
	for _, c := range []struct{ old, name, conclusion, run, want string }{
		{"failure", "test", "success", again, "[passed]"},
		{"success", "test", "failure", again, "[failed]"},
		{"failure", "test", "skipped", again, "[failed passed]"},
		{"failure", "test", "success", `"workflow_id":2,"event":"push","status":"completed"`, "[failed passed]"},
		{"failure", "test", "success", `"workflow_id":1,"event":"schedule","status":"completed"`, "[failed passed]"},
		{"failure", "test", "success", "", "[failed passed]"},
		{"cancelled", "test (1)", "success", again, "[passed]"},
		{"cancelled", "build", "success", `"workflow_id":1,"event":"push","status":"in_progress"`, "[pending passed]"},
	} {
		checks, err := served(t, forge.GitHub, func(w http.ResponseWriter, r *http.Request) {
			if c.run == "" && strings.HasSuffix(r.URL.Path, "/actions/runs") {
				w.WriteHeader(http.StatusForbidden)
			}
			_, _ = fmt.Fprintf(w, `{"check_runs":[{"name":"test","status":"completed","conclusion":%q,"check_suite":{"id":10}},
				{"name":%q,"status":"completed","conclusion":%q,"check_suite":{"id":20}}],
				"workflow_runs":[{%s,"id":2,"check_suite_id":20},{"id":1,"check_suite_id":10,"workflow_id":1,"event":"push"}]}`, c.old, c.name, c.conclusion, cmp.Or(c.run, again))
		}).Checks(t.Context(), commit)
		var results []forge.Result
		for _, check := range checks {
			results = append(results, check.Result)
		}
		if fmt.Sprint(results) != c.want || err != nil {
			t.Errorf("%+v: the results are %v, %v", c, results, err)
		}
	}
}

func TestRestrictedCommentsAtJiraAreLeftOutAndStillPagedPast(t *testing.T) {
	pages := []string{`{"id":"1","visibility":{"type":"role","value":"Administrators"}}`, `{"id":"2","jsdPublic":false}`, `{"id":"3","jsdPublic":true}`, `{"id":"4"}`}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"total":4,"comments":[%s]}`, pages[r.FormValue("startAt")[0]-'0'])
	}))
	defer server.Close()
	jira, err := new(forge.Client).Tracker(forge.Service{Kind: forge.Jira, URL: server.URL, Token: token}, "APP")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := jira.Comments(t.Context(), forge.Ref{Key: "APP-1"}); len(got) != 2 || got[0].ID != "3" || got[1].ID != "4" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestLinearsWordsForAPersonAreInItsError(t *testing.T) {
	at := forgetest.StartTracker(t, forge.Linear)
	tracker, err := new(forge.Client).Tracker(at.Service(), at.Project())
	if err == nil {
		_, err = tracker.File(t.Context(), "", "", nil)
	}
	if !strings.Contains(fmt.Sprint(err), "Argument Validation Error; A required field is empty.") {
		t.Error(err)
	}
}

func TestALabelAfterALongReviewIsSeenAtGitea(t *testing.T) {
	const early, late = `{"id":1,"type":"label","body":"1","label":{"name":"go"},"user":{"login":"ann"}}`, `{"id":101,"type":"label","body":"1","label":{"name":"go"},"user":{"login":"bob"}}`
	f := served(t, forge.Gitea, func(w http.ResponseWriter, r *http.Request) {
		pages := map[string]string{"": "[" + early + "," + late + "]", "1": "[" + early + "]", "3": "[" + late + "]"}
		_, _ = io.WriteString(w, cmp.Or(pages[r.FormValue("page")], "null"))
	})
	if who, err := f.Labeller(t.Context(), forge.Ref{Key: "1", Pull: true}, "go"); who != "bob" {
		t.Errorf("it is %q: %v", who, err)
	}
}

func TestGitLabsRefusalsOfAMergeMeanWhatTheyDoThere(t *testing.T) {
	merge := func(status int, message string) error {
		return served(t, forge.GitLab, func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"message":"`+message+`"}`, status)
		}).Merge(t.Context(), "1", commit, "merge")
	}
	if err := merge(401, "401 Unauthorized"); answer(err).Status != 401 || !strings.Contains(hint.Of(err), "Maintainer") || strings.Contains(hint.Lines(err), "expired") {
		t.Errorf("a Developer is told: %s", hint.Lines(err))
	}
	if err := merge(422, "Branch cannot be merged"); answer(err).Status != http.StatusMethodNotAllowed || !strings.Contains(err.Error(), "422") {
		t.Errorf("a branch that is still being checked gave %+v", answer(err))
	}
}

func TestAMemberWhomGitLabHasNotLetInMayNotWrite(t *testing.T) {
	for member, want := range map[string]bool{
		`"state":"active"`: true, `"state":"active","membership_state":"active"`: true,
		`"state":"blocked"`: false, `"state":"active","membership_state":"awaiting"`: false,
	} {
		may, err := served(t, forge.GitLab, func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/users") {
				_, _ = io.WriteString(w, `[{"id":7,"username":"writer"}]`)
			} else {
				_, _ = io.WriteString(w, `{"access_level":30,`+member+`}`)
			}
		}).MayWrite(t.Context(), "writer")
		if may != want || err != nil {
			t.Errorf("%s may write: %v, %v", member, may, err)
		}
	}
}
