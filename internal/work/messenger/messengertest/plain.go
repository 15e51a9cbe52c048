package messengertest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"reeve/internal/platform/webhook"
	"reeve/internal/work/messenger"
)

func plainRefusal(w http.ResponseWriter) func(int) {
	return func(status int) {
		if status == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "1")
		}
		answer(w, status, object{"http": status, "error": http.StatusText(status)})
	}
}

func (f *Fake) ntfy(mux *http.ServeMux) {
	mux.HandleFunc("POST /{$}", func(w http.ResponseWriter, r *http.Request) {
		var in struct {
			Topic, Title, Message, Click string
			Tags                         []string
		}
		f.readJSON(r.Body, &in)
		f.check(in.Topic == "news" && len(in.Message) < 4096, "this is for another topic, or too long: %+v", in)
		p := Post{Text: strings.Join([]string{in.Title, in.Message, in.Click}, "\n"), wire: object{"tags": in.Tags}}
		if r.Header.Get("Authorization") != "Bearer "+Token {
			plainRefusal(w)(http.StatusUnauthorized)
		} else if f.accept(r, &p, "", plainRefusal(w)) {
			answer(w, http.StatusOK, object{"id": p.ID, "event": "message"})
		}
	})
	mux.HandleFunc("GET /news/json", func(w http.ResponseWriter, r *http.Request) {
		f.check(r.FormValue("poll") == "1", "this would never end")
		for _, p := range f.history(messenger.Place{}) {
			_ = json.NewEncoder(w).Encode(object{"id": p.ID, "event": "message", "tags": p.wire["tags"]})
		}
	})
}

func (f *Fake) webhook(mux *http.ServeMux) {
	mux.HandleFunc("POST /{$}", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if _, err := webhook.Check(r.Header, Token, time.Now(), body); err != nil {
			plainRefusal(w)(http.StatusUnauthorized)
			return
		}
		var in messenger.Posted
		f.readJSON(bytes.NewReader(body), &in)
		p := Post{ID: in.ID, Place: messenger.Place{Thread: in.Thread}, Text: strings.Join([]string{in.Title, in.Text, in.Link}, "\n"), Buttons: in.Buttons}
		if in.File != nil {
			p.File = *in.File
		}
		f.accept(r, &p, map[string]string{"edit": in.ID}[in.Type], plainRefusal(w))
	})
}

func (f *Fake) deliver(in Input) {
	said := messenger.Said{User: in.User, Name: "user" + in.User, Thread: in.Thread, ReplyTo: in.ReplyTo, Text: in.Text, Button: in.pressed}
	if in.File.Name != "" {
		said.Files = []messenger.File{in.File}
	}
	body, _ := json.Marshal(said)
	r, err := http.NewRequestWithContext(f.t.Context(), http.MethodPost, f.Reeve, bytes.NewReader(body))
	if err != nil {
		f.t.Fatal(err)
	}
	webhook.Sign(r.Header, Token, in.id, time.Now(), body)
	r.Close = true
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		f.t.Fatal(err)
	}
	problem, _ := io.ReadAll(response.Body)
	f.check(response.Body.Close() == nil && response.StatusCode == http.StatusAccepted, "a delivery was refused: %s", problem)
}
