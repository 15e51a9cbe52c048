package forgetest

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"reeve/internal/platform/hint"
	"reeve/internal/work/forge"
)

// trackerSuite holds a forge.Tracker to its promises, against a service.
type trackerSuite struct {
	service Tracker
	kind    forge.Kind
	client  forge.Tracker
}

// ConformTracker tests all that a forge.Tracker promises against a service that has no issues yet.
func ConformTracker(t *testing.T, service Tracker) {
	s := trackerSuite{service: service, kind: service.Service().Kind}
	s.client = must(new(forge.Client).Tracker(service.Service(), service.Project()))(t)
	t.Run("ListsOpenIssuesNewestFirst", s.issues)
	t.Run("ReadsAnIssueAndItsAddress", s.issue)
	t.Run("FindsItsCommentAgain", s.comments)
	t.Run("FindsWhatItFiled", s.filed)
	t.Run("NeverRepeatsAWrite", s.lostAnswer)
	t.Run("SaysWhatIsWrong", s.refusals)
	t.Run("SendsNothingDuringARateLimit", s.rateLimit)
	t.Run("KnowsADelivery", s.delivery)
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		succeeds(t, err)
		return value
	}
}

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	// Some services keep only whole seconds.
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateApproxTime(time.Second)); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

// status returns that of the service's answer, or 0 for any other outcome.
func status(err error) int {
	if e, ok := errors.AsType[*forge.Error](err); ok {
		return e.Status
	}
	return 0
}

func titles(items []forge.Item) []string {
	return each(items, func(i forge.Item) string { return i.Title })
}

func said(comments []forge.Comment) []string {
	return each(comments, func(c forge.Comment) string { return c.Author + ": " + c.Body })
}

func (s trackerSuite) issues(t *testing.T) {
	var all []string
	for n := range 2*PageSize + 1 {
		all = append(all, s.service.OpenIssue(Writer, fmt.Sprint("Fault ", n), "", "fatal").Title)
	}
	s.service.OpenIssue(Writer, "Slow zebra", "", "a&b")
	s.service.Close(Writer, s.service.OpenIssue(Writer, "Old zebra", "", "fatal").Ref)
	found := func(q forge.Query) []string { return titles(must(s.client.Issues(t.Context(), q))(t)) }
	same(t, found(forge.Query{}), reversed(append(all, "Slow zebra")))
	same(t, found(forge.Query{Label: "fatal"}), reversed(all))
	same(t, found(forge.Query{Label: "FATAL"}), reversed(all))
	same(t, found(forge.Query{Label: "a&b"}), []string{"Slow zebra"})
	same(t, found(forge.Query{Label: `no "such" label`}), nil)
	zebra := either(s.kind == forge.Jira, `text ~ "zebra" order by rank DESC`, "zebra")
	same(t, found(forge.Query{Text: zebra}), []string{"Slow zebra"})
	same(t, found(forge.Query{Text: zebra, Label: "fatal"}), nil)
}

func (s trackerSuite) issue(t *testing.T) {
	const title, body = "KeyError: <b>ünï</b>", `return cart["total"]`
	want := s.service.OpenIssue(Writer, title, body, "warning")
	s.service.Close(Writer, want.Ref)
	got := must(s.client.Issue(t.Context(), want.Key))(t)
	want.Title, want.Body, want.Labels, want.Closed, want.Author = title, body, []string{"warning"}, true, Writer
	if s.kind == forge.Sentry {
		want.Author, want.Body = "", "APP-"+want.Key+". Events: 3. In: app.cart in total\n\nThe latest event, innermost call first:\n\n"+
			"    "+title+"\n      at total (app/cart.py:12)\n        "+body+"\n      at main (app/main.py:3)"
	}
	same(t, got, want)

	project, ref, _ := forge.Locate(s.service.Service(), got.URL)
	located := must(new(forge.Client).Tracker(s.service.Service(), project))(t)
	same(t, must(located.Issue(t.Context(), ref.Key))(t), want)
}

func (s trackerSuite) comments(t *testing.T) {
	on := s.service.OpenIssue(Writer, "Talk", "").Ref
	var want []string
	for n := range PageSize {
		s.service.Comment(Reader, on, fmt.Sprint("Remark ", n))
		want = append(want, fmt.Sprint(Reader, ": Remark ", n))
	}
	same(t, said(must(s.client.Comments(t.Context(), on))(t)), want)
	// This one starts a new page, and leaves the first as it was.
	body := "Done: \"a\" & <b>.\n\n" + either(s.kind.IsForge(), "<!-- reeve:ab12cd -->", "reeve:ab12cd")
	made := must(s.client.Comment(t.Context(), on, body))(t)
	got := must(s.client.Comments(t.Context(), on))(t)
	want = append(want, must(s.client.Me(t.Context()))(t)+": "+body)
	same(t, said(got), want)
	same(t, said(s.service.Comments(on)), want)
	same(t, got[len(got)-1], made)
	if made.ID == "" || made.URL == "" || made.On != on || made.Created.IsZero() || made.Author != Bot {
		t.Errorf("the comment is %+v", made)
	}
}

