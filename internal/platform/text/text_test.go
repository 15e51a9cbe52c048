package text

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp/syntax"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"
)

func TestCleanDropsWhatATerminalWouldObey(t *testing.T) {
	for in, want := range map[string]string{
		"plain\ttext\n":                    "plain\ttext\n",
		"\x1b[1;31mred\x1b[0m":             "red",
		"a\x1b]0;title\ab":                 "ab",
		"a\x1b]52;c;aGk=\x1b\\b":           "ab",
		"a\x1b]never closed\nnext":         "a\nnext",
		"a\x1b(Bb\x1bcc":                   "abc",
		"one\r\ntwo\rthree":                "one\ntwo\nthree",
		"bad \xff byte, \x00\u009b31m C1.": "bad \ufffd byte, 31m C1.",
	} {
		if got := Clean(in); got != want {
			t.Errorf("Clean(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestRevealHidesNothing(t *testing.T) {
	got := Reveal("rm -rf x\r\x1b[2Kls \u202e\xff é")
	if want := `rm -rf x\x0d\x1b[2Kls \u202e\xff é`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDecodeReadsFilesAsPeopleSaveThem(t *testing.T) {
	for name, data := range map[string]string{
		"clean":           "aé\nb",
		"BOM and CRLF":    "\xef\xbb\xbfaé\r\nb",
		"CR":              "aé\rb",
		"Latin-1":         "a\xe9\nb",
		"UTF-16LE":        "\xff\xfea\x00\xe9\x00\r\x00\n\x00b\x00",
		"UTF-16BE":        "\xfe\xff\x00a\x00\xe9\x00\n\x00b",
		"UTF-16LE no BOM": "a\x00\xe9\x00\n\x00b\x00",
	} {
		if got := Decode([]byte(data)); got != "aé\nb" {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestNearestSuggestsOnlyWhatIsClose(t *testing.T) {
	choices := []string{"permissions", "providers", "model"}
	for word, want := range map[string]string{"perrmissions": "permissions", "MDOEL": "model", "banana": ""} {
		if got := Nearest(word, choices); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", word, got, want)
		}
	}
}

func FuzzCleanAndClip(f *testing.F) {
	f.Add("\x1b[31mé\r\x1b]0;x\a\xff", 5)
	f.Add(strings.Repeat("\x80", 300), 50)
	f.Fuzz(func(t *testing.T, s string, n int) {
		n = n&63 + 1
		clean := Clean(s)
		for _, got := range []string{clean, Reveal(s), Head(clean, n), Tail(clean, n), Ends(clean, n), Shorten(clean, n)} {
			if !utf8.ValidString(got) || strings.ContainsAny(got, "\x1b\r\x00\u009b") {
				t.Errorf("%q is not safe", got)
			}
		}
		if got := Shorten(s, n); utf8.RuneCountInString(got) > n {
			t.Errorf("Shorten(%q, %d) = %q", s, n, got)
		}
		if got := Decode([]byte(s)); !utf8.ValidString(got) || strings.Contains(got, "\r") {
			t.Errorf("Decode(%q) = %q", s, got)
		}
	})
}

func TestRevealSpellsOutTagCharacters(t *testing.T) {
	if got := Reveal("ls\U000e0041"); got != `ls\U000e0041` {
		t.Errorf("got %+q", got)
	}
}

func FuzzValuesAreCountedAsTheDecoderSeesThem(f *testing.F) {
	f.Add(`{"a,[": [1, "\\", "\",{", {}]}`)
	f.Fuzz(func(t *testing.T, value string) {
		if !json.Valid([]byte(value)) {
			return
		}
		tokens := 0
		for decoder := json.NewDecoder(strings.NewReader(value)); ; tokens++ {
			decoder.UseNumber()
			if _, err := decoder.Token(); err != nil {
				break
			}
		}
		// A value that was misread would hide the commas after it, or count those within it.
		commas := strings.Repeat(",", MaxValues+1)
		if CheckValues(value+commas) == nil || tokens < MaxValues && CheckValues(value+commas[tokens+1:]) != nil {
			t.Errorf("%q was miscounted", value)
		}
	})
}

func TestAStreamsValuesAreCountedForEachEvent(t *testing.T) {
	most := strings.Repeat(",", MaxValues)
	for i, c := range []struct {
		reply           string
		events, crowded bool
	}{
		{most + "\r\n\r\n" + most + "\n\n" + most, true, false},
		{most + "\n\n,", false, true},
		{"data: " + most + "\r\ndata: ,\n\n", true, true},
		{": \"\ndata: ," + most, true, true},
		{`"\",` + most + `"`, false, false},
	} {
		got, err := io.ReadAll(LimitValues(strings.NewReader(c.reply), c.events))
		if errors.Is(err, ErrCrowded) != c.crowded || !c.crowded && string(got) != c.reply {
			t.Errorf("case %d: %d bytes, and %v", i, len(got), err)
		}
	}
}

func FuzzAPatternThatIsTakenIsSmall(f *testing.F) {
	for _, seed := range []string{`(?i)^(a|bc)*\pL{2,9}$`, strings.Repeat("[a-z]{1000}", 100), strings.Repeat("(a{0}){1000}", 100)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, expression string) {
		if _, err := Pattern(expression); err != nil {
			return
		}
		tree, _ := syntax.Parse(expression, syntax.Perl)
		if program, err := syntax.Compile(tree.Simplify()); err != nil || len(program.Inst) > 4*maxPattern {
			t.Errorf("%.100q is too large: %v", expression, err)
		}
	})
}

func FuzzTextReadsTheSameInUTF16(f *testing.F) {
	f.Add("a: é\r\n🙂\r")
	f.Fuzz(func(t *testing.T, s string) {
		s = "\ufeff" + strings.ToValidUTF8(s, "")
		var wide []byte
		for _, unit := range utf16.Encode([]rune(s)) {
			wide = append(wide, byte(unit), byte(unit>>8))
		}
		if got, want := Decode(wide), Decode([]byte(s)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestDecodingGivesWhatDecodeDoesWhereverAPieceEnds(t *testing.T) {
	for _, end := range []string{"é😀\r\r\n€", "\r\r\r\r\na\r", "\xe9\x80\xf0\x9f"} {
		for short := range 12 {
			plain := "\ufeff" + strings.Repeat("a", 64<<10-short) + end
			wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(plain)))
			for _, data := range [][]byte{[]byte(plain), wide} {
				if got, err := io.ReadAll(Decoding(bytes.NewReader(data))); err != nil || string(got) != Decode(data) {
					t.Errorf("%q, %d short: it ends in %q: %v", end, short, got[max(len(got)-20, 0):], err)
				}
			}
		}
	}
}

func TestASizeLimitTakesItsLastByteAndNoMore(t *testing.T) {
	for size, want := range map[int]string{1 << 20: "<nil>", 1<<20 + 1: "it is larger than 1 MiB"} {
		if _, err := io.ReadAll(LimitSize(bytes.NewReader(make([]byte, size)), "it", 1<<20)); fmt.Sprint(err) != want {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}
