// Package chat lets paired people use Reeve from a chat service. It keeps one connection to
// each channel among all processes, and turns what is said there into operations. Anyone
// else is ignored, and a delivery that is repeated does nothing twice.
package chat

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"reeve/internal/op"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/webhook"
	"reeve/internal/surface/api"
	"reeve/internal/work/channel"
	"reeve/internal/work/messenger"
	"reeve/internal/work/outbox"
)

const (
	// The wait between connections doubles. The longest keeps within Discord's 1,000 sign-ins a day.
	firstWait, longestWait = 250 * time.Millisecond, 2 * time.Minute
	// steady is how long a connection must last for the wait to start over.
	steady = time.Minute
	// standBy is how often a server looks whether another has let go of a channel.
	standBy = 2 * time.Second
)

// A switchboard has a goroutine for each channel that needs a connection, and no other.
type switchboard struct {
	node  *op.Node
	mu    sync.Mutex
	lines map[wiring]context.CancelFunc
	all   *sync.WaitGroup
	// delivering keeps a delivery from overtaking the one that it repeats.
	delivering sync.Mutex
}

// wiring is all that a connection depends on. Any other setting is read for each message.
type wiring struct{ name, kind, baseURL, token, appToken string }

// Mount has a server take its channels' deliveries, and keep them connected until stop is called.
func Mount(ctx context.Context, server *api.Server, n *op.Node) (stop func()) {
	// People can still answer the turns that are draining.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var all sync.WaitGroup
	var boards sync.Map // by tenant
	furnish := func(n *op.Node) {
		s := &switchboard{node: n, lines: map[wiring]context.CancelFunc{}, all: &all}
		n.Connect = func(settings config.Settings) { s.follow(n.Context(ctx), settings) }
		boards.Store(n.TenantName(), s)
	}
	furnish(n)
	n.Furnish = append(n.Furnish, furnish)
	server.Webhook("channels", http.StatusAccepted, func(n *op.Node, ctx context.Context, d op.Delivery) (op.Received, error) {
		s, _ := boards.Load(n.TenantName())
		return s.(*switchboard).receive(ctx, d)
	})
	return func() {
		cancel()
		all.Wait()
	}
}

func (s *switchboard) follow(ctx context.Context, settings config.Settings) {
	s.mu.Lock()
	defer s.mu.Unlock()
	wanted := map[wiring]bool{}
	for name := range settings.Channels {
		c, _ := channel.Of(settings, name)
		w := wiring{name, c.Kind, c.BaseURL, c.TokenEnv, c.AppTokenEnv}
		if wanted[w] = true; c.Connects() && s.lines[w] == nil {
			ctx, cancel := context.WithCancel(ctx)
			s.lines[w] = cancel
			s.all.Go(func() { s.hold(ctx, c) })
		}
	}
	for w, cancel := range s.lines {
		if !wanted[w] {
			cancel()
			delete(s.lines, w)
		}
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// hold keeps a channel connected, from as soon as no other process does.
func (s *switchboard) hold(ctx context.Context, c channel.Channel) {
	lease, err := s.node.Store.Acquire(ctx, c.Lease())
	for ; err != nil; lease, err = s.node.Store.Acquire(ctx, c.Lease()) {
		if pause(ctx, standBy); ctx.Err() != nil {
			return
		}
	}
	defer lease.Release(ctx)
	for wait := firstWait; ctx.Err() == nil; wait = min(2*wait, longestWait) {
		began := time.Now()
		problem, asked := s.connect(ctx, c.Name)
		if ctx.Err() == nil {
			s.node.Log.Warn("a channel is not connected, and will be tried again", "channel", c.Name, "error", problem)
		}
		if time.Since(began) > steady {
			wait = firstWait
		}
		pause(ctx, max(asked, wait+rand.N(wait/4)))
	}
}

// connect returns why the connection has ended, masked, and how long the service has asked to be left alone.
func (s *switchboard) connect(ctx context.Context, name string) (problem string, wait time.Duration) {
	l, err := s.node.OpenLine(ctx, name)
	listener, ok := l.Client.(messenger.Listener)
	if err != nil || !ok {
		return cmp.Or(err, errors.New("its kind has changed")).Error(), 0
	}
	change := func(how func(*channel.State)) error {
		return l.Store.Write(ctx, func(tx *store.Tx) error { return cmp.Or(ctx.Err(), l.Change(tx, how)) })
	}
	ear := messenger.Ear{
		Keep: func(resume string) error { return change(func(state *channel.State) { state.Resume = resume }) },
		Up: func() error {
			s.node.Log.Info("a channel is connected", "channel", name)
			return change(func(state *channel.State) { state.Up, state.Problem = true, "" })
		},
		Hear: func(ctx context.Context, in messenger.Input) (bool, error) {
			now, err := s.node.OpenLine(ctx, name)
			if err != nil || now.Kind != l.Kind {
				return false, err
			}
			status, err := hear(ctx, s.node, now, in)
			return status != ignored, err
		},
	}
	if err = cmp.Or(l.Unfit, change(func(state *channel.State) { state.Up, ear.Resume = false, state.Resume })); err == nil {
		err = listener.Listen(ctx, ear)
	}
	problem = "it can't be recorded why"
	_ = l.Store.Write(ctx, func(tx *store.Tx) error { // The log has it in any case.
		problem = tx.Mask(hint.Lines(err))
		return cmp.Or(ctx.Err(), l.Change(tx, func(state *channel.State) { state.Up, state.Problem = false, problem }))
	})
	if refusal, ok := errors.AsType[*outbox.Refusal](err); ok {
		wait = refusal.Wait
	}
	return problem, wait
}

func (s *switchboard) receive(ctx context.Context, d op.Delivery) (op.Received, error) {
	l, err := s.node.OpenLine(ctx, d.Name)
	if err != nil || l.Unfit != nil {
		return op.Received{}, webhook.ErrUnsigned()
	}
	in, err := messenger.Receive(l.Client, d.Header, d.Body)
	if err != nil {
		return op.Received{}, err
	}
	s.delivering.Lock()
	defer s.delivering.Unlock()
	status, err := hear(ctx, s.node, l, in)
	return op.Received{Status: status}, err
}
