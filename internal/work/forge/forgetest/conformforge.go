package forgetest

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/work/forge"
)

type forgeSuite struct {
	service Forge
	kind    forge.Kind
	client  forge.Forge
}

// ConformForge tests all that a forge.Forge promises against a service that was started with no folder.
func ConformForge(t *testing.T, service Forge) {
	ConformTracker(t, service)
	s := forgeSuite{service: service, kind: service.Service().Kind}
	s.client = must(new(forge.Client).Forge(service.Service(), service.Project()))(t)
	t.Run("KnowsWhoMayWrite", s.people)
	t.Run("ListsOpenPulls", s.pulls)
	t.Run("OpensAPullThatFollowsItsBranch", s.lifecycle)
	t.Run("TellsAForkFromABranch", s.fork)
	t.Run("GathersRemarks", s.remarks)
	t.Run("ReadsReviews", s.reviews)
	t.Run("ReadsChecksAndSetsAStatus", s.checks)
	t.Run("MergesOnlyTheCommitThatWasNamed", s.merges)
	t.Run("DoesNotMergeAConflict", s.conflict)
}

func (s forgeSuite) propose(branch string) forge.Pull {
	s.service.Push(branch, map[string]string{branch + ".txt": "one\ntwo\n"})
	return s.service.OpenPull(Bot, forge.Proposal{Title: "Add " + branch, Head: branch, Base: "main"})
}

func (s forgeSuite) people(t *testing.T) {
	for user, want := range map[string]bool{Writer: true, strings.ToUpper(Writer): true, Bot: true, Reader: false, "nobody": false, "": false, "../" + Writer: false} {
		if got := must(s.client.MayWrite(t.Context(), user))(t); got != want {
			t.Errorf("MayWrite(%q) = %t", user, got)
		}
	}
	s.service.AddUser("lee", true)
	on := s.service.OpenIssue(Reader, "Wish", "").Ref
	same(t, must(s.client.Labeller(t.Context(), on, "go"))(t), "")
	for _, label := range []string{"go", "a", "b", "c"} {
		s.service.Label(Writer, on, label)
	}
	same(t, must(s.client.Labeller(t.Context(), on, "go"))(t), Writer)
	s.service.Label("lee", on, "go")
	s.service.Label(Writer, on, "d")
	same(t, must(s.client.Labeller(t.Context(), on, "go"))(t), "lee")
}

func (s forgeSuite) pulls(t *testing.T) {
	var all []forge.Pull
	for _, name := range []string{"ant", "bee", "cat", "dog", "elk"} {
		all = append(all, s.propose(name))
	}
	s.service.Label(Writer, all[0].Ref, "review")
	s.service.Close(Writer, all[4].Ref)
	heads := func(q forge.Query) []string {
		return each(must(s.client.Pulls(t.Context(), q))(t), func(p forge.Pull) string { return p.Head + " " + p.Commit })
	}
	want := each(all, func(p forge.Pull) string { return p.Head + " " + s.service.Git("rev-parse", "refs/heads/"+p.Head) })
	same(t, heads(forge.Query{}), reversed(want[:4]))
	same(t, heads(forge.Query{Label: "review"}), want[:1])
	same(t, heads(forge.Query{Text: "bee"}), want[1:2])
	same(t, must(s.client.Labeller(t.Context(), all[0].Ref, "review"))(t), Writer)
	same(t, must(s.client.Issues(t.Context(), forge.Query{Label: "review"}))(t), nil)
	same(t, must(s.client.PullFrom(t.Context(), "ant"))(t).Key, all[0].Key)
	closed := must(s.client.PullFrom(t.Context(), "elk"))(t)
	same(t, []bool{closed.Closed, closed.Merged}, []bool{true, false})
	for _, p := range all[:4] {
		s.service.Close(Writer, p.Ref)
	}
}

