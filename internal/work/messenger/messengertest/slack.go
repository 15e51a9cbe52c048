package messengertest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/coder/websocket"

	"reeve/internal/work/messenger"
)

// slackPage is the most that an app outside the Marketplace gets of history at once.
const slackPage = 15

func (f *Fake) slack(mux *http.ServeMux) {
	method := func(name, token string, do func(http.ResponseWriter, *http.Request) object) {
		mux.HandleFunc("POST /"+name, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer "+token {
				answer(w, http.StatusOK, object{"ok": false, "error": "invalid_auth"})
			} else if out := do(w, r); out != nil {
				out["ok"] = true
				answer(w, http.StatusOK, out)
			}
		})
	}
	method("auth.test", Token, func(http.ResponseWriter, *http.Request) object { return object{"user_id": Bot} })
	method("apps.connections.open", AppToken, func(http.ResponseWriter, *http.Request) object { return object{"url": f.socketURL("/link")} })
	method("chat.postMessage", Token, f.slackPost)
	method("chat.update", Token, f.slackPost)
	method("conversations.history", Token, f.slackHistory)
	method("conversations.replies", Token, f.slackHistory)
	method("files.getUploadURLExternal", Token, func(_ http.ResponseWriter, r *http.Request) (out object) {
		f.check(r.FormValue("filename") != "" && number(r.FormValue("length")) > 0, "an upload needs a filename and a length")
		f.with(func() { id := "F" + f.newID(); out = object{"file_id": id, "upload_url": f.URL + "/upload/" + id} })
		return out
	})
	method("upload/{id}", Token, func(_ http.ResponseWriter, r *http.Request) object {
		file := f.formFile(r, "file")
		f.with(func() { f.files[r.PathValue("id")] = file })
		return object{}
	})
	method("files.completeUploadExternal", Token, func(w http.ResponseWriter, r *http.Request) object {
		var files []struct{ ID, Title string }
		f.readJSON(strings.NewReader(r.FormValue("files")), &files)
		p := Post{Place: messenger.Place{Room: r.FormValue("channel_id"), Thread: r.FormValue("thread_ts")}, wire: object{"files": []object{{"id": files[0].ID, "title": files[0].Title}}}}
		f.with(func() { p.File = f.files[files[0].ID] })
		return f.slackAccept(w, r, p, "")
	})
	mux.HandleFunc("GET /files/{id}", func(w http.ResponseWriter, r *http.Request) {
		f.check(r.Header.Get("Authorization") == "Bearer "+Token, "a file is private")
		f.serveFile(w, r)
	})
	mux.HandleFunc("GET /link", f.slackSocket)
}

func (f *Fake) slackPost(w http.ResponseWriter, r *http.Request) object {
	var blocks []struct {
		Type     string
		Elements []struct {
			Value    string
			Text     struct{ Text string }
			Elements []struct{ Type, Text, URL string }
		}
	}
	f.readJSON(strings.NewReader(r.FormValue("blocks")), &blocks)
	p := Post{Place: messenger.Place{Room: r.FormValue("channel"), Thread: r.FormValue("thread_ts")}, wire: object{}}
	for _, block := range blocks {
		f.check(len(block.Elements) > 0, "a block is empty")
		for _, e := range block.Elements {
			if block.Type == "actions" {
				f.check(len([]rune(e.Text.Text)) <= 75, "a label is too long")
				p.Buttons = append(p.Buttons, messenger.Button{Label: e.Text.Text, Value: e.Value})
				continue
			}
			for _, inner := range e.Elements {
				f.check(inner.Type == "text" && inner.Text != "" || inner.Type == "link", "an element is empty, or may be a mention: %+v", inner)
				p.Text += inner.Text + inner.URL
			}
			p.Text += "\n"
		}
	}
	f.check(len([]rune(p.Text)) <= 4000 && !strings.Contains(r.FormValue("text"), "<") && r.FormValue("link_names") == "", "a message is too long, or may mention")
	if r.FormValue("ts") == "" {
		var metadata object
		f.readJSON(strings.NewReader(r.FormValue("metadata")), &metadata)
		f.check(r.FormValue("unfurl_links")+r.FormValue("unfurl_media") == "falsefalse", "links may unfurl")
		p.wire["metadata"] = metadata
	}
	return f.slackAccept(w, r, p, r.FormValue("ts"))
}

