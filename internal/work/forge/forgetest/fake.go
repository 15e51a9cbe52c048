package forgetest

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"reeve/internal/work/forge"
)

// fake is what every faked service holds. Each one's API is a view of it.
type fake struct {
	*wire
	t            testing.TB
	url, project string
	token        string
	// email is the login at Jira Cloud, which Data Center lacks.
	email string
	mux   *http.ServeMux
	repo  repository
	// storage is the other host at which GitHub has its logs.
	storage string

	state sync.Mutex
	users []user
	items []*item
	runs  []run
	ids   int
	last  time.Time
}

type user struct {
	id       int
	name     string
	mayWrite bool
}

// An item is an issue, or if its Ref says so a pull request.
type item struct {
	forge.Pull
	number    int
	notes     []*note
	labelling []labelling
	versions  []version
}

// A note is a comment, a review, or a comment on a line.
type note struct {
	forge.Comment
	id                int
	review, dismissed bool
}

func (n *note) onThread() bool { return !n.review && n.Path == "" }

type labelling struct {
	id          int
	user, label string
}

// A version is a commit that a pull request has been at.
type version struct {
	commit string
	since  time.Time
}

// A run is of a CI job, or else a commit status.
type run struct {
	forge.Check
	id          int
	commit, log string
	job         bool
}

// StartTracker starts a fake of Jira Cloud, Linear or Sentry, until the test ends.
func StartTracker(t testing.TB, kind forge.Kind) Tracker {
	t.Helper()
	f := start(t, kind)
	switch kind {
	case forge.Jira:
		f.project, f.email = "APP", Bot+"@example.com"
		f.routeJira()
	case forge.Linear:
		f.project, f.token = "ENG", "lin_api_"+f.token
		f.routeLinear()
	case forge.Sentry:
		f.routeSentry()
	default:
		t.Fatalf("there is no fake tracker of the kind %q", kind)
	}
	return f
}

// StartJiraDataCenter starts a fake of the Jira that people host themselves.
func StartJiraDataCenter(t testing.TB) Tracker {
	f := start(t, forge.Jira)
	f.project = "APP"
	f.routeJira()
	return f
}

// Start starts a fake of GitHub Enterprise or GitLab, until the test ends. Its repository has the
// branches of the one in a folder, whose present branch is the default. With no folder it has a README on main.
func Start(t testing.TB, kind forge.Kind, folder string) Forge {
	t.Helper()
	f := start(t, kind)
	switch kind {
	case forge.GitHub:
		f.routeGitHub()
	case forge.GitLab:
		f.project = "acme/tools/app"
		f.routeGitLab()
	default:
		t.Fatalf("there is no fake forge of the kind %q", kind)
	}
	f.host(folder)
	return f
}

func start(t testing.TB, kind forge.Kind) *fake {
	f := &fake{t: t, project: "acme/app", token: rand.Text(), mux: http.NewServeMux(), repo: repository{t: t}}
	f.wire = &wire{kind: kind, next: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer f.lock()()
		f.mux.ServeHTTP(w, r)
	})}
	f.AddUser(Bot, true)
	f.AddUser(Writer, true)
	f.AddUser(Reader, false)
	// Made first, so that it is removed only after the last request has ended.
	f.repo.scratch = t.TempDir()
	server := httptest.NewServer(f.wire)
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

func (f *fake) lock() (unlock func()) {
	f.state.Lock()
	return f.state.Unlock
}

func (f *fake) id() int {
	f.ids++
	return 1000 + f.ids
}

// now never gives one millisecond twice, so the order of events can be told where a service keeps those.
func (f *fake) now() time.Time {
	f.last = f.last.Add(time.Millisecond)
	if now := time.Now().UTC().Truncate(time.Millisecond); now.After(f.last) {
		f.last = now
	}
	return f.last
}

func (f *fake) user(name string) user {
	if i := slices.IndexFunc(f.users, func(u user) bool { return strings.EqualFold(u.name, name) }); i >= 0 {
		return f.users[i]
	}
	return user{}
}

// find returns an item, or nil. Only GitLab numbers its pull requests apart from its issues.
func (f *fake) find(on forge.Ref) *item {
	for _, it := range f.items {
		if it.Key == on.Key && (it.Ref.Pull == on.Pull || f.kind != forge.GitLab) {
			return it
		}
	}
	return nil
}

