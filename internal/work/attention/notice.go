package attention

import (
	"reeve/internal/platform/store"
)

// A Notice is news that is no run's or task's result, such as what a script has printed.
type Notice struct {
	// About names its subject. It replaces the last notice about that.
	About string `json:"about"`
	// Kind is empty if the subject needs no more attention.
	Kind  Kind   `json:"kind,omitempty"`
	Title string `json:"title,omitempty"`
	Text  string `json:"text,omitempty"`
	// Page is the path of the web page that has more.
	Page string `json:"page,omitempty"`
	// Channels, if any, are the only ones to be told. Quiet keeps it from all of them.
	Channels []string `json:"channels,omitempty"`
	Quiet    bool     `json:"quiet,omitempty"`
}

func (Notice) EventType() string { return "notice" }

// Post adds the notice to a stream. One with no kind only takes the last away.
func (n Notice) Post(tx *store.Tx, stream string) error {
	if n.Kind == "" {
		return vacate(tx, n.slot())
	}
	return tx.Append(stream, n)
}

func (n Notice) slot() string { return "notice " + n.About }

func (n Notice) put(tx *store.Tx) error {
	return put(tx, n.slot(), Item{Kind: n.Kind, Title: summarise(n.Title), Summary: n.Text, Page: n.Page})
}