func (f *Fake) slackAccept(w http.ResponseWriter, r *http.Request, p Post, edits string) object {
	refuse := func(status int) {
		problem := map[int]string{http.StatusTooManyRequests: "ratelimited", http.StatusForbidden: "not_in_channel", http.StatusBadRequest: "message_not_found", http.StatusBadGateway: "internal_error"}[status]
		if status == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "1")
		} else {
			status = http.StatusOK
		}
		answer(w, status, object{"ok": false, "error": problem})
	}
	if !f.accept(r, &p, edits, refuse) {
		return nil
	}
	return object{"channel": p.Room, "ts": p.ID}
}

func (f *Fake) slackHistory(_ http.ResponseWriter, r *http.Request) object {
	all := f.history(messenger.Place{Room: r.FormValue("channel"), Thread: r.FormValue("ts")})
	if r.FormValue("ts") == "" {
		slices.Reverse(all)
	}
	start := int(number(r.FormValue("cursor")))
	end, messages, next := min(start+slackPage, len(all)), []object{}, ""
	for _, p := range all[start:end] {
		m := object{"type": "message", "ts": p.ID, "files": p.wire["files"]}
		if r.FormValue("include_all_metadata") == "1" {
			m["metadata"] = p.wire["metadata"]
		}
		messages = append(messages, m)
	}
	if end < len(all) {
		next = fmt.Sprint(end)
	}
	return object{"messages": messages, "has_more": next != "", "response_metadata": object{"next_cursor": next}}
}

// slackSocket sends again all that has not been acknowledged.
func (f *Fake) slackSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	ctx, done := f.connect(r)
	defer done()
	defer func() { _ = conn.CloseNow() }()
	write(ctx, conn, object{"type": "hello", "num_connections": 1})
	var acked int
	f.with(func() { acked = f.acked })
	f.stream(ctx, conn, acked, func(i int, frame object) {
		write(ctx, conn, object{"envelope_id": fmt.Sprint(i + 1), "type": frame["type"], "payload": frame["payload"], "accepts_response_payload": false})
	}, func(data []byte) {
		var ack struct {
			ID string `json:"envelope_id"`
		}
		f.readJSON(strings.NewReader(string(data)), &ack)
		f.with(func() { f.acked = max(f.acked, int(number(ack.ID))) })
	})
}

func (f *Fake) slackFrames(in Input) []object {
	if in.pressed != "" {
		return []object{{"type": "interactive", "payload": object{
			"type": "block_actions", "user": object{"id": in.User, "name": "user" + in.User}, "actions": []object{{"value": in.pressed, "action_ts": in.id}},
			"container": object{"type": "message", "channel_id": in.Room, "message_ts": in.on.ID, "thread_ts": in.Thread},
		}}}
	}
	event := func(kind, room string) object {
		e := object{"type": kind, "user": in.User, "channel": in.Room, "ts": in.id, "thread_ts": in.Thread, "channel_type": room}
		e["text"] = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "setup.py", "<http://setup.py|setup.py>").Replace(in.Text)
		if in.Mention {
			e["text"] = fmt.Sprint("<@", Bot, "> ", e["text"])
		}
		if in.File.Name != "" {
			e["subtype"], e["files"] = "file_share", []object{{"name": in.File.Name, "url_private_download": f.URL + "/files/" + in.id}}
		}
		return object{"type": "events_api", "payload": object{"type": "event_callback", "event": e}}
	}
	switch {
	case in.Room != Shared:
		return []object{event("message", "im")}
	case in.Mention:
		return []object{event("app_mention", ""), event("message", "channel")}
	}
	return []object{event("message", "channel")}
}
