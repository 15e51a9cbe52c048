package forge

import (
	"crypto/sha256"
	"net/http"
	"reflect"
	"sync"
	"time"
)

const (
	// maxKept and maxKeptBytes bound the answers that are kept for their ETags.
	maxKept      = 1024
	maxKeptBytes = 2 << 20
)

// A Client reaches services, and remembers their ETags and rate limits. Its zero
// value is ready, and it is safe for concurrent use.
type Client struct {
	// Transport is http.DefaultTransport if nil, and Now is time.Now.
	Transport http.RoundTripper
	Now       func() time.Time

	mu        sync.Mutex
	kept      map[question]*answer
	keptBytes int
	uses      uint64
	limited   map[digest]time.Time
}

// A digest stands for a token and an address, so that no map holds the token.
type digest [sha256.Size]byte

// A question is a GET. Only the fields that were read of its answer are kept, so their type is part of it.
type question struct {
	digest
	shape reflect.Type
}

type answer struct {
	etag, next string
	body       []byte
	used       uint64
}

func (c *Client) now() time.Time {
	if c.Now != nil {
		return c.Now()
	}
	return time.Now()
}

func (c *Client) recall(q question) answer {
	c.mu.Lock()
	defer c.mu.Unlock()
	a := c.kept[q]
	if a == nil {
		return answer{}
	}
	c.uses++
	a.used = c.uses
	return *a
}

// keep replaces what is known of a question, and drops the least recently used to make room.
func (c *Client) keep(q question, a answer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forget(q)
	if a.etag == "" || a.size() > maxKeptBytes/4 {
		return
	}
	for len(c.kept) >= maxKept || c.keptBytes+a.size() > maxKeptBytes {
		oldest, used := q, c.uses+1
		for other, b := range c.kept {
			if b.used < used {
				oldest, used = other, b.used
			}
		}
		c.forget(oldest)
	}
	if c.kept == nil {
		c.kept = map[question]*answer{}
	}
	c.uses++
	a.used = c.uses
	c.kept[q] = &a
	c.keptBytes += a.size()
}

func (c *Client) forget(q question) {
	if a := c.kept[q]; a != nil {
		c.keptBytes -= a.size()
		delete(c.kept, q)
	}
}

func (a answer) size() int { return len(a.etag) + len(a.next) + len(a.body) }

// wait returns how long an account must still send nothing.
func (c *Client) wait(account digest) time.Duration {
	now := c.now()
	c.mu.Lock()
	defer c.mu.Unlock()
	return max(0, c.limited[account].Sub(now))
}

func (c *Client) limit(account digest, wait time.Duration) {
	now := c.now()
	c.mu.Lock()
	defer c.mu.Unlock()
	for other, until := range c.limited {
		if until.Before(now) {
			delete(c.limited, other)
		}
	}
	if c.limited == nil {
		c.limited = map[digest]time.Time{}
	}
	if until := now.Add(wait); until.After(c.limited[account]) {
		c.limited[account] = until
	}
}
