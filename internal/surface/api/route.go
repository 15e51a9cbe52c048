package api

import (
	"cmp"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
)

// A Place is the part of a request that carries a field.
type Place string

// The places.
const (
	InPath  Place = "path"
	InQuery Place = "query"
	// InJSON is a member of the body, and InBody all of it.
	InJSON Place = "json"
	InBody Place = "body"
)

// A Param is a field of an operation's input, and where a request carries it.
type Param struct {
	op.Field
	Place Place
}

// Params lays an input out over a request. A server and its clients agree by
// both using it.
func Params(s op.Spec, input reflect.Type) (params []Param) {
	isBody := func(f op.Field) bool { return f.Type == reflect.TypeFor[io.Reader]() }
	fields, rest := op.Fields(input), InJSON
	method, path, _ := strings.Cut(s.Route, " ")
	if method == http.MethodGet || method == http.MethodDelete || slices.ContainsFunc(fields, isBody) {
		rest = InQuery
	}
	for _, f := range fields {
		switch {
		case isBody(f):
			params = append(params, Param{f, InBody})
		case strings.Contains(path, "{"+f.Name+"}"):
			params = append(params, Param{f, InPath})
		default:
			params = append(params, Param{f, rest})
		}
	}
	return params
}

type operation struct {
	op.Operation
	op.Spec
	in, out reflect.Type
	// params are laid out at the first request, since most routes never get one.
	params func() []Param
}

func (o *operation) status() int { return cmp.Or(o.Status, http.StatusOK) }

func (o *operation) has(place Place) bool {
	return slices.ContainsFunc(o.params(), func(p Param) bool { return p.Place == place })
}

// A route has a plain operation, a feed, or one of each.
type route struct {
	pattern     string
	plain, feed *operation
}

func routesOf(operations []op.Operation) (routes []*route) {
	for _, given := range operations {
		o := &operation{Operation: given, Spec: given.Describe()}
		if o.Route == "" {
			continue
		}
		o.in, o.out = given.Types()
		o.params = sync.OnceValue(func() []Param { return Params(o.Spec, o.in) })
		i := slices.IndexFunc(routes, func(rt *route) bool { return rt.pattern == o.Route })
		if i < 0 {
			i, routes = len(routes), append(routes, &route{pattern: o.Route})
		}
		slot := &routes[i].plain
		if o.out == reflect.TypeFor[op.Feed]() {
			slot = &routes[i].feed
		}
		if *slot != nil {
			panic("two operations have the route " + o.Route)
		}
		*slot = o
	}
	return routes
}

func (rt *route) choose(r *http.Request) *operation {
	if strings.Contains(strings.ToLower(strings.Join(r.Header.Values("Accept"), ",")), MediaStream) {
		return cmp.Or(rt.feed, rt.plain)
	}
	return cmp.Or(rt.plain, rt.feed)
}

// params lists those of the route's operations, each name once.
func (rt *route) params() []Param {
	if rt.plain == nil || rt.feed == nil {
		return cmp.Or(rt.plain, rt.feed).params()
	}
	all := slices.Clone(rt.plain.params())
	for _, p := range rt.feed.params() {
		if !slices.ContainsFunc(all, func(q Param) bool { return q.Name == p.Name }) {
			all = append(all, p)
		}
	}
	return all
}

// anyRoute is the pattern of a request that has no other.
const anyRoute = "/"

func (s *Server) noRoute(w http.ResponseWriter, r *http.Request) error {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if _, pattern := s.mux.Handler(&http.Request{Method: method, URL: r.URL, Host: r.Host}); pattern != anyRoute {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 && s.probesOnly {
		return hint.With(hint.NotFound.Refusef("this is a worker, which has only /healthz, /readyz and /metrics"), "Ask a `reeve serve`.")
	} else if len(allowed) == 0 {
		return noSuchPath(r)
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return hint.With(wrongMethod.Refusef("%.200q does not take %.20s", r.URL.Path, r.Method), "It takes %s.", strings.Join(allowed, ", "))
}

func noSuchPath(r *http.Request) error {
	return hint.With(hint.NotFound.Refusef("there is no route %.200q", r.URL.Path), "GET /v1/openapi.json lists them.")
}
