package channel

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"reeve/internal/agent/ask"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/board"
	"reeve/internal/work/messenger"
	"reeve/internal/work/outbox"
)

const (
	// maxPieces is how many messages one text may take. Of a longer one, the start is
	// posted, and the whole as a file.
	maxPieces = 6
	maxLabel  = 36
	keyPrefix = "chat "
)

// A Saying is a text, or a file, before it is fitted to a service.
type Saying struct {
	// Key is the same whenever the same thing is to be said, so that it is said once.
	Key string
	messenger.Message
	// Work is what it is about, and Under the task above that whose thread it is said in.
	Work, Under string
	Ask         string
	Choices     []Choice
}

// A Choice is a button's answer to an ask.
type Choice struct {
	Label    string       `json:"label"`
	Decision ask.Decision `json:"decision"`
	Remember ask.Scope    `json:"remember,omitempty"`
	Answer   string       `json:"answer,omitempty"`
}

// A Post is a message about some work.
type Post struct {
	ID     string `json:"id"`
	Letter string `json:"letter"`
	messenger.Place
	Work    string   `json:"work,omitempty"`
	Under   string   `json:"under,omitempty"`
	Ask     string   `json:"ask,omitempty"`
	Choices []Choice `json:"choices,omitempty"`
	// Before lists the letters with the earlier pieces of its text.
	Before []string `json:"before,omitempty"`
}

const selectPosts = `SELECT data FROM chat_posts WHERE tenant = $1 `

// content is that of a letter.
type content struct {
	Channel string            `json:"channel"`
	Kind    string            `json:"kind"`
	Message messenger.Message `json:"message"`
	// Blob holds the message's file, and Edits names the letter whose message it replaces.
	Blob  string `json:"blob,omitempty"`
	Edits string `json:"edits,omitempty"`
}

// Say puts it in the outbox, and returns the last of its letters. The transaction must mask.
func (c Channel) Say(tx *store.Tx, s Saying) (last outbox.Letter, err error) {
	// At a webhook that only takes deliveries, each letter would fail, and want attention.
	if c.Kind == config.Webhook && c.BaseURL == "" && s.Kind != Test {
		return last, nil
	}
	s.Key = fmt.Sprintf("%s%s %s %s/%s", keyPrefix, c.Name, s.Key, s.Room, s.Thread)
	if said, err := outbox.ByKey(tx.Reader, s.Key+" 1"); err != nil || said.ID != "" {
		return said, err
	}
	pieces, choices := c.fit(tx, s)
	var before []string
	for i, m := range pieces {
		p := Post{ID: store.NewID(), Place: s.Place, Work: s.Work, Under: s.Under, Ask: s.Ask}
		if i == len(pieces)-1 {
			p.Choices, p.Before = choices, before
		}
		for j, choice := range p.Choices {
			m.Buttons = append(m.Buttons, messenger.Button{Label: text.Shorten(text.Line(choice.Label), maxLabel), Value: fmt.Sprint(p.ID, ":", j)})
		}
		if last, err = c.put(tx, fmt.Sprint(s.Key, " ", i+1), s, content{Message: m}); err != nil {
			return last, err
		}
		if p.Letter, before = last.ID, append(before, last.ID); s.Work != "" {
			if err := c.keep(tx, p); err != nil {
				return last, err
			}
		}
	}
	return last, nil
}

// fit masks the text before it is cut, which could leave half a secret. Of what can't be
// shown whole, only a no is offered.
func (c Channel) fit(tx *store.Tx, s Saying) (pieces []messenger.Message, choices []Choice) {
	if s.File != "" {
		s.Data = []byte(tx.Mask(string(s.Data)))
		return []messenger.Message{s.Message}, nil
	}
	m, format := s.Message, c.Format()
	m.Title, m.Parts = tx.Mask(text.Line(m.Title)), slices.Clone(m.Parts)
	for i := range m.Parts {
		m.Parts[i].Text = tx.Mask(text.Clean(m.Parts[i].Text))
	}
	if pieces, choices = format.Split(m), s.Choices; format.OneWay {
		if len(pieces) > 1 {
			pieces[0].Parts, pieces[0].Link = append(pieces[0].Parts, messenger.Part{Text: "There is more in Reeve."}), pieces[len(pieces)-1].Link
		}
		return pieces[:1], nil
	} else if len(pieces) <= maxPieces {
		return pieces, choices
	}
	file := messenger.Message{Place: m.Place, File: "message.md", Data: []byte(text.Head(messenger.Markdown(m.Parts), messenger.MaxFile))}
	closing := messenger.Message{Place: m.Place, Kind: m.Kind, Link: pieces[len(pieces)-1].Link, Parts: []messenger.Part{{Text: "The whole text is in the file."}}}
	if choices = Refusals(choices); s.Ask != "" {
		closing.Parts[0].Text += " It is too long to be allowed from here."
	}
	return []messenger.Message{pieces[0], file, closing}, choices
}

