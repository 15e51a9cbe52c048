package messenger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/work/outbox"
)

// slack uses the Web API, and Socket Mode.
type slack struct{ base, token, appToken string }

type slackMessage struct {
	Type, Subtype, User, Text, Channel, TS string

	ThreadTS    string `json:"thread_ts"`
	ChannelType string `json:"channel_type"`
	BotID       string `json:"bot_id"`
	Edited      *struct{}
	Files       []slackFile
	Metadata    struct {
		Payload struct{ Mark any } `json:"event_payload"`
	}
}

type slackFile struct {
	ID, Name, Title string
	URL             string `json:"url_private_download"`
}

type slackAnswer struct {
	OK                     bool
	Error, Needed, TS, URL string

	UserID    string `json:"user_id"`
	UploadURL string `json:"upload_url"`
	FileID    string `json:"file_id"`
	File      slackFile
	Messages  []slackMessage
	Metadata  struct {
		Next string `json:"next_cursor"`
		// Faults say which part of a request an error such as invalid_blocks is about.
		Faults []string `json:"messages"`
	} `json:"response_metadata"`
}

// call takes pairs of a name and a value, and leaves out those that are empty.
func (s *slack) call(ctx context.Context, token, method string, pairs ...string) (out slackAnswer, err error) {
	form := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			form.Set(pair[0], pair[1])
		}
	}
	a, err := request(ctx, http.MethodPost, s.base+"/"+method, authorized("Bearer "+token), payload{"application/x-www-form-urlencoded", []byte(form.Encode())})
	if err != nil {
		return out, err
	}
	unreadable := json.Unmarshal(a.body, &out)
	if err := cmp.Or(a.failure("Slack", out.Error), unreadable); err != nil || out.OK {
		return out, err
	}
	said := strings.TrimSpace(out.Error+" "+out.Needed) + " " + strings.Join(out.Metadata.Faults, "; ")
	err = fmt.Errorf("%s at Slack: %s", method, text.Shorten(text.Line(strings.TrimSpace(said)), 300))
	if out.Error == "internal_error" || out.Error == "fatal_error" {
		return out, err
	}
	return out, &outbox.Refusal{Err: err, Wait: a.wait, Passing: slices.Contains([]string{"ratelimited", "rate_limited", "service_unavailable", "request_timeout"}, out.Error)}
}

func (s *slack) Send(ctx context.Context, m Message, mark string) (string, error) {
	if m.File != "" {
		return s.upload(ctx, m, mark)
	}
	// This text is only for notifications.
	brief := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(cmp.Or(m.Title, Defuse(text.Shorten(m.plain(), 200))))
	fields := []string{"channel", m.Room, "text", brief, "blocks", string(encode(slackBlocks(m))), "parse", "none"}
	if m.Replaces != "" {
		out, err := s.call(ctx, s.token, "chat.update", append(fields, "ts", m.Replaces)...)
		return out.TS, err
	}
	out, err := s.call(ctx, s.token, "chat.postMessage", append(fields, "thread_ts", m.Thread, "mrkdwn", "false", "unfurl_links", "false", "unfurl_media", "false",
		"metadata", string(encode(object{"event_type": "reeve_message", "event_payload": object{"mark": mark}})))...)
	return out.TS, err
}

// slackBlocks uses rich text, in which Slack reads no markup.
func slackBlocks(m Message) []object {
	var elements, buttons []object
	add := func(kind string, inner ...object) {
		elements = append(elements, object{"type": kind, "elements": inner})
	}
	styled := func(r run) object {
		if r.style == "" {
			return object{"type": "text", "text": r.text}
		}
		return object{"type": "text", "text": r.text, "style": object{r.style: true}}
	}
	if m.Title != "" {
		add("rich_text_section", styled(run{m.Title, "bold"}))
	}
	for _, p := range m.Parts {
		if p.Code {
			add("rich_text_preformatted", styled(run{text: p.Text}))
			continue
		}
		var inner []object
		for _, r := range runs(p.Text) {
			inner = append(inner, styled(r))
		}
		add("rich_text_section", inner...)
	}
	if m.Link != "" {
		add("rich_text_section", object{"type": "link", "url": m.Link})
	}
	blocks := []object{{"type": "rich_text", "elements": elements}}
	for _, b := range m.Buttons {
		buttons = append(buttons, object{"type": "button", "text": object{"type": "plain_text", "text": b.Label}, "action_id": b.Value, "value": b.Value})
	}
	if len(buttons) > 0 {
		blocks = append(blocks, object{"type": "actions", "elements": buttons})
	}
	return blocks
}

func (s *slack) upload(ctx context.Context, m Message, mark string) (string, error) {
	slot, err := s.call(ctx, s.token, "files.getUploadURLExternal", "filename", m.File, "length", strconv.Itoa(len(m.Data)))
	if err := cmp.Or(err, s.own(slot.UploadURL)); err != nil {
		return "", harmless(err)
	}
	a, err := request(ctx, http.MethodPost, slot.UploadURL, authorized("Bearer "+s.token), asUpload("file", m))
	if err := cmp.Or(err, a.failure("Slack", "")); err != nil {
		return "", harmless(err)
	}
	_, err = s.call(ctx, s.token, "files.completeUploadExternal", "channel_id", m.Room, "thread_ts", m.Thread,
		"files", string(encode([]object{{"id": slot.FileID, "title": m.File + " " + mark}})))
	return slot.FileID, err
}

func (s *slack) own(address string) error {
	return within(address, s.base, "slack.com", "slack-gov.com")
}

