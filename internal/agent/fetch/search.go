package fetch

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"reeve/internal/agent/tool"
	"reeve/internal/platform/text"
)

const (
	searchSchema      = `{"type": "object", "required": ["query"], "properties": {"query": {"type": "string"}}}`
	maxQuery, maxHits = 400, 10
	maxBraveWords     = 50
)

// An Engine searches the web.
type Engine struct {
	// URL is where a query goes, and so what the rules judge.
	URL    string
	Search func(ctx context.Context, way http.RoundTripper, query string) (string, error)
}

// SearchTool returns web_search. Its engine is made when it is called.
func (w *Web) SearchTool(open func() (Engine, error)) tool.Extra {
	return tool.Define("web_search", "Search the web. Gives titles, URLs and excerpts.", searchSchema, func(args tool.Arguments) (tool.Call, error) {
		query := args.Required("query", "q")
		if len(query) > maxQuery {
			return tool.Call{}, fmt.Errorf("the query is over %d bytes", maxQuery)
		}
		engine, err := open()
		if err != nil {
			return tool.Call{}, err
		}
		_, action, err := ParseURL(engine.URL)
		if err != nil {
			return tool.Call{}, err
		}
		way, err := w.Open(action)
		run := func(ctx context.Context) (tool.Result, error) {
			found, err := engine.Search(ctx, way, w.Tools.Mask(query))
			return w.Tools.Untrusted("a web search", cmp.Or(found, "Nothing was found."), 0), err
		}
		return tool.Call{Action: action, Summary: query, Run: w.Tools.Fallible(run)}, err
	})
}

// SearXNG returns the engine of an instance that has its JSON format turned on.
func SearXNG(base string) Engine {
	return engineAt(base, "search", url.Values{"format": {"json"}}, http.Header{}, "Under search.formats in its settings.yml, it must have json.")
}

// Brave returns the engine of Brave's Search API.
func Brave(base, key string) Engine {
	e := engineAt(cmp.Or(base, "https://api.search.brave.com"), "res/v1/web/search", url.Values{}, http.Header{"X-Subscription-Token": {key}}, "Check its key and its plan.")
	return Engine{e.URL, func(ctx context.Context, way http.RoundTripper, query string) (string, error) {
		// Brave would answer with the status that it gives a wrong key.
		if len(strings.Fields(query)) > maxBraveWords {
			return "", fmt.Errorf("the query is over %d words", maxBraveWords)
		}
		return e.Search(ctx, way, query)
	}}
}

type hit struct{ Title, URL, Content, Description string }

func engineAt(base, path string, fixed url.Values, header http.Header, advice string) Engine {
	header.Set("Accept", "application/json")
	return Engine{base, func(ctx context.Context, way http.RoundTripper, query string) (string, error) {
		u, err := url.Parse(base)
		if err != nil {
			return "", err
		}
		u = u.JoinPath(path)
		u.RawQuery = strings.TrimSuffix("q="+url.QueryEscape(query)+"&"+fixed.Encode(), "&")
		// A redirect would take the key along.
		client := &http.Client{Transport: way, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
		got, err := get(ctx, client, u, header.Clone())
		if err != nil {
			return "", err
		}
		if err := text.CheckValues(got.body); err != nil {
			return "", fmt.Errorf("the answer of %s %w", u.Host, err)
		}
		var found struct {
			Results []hit
			Web     struct{ Results []hit }
			// Failed has the name and the trouble of each engine behind SearXNG that gave no answer.
			Failed [][]any `json:"unresponsive_engines"`
		}
		if got.status == http.StatusTooManyRequests {
			return "", fmt.Errorf("%s answered 429: it takes no more searches for now. Make them one at a time, or go on without", u.Host)
		}
		if got.status != http.StatusOK || json.Unmarshal(got.body, &found) != nil {
			return "", fmt.Errorf("%s answered %d, with no results. %s", u.Host, got.status, advice)
		}
		hits := slices.Concat(found.Results, found.Web.Results)
		if len(hits) == 0 && len(found.Failed) > 0 {
			return "", fmt.Errorf("%s has no results, and these of its engines failed: %s", u.Host, plain(fmt.Sprint(found.Failed)))
		}
		var b strings.Builder
		for _, h := range hits[:min(len(hits), maxHits)] {
			fmt.Fprintf(&b, "%s\n%s\n%s\n\n", plain(h.Title), text.Line(h.URL), plain(h.Content+h.Description))
		}
		return b.String(), nil
	}}
}

// plain takes the marks of a match out of an excerpt.
func plain(excerpt string) string {
	return text.Shorten(text.Line(html.UnescapeString(strings.NewReplacer("<strong>", "", "</strong>", "").Replace(excerpt))), 600)
}
