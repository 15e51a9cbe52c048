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
	h := history{
		spec:    spec,
		out:     make([]Message, 0, len(messages)+2),
		ids:     make(callIDs, len(messages)/2),
		waiting: map[string][]*Result{},
	}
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
	// waiting holds, by call id, the stand-ins after the last answer.
	waiting map[string][]*Result
	// prompted is set if a user message has come since the last answer.
	prompted bool
}

func (h *history) assistant(m Message) {
	if !slices.ContainsFunc(m.Parts, func(p Part) bool { return p.Kind == CallPart || isSpeech(p) }) {
		return
	}
	if len(h.out) == 0 {
		h.add(User, Part{Kind: TextPart, Text: noUserTurn})
	}
	own := m.Origin == h.spec.Name
	var results []Part
	// The model has answered without what is still missing, so it stays missing.
	if h.prompted {
		clear(h.waiting)
	}
	h.prompted = false
	for _, p := range m.Parts {
		if !own {
			p.Replay = ""
		}
		switch {
		case p.Kind == CallPart:
			results = append(results, h.await(&p))
		case p.Kind == ThinkingPart && own:
		case isSpeech(p), p.Kind == TextPart && p.Replay != "":
		default:
			continue
		}
		h.add(Assistant, p)
	}
	for _, r := range results {
		h.add(User, r)
	}
}

// await makes the call in p fit to send, and returns a stand-in for its result.
func (h *history) await(p *Part) Part {
	given := p.Call.ID
	if id := h.ids.claim(given); id != given || len(p.Call.Arguments) == 0 {
		call := *p.Call
		call.ID = id
		if len(call.Arguments) == 0 {
			call.Arguments = []byte("{}")
		}
		p.Call = &call
	}
	result := &Result{CallID: p.Call.ID, Text: noResult, IsError: true}
	h.waiting[given] = append(h.waiting[given], result)
	return Part{Kind: ResultPart, Result: result}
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
	places := h.waiting[r.CallID]
	if len(places) == 0 {
		return
	}
	if len(places) == 1 {
		delete(h.waiting, r.CallID)
	} else {
		h.waiting[r.CallID] = places[1:]
	}
	if blank(r.Text) {
		r.Text = noOutput
	}
	if len(r.Images) > 0 && !h.spec.Images {
		r.Text, r.Images = r.Text+"\n"+noImage, nil
	}
	r.CallID = places[0].CallID
	*places[0] = r
}

func (h *history) add(role Role, p Part) {
	if len(h.out) == 0 || h.out[len(h.out)-1].Role != role {
		h.out = append(h.out, Message{Role: role})
	}
	last := &h.out[len(h.out)-1]
	last.Parts = append(last.Parts, p)
}

func isSpeech(p Part) bool { return p.Kind == TextPart && !blank(p.Text) }
