package builtin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

const (
	recallName = "recall"
	// maxRecalled is how many bytes one call gives at most, and maxHits how many events a search.
	maxRecalled, maxHits = 24 << 10, 12
)

// recallSpec is offered from when anything has been left out of the conversation.
func recallSpec() model.Tool {
	return model.Tool{
		Name:        recallName,
		Description: "Read what was pruned or summarised from this conversation. Give `query` for the latest events that hold all its words, or `event` for one whole, from byte `offset`.",
		Schema:      json.RawMessage(`{"type":"object","properties":{"query":{"type":"string"},"event":{"type":"integer"},"offset":{"type":"integer"}}}`),
	}
}

func (t *turn) prepareRecall(raw json.RawMessage) (tool.Call, error) {
	var in struct {
		Query         string
		Event, Offset int64
	}
	if json.Unmarshal(raw, &in) != nil || in.Event <= 0 && strings.TrimSpace(in.Query) == "" || in.Offset < 0 {
		return tool.Call{}, errors.New("recall takes {query}, or {event, offset} as numbers")
	}
	call := tool.Call{Action: rules.Action{Kind: rules.Internal}, Summary: text.Shorten(text.Line(t.Masker.Mask(in.Query)), 200)}
	find := func(ctx context.Context) (tool.Result, error) { return t.searchLedger(ctx, in.Query) }
	if in.Event > 0 {
		call.Summary = fmt.Sprint("event ", in.Event)
		find = func(ctx context.Context) (tool.Result, error) { return t.recallEvent(ctx, in.Event, int(in.Offset)) }
	}
	call.Run = func(ctx context.Context) tool.Result {
		r, err := find(ctx)
		if err != nil {
			return tool.Result{IsError: true, Brief: "failed", Text: err.Error()}
		}
		return r
	}
	return call, nil
}

// A memory is what one event gave the conversation.
type memory struct {
	seq         int64
	about, text string
	result      session.ToolFinished
}

func memories(handle func(memory) error) store.Handler {
	return store.Each(
		store.Try(func(e store.Event, m session.UserMessage) error {
			return handle(memory{seq: e.Seq, about: string(m.Source), text: m.Text})
		}),
		store.Try(func(e store.Event, m session.AssistantMessage) error {
			if slices.ContainsFunc(m.Calls(), func(c model.Call) bool { return c.Name == recallName }) {
				return nil
			}
			return handle(memory{seq: e.Seq, about: "you", text: tell(m.Message, math.MaxInt)})
		}),
		store.Try(func(e store.Event, n Noted) error { return handle(memory{seq: e.Seq, about: "Reeve", text: n.Text}) }),
		store.Try(func(e store.Event, f session.ToolFinished) error {
			return handle(memory{e.Seq, f.Tool + " " + text.Shorten(f.Summary, 80), f.Output, f})
		}),
	)
}

var errRecalled = errors.New("the event is found")

func (t *turn) recallEvent(ctx context.Context, seq int64, offset int) (r tool.Result, err error) {
	var found memory
	_, err = t.host.Replay(ctx, seq-1, memories(func(m memory) error {
		found = m
		return errRecalled
	}))
	if !errors.Is(err, errRecalled) || found.seq != seq {
		return r, fmt.Errorf("event %d is no message or result; search with a query", seq)
	}
	if name := found.result.OutputBlob; name != "" {
		whole, err := t.host.Blob(ctx, name)
		if err != nil {
			return r, err
		}
		found.text = text.Clean(string(whole))
	}
	rest := strings.ToValidUTF8(found.text[min(offset, len(found.text)):], "")
	r.Text = text.Head(rest, min(maxRecalled, cmp.Or(t.window()/8*bytesPerToken, maxRecalled)))
	if r.Brief = text.Size(int64(len(r.Text))); len(r.Text) < len(rest) {
		r.Text += fmt.Sprintf("\n[It has %d bytes. Go on from offset %d]", len(found.text), offset+len(r.Text))
	}
	for _, image := range found.result.Images {
		data, err := t.host.Blob(ctx, image.Blob)
		if err != nil {
			return r, err
		}
		r.Images = append(r.Images, model.Image{MediaType: image.MediaType, Data: data})
	}
	return r, nil
}

func (t *turn) searchLedger(ctx context.Context, query string) (tool.Result, error) {
	words := strings.Fields(strings.ToLower(query))
	var hits []string
	count := 0
	_, err := t.host.Replay(ctx, 0, memories(func(m memory) error {
		whole := strings.ToLower(m.about + "\n" + m.text)
		if m.result.Tool == recallName || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(whole, word) }) {
			return nil
		}
		from := min(max(strings.Index(strings.ToLower(m.text), words[0])-60, 0), len(m.text))
		snippet := text.Line(text.Head(strings.ToValidUTF8(m.text[from:], ""), 200))
		hits = append(hits[max(len(hits)-maxHits+1, 0):], fmt.Sprintf("event %d (%s): %s\n", m.seq, m.about, snippet))
		count++
		return nil
	}))
	slices.Reverse(hits)
	if count > maxHits {
		hits = append(hits, fmt.Sprintf("[%d earlier events match too. Add words to narrow the search]", count-maxHits))
	}
	return tool.Result{Text: cmp.Or(strings.Join(hits, ""), "No event holds all of those words."), Brief: text.Count(count, "event")}, err
}
