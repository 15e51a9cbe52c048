package model

import (
	"encoding/json"
	"errors"
	"slices"
	"sync"
)

// A link is an endpoint in a client's chain, with what it has refused so far.
// Without that, one image, signature or schema would fail every later request.
type link struct {
	Endpoint

	mu    sync.Mutex
	blind bool
	// stale is the last Replay of a history whose signatures were rejected, as
	// they are after a change of account or of the messages before them.
	stale   string
	history history
	// schemas has those that tools have come with, as they are sent, and unfit names the tools whose own were rejected.
	schemas map[string]json.RawMessage
	unfit   []string
}

// prepare returns req as it is to be sent.
func (l *link) prepare(req Request) Request {
	l.mu.Lock()
	defer l.mu.Unlock()
	spec := l.Spec
	spec.Images = spec.Images && !l.blind
	if l.stale != "" {
		req.Messages = slices.Clone(req.Messages)
		reached := false
		for i, m := range slices.Backward(req.Messages) {
			reached = reached || slices.ContainsFunc(m.Parts, func(p Part) bool { return p.Replay == l.stale })
			if reached {
				req.Messages[i].Origin = ""
			}
		}
	}
	req.Messages = l.history.repair(req.Messages, spec)
	req.Tools = slices.Clone(req.Tools)
	for i, t := range req.Tools {
		req.Tools[i] = l.fit(t)
	}
	return req
}

func (l *link) fit(t Tool) Tool {
	if slices.Contains(l.unfit, t.Name) {
		return t.inWords()
	}
	fitted, known := l.schemas[string(t.Schema)]
	if !known {
		if fitted = fitSchema(t.Schema); l.schemas == nil {
			l.schemas = map[string]json.RawMessage{}
		}
		l.schemas[string(t.Schema)] = fitted
	}
	t.Schema = fitted
	return t
}

// learn reports whether err rejects a part of sent that can be left out, and if
// so leaves it out from then on.
func (l *link) learn(sent Request, err error) bool {
	f, ok := errors.AsType[*Failure](err)
	if !ok {
		return false
	}
	var images bool
	var replay string
	for _, m := range sent.Messages {
		for _, p := range m.Parts {
			images = images || p.Kind == ImagePart || p.Kind == ResultPart && len(p.Result.Images) > 0
			if len(p.Replay) >= shortestSignature {
				replay = p.Replay
			}
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch unfit := f.rejectedSchema(sent.Tools); {
	case unfit != "":
		l.unfit = append(l.unfit, unfit)
	case images && f.rejectsImages():
		l.blind = true
	case replay != "" && f.rejectsSignature():
		l.stale = replay
	default:
		return false
	}
	return true
}

// shortestSignature tells a signature, which marks one place in a history, from
// a Replay that is only a word.
const shortestSignature = 24
