package pdf

import (
	"math"
	"strings"
	"unicode/utf8"

	parser "github.com/ledongthuc/pdf"

	"reeve/internal/platform/text"
)

// maxWidths is how many of one font's glyphs are measured. The rest have its default width.
const maxWidths = 4096

// pageText puts back the line ends and spaces that a PDF holds only as positions.
func pageText(r *parser.Reader, number int, known fonts) (words string) {
	defer func() {
		if recover() != nil {
			words = "[This page is damaged]"
		}
	}()
	page := r.Page(number)
	known.learn(page)
	var b strings.Builder
	var last parser.Text
	// owed is the width of the glyphs that the parser has not moved past.
	var owed float64
	added := addedGlyphs(page)
	for i, glyph := range page.Content().Text {
		if added[i] || glyph.S == "\n" || glyph.S == "\ufffd" {
			continue
		}
		size, gap := math.Abs(glyph.FontSize), glyph.X-last.X-last.W
		// A short move is from the last glyph, and a long one from where their run began.
		if gap < -size || gap > owed*0.7 {
			gap, owed = gap-owed, 0
		}
		switch {
		case b.Len() == 0:
		case math.Abs(glyph.Y-last.Y) > size/2:
			b.WriteByte('\n')
			owed = 0
		case last.S == " " || glyph.S == " ":
		// A standard font need not give its widths.
		case (last.W > 0 || known[last.Font] != nil) && gap > size/6, gap > size*1.1:
			b.WriteByte(' ')
		}
		b.WriteString(glyph.S)
		last, owed = glyph, owed+known[glyph.Font].of(glyph.S)*size
	}
	return text.Head(b.String(), maxPage)
}

// addedGlyphs finds, by their places, the glyphs that are not on the page. The parser ends each TJ
// with the code of a line feed, which is a letter in some fonts: in TeX's, an omega.
func addedGlyphs(page parser.Page) map[int]bool {
	added, encodings, at := map[int]bool{}, map[string]parser.TextEncoding{}, 0
	encoding := new(parser.Font).Encoder()
	count := func(codes string) int { return utf8.RuneCountInString(encoding.Decode(codes)) }
	if page.V.Key("Contents").IsNull() {
		return added
	}
	parser.Interpret(page.V.Key("Contents"), func(stack *parser.Stack, operator string) {
		switch last := stack.Pop(); operator {
		case "Tf":
			name := stack.Pop().Name()
			if encodings[name] == nil {
				encodings[name] = new(page.Font(name)).Encoder()
			}
			encoding = encodings[name]
		case "Tj", "'", `"`:
			at += count(last.RawString())
		case "TJ":
			for i := range last.Len() {
				at += count(last.Index(i).RawString())
			}
			for range count("\n") {
				added[at] = true
				at++
			}
		}
		for stack.Len() > 0 {
			stack.Pop()
		}
	})
	return added
}

// fonts has the composite fonts, which browsers and office programs write, by name. The parser takes
// their glyphs to have no width. Subsets of one font share the name that it gives.
type fonts map[string]*widths

// widths are in thousandths of the font's size.
type widths struct {
	letters map[string]float64
	usual   float64
	subsets map[string]bool
}

func (w *widths) of(letter string) float64 {
	if w == nil {
		return 0
	} else if width, ok := w.letters[letter]; ok {
		return width / 1000
	}
	return w.usual / 1000
}

func (f fonts) learn(page parser.Page) {
	for _, key := range page.Fonts() {
		font := page.Font(key)
		inner := font.V.Key("DescendantFonts").Index(0)
		subset := font.BaseFont()
		name := subset[strings.Index(subset, "+")+1:]
		if inner.IsNull() || f[name] != nil && f[name].subsets[subset] {
			continue
		}
		if f[name] == nil {
			f[name] = &widths{map[string]float64{}, 1000, map[string]bool{}}
		}
		if usual := inner.Key("DW"); !usual.IsNull() {
			f[name].usual = usual.Float64()
		}
		f[name].subsets[subset] = true
		f[name].read(inner.Key("W"), font.Encoder())
	}
}

// read takes a list of `code [width ...]` and `first last width`.
func (w *widths) read(list parser.Value, encoding parser.TextEncoding) {
	left := maxWidths
	set := func(code int, width parser.Value) {
		left--
		// A ligature is one glyph for several letters.
		letters := strings.Split(encoding.Decode(string([]byte{byte(code >> 8), byte(code)})), "")
		for _, letter := range letters {
			if _, has := w.letters[letter]; !has || len(letters) == 1 {
				w.letters[letter] = width.Float64() / float64(len(letters))
			}
		}
	}
	for i := 0; i+1 < list.Len(); i += 2 {
		first, next := int(list.Index(i).Int64()), list.Index(i+1)
		if next.Kind() == parser.Array {
			for j := 0; j < next.Len() && left > 0; j++ {
				set(first+j, next.Index(j))
			}
			continue
		}
		i++
		for code := first; code <= int(next.Int64()) && left > 0; code++ {
			set(code, list.Index(i+1))
		}
	}
}
