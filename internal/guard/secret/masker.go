// Package secret keeps keys out of what commands, models and logs see. A Vault
// stores them, Environment withholds them from commands, and a Masker swaps
// them for placeholders, which turn back only in the text that they came from.
package secret

import (
	"fmt"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	placeholderPrefix = "REEVE_SECRET_"
	placeholderDigits = 12
	placeholderSize   = len(placeholderPrefix) + placeholderDigits
	// maxFollowed is the number of known forms at which Follow adds no more.
	maxFollowed = 1024
)

// A Masker replaces secrets with placeholders. It is safe for concurrent use,
// and a nil Masker masks nothing.
type Masker struct {
	current  atomic.Pointer[catalog]
	learning sync.Mutex
}

// A Span is where a secret lies in a text, and what stands in for it.
type Span struct {
	Start, End  int
	Placeholder string
}

// NewMasker returns a Masker for the known values and for well-known shapes.
// Maskers with the same dir give a secret the same placeholder.
func NewMasker(dir string, known []string) (*Masker, error) {
	key, err := placeholderKey(filepath.Join(dir, "placeholder.key"))
	if err != nil {
		return nil, fmt.Errorf("loading the key for masking secrets: %w", err)
	}
	return newMasker(key, known), nil
}

// Maskers makes the Maskers of one folder, for a process that needs many. While the
// known values stay the same, they share what is costly. Its zero value is ready.
type Maskers struct {
	mu    sync.Mutex
	known []string
	first *Masker
}

// New is NewMasker. What one Masker learns, no other does.
func (c *Maskers) New(dir string, known []string) (_ *Masker, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.Sort(known); c.first == nil || !slices.Equal(known, c.known) {
		if c.first, err = NewMasker(dir, known); err != nil {
			return nil, err
		}
		c.known = known
	}
	m := new(Masker)
	m.current.Store(c.first.current.Load())
	return m, nil
}

func newMasker(key []byte, known []string) *Masker {
	m := new(Masker)
	m.current.Store(newCatalog(key, formsOf(known)))
	return m
}

// Mask replaces known values and well-known shapes. Every line keeps its number.
func (m *Masker) Mask(text string) string { return m.mask(text, false) }

// MaskKnown replaces known values only.
func (m *Masker) MaskKnown(text string) string { return m.mask(text, true) }

// Find yields, in order, what Mask would replace.
func (m *Masker) Find(text string) iter.Seq[Span] { return m.find(text, false) }

func (m *Masker) find(text string, knownOnly bool) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		if m == nil {
			return
		}
		s := scanner{catalog: m.current.Load(), text: text, knownOnly: knownOnly}
		for span, ok := s.next(); ok && yield(span); {
			span, ok = s.next()
		}
	}
}

func (m *Masker) mask(text string, knownOnly bool) string {
	var b strings.Builder
	done := 0
	for span := range m.find(text, knownOnly) {
		b.WriteString(text[done:span.Start])
		b.WriteString(span.Placeholder)
		done = span.End
	}
	if done == 0 {
		return text
	}
	b.WriteString(text[done:])
	return b.String()
}

// Restore turns the placeholders in text back into the secrets that original
// holds. One that original spells out stays. Any other is an error, for a model.
func (m *Masker) Restore(text, original string) (string, error) {
	if m == nil || !strings.Contains(text, placeholderPrefix) {
		return text, nil
	}
	meanings := map[string]string{}
	for span := range placeholders(original) {
		meanings[span.Placeholder] = span.Placeholder
	}
	for span := range m.Find(original) {
		meanings[span.Placeholder] = original[span.Start:span.End]
	}
	var b strings.Builder
	done := 0
	for span := range placeholders(text) {
		meaning, ok := meanings[span.Placeholder]
		if !ok {
			return "", fmt.Errorf("%s stands for a secret that this file does not hold, and a placeholder turns back only in the file "+
				"that it came from; have the code read the secret from where it is kept, or ask the user to put it here", span.Placeholder)
		}
		b.WriteString(text[done:span.Start])
		b.WriteString(meaning)
		done = span.End
	}
	b.WriteString(text[done:])
	return b.String(), nil
}

// Follow keeps the secrets of a text masked after a change that takes away what
// marks them, as when a password leaves its URL. They count as known from then on.
func (m *Masker) Follow(before, after string) {
	held := m.secretsIn(before)
	if len(held) == 0 {
		return
	}
	exposed := newMasker(nil, held).secretsIn(m.Mask(after))
	m.learning.Lock()
	defer m.learning.Unlock()
	old := m.current.Load()
	exposed = exposed[:min(len(exposed), max(maxFollowed-len(old.forms), 0))]
	m.current.Store(newCatalog(old.key, slices.Concat(old.forms, exposed)))
}

// Learn adds values to those that are known.
func (m *Masker) Learn(values ...string) {
	if m == nil || len(values) == 0 {
		return
	}
	m.learning.Lock()
	defer m.learning.Unlock()
	old := m.current.Load()
	m.current.Store(newCatalog(old.key, slices.Concat(old.forms, formsOf(values))))
}

// secretsIn returns the different secrets in text that are fit to be known.
func (m *Masker) secretsIn(text string) []string {
	found := map[string]bool{}
	for span := range m.Find(text) {
		if span.End-span.Start >= minKnown && len(found) < maxFollowed {
			found[strings.Clone(text[span.Start:span.End])] = true
		}
	}
	return slices.Collect(maps.Keys(found))
}

// placeholders yields the placeholders that text spells out.
func placeholders(text string) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		for s, at := (scanner{text: text}), 0; ; at += len(placeholderPrefix) {
			i := strings.Index(text[at:], placeholderPrefix)
			if at += i; i < 0 {
				return
			}
			if end := at + placeholderSize; s.isPlaceholder(at) && !yield(Span{at, end, text[at:end]}) {
				return
			}
		}
	}
}
