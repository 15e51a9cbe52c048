package channel

import (
	"cmp"
	"time"

	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/messenger"
)

const (
	// memory is how long it is known what a quiet thread, or a post, is about.
	memory = 90 * 24 * time.Hour
	// maxThreads bounds those of one channel that hear of one piece of work.
	maxThreads = 20
	maxDepth   = 20
)

// Bind makes a task or a session a thread's own. With none, the thread starts afresh.
func (c Channel) Bind(tx *store.Tx, at messenger.Place, work string, p Person) error {
	return cmp.Or(
		tx.Exec(`INSERT INTO chat_threads (tenant, channel, room, thread, work, person, time) VALUES ($1, $2, $3, $4, $5, $6, $7)
			ON CONFLICT (tenant, channel, room, thread, work) DO UPDATE SET person = $6, time = $7`, c.Name, at.Room, at.Thread, work, p.ID, tx.Now.UnixMicro()),
		tx.Exec(`DELETE FROM chat_threads WHERE tenant = $1 AND channel = $2 AND time < $3`, c.Name, tx.Now.Add(-memory).UnixMicro()))
}

// A Topic is what a person's message is about.
type Topic struct {
	// Known is set if Reeve has had a part in the thread.
	Known bool `json:"known,omitempty"`
	// Work is the id of a task or a session, and Ask that of an open ask which they were shown.
	Work string `json:"work,omitempty"`
	Ask  string `json:"ask,omitempty"`
}

// TopicOf goes by the post that a message answers, else by its thread, else by the post
// that the thread hangs from.
func (c Channel) TopicOf(r store.Reader, in messenger.Input) (Topic, error) {
	if t, err := c.topicOfPost(r, in.Room, in.ReplyTo); err != nil || t.Known {
		return t, err
	}
	works, err := store.All(r, store.Column[string], `SELECT work FROM chat_threads WHERE tenant = $1 AND channel = $2 AND room = $3 AND thread = $4
		ORDER BY time DESC LIMIT 1`, c.Name, in.Room, in.Thread)
	if err != nil {
		return Topic{}, err
	} else if len(works) == 0 {
		return c.topicOfPost(r, in.Room, in.Thread)
	}
	t := Topic{Known: true, Work: works[0]}
	posts, err := store.All(r, store.JSON[Post], selectPosts+`AND channel = $2 AND room = $3 AND `+askIsOpen+` ORDER BY time LIMIT 200`, c.Name, in.Room)
	for _, p := range posts {
		if p.Thread == in.Thread && t.Work != "" && (p.Work == t.Work || p.Under == t.Work) {
			// Of several, none can be told to be the one that is meant.
			if t.Ask != "" && t.Ask != p.Ask {
				return Topic{Known: true, Work: t.Work}, nil
			}
			t.Ask = p.Ask
		}
	}
	return t, err
}

const askIsOpen = `ask IN (SELECT id FROM asks WHERE tenant = $1 AND decision = '')`

func (c Channel) topicOfPost(r store.Reader, room, message string) (Topic, error) {
	const ofMessage = `AND channel = $2 AND room = $3 AND message = $4 AND message <> '' `
	// A new bot at Telegram uses the ids of the old one's messages again.
	p, err := store.Optional(store.One(r, store.JSON[Post], selectPosts+ofMessage+`ORDER BY time DESC LIMIT 1`, c.Name, room, message))
	open, errOpen := store.Optional(store.One(r, store.JSON[Post], selectPosts+`AND id = $2 AND `+askIsOpen, p.ID))
	return Topic{p.ID != "", p.Work, open.Ask}, cmp.Or(err, errOpen)
}

// threadsOf returns those of some work, or else of the nearest task above it that has
// any, and whose they are. With no name, it looks in every channel.
func threadsOf(r store.Reader, name, work string) (places []messenger.Place, whose string, err error) {
	scan := func(row store.Row) (p messenger.Place, err error) {
		err = row.Scan(&p.Room, &p.Thread)
		return p, err
	}
	for depth := 0; work != "" && depth < maxDepth; depth++ {
		places, err = store.All(r, scan, `SELECT room, thread FROM chat_threads WHERE tenant = $1 AND work = $2 AND $3 IN ('', channel)
			ORDER BY time DESC LIMIT $4 + 0`, work, name, maxThreads)
		if err != nil || len(places) > 0 || !board.IsID(work) {
			return places, work, err
		}
		t, err := store.Optional(board.Find(r, work))
		if work = t.Parent; err != nil {
			return nil, "", err
		}
	}
	return nil, "", nil
}
