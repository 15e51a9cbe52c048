package forge

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"
)

// linear speaks Linear's GraphQL API.
type linear struct{ *api }

const (
	linearIssue   = `identifier url title description createdAt creator { displayName } state { type } labels(first: 25) { nodes { name } }`
	linearComment = `id url body createdAt user { displayName }`
	linearPaging  = `pageInfo { hasNextPage endCursor }`
)

type object = map[string]any

// A lineUser's display name is unique in a workspace.
type lineUser struct {
	Name string `json:"displayName"`
}

type linePage[T any] struct {
	Nodes []T `json:"nodes"`
	Info  struct {
		More   bool   `json:"hasNextPage"`
		Cursor string `json:"endCursor"`
	} `json:"pageInfo"`
}

type lineNamed struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

type lineIssue struct {
	Key         string    `json:"identifier"`
	URL         string    `json:"url"`
	Title       string    `json:"title"`
	Description string    `json:"description"`
	Created     time.Time `json:"createdAt"`
	Creator     lineUser  `json:"creator"`
	State       struct {
		Type string `json:"type"`
	} `json:"state"`
	Labels linePage[lineNamed] `json:"labels"`
}

func closedStates() []string { return []string{"completed", "canceled", "duplicate"} }

func (i lineIssue) item() Item {
	item := Item{Ref: Ref{Key: i.Key}, URL: i.URL, Title: i.Title, Body: i.Description, Author: i.Creator.Name,
		Closed: slices.Contains(closedStates(), i.State.Type), Created: i.Created}
	for _, l := range i.Labels.Nodes {
		item.Labels = append(item.Labels, l.Name)
	}
	return item
}

type lineComment struct {
	ID      string    `json:"id"`
	URL     string    `json:"url"`
	Body    string    `json:"body"`
	Created time.Time `json:"createdAt"`
	User    lineUser  `json:"user"`
}

func (c lineComment) comment(on Ref) Comment {
	return Comment{ID: c.ID, On: on, URL: c.URL, Author: c.User.Name, Body: c.Body, Created: c.Created}
}

// query decodes an answer's data. Errors can come with a status of success.
func (l linear) query(ctx context.Context, document string, variables object, data any) error {
	r := request{method: http.MethodPost, path: "/graphql", body: object{"query": document, "variables": variables}}
	return l.do(ctx, r, func(resp *http.Response) error {
		reply := struct {
			Data   any   `json:"data"`
			Errors []any `json:"errors"`
		}{Data: data}
		if err := l.decode(resp, &reply); err != nil || len(reply.Errors) == 0 {
			return err
		}
		body, err := json.Marshal(object{"errors": reply.Errors})
		if err != nil {
			return err
		}
		return l.refused(r.path, resp, body)
	})
}

// linearStatus returns the status that another service would give the errors in a body.
func linearStatus(body []byte) int {
	var reply struct {
		Errors []struct {
			Message    string `json:"message"`
			Extensions struct {
				Type string `json:"type"`
				Code string `json:"code"`
			} `json:"extensions"`
		} `json:"errors"`
	}
	if json.Unmarshal(body, &reply) != nil || len(reply.Errors) == 0 {
		return http.StatusBadRequest
	}
	switch e := reply.Errors[0]; {
	case e.Extensions.Code == "RATELIMITED" || e.Extensions.Type == "ratelimited":
		return http.StatusTooManyRequests
	case e.Extensions.Type == "authentication error":
		return http.StatusUnauthorized
	case e.Extensions.Type == "forbidden" || e.Extensions.Type == "feature not accessible":
		return http.StatusForbidden
	case strings.HasPrefix(e.Message, "Entity not found"):
		return http.StatusNotFound
	case slices.Contains([]string{"invalid input", "user error", "graphql error", "usage limit exceeded"}, e.Extensions.Type):
		return http.StatusBadRequest
	}
	// What is not known to be a refusal may have been carried out.
	return http.StatusInternalServerError
}

func (l linear) Me(ctx context.Context) (string, error) {
	var data struct {
		Viewer lineUser `json:"viewer"`
	}
	err := l.query(ctx, `query Me { viewer { displayName } }`, object{}, &data)
	return data.Viewer.Name, err
}

// Issues takes a query's text as words to find in a title or a description.
func (l linear) Issues(ctx context.Context, q Query) (items []Item, err error) {
	filter := object{"state": object{"type": object{"nin": closedStates()}}}
	if q.Label != "" {
		filter["labels"] = object{"some": object{"name": object{"eqIgnoreCase": q.Label}}}
	}
	if q.Text != "" {
		has := object{"containsIgnoreCase": q.Text}
		filter["or"] = []object{{"title": has}, {"description": has}}
	}
	err = l.issues(ctx, filter, false, func(i lineIssue) bool {
		items = append(items, i.item())
		return len(items) < MaxOpen
	})
	return items, err
}

