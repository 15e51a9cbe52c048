package app_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/store"
	"reeve/internal/work/verify"
)

// logging runs one command that logs a number of its own for each message, then ends the turn.
func logging(r modeltest.Request) modeltest.Reply {
	if len(r.Results()) > 0 {
		return say("Done, in enough words to come as several pieces.")
	}
	return bash(fmt.Sprintf("echo %d >> log", rand.Int64()))
}

// An outage lets clients wait for the server's next life.
type outage struct {
	mu   sync.Mutex
	over chan struct{}
}

func (o *outage) nextLife() <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.over
}

func (o *outage) ended() {
	o.mu.Lock()
	defer o.mu.Unlock()
	close(o.over)
	o.over = make(chan struct{})
}

// persist tries something once in each life of the server, until it works.
func (o *outage) persist(ctx context.Context, try func() bool) {
	for next := o.nextLife(); !try(); next = o.nextLife() {
		select {
		case <-next:
		case <-ctx.Done():
			return
		}
	}
}

// A witness follows a stream through every outage.
type witness struct {
	mu     sync.Mutex
	events []store.Event
	cursor int64
	moved  chan struct{}
}

func (l *witness) listen(ctx context.Context, s *server, o *outage, path string) {
	o.persist(ctx, func() bool {
		stream, err := s.tryFollow(path, "Last-Event-ID", fmt.Sprint(l.cursor))
		if err != nil {
			return false
		}
		defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
		for e, ok := stream.next(); ok; e, ok = stream.next() {
			if e.Seq > 0 {
				l.mu.Lock()
				l.events, l.cursor = append(l.events, e), stream.cursor
				close(l.moved)
				l.moved = make(chan struct{})
				l.mu.Unlock()
			}
		}
		return false
	})
}

// until returns what the witness has seen, once that is enough.
func (l *witness) until(ctx context.Context, enough func(events []store.Event) bool) []store.Event {
	for {
		l.mu.Lock()
		events, moved := l.events, l.moved
		l.mu.Unlock()
		if enough(events) {
			return events
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return events
		}
	}
}

func TestAServerThatIsKilledAtRandomLosesNothing(t *testing.T) {
	const sessions, clientsEach = 6, 2
	kills := 2 * killCount(t)
	w := newWorld(t, logging)
	s, down := w.serve(), &outage{over: make(chan struct{})}
	listening, stopListening := context.WithCancel(t.Context())
	sending, stopSending := context.WithCancel(t.Context())
	var listeners, clients sync.WaitGroup
	defer listeners.Wait()
	defer stopListening()
	defer stopSending()
	watch := func(path string) *witness {
		l := &witness{moved: make(chan struct{})}
		listeners.Go(func() { l.listen(listening, s, down, path) })
		return l
	}

	all, witnesses := watch("/v1/events"), map[*chat]*witness{}
	var acknowledged sync.Map // each client's count of messages
	for i := range sessions {
		c := s.chat(nil)
		l := watch(c.path + "/events")
		witnesses[c] = l
		for j := range clientsEach {
			name, count := fmt.Sprintf("%d.%d", i, j), new(atomic.Int64)
			acknowledged.Store(name, count)
			clients.Go(func() { c.pester(sending, down, l, name, count) })
		}
	}
	random := rand.New(rand.NewPCG(2, uint64(kills)))
	for range kills {
		// A kill comes some events into a life, or a random while into its start.
		if seen := len(all.until(t.Context(), func([]store.Event) bool { return true })); random.IntN(5) > 0 {
			goal := seen + random.IntN(25<<random.IntN(6))
			all.until(t.Context(), func(events []store.Event) bool { return len(events) >= goal })
		}
		<-time.After(time.Duration(random.Int64N(int64(100*time.Microsecond) << random.IntN(10))))
		s.restart()
		down.ended()
	}
	stopSending()
	clients.Wait()

	events, gaveUp := 0, 0
	for c, l := range witnesses {
		l.until(t.Context(), func([]store.Event) bool { d := c.show(); return d.Status == op.Idle && d.Queued == 0 })
		ledger := c.ledger()
		if seen := l.until(t.Context(), func(seen []store.Event) bool { return len(seen) >= len(ledger) }); !reflect.DeepEqual(seen, ledger) {
			t.Errorf("a listener saw %d events, which are not the ledger's %d", len(seen), len(ledger))
		}
		events, gaveUp = events+len(ledger), gaveUp+c.checkLedger(ledger, &acknowledged)
	}
	for i, e := range all.until(t.Context(), func(seen []store.Event) bool { return len(seen) >= events }) {
		if e.Position != int64(i+1) {
			t.Fatalf("the listener to all sessions saw position %d in the place of %d", e.Position, i+1)
		}
	}
	for name, count := range acknowledged.Range {
		if count.(*atomic.Int64).Load() != 0 {
			t.Errorf("the ledger is %d messages off what client %s had acknowledged", count.(*atomic.Int64).Load(), name)
		}
	}
	ran := strings.Fields(w.read("log"))
	if distinct := slices.Compact(slices.Sorted(slices.Values(ran))); len(ran) == 0 || len(distinct) != len(ran) {
		t.Errorf("%d commands ran, %d of them distinct", len(ran), len(distinct))
	}
	t.Logf("%d kills, %d events, %d commands, %d turns given up", kills, events, len(ran), gaveUp)
}

// pester sends numbered messages, each until it is acknowledged, and counts them.
func (c *chat) pester(sending context.Context, down *outage, l *witness, name string, count *atomic.Int64) {
	for sending.Err() == nil {
		text := fmt.Sprint(name, " ", count.Load())
		down.persist(c.w.Context(), func() bool {
			got, err := c.try("POST "+c.path+"/messages", object{"text": text, "request_id": text})
			if err == nil && got.status != 202 {
				c.w.Errorf("status %d: %s", got.status, got.body)
			}
			return err == nil
		})
		// It runs up to three messages ahead of the agent.
		if count.Add(1)%3 == 0 {
			quoted, _ := json.Marshal(text)
			l.until(sending, func(events []store.Event) bool {
				return slices.ContainsFunc(events[max(len(events)-500, 0):], func(e store.Event) bool {
					return e.Type == "user.message" && strings.Contains(string(e.Data), string(quoted))
				})
			})
		}
	}
}

// checkLedger takes each message off its client's count, and returns how many turns were given up.
func (c *chat) checkLedger(ledger []store.Event, acknowledged *sync.Map) (gaveUp int) {
	if chain := request[op.Chain](c.server, "GET "+c.path+"/chain", nil); !chain.OK {
		c.w.Errorf("the chain is broken: %+v", chain)
	}
	next := map[string]int{}
	for _, m := range payloads[session.UserMessage](c.w, ledger) {
		name, _, _ := strings.Cut(m.Text, " ")
		if want := fmt.Sprint(name, " ", next[name]); m.Text != want {
			c.w.Fatalf("message %q stands in the place of %q", m.Text, want)
		}
		next[name]++
		count, _ := acknowledged.Load(name)
		count.(*atomic.Int64).Add(-1)
	}
	if begun, ended := payloads[session.TurnStarted](c.w, ledger), payloads[session.TurnEnded](c.w, ledger); len(begun) != len(ended) {
		c.w.Errorf("%d turns began, and %d ended", len(begun), len(ended))
	}
	for _, ended := range payloads[verify.RunEnded](c.w, ledger) {
		if strings.HasPrefix(ended.Reason, "gave up") {
			gaveUp++
		} else if ended.Outcome != session.Completed {
			c.w.Errorf("a run ended %s: %s", ended.Outcome, ended.Reason)
		}
	}
	return gaveUp
}
