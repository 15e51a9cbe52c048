package forge

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
)

const (
	pageSize = 100
	// smallPage is the most that Gitea sends, and keeps a query cheap at Linear.
	smallPage = 50
	maxPages  = 100
	// MaxOpen is how many of the newest Issues or Pulls are returned.
	MaxOpen = 500
	// MaxListed bounds every other list. A longer one is an error, since a part of it would
	// pass for the whole.
	MaxListed = 5000
)

// list calls visit with each entry of an array that comes in pages, until it returns false.
func list[T any](ctx context.Context, a *api, path string, query url.Values, visit func(T) bool) error {
	return listIn(ctx, a, path, query, whole[T], visit)
}

// listIn is list for pages that hold their entries in an object.
func listIn[P, T any](ctx context.Context, a *api, path string, query url.Values, entries func(P) []T, visit func(T) bool) error {
	sizeKey, size := "per_page", pageSize
	if a.service.Kind == Gitea || a.service.Kind == Sentry {
		sizeKey, size = "limit", smallPage
	}
	if query == nil {
		query = url.Values{}
	}
	query.Set(sizeKey, fmt.Sprint(size))
	return walk(a, visit, func() ([]T, bool, error) {
		var page P
		next, err := a.page(ctx, request{path: path, query: query}, &page, func() bool { return len(entries(page)) >= size })
		if err != nil || next == "" {
			return entries(page), false, err
		}
		// Only the link's query is taken. So the token goes nowhere else, and a server
		// that is wrong about its own address still works.
		link, err := url.Parse(next)
		if err != nil {
			return nil, false, errors.New(a.name() + "'s link to the next page is no URL")
		}
		query = link.Query()
		return entries(page), true, nil
	})
}

// listByNumber is listIn for the lists that Gitea sends in pages, but with no links. A page
// may be short before the end, so only an empty one ends it.
func listByNumber[P, T any](ctx context.Context, a *api, path string, query url.Values, entries func(P) []T, visit func(T) bool) error {
	if query == nil {
		query = url.Values{}
	}
	query.Set("limit", number(smallPage))
	var n int64
	return walk(a, visit, func() ([]T, bool, error) {
		n++
		query.Set("page", number(n))
		var page P
		err := a.get(ctx, path, query, &page)
		return entries(page), len(entries(page)) > 0, err
	})
}

// whole is the entries of a page that is an array.
func whole[T any](page []T) []T { return page }

// walk visits the entries of each page that turn returns, within the bounds.
func walk[T any](a *api, visit func(T) bool, turn func() (entries []T, more bool, err error)) error {
	seen := 0
	for range maxPages {
		entries, more, err := turn()
		if err != nil {
			return err
		}
		if seen += len(entries); seen > MaxListed {
			break
		}
		for _, entry := range entries {
			if !visit(entry) {
				return nil
			}
		}
		if !more {
			return nil
		}
	}
	return fmt.Errorf("%s's list is too long: the limit is %d entries or %d pages", a.name(), MaxListed, maxPages)
}

// nextLink returns the target of rel="next" in Link headers (RFC 8288). Sentry always
// sends one, and says results="false" if it leads to nothing.
func nextLink(headers []string) string {
	rest := strings.Join(headers, ",")
	for {
		_, after, opened := strings.Cut(rest, "<")
		target, after, closed := strings.Cut(after, ">")
		if !opened || !closed {
			return ""
		}
		var params map[string]string
		params, rest = linkParams(after)
		for rel := range strings.FieldsSeq(params["rel"]) {
			if rel == "next" && params["results"] != "false" {
				return target
			}
		}
	}
}

// linkParams reads one link's parameters, in lower case, up to the comma that ends them.
func linkParams(s string) (params map[string]string, rest string) {
	params = map[string]string{}
	var param []byte
	add := func() {
		key, value, _ := strings.Cut(strings.ToLower(string(param)), "=")
		if key = strings.TrimSpace(key); params[key] == "" {
			params[key] = strings.TrimSpace(value)
		}
		param = param[:0]
	}
	quoted, i := false, 0
	for ; i < len(s) && (quoted || s[i] != ','); i++ {
		switch {
		case s[i] == '"':
			quoted = !quoted
		case s[i] == '\\' && quoted && i+1 < len(s):
			i++
			param = append(param, s[i])
		case s[i] == ';' && !quoted:
			add()
		default:
			param = append(param, s[i])
		}
	}
	add()
	return params, s[i:]
}