func (l linear) issues(ctx context.Context, filter object, archived bool, visit func(lineIssue) bool) error {
	filter["team"] = object{"key": object{"eq": l.project}}
	variables := object{"filter": filter, "archived": archived, "first": smallPage}
	return walk(l.api, visit, func() ([]lineIssue, bool, error) {
		var data struct {
			Issues linePage[lineIssue] `json:"issues"`
		}
		err := l.query(ctx, `query Issues($filter: IssueFilter, $archived: Boolean, $first: Int, $after: String) {
			issues(filter: $filter, includeArchived: $archived, orderBy: createdAt, first: $first, after: $after) { nodes { `+linearIssue+` } `+linearPaging+` } }`, variables, &data)
		variables["after"] = data.Issues.Info.Cursor
		return data.Issues.Nodes, data.Issues.Info.More, err
	})
}

func (l linear) Issue(ctx context.Context, key string) (Item, error) {
	if err := l.checkKey(key); err != nil {
		return Item{}, err
	}
	var data struct {
		Issue lineIssue `json:"issue"`
	}
	if err := l.query(ctx, `query Issue($id: String!) { issue(id: $id) { `+linearIssue+` } }`, object{"id": key}, &data); err != nil {
		return Item{}, err
	}
	return data.Issue.item(), nil
}

func (l linear) Filed(ctx context.Context, since time.Time) (items []Item, err error) {
	filter := object{"creator": object{"isMe": object{"eq": true}}, "createdAt": object{"gte": stamp(since)}}
	err = l.issues(ctx, filter, true, func(i lineIssue) bool {
		if reached(i.Created, since) {
			items = append(items, i.item())
		}
		return true
	})
	return items, err
}

// File leaves out the labels that the team lacks, since making one takes a wider permission.
func (l linear) File(ctx context.Context, title, body string, labels []string) (Item, error) {
	var team struct {
		Teams  linePage[lineNamed] `json:"teams"`
		Labels linePage[lineNamed] `json:"issueLabels"`
	}
	named := []object{{"name": object{"eq": ""}}}
	for _, label := range labels {
		named = append(named, object{"name": object{"eqIgnoreCase": label}})
	}
	own := object{"key": object{"eq": l.project}}
	usable := object{"and": []object{{"or": named}, {"or": []object{{"team": own}, {"team": object{"null": true}}}}}, "isGroup": object{"eq": false}}
	err := l.query(ctx, `query Team($team: TeamFilter, $labels: IssueLabelFilter) {
		teams(filter: $team, first: 1) { nodes { id } } issueLabels(filter: $labels) { nodes { id } } }`, object{"team": own, "labels": usable}, &team)
	if err != nil {
		return Item{}, err
	}
	if len(team.Teams.Nodes) == 0 {
		return Item{}, l.advise(&Error{Status: http.StatusNotFound, Message: "Linear has no team " + l.project})
	}
	ids := []string{}
	for _, label := range team.Labels.Nodes {
		ids = append(ids, label.ID)
	}
	var data struct {
		Made struct {
			Issue *lineIssue `json:"issue"`
		} `json:"issueCreate"`
	}
	input := object{"teamId": team.Teams.Nodes[0].ID, "title": title, "description": body, "labelIds": ids}
	if err := l.query(ctx, `mutation File($input: IssueCreateInput!) { issueCreate(input: $input) { issue { `+linearIssue+` } } }`, object{"input": input}, &data); err != nil {
		return Item{}, err
	}
	if data.Made.Issue == nil {
		return Item{}, errors.New("the answer from Linear has no issue")
	}
	return data.Made.Issue.item(), nil
}

func (l linear) Comments(ctx context.Context, on Ref) (comments []Comment, err error) {
	if err := l.checkKey(on.Key); err != nil {
		return nil, err
	}
	add := func(c lineComment) bool {
		comments = append(comments, c.comment(on))
		return true
	}
	variables := object{"id": on.Key, "first": pageSize}
	err = walk(l.api, add, func() ([]lineComment, bool, error) {
		var data struct {
			Issue struct {
				Comments linePage[lineComment] `json:"comments"`
			} `json:"issue"`
		}
		err := l.query(ctx, `query Comments($id: String!, $first: Int, $after: String) {
			issue(id: $id) { comments(first: $first, after: $after) { nodes { `+linearComment+` } `+linearPaging+` } } }`, variables, &data)
		page := data.Issue.Comments
		variables["after"] = page.Info.Cursor
		return page.Nodes, page.Info.More, err
	})
	slices.Reverse(comments)
	return oldestFirst(comments), err
}

func (l linear) Comment(ctx context.Context, on Ref, body string) (Comment, error) {
	if err := l.checkKey(on.Key); err != nil {
		return Comment{}, err
	}
	var data struct {
		Made struct {
			Comment *lineComment `json:"comment"`
		} `json:"commentCreate"`
	}
	input := object{"issueId": on.Key, "body": body}
	if err := l.query(ctx, `mutation Comment($input: CommentCreateInput!) { commentCreate(input: $input) { comment { `+linearComment+` } } }`, object{"input": input}, &data); err != nil {
		return Comment{}, err
	}
	if data.Made.Comment == nil {
		return Comment{}, errors.New("the answer from Linear has no comment")
	}
	return data.Made.Comment.comment(on), nil
}
