package model

import "slices"

// What a model reads in place of something that is missing.
const (
	noResult   = "This call was interrupted and has no result. It may or may not have taken effect."
	noOutput   = "(no output)"
	noImage    = "[An image is left out here, because this model cannot see images.]"
	noUserTurn = "Continue."
)

// repair returns a history that every provider accepts, for the model spec: it
// begins and ends with the user, roles alternate, nothing is empty, and each
// call is answered at the start of the next message.
//
// It leaves messages as they are, and what it makes of those before an answer
// never depends on what follows. So a request extends the one before it.
func repair(messages []Message, spec Spec) []Message {
	h := newHistory(messages, spec)
	for _, m := range messages {
		if m.Role == Assistant {
			h.assistant(m)
		} else {
			h.user(m)
		}
	}
	if len(h.out) == 0 || h.out[len(h.out)-1].Role != User {
		h.add(User, Part{Kind: TextPart, Text: noUserTurn})
	}
	return h.out
}

type history struct {
	spec Spec
	out  []Message
	ids  callIDs
	// parts and results back those of every message in out. A history is made
	// for each request, so it must not allocate for each step.
	parts   []Part
	results []Result
	// waiting holds the stand-ins after the last answer, in order.
	waiting []standIn
	// prompted is set if a user message has come since the last answer.
	prompted bool
}

// A standIn keeps the place of the result for the call that had the id given.
type standIn struct {
	given  string
	result *Result
}

func newHistory(messages []Message, spec Spec) *history {
	var parts, calls int
	for _, m := range messages {
		parts += len(m.Parts)
		for i := range m.Parts {
			if m.Parts[i].Kind == CallPart {
				calls++
			}
		}
	}
	// Beside the messages there may be a noUserTurn at each end.
	return &history{
		spec:    spec,
		out:     make([]Message, 0, len(messages)+2),
		ids:     make(callIDs, calls),
		parts:   make([]Part, 0, parts+2),
		results: make([]Result, 0, calls),
	}
}

func (h *history) assistant(m Message) {
	if !slices.ContainsFunc(m.Parts, func(p Part) bool { return p.Kind == CallPart || isSpeech(p) }) {
		return
	}
	if len(h.out) == 0 {
		h.add(User, Part{Kind: TextPart, Text: noUserTurn})
	}
	own := m.Origin == h.spec.Name
	// The model has answered without what is still missing, so it stays missing.
	if h.prompted {
		h.waiting = h.waiting[:0]
	}
	h.prompted = false
	earlier := len(h.waiting)
	for _, p := range m.Parts {
		if !own {
			p.Replay = ""
		}
		switch {
		case p.Kind == CallPart:
			h.await(&p)
		case p.Kind == ThinkingPart && own:
		case isSpeech(p), p.Kind == TextPart && p.Replay != "":
		default:
			continue
		}
		h.add(Assistant, p)
	}
	for _, s := range h.waiting[earlier:] {
		h.add(User, Part{Kind: ResultPart, Result: s.result})
	}
}

// await makes the call in p fit to send, and a stand-in for its result.
func (h *history) await(p *Part) {
	given := p.Call.ID
	if id := h.ids.claim(given); id != given || len(p.Call.Arguments) == 0 {
		call := *p.Call
		call.ID = id
		if len(call.Arguments) == 0 {
			call.Arguments = []byte("{}")
		}
		p.Call = &call
	}
	h.results = append(h.results, Result{CallID: p.Call.ID, Text: noResult, IsError: true})
	h.waiting = append(h.waiting, standIn{given, &h.results[len(h.results)-1]})
}

func (h *history) user(m Message) {
	h.prompted = true
	for _, p := range m.Parts {
		switch {
		case p.Kind == ResultPart:
			h.answer(*p.Result)
		case p.Kind == ImagePart && !h.spec.Images:
			h.add(User, Part{Kind: TextPart, Text: noImage})
		case p.Kind == ImagePart, isSpeech(p):
			h.add(User, p)
		}
	}
}

// answer puts r in the place of its stand-in. An orphan has none.
func (h *history) answer(r Result) {
	i := slices.IndexFunc(h.waiting, func(s standIn) bool { return s.given == r.CallID })
	if i < 0 {
		return
	}
	place := h.waiting[i].result
	h.waiting = slices.Delete(h.waiting, i, i+1)
	if blank(r.Text) {
		r.Text = noOutput
	}
	if len(r.Images) > 0 && !h.spec.Images {
		r.Text, r.Images = r.Text+"\n"+noImage, nil
	}
	r.CallID = place.CallID
	*place = r
}

func (h *history) add(role Role, p Part) {
	if len(h.out) == 0 || h.out[len(h.out)-1].Role != role {
		h.out = append(h.out, Message{Role: role})
	}
	last := &h.out[len(h.out)-1]
	h.parts = append(h.parts, p)
	end := len(h.parts)
	last.Parts = h.parts[end-len(last.Parts)-1 : end : end]
}

func isSpeech(p Part) bool { return p.Kind == TextPart && !blank(p.Text) }