// must returns the item that a user is about to act on.
func (f *fake) must(user string, on forge.Ref) *item {
	f.t.Helper()
	it := f.find(on)
	if it == nil || f.user(user).id == 0 {
		f.t.Fatalf("the fake has no item %v, or no user %q", on, user)
	}
	return it
}

func (f *fake) open(user, title, body string, pull bool, labels []string) *item {
	it := &item{number: 1}
	for _, other := range f.items {
		if other.Ref.Pull == pull || f.kind != forge.GitLab {
			it.number++
		}
	}
	it.Item = forge.Item{Ref: forge.Ref{Key: strconv.Itoa(it.number), Pull: pull}, Title: title, Body: body, Author: user, Created: f.now()}
	switch page := f.url + "/" + f.project; {
	case f.kind == forge.Jira:
		it.Key = f.project + "-" + it.Key
		it.URL = f.url + "/browse/" + it.Key
	case f.kind == forge.Linear:
		it.Key = f.project + "-" + it.Key
		it.URL = f.url + "/acme/issue/" + it.Key + "/its-title"
	case f.kind == forge.Sentry:
		it.URL, it.Author = f.url+"/organizations/acme/issues/"+it.Key+"/", ""
	case f.kind == forge.GitLab && pull:
		it.URL = page + "/-/merge_requests/" + it.Key
	case f.kind == forge.GitLab:
		it.URL = page + "/-/issues/" + it.Key
	case pull:
		it.URL = page + "/pull/" + it.Key
	default:
		it.URL = page + "/issues/" + it.Key
	}
	for _, label := range labels {
		f.label(user, it, label)
	}
	f.items = append(f.items, it)
	return it
}

func (f *fake) label(user string, it *item, label string) {
	if !it.has(label) {
		it.Labels = append(slices.Clip(it.Labels), label)
	}
	it.labelling = append(it.labelling, labelling{f.id(), user, label})
}

func (it *item) has(label string) bool {
	return slices.ContainsFunc(it.Labels, func(l string) bool { return strings.EqualFold(l, label) })
}

// says reports whether its title or body has each of some words.
func (it *item) says(words string) bool {
	all := strings.ToLower(it.Title + " " + it.Body)
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(words)), func(word string) bool { return !strings.Contains(all, word) })
}

func (f *fake) say(user string, it *item, body string) *note {
	n := &note{id: f.id()}
	n.Comment = forge.Comment{ID: strconv.Itoa(n.id), On: it.Ref, Author: user, Body: body, Created: f.now()}
	n.URL = it.URL + "#issuecomment-" + n.ID
	it.notes = append(it.notes, n)
	return n
}

// newest returns the items that keep accepts, the newest first.
func (f *fake) newest(keep func(*item) bool) []*item { return reversed(only(f.items, keep)) }

func (f *fake) Service() forge.Service {
	return forge.Service{Kind: f.kind, URL: f.url, Token: f.token, User: f.email}
}

func (f *fake) Project() string { return f.project }

func (f *fake) AddUser(name string, mayWrite bool) {
	defer f.lock()()
	f.users = append(f.users, user{f.id(), name, mayWrite})
}

func (f *fake) OpenIssue(user, title, body string, labels ...string) forge.Item {
	defer f.lock()()
	return f.open(user, title, body, false, labels).Item
}

func (f *fake) Label(user string, on forge.Ref, label string) {
	f.t.Helper()
	defer f.lock()()
	f.label(user, f.must(user, on), label)
}

func (f *fake) Comment(user string, on forge.Ref, body string) {
	f.t.Helper()
	defer f.lock()()
	f.say(user, f.must(user, on), body)
}

func (f *fake) Close(user string, on forge.Ref) {
	f.t.Helper()
	defer f.lock()()
	f.must(user, on).Closed = true
}

func (f *fake) Issues() []forge.Item {
	defer f.lock()()
	return each(only(f.items, func(it *item) bool { return !it.Ref.Pull }), func(it *item) forge.Item { return it.Item })
}

func (f *fake) Comments(on forge.Ref) []forge.Comment {
	f.t.Helper()
	defer f.lock()()
	return each(only(f.must(Bot, on).notes, (*note).onThread), func(n *note) forge.Comment { return n.Comment })
}

func only[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(v T) bool { return !keep(v) })
}

// each never returns nil, which JSON would have as null.
func each[T, U any](all []T, view func(T) U) []U {
	views := []U{}
	for _, v := range all {
		views = append(views, view(v))
	}
	return views
}

func reversed[T any](all []T) []T {
	all = slices.Clone(all)
	slices.Reverse(all)
	return all
}
