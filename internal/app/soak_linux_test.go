package app_test

import (
	"cmp"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/store"
	"reeve/internal/work/verify"
)

// A mishap is one kind of turn in the soak: how the model answers at first, and how the run must end.
type mishap struct {
	// share is how many turns of a hundred are of this kind.
	share int
	first modeltest.Reply
	ends  session.Outcome
}

func mishaps() map[string]mishap {
	const blocks = "echo begun; tail -f /dev/null"
	return map[string]mishap{
		"answer":       {50, say("Nothing to do."), session.Completed},
		"read":         {20, calls(call("read", "path", "README")), session.Completed},
		"command":      {8, bash(`echo "$RANDOM" > "${TMPDIR:-/tmp}/left"`), session.Completed},
		"loud":         {2, bash("seq 200000"), session.Completed},
		"orphan":       {2, bash(blocks + " &"), session.Completed},
		"suicide":      {2, bash("kill -9 $$"), session.Completed},
		"half-a-call":  {2, calls(modeltest.Call{Name: "bash", Arguments: `{"command": "ec`}), session.Completed},
		"rate-limit":   {2, modeltest.Reply{Status: 429, Error: "slow down", RetryAfter: "0"}, session.Completed},
		"server-error": {1, modeltest.Reply{Status: 503, Error: "unavailable"}, session.Completed},
		"cut":          {1, modeltest.Reply{Text: "Half an", Fault: modeltest.Cut}, session.Completed},
		"overloaded":   {1, modeltest.Reply{Text: "Half an", Fault: modeltest.Overloaded}, session.Completed},
		"refused":      {3, modeltest.Reply{Status: 400, Error: "no"}, session.Failed},
		"stall":        {2, modeltest.Reply{Text: "Half an", Fault: modeltest.Stall}, session.Aborted},
		"cancel":       {2, bash(blocks), session.Aborted},
		"kill":         {2, bash("exec 3>lifeline; " + blocks), session.Completed},
	}
}

// A soak is one server that lives through all the turns, since a restart would hide a leak.
// What is killed is its commands, and the processes from which it takes sessions over.
type soak struct {
	*server
	temp  string
	kinds map[string]mishap
	// befallen holds the messages that the model has seen, so that a second try goes well.
	befallen sync.Map
	// killing is held by the one that uses the lifeline.
	killing        sync.Mutex
	held, released func()
}

func (s *soak) answer(r modeltest.Request) modeltest.Reply {
	words := strings.Fields(r.Messages[len(r.Messages)-1].Text())
	for _, word := range slices.Backward(words) {
		if kind, _, numbered := strings.Cut(word, "#"); numbered {
			if _, again := s.befallen.LoadOrStore(word, true); !again {
				return s.kinds[kind].first
			}
			break
		}
	}
	return say("Done, in enough words to come as several pieces.")
}

// TestASoakWithFaultsLeavesNothingBehind makes REEVE_TURNS turns, after a hundred to warm up.
func TestASoakWithFaultsLeavesNothingBehind(t *testing.T) {
	turns, err := strconv.Atoi(cmp.Or(os.Getenv("REEVE_TURNS"), "100"))
	s := &soak{kinds: mishaps(), temp: t.TempDir()}
	w := confinedWorld(t, func(r modeltest.Request) modeltest.Reply { return s.answer(r) })
	w.must(err)
	w.env = append(w.env, "TMPDIR="+s.temp)
	w.commit()
	s.held, s.released = w.lifeline("lifeline")
	s.server = w.serve()

	s.round(0)
	warm := s.rest(nil)
	t.Logf("after the warm-up: %v", warm)
	for n := 1; n <= turns/100 && !t.Failed(); n++ {
		if s.round(n); n%max(turns/1000, 1) == 0 {
			t.Logf("after %d turns: %v", n*100, s.rest(warm))
		}
	}
	if strings.Contains(s.log(), "level=ERROR") {
		t.Error("the server logged errors")
	}
}

