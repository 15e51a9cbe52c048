// Package api serves every operation over HTTP, and has no code for any one of
// them. Nothing is done for a request until its host, its origin, its token and
// that token's scope have been checked; whatever fails is an RFC 9457 problem.
package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"reeve/internal/guard/access"
	"reeve/internal/op"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// Options describe a server.
type Options struct {
	// Token is the server's own, which has every scope.
	Token string
	// Host is the name or address that the server listens on. Empty is all of them.
	Host string
	// Public, if set, is where a proxy offers the server.
	Public *url.URL
	// Version is Reeve's, for the OpenAPI document.
	Version string
	// Middleware wraps every request, the first outermost. Once the handler that
	// it wraps has returned, the request that it passed on has its Pattern.
	Middleware []func(http.Handler) http.Handler
	// Explain, if set, tells a browser that asked for a page why it gets none.
	Explain func(w http.ResponseWriter, r *http.Request, p Problem, signInAt string)
	// Choose, if set, asks a person who is signing in which of their tenants they mean.
	Choose func(w http.ResponseWriter, r *http.Request, tenants []string, next string) error
}

// A Server is the HTTP view of a node.
type Server struct {
	node    *op.Node
	options Options
	door    access.Door
	mux     *http.ServeMux
	handler http.Handler
	// probesOnly is set for a worker.
	probesOnly bool

	rates, failures limiters
	bodies          *semaphore.Weighted
	streams         streams
	draining        atomic.Bool
}

// New returns a server of those operations that have a route.
func New(node *op.Node, operations []op.Operation, options Options) *Server {
	s, routes := NewProbes(node, options), routesOf(operations)
	s.probesOnly = false
	for _, rt := range routes {
		s.Open(rt.pattern, func(w http.ResponseWriter, r *http.Request) error { return s.carryOut(rt, w, r) })
	}
	document := sync.OnceValue(func() any { return describe(routes, options.Version) })
	s.Guarded("GET /v1/openapi.json", access.Any, func(w http.ResponseWriter, _ *http.Request) error {
		return writeJSON(w, http.StatusOK, mediaJSON, document())
	})
	s.Open("GET /signin", s.signIn)
	s.Open("GET "+PathOIDC, s.beginOIDC)
	s.Open("GET "+pathCallback, s.finishOIDC)
	return s
}

// NewProbes returns a server that only says whether its node is alive and ready.
func NewProbes(node *op.Node, options Options) *Server {
	s := &Server{
		node: node, options: options, door: access.Door{Store: node.Store, Own: options.Token},
		mux: http.NewServeMux(), bodies: semaphore.NewWeighted(maxBodiesHeld), probesOnly: true,
	}
	s.Open("GET /healthz", alive)
	s.Open("GET /readyz", s.ready)
	s.Guarded(anyRoute, access.Any, s.noRoute)
	s.handler = http.HandlerFunc(s.dispatch)
	for _, wrap := range slices.Backward(options.Middleware) {
		s.handler = wrap(s.handler)
	}
	return s
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.handler.ServeHTTP(w, r) }

// Drain makes the server say that it is not ready. It goes on answering.
func (s *Server) Drain() { s.draining.Store(true) }

// EndStreams refuses new streams, and ends the others in a moment.
func (s *Server) EndStreams() { s.streams.close() }

// An Endpoint answers a request, or returns why it can't.
type Endpoint func(http.ResponseWriter, *http.Request) error

// Open adds a route that needs no token, or asks for one itself.
func (s *Server) Open(pattern string, answer Endpoint) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.respond(w, r, answer) })
}

// Guarded adds a route for known callers who have a scope.
func (s *Server) Guarded(pattern string, scope access.Scope, answer Endpoint) {
	s.Open(pattern, func(w http.ResponseWriter, r *http.Request) error {
		ctx, err := s.admit(w, r, scope)
		if err != nil {
			return err
		}
		return answer(w, r.WithContext(ctx))
	})
}

