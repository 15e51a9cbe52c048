package forgetest

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"reeve/internal/work/forge"
)

var _ Forge = (*Gitea)(nil)

type numbered struct {
	ID     int
	Number int
	Name   string
	State  string
	User   struct{ Login string }
	Head   struct {
		Ref  string
		Repo struct{ Fork bool }
	}
}

func (n numbered) key() string { return strconv.Itoa(n.Number) }

func (g *Gitea) list(path string) (all []numbered) {
	for n := 1; ; n++ {
		var page []numbered
		if g.Call(Owner, fmt.Sprint("GET ", g.path(path), "&page=", n), nil, &page); len(page) == 0 {
			return all
		}
		all = append(all, page...)
	}
}

func (g *Gitea) check(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

func (g *Gitea) issue(n numbered) forge.Item {
	item, err := g.reader.Issue(g.t.Context(), n.key())
	g.check(err)
	return item
}

func (g *Gitea) pull(n numbered) forge.Pull {
	pull, err := g.reader.Pull(g.t.Context(), n.key())
	g.check(err)
	return pull
}

func (g *Gitea) labelIDs(names ...string) []int {
	known := g.list("/labels?")
	return each(names, func(name string) int {
		if i := slices.IndexFunc(known, func(l numbered) bool { return l.Name == name }); i >= 0 {
			return known[i].ID
		}
		var made numbered
		g.Call(Owner, "POST "+g.path("/labels"), object{"name": name, "color": "#336699"}, &made)
		return made.ID
	})
}

// Service implements Tracker.
func (g *Gitea) Service() forge.Service {
	return forge.Service{Kind: forge.Gitea, URL: g.url, Token: g.token}
}

// Project implements Tracker.
func (g *Gitea) Project() string { return Owner + "/app" }

// AddUser implements Tracker.
func (g *Gitea) AddUser(name string, mayWrite bool) {
	g.Call(Owner, "POST /admin/users", object{"username": name, "email": name + "@example.com", "password": g.password, "must_change_password": false}, nil)
	g.Call(Owner, "PUT "+g.path("/collaborators/"+name), object{"permission": either(mayWrite, "write", "read")}, nil)
}

// OpenIssue implements Tracker. Gitea drops the labels of a user who may not write.
func (g *Gitea) OpenIssue(user, title, body string, labels ...string) forge.Item {
	var made numbered
	g.Call(user, "POST "+g.path("/issues"), object{"title": title, "body": body, "labels": g.labelIDs(labels...)}, &made)
	return g.issue(made)
}

// Label implements Tracker, for a user who may write.
func (g *Gitea) Label(user string, on forge.Ref, label string) {
	ids := g.labelIDs(label)
	g.Call(user, fmt.Sprint("DELETE ", g.path("/issues/"+on.Key+"/labels/"), ids[0]), nil, nil)
	g.Call(user, "POST "+g.path("/issues/"+on.Key+"/labels"), object{"labels": ids}, nil)
}

// Comment implements Tracker.
func (g *Gitea) Comment(user string, on forge.Ref, body string) {
	g.Call(user, "POST "+g.path("/issues/"+on.Key+"/comments"), object{"body": body}, nil)
}

// Close implements Tracker.
func (g *Gitea) Close(user string, on forge.Ref) {
	g.Call(user, "PATCH "+g.path("/issues/"+on.Key), object{"state": "closed"}, nil)
}

func (g *Gitea) all(kind string) []numbered {
	all := g.list("/issues?state=all&type=" + kind)
	slices.SortFunc(all, func(a, b numbered) int { return a.Number - b.Number })
	return all
}

// Issues implements Tracker.
func (g *Gitea) Issues() []forge.Item { return each(g.all("issues"), g.issue) }

// Comments implements Tracker.
func (g *Gitea) Comments(on forge.Ref) []forge.Comment {
	comments, err := g.reader.Comments(g.t.Context(), on)
	g.check(err)
	return comments
}

// CloneURL implements Forge.
func (g *Gitea) CloneURL() string { return g.url + "/" + g.Project() + ".git" }

// Git implements Forge.
func (g *Gitea) Git(args ...string) string { return g.repo.git(args...) }

// Push implements Forge. It goes through the Wire.
func (g *Gitea) Push(branch string, files map[string]string) string {
	commit := g.repo.push(branch, files, g.remote(Writer, g.Project()), "refs/heads/"+branch)
	for _, p := range g.list("/pulls?state=open") {
		if p.Head.Ref == branch && !p.Head.Repo.Fork {
			g.await("a pull request to follow its branch", func() bool { return g.repo.git("rev-parse", "refs/pull/"+p.key()+"/head") == commit })
		}
	}
	return commit
}

// OpenPull implements Forge.
func (g *Gitea) OpenPull(user string, p forge.Proposal) forge.Pull {
	var made numbered
	g.Call(user, "POST "+g.path("/pulls"), object{"title": p.Title, "body": p.Body, "head": p.Head, "base": p.Base}, &made)
	return g.pull(made)
}

// OpenPullFromFork implements Forge.
func (g *Gitea) OpenPullFromFork(user string, p forge.Proposal, files map[string]string) forge.Pull {
	if status, _ := g.try(user, "GET /api/v1/repos/"+user+"/app", nil); status == http.StatusNotFound {
		g.Call(user, "POST "+g.path("/forks"), object{}, nil)
	}
	g.repo.push(p.Base, files, g.remote(user, user+"/app"), "refs/heads/"+p.Head)
	p.Head = user + ":" + p.Head
	return g.OpenPull(user, p)
}

// Review implements Forge. Gitea wants words with a request for changes.
func (g *Gitea) Review(user, key string, v forge.Verdict, body string) {
	event := map[forge.Verdict]string{"": "COMMENT", forge.Approved: "APPROVED", forge.ChangesRequested: "REQUEST_CHANGES"}[v]
	g.Call(user, "POST "+g.path("/pulls/"+key+"/reviews"), object{"event": event, "body": body}, nil)
}

// CommentOnLine implements Forge.
func (g *Gitea) CommentOnLine(user, key, path string, line int, body string) {
	g.Call(user, "POST "+g.path("/pulls/"+key+"/reviews"), object{"event": "COMMENT", "comments": []object{{"path": path, "new_position": line, "body": body}}}, nil)
}

// Dismiss implements Forge.
func (g *Gitea) Dismiss(user, key string) {
	for _, r := range g.list("/pulls/" + key + "/reviews?") {
		if r.User.Login == user && r.State == "APPROVED" {
			g.Call(Owner, fmt.Sprint("POST ", g.path("/pulls/"+key+"/reviews/"), r.ID, "/dismissals"), object{"message": "Taken back."}, nil)
		}
	}
}

// SetCheck implements Forge.
func (g *Gitea) SetCheck(commit, name string, r forge.Result, _ string) {
	state := map[forge.Result]string{forge.Pending: "pending", forge.Passed: "success", forge.Failed: "failure"}[r]
	g.Call(Owner, "POST "+g.path("/statuses/"+commit), object{"context": name, "state": state}, nil)
}

// Merge implements Forge. Only trying tells whether Gitea is ready: after a push it moves the
// pull request's ref, and still calls it mergeable for a moment before it starts to check it.
func (g *Gitea) Merge(user, key string) {
	g.await("a pull request to be mergeable", func() bool {
		status, answer := g.try(user, "POST /api/v1"+g.path("/pulls/"+key+"/merge"), object{"Do": "merge"})
		if status != http.StatusOK && !bytes.Contains(answer, []byte("try again later")) {
			g.t.Fatalf("merging %s as %s: %d %s", key, user, status, answer)
		}
		return status == http.StatusOK
	})
}

// Pulls implements Forge.
func (g *Gitea) Pulls() []forge.Pull { return each(g.all("pulls"), g.pull) }

// Checks implements Forge.
func (g *Gitea) Checks(commit string) []forge.Check {
	checks, err := g.reader.Checks(g.t.Context(), commit)
	g.check(err)
	return checks
}
