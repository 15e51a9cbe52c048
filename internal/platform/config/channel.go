package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"reeve/internal/platform/hint"
)

// The kinds of channel.
const (
	Slack    = "slack"
	Telegram = "telegram"
	Discord  = "discord"
	Webhook  = "webhook"
	Ntfy     = "ntfy"
)

// A Channel is a chat service, or another way to reach a person. No repository can set one.
type Channel struct {
	// Kind defaults to the channel's name.
	Kind    string `yaml:"kind"`
	BaseURL string `yaml:"base_url"`
	// These name variables, or stored secrets: the bot's token, that of Slack's Socket
	// Mode, and what signs a webhook's deliveries.
	TokenEnv    string `yaml:"token_env"`
	AppTokenEnv string `yaml:"app_token_env"`
	SecretEnv   string `yaml:"secret_env"`
	// To is the room or topic for news. With none, that goes to where each person paired.
	To string `yaml:"to"`
	// Hear lists the kinds of news that it gets. Unset, that is all of them.
	Hear []string `yaml:"hear"`
	// Workspace is the folder of the work that it starts.
	Workspace string `yaml:"workspace"`

	// These can only narrow what the settings allow.
	Mode string   `yaml:"mode"`
	Ask  []string `yaml:"ask"`
	Deny []string `yaml:"deny"`
	Caps Caps     `yaml:"caps"`
}

// Channel returns one by its name, with its defaults.
func (s Settings) Channel(name string) (c Channel, ok bool) {
	c, ok = s.Channels[name]
	// A token for the public service must not go to another host.
	if c.Kind = cmp.Or(c.Kind, name); c.BaseURL == "" {
		c.TokenEnv = cmp.Or(c.TokenEnv, map[string]string{Slack: "SLACK_BOT_TOKEN", Telegram: "TELEGRAM_BOT_TOKEN", Discord: "DISCORD_BOT_TOKEN"}[c.Kind])
		c.AppTokenEnv = cmp.Or(c.AppTokenEnv, map[string]string{Slack: "SLACK_APP_TOKEN"}[c.Kind])
	}
	return c, ok
}

// Hears reports whether the channel gets a kind of news.
func (c Channel) Hears(kind string) bool { return c.Hear == nil || slices.Contains(c.Hear, kind) }

// Narrows reports whether the channel has rules of its own.
func (c Channel) Narrows() bool {
	return c.Mode != "" || len(c.Ask)+len(c.Deny) > 0 || c.Caps != Caps{}
}

func (l Layer) channelParser(key string) parser {
	switch key {
	case "kind":
		return oneOf("kind", Slack, Telegram, Discord, Webhook, Ntfy)
	case "app_token_env":
		return parseVariable
	case "hear":
		return oneOf("kind of news", "ask", "failure", "finished", "budget", "notice", "none")
	case "to":
		return parseRoom
	case "workspace":
		return parseFolder
	}
	return l.parser(key)
}

func parseRoom(s string) (string, error) {
	if !madeOf(strings.TrimPrefix(s, "@"), letters+digits+"-_") || len(s) > 64 {
		return "", refuse("this is not the id of a room, or a topic", "Give an id such as C0123456789, and no #name or link.")
	}
	return s, nil
}

func parseFolder(s string) (string, error) {
	if !filepath.IsAbs(s) && !strings.HasPrefix(s, "~/") {
		return "", hint.With(fmt.Errorf("%s is not a whole path", quote(s)), "Start it with / or ~/.")
	}
	return s, nil
}

// channel reads one, and refuses a key that its kind would pass over.
func (d *decoder) channel(p pair, dst *Channel, at address) error {
	d.inChannel = true
	defer func() { d.inChannel = false }()
	if err := d.value(p.value, reflect.ValueOf(dst).Elem(), at, p.key.Line); err != nil {
		return err
	}
	kind := cmp.Or(dst.Kind, at.key())
	unused, known := map[string]string{
		Slack: "secret_env", Telegram: "secret_env app_token_env", Discord: "secret_env app_token_env",
		Webhook: "token_env app_token_env to", Ntfy: "secret_env app_token_env workspace mode ask deny caps",
	}[kind]
	if !known {
		return d.mistake(p.key.Line, refuse(at.String()+" needs a kind", "Add kind: slack, telegram, discord, webhook or ntfy."))
	}
	for key := range strings.FieldsSeq(unused) {
		if line := d.lines[at.child(key)]; line != 0 {
			return d.mistake(line, refuse(fmt.Sprintf("a channel of kind %s takes no %s", kind, key), "Remove it."))
		}
	}
	return nil
}
