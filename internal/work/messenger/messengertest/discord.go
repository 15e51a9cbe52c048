package messengertest

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/coder/websocket"

	"reeve/internal/work/messenger"
)

func (f *Fake) discord(mux *http.ServeMux) {
	route := func(pattern string, do func(http.ResponseWriter, *http.Request, messenger.Place) any) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			at := messenger.Place{Room: r.PathValue("room")}
			f.with(func() {
				if parent := f.threads[at.Room]; parent != "" {
					at = messenger.Place{Room: parent, Thread: at.Room}
				}
			})
			if r.Header.Get("Authorization") != "Bot "+Token {
				answer(w, http.StatusUnauthorized, object{"code": 0, "message": "401: Unauthorized"})
			} else if len(at.Room) > len(Shared) {
				answer(w, http.StatusNotFound, object{"code": 10003, "message": "Unknown Channel"})
			} else if out := do(w, r, at); out != nil {
				answer(w, http.StatusOK, out)
			}
		})
	}
	route("GET /gateway/bot", func(http.ResponseWriter, *http.Request, messenger.Place) any {
		return object{"url": f.socketURL("/socket")}
	})
	route("GET /channels/{room}", func(_ http.ResponseWriter, _ *http.Request, at messenger.Place) any {
		if at.Thread != "" {
			return object{"type": 11, "parent_id": at.Room}
		}
		return object{"type": 0, "parent_id": "a category"}
	})
	route("POST /channels/{room}/messages/{id}/threads", func(_ http.ResponseWriter, r *http.Request, at messenger.Place) any {
		var in struct{ Name string }
		f.readJSON(r.Body, &in)
		f.check(in.Name != "" && len([]rune(in.Name)) <= 100 && at == messenger.Place{Room: Shared}, "no thread %q can be started at %v", in.Name, at)
		f.with(func() { f.threads[r.PathValue("id")] = at.Room })
		return object{"id": r.PathValue("id")}
	})
	route("POST /channels/{room}/messages", f.discordPost)
	route("PATCH /channels/{room}/messages/{id}", f.discordPost)
	route("GET /channels/{room}/messages", func(_ http.ResponseWriter, r *http.Request, at messenger.Place) any {
		page := []object{}
		for _, p := range f.history(at) {
			if number(p.ID) > number(r.FormValue("after")) && len(page) < min(int(number(r.FormValue("limit"))), 100) {
				page = append(page, object{"id": p.ID, "content": p.Text, "author": object{"bot": p.byBot}})
			}
		}
		slices.Reverse(page)
		return page
	})
	mux.HandleFunc("POST /interactions/{id}/{token}/callback", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	mux.HandleFunc("GET /attachments/{id}", func(w http.ResponseWriter, r *http.Request) {
		f.check(r.Header.Get("Authorization") == "", "the token was sent with a download")
		f.serveFile(w, r)
	})
	mux.HandleFunc("GET /socket/", f.discordSocket)
}

// discordPost has forgotten every nonce, as Discord has after a few minutes.
func (f *Fake) discordPost(w http.ResponseWriter, r *http.Request, at messenger.Place) any {
	var in struct {
		Content, Nonce string
		Flags          int
		Mentions       *struct{ Parse []string } `json:"allowed_mentions"`
		Components     []struct {
			Components []struct {
				Label string
				ID    string `json:"custom_id"`
			}
		}
	}
	p, body := Post{Place: at}, io.Reader(r.Body)
	if strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/") {
		p.File, body = f.formFile(r, "files[0]"), strings.NewReader(r.FormValue("payload_json"))
	}
	f.readJSON(body, &in)
	f.check(len(units(in.Content)) <= 2000 && len(in.Nonce) <= 25 && strings.Count(in.Content, "```")%2 == 0, "this is too long, or leaves a fence open: %s", in.Content)
	f.check(in.Flags&4 != 0 && in.Mentions != nil && len(in.Mentions.Parse) == 0, "a message may unfurl or mention")
	for _, row := range in.Components {
		f.check(len(row.Components) <= 5, "a row has too many buttons")
		for _, b := range row.Components {
			p.Buttons = append(p.Buttons, messenger.Button{Label: b.Label, Value: b.ID})
		}
	}
	refuse := func(status int) {
		problem := object{"code": 50013, "message": http.StatusText(status)}
		if status == http.StatusTooManyRequests {
			problem = object{"message": "You are being rate limited.", "retry_after": 1.0, "global": false}
		}
		answer(w, status, problem)
	}
	if p.Text = in.Content; !f.accept(r, &p, r.PathValue("id"), refuse) {
		return nil
	}
	return object{"id": p.ID}
}

