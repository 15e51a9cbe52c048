package messenger

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"reeve/internal/platform/text"
)

// discord uses the HTTP API, and the gateway.
type discord struct{ base, token string }

// Numbers that Discord's API gives a meaning.
const (
	unknownChannel, threadExists = 10003, 160004
	suppressEmbeds               = 1 << 2
	actionRow, button, secondary = 1, 2, 2
	buttonsInRow, historyPage    = 5, 100
	snowflakeEpoch               = 1420070400000
)

type discordUser struct {
	ID, Username string
	Bot          bool
}

type discordMessage struct {
	ID, Content string
	Type        int
	Channel     string `json:"channel_id"`
	Guild       string `json:"guild_id"`
	Author      discordUser
	Mentions    []discordUser
	ReplyTo     *discordMessage `json:"referenced_message"`
	Attachments []struct{ Filename, URL string }
}

// call also returns Discord's own code for a failure.
func (d *discord) call(ctx context.Context, method, path string, body payload, result any) (code int, err error) {
	header := authorized("Bot " + d.token)
	header.Set("User-Agent", "DiscordBot (reeve, 1)")
	a, err := request(ctx, method, d.base+path, header, body)
	if err != nil || a.status/100 == 2 && result == nil {
		return 0, err
	} else if a.status/100 == 2 {
		return 0, json.Unmarshal(a.body, result)
	}
	var problem struct {
		Code       int
		Message    string
		RetryAfter float64 `json:"retry_after"`
	}
	_ = json.Unmarshal(a.body, &problem) // A proxy's answer has only its status.
	a.wait = max(a.wait, seconds(problem.RetryAfter))
	return problem.Code, a.failure("Discord", problem.Message)
}

// messagesAt relies on a thread being a channel, with the id of the message that it began at.
func messagesAt(p Place) string { return "/channels/" + cmp.Or(p.Thread, p.Room) + "/messages" }

func (d *discord) Send(ctx context.Context, m Message, mark string) (string, error) {
	var sent discordMessage
	content := discordContent(m, mark)
	if m.Replaces != "" {
		_, err := d.call(ctx, http.MethodPatch, messagesAt(m.Place)+"/"+m.Replaces, asJSON(content), &sent)
		return sent.ID, err
	}
	content["nonce"], content["enforce_nonce"] = mark, true
	body := asJSON(content)
	if m.File != "" {
		content["attachments"] = []object{{"id": 0, "filename": m.File}}
		body = asUpload("files[0]", m, "payload_json", string(encode(content)))
	}
	code, err := d.call(ctx, http.MethodPost, messagesAt(m.Place), body, &sent)
	if code != unknownChannel || m.Thread == "" {
		return sent.ID, err
	}
	name := text.Shorten(cmp.Or(m.Title, strings.TrimSpace(text.Line(m.plain())), "Reeve"), 90)
	if code, err := d.call(ctx, http.MethodPost, "/channels/"+m.Room+"/messages/"+m.Thread+"/threads", asJSON(object{"name": name}), nil); err != nil && code != threadExists {
		return "", harmless(fmt.Errorf("no thread can be started: %w", err))
	}
	_, err = d.call(ctx, http.MethodPost, messagesAt(m.Place), body, &sent)
	return sent.ID, err
}

// discordContent has the mark in small print, since history does not give a nonce back.
func discordContent(m Message, mark string) object {
	var title string
	if m.Title != "" {
		title = "**" + regexp.MustCompile("[*_~|`\\\\<[]").ReplaceAllString(m.Title, `\$0`) + "**"
	}
	rows := []object{}
	for some := range slices.Chunk(m.Buttons, buttonsInRow) {
		var row []object
		for _, b := range some {
			row = append(row, object{"type": button, "style": secondary, "label": b.Label, "custom_id": b.Value})
		}
		rows = append(rows, object{"type": actionRow, "components": row})
	}
	lines := slices.DeleteFunc([]string{title, Markdown(m.Parts), m.Link, "-# " + mark}, func(line string) bool { return line == "" })
	return object{"content": strings.Join(lines, "\n"), "components": rows, "flags": suppressEmbeds, "allowed_mentions": object{"parse": []string{}}}
}

func (d *discord) Find(ctx context.Context, m Message, mark string, since time.Time) (string, error) {
	after := uint64(since.Add(-clockSlack).UnixMilli()-snowflakeEpoch) << 22
	for range maxPages {
		var page []discordMessage
		code, err := d.call(ctx, http.MethodGet, fmt.Sprintf("%s?limit=%d&after=%d", messagesAt(m.Place), historyPage, after), payload{}, &page)
		for _, found := range page {
			if found.Author.Bot && strings.HasSuffix(found.Content, mark) {
				return found.ID, nil
			}
			id, _ := strconv.ParseUint(found.ID, 10, 64)
			after = max(after, id)
		}
		if code == unknownChannel {
			return "", nil
		} else if err != nil || len(page) < historyPage {
			return "", err
		}
	}
	return "", errTooMuchSince
}
