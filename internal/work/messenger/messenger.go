// Package messenger speaks to chat services: Slack, Telegram, Discord, ntfy and plain
// webhooks. What it sends fits the service, mentions nobody and unfurls no link. What it
// hears is acknowledged only once its caller has kept it.
package messenger

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
)

// The limits, in bytes, of a file that comes in and of one that goes out.
const (
	MaxUpload = 20 << 20
	MaxFile   = 8 << 20
)

// A Place is a room, or a thread in one.
type Place struct {
	Room   string `json:"room,omitempty"`
	Thread string `json:"thread,omitempty"`
}

// A Message is one post.
type Message struct {
	Place
	// Kind is that of its news, or empty for a reply.
	Kind    string   `json:"kind,omitempty"`
	Title   string   `json:"title,omitempty"`
	Parts   []Part   `json:"parts,omitempty"`
	Link    string   `json:"link,omitempty"`
	Buttons []Button `json:"buttons,omitempty"`
	// File names Data, which is then all that is sent.
	File string `json:"file,omitempty"`
	Data []byte `json:"-"`
	// Replaces is the id of the message that this is an edit of.
	Replaces string `json:"-"`
}

// A Button sends its Value back.
type Button struct {
	Label string `json:"label"`
	Value string `json:"value"`
}

// An Input is a message, or the press of a button, by anyone at all.
type Input struct {
	// ID is the same for each delivery of it.
	ID string
	Place
	// User is the service's id of the person, and Name what they call themselves.
	User, Name string
	// Addressed is set if it is plainly meant for Reeve, as a direct message or a mention is.
	Addressed bool
	// ReplyTo is the id of the message that it answers.
	ReplyTo string
	Text    string
	Pressed string
	Files   []Upload
}

// An Upload is a file that a person has sent. Nothing is fetched before Fetch is called.
type Upload struct {
	Name  string
	Fetch func(context.Context) ([]byte, error)
}

// A Client sends to one service. Its errors are those of an outbox.Courier.
type Client interface {
	// Send posts a message with a mark that Find knows it by, and returns its id.
	Send(ctx context.Context, m Message, mark string) (id string, err error)
	// Find returns the id of a message that was posted after a time, or "".
	Find(ctx context.Context, m Message, mark string, since time.Time) (id string, err error)
}

// A Listener is a Client that keeps a connection open.
type Listener interface {
	// Listen passes input on, in order, until the connection ends.
	Listen(ctx context.Context, ear Ear) error
}

// An Ear is what a Listener tells.
type Ear struct {
	// Resume is what Keep was last given, by any process.
	Resume string
	Keep   func(resume string) error
	// Up is called once the service has let Reeve in.
	Up func() error
	// Hear reports whether the input came from someone who counts. After an error it is
	// not acknowledged.
	Hear func(context.Context, Input) (heeded bool, err error)
}

// New returns a channel's client, or says what the channel lacks. It makes no request.
func New(c config.Channel, getenv func(string) string) (Client, error) {
	var missing error
	need := func(key, name string) string {
		value := strings.TrimSpace(getenv(name))
		if name == "" {
			missing = cmp.Or(missing, hint.With(hint.Invalidf("it has no %s", key), "Add %s to the channel, with the name of a variable or a stored secret.", key))
		} else if value == "" {
			missing = cmp.Or(missing, hint.With(hint.Invalidf("%s is not set", name), "Store it with: reeve secret set %s", name))
		}
		return value
	}
	at := func(usual string) string { return strings.TrimRight(cmp.Or(c.BaseURL, usual), "/") }
	var client Client
	switch c.Kind {
	case config.Slack:
		client = &slack{at("https://slack.com/api"), need("token_env", c.TokenEnv), need("app_token_env", c.AppTokenEnv)}
	case config.Telegram:
		client = &telegram{at("https://api.telegram.org"), need("token_env", c.TokenEnv)}
	case config.Discord:
		client = &discord{at("https://discord.com/api/v10"), need("token_env", c.TokenEnv)}
	case config.Webhook:
		client = &hook{c.BaseURL, need("secret_env", c.SecretEnv)}
	case config.Ntfy:
		push := &ntfy{base: at("https://ntfy.sh"), topic: c.To}
		if client = push; c.To == "" {
			missing = hint.With(hint.Invalidf("it has no topic"), "Add to: TOPIC to the channel.")
		} else if c.TokenEnv != "" {
			push.token = need("token_env", c.TokenEnv)
		}
	default:
		missing = fmt.Errorf("%q is no kind of channel", c.Kind)
	}
	return client, missing
}
