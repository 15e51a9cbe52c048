package store

// A Masker replaces secrets with placeholders.
type Masker interface {
	Mask(text string) string
	// MaskJSON masks the strings in a JSON value. With knownOnly, it leaves what
	// merely has the shape of a secret.
	MaskJSON(data []byte, knownOnly bool) []byte
}

// Masking returns a view of the store through which every event is masked before
// it is hashed. A payload with the method Verbatim is masked of known secrets
// only: it is read back and acted on, and must stay as it was written.
func (s *Store) Masking(m Masker) *Store {
	view := *s
	view.masker = m
	return &view
}

// Mask is for text that goes into a row or a blob.
func (t *Tx) Mask(text string) string { return t.masker.Mask(text) }

// MaskJSON is Mask for the strings in a JSON value.
func (t *Tx) MaskJSON(data []byte) []byte { return t.masker.MaskJSON(data, false) }

func (t *Tx) maskPayload(data []byte, payload Payload) []byte {
	_, verbatim := payload.(interface{ Verbatim() })
	return t.masker.MaskJSON(data, verbatim)
}

type unmasked struct{}

func (unmasked) Mask(text string) string             { return text }
func (unmasked) MaskJSON(data []byte, _ bool) []byte { return data }
