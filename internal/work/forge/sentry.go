package forge

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/text"
)

// sentry speaks Sentry's API, version 0. An issue's key is its id, its one label is its
// level, and it has no author: whoever can make the program fail chooses its words.
type sentry struct{ *api }

const (
	// maxFrames and maxExceptions bound the stack in an issue's body, and maxSaid each line of it.
	maxFrames     = 40
	maxExceptions = 5
	maxSaid       = 1000
)

type sentryUser struct {
	Username string `json:"username"`
}

type sentryIssue struct {
	ID      string    `json:"id"`
	ShortID string    `json:"shortId"`
	URL     string    `json:"permalink"`
	Title   string    `json:"title"`
	Culprit string    `json:"culprit"`
	Level   string    `json:"level"`
	Status  string    `json:"status"`
	Count   string    `json:"count"`
	First   time.Time `json:"firstSeen"`
}

func (i sentryIssue) item() Item {
	body := fmt.Sprintf("%s. Events: %s.", i.ShortID, i.Count)
	if i.Culprit != "" {
		body += " In: " + i.Culprit
	}
	return Item{Ref: Ref{Key: i.ID}, URL: i.URL, Title: i.Title, Body: body, Labels: []string{i.Level}, Closed: i.Status != "unresolved", Created: i.First}
}

type sentryNote struct {
	ID   string     `json:"id"`
	User sentryUser `json:"user"`
	Data struct {
		Text string `json:"text"`
	} `json:"data"`
	Created time.Time `json:"dateCreated"`
}

func (s sentry) comment(n sentryNote, on Ref) Comment {
	return Comment{ID: n.ID, On: on, URL: s.web + s.issuePath(on.Key) + "activity/", Author: n.User.Username, Body: n.Data.Text, Created: n.Created}
}

func (s sentry) issuesPath() string {
	organization, _, _ := strings.Cut(s.project, "/")
	return "/organizations/" + organization + "/issues/"
}

func (s sentry) issuePath(key string) string { return s.issuesPath() + key + "/" }

func (s sentry) Me(ctx context.Context) (string, error) {
	var index struct {
		User sentryUser `json:"user"`
	}
	err := s.get(ctx, "/", nil, &index)
	return index.User.Username, err
}

// Issues leaves out their stacks, each of which takes a request. Issue has it.
func (s sentry) Issues(ctx context.Context, q Query) (items []Item, err error) {
	// Older versions take only a project's id, and -1 for all.
	project := struct {
		ID string `json:"id"`
	}{"-1"}
	if !strings.HasSuffix(s.project, "/"+anyProject) {
		if err := s.get(ctx, "/projects/"+s.project+"/", nil, &project); err != nil {
			return nil, err
		}
	}
	query := url.Values{"project": {project.ID}, "query": {strings.TrimSpace("is:unresolved " + q.Text)}, "sort": {"new"}}
	err = list(ctx, s.api, s.issuesPath(), query, func(i sentryIssue) bool {
		if item := i.item(); !item.Closed && q.matches(item) {
			items = append(items, item)
		}
		return len(items) < MaxOpen
	})
	return items, err
}

func (s sentry) Issue(ctx context.Context, key string) (Item, error) {
	if err := s.checkKey(key); err != nil {
		return Item{}, err
	}
	var i sentryIssue
	if err := s.get(ctx, s.issuePath(key), nil, &i); err != nil {
		return Item{}, err
	}
	var latest sentryEvent
	// Events expire before their issue does.
	if err := s.get(ctx, s.issuePath(key)+"events/latest/", nil, &latest); err != nil && !answered(err, http.StatusNotFound) {
		return Item{}, err
	}
	item := i.item()
	if stack := latest.stack(); stack != "" {
		// Indented, since its words could close a fence.
		item.Body += "\n\nThe latest event, innermost call first:\n\n    " + strings.ReplaceAll(stack, "\n", "\n    ")
	}
	return item, nil
}

type sentryEvent struct {
	Message string `json:"message"`
	// The shape of an entry's data depends on its type.
	Entries []struct {
		Type string          `json:"type"`
		Data json.RawMessage `json:"data"`
	} `json:"entries"`
}

// A sentryFrame has none of its variables, nor an event its request or user: they hold people's data.
type sentryFrame struct {
	Function string  `json:"function"`
	File     string  `json:"filename"`
	Module   string  `json:"module"`
	Line     int     `json:"lineNo"`
	Context  [][]any `json:"context"`
}

func (e sentryEvent) stack() string {
	var lines []string
	add := func(indent, line string) { lines = append(lines, indent+text.Shorten(text.Line(line), maxSaid)) }
	for _, entry := range e.Entries {
		var data struct {
			Values []struct {
				Type  string `json:"type"`
				Value string `json:"value"`
				Stack struct {
					Frames []sentryFrame `json:"frames"`
				} `json:"stacktrace"`
			} `json:"values"`
		}
		if entry.Type != "exception" || json.Unmarshal(entry.Data, &data) != nil {
			continue
		}
		// Sentry lists the first cause, and the outermost call, first.
		for _, exception := range slices.Backward(data.Values[max(0, len(data.Values)-maxExceptions):]) {
			add("", exception.Type+": "+exception.Value)
			frames := exception.Stack.Frames
			for _, f := range slices.Backward(frames[max(0, len(frames)-maxFrames):]) {
				add("  ", fmt.Sprintf("at %s (%s:%d)", cmp.Or(f.Function, "?"), cmp.Or(f.File, f.Module), f.Line))
				if source := f.source(); source != "" {
					add("    ", source)
				}
			}
		}
	}
	if lines == nil && e.Message != "" {
		add("", e.Message)
	}
	return strings.Join(lines, "\n")
}

func (f sentryFrame) source() string {
	for _, line := range f.Context {
		if len(line) == 2 && line[0] == float64(f.Line) {
			source, _ := line[1].(string)
			return source
		}
	}
	return ""
}

func (s sentry) Filed(context.Context, time.Time) ([]Item, error) { return nil, nil }

func (s sentry) File(context.Context, string, string, []string) (Item, error) {
	return Item{}, fmt.Errorf("%w: Sentry's issues come only from errors", ErrUnsupported)
}

func (s sentry) Comments(ctx context.Context, on Ref) (comments []Comment, err error) {
	if err := s.checkKey(on.Key); err != nil {
		return nil, err
	}
	err = list(ctx, s.api, s.issuePath(on.Key)+"comments/", nil, func(n sentryNote) bool {
		comments = append(comments, s.comment(n, on))
		return true
	})
	slices.Reverse(comments)
	return oldestFirst(comments), err
}

func (s sentry) Comment(ctx context.Context, on Ref, body string) (Comment, error) {
	if err := s.checkKey(on.Key); err != nil {
		return Comment{}, err
	}
	var n sentryNote
	if err := s.send(ctx, http.MethodPost, s.issuePath(on.Key)+"comments/", map[string]string{"text": body}, &n); err != nil {
		return Comment{}, err
	}
	return s.comment(n, on), nil
}
