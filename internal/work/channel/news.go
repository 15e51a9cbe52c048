package channel

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/spend"
	"reeve/internal/platform/store"
	"reeve/internal/work/attention"
	"reeve/internal/work/board"
	"reeve/internal/work/messenger"
	"reeve/internal/work/outbox"
	"reeve/internal/work/verify"
)

const (
	// staleAfter is the age from which news, but for an open ask, is told only in its thread.
	staleAfter = 24 * time.Hour
	// Of a batch of news, maxAtOnce are told to all, and the rest is counted.
	batch, maxAtOnce = 200, 10
)

// A News is an item of attention that a channel has yet to be told of, or else the answer to an ask.
type News struct {
	attention.Item
	Settled bool `json:"settled,omitempty"`
	// Stream and Seq name its event.
	Stream string `json:"stream"`
	Seq    int64  `json:"seq"`
}

// Fold is the store.Fold that notes news in the transaction of its event, for the channels
// that are set at that moment. It comes after attention.Fold.
func Fold(tx *store.Tx, e store.Event) error {
	switch e.Type {
	case ask.Opened{}.EventType(), verify.RunEnded{}.EventType(), board.Changed{}.EventType(), spend.Warning{}.EventType(), attention.Notice{}.EventType():
		if set, err := store.One(tx.Reader, store.Column[bool], `SELECT EXISTS (SELECT 1 FROM channels WHERE tenant = $1 AND is_set)`); err != nil || !set {
			return err
		}
		items, err := attention.Fresh(tx)
		for _, item := range items {
			err = cmp.Or(err, note(tx, e, News{Item: item}, ``))
		}
		return err
	}
	return store.Each(
		store.Try(func(_ store.Event, s ask.Settled) error {
			return note(tx, e, News{Item: attention.Item{ID: "settled " + s.Ask, Ask: s.Ask}, Settled: true},
				`AND name IN (SELECT channel FROM chat_posts WHERE tenant = $1 AND ask = $5)`, s.Ask)
		}),
		store.Try(func(_ store.Event, l outbox.Changed) error {
			if l.State != outbox.Sent || !strings.HasPrefix(l.Key, keyPrefix) {
				return nil
			}
			return tx.Exec(`UPDATE chat_posts SET message = $3 WHERE tenant = $1 AND letter = $2`, l.Letter, l.Receipt.ID)
		}),
	)(e)
}

func note(tx *store.Tx, e store.Event, n News, only string, args ...any) error {
	n.Stream, n.Seq = e.Stream, e.Seq
	data, err := json.Marshal(n)
	return cmp.Or(err, tx.Exec(`INSERT INTO chat_news (tenant, channel, id, position, data) SELECT $1, name, $2, $3, $4 FROM channels
		WHERE tenant = $1 AND is_set `+only+` ON CONFLICT DO NOTHING`, append([]any{n.ID, e.Position, data}, args...)...))
}

// Behind names the channels that have yet to be told something.
func Behind(r store.Reader) ([]string, error) {
	return store.All(r, store.Column[string], `SELECT name FROM channels c WHERE tenant = $1 AND is_set
		AND EXISTS (SELECT 1 FROM chat_news WHERE tenant = $1 AND channel = c.name)`)
}

// Untold returns the oldest of a channel's news.
func (c Channel) Untold(r store.Reader) ([]News, error) {
	return store.All(r, store.JSON[News], `SELECT data FROM chat_news WHERE tenant = $1 AND channel = $2 ORDER BY position LIMIT $3 + 0`, c.Name, batch)
}

// Work is the id of the task or session that the news is about, if any.
func (n News) Work() string { return cmp.Or(n.Task, n.Session) }

// A Teller puts news into words.
type Teller struct {
	Channel
	// Site is where people reach Reeve's pages, if they can from afar.
	Site string
	// Barred says, by ask, why the channel may not say yes.
	Barred map[string]string
}

// Tell says what is still news, and strikes all of it. The transaction must mask.
func (t Teller) Tell(tx *store.Tx, all []News) error {
	var toAll int
	for _, n := range all {
		struck, err := store.All(tx.Reader, store.Column[string], `DELETE FROM chat_news WHERE tenant = $1 AND channel = $2 AND id = $3 RETURNING id`, t.Name, n.ID)
		if err == nil && len(struck) > 0 {
			err = t.tell(tx, n, &toAll)
		}
		if err != nil {
			return err
		}
	}
	if toAll <= maxAtOnce {
		return nil
	}
	places, err := t.Audience(tx.Reader)
	rest := messenger.Message{Kind: "notice", Title: fmt.Sprintf("And %d more", toAll-maxAtOnce), Parts: prose("See them with: `reeve attention list`"), Link: t.link("/")}
	return cmp.Or(err, t.sayAt(tx, places, Saying{Key: "more " + all[0].ID, Message: rest}))
}

func (t Teller) tell(tx *store.Tx, n News, toAll *int) error {
	if n.Settled {
		a, err := store.Optional(ask.Find(tx.Reader, n.Ask))
		if err != nil || a.ID == "" {
			return err
		}
		return t.settle(tx, a)
	}
	event, errEvent := eventOf(tx.Reader, n)
	now, err := n.Now(tx.Reader)
	// An ask or a task's state may be over by now. An answer or a notice has been given.
	given := event.ended != nil && n.Task == "" || event.notice != nil
	if err := cmp.Or(errEvent, err); err != nil || now.ID == "" && !given {
		return err
	}
	s, errWords := t.word(tx.Reader, n, event)
	places, under, err := threadsOf(tx.Reader, t.Name, s.Work)
	if err := cmp.Or(errWords, err); err != nil {
		return err
	} else if s.Under = under; len(places) > 0 {
		return t.sayAt(tx, places, s)
	}
	elsewhere, _, err := threadsOf(tx.Reader, "", s.Work)
	isAnswer := n.Kind == attention.Finished && n.Task == "" && len(elsewhere) > 0
	if err != nil || !t.hears(s.Kind, event.notice) || isAnswer {
		return err
	}
	if n.Kind != attention.Ask {
		if now.Read || tx.Now.Sub(n.Time) > staleAfter {
			return nil
		} else if *toAll++; *toAll > maxAtOnce {
			return nil
		}
	}
	places, err = t.Audience(tx.Reader)
	return cmp.Or(err, t.sayAt(tx, places, s))
}

// hears lets a notice that names its channels reach those, whatever they are set to hear.
func (t Teller) hears(kind string, n *attention.Notice) bool {
	switch {
	case n == nil:
		return t.Hears(kind)
	case n.Quiet || len(n.Channels) > 0:
		return !n.Quiet && slices.Contains(n.Channels, t.Name)
	}
	return t.Hears("notice") || n.Kind != attention.Finished && t.Hears(string(n.Kind))
}

func (t Teller) sayAt(tx *store.Tx, places []messenger.Place, s Saying) error {
	for _, s.Place = range places {
		if _, err := t.Say(tx, s); err != nil {
			return err
		}
	}
	return nil
}

// An event has what an item sums up, in full.
type event struct {
	ended  *verify.RunEnded
	notice *attention.Notice
}

func eventOf(r store.Reader, n News) (e event, err error) {
	found, err := r.Events(n.Stream, n.Seq-1, 1)
	if err != nil || len(found) == 0 {
		return e, err
	}
	err = store.Each(store.On(func(p verify.RunEnded) { e.ended = &p }), store.On(func(p attention.Notice) { e.notice = &p }))(found[0])
	return e, err
}
