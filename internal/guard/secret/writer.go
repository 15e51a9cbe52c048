package secret

import (
	"io"
	"slices"
)

// maxPiece is how much of one write is scanned at once.
const maxPiece = 64 << 10

// Writer returns a writer that passes to w what Mask makes of all it is given,
// however that is split. It holds back only a tail that could still become a
// secret. Close passes that on, and leaves w open. It is for one goroutine.
func (m *Masker) Writer(w io.Writer) io.WriteCloser {
	masking := &writer{to: w, scanner: scanner{partial: true}}
	if m != nil {
		masking.catalog = m.current.Load()
	}
	return masking
}

// A writer's text is what it holds back, after a little that it has passed on.
type writer struct {
	scanner
	to  io.Writer
	out []byte
}

func (w *writer) Write(p []byte) (n int, err error) {
	if w.catalog == nil {
		return w.to.Write(p)
	}
	for piece := range slices.Chunk(p, maxPiece) {
		w.text += string(piece)
		if err := w.flush(); err != nil {
			return n, err
		}
		n += len(piece)
	}
	return n, nil
}

func (w *writer) Close() error {
	if w.catalog == nil {
		return nil
	}
	w.partial = false
	return w.flush()
}

func (w *writer) flush() error {
	done := w.at
	w.out = w.out[:0]
	for span, ok := w.next(); ok; span, ok = w.next() {
		w.out = append(append(w.out, w.text[done:span.Start]...), span.Placeholder...)
		done = span.End
	}
	w.out = append(w.out, w.text[done:w.at]...)
	forget := max(w.at-lookBehind, 0)
	w.text, w.at, w.block.until = w.text[forget:], w.at-forget, max(w.block.until-forget, 0)
	if len(w.out) == 0 {
		return nil
	}
	_, err := w.to.Write(w.out)
	return err
}
