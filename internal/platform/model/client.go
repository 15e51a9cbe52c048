package model

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
)

// A Client calls a model, and its fallbacks when that fails. It is safe for
// concurrent use.
type Client struct {
	chain   []*link
	current atomic.Int64
}

// NewClient returns a client for a model and its fallbacks, in that order.
func NewClient(main Endpoint, fallbacks ...Endpoint) *Client {
	c := &Client{chain: []*link{{Endpoint: main}}}
	for _, e := range fallbacks {
		c.chain = append(c.chain, &link{Endpoint: e})
	}
	return c
}

// Name is the PROVIDER/MODEL in use.
func (c *Client) Name() string { return c.chain[c.current.Load()].Name }

// Window is the number of tokens that the model in use takes as input, with
// room left for its answer. It is 0 if that is unknown.
func (c *Client) Window() int { return c.chain[c.current.Load()].inputWindow() }

// SeesImages reports whether the model in use takes images, as far as that is known.
func (c *Client) SeesImages() bool {
	l := c.chain[c.current.Load()]
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.Images && !l.blind
}

// Unpriced lists the models, fallbacks too, whose price is unknown.
func (c *Client) Unpriced() []string {
	var names []string
	for _, e := range c.chain {
		if e.Price == nil {
			names = append(names, e.Name)
		}
	}
	return names
}

// Complete returns a model's finished answer to req. When a model has had its
// tries the next is asked, and it stays in use until it fails in its turn.
//
// Three errors end the call at once: the context's cause, an error from
// observer, and one that matches ErrContextTooLong.
func (c *Client) Complete(ctx context.Context, req Request, observer Observer) (Response, error) {
	call := completion{observer: observer}
	first := c.current.Load()
	var failures error
	for i := range int64(len(c.chain)) {
		at := (first + i) % int64(len(c.chain))
		c.current.Store(at)
		response, err := call.ask(ctx, c.chain[at], req)
		spent, ok := errors.AsType[exhausted](err)
		switch {
		case !ok:
			if ctx.Err() != nil && err != nil {
				c.current.Store(first)
			}
			return response, err
		case failures == nil:
			failures = spent.error
		default:
			failures = fmt.Errorf("%w; then %w", failures, spent.error)
		}
	}
	c.current.Store(first)
	return Response{}, failures
}

// exhausted marks a failure that another model may not share.
type exhausted struct{ error }
