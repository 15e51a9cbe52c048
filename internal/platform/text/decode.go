package text

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Decode returns the text of a file that a person saved, as UTF-8 with LF line
// ends. It reads UTF-8 and UTF-16, with or without a BOM. In UTF-8, a byte that
// is not valid is taken as Windows-1252, which Excel writes.
func Decode(data []byte) string {
	var s string
	if order := utf16Order(data); order != nil {
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		s = string(utf16.Decode(units))
	} else {
		s = mendWindows1252(data)
	}
	s = strings.TrimLeft(s, "\ufeff")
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
