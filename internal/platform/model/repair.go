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
// never depends on what follows. So a request extends the one before it, and
// if messages do, only the new ones are worked on. What it has returned never
// changes.
func (h *history) repair(messages []Message, spec Spec) []Message {
	if !h.leadsTo(messages, spec) {
		*h = history{origin: spec.Name, images: spec.Images, ids: callIDs{}}
	}
	for _, m := range messages[len(h.given):] {
		h.given = append(h.given, m)
		if m.Role == Assistant {
			h.assistant(m)
		} else {
			h.user(m)
		}
	}
	if len(h.out) == 0 || h.out[len(h.out)-1].Role != User {
		h.add(User, Part{Kind: TextPart, Text: noUserTurn})
		// That prompt is for this request alone, so nothing may be built on it.
		h.prompted = false
	}
	return slices.Clip(h.out)
}

// A history is the last conversation that was repaired, and no other.
type history struct {
	// origin and images are the model's name, and whether it can see.
	origin     string
	images     bool
	given, out []Message
	ids        callIDs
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

// leadsTo reports whether messages are those given, which ended with a prompt,
// and then nothing or an answer. Anything else could change what is in out.
func (h *history) leadsTo(messages []Message, spec Spec) bool {
	n := len(h.given)
	if !h.prompted || h.origin != spec.Name || h.images != spec.Images || len(messages) < n {
		return false
	}
	return (len(messages) == n || isAnswer(messages[n])) && slices.EqualFunc(h.given, messages[:n], Message.Equal)
}

func (h *history) assistant(m Message) {
	if !isAnswer(m) {
		return
	}
	if len(h.out) == 0 {
		h.add(User, Part{Kind: TextPart, Text: noUserTurn})
	}
	own := m.Origin == h.origin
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
	h.waiting = append(h.waiting, standIn{given, &Result{CallID: p.Call.ID, Text: noResult, IsError: true}})
}

func (h *history) user(m Message) {
	h.prompted = true
	for _, p := range m.Parts {
		switch {
		case p.Kind == ResultPart:
			h.answer(*p.Result)
		case p.Kind == ImagePart && !h.images:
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
	if len(r.Images) > 0 && !h.images {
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
	last.Parts = append(last.Parts, p)
}

func isAnswer(m Message) bool {
	return m.Role == Assistant && slices.ContainsFunc(m.Parts, func(p Part) bool { return p.Kind == CallPart || isSpeech(p) })
}

func isSpeech(p Part) bool { return p.Kind == TextPart && !blank(p.Text) }
