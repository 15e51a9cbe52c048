package forge

import (
	"context"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"
)

// github speaks GitHub's REST API, version 2022-11-28.
type github struct{ *api }

// The hub types are GitHub's, and Gitea's where it follows GitHub.
type hubUser struct {
	Login string `json:"login"`
}

type hubLabel struct {
	ID   int64  `json:"id"`
	Name string `json:"name"`
}

type hubIssue struct {
	Number        int64      `json:"number"`
	URL           string     `json:"html_url"`
	RepositoryURL string     `json:"repository_url"`
	Title         string     `json:"title"`
	Body          string     `json:"body"`
	User          hubUser    `json:"user"`
	Labels        []hubLabel `json:"labels"`
	State         string     `json:"state"`
	Created       time.Time  `json:"created_at"`
	Pull          *struct{}  `json:"pull_request"`
}

func (i hubIssue) item() Item {
	item := Item{Ref: Ref{Key: number(i.Number), Pull: i.Pull != nil}, URL: i.URL, Title: i.Title, Body: i.Body,
		Author: i.User.Login, Closed: i.State == "closed", Created: i.Created}
	for _, l := range i.Labels {
		item.Labels = append(item.Labels, l.Name)
	}
	return item
}

type hubComment struct {
	ID      int64     `json:"id"`
	URL     string    `json:"html_url"`
	User    hubUser   `json:"user"`
	Body    string    `json:"body"`
	Created time.Time `json:"created_at"`
}

func (c hubComment) comment(on Ref) Comment {
	return Comment{ID: number(c.ID), On: on, URL: c.URL, Author: c.User.Login, Body: c.Body, Created: c.Created}
}

// on reads what a comment is on from its address, which ends as in pull/12#issuecomment-3.
func (c hubComment) on() Ref {
	page, _, _ := strings.Cut(c.URL, "#")
	return Ref{Key: path.Base(page), Pull: path.Base(path.Dir(page)) != "issues"}
}

func (g github) repo(rest string) string { return "/repos/" + g.project + rest }

func (g github) Me(ctx context.Context) (string, error) {
	var me hubUser
	err := g.get(ctx, "/user", nil, &me)
	return me.Login, err
}

func (g github) Issues(ctx context.Context, q Query) ([]Item, error) {
	var items []Item
	add := func(i hubIssue) bool {
		if item := i.item(); !item.Pull && !item.Closed && q.matches(item) {
			items = append(items, item)
		}
		return len(items) < MaxOpen
	}
	var err error
	if q.Text != "" {
		err = g.search(ctx, "issue", q, add)
	} else {
		err = list(ctx, g.api, g.repo("/issues"), q.narrow(url.Values{"state": {"open"}, "sort": {"created"}, "direction": {"desc"}}), add)
	}
	return items, err
}

func (g github) search(ctx context.Context, kind string, q Query, visit func(hubIssue) bool) error {
	type found struct {
		Items []hubIssue `json:"items"`
	}
	terms := "repo:" + g.project + " is:" + kind + " is:open "
	if q.Label != "" && !strings.Contains(q.Label, `"`) {
		terms += `label:"` + q.Label + `" `
	}
	query := url.Values{"q": {terms + q.Text}, "sort": {"created"}, "order": {"desc"}}
	return listIn(ctx, g.api, "/search/issues", query, func(f found) []hubIssue { return f.Items }, func(i hubIssue) bool {
		// The text can name other repositories, whose numbers mean something else here.
		return !strings.HasSuffix(strings.ToLower(i.RepositoryURL), strings.ToLower(g.repo(""))) || visit(i)
	})
}

func (g github) Issue(ctx context.Context, key string) (Item, error) {
	if err := checkNumber(key); err != nil {
		return Item{}, err
	}
	var i hubIssue
	if err := g.get(ctx, g.repo("/issues/"+key), nil, &i); err != nil {
		return Item{}, err
	}
	return i.item(), nil
}

func (g github) Filed(ctx context.Context, since time.Time) ([]Item, error) {
	me, err := g.Me(ctx)
	if err != nil {
		return nil, err
	}
	return g.filed(ctx, me, since, url.Values{"creator": {me}, "sort": {"created"}, "direction": {"desc"}})
}

