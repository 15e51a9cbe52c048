package forge

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// gitlab speaks GitLab's REST API, version 4.
type gitlab struct{ *api }

type labUser struct {
	ID       int64  `json:"id"`
	Username string `json:"username"`
}

type labIssue struct {
	IID         int64     `json:"iid"`
	URL         string    `json:"web_url"`
	Title       string    `json:"title"`
	Description string    `json:"description"`
	Author      labUser   `json:"author"`
	Labels      []string  `json:"labels"`
	State       string    `json:"state"`
	Created     time.Time `json:"created_at"`
}

func (i labIssue) item() Item {
	return Item{Ref: Ref{Key: number(i.IID)}, URL: i.URL, Title: i.Title, Body: i.Description, Author: i.Author.Username,
		Labels: append([]string(nil), i.Labels...), Closed: i.State == "closed" || i.State == "merged", Created: i.Created}
}

type labNote struct {
	ID       int64     `json:"id"`
	Type     string    `json:"type"`
	Body     string    `json:"body"`
	Author   labUser   `json:"author"`
	Created  time.Time `json:"created_at"`
	System   bool      `json:"system"`
	Internal bool      `json:"internal"`
	OnType   string    `json:"noteable_type"`
	OnIID    int64     `json:"noteable_iid"`
	Position struct {
		Commit  string `json:"head_sha"`
		Path    string `json:"new_path"`
		Line    int    `json:"new_line"`
		OldLine int    `json:"old_line"`
	} `json:"position"`
}

// onThread leaves out internal notes, since what an agent reads may come out in public.
func (n labNote) onThread() bool { return !n.System && !n.Internal && n.Type != "DiffNote" }

func (g gitlab) comment(n labNote, on Ref) Comment {
	return Comment{ID: number(n.ID), On: on, URL: g.web + "/" + g.project + "/-" + labPath(on) + "#note_" + number(n.ID),
		Author: n.Author.Username, Body: n.Body, Created: n.Created}
}

func labPath(on Ref) string {
	if on.Pull {
		return "/merge_requests/" + on.Key
	}
	return "/issues/" + on.Key
}

// labEscape also escapes dots, after which GitLab would look for the name of a format.
func labEscape(name string) string { return strings.ReplaceAll(url.PathEscape(name), ".", "%2E") }

func (g gitlab) repo(rest string) string { return "/projects/" + labEscape(g.project) + rest }

// inert escapes quick actions. GitLab would carry out a line such as /merge or /approve
// with the token's rights, whoever wrote it. It drops carriage returns before it looks.
func inert(body string) string {
	return regexp.MustCompile(`(?m)^([ \t]*)(/\w+(?:[ \t\f\v]|$))`).ReplaceAllString(strings.ReplaceAll(body, "\r", ""), `$1\$2`)
}

func (g gitlab) Me(ctx context.Context) (string, error) {
	var me labUser
	err := g.get(ctx, "/user", nil, &me)
	return me.Username, err
}

func labOpen(q Query) url.Values {
	query := q.narrow(url.Values{"state": {"opened"}, "order_by": {"created_at"}, "sort": {"desc"}})
	if q.Text != "" {
		query.Set("search", q.Text)
	}
	return query
}

func (g gitlab) Issues(ctx context.Context, q Query) (items []Item, err error) {
	err = list(ctx, g.api, g.repo("/issues"), labOpen(q), func(i labIssue) bool {
		if item := i.item(); q.matches(item) {
			items = append(items, item)
		}
		return len(items) < MaxOpen
	})
	return items, err
}

func (g gitlab) Issue(ctx context.Context, key string) (Item, error) {
	if err := checkNumber(key); err != nil {
		return Item{}, err
	}
	var i labIssue
	if err := g.get(ctx, g.repo("/issues/"+key), nil, &i); err != nil {
		return Item{}, err
	}
	return i.item(), nil
}

func (g gitlab) Filed(ctx context.Context, since time.Time) (items []Item, err error) {
	err = list(ctx, g.api, g.repo("/issues"), url.Values{"scope": {"created_by_me"}, "created_after": {stamp(since)}}, func(i labIssue) bool {
		if reached(i.Created, since) {
			items = append(items, i.item())
		}
		return true
	})
	return items, err
}