// discordSocket sends again only for a session that is resumed. It asks for a heartbeat
// after each event, which shows how far the client has come. The first seq is READY's.
func (f *Fake) discordSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if f.check(r.FormValue("v") == "10" && r.FormValue("encoding") == "json", "the gateway needs a version and an encoding"); err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	write(r.Context(), conn, object{"op": 10, "d": object{"heartbeat_interval": 45000}})
	var opening struct {
		Op int
		D  struct {
			Token        string
			Intents, Seq int
			Session      string `json:"session_id"`
		}
	}
	_, data, err := conn.Read(r.Context())
	if err != nil {
		return
	}
	if f.readJSON(bytes.NewReader(data), &opening); opening.D.Token != Token {
		_ = conn.Close(4004, "Authentication failed.")
		return
	}
	var ended bool
	if f.with(func() { ended, f.ended = f.ended, false }); ended && opening.Op == 6 {
		write(r.Context(), conn, object{"op": 9, "d": false})
		_, _, _ = conn.Read(r.Context())
		return
	}
	sent := opening.D.Seq - 1
	if opening.Op == 2 {
		f.check(opening.D.Intents&(1<<15) != 0, "without that intent, messages have no content")
		f.with(func() { sent, f.acked = len(f.frames), len(f.frames) })
		write(r.Context(), conn, object{"op": 0, "s": sent + 1, "t": "READY", "d": object{"session_id": "one", "resume_gateway_url": f.socketURL("/socket"), "user": object{"id": Bot}}})
	} else {
		f.check(opening.Op == 6 && opening.D.Session == "one", "this opens no session: %s", data)
		write(r.Context(), conn, object{"op": 0, "s": sent + 1, "t": "RESUMED"})
		write(r.Context(), conn, object{"op": 1})
	}
	ctx, done := f.connect(r)
	defer done()
	f.stream(ctx, conn, sent, func(i int, frame object) {
		write(ctx, conn, object{"op": 0, "s": i + 2, "t": frame["t"], "d": frame["d"]})
		write(ctx, conn, object{"op": 1})
	}, func(data []byte) {
		var beat struct{ D int }
		f.readJSON(bytes.NewReader(data), &beat)
		f.with(func() { f.acked = max(f.acked, beat.D-1) })
		write(ctx, conn, object{"op": 11})
	})
}

func (f *Fake) discordFrames(in Input) []object {
	user := object{"id": in.User, "username": "user" + in.User}
	d := object{"id": in.id, "channel_id": cmp.Or(in.Thread, in.Room)}
	if in.Room == Shared {
		d["guild_id"] = "1"
	}
	if in.pressed != "" {
		if d["type"], d["token"], d["data"] = 3, "once", (object{"custom_id": in.pressed}); in.Room == Shared {
			d["member"] = object{"user": user}
		} else {
			d["user"] = user
		}
		return []object{{"t": "INTERACTION_CREATE", "d": d}}
	}
	if d["type"], d["author"], d["content"] = 0, user, in.Text; in.Mention {
		d["content"], d["mentions"] = "<@"+Bot+"> "+in.Text, []object{{"id": Bot}}
	}
	if in.ReplyTo != "" {
		d["type"], d["referenced_message"] = 19, object{"id": in.ReplyTo, "author": object{"id": Bot, "bot": true}}
	}
	if in.File.Name != "" {
		d["attachments"] = []object{{"filename": in.File.Name, "url": f.URL + "/attachments/" + in.id}}
	}
	return []object{{"t": "MESSAGE_CREATE", "d": d}}
}

// EndSession cuts the gateway's connection, and refuses to resume it.
func (f *Fake) EndSession() {
	f.t.Helper()
	f.with(func() { f.ended = true })
	f.Drop()
	f.await("an attempt to resume", func() bool { return !f.ended })
}