func (g github) filed(ctx context.Context, me string, since time.Time, query url.Values) (items []Item, err error) {
	query.Set("state", "all")
	query.Set("since", stamp(since))
	err = list(ctx, g.api, g.repo("/issues"), query, func(i hubIssue) bool {
		if i.Pull == nil && i.User.Login == me && reached(i.Created, since) {
			items = append(items, i.item())
		}
		return true
	})
	return items, err
}

func (g github) File(ctx context.Context, title, body string, labels []string) (Item, error) {
	return g.file(ctx, title, body, append([]string{}, labels...))
}

func (g github) file(ctx context.Context, title, body string, labels any) (Item, error) {
	var i hubIssue
	if err := g.send(ctx, http.MethodPost, g.repo("/issues"), map[string]any{"title": title, "body": body, "labels": labels}, &i); err != nil {
		return Item{}, err
	}
	return i.item(), nil
}

func (g github) Comments(ctx context.Context, on Ref) (comments []Comment, err error) {
	if err := checkNumber(on.Key); err != nil {
		return nil, err
	}
	err = list(ctx, g.api, g.repo("/issues/"+on.Key+"/comments"), nil, func(c hubComment) bool {
		comments = append(comments, c.comment(on))
		return true
	})
	return comments, err
}

func (g github) Comment(ctx context.Context, on Ref, body string) (Comment, error) {
	if err := checkNumber(on.Key); err != nil {
		return Comment{}, err
	}
	var c hubComment
	if err := g.send(ctx, http.MethodPost, g.repo("/issues/"+on.Key+"/comments"), map[string]string{"body": body}, &c); err != nil {
		return Comment{}, err
	}
	return c.comment(on), nil
}

func (g github) Remarks(ctx context.Context, since time.Time) (comments []Comment, err error) {
	err = list(ctx, g.api, g.repo("/issues/comments"), url.Values{"since": {stamp(since)}}, madeSince(since, &comments))
	return oldestFirst(comments), err
}

// madeSince collects the comments that are new. The service also sends old ones that were edited.
func madeSince(since time.Time, comments *[]Comment) func(hubComment) bool {
	return func(c hubComment) bool {
		if reached(c.Created, since) {
			*comments = append(*comments, c.comment(c.on()))
		}
		return true
	}
}

func (g github) Repository(ctx context.Context) (Repository, error) {
	var r struct {
		Name          string `json:"full_name"`
		DefaultBranch string `json:"default_branch"`
	}
	if err := g.get(ctx, g.repo(""), nil, &r); err != nil {
		return Repository{}, err
	}
	return Repository{CloneURL: g.cloneURL(r.Name), GitUser: "x-access-token", DefaultBranch: r.DefaultBranch}, nil
}

// cloneURL is at the service's own address whatever the service says, since git sends the token there.
func (a *api) cloneURL(presentName string) string {
	if !a.service.Kind.isProject(presentName) {
		presentName = a.project
	}
	return a.web + "/" + presentName + ".git"
}

func (g github) MayWrite(ctx context.Context, user string) (bool, error) {
	if !isUser(user) {
		return false, nil
	}
	var p struct {
		Permission string `json:"permission"`
	}
	err := g.get(ctx, g.repo("/collaborators/"+url.PathEscape(user)+"/permission"), nil, &p)
	if answered(err, http.StatusNotFound) {
		return false, nil
	}
	return writes(p.Permission), err
}

func writes(permission string) bool {
	return permission == "write" || permission == "admin" || permission == "owner"
}

func (g github) Labeller(ctx context.Context, on Ref, label string) (string, error) {
	if err := checkNumber(on.Key); err != nil {
		return "", err
	}
	type event struct {
		Event string   `json:"event"`
		Actor hubUser  `json:"actor"`
		Label hubLabel `json:"label"`
	}
	var who string
	err := list(ctx, g.api, g.repo("/issues/"+on.Key+"/events"), nil, func(e event) bool {
		if e.Event == "labeled" && strings.EqualFold(e.Label.Name, label) {
			who = e.Actor.Login
		}
		return true
	})
	if err != nil {
		return "", err
	}
	return who, nil
}
