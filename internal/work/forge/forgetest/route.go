package forgetest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"reeve/internal/work/forge"
)

// PageSize is the most entries that a page has, whatever is asked for, so that a few make several pages.
const PageSize = 3

// A call is one request to a fake's API.
type call struct {
	*http.Request
	w http.ResponseWriter
	f *fake
	// body is its JSON.
	body object
}

// route serves a pattern to those who have the token.
func (f *fake) route(pattern string, serve func(call)) {
	f.routeAnyone(pattern, func(c call) {
		if !c.signedIn() {
			c.refuse(http.StatusUnauthorized, "Bad credentials")
			return
		}
		serve(c)
	})
}

func (f *fake) routeAnyone(pattern string, serve func(call)) {
	f.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		c := call{Request: r, w: w, f: f}
		if r.Method != http.MethodGet && (r.Header.Get("Content-Type") != "application/json" || json.NewDecoder(r.Body).Decode(&c.body) != nil) {
			c.refuse(http.StatusBadRequest, "Problems parsing JSON")
			return
		}
		serve(c)
	})
}

// routeItem serves a pattern whose {key} names an item. A nil pull takes either kind.
func (f *fake) routeItem(pattern string, pull *bool, serve func(call, *item)) {
	f.route(pattern, func(c call) {
		it := f.find(forge.Ref{Key: c.PathValue("key"), Pull: pull != nil && *pull})
		if it == nil || pull != nil && it.Ref.Pull != *pull {
			c.notFound()
			return
		}
		serve(c, it)
	})
}

func (c call) signedIn() bool {
	switch {
	case c.f.email != "":
		user, password, _ := c.BasicAuth()
		return user == c.f.email && password == c.f.token
	case c.f.kind == forge.Linear:
		return c.Header.Get("Authorization") == c.f.token
	}
	return c.Header.Get("Authorization") == "Bearer "+c.f.token
}

func (c call) query(name string) string { return c.URL.Query().Get(name) }

func (c call) number(name string, otherwise int) int {
	n, _ := strconv.Atoi(c.query(name))
	return cmp.Or(max(n, 0), otherwise)
}

// since reports whether a time is no earlier than the one in a parameter, if there is one.
func (c call) since(name string, t time.Time) bool {
	from, _ := time.Parse(time.RFC3339, c.query(name))
	return !t.Before(from)
}

// labelled reports whether an item has all those in the labels parameter.
func (c call) labelled(it *item) bool {
	for label := range strings.SplitSeq(c.query("labels"), ",") {
		if label != "" && !it.has(label) {
			return false
		}
	}
	return true
}

// dig returns what JSON has at a path of keys, or nil.
func dig(value any, path ...string) any {
	for _, key := range path {
		fields, _ := value.(object)
		value = fields[key]
	}
	return value
}

func (c call) text(path ...string) string {
	s, _ := dig(c.body, path...).(string)
	return s
}

func (c call) texts(path ...string) []string {
	all, _ := dig(c.body, path...).([]any)
	return each(all, func(v any) string { return fmt.Sprint(v) })
}

func (c call) refuse(status int, message string) { refuse(c.w, c.f.kind, status, message) }

func (c call) notFound() { c.refuse(http.StatusNotFound, "Not Found") }

func (c call) created(value any) { reply(c.w, http.StatusCreated, value) }

// ok answers with a value, or at a forge with 304 if the client has it.
func (c call) ok(value any) {
	if c.f.kind.IsForge() && c.Method == http.MethodGet {
		data, _ := json.Marshal(value)
		etag := fmt.Sprintf(`W/"%x"`, sha256.Sum256(data))
		if c.w.Header().Set("ETag", etag); c.Header.Get("If-None-Match") == etag {
			c.w.WriteHeader(http.StatusNotModified)
			return
		}
	}
	reply(c.w, http.StatusOK, value)
}

// link returns the request's address with one parameter changed.
func (c call) link(name string, value any) string {
	query := c.URL.Query()
	query.Set(name, fmt.Sprint(value))
	return c.f.url + c.URL.EscapedPath() + "?" + query.Encode()
}

// cut returns the page that starts at an offset, and the offset of the next, or 0.
func cut(all []object, from int) (page []object, next int) {
	from = min(from, len(all))
	if to := from + PageSize; to < len(all) {
		return all[from:to], to
	}
	return all[from:], 0
}

// page returns the numbered page that is asked for, and links to its neighbours.
func (c call) page(all []object) []object {
	n := c.number("page", 1)
	page, next := cut(all, (n-1)*PageSize)
	var links []string
	if n > 1 {
		links = append(links, "<"+c.link("page", n-1)+`>; rel="prev"`)
	}
	if next > 0 {
		links = append(links, "<"+c.link("page", n+1)+`>; rel="next"`)
	}
	c.w.Header().Set("Link", strings.Join(append(links, "<"+c.link("page", 1)+`>; rel="first"`), ", "))
	return page
}

// orNull is for a field that a service has as null when it is empty.
func orNull(s string) any {
	if s == "" {
		return nil
	}
	return s
}

func either[T any](yes bool, then, otherwise T) T {
	if yes {
		return then
	}
	return otherwise
}
