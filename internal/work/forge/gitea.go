package forge

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// gitea speaks the API of Gitea and Forgejo, version 1. It is GitHub's but for these methods.
type gitea struct{ github }

func teaOpen(kind string, q Query) url.Values {
	query := q.narrow(url.Values{"state": {"open"}, "type": {kind}})
	if q.Text != "" {
		query.Set("q", q.Text)
	}
	return query
}

func (g gitea) Issues(ctx context.Context, q Query) (items []Item, err error) {
	err = list(ctx, g.api, g.repo("/issues"), teaOpen("issues", q), func(i hubIssue) bool {
		if item := i.item(); !item.Closed && q.matches(item) {
			items = append(items, item)
		}
		return len(items) < MaxOpen
	})
	// Of those made within one second, it may send the oldest first.
	slices.SortStableFunc(items, newestFirst)
	return items, err
}

func (g gitea) Filed(ctx context.Context, since time.Time) ([]Item, error) {
	me, err := g.Me(ctx)
	if err != nil {
		return nil, err
	}
	return g.filed(ctx, me, since, url.Values{"created_by": {me}, "type": {"issues"}})
}

// File makes the labels that the repository lacks, as the other forges do.
func (g gitea) File(ctx context.Context, title, body string, labels []string) (Item, error) {
	known := map[string]int64{}
	if len(labels) > 0 {
		err := listByNumber(ctx, g.api, g.repo("/labels"), nil, whole[hubLabel], func(l hubLabel) bool {
			known[strings.ToLower(l.Name)] = l.ID
			return true
		})
		if err != nil {
			return Item{}, err
		}
	}
	ids := []int64{}
	for _, name := range labels {
		l := hubLabel{ID: known[strings.ToLower(name)]}
		if l.ID == 0 {
			err := g.send(ctx, http.MethodPost, g.repo("/labels"), map[string]string{"name": name, "color": "#ededed"}, &l)
			// One who may not make labels may not give them either, but may still file an issue.
			if answered(err, http.StatusForbidden) {
				continue
			} else if err != nil {
				return Item{}, err
			}
			known[strings.ToLower(name)] = l.ID
		}
		ids = append(ids, l.ID)
	}
	return g.file(ctx, title, body, ids)
}

func (g gitea) Remarks(ctx context.Context, since time.Time) (comments []Comment, err error) {
	err = listByNumber(ctx, g.api, g.repo("/issues/comments"), url.Values{"since": {stamp(since)}}, whole[hubComment], madeSince(since, &comments))
	return oldestFirst(comments), err
}

func (g gitea) MayWrite(ctx context.Context, user string) (bool, error) {
	may, refused := g.github.MayWrite(ctx, user)
	if !answered(refused, http.StatusForbidden) {
		return may, refused
	}
	// Only an administrator may ask. But in a person's repository, whose owner is among
	// them, those who can be assigned are just those who may write.
	var assignees []hubUser
	if err := g.get(ctx, g.repo("/assignees"), nil, &assignees); err != nil {
		return false, err
	}
	has := func(name string) bool {
		return slices.ContainsFunc(assignees, func(u hubUser) bool { return strings.EqualFold(u.Login, name) })
	}
	// An organization's readers can be assigned too, so there it tells only who may not.
	if owner, _, _ := strings.Cut(g.project, "/"); has(user) && !has(owner) {
		return false, refused
	}
	return has(user), nil
}

func (g gitea) Labeller(ctx context.Context, on Ref, label string) (string, error) {
	if err := checkNumber(on.Key); err != nil {
		return "", err
	}
	type event struct {
		Type  string   `json:"type"`
		Body  string   `json:"body"`
		User  hubUser  `json:"user"`
		Label hubLabel `json:"label"`
	}
	var who string
	err := listByNumber(ctx, g.api, g.repo("/issues/"+on.Key+"/timeline"), nil, whole[event], func(e event) bool {
		// The body is empty where the label was taken off.
		if e.Type == "label" && e.Body == "1" && strings.EqualFold(e.Label.Name, label) {
			who = e.User.Login
		}
		return true
	})
	if err != nil {
		return "", err
	}
	return who, nil
}
