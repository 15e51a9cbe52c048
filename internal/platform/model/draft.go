package model

import "strings"

// A Draft collects the answer of one attempt as a provider reads it. Its size
// is bounded by the provider's bound on a stream.
type Draft struct {
	// Usage holds the counts that the provider has reported so far.
	Usage Usage
	// CostUSD is set by a provider that reports what it charged.
	CostUSD *float64
	// Stop is StopLength or StopRefusal if the provider gave that reason.
	Stop Stop

	blocks   []*Block
	progress func(Delta)
}

// A Block is a Part that is still being written.
type Block struct {
	Kind PartKind
	// ID and Name are a call's, as the provider gave them.
	ID, Name string
	Replay   string

	content strings.Builder
	draft   *Draft
}

// Open begins a new block.
func (d *Draft) Open(kind PartKind) *Block {
	b := &Block{Kind: kind, draft: d}
	d.blocks = append(d.blocks, b)
	d.progress(Delta{Kind: kind})
	return b
}

// Write adds s to the last block if that is of this kind and carries no Replay
// data, which vouches for the content as it stands; else to a new block.
func (d *Draft) Write(kind PartKind, s string) {
	if s != "" {
		d.Last(kind).Write(s)
	}
}

// Last returns the block that Write would add to.
func (d *Draft) Last(kind PartKind) *Block {
	if n := len(d.blocks); n > 0 && d.blocks[n-1].Kind == kind && d.blocks[n-1].Replay == "" {
		return d.blocks[n-1]
	}
	return d.Open(kind)
}

// Malformed records a call that the server itself could not read, so that the
// model is told what was wrong with it.
func (d *Draft) Malformed(report string) {
	d.Open(CallPart).Write("malformed call: " + report)
}

// Write adds to the block's text, or to a call's arguments.
func (b *Block) Write(s string) {
	if s != "" {
		b.content.WriteString(s)
		b.draft.progress(Delta{Kind: b.Kind, Text: s})
	}
}

// Replace puts s in the place of a call's arguments so far.
func (b *Block) Replace(s string) {
	if s != b.String() {
		b.content.Reset()
		b.Write(s)
	}
}

// String returns all that has been written to the block.
func (b *Block) String() string { return b.content.String() }

// message turns the draft into the answer to req.
func (d *Draft) message(origin string, req Request) Message {
	m := Message{Role: Assistant, Origin: origin}
	var ids callIDs
	for i, b := range d.blocks {
		p := Part{Kind: b.Kind, Replay: b.Replay}
		switch {
		case b.Kind == CallPart && (b.Name != "" || b.String() != ""):
			if ids == nil {
				ids = idsIn(req)
			}
			cut := d.Stop != "" && i == len(d.blocks)-1
			p.Call = new(mendCall(b.Name, b.String(), cut, req.Tools))
			p.Call.ID = ids.claim(b.ID)
		case b.Kind != CallPart && (b.String() != "" || b.Replay != ""):
			p.Text = b.String()
		default:
			continue
		}
		m.Parts = append(m.Parts, p)
	}
	return m
}

// stop judges why m ended. It is "" for an answer that says nothing, and gives
// no reason.
func (d *Draft) stop(m Message) Stop {
	switch {
	case len(m.Calls()) > 0:
		return StopCalls
	case d.Stop != "":
		return d.Stop
	case !blank(m.Text()):
		return StopEnd
	default:
		return ""
	}
}

// usage is the reported usage, with estimates in place of what is missing.
// Counts of output that come in mid-stream lag behind what has been written.
func (d *Draft) usage(inputEstimate int, finished bool) Usage {
	u := d.Usage
	if u.InputTokens <= 0 {
		u.InputTokens, u.Estimated = inputEstimate, true
	}
	written := 0
	for _, b := range d.blocks {
		written += len(b.Name) + b.content.Len()
	}
	if guess := tokensIn(written); u.OutputTokens < guess && (u.OutputTokens <= 0 || !finished) {
		u.OutputTokens, u.Estimated = guess, true
	}
	u.OutputTokens = max(0, u.OutputTokens)
	u.CachedTokens = max(0, min(u.CachedTokens, u.InputTokens))
	u.CacheWriteTokens = max(0, min(u.CacheWriteTokens, u.InputTokens))
	return u
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }
