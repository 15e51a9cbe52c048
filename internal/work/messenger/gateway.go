package messenger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/coder/websocket"

	"reeve/internal/platform/hint"
)

// Numbers that Discord's gateway gives a meaning.
const (
	opDispatch, opHeartbeat, opIdentify, opResume = 0, 1, 2, 6
	opReconnect, opInvalidSession, opHeartbeatAck = 7, 9, 11
	closeBadToken, closeBadSeq, closeTimedOut     = 4004, 4007, 4009
	closeInvalidated, closeBadIntents             = 4003, 4014
	// intents asks for messages in servers, direct messages, and their content.
	intents                         = 1<<9 | 1<<12 | 1<<15
	plainMessage, replyMessage      = 0, 19
	componentPressed, deferredEdit  = 3, 6
	firstThreadType, lastThreadType = 10, 12
)

// maxRooms bounds those of which it is remembered whether they are threads.
const maxRooms = 1000

type gatewayFrame struct {
	Op   int
	Type string          `json:"t"`
	Seq  int64           `json:"s"`
	Data json.RawMessage `json:"d"`
}

// A gatewaySession is what it takes to be sent again all that has come since.
type gatewaySession struct {
	Base, URL, ID, Me string
	Seq               int64
}

// A gateway is one connection to Discord.
type gateway struct {
	*discord
	conn    socket[gatewayFrame]
	ear     Ear
	session gatewaySession
	// seq is that of the last event that has been dealt with.
	seq      atomic.Int64
	awaiting atomic.Bool
	// parents has the room that each thread is in, and "" for any other.
	parents map[string]string
}

func (d *discord) Listen(ctx context.Context, ear Ear) error {
	g := &gateway{discord: d, ear: ear, parents: map[string]string{}}
	if json.Unmarshal([]byte(ear.Resume), &g.session) != nil || g.session.Base != d.base {
		g.session = gatewaySession{Base: d.base}
	}
	if err := g.connect(ctx); err != nil {
		return err
	}
	// With no closing handshake, the session stays to be resumed.
	defer func() { _ = g.conn.CloseNow() }()
	err := g.run(ctx)
	switch websocket.CloseStatus(err) {
	case closeInvalidated, closeBadSeq, closeTimedOut:
		return errors.Join(err, ear.Keep(""))
	case closeBadToken:
		return errors.Join(errors.New("the token was refused by Discord"), ear.Keep(""))
	case closeBadIntents:
		return hint.With(errors.New("the bot may not read messages"), "Turn on its Message Content Intent, in Discord's developer portal.")
	}
	// The less there is to send again, the likelier the session can be resumed.
	if g.session.ID != "" && g.seq.Load() > g.session.Seq && ctx.Err() == nil {
		g.session.Seq = g.seq.Load()
		return errors.Join(err, ear.Keep(string(encode(g.session))))
	}
	return err
}

// connect turns to the common address if the session has none, or its own does not answer.
func (g *gateway) connect(ctx context.Context) (err error) {
	open := func(address string) error {
		g.conn, err = dial[gatewayFrame](ctx, strings.TrimRight(address, "/")+"/?v=10&encoding=json")
		return err
	}
	if g.session.URL != "" && open(g.session.URL) == nil {
		return nil
	}
	var common struct{ URL string }
	if _, err := g.call(ctx, http.MethodGet, "/gateway/bot", payload{}, &common); err != nil {
		return err
	}
	return open(common.URL)
}

func (g *gateway) run(ctx context.Context) error {
	greeting, cancel := context.WithTimeout(ctx, socketTimeout)
	defer cancel()
	frame, err := g.conn.read(greeting)
	var hello struct {
		Interval float64 `json:"heartbeat_interval"`
	}
	if err != nil || json.Unmarshal(frame.Data, &hello) != nil || hello.Interval < 1 {
		return cmp.Or(err, errors.New("the gateway did not say hello"))
	}
	opening := object{"op": opIdentify, "d": object{"token": g.token, "intents": intents, "properties": object{"os": runtime.GOOS, "browser": "reeve", "device": "reeve"}}}
	if g.seq.Store(g.session.Seq); g.session.ID != "" {
		opening = object{"op": opResume, "d": object{"token": g.token, "session_id": g.session.ID, "seq": g.session.Seq}}
	}
	if err := g.conn.write(ctx, opening); err != nil {
		return err
	}
	skim := func(f gatewayFrame) bool {
		if f.Op == opHeartbeatAck {
			g.awaiting.Store(false)
		}
		return f.Op != opHeartbeatAck
	}
	every := seconds(hello.Interval / 1000)
	return g.conn.follow(ctx, skim, func(f gatewayFrame) error { return g.handle(ctx, f) }, rand.N(every), every, func() error {
		if g.awaiting.Swap(true) {
			return errors.New("the gateway has stopped answering")
		}
		return g.beat(ctx)
	})
}

func (g *gateway) beat(ctx context.Context) error {
	if seq := g.seq.Load(); seq > 0 {
		return g.conn.write(ctx, object{"op": opHeartbeat, "d": seq})
	}
	return g.conn.write(ctx, object{"op": opHeartbeat, "d": nil})
}

func (g *gateway) handle(ctx context.Context, f gatewayFrame) error {
	switch {
	case f.Op == opHeartbeat:
		return g.beat(ctx)
	case f.Op == opInvalidSession && string(f.Data) != "true":
		g.session.ID = ""
		return errors.Join(errors.New("the session was ended by Discord"), g.ear.Keep(""))
	case f.Op == opReconnect, f.Op == opInvalidSession:
		return errors.New("a new connection was asked for by Discord")
	case f.Op != opDispatch:
		return nil
	}
	matters, err := g.dispatch(ctx, f)
	if err != nil {
		return err
	}
	if g.seq.Store(f.Seq); !matters {
		return nil
	}
	g.session.Seq = f.Seq
	return g.ear.Keep(string(encode(g.session)))
}

// dispatch reports whether the event is one that a new connection should start after.
func (g *gateway) dispatch(ctx context.Context, f gatewayFrame) (matters bool, err error) {
	switch f.Type {
	case "READY":
		var ready struct {
			Session string `json:"session_id"`
			URL     string `json:"resume_gateway_url"`
			User    discordUser
		}
		err := json.Unmarshal(f.Data, &ready)
		g.session.ID, g.session.URL, g.session.Me = ready.Session, ready.URL, ready.User.ID
		return true, cmp.Or(err, g.ear.Up())
	case "RESUMED":
		return true, g.ear.Up()
	case "MESSAGE_CREATE":
		return g.message(ctx, f.Data)
	case "INTERACTION_CREATE":
		return g.press(ctx, f.Data)
	}
	return false, nil
}

func (g *gateway) message(ctx context.Context, data []byte) (heeded bool, err error) {
	var m discordMessage
	if json.Unmarshal(data, &m) != nil || m.Author.Bot || m.Type != plainMessage && m.Type != replyMessage {
		return false, nil
	}
	me := g.session.Me
	in := Input{ID: m.ID, User: m.Author.ID, Name: m.Author.Username, Text: strings.NewReplacer("<@"+me+">", "", "<@!"+me+">", "").Replace(m.Content)}
	in.Addressed = m.Guild == "" || slices.ContainsFunc(m.Mentions, func(u discordUser) bool { return u.ID == me })
	if m.ReplyTo != nil && m.ReplyTo.Author.ID == me {
		in.Addressed, in.ReplyTo = true, m.ReplyTo.ID
	}
	if in.Place, err = g.place(ctx, m.Guild, m.Channel); err != nil {
		return false, err
	} else if m.Guild != "" {
		in.Thread = cmp.Or(in.Thread, m.ID)
	}
	for _, a := range m.Attachments {
		in.Files = append(in.Files, Upload{a.Filename, func(ctx context.Context) ([]byte, error) {
			if err := within(a.URL, g.base, "discordapp.com", "discordapp.net"); err != nil {
				return nil, err
			}
			return download(ctx, "Discord", a.URL, nil)
		}})
	}
	return g.ear.Hear(ctx, in)
}

func (g *gateway) press(ctx context.Context, data []byte) (heeded bool, err error) {
	var p struct {
		ID, Token string
		Type      int
		Channel   string `json:"channel_id"`
		Guild     string `json:"guild_id"`
		User      discordUser
		Member    struct{ User discordUser }
		Data      struct {
			Value string `json:"custom_id"`
		}
	}
	if json.Unmarshal(data, &p) != nil || p.Type != componentPressed {
		return false, nil
	}
	who := cmp.Or(p.Member.User, p.User)
	in := Input{ID: p.ID, User: who.ID, Name: who.Username, Addressed: true, Pressed: p.Data.Value}
	if in.Place, err = g.place(ctx, p.Guild, p.Channel); err != nil {
		return false, err
	}
	if heeded, err = g.ear.Hear(ctx, in); heeded && err == nil {
		// It only stops a spinner.
		_, _ = g.call(ctx, http.MethodPost, "/interactions/"+p.ID+"/"+p.Token+"/callback", asJSON(object{"type": deferredEdit}), nil)
	}
	return heeded, err
}

func (g *gateway) place(ctx context.Context, guild, room string) (Place, error) {
	parent, known := g.parents[room]
	if guild != "" && !known {
		var found struct {
			Type   int
			Parent string `json:"parent_id"`
		}
		// One that is gone, or closed to the bot, must not hold up what follows it.
		if code, err := g.call(ctx, http.MethodGet, "/channels/"+room, payload{}, &found); err != nil && code == 0 {
			return Place{}, fmt.Errorf("a room can't be looked up: %w", err)
		}
		if found.Type >= firstThreadType && found.Type <= lastThreadType {
			parent = found.Parent
		}
		if len(g.parents) == maxRooms {
			clear(g.parents)
		}
		g.parents[room] = parent
	}
	if parent == "" {
		return Place{Room: room}, nil
	}
	return Place{parent, room}, nil
}
