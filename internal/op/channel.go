package op

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/channel"
	"reeve/internal/work/messenger"
	"reeve/internal/work/outbox"
)

// testTimeout is how long `channel test` waits for a service.
const testTimeout = 30 * time.Second

func channelOps() []Operation {
	return []Operation{ListChannels(), PairChannel(), UnpairChannel(), TestChannel()}
}

// A Line is a channel of the settings, with all that it takes to talk there.
type Line struct {
	channel.Teller
	Client messenger.Client
	// Unfit says what the channel lacks, and Client is then of no use.
	Unfit error
	// Store masks.
	Store *store.Store
}

// OpenLine returns the channel with a name, as the settings and secrets are now.
func (n *Node) OpenLine(ctx context.Context, name string) (l Line, err error) {
	settings, keys, err := n.keyedSettings(ctx)
	if err != nil {
		return l, err
	}
	var ok bool
	if l.Channel, ok = channel.Of(settings, strings.ToLower(strings.TrimSpace(name))); !ok {
		names := cmp.Or(strings.Join(slices.Sorted(maps.Keys(settings.Channels)), ", "), "none")
		return l, hint.With(hint.NotFound.Refusef("there is no channel %.60q", name), "Add it under channels: in your settings, which have %s.", names)
	}
	if site, err := access.ParseServer("", n.URL); err == nil && !access.IsLoopback(site.Hostname()) {
		l.Site = strings.TrimRight(n.URL, "/")
	}
	l.Store = n.Store.Masking(keys.masker)
	if l.Client, err = messenger.New(l.Channel.Channel, keys.getenv); err == nil {
		_, err = site{settings: settings}.rules(RuleOptions{Ask: l.Ask, Deny: l.Deny})
	}
	if err != nil {
		l.Unfit = fmt.Errorf("channel %s: %w", l.Name, err)
	}
	return l, nil
}

// A ListedChannel says how a channel stands.
type ListedChannel struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	// Status is connected, not connected, ready (for one that needs no connection), or unfit.
	Status  string `json:"status"`
	Problem string `json:"problem,omitempty"`
	// OneWay is set if nobody can be paired with it.
	OneWay bool             `json:"one_way,omitempty"`
	People []channel.Person `json:"people"`
}

// ListChannels lists those of the settings.
func ListChannels() Op[Paging, Page[ListedChannel]] {
	list := func(n *Node, ctx context.Context, in Paging) (p Page[ListedChannel], err error) {
		settings, err := n.userSettings()
		var all []ListedChannel
		for name := range settings.Channels {
			c, errChannel := n.describeChannel(ctx, name)
			all, err = append(all, c), cmp.Or(err, errChannel)
		}
		if err != nil {
			return p, err
		}
		return pageOf(in, all, func(c ListedChannel) string { return c.Name })
	}
	return define(list, Spec{Name: "channel list", Summary: "List the channels, how each stands and who is paired", Route: "GET /v1/channels", Scope: access.Read})
}

func (n *Node) describeChannel(ctx context.Context, name string) (c ListedChannel, err error) {
	l, err := n.OpenLine(ctx, name)
	state, errState := channel.StateOf(n.Store.Read(ctx), name)
	held, errHeld := n.Store.Held(ctx, l.Lease())
	c = ListedChannel{Name: name, Kind: l.Kind, Status: "not connected", OneWay: l.Format().OneWay, People: []channel.Person{}}
	if err = cmp.Or(err, errState, errHeld); err == nil && state.Kind == l.Kind {
		c.People, err = channel.People(n.Store.Read(ctx), name)
	}
	switch {
	case l.Unfit != nil:
		c.Status, c.Problem = "unfit", hint.Sentences(l.Unfit)
	case !l.Connects():
		c.Status = "ready"
	case !held:
		c.Problem = "Only a server connects. Start one with: reeve serve"
	case state.Up:
		c.Status = "connected"
	default:
		c.Problem = state.Problem
	}
	return c, err
}

// ChannelName names one channel.
type ChannelName struct {
	Name string `json:"name" arg:"NAME" doc:"the channel's name in the settings"`
}

// PairInput asks for a code.
type PairInput struct {
	ChannelName
	As string `json:"as,omitempty" value:"PERSON" doc:"what the audit log is to call them (default: their name at the service)"`
}

// A Pairing is a code, which is never shown again.
type Pairing struct {
	Channel string `json:"channel"`
	// Say is the message that pairs whoever sends it.
	Say     string    `json:"say"`
	Code    string    `json:"code"`
	Expires time.Time `json:"expires"`
	Attended
}