// Refusals returns those of the choices that allow nothing.
func Refusals(choices []Choice) []Choice {
	return slices.DeleteFunc(slices.Clone(choices), func(c Choice) bool { return c.Decision != ask.Deny })
}

func (c Channel) put(tx *store.Tx, key string, s Saying, what content) (l outbox.Letter, err error) {
	m := what.Message
	if what.Channel, what.Kind = c.Name, c.Kind; m.File != "" {
		if what.Blob, err = tx.PutBlob(m.Data); err != nil {
			return l, err
		}
	}
	about := cmp.Or(m.File, s.Title)
	if about == "" && len(m.Parts) > 0 {
		about = m.Parts[0].Text
	}
	l = outbox.Letter{Key: key, Lane: fmt.Sprintf("%s%s %s/%s", keyPrefix, c.Name, m.Room, m.Thread), Courier: outbox.ForPeople, Summary: c.Name + ": " + about}
	if s.Kind == Test {
		l.Lane = key
	}
	if board.IsID(s.Work) {
		l.Task = s.Work
	}
	return outbox.Put(tx, l, what)
}

// Test is the kind of a message that waits for no other.
const Test = "test"

func (c Channel) keep(tx *store.Tx, p Post) error {
	data, err := json.Marshal(p)
	return cmp.Or(err,
		tx.Exec(`INSERT INTO chat_posts (tenant, id, channel, room, letter, message, ask, time, data) VALUES ($1, $2, $3, $4, $5, '', $6, $7, $8)`,
			p.ID, c.Name, p.Room, p.Letter, p.Ask, tx.Now.UnixMicro(), data),
		tx.Exec(`DELETE FROM chat_posts WHERE tenant = $1 AND time < $2`, tx.Now.Add(-memory).UnixMicro()))
}

// Pressed returns what a button stands for. Its value comes from outside, so only a
// choice that was offered counts, and a yes only if all of the text has arrived.
func (c Channel) Pressed(r store.Reader, value string) (p Post, choice Choice, err error) {
	id, number, _ := strings.Cut(value, ":")
	p, err = store.Optional(store.One(r, store.JSON[Post], selectPosts+`AND channel = $2 AND id = $3`, c.Name, id))
	i, errNumber := strconv.Atoi(number)
	if err != nil || errNumber != nil || i < 0 || i >= len(p.Choices) {
		return p, choice, cmp.Or(err, hint.With(hint.NotFound.Refusef("that button is not known"), "See what waits with: !asks"))
	}
	for _, letter := range p.Before {
		if l, err := store.Optional(outbox.Find(r, letter)); err != nil || l.State != outbox.Sent && p.Choices[i].Decision != ask.Deny {
			return p, choice, cmp.Or(err, hint.With(hint.Conflict.Refusef("a part of this ask may not have reached you"), "Have it shown again with: !asks"))
		}
	}
	return p, p.Choices[i], nil
}

// settle takes the buttons off the posts of an ask, and adds its answer.
func (c Channel) settle(tx *store.Tx, a ask.Ask) error {
	verdict := map[ask.Decision]string{ask.Allow: "Allowed by " + a.By, ask.Deny: "Refused by " + a.By, ask.Withdrawn: "It needs no answer any more"}[a.Decision]
	if a.Kind == ask.Inquiry && a.Decision == ask.Allow {
		verdict = "Answered by " + a.By
	}
	verdict = text.Head(messenger.Defuse(tx.Mask(text.Line(verdict))), messenger.MaxPostscript-1) + "."
	posts, err := store.All(tx.Reader, store.JSON[Post], selectPosts+`AND channel = $2 AND ask = $3 LIMIT 1000`, c.Name, a.ID)
	for _, p := range posts {
		if err != nil || len(p.Choices) == 0 {
			continue
		}
		var l outbox.Letter
		var was content
		if l, err = store.Optional(outbox.Find(tx.Reader, p.Letter)); l.ID == "" || json.Unmarshal(l.Content, &was) != nil {
			continue
		}
		was.Edits, was.Message.Buttons, was.Message.Parts = l.ID, nil, append(was.Message.Parts, messenger.Part{Text: verdict})
		_, err = c.put(tx, l.Key+" settled", Saying{Work: p.Work, Message: messenger.Message{Title: verdict}}, was)
	}
	return err
}
