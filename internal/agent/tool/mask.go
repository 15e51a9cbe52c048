package tool

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"
	"strings"

	"reeve/internal/guard/secret"
	"reeve/internal/platform/text"
)

// A view is a text as the model sees it, with placeholders for its secrets.
type view struct {
	shown string
	masks []mask
}

// A mask is a placeholder's place in a view. After it, the text is shift bytes
// further on than the view.
type mask struct{ start, end, shift int }

func newView(masker *secret.Masker, content string) (v view) {
	var b strings.Builder
	done := 0
	for span := range masker.Find(content) {
		b.WriteString(content[done:span.Start])
		b.WriteString(span.Placeholder)
		v.masks = append(v.masks, mask{b.Len() - len(span.Placeholder), b.Len(), span.End - b.Len()})
		done = span.End
	}
	v.shown = b.String() + content[done:]
	return v
}

// locate turns an offset in the view into one in the text. There is none for
// the inside of a placeholder.
func (v view) locate(offset int) (inText int, ok bool) {
	passed := sort.Search(len(v.masks), func(i int) bool { return v.masks[i].start >= offset })
	if passed == 0 {
		return offset, true
	}
	last := v.masks[passed-1]
	return offset + last.shift, offset >= last.end
}

// cuts reports whether size bytes at any of the places hold part of a placeholder.
func (v view) cuts(places []int, size int) bool {
	return slices.ContainsFunc(places, func(place int) bool {
		_, startOK := v.locate(place)
		_, endOK := v.locate(place + size)
		return !startOK || !endOK
	})
}

// foreignPlaceholder is the call for a change that Restore refused.
func (s *Set) foreignPlaceholder(path string, err error) Call {
	return s.refusal(path, func() Result { return failure("secret", "%s was not changed: %v.", s.show(path), err) })
}

// A maskedReader reads through a Masker, so that what is cut, skipped or
// searched afterwards never held a secret.
type maskedReader struct {
	from    io.Reader
	masking io.WriteCloser
	ready   bytes.Buffer
	err     error
}

func masked(masker *secret.Masker, from io.Reader) io.Reader {
	if masker == nil {
		return from
	}
	r := &maskedReader{from: from}
	r.masking = masker.Writer(&r.ready)
	return r
}

func (r *maskedReader) Read(p []byte) (int, error) {
	for r.ready.Len() == 0 && r.err == nil && len(p) > 0 {
		var n int
		n, r.err = r.from.Read(p)
		_, _ = r.masking.Write(p[:n]) // A buffer takes all.
		if errors.Is(r.err, io.EOF) {
			_ = r.masking.Close()
		}
	}
	if r.ready.Len() == 0 {
		return 0, r.err
	}
	return r.ready.Read(p)
}

// hiddenNote says how many paths were left out, or is "".
func hiddenNote(count int) string {
	if count == 0 {
		return ""
	}
	return fmt.Sprintf("Skipped %s that the rules keep from being read", text.Count(count, "path"))
}