func (s forgeSuite) lifecycle(t *testing.T) {
	const branch = "reeve/v1.2+ü#3&4%"
	repo := must(s.client.Repository(t.Context()))(t)
	same(t, []string{repo.CloneURL, repo.DefaultBranch}, []string{s.service.CloneURL(), "main"})
	name, _ := forge.RepositoryAt(s.service.Service(), repo.CloneURL)
	same(t, name, s.service.Project())
	work, dir := repository{t: t}, t.TempDir()
	if _, err := git(dir, "ls-remote", repo.CloneURL); err == nil {
		t.Error("the remote was read with no login")
	}
	remote := must(url.Parse(repo.CloneURL))(t)
	remote.User = url.UserPassword(repo.GitUser, s.service.Service().Token)
	work.in(dir, "clone", "--quiet", remote.String(), ".")
	push := func() string {
		work.commit(dir, map[string]string{"fix.txt": work.in(dir, "rev-parse", "HEAD")})
		work.in(dir, "push", "--quiet", "origin", "HEAD:refs/heads/"+branch)
		return work.in(dir, "rev-parse", "HEAD")
	}
	_, err := s.client.Tip(t.Context(), branch)
	same(t, status(err), http.StatusNotFound)
	first := push()
	same(t, must(s.client.Tip(t.Context(), branch))(t), first)
	same(t, must(s.client.PullFrom(t.Context(), branch))(t), forge.Pull{})

	proposal := forge.Proposal{Title: "Fix it", Body: "Proof.", Head: branch, Base: "main"}
	made := must(s.client.OpenPull(t.Context(), proposal))(t)
	want := forge.Pull{Head: branch, Commit: first, Base: "main", FetchRef: made.FetchRef,
		Item: forge.Item{Ref: pullRef(made.Key), URL: made.URL, Title: "Fix it", Body: "Proof.", Author: Bot, Created: made.Created}}
	same(t, made, want)
	if _, err := s.client.OpenPull(t.Context(), proposal); status(err)/100 != 4 {
		t.Errorf("a second pull request gave %v", err)
	}
	_, located, _ := forge.Locate(s.service.Service(), made.URL+"/files#top")
	same(t, located, made.Ref)

	want.Body, want.Commit = "New proof.", push()
	succeeds(t, s.client.Describe(t.Context(), made.Key, want.Body))
	same(t, must(s.client.Pull(t.Context(), made.Key))(t), want)
	same(t, must(s.client.PullFrom(t.Context(), branch))(t), want)
	Await(t, "the pull request's ref to move", func() bool { return strings.HasPrefix(work.in(dir, "ls-remote", "origin", made.FetchRef), want.Commit) })

	s.service.Merge(Writer, made.Key)
	want.Closed, want.Merged = true, true
	same(t, must(s.client.Pull(t.Context(), made.Key))(t), want)
	same(t, must(s.client.PullFrom(t.Context(), branch))(t), want)
}

func (s forgeSuite) fork(t *testing.T) {
	made := s.service.OpenPullFromFork(Reader, forge.Proposal{Title: "From outside", Head: "patch", Base: "main"}, map[string]string{"patch.txt": "theirs"})
	got := must(s.client.Pull(t.Context(), made.Key))(t)
	same(t, []any{got.Fork, got.Head, got.Author, got.Commit}, []any{true, "patch", Reader, s.service.Git("rev-parse", got.FetchRef)})
	same(t, must(s.client.PullFrom(t.Context(), "patch"))(t), forge.Pull{})
	s.service.Close(Writer, made.Ref)
}

func (s forgeSuite) remarks(t *testing.T) {
	began := time.Now()
	issue, pull := s.service.OpenIssue(Reader, "Question", "").Ref, s.propose("fox").Ref
	var want []string
	for n, on := range []forge.Ref{issue, pull, issue, pull} {
		s.service.Comment(Writer, on, fmt.Sprint("@reeve ", n))
		want = append(want, fmt.Sprint(on, Writer, "@reeve ", n))
	}
	s.service.CommentOnLine(Writer, pull.Key, "fox.txt", 1, "@reeve on a line")
	got := only(must(s.client.Remarks(t.Context(), began))(t), func(c forge.Comment) bool { return strings.HasPrefix(c.Body, "@reeve") })
	same(t, each(got, func(c forge.Comment) string { return fmt.Sprint(c.On, c.Author, c.Body) }), want)
	same(t, must(s.client.Remarks(t.Context(), began.Add(time.Hour)))(t), nil)
	same(t, must(s.client.Comments(t.Context(), pull))(t), only(got, func(c forge.Comment) bool { return c.On == pull }))
	s.service.Close(Writer, pull)
}

func (s forgeSuite) reviews(t *testing.T) {
	p := s.propose("gnu")
	s.service.Comment(Reader, p.Ref, "Nice")
	s.service.CommentOnLine(Writer, p.Key, "gnu.txt", 2, "Why two?")
	s.service.Review(Writer, p.Key, forge.ChangesRequested, "Make it three.")
	second := s.service.Push("gnu", map[string]string{"gnu.txt": "one\nthree\n"})
	s.service.Review(Reader, p.Key, forge.Approved, "")
	s.service.Review(Writer, p.Key, forge.Approved, "")
	s.service.Dismiss(Reader, p.Key)

	reviews, comments := must(s.client.Reviews(t.Context(), p.Key))(t), must(s.client.Comments(t.Context(), p.Ref))(t)
	onLines := only(reviews, func(c forge.Comment) bool { return c.Path != "" })
	same(t, each(onLines, func(c forge.Comment) []any { return []any{c.Author, c.Path, c.Line, c.Body, c.Commit} }),
		[][]any{{Writer, "gnu.txt", 2, "Why two?", p.Commit}})
	// Gitea dismisses a user's earlier verdicts when they give another.
	first := either(s.kind == forge.Gitea, "", forge.ChangesRequested)
	same(t, each(only(reviews, func(c forge.Comment) bool { return c.Path == "" }), func(c forge.Comment) []any { return []any{c.Author, c.Verdict, c.Commit} }),
		[][]any{{Writer, first, p.Commit}, {Reader, forge.Verdict(""), second}, {Writer, forge.Approved, second}})
	all := slices.Concat(reviews, comments)
	same(t, len(only(all, func(c forge.Comment) bool { return c.Body == "Make it three." })), 1)
	ids := each(all, func(c forge.Comment) string { return c.ID })
	same(t, len(slices.Compact(slices.Sorted(slices.Values(ids)))), len(ids))

	s.service.Review(Writer, p.Key, forge.ChangesRequested, "On second thoughts, no.")
	reviews = must(s.client.Reviews(t.Context(), p.Key))(t)
	same(t, reviews[len(reviews)-1].Verdict, forge.ChangesRequested)
	s.service.Close(Writer, p.Ref)
}

