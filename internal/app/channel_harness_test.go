package app_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/messenger/messengertest"
	"reeve/internal/work/outbox"
)

// Ann gets paired, and Mallory never does.
const ann, mallory = "101", "666"

type spoken = messengertest.Input

// obliging does what the last line that it can make sense of tells it to.
func obliging(r modeltest.Request) modeltest.Reply {
	for _, line := range slices.Backward(strings.Split(r.LastText(), "\n")) {
		_, order, _ := strings.Cut(line, "please ")
		switch verb, rest, _ := strings.Cut(order, " "); verb {
		case "run":
			return bash(rest)
		case "say":
			return say("Said: " + rest)
		case "ask":
			return calls(call("ask_user", "questions", []object{{"question": "Which database?", "options": []string{"SQLite", "Postgres"}}}))
		case "wait":
			<-r.Context.Done()
		}
	}
	return say("Heard: " + r.LastText())
}

// A parlour is a server with one channel, named phone, that leads to a fake.
type parlour struct {
	*world
	*messengertest.Fake
	s *server
}

func newParlour(w *world, kind, keys string, flags ...string) *parlour {
	p := &parlour{world: w, Fake: messengertest.New(w.T, kind)}
	if w.env = append(w.env, messengertest.Env()...); kind != "ntfy" {
		keys = fmt.Sprintf("workspace: %q, %s", w.dir, keys)
	}
	w.commit()
	w.addSettings(fmt.Sprintf("channels:\n  phone: {%s, %s}", p.Settings(), keys))
	p.s = w.serve(flags...)
	if p.Reeve = p.s.url() + "/webhooks/channels/phone"; kind != "ntfy" && kind != "webhook" {
		p.Connected(1)
	}
	return p
}

func (p *parlour) paired() *parlour {
	p.Say(spoken{User: ann, Text: request[op.Pairing](p.s, "POST /v1/channels/phone/codes", object{"as": "Ann"}).Say})
	p.Await("You are paired")
	return p
}

func atEach(t *testing.T, kinds string, test func(t *testing.T, kind string)) {
	t.Parallel()
	for kind := range strings.FieldsSeq(kinds) {
		t.Run(kind, func(t *testing.T) { test(t, kind) })
	}
}

const twoWay = "slack telegram discord webhook"

// letters returns the outbox once nothing in it waits.
func (p *parlour) letters() []outbox.Letter {
	events := p.s.follow("/v1/events")
	defer func() { _ = events.Close() }()
	for ; ; events.await("outbox.changed") {
		if all := pages[outbox.Letter](p.s, "/v1/outbox?"); !slices.ContainsFunc(all, func(l outbox.Letter) bool { return l.State == outbox.Pending }) {
			return all
		}
	}
}

func (p *parlour) times(words string, want int) {
	p.Helper()
	if got := strings.Count(p.Transcript(), words); got != want {
		p.Errorf("%q was posted %d times, want %d:\n%s", words, got, want, p.Transcript())
	}
}

func (p *parlour) made(sessions, tasks int) {
	p.Helper()
	if s, t := p.rows("sessions WHERE tenant = $1 AND task = ''"), p.rows("tasks WHERE tenant = $1"); s != sessions || t != tasks {
		p.Errorf("there are %d sessions and %d tasks, want %d and %d", s, t, sessions, tasks)
	}
}

func (p *parlour) offers(post messengertest.Post, want string) {
	p.Helper()
	var labels []string
	for _, b := range post.Buttons {
		labels = append(labels, b.Label)
	}
	if got := strings.Join(labels, ", "); got != want {
		p.Errorf("the buttons are %q, want %q, under:\n%s", got, want, post.Text)
	}
}
