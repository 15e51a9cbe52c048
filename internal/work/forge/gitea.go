package forge

import (
	"cmp"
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

// MayWrite may take three questions, as only an administrator may ask the first, whose answer
// leaves out most teams. Where the token can't find out, that is an error.
func (g gitea) MayWrite(ctx context.Context, user string) (bool, error) {
	may, refused := g.github.MayWrite(ctx, user)
	if may || refused != nil && !answered(refused, http.StatusForbidden) {
		return may, refused
	}
	// All writers can be assigned. So can the readers in an organization, but not in a person's repository.
	var assignees []hubUser
	if err := g.get(ctx, g.repo("/assignees"), nil, &assignees); err != nil {
		return false, err
	}
	has := func(name string) bool {
		return slices.ContainsFunc(assignees, func(u hubUser) bool { return strings.EqualFold(u.Login, name) })
	}
	if owner, _, _ := strings.Cut(g.project, "/"); !has(user) || has(owner) {
		return has(user), nil
	}
	may, err := g.inWritingTeam(ctx, user)
	if may {
		return true, nil
	}
	return false, cmp.Or(err, refused)
}

func (g gitea) inWritingTeam(ctx context.Context, user string) (found bool, unseen error) {
	var teams []struct {
		ID    int64             `json:"id"`
		Units map[string]string `json:"units_map"`
	}
	if err := g.get(ctx, g.repo("/teams"), nil, &teams); err != nil {
		return false, err
	}
	for _, team := range teams {
		if !writes(team.Units["repo.code"]) {
			continue
		}
		err := listByNumber(ctx, g.api, "/teams/"+number(team.ID)+"/members", nil, whole[hubUser], func(member hubUser) bool {
			found = strings.EqualFold(member.Login, user)
			return !found
		})
		switch {
		case found:
			return true, nil
		case answered(err, http.StatusForbidden) || answered(err, http.StatusNotFound):
			unseen = g.advise(&Error{Status: http.StatusForbidden, Message: "Gitea does not show this token who is in the repository's teams"})
		case err != nil:
			return false, err
		}
	}
	return false, unseen
}

func (g gitea) Labeller(ctx context.Context, on Ref, label string) (string, error) {
	if err := checkNumber(on.Key); err != nil {
		return "", err
	}
	type event struct {
		ID    int64    `json:"id"`
		Type  string   `json:"type"`
		Body  string   `json:"body"`
		User  hubUser  `json:"user"`
		Label hubLabel `json:"label"`
	}
	var last event
	visit := func(e event) bool {
		// The body is empty where the label was taken off.
		if e.Type == "label" && e.Body == "1" && strings.EqualFold(e.Label.Name, label) && e.ID > last.ID {
			last = e
		}
		return true
	}
	timeline := g.repo("/issues/" + on.Key + "/timeline")
	err := listByNumber(ctx, g.api, timeline, nil, whole[event], visit)
	// Comments on lines are dropped after the paging, so a long review leaves an empty page before
	// the end. Asked for no page, Gitea 1.25 sends all.
	if err == nil && on.Pull {
		err = list(ctx, g.api, timeline, nil, visit)
	}
	if err != nil {
		return "", err
	}
	return last.User.Login, nil
}
