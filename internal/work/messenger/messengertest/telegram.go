package messengertest

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"unicode/utf16"

	"reeve/internal/work/messenger"
)

func (f *Fake) telegram(mux *http.ServeMux) {
	method := func(name string, do func(http.ResponseWriter, *http.Request) any) {
		mux.HandleFunc("POST /{bot}/"+name, func(w http.ResponseWriter, r *http.Request) {
			if r.PathValue("bot") != "bot"+Token {
				telegramRefusal(w)(http.StatusUnauthorized)
			} else if result := do(w, r); result != nil {
				answer(w, http.StatusOK, object{"ok": true, "result": result})
			}
		})
	}
	method("getMe", func(http.ResponseWriter, *http.Request) any {
		return object{"id": number(Bot), "is_bot": true, "username": "reeve_bot"}
	})
	method("answerCallbackQuery", func(http.ResponseWriter, *http.Request) any { return true })
	method("getUpdates", f.telegramUpdates)
	method("sendMessage", f.telegramPost)
	method("editMessageText", f.telegramPost)
	method("sendDocument", func(w http.ResponseWriter, r *http.Request) any {
		file := f.formFile(r, "document")
		return f.telegramAccept(w, r, Post{Place: messenger.Place{Room: r.FormValue("chat_id"), Thread: r.FormValue("message_thread_id")}, File: file}, "")
	})
	method("getFile", func(_ http.ResponseWriter, r *http.Request) any {
		var in struct {
			ID string `json:"file_id"`
		}
		f.readJSON(r.Body, &in)
		return object{"file_id": in.ID, "file_path": "documents/" + in.ID}
	})
	mux.HandleFunc("GET /file/bot"+Token+"/documents/{id}", f.serveFile)
}

func telegramRefusal(w http.ResponseWriter) func(int) {
	return func(status int) {
		problem := object{"ok": false, "error_code": status, "description": http.StatusText(status)}
		if status == http.StatusTooManyRequests {
			problem["parameters"] = object{"retry_after": 1}
		}
		answer(w, status, problem)
	}
}

func (f *Fake) telegramUpdates(w http.ResponseWriter, r *http.Request) any {
	var in struct{ Offset, Timeout int }
	f.readJSON(r.Body, &in)
	f.with(func() { f.acked = max(f.acked, in.Offset-1) })
	if in.Timeout > 0 {
		ctx, done := f.connect(r)
		defer done()
		if !f.until(ctx, func() bool { return f.acked < len(f.frames) }) {
			telegramRefusal(w)(http.StatusBadGateway)
			return nil
		}
	}
	updates := []object{}
	f.with(func() {
		for i := f.acked; i < len(f.frames); i++ {
			f.frames[i]["update_id"], updates = i+1, append(updates, f.frames[i])
		}
	})
	return updates
}

func (f *Fake) telegramPost(w http.ResponseWriter, r *http.Request) any {
	var in struct {
		Text      string
		Chat      string `json:"chat_id"`
		Topic     int64  `json:"message_thread_id"`
		ID        int64  `json:"message_id"`
		ParseMode string `json:"parse_mode"`
		Entities  []struct {
			Type           string
			Offset, Length int
		}
		Preview struct {
			Off bool `json:"is_disabled"`
		} `json:"link_preview_options"`
		Markup struct {
			Rows [][]struct {
				Text string
				Data string `json:"callback_data"`
			} `json:"inline_keyboard"`
		} `json:"reply_markup"`
	}
	f.readJSON(r.Body, &in)
	prose := units(in.Text)
	f.check(len(prose) > 0 && len(prose) <= 4096, "a message has %d characters", len(prose))
	for _, e := range in.Entities {
		if f.check(e.Length > 0 && e.Offset+e.Length <= len(prose), "an entity is out of bounds"); e.Type == "pre" {
			clear(prose[e.Offset:min(e.Offset+e.Length, len(prose))])
		}
	}
	f.check(in.Preview.Off && in.ParseMode == "" && !regexp.MustCompile(`\B@\w`).MatchString(string(utf16.Decode(prose))), "this may unfurl or mention: %s", in.Text)
	p := Post{Place: messenger.Place{Room: in.Chat, Thread: strings.TrimPrefix(fmt.Sprint(in.Topic), "0")}, Text: in.Text}
	for _, row := range in.Markup.Rows {
		f.check(len(row[0].Data) <= 64, "a button's data is too long")
		p.Buttons = append(p.Buttons, messenger.Button{Label: row[0].Text, Value: row[0].Data})
	}
	return f.telegramAccept(w, r, p, strings.TrimPrefix(fmt.Sprint(in.ID), "0"))
}

func (f *Fake) telegramAccept(w http.ResponseWriter, r *http.Request, p Post, edits string) any {
	if !f.accept(r, &p, edits, telegramRefusal(w)) {
		return nil
	}
	return object{"message_id": number(p.ID), "chat": object{"id": number(p.Room)}}
}

func (f *Fake) telegramFrames(in Input) []object {
	from := object{"id": number(in.User), "is_bot": false, "first_name": "user" + in.User}
	m := object{"message_id": number(in.id), "from": from, "chat": object{"id": number(in.Room), "type": "private"}, "text": in.Text}
	if in.Room == Shared {
		m["chat"] = object{"id": number(in.Room), "type": "supergroup"}
	}
	if in.Thread != "" {
		m["message_thread_id"], m["is_topic_message"] = number(in.Thread), true
	}
	if in.Mention {
		m["text"] = "@reeve_bot " + in.Text
	}
	if in.ReplyTo != "" {
		m["reply_to_message"] = object{"message_id": number(in.ReplyTo), "from": object{"id": number(Bot), "is_bot": true}}
	}
	if in.File.Name != "" {
		m["caption"], m["document"] = m["text"], object{"file_id": in.id, "file_name": in.File.Name}
		delete(m, "text")
	}
	if in.pressed != "" {
		m["message_id"], m["from"] = number(in.on.ID), object{"id": number(Bot), "is_bot": true}
		return []object{{"callback_query": object{"id": in.id, "from": from, "message": m, "data": in.pressed}}}
	}
	return []object{{"message": m}}
}
