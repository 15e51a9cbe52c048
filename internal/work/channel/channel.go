// Package channel keeps what Reeve knows of each chat: who is paired, which work a thread
// is about, and what has yet to be told. All that it says is a letter in the outbox.
package channel

import (
	"cmp"
	"encoding/json"
	"maps"

	"reeve/internal/platform/config"
	"reeve/internal/platform/store"
	"reeve/internal/work/messenger"
)

// A Channel is one of the settings.
type Channel struct {
	Name string
	config.Channel
}

// Of returns the channel that has a name in the settings.
func Of(s config.Settings, name string) (Channel, bool) {
	c, ok := s.Channel(name)
	return Channel{name, c}, ok
}

// Lease names the one that the process with the channel's connection holds.
func (c Channel) Lease() string { return "channel " + c.Name }

// Connects reports whether Reeve keeps a connection to its service.
func (c Channel) Connects() bool { return c.Kind != config.Webhook && c.Kind != config.Ntfy }

// Format is that of its service.
func (c Channel) Format() messenger.Format { return messenger.FormatOf(c.Kind) }

// A State is what lasts of a channel between its connections.
type State struct {
	Kind string `json:"kind"`
	// Up is set once its service has let Reeve in, and Problem says why the last connection ended.
	Up      bool   `json:"up,omitempty"`
	Problem string `json:"problem,omitempty"`
	Resume  string `json:"resume,omitempty"`
	Code    code   `json:"code,omitzero"`
}

// StateOf returns the zero State for a channel that has never been seen.
func StateOf(r store.Reader, name string) (State, error) {
	return store.Optional(store.One(r, store.JSON[State], `SELECT data FROM channels WHERE tenant = $1 AND name = $2`, name))
}

// Change changes a channel's state. From the first change on, the channel gets news.
// The people of another service that had its name count for nothing.
func (c Channel) Change(tx *store.Tx, change func(*State)) error {
	s, err := StateOf(tx.Reader, c.Name)
	if err == nil && s.Kind != c.Kind {
		s = State{Kind: c.Kind}
		for _, table := range []string{"chat_people", "chat_threads", "chat_posts", "chat_news"} {
			err = cmp.Or(err, tx.Exec(`DELETE FROM `+table+` WHERE tenant = $1 AND channel = $2`, c.Name))
		}
	}
	change(&s)
	data, errData := json.Marshal(s)
	if err := cmp.Or(err, errData); err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO channels (tenant, name, is_set, data) VALUES ($1, $2, TRUE, $3)
		ON CONFLICT (tenant, name) DO UPDATE SET is_set = TRUE, data = $3`, c.Name, data)
}

// InStep reports whether the channels that get news are those of the settings.
func InStep(r store.Reader, s config.Settings) (bool, error) {
	kinds := map[string]string{}
	_, err := store.All(r, func(row store.Row) (state State, err error) {
		var name string
		var data []byte
		err = cmp.Or(row.Scan(&name, &data), json.Unmarshal(data, &state))
		kinds[name] = state.Kind
		return state, err
	}, `SELECT name, data FROM channels WHERE tenant = $1 AND is_set`)
	wanted := map[string]string{}
	for name := range s.Channels {
		c, _ := s.Channel(name)
		wanted[name] = c.Kind
	}
	return maps.Equal(kinds, wanted), err
}

// Follow brings them in step.
func Follow(tx *store.Tx, s config.Settings) error {
	err := tx.Exec(`UPDATE channels SET is_set = FALSE WHERE tenant = $1`)
	for name := range s.Channels {
		c, _ := Of(s, name)
		err = cmp.Or(err, c.Change(tx, func(*State) {}))
	}
	return err
}
