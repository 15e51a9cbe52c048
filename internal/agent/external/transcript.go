package external

import (
	"context"
	"fmt"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/guard/secret"
	"reeve/internal/platform/model"
	"reeve/internal/platform/text"
)

const (
	// MaxMessage is how many bytes of one message are stored: half from each end.
	MaxMessage = 1 << 20
	// slack is kept past a cut until the text is masked, so that no secret is halved.
	slack = 16 << 10
	// maxBatch is how many messages and calls one write to the ledger holds.
	maxBatch = 256
)

// A transcript joins an agent's chunks into messages, and writes them and its calls in
// batches. While a batch waits, so do the deltas that follow it.
type transcript struct {
	ledger session.Host
	masker *secret.Masker
	batch  []session.Sight

	id            string
	thought, said ends
	unstreamed    []model.Delta
	// answer is the last message that had words.
	answer string
}

func (s *transcript) say(isThought bool, messageID, words string) {
	if messageID != "" && s.id != "" && messageID != s.id || isThought && s.said.size > 0 {
		s.endMessage()
	}
	part, kind := &s.said, model.TextPart
	if s.id = messageID; isThought {
		part, kind = &s.thought, model.ThinkingPart
	}
	if shown := part.add(words); shown != "" {
		s.unstreamed = append(s.unstreamed, model.Delta{Kind: kind, Text: shown})
	}
	s.stream()
}

func (s *transcript) stream() {
	if len(s.batch) == 0 {
		for _, d := range s.unstreamed {
			s.ledger.Streamed(d)
		}
		s.unstreamed = nil
	}
}

// endMessage closes the message under way. It holds no calls, which the built-in agent
// would take for its own if it went on with the session.
func (s *transcript) endMessage() {
	m := model.Message{Role: model.Assistant}
	if thought := s.thought.text(s.masker); thought != "" {
		m.Parts = append(m.Parts, model.Part{Kind: model.ThinkingPart, Text: thought})
	}
	if said := s.said.text(s.masker); said != "" {
		m.Parts, s.answer = append(m.Parts, model.Part{Kind: model.TextPart, Text: said}), said
	}
	if s.thought, s.said, s.unstreamed = (ends{}), (ends{}), nil; m.Parts != nil {
		s.batch = append(s.batch, session.Sight{Said: &m})
	}
}

func (s *transcript) see(sight session.Sight) {
	s.endMessage()
	s.batch = append(s.batch, sight)
}

func (s *transcript) isFull() bool { return len(s.batch) >= maxBatch }

func (s *transcript) flush(ctx context.Context) error {
	if len(s.batch) == 0 {
		return nil
	}
	err := s.ledger.Witness(ctx, s.batch...)
	s.batch = nil
	s.stream()
	return err
}

// ends keeps both ends of a text of any length.
type ends struct {
	head, tail []byte
	size       int
}

// add returns the part of the words that is in the first half of MaxMessage.
func (e *ends) add(words string) (early string) {
	const keep = MaxMessage/2 + slack
	n := min(len(words), keep-len(e.head))
	e.head, e.size = append(e.head, words[:n]...), e.size+len(words)
	if e.tail = append(e.tail, words[n:]...); len(e.tail) > 2*keep {
		e.tail = append([]byte{}, e.tail[len(e.tail)-keep:]...)
	}
	if e.size > MaxMessage/2 {
		return ""
	}
	return words
}

func (e *ends) text(masker *secret.Masker) string {
	if e.size == 0 {
		return ""
	}
	if e.size == len(e.head)+len(e.tail) {
		return strings.TrimSpace(text.Ends(text.Clean(masker.Mask(string(e.head)+string(e.tail))), MaxMessage))
	}
	head, tail := text.Head(masker.Mask(string(e.head)), MaxMessage/2), text.Tail(masker.Mask(string(e.tail)), MaxMessage/2)
	return strings.TrimSpace(text.Clean(fmt.Sprintf("%s\n[… %d bytes left out …]\n%s", head, e.size-len(head)-len(tail), tail)))
}