func (s forgeSuite) checks(t *testing.T) {
	commit := s.service.Push("hen", map[string]string{"hen.txt": ""})
	read := func() map[string]forge.Check {
		byName, all := map[string]forge.Check{}, must(s.client.Checks(t.Context(), commit))(t)
		for _, c := range all {
			byName[c.Name] = c
		}
		same(t, len(byName), len(all))
		return byName
	}
	same(t, read(), nil)
	s.service.SetCheck(commit, "test", forge.Failed, "An old run")
	old := read()["test"]
	s.service.SetCheck(commit, "test", forge.Failed, strings.Repeat("ok\n", 100_000)+"é FAIL")
	s.service.SetCheck(commit, "lint", forge.Failed, "")
	s.service.SetCheck(commit, "lint", forge.Passed, "")
	s.service.SetCheck(commit, "build", forge.Passed, "")
	s.service.SetCheck(commit, "deploy", forge.Pending, "")
	ours := forge.Check{Name: "reeve", Description: strings.Repeat("é", 300), URL: "https://reeve.example.com/t1"}
	for _, ours.Result = range []forge.Result{forge.Pending, forge.Pending, forge.Failed, forge.Passed} {
		succeeds(t, s.client.SetStatus(t.Context(), commit, ours))
		same(t, read()["reeve"].Result, ours.Result)
	}
	got := read()
	same(t, []forge.Result{got["test"].Result, got["lint"].Result, got["build"].Result, got["deploy"].Result},
		[]forge.Result{forge.Failed, forge.Passed, forge.Passed, forge.Pending})
	ours.ID, ours.Description = got["reeve"].ID, strings.Repeat("é", 139)+"…"
	same(t, got["reeve"], ours)
	same(t, len(s.service.Checks(commit)), 5)
	if got["test"].ID == old.ID {
		t.Errorf("two runs have the id %q", old.ID)
	}
	same(t, must(s.client.Log(t.Context(), got["test"], 6))(t), either(s.kind == forge.Gitea, "", " FAIL"))
	same(t, must(s.client.Log(t.Context(), got["reeve"], 100))(t), "")
}

// merge waits out the time that Gitea takes to check a pull request.
func (s forgeSuite) merge(t *testing.T, key, commit, method string) (err error) {
	Await(t, "the pull request to be checked", func() bool {
		err = s.client.Merge(t.Context(), key, commit, method)
		return s.kind != forge.Gitea || status(err) != http.StatusMethodNotAllowed
	})
	return err
}

func (s forgeSuite) merges(t *testing.T) {
	for method, commits := range map[string]string{"merge": "3", "squash": "1", "rebase": "2"} {
		p, before := s.propose(method), s.service.Git("rev-parse", "main")
		head := s.service.Push(method, map[string]string{method + ".txt": "last"})
		if s.kind == forge.GitLab && method == "rebase" {
			same(t, hint.IsInvalid(s.client.Merge(t.Context(), p.Key, head, method)), true)
			continue
		}
		same(t, status(s.merge(t, p.Key, p.Commit, method)), http.StatusConflict)
		same(t, hint.IsInvalid(s.client.Merge(t.Context(), p.Key, "", method)), true)
		same(t, must(s.client.Tip(t.Context(), "main"))(t), before)
		succeeds(t, s.merge(t, p.Key, head, method))
		same(t, s.service.Git("show", "main:"+method+".txt"), "last")
		same(t, s.service.Git("rev-list", "--count", before+"..main"), commits)
		same(t, must(s.client.Pull(t.Context(), p.Key))(t).Merged, true)
		same(t, status(s.client.Merge(t.Context(), p.Key, head, method)), http.StatusMethodNotAllowed)
	}
}

func (s forgeSuite) conflict(t *testing.T) {
	p := s.propose("ibis")
	main := s.service.Push("main", map[string]string{"ibis.txt": "another\n"})
	same(t, must(s.client.Pull(t.Context(), p.Key))(t).Conflicts, s.kind != forge.Gitea)
	if err := s.client.Merge(t.Context(), p.Key, p.Commit, "merge"); status(err)/100 != 4 {
		t.Errorf("merging a conflict gave %v", err)
	}
	same(t, s.service.Git("rev-parse", "main"), main)
}
