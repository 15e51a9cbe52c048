package tool

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
)

const (
	byteOrderMark = '\ufeff'
	// sniffSize is how much of a file decides what kind it is, as in git.
	sniffSize = 8000
)

// A document is a file as the model sees it: UTF-8 with LF line ends, no BOM,
// and pictures for control characters. Each character of that text stands for
// its own bytes of the file, so a change to the text touches no others.
type document struct {
	raw  []byte
	text string
	// wide is the byte order of a UTF-16 file, and nil for any other.
	wide byteOrder
	// start is the size of the BOM.
	start int
}

type byteOrder interface {
	binary.ByteOrder
	binary.AppendByteOrder
}

func newDocument(raw []byte) *document {
	d := &document{raw: raw, wide: wideOrder(raw)}
	if r, size := d.character(0); r == byteOrderMark {
		d.start = size
	}
	var b strings.Builder
	b.Grow(len(raw))
	for i := d.start; i < len(raw); {
		r, size := d.next(i)
		b.WriteRune(r)
		i += size
	}
	d.text = b.String()
	return d
}

// visible returns UTF-8 or Latin-1 text as a document shows it.
func visible(s string) string {
	// The space keeps the start of s from being read as a mark of its encoding.
	return newDocument([]byte("  " + s)).text[2:]
}

// wideOrder recognises UTF-16 by its BOM, or by being nearly all ASCII.
func wideOrder(raw []byte) byteOrder {
	sample := raw[:min(len(raw), sniffSize)]
	if len(sample) < 2 || sample[0] != 0 && sample[1] != 0 && sample[0] < 0xfe {
		return nil
	}
	for _, order := range []byteOrder{binary.LittleEndian, binary.BigEndian} {
		units, ascii, zeros := len(sample)/2, 0, 0
		for i := range units {
			switch u := order.Uint16(sample[2*i:]); {
			case u == 0:
				zeros++
			case u < 0x7f && picture(rune(u)) == rune(u), u == '\r':
				ascii++
			}
		}
		if zeros == 0 && (order.Uint16(sample) == byteOrderMark || units > 1 && ascii*10 >= units*9) {
			return order
		}
	}
	return nil
}

func isBinary(raw []byte) bool {
	return bytes.IndexByte(raw[:min(len(raw), sniffSize)], 0) >= 0 && wideOrder(raw) == nil
}

// character decodes the file at i. A byte that is not UTF-8 is read as Latin-1.
func (d *document) character(i int) (r rune, size int) {
	rest := d.raw[i:]
	switch {
	case d.wide == nil:
		if r, size = utf8.DecodeRune(rest); size == 1 {
			r = rune(rest[0])
		}
		return r, size
	case len(rest) < 2:
		return utf8.RuneError, len(rest)
	}
	if r = rune(d.wide.Uint16(rest)); !utf16.IsSurrogate(r) {
		return r, 2
	}
	if len(rest) >= 4 {
		if r = utf16.DecodeRune(r, rune(d.wide.Uint16(rest[2:]))); r != utf8.RuneError {
			return r, 4
		}
	}
	return utf8.RuneError, 2
}

// next returns the character of the text that stands for the bytes at i.
func (d *document) next(i int) (r rune, size int) {
	r, size = d.character(i)
	if r == '\r' {
		if after, more := d.character(i + size); after == '\n' {
			return '\n', size + more
		}
	}
	return picture(r), size
}

func picture(r rune) rune {
	switch {
	case r < ' ' && r != '\n' && r != '\t':
		return '␀' + r
	case 0x7f <= r && r <= 0x9f:
		return utf8.RuneError
	}
	return r
}

// isLatin1 reports a file that has bytes outside ASCII, and none of them UTF-8.
func (d *document) isLatin1() bool {
	return d.wide == nil && !utf8.Valid(d.raw) &&
		!bytes.ContainsFunc(d.raw, func(r rune) bool { return r > unicode.MaxASCII && r != utf8.RuneError })
}

// apply returns the file's bytes after edits to the text, which are in order.
// A new line ends as the line before it does.
func (d *document) apply(edits []udiff.Edit) []byte {
	out := append(make([]byte, 0, len(d.raw)), d.raw[:d.start]...)
	latin1, crlf := d.isLatin1(), d.startsWithCRLF()
	inRaw, inText := d.start, 0
	advance := func(to int) (passed []byte) {
		from := inRaw
		for inText < to {
			r, size := d.next(inRaw)
			if r == '\n' {
				first, _ := d.character(inRaw)
				crlf = first == '\r'
			}
			inRaw, inText = inRaw+size, inText+utf8.RuneLen(r)
		}
		return d.raw[from:inRaw]
	}
	for _, e := range edits {
		out = append(out, advance(e.Start)...)
		advance(e.End)
		for _, r := range e.New {
			if r == '\n' && crlf {
				out = d.encode(out, '\r', latin1)
			}
			out = d.encode(out, r, latin1)
		}
	}
	return append(out, d.raw[inRaw:]...)
}

func (d *document) startsWithCRLF() bool {
	for i, last := d.start, rune(0); i < len(d.raw); {
		r, size := d.character(i)
		if r == '\n' {
			return last == '\r'
		}
		i, last = i+size, r
	}
	return false
}

func (d *document) encode(out []byte, r rune, latin1 bool) []byte {
	switch {
	case d.wide != nil:
		for _, unit := range utf16.AppendRune(nil, r) {
			out = d.wide.AppendUint16(out, unit)
		}
		return out
	case latin1 && r <= unicode.MaxLatin1:
		return append(out, byte(r))
	}
	return utf8.AppendRune(out, r)
}
