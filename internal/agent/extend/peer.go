package extend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// maxStarts is how often in a row a server may fail to start before it is given up.
const maxStarts = 3

var (
	errGivenUp = errors.New("it has failed to start, and is not tried again in this run")
	errSilent  = errors.New("it did not answer")
)

// A peer is one server, and the connection to it if there is one.
type peer struct {
	Server
	Options
	// label is the server's name in rules and in the names of its tools.
	label string
	withholder
	// listing is nil while nothing is known. changed is set once the server says that it is stale.
	listing atomic.Pointer[Listing]
	changed atomic.Bool
	// caller is the call under way, to which the server's questions go.
	caller atomic.Pointer[caller]

	mu      sync.Mutex // held while the connection is used or changed
	session *mcp.ClientSession
	link    link
	// ended is closed once the session is over.
	ended chan struct{}
	// planning is set if its sandbox was made for a plan, and so is read-only.
	planning bool
	failed   int // starts, in a row
}

// A link carries a connection.
type link interface {
	mcp.Transport
	// lastWords is what the server printed that was not a message.
	lastWords() string
	// cut ends the link, and every wait on it.
	cut()
}

func newPeer(s Server, o Options, label string) *peer {
	p := &peer{Server: s, Options: o, label: label}
	p.learn(s.withheld()...)
	if s.Unusable == nil {
		p.listing.Store(o.Listings.Of(s.listedAs()))
	}
	return p
}

func (p *peer) running() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.alive()
}

func (p *peer) alive() bool {
	select {
	case <-p.ended:
		return false
	default:
		return p.session != nil
	}
}

// refresh lists what the server offers afresh, which also finds one that has died.
func (p *peer) refresh(ctx context.Context, g Gate) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.alive() && p.bounded(ctx, g, p.list) == nil {
		return nil
	}
	return p.restart(ctx, g)
}

// ready starts the server, unless it runs within the bounds that now hold.
func (p *peer) ready(ctx context.Context, g Gate) error {
	if p.alive() && p.planning == (p.confined() && g.planning(ctx)) {
		return nil
	}
	return p.restart(ctx, g)
}

func (p *peer) confined() bool { return p.Command != "" && p.Confine != nil && !p.Defined.Unconfined }

func (p *peer) restart(ctx context.Context, g Gate) error {
	if p.disconnect(); p.failed >= maxStarts {
		return errGivenUp
	}
	err := p.start(ctx, g)
	if err == nil {
		p.failed = 0
		return nil
	}
	p.disconnect()
	if p.link != nil && p.link.lastWords() != "" {
		err = fmt.Errorf("%w; it printed: %s", err, p.link.lastWords())
	}
	switch {
	case errors.Is(err, errSilent):
		// To wait for it again would hold up every prompt.
		p.failed = maxStarts
	case ctx.Err() == nil && !errors.Is(err, ErrSignIn):
		p.failed++
	}
	return err
}

// within ends a context after a time, which does not count while a person decides.
func within(ctx context.Context, g Gate, limit time.Duration) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	start, before := time.Now(), g.paused()
	var timing sync.WaitGroup
	timing.Go(func() {
		for left := limit; left > 0; left = limit - time.Since(start) + g.paused() - before {
			select {
			case <-ctx.Done():
				return
			case <-time.After(max(left, 50*time.Millisecond)):
			}
		}
		cancel(fmt.Errorf("%w in %v", errSilent, limit))
	})
	return ctx, func() {
		cancel(nil)
		timing.Wait()
	}
}

// bounded cuts the link if do takes too long, as nothing less ends every wait.
func (p *peer) bounded(ctx context.Context, g Gate, do func(context.Context) error) error {
	ctx, stop := within(ctx, g, p.StartTime)
	defer stop()
	defer context.AfterFunc(ctx, p.link.cut)()
	if err := do(ctx); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

func (p *peer) start(ctx context.Context, g Gate) error {
	switch {
	case p.Unusable != nil:
		return p.Unusable
	case p.Command != "":
		p.link, p.planning = newProcess(p), p.confined() && g.planning(ctx)
	case p.URL != "":
		p.link = newEndpoint(p.Server, p.Logins.bearer(p))
	default:
		return errors.New("Reeve reaches servers only on stdio and by streamable HTTP") //nolint:staticcheck // It is a name.
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "reeve", Version: cmp.Or(p.Version, "(devel)")}, &mcp.ClientOptions{
		Capabilities: &mcp.ClientCapabilities{
			Elicitation: &mcp.ElicitationCapabilities{Form: &mcp.FormElicitationCapabilities{}, URL: &mcp.URLElicitationCapabilities{}},
		},
		ElicitationHandler:       p.elicit,
		ToolListChangedHandler:   func(context.Context, *mcp.ToolListChangedRequest) { p.changed.Store(true) },
		PromptListChangedHandler: func(context.Context, *mcp.PromptListChangedRequest) { p.changed.Store(true) },
	})
	client.AddReceivingMiddleware(surviving)
	client.AddSendingMiddleware(surviving)
	return p.bounded(ctx, g, func(ctx context.Context) error {
		session, err := client.Connect(ctx, p.link, nil)
		if err != nil {
			return err
		}
		ended := make(chan struct{})
		p.session, p.ended = session, ended
		go func() {
			defer close(ended)
			_ = session.Wait() // Whatever ended it, the next use starts another.
		}()
		return p.list(ctx)
	})
}

// surviving fails one exchange where the SDK would end the process: it trusts a server's
// messages to have their parts, such as the parameters of a question.
func surviving(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, r mcp.Request) (result mcp.Result, err error) {
		defer func() {
			if cause := recover(); cause != nil {
				result, err = nil, fmt.Errorf("a message of %.60q can't be read: %v", method, cause)
			}
		}()
		return next(ctx, method, r)
	}
}

// use sends a running server one request, within the time for a call. What may have
// reached the server is never sent again.
func (p *peer) use(ctx context.Context, g Gate, callID string, request func(context.Context) error) error {
	send := func() error {
		ctx, stop := within(ctx, g, cmp.Or(p.Defined.Timeout, p.CallTime))
		defer stop()
		defer p.attend(ctx, g, callID)()
		if err := request(ctx); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		return nil
	}
	err := send()
	// A server that has forgotten the session has done nothing.
	if errors.Is(err, mcp.ErrSessionMissing) {
		if err = p.restart(ctx, g); err == nil {
			err = send()
		}
	}
	if _, answered := errors.AsType[*jsonrpc.Error](err); err != nil && !answered && ctx.Err() == nil {
		if p.disconnect(); p.link.lastWords() != "" {
			err = fmt.Errorf("%w; it printed: %s", err, p.link.lastWords())
		}
	}
	return err
}

func (p *peer) disconnect() {
	if p.link != nil {
		p.link.cut()
	}
	if p.session != nil {
		_ = p.session.Close() // The link is cut, so there is nothing left to fail.
		<-p.ended
	}
	p.session = nil
}

func (p *peer) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.disconnect()
}
