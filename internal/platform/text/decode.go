package text

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Decode returns the text of a file that a person saved, as UTF-8 with LF line
// ends. It reads UTF-8 and UTF-16, with or without a BOM. In UTF-8, a byte that
// is not valid is taken as Windows-1252, which Excel writes.
func Decode(data []byte) string {
	return mendLineEnds(strings.TrimLeft(toUTF8(data, utf16Order(data)), "\ufeff"))
}

// Decoding is Decode for a file that is too large to hold.
func Decoding(file io.Reader) io.Reader {
	from := bufio.NewReaderSize(file, pieceSize)
	start, _ := from.Peek(2) // A failure comes again.
	return &decoder{from: from, order: utf16Order(start)}
}

const pieceSize = 64 << 10

type decoder struct {
	from  *bufio.Reader
	order binary.ByteOrder
	// returns are the CRs that ended the last piece, which an LF may follow.
	ready, returns string
	begun          bool
	err            error
}

func (d *decoder) Read(p []byte) (int, error) {
	for d.ready == "" {
		if d.err != nil {
			return 0, d.err
		}
		d.decodePiece()
	}
	n := copy(p, d.ready)
	d.ready = d.ready[n:]
	return n, nil
}

func (d *decoder) decodePiece() {
	var piece []byte
	if piece, d.err = d.from.Peek(pieceSize); d.err == nil {
		piece = piece[:d.lastBreak(piece)]
	}
	s := d.returns + toUTF8(piece, d.order)
	_, _ = d.from.Discard(len(piece))
	if !d.begun {
		s = strings.TrimLeft(s, "\ufeff")
		d.begun = s != ""
	}
	end := len(s)
	if d.err == nil {
		end = len(strings.TrimSuffix(strings.TrimSuffix(s, "\r"), "\r"))
	}
	d.ready, d.returns = mendLineEnds(s[:end]), s[end:]
}

// lastBreak returns a place near the end of a piece that is inside no character.
func (d *decoder) lastBreak(piece []byte) int {
	end := len(piece)
	if d.order != nil {
		if unit := d.order.Uint16(piece[end-2:]); unit >= 0xd800 && unit < 0xdc00 {
			return end - 2
		}
		return end
	}
	for i := end - 1; i > end-utf8.UTFMax; i-- {
		if utf8.RuneStart(piece[i]) {
			return i
		}
	}
	return end
}

func toUTF8(data []byte, order binary.ByteOrder) string {
	if order == nil {
		return mendWindows1252(data)
	}
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
}

func mendLineEnds(s string) string {
	if !strings.Contains(s, "\r") {
		return s
	}
	return strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(s)
}

func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
		return nil
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}

func mendWindows1252(data []byte) string {
	if utf8.Valid(data) {
		return string(data)
	}
	// From 0x80 on, these stand where Latin-1 has control characters.
	own := []rune("€\u0081‚ƒ„…†‡ˆ‰Š‹Œ\u008dŽ\u008f\u0090‘’“”•–—˜™š›œ\u009džŸ")
	var b strings.Builder
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		if size == 1 {
			if r = rune(data[0]); r >= 0x80 && r < 0xa0 {
				r = own[r-0x80]
			}
		}
		b.WriteRune(r)
		data = data[size:]
	}
	return b.String()
}