func (s *slack) Find(ctx context.Context, m Message, mark string, since time.Time) (string, error) {
	method, cursor := "conversations.history", ""
	if m.Thread != "" {
		method = "conversations.replies"
	}
	for range maxPages {
		page, err := s.call(ctx, s.token, method, "channel", m.Room, "ts", m.Thread, "oldest", strconv.FormatInt(since.Add(-clockSlack).Unix(), 10),
			"include_all_metadata", "1", "limit", "200", "cursor", cursor)
		// A token may be allowed to post where it may not read.
		if slices.Contains([]string{"missing_scope", "not_allowed_token_type", "not_in_channel"}, page.Error) {
			return "", fmt.Errorf("%w: %w", outbox.ErrNoLookUp, err)
		}
		for _, found := range page.Messages {
			if found.Metadata.Payload.Mark == mark {
				return found.TS, nil
			} else if len(found.Files) > 0 && strings.HasSuffix(found.Files[0].Title, mark) {
				return found.Files[0].ID, nil
			}
		}
		// Slack shares a file some time after it has taken it.
		if cursor = page.Metadata.Next; err == nil && cursor == "" && m.File != "" {
			return "", outbox.ErrNoLookUp
		} else if err != nil || cursor == "" {
			return "", err
		}
	}
	return "", errTooMuchSince
}

type slackEnvelope struct {
	Type, Reason string
	ID           string `json:"envelope_id"`
	Payload      json.RawMessage
}

func (s *slack) Listen(ctx context.Context, ear Ear) error {
	me, err := s.call(ctx, s.token, "auth.test")
	if err != nil {
		return err
	}
	opened, err := s.call(ctx, s.appToken, "apps.connections.open")
	if err != nil {
		return err
	}
	conn, err := dial[slackEnvelope](ctx, opened.URL)
	if err != nil {
		return err
	}
	defer func() { _ = conn.CloseNow() }()
	handle := func(e slackEnvelope) error {
		switch {
		case e.Type == "hello":
			return ear.Up()
		case e.Type == "disconnect":
			return errors.New("the connection was ended by Slack: " + text.Shorten(text.Line(e.Reason), 100))
		case e.ID == "":
			return nil
		}
		if in := s.input(e, me.UserID); in.User != "" {
			if _, err := ear.Hear(ctx, in); err != nil {
				return err
			}
		}
		return conn.write(ctx, object{"envelope_id": e.ID})
	}
	return conn.follow(ctx, func(slackEnvelope) bool { return true }, handle, socketTimeout, socketTimeout, func() error {
		ctx, cancel := context.WithTimeout(ctx, socketTimeout)
		defer cancel()
		return conn.Ping(ctx)
	})
}

// input has no user for what is neither a person's new message nor a press.
func (s *slack) input(envelope slackEnvelope, me string) (in Input) {
	var p struct {
		Type      string
		Event     slackMessage
		User      struct{ ID, Name string }
		Container struct {
			Channel  string `json:"channel_id"`
			TS       string `json:"message_ts"`
			ThreadTS string `json:"thread_ts"`
		}
		Actions []struct {
			Value string
			TS    string `json:"action_ts"`
		}
	}
	if json.Unmarshal(envelope.Payload, &p) != nil {
		return in
	}
	if at := p.Container; p.Type == "block_actions" && len(p.Actions) > 0 {
		return Input{
			ID: "press " + p.User.ID + " " + p.Actions[0].TS, Place: Place{at.Channel, cmp.Or(at.ThreadTS, at.TS)},
			User: p.User.ID, Name: p.User.Name, Addressed: true, Pressed: p.Actions[0].Value,
		}
	}
	e, mention := p.Event, "<@"+me+">"
	if e.Type != "message" && e.Type != "app_mention" || e.BotID != "" || e.Edited != nil || !slices.Contains([]string{"", "file_share", "thread_broadcast"}, e.Subtype) {
		return in
	}
	// A mention comes as two events, which have this id in common.
	in = Input{ID: e.Channel + " " + e.TS, Place: Place{e.Channel, cmp.Or(e.ThreadTS, e.TS)}, User: e.User}
	in.Addressed = e.ChannelType == "im" || strings.Contains(e.Text, mention)
	in.Text = regexp.MustCompile(`<(https?|mailto):[^>]*>`).ReplaceAllStringFunc(strings.ReplaceAll(e.Text, mention, ""), asTyped)
	in.Text = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&").Replace(in.Text)
	for _, f := range e.Files {
		in.Files = append(in.Files, Upload{cmp.Or(f.Name, f.ID), func(ctx context.Context) ([]byte, error) { return s.fetch(ctx, f) }})
	}
	return in
}

func (s *slack) fetch(ctx context.Context, f slackFile) ([]byte, error) {
	// In a channel that is shared with another workspace, an event has only the file's id.
	if f.URL == "" {
		info, err := s.call(ctx, s.token, "files.info", "file", f.ID)
		if f = info.File; err != nil {
			return nil, err
		} else if f.URL == "" {
			return nil, errors.New("it is not kept at Slack")
		}
	}
	if err := s.own(f.URL); err != nil {
		return nil, err
	}
	a, err := exchange(ctx, http.MethodGet, f.URL, authorized("Bearer "+s.token), payload{})
	if err == nil && a.status == http.StatusFound {
		err = hint.With(errors.New("its address leads to Slack's sign-in page"), "Give the app the scope files:read, and install it again.")
	}
	return a.body, cmp.Or(err, a.failure("Slack", ""))
}

// asTyped undoes a link of Slack's making, such as the one that it makes of setup.py.
func asTyped(link string) string {
	address, label, labelled := strings.Cut(strings.Trim(link, "<>"), "|")
	switch {
	case !labelled:
		return address
	case strings.HasSuffix(address, label):
		return label
	}
	return label + " (" + address + ")"
}
