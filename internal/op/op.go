// Package op defines what Reeve can be asked to do. Each operation is a typed
// input, a typed output and one function. Its route, OpenAPI entry, command and
// MCP tool are all derived from that, and whichever is used, Call checks the
// caller's scope and keeps the audit log.
package op

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"

	"reeve/internal/agent/desk"
	"reeve/internal/agent/external"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/guard/sandbox"
	"reeve/internal/guard/secret"
	"reeve/internal/platform/config"
	"reeve/internal/platform/store"
	"reeve/internal/work/console"
	"reeve/internal/work/service"
	"reeve/internal/work/worker"
)

// A Node is what operations work on.
type Node struct {
	Home  config.Home
	Store *store.Store
	// Settings returns the settings for a repository or folder.
	Settings func(root string, trusts func(config.Offer) bool) (config.Settings, error)
	// Environ is the process's environment, and Getenv reads it.
	Environ []string
	Getenv  func(string) string
	Log     *slog.Logger

	// Within, if set, finds the Within of a caller that is this process.
	Within func() []string

	// Remote, if set, has a server carry out every operation. It fills the Out
	// that out points to. Such a node has no Store.
	Remote func(ctx context.Context, s Spec, in, out any) error

	// Tools, if set, returns the operations as the tools of an agent.
	Tools func(access.Caller) []desk.Tool

	// Connect, if set, is given the settings at each of a server's sweeps, to keep their channels connected.
	Connect func(config.Settings)

	// Furnish has what fills in, for each tenant's node, the fields that a surface sets.
	Furnish []func(*Node)

	// URL is where people reach this process, if it is a server.
	URL string

	// Role is what this process is for, if it is a server or a worker.
	Role Role

	// Console runs people's commands in the checkouts of tasks, and serves their previews.
	Console console.Console

	homeSeen atomic.Int64
	tenancy
	hall      desk.Hall
	services  service.Pool
	drafts    session.Drafts
	pool      atomic.Pointer[worker.Pool]
	kept      external.Pool
	probes    sandbox.Prober
	maskers   secret.Maskers
	vaultOnce sync.Once
	openVault *secret.Vault
}

// A Spec describes an operation to the surfaces.
type Spec struct {
	// Name is a noun and a verb: "session list".
	Name    string
	Summary string
	// Route is a method and a path, such as "GET /v1/sessions/{id}". A word in
	// braces names a field of the input. An operation with no route can only be
	// carried out on the home directly.
	Route string
	Scope access.Scope
	// Status is the HTTP status of success, if that is not 200.
	Status int
}

// Changes reports whether the operation may change anything.
func (s Spec) Changes() bool { return !strings.HasPrefix(s.Route, http.MethodGet+" ") }

// An Op is one operation. Its types only check its callers: the compiler copies
// generic code for each of some hundreds of operations, so the work is in untyped.
type Op[In, Out any] struct{ *untyped }

type untyped struct {
	Spec
	in, out reflect.Type
	// do takes pointers to an input and an output.
	do func(n *Node, ctx context.Context, in, out any) error
}

//go:noinline
func define[In, Out any](do func(*Node, context.Context, In) (Out, error), s Spec) Op[In, Out] {
	return Op[In, Out]{&untyped{s, reflect.TypeFor[In](), reflect.TypeFor[Out](), func(n *Node, ctx context.Context, in, out any) (err error) {
		*out.(*Out), err = do(n, ctx, *in.(*In))
		return err
	}}}
}

// An Operation is an Op of any types, for the surfaces that offer them all.
type Operation interface {
	Describe() Spec
	// Types returns those of the input and the output.
	Types() (in, out reflect.Type)
	// Invoke is Call, for a pointer to an input.
	Invoke(ctx context.Context, n *Node, in any) (any, error)
}

// Describe implements Operation.
func (o *untyped) Describe() Spec { return o.Spec }

// Types implements Operation.
func (o *untyped) Types() (in, out reflect.Type) { return o.in, o.out }

// Invoke implements Operation.
func (o *untyped) Invoke(ctx context.Context, n *Node, in any) (any, error) {
	// An agent's input is narrowed in place, which the caller's must not be.
	own, out := reflect.New(o.in), reflect.New(o.out)
	own.Elem().Set(reflect.ValueOf(in).Elem())
	err := o.call(ctx, n, own.Interface(), out.Interface())
	return out.Elem().Interface(), err
}

// A Document is an output that is written as it is made, whatever its size.
type Document struct {
	MediaType string
	Write     func(io.Writer) error
}

// A Feed is an output that goes on for as long as it is followed. It may share
// its route with a list, and is then what a client gets by asking for a stream.
type Feed struct {
	// Stream is whose events these are, which decides what their cursor is.
	Stream string
	// After is the cursor that the feed starts after.
	After int64
	// Follow hands over each event, until ctx ends or handle fails. One whose Seq
	// is 0 is a passing signal, such as a piece of an answer.
	Follow func(ctx context.Context, handle store.Handler) error
}
