package store

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"
)

const (
	// maxNotice is how many bytes PostgreSQL lets one notice have, less some room.
	maxNotice = 7900
	// Notices are sent at most once in noticeEvery, and at most maxUnsent bytes of signals wait for that.
	noticeEvery, maxUnsent = 10 * time.Millisecond, 1 << 20
)

// A piece of news says that a tenant's feed has come as far as a position, and may bring a signal from there.
type news struct {
	Tenant   string `json:"t"`
	Position int64  `json:"p"`
	Signal   *Event `json:"s,omitempty"`
}

// An outbox gathers the news for the other nodes. It is sent after the commit, and not in it,
// since PostgreSQL lets only one transaction that notifies commit at a time.
type outbox struct {
	mu    sync.Mutex
	lines []string
	size  int
	// latest is the position of each tenant's last event from this node.
	latest  map[string]int64
	sending bool
	// sender is held while news is on its way, which keeps it in order.
	sender sync.Mutex
}

func (c *cluster) channel() string { return fmt.Sprintf("reeve_%x", uint64(c.lockKey("channel"))) }

func (c *cluster) announce(tenant string, position int64) {
	c.outbox.add(c, news{Tenant: tenant, Position: position})
}

func (c *cluster) signal(f *feed, e Event, payload Payload) {
	f.mu.Lock()
	position := f.position
	f.mu.Unlock()
	if e.Data, _ = encode(payload); len(e.Data) > 0 {
		c.outbox.add(c, news{f.read.tenant, position, &e})
	}
}

func (o *outbox) add(c *cluster, n news) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.latest == nil {
		o.latest = map[string]int64{}
	}
	n.Position = max(n.Position, o.latest[n.Tenant])
	o.latest[n.Tenant] = n.Position
	line, err := json.Marshal(n)
	if err != nil || len(line) > maxNotice-len(c.id)-1 || o.size > maxUnsent || c.ctx.Err() != nil {
		return
	}
	if o.lines, o.size = append(o.lines, string(line)), o.size+len(line); !o.sending {
		o.sending = true
		c.workers.Go(func() {
			for o.flush(c) {
				time.Sleep(noticeEvery)
			}
		})
	}
}

// flush sends what waits, and reports whether anything did. What can't be sent is found by polling, or was only a signal.
func (o *outbox) flush(c *cluster) bool {
	o.sender.Lock()
	defer o.sender.Unlock()
	o.mu.Lock()
	lines := o.lines
	o.lines, o.size, o.sending = nil, 0, len(lines) > 0
	o.mu.Unlock()
	var notices []string
	for _, line := range lines {
		if last := len(notices) - 1; last < 0 || len(notices[last])+1+len(line) > maxNotice {
			notices = append(notices, c.id)
		}
		notices[len(notices)-1] += "\n" + line
	}
	if len(notices) > 0 {
		ctx, cancel := context.WithTimeout(c.ctx, time.Second)
		defer cancel()
		_, _ = c.reader.ExecContext(ctx, `SELECT pg_notify($1, notice) FROM set_config('synchronous_commit', 'off', TRUE), unnest($2::text[]) notice`, c.channel(), notices)
	}
	return len(lines) > 0
}

// hear passes another node's news on, but keeps no renewal waiting for a feed.
func (c *cluster) hear(notice string) {
	from, lines, _ := strings.Cut(notice, "\n")
	if from == c.id {
		return
	}
	for line := range strings.Lines(lines) {
		var n news
		if json.Unmarshal([]byte(line), &n) == nil {
			select {
			case c.heard <- n:
			default:
			}
		}
	}
}

// pass brings the news that has been heard to the feeds, until the node leaves.
func (c *cluster) pass() {
	for {
		select {
		case <-c.ctx.Done():
			return
		case n := <-c.heard:
			c.mu.Lock()
			s := c.views[n.Tenant]
			c.mu.Unlock()
			if s != nil {
				s.feed.learn(n)
			}
		}
	}
}

func (f *feed) learn(n news) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if n.Position > f.position {
		f.catchUp()
	}
	if n.Signal != nil && n.Signal.Seq == 0 {
		n.Signal.Position = n.Position
		f.each(n.Signal.Stream, func(who *follower) {
			if who.signals {
				who.push(*n.Signal)
			}
		})
	}
}