func (s trackerSuite) filed(t *testing.T) {
	began := time.Now()
	s.service.OpenIssue(Writer, "Another's", "", "crash")
	made, err := s.client.File(t.Context(), "It crashed", "A stack.\n\nreeve:ef34", []string{"crash", "new"})
	if s.kind == forge.Sentry {
		same(t, errors.Is(err, forge.ErrUnsupported), true)
		return
	}
	succeeds(t, err)
	same(t, made.Labels, either(s.kind == forge.Linear, []string{"crash"}, []string{"crash", "new"}))
	s.service.Close(Writer, made.Ref)
	got := must(s.client.Filed(t.Context(), began))(t)
	if len(got) != 1 {
		t.Fatalf("it filed %q", titles(got))
	}
	// Jira does not say when.
	made.Closed, made.Created = true, got[0].Created
	same(t, got[0], made)
	same(t, []string{made.Title, made.Body, made.Author}, []string{"It crashed", "A stack.\n\nreeve:ef34", Bot})
	same(t, must(s.client.Filed(t.Context(), began.Add(time.Hour)))(t), nil)
	same(t, must(s.client.File(t.Context(), "Bare", "", nil))(t).Labels, nil)
}

func (s trackerSuite) lostAnswer(t *testing.T) {
	on := s.service.OpenIssue(Writer, "Lost", "").Ref
	before := s.service.Requests(Commenting)
	s.service.Fail(1, Commenting, http.StatusBadGateway)
	_, err := s.client.Comment(t.Context(), on, "Refused")
	same(t, status(err), http.StatusBadGateway)

	applied := make(chan struct{}, 1)
	s.service.After(Commenting, func() { applied <- struct{}{} })
	defer s.service.After(Any, nil)
	s.service.Lose(1, Commenting)
	if _, err = s.client.Comment(t.Context(), on, "Unanswered"); err == nil || status(err) != 0 {
		t.Errorf("a lost answer gave %v", err)
	}
	same(t, len(applied), 1)
	same(t, s.service.Requests(Commenting)-before, 2)
	same(t, said(must(s.client.Comments(t.Context(), on))(t)), []string{Bot + ": Unanswered"})
}

func (s trackerSuite) refusals(t *testing.T) {
	wrong := s.service.Service()
	wrong.Token += "0"
	_, err := must(new(forge.Client).Tracker(wrong, s.service.Project()))(t).Issues(t.Context(), forge.Query{})
	if status(err) != http.StatusUnauthorized || !strings.Contains(hint.Of(err), "token") || strings.Contains(err.Error(), wrong.Token) {
		t.Errorf("a wrong token gave %v", err)
	}
	_, err = s.client.Issue(t.Context(), either(s.kind == forge.Jira || s.kind == forge.Linear, s.service.Project()+"-999", "999"))
	same(t, status(err), http.StatusNotFound)

	before := s.service.Requests(Any)
	for _, key := range []string{"", "..", "1/../2", "1?x", "-1"} {
		_, reading := s.client.Issue(t.Context(), key)
		_, listing := s.client.Comments(t.Context(), forge.Ref{Key: key})
		_, writing := s.client.Comment(t.Context(), forge.Ref{Key: key}, "Hello")
		if !hint.IsInvalid(reading) || !hint.IsInvalid(listing) || !hint.IsInvalid(writing) {
			t.Errorf("the key %q gave %v, %v and %v", key, reading, listing, writing)
		}
	}
	same(t, s.service.Requests(Any), before)
}

func (s trackerSuite) rateLimit(t *testing.T) {
	now := time.Now()
	client := &forge.Client{Now: func() time.Time { return now }}
	wait := func() time.Duration {
		_, err := must(client.Tracker(s.service.Service(), s.service.Project()))(t).Me(t.Context())
		if e, ok := errors.AsType[*forge.Error](err); ok && e.Wait > 0 {
			return e.Wait
		}
		succeeds(t, err)
		return 0
	}
	s.service.Limit(1, Reads, 90*time.Second)
	before := s.service.Requests(Any)
	same(t, wait(), 90*time.Second)
	now = now.Add(time.Minute)
	same(t, wait(), 30*time.Second)
	same(t, s.service.Requests(Any)-before, 1)
	now = now.Add(30 * time.Second)
	same(t, wait(), 0)
}

func (s trackerSuite) delivery(t *testing.T) {
	var ids []string
	for range 2 {
		header, body := s.service.Delivery("secret")
		id := must(forge.CheckDelivery(s.kind, "secret", header, body, time.Now()))(t)
		same(t, must(forge.CheckDelivery(s.kind, "secret", header, body, time.Now()))(t), id)
		ids = append(ids, id)
		if _, err := forge.CheckDelivery(s.kind, "another", header, body, time.Now()); err == nil {
			t.Error("a delivery passed with another secret")
		}
		// GitLab's plain token signs nothing.
		if _, err := forge.CheckDelivery(s.kind, "secret", header, append(body, ' '), time.Now()); err == nil && s.kind != forge.GitLab {
			t.Error("a delivery passed with another body")
		}
	}
	same(t, len(slices.Compact(ids)), 2)
	header, body := s.service.Delivery("")
	if _, err := forge.CheckDelivery(s.kind, "", header, body, time.Now()); err == nil {
		t.Error("a delivery passed with no secret")
	}
}
