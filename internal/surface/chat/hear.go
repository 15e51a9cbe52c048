package chat

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode"

	"reeve/internal/guard/access"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/channel"
	"reeve/internal/work/messenger"
	"reeve/internal/work/worker"
)

// What becomes of an input.
const accepted, duplicate, ignored = "accepted", "duplicate", "ignored"

// An exchange is one input of a paired person's, and the replies to it.
type exchange struct {
	node *op.Node
	line op.Line
	in   messenger.Input
	from channel.Person
	channel.Topic
	replies []channel.Saying
}

// parse reads a command, which starts with "!", or with "/" where the service lets that through.
func parse(words string) (verb, rest string) {
	words = strings.TrimFunc(strings.ReplaceAll(words, "\r\n", "\n"), func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
	first := words
	if i := strings.IndexFunc(words, unicode.IsSpace); i >= 0 {
		first = words[:i]
	}
	if len(first) < 2 || first[0] != '!' && first[0] != '/' {
		return "", words
	}
	verb = strings.ToLower(first[1:])
	// Any other word after a slash may be a skill's, or a path.
	if commands()[verb] == nil && (first[0] == '/' || strings.ContainsFunc(verb, func(r rune) bool { return r < 'a' || r > 'z' })) {
		return "", words
	}
	return verb, strings.TrimSpace(words[len(first):])
}

// hear returns once all that comes of an input is on disk. Each of its steps can be
// repeated, so one that was cut short is finished by the next delivery.
func hear(ctx context.Context, n *op.Node, l op.Line, in messenger.Input) (status string, err error) {
	r, e := l.Store.Read(ctx), &exchange{node: n, line: l, in: in}
	done, errDone := r.Request(e.scope("done"), in.ID)
	if e.from, err = l.Person(r, in.User); cmp.Or(err, errDone) != nil {
		return "", cmp.Or(err, errDone)
	}
	verb, rest := parse(in.Text)
	switch {
	case done.Made != "" && e.from.ID != "":
		return duplicate, nil
	case done.Made == "" && (verb == "pair" || verb == "start" && in.Addressed) && rest != "":
		// A code that a room has seen must be used up, mention or none.
		return e.pair(ctx, rest)
	case e.from.ID == "":
		return ignored, nil
	}
	if err := e.findTopic(ctx); err != nil || !e.meant() {
		return ignored, err
	}
	if err := e.do(access.With(ctx, l.Caller(e.from)), verb, rest); ctx.Err() != nil {
		return "", ctx.Err()
	} else if err != nil {
		e.say("That was not done: " + hint.Lines(err))
	}
	return accepted, l.Store.Write(ctx, e.finish)
}

func (e *exchange) scope(step string) string { return fmt.Sprint("chat ", e.line.Name, " ", step) }

// meant reports whether the input is for Reeve, and not for others in the room.
func (e *exchange) meant() bool { return e.in.Addressed || e.Known && e.in.Thread != "" }

// findTopic keeps what it finds. By the time of a repeat, the answer to a question would
// pass for a message, and a thread may have gone on to other work.
func (e *exchange) findTopic(ctx context.Context) (err error) {
	r := e.line.Store.Read(ctx)
	if first, err := r.Request(e.scope("topic"), e.in.ID); err != nil || first.Made != "" {
		return cmp.Or(err, json.Unmarshal([]byte(first.Made), &e.Topic))
	}
	if e.Topic, err = e.line.TopicOf(r, e.in); err != nil || !e.meant() {
		return err
	}
	return e.line.Store.Write(ctx, func(tx *store.Tx) error {
		data, errData := json.Marshal(e.Topic)
		_, err := tx.Claim(e.scope("topic"), e.in.ID, store.Request{Made: string(data)})
		return cmp.Or(errData, err)
	})
}

// pair says nothing to a wrong code, and writes nothing while none waits to be used.
func (e *exchange) pair(ctx context.Context, code string) (status string, err error) {
	status = ignored
	if state, err := channel.StateOf(e.line.Store.Read(ctx), e.line.Name); err != nil || !state.Pairing(time.Now()) {
		return status, err
	}
	err = e.line.Store.Write(ctx, func(tx *store.Tx) error {
		status, e.replies = ignored, nil
		p, err := e.line.Pair(tx, e.in, code)
		if p.ID != "" {
			status = accepted
			e.say("You are paired.\n" + help)
		}
		return cmp.Or(err, e.finish(tx))
	})
	return status, err
}

func (e *exchange) finish(tx *store.Tx) error {
	if first, err := tx.Claim(e.scope("done"), e.in.ID, store.Request{Made: "chat"}); err != nil || !first {
		return err
	}
	for i, s := range e.replies {
		s.Key, s.Place = fmt.Sprint("reply ", e.in.ID, " ", i), e.in.Place
		if _, err := e.line.Say(tx, s); err != nil {
			return err
		}
	}
	return worker.Stir(tx)
}

func (e *exchange) say(markdown string) { e.reply(messenger.Message{Parts: messenger.Parse(markdown)}) }

func (e *exchange) reply(m messenger.Message) {
	e.replies = append(e.replies, channel.Saying{Message: m, Work: e.Work})
}

// once is the idempotency key of whatever the input makes.
func (e *exchange) once() op.Once { return op.Once{RequestID: e.line.Name + " " + e.in.ID} }

// bind makes some work the thread's own.
func (e *exchange) bind(ctx context.Context, work string) error {
	e.Work = work
	return e.line.Store.Write(ctx, func(tx *store.Tx) error { return e.line.Bind(tx, e.in.Place, work, e.from) })
}