// round makes a hundred turns in ten new sessions at once, with listeners that read nothing.
func (s *soak) round(n int) {
	var deck []string
	for kind, m := range s.kinds {
		for range m.share {
			deck = append(deck, fmt.Sprint(kind, "#", n, ".", len(deck)))
		}
	}
	slices.Sort(deck)
	rand.New(rand.NewPCG(3, uint64(n))).Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	deaf := s.follow("/v1/events?after=0")
	var sessions sync.WaitGroup
	for hand := range slices.Chunk(deck, 10) {
		sessions.Go(func() {
			c := s.chat(nil)
			idle := s.follow(c.path + "/events")
			defer func() { _, _ = idle.Close(), c.Close() }()
			for _, message := range hand {
				s.turn(c, message)
			}
			if chain := request[op.Chain](s.server, "GET "+c.path+"/chain", nil); !chain.OK {
				s.w.Errorf("the chain is broken: %+v", chain)
			}
		})
	}
	sessions.Wait()
	s.w.must(deaf.Close())
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	s.w.requests = nil
}

func (s *soak) turn(c *chat, message string) {
	kind, _, _ := strings.Cut(message, "#")
	if kind == "kill" {
		c = s.killed(message)
		defer func() { _ = c.Close() }()
		message = "Go on."
	}
	s.expect(202, "POST "+c.path+"/messages", object{"text": message})
	if at := map[string]string{"stall": "delta", "cancel": "output"}[kind]; at != "" {
		c.await(at)
		request[object](s.server, "POST "+c.path+"/cancel", nil)
	}
	if ended := payloads[verify.RunEnded](s.w, []store.Event{c.await("run.ended")})[0]; ended.Outcome != s.kinds[kind].ends {
		s.w.Errorf("%s ended %s: %s", kind, ended.Outcome, ended.Reason)
	}
}

// killed returns the session of a `reeve run` that was killed in the middle of a command.
func (s *soak) killed(message string) *chat {
	s.killing.Lock()
	defer s.killing.Unlock()
	p := s.w.start(message)
	s.held()
	s.w.must(p.Process.Signal(syscall.SIGKILL))
	s.released()
	c := &chat{server: s.server, w: s.w, id: p.wait().Session}
	c.path = "/v1/sessions/" + c.id
	c.eventStream = s.follow(c.path + "/events")
	return c
}

// A holding is what the server holds, by name.
type holding map[string]int

// rest waits until the server has let go of all that it held beyond warm, and fails if it never does.
// With no warm figures it waits only for its commands and temp files to go.
func (s *soak) rest(warm holding) holding {
	// Connections to the model stay open for the next turn, and caches fill up to their bounds.
	allowed := holding{"goroutines": 40, "open files": 30, "kB of heap": 4000, "kB resident": 30_000}
	giveUp := time.After(time.Minute)
	for {
		now, over := s.holds(), ""
		for name, count := range now {
			if count > warm[name]+allowed[name] && (warm != nil || allowed[name] == 0) {
				over += fmt.Sprintf(" %d %s, from %d;", count, name, warm[name])
			}
		}
		select {
		case <-giveUp:
			s.w.Fatalf("the server holds%s", over)
		case <-time.After(50 * time.Millisecond):
			if over == "" {
				return now
			}
		}
	}
}

func (s *soak) holds() holding {
	s.client.CloseIdleConnections()
	figures := map[string]int{}
	for line := range strings.Lines(s.expect(200, "GET /metrics", nil).body) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		number, _ := strconv.ParseFloat(value, 64)
		figures[name] = int(number)
	}
	h := holding{
		"goroutines": figures["go_goroutines"], "open files": figures["process_open_fds"],
		"kB of heap": figures["go_memstats_heap_alloc_bytes"] / 1000, "kB resident": figures["process_resident_memory_bytes"] / 1000,
	}
	for name, count := range h {
		if count == 0 {
			s.w.Fatalf("the metrics have no %s", name)
		}
	}
	h["processes"], h["temp files"] = s.processes(), -1
	_ = filepath.WalkDir(s.temp, func(string, fs.DirEntry, error) error {
		h["temp files"]++
		return nil
	})
	return h
}

// processes counts the server's children, living or dead, and all else that works in the project's folder.
func (s *soak) processes() (count int) {
	server := strconv.Itoa(s.cmd.Process.Pid)
	all, _ := filepath.Glob("/proc/[0-9]*")
	for _, p := range all {
		dir, _ := os.Readlink(p + "/cwd")
		if strings.Contains(s.w.read(p+"/status"), "\nPPid:\t"+server+"\n") || dir == s.w.dir && p != "/proc/"+server {
			count++
		}
	}
	return count
}
