// Package ui is what every page is made of: a way to read through operations and
// to act through their routes, the layout, and the parts that pages share. Text
// that passes through it is never markup.
package ui

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/a-h/templ"

	"reeve/internal/guard/access"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/surface/web/assets"
)

// policy lets a page run only the files that are served with it, and reach only its own server.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; manifest-src 'self'; " +
	"worker-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types reeve"

// A Route is a page, or a part of one, and where it is.
type Route struct {
	// Path is a pattern of http.ServeMux, with no method.
	Path string
	Show func(*Request) Page
}

// A Page is what a route shows.
type Page struct {
	Title string
	// Section is the path of the navigation's link that it belongs under.
	Section string
	Body    templ.Component
	// Watch says when it is fetched again.
	Watch Watch
	// Signals lists the streams whose passing signals its scripts want.
	Signals []string
	// Scripts names its own modules, in assets/js.
	Scripts []string

	fragment bool
	goTo     string
}

// Fragment is a part of a page, for a Region to fetch.
func Fragment(body templ.Component) Page { return Page{Body: body, fragment: true} }

// Redirect sends the browser to another of the server's paths.
func Redirect(path string) Page { return Page{goTo: path} }

// A Request is a browser's, from a known caller. Once one of its reads has failed
// the rest are skipped, and the browser is shown the error in place of the page.
type Request struct {
	*http.Request
	node *op.Node
	err  error
}

// Read calls an operation that the page can't do without.
func Read[In, Out any](r *Request, o op.Op[In, Out], in In) (out Out) {
	if r.err == nil {
		out, r.err = Try(r, o, in)
	}
	return out
}

// Try calls an operation whose failure the page shows itself.
func Try[In, Out any](r *Request, o op.Op[In, Out], in In) (out Out, err error) {
	// Any site can link to a page.
	if o.Changes() {
		return out, hint.Forbidden.Refusef("a page may not call %q", o.Name)
	}
	return o.Call(r.Context(), r.node, in)
}

// Fail has the browser shown an error in place of the page, unless err is nil.
func (r *Request) Fail(err error) { r.err = cmp.Or(r.err, err) }

// Failed reports whether the page won't be shown.
func (r *Request) Failed() bool { return r.err != nil }

// Query returns a value of the URL's query.
func (r *Request) Query(name string) string { return strings.TrimSpace(r.URL.Query().Get(name)) }

// Number returns a value of the URL's query that must be a count, or 0 if there is none.
func (r *Request) Number(name string) int {
	n, err := strconv.ParseUint(cmp.Or(r.Query(name), "0"), 10, 31)
	if err != nil {
		r.Fail(hint.Invalidf("%s must be a whole number, not %.40q", name, r.Query(name)))
	}
	return int(n)
}

// IsRefetch reports whether the answer is to patch a page that is open, which keeps what its Merge regions hold.
func (r *Request) IsRefetch() bool { return r.Header.Get("Reeve-Refetch") != "" }

// Preference returns what the browser's scripts last chose for a name.
func (r *Request) Preference(name string) string {
	if c, err := r.Cookie("reeve-" + name); err == nil {
		return c.Value
	}
	return ""
}

// May reports whether the caller has a scope.
func May(ctx context.Context, scope access.Scope) bool { return access.From(ctx).Need(scope) == nil }

// A Visit is what the layout shows beside the page.
type Visit struct {
	// Position is that of the latest event before the page was read.
	Position int64
	Caller   string
	alerts   alerts
}

// Serve answers a request for the route.
func (route Route) Serve(node *op.Node, w http.ResponseWriter, from *http.Request) error {
	r := &Request{Request: from, node: node}
	feed := Read(r, op.FollowAllEvents(), op.FollowAllInput{AcrossFilter: op.AcrossFilter{EventFilter: op.EventFilter{Tail: new(0)}}})
	page := route.Show(r)
	body := page.Body
	if !page.fragment {
		body = Document(page, Visit{feed.After, access.From(r.Context()).Name, readAlerts(r)})
	}
	switch {
	case r.err != nil:
		return r.err
	case page.goTo != "":
		http.Redirect(w, from, page.goTo, http.StatusSeeOther)
		return nil
	}
	return Write(w, from, http.StatusOK, body)
}

type themeKey struct{}

// Write sends HTML whole, or not at all.
func Write(w http.ResponseWriter, r *http.Request, status int, body templ.Component) error {
	var page bytes.Buffer
	theme := (&Request{Request: r}).Preference("theme")
	if err := body.Render(context.WithValue(r.Context(), themeKey{}, theme), &page); err != nil {
		return err
	}
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
	return assets.Send(w, r, status, "text/html; charset=utf-8", page.Bytes())
}
