package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// jira speaks version 2 of Jira's REST API, which Cloud and Data Center both have, and
// in which a body is a string of wiki markup.
type jira struct{ *api }

const (
	jiraFields = "summary,description,creator,labels,status,created"
	maxSummary = 255
)

type jiraUser struct {
	AccountID string `json:"accountId"`
	Name      string `json:"name"`
}

// id is not the name that Cloud shows, which anyone can take.
func (u jiraUser) id() string { return cmp.Or(u.AccountID, u.Name) }

type jiraIssue struct {
	Key    string `json:"key"`
	Fields struct {
		Summary     string   `json:"summary"`
		Description string   `json:"description"`
		Creator     jiraUser `json:"creator"`
		Labels      []string `json:"labels"`
		Created     string   `json:"created"`
		Status      struct {
			Category struct {
				Key string `json:"key"`
			} `json:"statusCategory"`
		} `json:"status"`
	} `json:"fields"`
}

type jiraComment struct {
	ID      string   `json:"id"`
	Author  jiraUser `json:"author"`
	Body    string   `json:"body"`
	Created string   `json:"created"`
	// Visibility keeps it to a role or a group, and Public is false for a service desk's internal one.
	Visibility *struct{} `json:"visibility"`
	Public     *bool     `json:"jsdPublic"`
}

// jiraTime reads a time whose zone has no colon.
func jiraTime(s string) time.Time {
	t, err := time.Parse("2006-01-02T15:04:05Z0700", s)
	if err != nil {
		t, _ = time.Parse(time.RFC3339, s)
	}
	return t
}

func (j jira) item(i jiraIssue) Item {
	f := i.Fields
	return Item{Ref: Ref{Key: i.Key}, URL: j.web + "/browse/" + i.Key, Title: f.Summary, Body: f.Description, Author: f.Creator.id(),
		Labels: append([]string(nil), f.Labels...), Closed: f.Status.Category.Key == "done", Created: jiraTime(f.Created)}
}

func (j jira) comment(c jiraComment, on Ref) Comment {
	return Comment{ID: c.ID, On: on, URL: j.web + "/browse/" + on.Key + "?focusedCommentId=" + c.ID, Author: c.Author.id(), Body: c.Body, Created: jiraTime(c.Created)}
}

func jqlString(s string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(s) + `"`
}

// jiraLabel joins a label's words, as Jira takes no spaces in one.
func jiraLabel(label string) string { return strings.Join(strings.Fields(label), "-") }

func (j jira) Me(ctx context.Context) (string, error) {
	var me jiraUser
	err := j.get(ctx, "/myself", nil, &me)
	return me.id(), err
}

func (j jira) Issues(ctx context.Context, q Query) (items []Item, err error) {
	jql := "statusCategory != Done"
	if q.Label != "" {
		jql += " AND labels = " + jqlString(jiraLabel(q.Label))
	}
	// A query that is copied from Jira ends with an order, which can't stand in brackets.
	if own := strings.TrimSpace(regexp.MustCompile(`(?i)(^|\s)order\s+by\s+("[^"]*"|[^"'])*$`).ReplaceAllString(q.Text, "")); own != "" {
		jql += " AND (" + own + ")"
	}
	err = j.search(ctx, jql, func(item Item) bool {
		if !item.Closed {
			items = append(items, item)
		}
		return len(items) < MaxOpen
	})
	return items, err
}

func (j jira) search(ctx context.Context, jql string, visit func(Item) bool) error {
	query := url.Values{"jql": {"project = " + jqlString(j.project) + " AND " + jql + " ORDER BY created DESC"},
		"fields": {jiraFields}, "maxResults": {number(pageSize)}}
	cloud, seen := j.service.User != "", 0
	within := func(i jiraIssue) bool { return !strings.HasPrefix(i.Key, j.project+"-") || visit(j.item(i)) }
	err := walk(j.api, within, func() ([]jiraIssue, bool, error) {
		var page struct {
			Issues []jiraIssue `json:"issues"`
			Next   string      `json:"nextPageToken"`
			Total  int         `json:"total"`
		}
		if cloud {
			err := j.get(ctx, "/search/jql", query, &page)
			seen += len(page.Issues)
			query.Set("nextPageToken", page.Next)
			return page.Issues, page.Next != "", err
		}
		query.Set("startAt", fmt.Sprint(seen))
		err := j.get(ctx, "/search", query, &page)
		seen += len(page.Issues)
		return page.Issues, len(page.Issues) > 0 && seen < page.Total, err
	})
	// Cloud takes a wrong token for none, and then finds nothing.
	if err == nil && seen == 0 {
		_, err = j.Me(ctx)
	}
	return err
}