// Mount has a handler answer known callers at a path. It checks their scopes itself.
func (s *Server) Mount(path string, handler http.Handler) {
	for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
		s.Guarded(method+" "+path, access.Any, func(w http.ResponseWriter, r *http.Request) error {
			release, err := s.holdBody(w, r, false)
			if err == nil {
				defer release()
				handler.ServeHTTP(w, r)
			}
			return err
		})
	}
}

func (s *Server) dispatch(w http.ResponseWriter, r *http.Request) {
	// The mux would answer these itself, with a redirect or a bare status.
	if p := r.URL.EscapedPath(); !strings.HasPrefix(p, "/") || path.Clean(p) != p {
		s.respond(w, r, func(http.ResponseWriter, *http.Request) error { return noSuchPath(r) })
		return
	}
	s.mux.ServeHTTP(w, r)
}

// respond does what every request has in common.
func (s *Server) respond(w http.ResponseWriter, r *http.Request, answer Endpoint) {
	out, began := newResponse(w), time.Now()
	if r.ContentLength != 0 {
		_ = out.control.SetReadDeadline(began.Add(bodyTimeout))
	}
	err := s.checkSource(r)
	if err == nil {
		err = s.recovering(out, r, answer)
	}
	cutShort := err != nil && out.status != 0
	if err != nil && !cutShort {
		s.refuse(out, r, err)
	}
	s.log(r, out, time.Since(began), err)
	if cutShort {
		// Breaking the connection is the only way left to say that the body is not whole.
		panic(http.ErrAbortHandler)
	}
}

func (s *Server) recovering(w http.ResponseWriter, r *http.Request, answer Endpoint) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.node.Log.Error("panic", "route", r.Pattern, "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
			err = hint.With(errors.New("the server hit a bug"), "Its log says where.")
		}
	}()
	return answer(w, r)
}

// settings returns the server's, as they are at this moment.
func (s *Server) settings() config.Server {
	settings, err := s.node.Settings("", func(config.Offer) bool { return false })
	if err != nil {
		return config.Merge().Server
	}
	return settings.Server
}

// Health is the answer of a server that is alive, or ready.
type Health struct {
	Status string `json:"status"`
}

func alive(w http.ResponseWriter, _ *http.Request) error {
	return writeJSON(w, http.StatusOK, mediaJSON, Health{"ok"})
}

func (s *Server) ready(w http.ResponseWriter, r *http.Request) error {
	if s.draining.Load() {
		return errStopping()
	}
	if _, err := s.node.Store.Read(r.Context()).Head(store.AllStreams); err != nil {
		// Anyone may ask, so the cause is for the log alone.
		s.node.Log.Error("the database does not answer", "error", err)
		return hint.Unavailable.Mark(errors.New("the database does not answer"))
	}
	return alive(w, r)
}

func errStopping() error { return hint.Unavailable.Mark(errors.New("the server is stopping")) }

// carryOut answers a request for an operation.
func (s *Server) carryOut(rt *route, w http.ResponseWriter, r *http.Request) error {
	o := rt.choose(r)
	ctx, err := s.admit(w, r, o.Scope)
	if err != nil {
		return err
	}
	out, err := s.invoke(ctx, rt, o, w, r)
	if err != nil {
		return err
	}
	switch out := out.(type) {
	case op.Feed:
		return s.Stream(w, r.WithContext(ctx), out)
	case op.Document:
		return writeDocument(w, out)
	}
	return writeJSON(w, o.status(), mediaJSON, WithoutNulls(out))
}

func (s *Server) invoke(ctx context.Context, rt *route, o *operation, w http.ResponseWriter, r *http.Request) (any, error) {
	release, err := s.holdBody(w, r, o.has(InBody))
	if err != nil {
		return nil, err
	}
	defer release()
	in, err := rt.read(o, r)
	if err != nil {
		return nil, err
	}
	return o.Invoke(ctx, NodeOf(ctx), in)
}