// PairChannel makes a code with which one person can pair.
func PairChannel() Op[PairInput, Pairing] {
	pair := func(n *Node, ctx context.Context, in PairInput) (p Pairing, err error) {
		l, err := n.OpenLine(ctx, in.Name)
		name, errName := oneLine("name", in.As)
		if err := cmp.Or(err, errName, l.Unfit); err != nil {
			return p, err
		} else if l.Format().OneWay {
			return p, hint.With(hint.Invalidf("%s only pushes, so nobody pairs with it", l.Name), "Subscribe to its topic.")
		}
		if p.Attended, err = n.attended(ctx); err != nil {
			return p, err
		}
		err = n.write(ctx, func(tx *store.Tx) (err error) {
			p.Code, err = l.NewCode(tx, name)
			p.Channel, p.Say, p.Expires = l.Name, "!pair "+p.Code, tx.Now.Add(channel.CodeLife)
			return err
		})
		return p, err
	}
	return define(pair, Spec{Name: "channel pair", Summary: "Make a one-time code that pairs a person", Route: "POST /v1/channels/{name}/codes", Scope: access.Admin})
}

// UnpairInput names a paired person.
type UnpairInput struct {
	ChannelName
	Person string `json:"person" arg:"PERSON" doc:"their id or name, from the list of channels"`
}

// UnpairChannel has a channel ignore a person from now on.
func UnpairChannel() Op[UnpairInput, channel.Person] {
	unpair := func(n *Node, ctx context.Context, in UnpairInput) (p channel.Person, err error) {
		err = n.write(ctx, func(tx *store.Tx) (err error) {
			p, err = channel.Unpair(tx, strings.ToLower(in.Name), in.Person)
			return err
		})
		return p, err
	}
	return define(unpair, Spec{Name: "channel unpair", Summary: "Have a channel ignore a person again", Route: "POST /v1/channels/{name}/unpair", Scope: access.Admin})
}

// Tested counts the places that a test has reached.
type Tested struct {
	Channel string `json:"channel"`
	Places  int    `json:"places"`
}

// TestChannel sends a message to wherever a channel's news goes, and waits for the result.
func TestChannel() Op[ChannelName, Tested] {
	return define((*Node).testChannel, Spec{Name: "channel test", Summary: "Send a message to where a channel's news goes", Route: "POST /v1/channels/{name}/test", Scope: access.Admin})
}

func (n *Node) testChannel(ctx context.Context, in ChannelName) (t Tested, err error) {
	l, err := n.OpenLine(ctx, in.Name)
	if err := cmp.Or(err, l.Unfit); err != nil {
		return t, err
	}
	var letters []outbox.Letter
	err = n.write(ctx, func(tx *store.Tx) error {
		letters = nil
		err := l.Change(tx, func(*channel.State) {})
		places, errPlaces := l.Audience(tx.Reader)
		if err = cmp.Or(err, errPlaces); err == nil && len(places) == 0 {
			return hint.With(hint.Invalidf("%s has nowhere to send to", l.Name), "Give it a room as to:, or pair with: reeve channel pair %s", l.Name)
		}
		for _, at := range places {
			m := messenger.Message{Place: at, Kind: channel.Test, Title: "A test from Reeve", Parts: []messenger.Part{{Text: "News will reach you here."}}, Link: l.LinkTo("")}
			letter, errSay := l.Say(tx, channel.Saying{Key: "test " + store.NewID(), Message: m})
			letters, err = append(letters, letter), cmp.Or(err, errSay)
		}
		return err
	})
	if err != nil {
		return t, err
	}
	ctx, cancel := context.WithTimeout(ctx, testTimeout)
	defer cancel()
	for _, letter := range letters {
		err = cmp.Or(err, n.tryOnce(ctx, letter))
	}
	return Tested{l.Name, len(letters)}, err
}

// tryOnce waits for a letter's first attempt, by this process or another, and gives it up if that fails.
func (n *Node) tryOnce(ctx context.Context, l outbox.Letter) (err error) {
	err = n.outboxDuty().do(ctx, l.Lane)
	for tick := time.Tick(100 * time.Millisecond); err == nil; <-tick {
		if l, err = outbox.Find(n.Store.Read(ctx), l.ID); l.State == outbox.Sent {
			return err
		} else if l.Error != "" || ctx.Err() != nil {
			break
		}
	}
	return cmp.Or(err, n.write(ctx, func(tx *store.Tx) error {
		_, err := outbox.Drop(tx, l.ID)
		return err
	}), hint.Unavailable.Refusef("the message did not arrive: %s", cmp.Or(l.Error, "the service gave no answer")))
}
