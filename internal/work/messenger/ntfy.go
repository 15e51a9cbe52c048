package messenger

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"
)

// ntfy pushes to one topic.
type ntfy struct{ base, topic, token string }

type ntfyMessage struct {
	ID, Error string
	Tags      []string
}

func (n *ntfy) call(ctx context.Context, method, path string, body payload) ([]byte, error) {
	var header http.Header
	if n.token != "" {
		header = authorized("Bearer " + n.token)
	}
	a, err := request(ctx, method, n.base+path, header, body)
	var problem ntfyMessage
	_ = json.Unmarshal(a.body, &problem) // A proxy's answer has only its status.
	return a.body, cmp.Or(err, a.failure("ntfy", problem.Error))
}

func (n *ntfy) Send(ctx context.Context, m Message, mark string) (string, error) {
	const usual, high = 3, 4
	body := object{"topic": n.topic, "title": m.Title, "message": cmp.Or(m.plain(), m.Title), "click": m.Link, "tags": []string{mark}, "priority": usual}
	if m.Kind == "ask" || m.Kind == "failure" {
		body["priority"] = high
	}
	// ntfy reads a body of twice a message's limit, which escapes for HTML could pass.
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(body); err != nil {
		return "", err
	}
	answer, err := n.call(ctx, http.MethodPost, "/", payload{mediaJSON, data.Bytes()})
	var sent ntfyMessage
	err = cmp.Or(err, json.Unmarshal(answer, &sent))
	return sent.ID, err
}

func (n *ntfy) Find(ctx context.Context, _ Message, mark string, since time.Time) (string, error) {
	lines, err := n.call(ctx, http.MethodGet, fmt.Sprintf("/%s/json?poll=1&since=%d&tags=%s", n.topic, since.Add(-clockSlack).Unix(), url.QueryEscape(mark)), payload{})
	for line := range bytes.Lines(lines) {
		var found ntfyMessage
		if json.Unmarshal(line, &found) == nil && slices.Contains(found.Tags, mark) {
			return found.ID, nil
		}
	}
	return "", err
}
