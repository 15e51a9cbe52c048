package app_test

import (
	"strconv"
	"strings"
	"testing"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/store"
	"reeve/internal/work/verify"
)

// A puppet is a model that holds each request until the test answers it.
type puppet chan cue

type cue struct {
	modeltest.Request
	reply chan modeltest.Reply
}

func (p puppet) answer(r modeltest.Request) modeltest.Reply {
	c := cue{r, make(chan modeltest.Reply, 1)}
	select {
	case p <- c:
	case <-r.Context.Done():
	}
	select {
	case reply := <-c.reply:
		return reply
	case <-r.Context.Done():
		return modeltest.Reply{}
	}
}

func (c cue) with(reply modeltest.Reply) cue {
	c.reply <- reply
	return c
}

func puppetWorld(t *testing.T) (*world, puppet) {
	p := make(puppet)
	return newWorld(t, p.answer), p
}

// addSettings appends to the user's settings.
func (w *world) addSettings(lines string) {
	w.write(w.home+"/config.yaml", w.read(w.home+"/config.yaml")+lines+"\n")
}

// A chat is a session on a server, and a stream of its events.
type chat struct {
	*server
	*eventStream
	w        *world
	id, path string
}

func (s *server) chat(options object) *chat {
	s.w.Helper()
	body := object{"workspace": request[object](s, "POST /v1/workspaces", object{"path": s.w.dir})["id"]}
	for name, value := range options {
		body[name] = value
	}
	id := request[op.SessionDetail](s, "POST /v1/sessions", body).ID
	c := &chat{server: s, w: s.w, id: id, path: "/v1/sessions/" + id}
	c.eventStream = s.follow(c.path + "/events")
	return c
}

// rejoin follows on after a restart.
func (c *chat) rejoin() {
	c.eventStream = c.follow(c.path + "/events?after=" + strconv.FormatInt(c.cursor, 10))
}

// send sends a message, which must get this receipt. More fields come as pairs.
func (c *chat) send(want op.Receipt, text string, pairs ...any) op.Sent {
	c.w.Helper()
	body := object{"text": text}
	for i := 0; i < len(pairs); i += 2 {
		body[pairs[i].(string)] = pairs[i+1]
	}
	sent := request[op.Sent](c.server, "POST "+c.path+"/messages", body)
	if sent.Status != want {
		c.w.Fatalf("%q is %s, want %s", text, sent.Status, want)
	}
	return sent
}

func (c *chat) show() op.SessionDetail {
	return request[op.SessionDetail](c.server, "GET "+c.path, nil)
}

// ends reads up to the end of a run, which must have this outcome.
func (c *chat) ends(want session.Outcome) verify.RunEnded {
	c.w.Helper()
	ended := payloads[verify.RunEnded](c.w, []store.Event{c.await("run.ended")})[0]
	if ended.Outcome != want {
		c.w.Fatalf("the run ended %s, want %s: %s", ended.Outcome, want, ended.Reason)
	}
	return ended
}

func (c *chat) ledger() (events []store.Event) {
	for next := "0."; next != ""; {
		page := request[op.Page[store.Event]](c.server, "GET "+c.path+"/events?cursor="+next, nil)
		events, next = append(events, page.Items...), page.Next
	}
	return events
}

// heard checks what each turn was told by a person, written as "a b | c".
func (c *chat) heard(want string) {
	c.w.Helper()
	var words []string
	for _, e := range c.ledger() {
		c.w.must(store.Each(
			store.On(func(session.TurnStarted) { words = append(words, "|") }),
			store.On(func(m session.UserMessage) {
				if m.Source == session.FromPerson {
					words = append(words, m.Text)
				}
			}),
		)(e))
	}
	if got := strings.TrimPrefix(strings.Join(words, " "), "| "); got != want {
		c.w.Errorf("the turns heard %q, want %q", got, want)
	}
}

func (c *chat) is(status op.Status, queued int) {
	c.w.Helper()
	if s := c.show(); s.Status != status || s.Queued != queued {
		c.w.Errorf("the session is %s with %d queued, want %s with %d", s.Status, s.Queued, status, queued)
	}
}
