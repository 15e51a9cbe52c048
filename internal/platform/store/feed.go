package store

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// pollEvery is how often the feed looks for other processes' events, for as
	// long as anyone follows it.
	pollEvery = 100 * time.Millisecond
	// restEvery takes its place while every follower has a bell. Only a writer that
	// dies between its commit and its ring leaves anything to find.
	restEvery = 30 * time.Second
	// clusterPoll does with PostgreSQL, whose notices are lost while a connection is down.
	clusterPoll = time.Second
	// A follower that is further behind than this reads on from the database.
	maxBacklog, maxBacklogBytes = 1024, 1 << 20
)

// A feed passes committed events on to those who follow them. It never waits for
// a follower.
type feed struct {
	read  Reader
	bells *bells
	// cluster, if set, takes the place of the bells.
	cluster *cluster

	mu        sync.Mutex
	followers map[string]map[*follower]bool // by stream
	// position is that of the last event passed on. It counts only while there
	// are followers.
	position int64
	poll     *time.Timer
	// deaf counts the followers that have no bell.
	deaf int
}

// A follower is guarded by its feed's lock.
type follower struct {
	stream  string
	signals bool
	hasBell bool
	wake    chan struct{}
	backlog []Event
	bytes   int
	// behind is set when events were dropped from the backlog.
	behind bool
}

// ErrLastCall is a cause for a context's end that has Follow hand over all that has
// been committed before it returns.
var ErrLastCall = errors.New("the feed is closing")

// Follow hands over a stream's events after a cursor, and then each new one, in
// order and once, until ctx ends or handle fails. With signals, it hands over
// what is passed to Signal too.
func (s *Store) Follow(ctx context.Context, stream string, after int64, signals bool, handle Handler) error {
	f := &follower{stream: stream, signals: signals, wake: make(chan struct{}, 1), behind: true}
	// One who can't have a bell, as on a full disk, is polled for.
	if s.cluster != nil {
		s.cluster.join()
	} else if s.feed.bells.listening.Load() {
		if takeDown, err := s.feed.hang(f); err == nil {
			f.hasBell = true
			defer takeDown()
		}
	}
	if err := s.feed.add(f); err != nil {
		return err
	}
	defer s.feed.remove(f)
	var position int64
	lastCall := func() bool { return errors.Is(context.Cause(ctx), ErrLastCall) }
	deliver := func(e Event) error {
		switch {
		case ctx.Err() != nil && !lastCall():
			return ctx.Err()
		case e.Seq == 0 && e.Position < position, e.Seq > 0 && e.Cursor(stream) <= after:
			return nil
		case e.Seq > 0:
			after, position = e.Cursor(stream), e.Position
		}
		return handle(e)
	}
	for {
		ended := ctx.Err()
		backlog, behind := s.feed.take(f)
		if behind {
			if _, err := s.Read(ctx).Replay(stream, after, deliver); err != nil {
				return err
			}
		}
		for _, e := range backlog {
			if err := deliver(e); err != nil {
				return err
			}
		}
		if ended != nil {
			return ended
		}
		select {
		case <-ctx.Done():
		case <-f.wake:
		}
	}
}

// Signal tells a stream's followers, in this process and in those that Listen, of
// something that is not worth keeping. It comes as an event with no seq, and a slow
// follower misses it.
func (s *Store) Signal(stream string, payload Payload) {
	e := Event{Stream: stream, Type: payload.EventType(), Time: time.Now().UTC()}
	if s.cluster != nil {
		s.cluster.signal(s.feed, e, payload)
	} else {
		s.feed.forward(e, payload)
	}
	s.feed.mu.Lock()
	defer s.feed.mu.Unlock()
	e.Position = s.feed.position
	s.feed.each(stream, func(f *follower) {
		if f.signals && e.Data == nil {
			e.Data, _ = encode(payload) // What can't be encoded is not passed on.
		}
		if f.signals && len(e.Data) > 0 {
			f.push(e)
		}
	})
}

func (f *feed) add(who *follower) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.followers) == 0 {
		if f.position, err = f.read.Head(AllStreams); err != nil {
			return err
		}
		f.poll = time.AfterFunc(pollEvery, f.look)
	} else if f.deaf == 0 {
		f.poll.Reset(pollEvery)
	}
	if !who.hasBell {
		f.deaf++
	}
	if f.followers[who.stream] == nil {
		f.followers[who.stream] = map[*follower]bool{}
	}
	f.followers[who.stream][who] = true
	return nil
}

func (f *feed) remove(who *follower) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if delete(f.followers[who.stream], who); len(f.followers[who.stream]) == 0 {
		delete(f.followers, who.stream)
	}
	if !who.hasBell {
		f.deaf--
	}
	if len(f.followers) == 0 {
		f.poll.Stop()
	}
}

func (f *feed) take(who *follower) (backlog []Event, behind bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	backlog, behind = who.backlog, who.behind
	who.backlog, who.bytes, who.behind = nil, 0, false
	return backlog, behind
}

// publish passes on events that this process has committed.
func (f *feed) publish(events []Event) {
	if len(events) == 0 {
		return
	}
	if f.cluster != nil {
		f.cluster.announce(f.read.tenant, events[len(events)-1].Position)
	} else {
		f.announce(events)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range events {
		switch {
		case len(f.followers) == 0, e.Position <= f.position:
		case e.Position == f.position+1:
			f.pass(e)
		default:
			f.catchUp()
		}
	}
}

func (f *feed) look() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.catchUp(); f.deaf > 0 && f.cluster != nil {
		f.poll.Reset(clusterPoll)
	} else if f.deaf > 0 {
		f.poll.Reset(pollEvery)
	} else if len(f.followers) > 0 {
		f.poll.Reset(restEvery)
	}
}

// catchUp passes on what other processes have committed. What can't be read is
// tried again at the next look.
func (f *feed) catchUp() {
	if len(f.followers) == 0 {
		return
	}
	_, _ = f.read.Replay(AllStreams, f.position, func(e Event) error {
		f.pass(e)
		return nil
	})
}

func (f *feed) pass(e Event) {
	f.position = e.Position
	f.each(e.Stream, func(who *follower) { who.push(e) })
}

func (f *feed) each(stream string, do func(*follower)) {
	for _, followed := range [...]string{stream, AllStreams} {
		for who := range f.followers[followed] {
			do(who)
		}
	}
}

func (f *follower) push(e Event) {
	if f.bytes += len(e.Data); len(f.backlog) == maxBacklog || f.bytes > maxBacklogBytes {
		f.backlog, f.bytes, f.behind = nil, 0, true
	} else {
		f.backlog = append(f.backlog, e)
	}
	select {
	case f.wake <- struct{}{}:
	default:
	}
}