func (j jira) Issue(ctx context.Context, key string) (Item, error) {
	if err := j.checkKey(key); err != nil {
		return Item{}, err
	}
	var i jiraIssue
	if err := j.get(ctx, "/issue/"+key, url.Values{"fields": {jiraFields}}, &i); err != nil {
		return Item{}, err
	}
	return j.item(i), nil
}

// Filed must search, and Cloud's index can lag.
func (j jira) Filed(ctx context.Context, since time.Time) (items []Item, err error) {
	// JQL would read a date in the user's time zone, so the newest are read until one is too old.
	err = j.search(ctx, "creator = currentUser()", func(item Item) bool {
		if reached(item.Created, since) {
			items = append(items, item)
		}
		return reached(item.Created, since)
	})
	return items, err
}

func (j jira) File(ctx context.Context, title, body string, labels []string) (Item, error) {
	kind, err := j.issueType(ctx)
	if err != nil {
		return Item{}, err
	}
	me, err := j.Me(ctx)
	if err != nil {
		return Item{}, err
	}
	item := Item{Title: text.Shorten(text.Line(title), maxSummary), Body: body, Author: me}
	fields := map[string]any{"project": map[string]string{"key": j.project}, "issuetype": map[string]string{"id": kind}, "summary": item.Title, "description": body}
	// A project whose form has no labels refuses even an empty list.
	for _, label := range labels {
		item.Labels = append(item.Labels, jiraLabel(label))
		fields["labels"] = item.Labels
	}
	var made jiraIssue
	if err := j.send(ctx, http.MethodPost, "/issue", map[string]any{"fields": fields}, &made); err != nil {
		return Item{}, err
	}
	// It is not read back, since a failure of that would pass for one of the write.
	item.Key, item.URL, item.Created = made.Key, j.web+"/browse/"+made.Key, j.client.now()
	return item, nil
}

// issueType picks Bug, else Task, else the project's first that is no subtask.
func (j jira) issueType(ctx context.Context) (string, error) {
	var project struct {
		Types []struct {
			ID      string `json:"id"`
			Name    string `json:"name"`
			Subtask bool   `json:"subtask"`
		} `json:"issueTypes"`
	}
	if err := j.get(ctx, "/project/"+j.project, nil, &project); err != nil {
		return "", err
	}
	for _, want := range []string{"Bug", "Task", ""} {
		for _, t := range project.Types {
			if !t.Subtask && (want == "" || t.Name == want) {
				return t.ID, nil
			}
		}
	}
	return "", hint.With(hint.Invalidf("Jira's project %s has no type of issue", j.project), "Add one, such as Bug.")
}

func (j jira) Comments(ctx context.Context, on Ref) (comments []Comment, err error) {
	if err := j.checkKey(on.Key); err != nil {
		return nil, err
	}
	seen := 0
	add := func(c jiraComment) bool {
		// What an agent reads may come out in public.
		if seen++; c.Visibility == nil && (c.Public == nil || *c.Public) {
			comments = append(comments, j.comment(c, on))
		}
		return true
	}
	err = walk(j.api, add, func() ([]jiraComment, bool, error) {
		var page struct {
			Comments []jiraComment `json:"comments"`
			Total    int           `json:"total"`
		}
		query := url.Values{"orderBy": {"created"}, "startAt": {fmt.Sprint(seen)}, "maxResults": {number(pageSize)}}
		err := j.get(ctx, "/issue/"+on.Key+"/comment", query, &page)
		return page.Comments, len(page.Comments) > 0 && seen+len(page.Comments) < page.Total, err
	})
	return comments, err
}

func (j jira) Comment(ctx context.Context, on Ref, body string) (Comment, error) {
	if err := j.checkKey(on.Key); err != nil {
		return Comment{}, err
	}
	var c jiraComment
	if err := j.send(ctx, http.MethodPost, "/issue/"+on.Key+"/comment", map[string]string{"body": body}, &c); err != nil {
		return Comment{}, err
	}
	return j.comment(c, on), nil
}
