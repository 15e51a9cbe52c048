package messenger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/platform/webhook"
	"reeve/internal/work/outbox"
)

// maxID is the length, in bytes, of the longest id or name in a delivery.
const maxID = 100

// hook trades signed deliveries with any program.
type hook struct{ url, secret string }

// A Posted is the body of a delivery that Reeve sends.
type Posted struct {
	// Type is message, file or edit. ID is that of the delivery, and for an edit of the message.
	Type    string   `json:"type"`
	ID      string   `json:"id"`
	Thread  string   `json:"thread,omitempty"`
	Kind    string   `json:"kind,omitempty"`
	Title   string   `json:"title,omitempty"`
	Text    string   `json:"text,omitempty"`
	Link    string   `json:"link,omitempty"`
	Buttons []Button `json:"buttons,omitempty"`
	File    *File    `json:"file,omitempty"`
}

// A Said is the body of a delivery that Reeve takes.
type Said struct {
	User    string `json:"user"`
	Name    string `json:"name,omitempty"`
	Thread  string `json:"thread,omitempty"`
	ReplyTo string `json:"reply_to,omitempty"`
	Text    string `json:"text,omitempty"`
	Button  string `json:"button,omitempty"`
	Files   []File `json:"files,omitempty"`
}

// A File is one in a delivery, where its content is in base64.
type File struct {
	Name    string `json:"name"`
	Content []byte `json:"content"`
}

func (h *hook) Send(ctx context.Context, m Message, mark string) (string, error) {
	if h.url == "" {
		return "", &outbox.Refusal{Err: errors.New("the channel has no base_url to send to")}
	}
	id := strings.TrimPrefix(mark, outbox.MarkPrefix)
	p := Posted{Type: "message", ID: id, Thread: m.Thread, Kind: m.Kind, Title: m.Title, Text: Markdown(m.Parts), Link: m.Link, Buttons: m.Buttons}
	if m.Replaces != "" {
		p.Type, p.ID = "edit", m.Replaces
	} else if m.File != "" {
		p.Type, p.File = "file", &File{m.File, m.Data}
	}
	body, header := asJSON(p), http.Header{}
	webhook.Sign(header, h.secret, id, time.Now(), body.data)
	a, err := request(ctx, http.MethodPost, h.url, header, body)
	return p.ID, cmp.Or(err, a.failure("the webhook", ""))
}

func (*hook) Find(context.Context, Message, string, time.Time) (string, error) {
	return "", outbox.ErrNoLookUp
}

// Receive reads a delivery, if the client is a webhook's and its secret has signed that.
func Receive(c Client, header http.Header, body []byte) (Input, error) {
	h, ok := c.(*hook)
	if !ok {
		return Input{}, webhook.ErrUnsigned()
	}
	// A signature that has no time could be replayed once its id has been forgotten.
	header = header.Clone()
	header.Del("X-Hub-Signature-256")
	id, err := webhook.Check(header, h.secret, time.Now(), body)
	if err != nil {
		return Input{}, err
	}
	var s Said
	decoder := json.NewDecoder(strings.NewReader(text.Decode(body)))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&s)
	switch {
	case err != nil:
		err = hint.Invalidf("the delivery can't be read: %w", err)
	case s.User == "" || strings.TrimSpace(s.Text)+s.Button == "" && len(s.Files) == 0:
		err = hint.Invalidf("the delivery needs a user, and text, a button or files")
	case max(len(id), len(s.User), len(s.Name), len(s.Thread), len(s.ReplyTo), len(s.Button)) > maxID:
		err = hint.Invalidf("an id or a name takes at most %d bytes", maxID)
	}
	in := Input{ID: id, Place: Place{Thread: s.Thread}, User: s.User, Name: s.Name, Addressed: true, ReplyTo: s.ReplyTo, Text: s.Text, Pressed: s.Button}
	for _, f := range s.Files {
		in.Files = append(in.Files, Upload{f.Name, func(context.Context) ([]byte, error) { return f.Content, nil }})
	}
	return in, hint.With(err, `Send JSON such as {"user": "ann", "thread": "1", "text": "!help"}.`)
}
