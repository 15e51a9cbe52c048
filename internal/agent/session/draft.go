package session

import (
	"strings"
	"sync"

	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

// A Draft keeps the first maxDraft bytes of its text, and the last maxThought of its thinking.
const maxDraft, maxThought = 512 << 10, 4 << 10

// A Draft is an answer that is being written. It is masked, and never stored.
type Draft struct {
	// ID is new for each answer, and for each try at one.
	ID       string `json:"id"`
	Text     string `json:"text"`
	Thinking string `json:"thinking,omitempty"`
}

// Drafts holds the answers that this process is being given, for those who come to
// listen late. The zero value is ready for use.
type Drafts struct {
	pads sync.Map // of *pad, by session, for as long as a turn lasts
}

// A pad holds one turn's drafts, one after the other.
type pad struct {
	// overheard is set if the turn is in another process.
	overheard bool

	mu       sync.Mutex
	id       string
	text     []byte
	thinking string
}

func (d *Drafts) open(session string) (_ *pad, done func()) {
	p := &pad{}
	if d == nil {
		return p, func() {}
	}
	d.pads.Store(session, p)
	return p, func() { d.pads.CompareAndDelete(session, p) }
}

// Read returns a session's draft, if it has one, and the seq of its latest event. No
// answer is both in the draft and in the events up to that, and none is in neither.
func (d *Drafts) Read(r store.Reader, session string) (draft *Draft, seq int64, err error) {
	if found, ok := d.pads.Load(session); ok {
		p := found.(*pad)
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.id != "" {
			draft = &Draft{p.id, string(p.text), p.thinking}
		}
	}
	seq, err = r.Head(session)
	return draft, seq, err
}

func (p *pad) add(d Delta) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.id == "" {
		p.id = store.NewID()
	}
	if d.Kind == model.ThinkingPart {
		p.thinking = text.Tail(p.thinking+d.Text, maxThought)
	} else {
		p.text = append(p.text, d.Text[:min(len(d.Text), maxDraft-len(p.text))]...)
	}
}

// settle drops the draft as record stores what has become of it.
func (p *pad) settle(record func() error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.id, p.text, p.thinking = "", nil, ""
	return record()
}

// Overhear keeps the draft of an answer that another process is being given, from that one's events and signals.
func (d *Drafts) Overhear(e store.Event) {
	found, _ := d.pads.Load(e.Stream)
	p, _ := found.(*pad)
	switch {
	case p != nil && !p.overheard:
	case e.Type == (Delta{}).EventType():
		_ = store.On(func(piece Delta) {
			if p == nil && piece.At == 0 {
				p = &pad{overheard: true}
				d.pads.LoadOrStore(e.Stream, p)
			}
			if p != nil {
				p.add(piece)
			}
		})(e)
	case p != nil && e.Seq > 0 && !strings.HasPrefix(e.Type, "message."):
		d.pads.CompareAndDelete(e.Stream, p)
	}
}