func (g gitlab) File(ctx context.Context, title, body string, labels []string) (Item, error) {
	var i labIssue
	issue := map[string]string{"title": title, "description": inert(body), "labels": strings.Join(labels, ",")}
	if err := g.send(ctx, http.MethodPost, g.repo("/issues"), issue, &i); err != nil {
		return Item{}, err
	}
	return i.item(), nil
}

func (g gitlab) notes(ctx context.Context, on Ref) (notes []labNote, err error) {
	if err := checkNumber(on.Key); err != nil {
		return nil, err
	}
	err = list(ctx, g.api, g.repo(labPath(on)+"/notes"), url.Values{"order_by": {"created_at"}, "sort": {"asc"}}, func(n labNote) bool {
		notes = append(notes, n)
		return true
	})
	return notes, err
}

func (g gitlab) Comments(ctx context.Context, on Ref) (comments []Comment, err error) {
	notes, err := g.notes(ctx, on)
	for _, n := range notes {
		if n.onThread() {
			comments = append(comments, g.comment(n, on))
		}
	}
	return comments, err
}

func (g gitlab) Comment(ctx context.Context, on Ref, body string) (Comment, error) {
	if err := checkNumber(on.Key); err != nil {
		return Comment{}, err
	}
	var n labNote
	if err := g.send(ctx, http.MethodPost, g.repo(labPath(on)+"/notes"), map[string]string{"body": inert(body)}, &n); err != nil {
		return Comment{}, err
	}
	return g.comment(n, on), nil
}

func (g gitlab) Remarks(ctx context.Context, since time.Time) (comments []Comment, err error) {
	type event struct {
		Created time.Time `json:"created_at"`
		Note    labNote   `json:"note"`
	}
	// The filter takes a day, leaves that day out, and reads it in the server's time zone.
	day, _, _ := strings.Cut(stamp(since.AddDate(0, 0, -2)), "T")
	err = list(ctx, g.api, g.repo("/events"), url.Values{"action": {"commented"}, "after": {day}, "sort": {"desc"}}, func(e event) bool {
		n := e.Note
		if n.onThread() && reached(n.Created, since) && (n.OnType == "Issue" || n.OnType == "MergeRequest") {
			comments = append(comments, g.comment(n, Ref{number(n.OnIID), n.OnType == "MergeRequest"}))
		}
		return reached(e.Created, since)
	})
	slices.Reverse(comments)
	return oldestFirst(comments), err
}

type labProject struct {
	Name          string `json:"path_with_namespace"`
	DefaultBranch string `json:"default_branch"`
	MergeMethod   string `json:"merge_method"`
}

func (g gitlab) Repository(ctx context.Context) (Repository, error) {
	var p labProject
	if err := g.get(ctx, g.repo(""), nil, &p); err != nil {
		return Repository{}, err
	}
	return Repository{CloneURL: g.cloneURL(p.Name), GitUser: "oauth2", DefaultBranch: p.DefaultBranch}, nil
}

// developer is the lowest of GitLab's access levels that may push.
const developer = 30

func (g gitlab) MayWrite(ctx context.Context, user string) (bool, error) {
	if !isUser(user) {
		return false, nil
	}
	var found []labUser
	if err := g.get(ctx, "/users", url.Values{"username": {user}}, &found); err != nil {
		return false, err
	}
	if len(found) != 1 || !strings.EqualFold(found[0].Username, user) {
		return false, nil
	}
	var member struct {
		Level int    `json:"access_level"`
		State string `json:"state"`
		// Membership is given only by the paid editions.
		Membership string `json:"membership_state"`
	}
	err := g.get(ctx, g.repo("/members/all/"+number(found[0].ID)), nil, &member)
	if answered(err, http.StatusNotFound) {
		return false, nil
	}
	return member.Level >= developer && member.State == "active" && member.Membership != "awaiting", err
}

func (g gitlab) Labeller(ctx context.Context, on Ref, label string) (string, error) {
	if err := checkNumber(on.Key); err != nil {
		return "", err
	}
	type event struct {
		ID     int64    `json:"id"`
		Action string   `json:"action"`
		User   labUser  `json:"user"`
		Label  hubLabel `json:"label"`
	}
	var last event
	err := list(ctx, g.api, g.repo(labPath(on)+"/resource_label_events"), nil, func(e event) bool {
		if e.Action == "add" && strings.EqualFold(e.Label.Name, label) && e.ID > last.ID {
			last = e
		}
		return true
	})
	if err != nil {
		return "", err
	}
	return last.User.Username, nil
}
