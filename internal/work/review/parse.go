package review

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// A Kind says which sides of a diff have a line.
type Kind string

// The kinds.
const (
	Context Kind = "context"
	Added   Kind = "added"
	Deleted Kind = "deleted"
)

// A Line is one line of a hunk.
type Line struct {
	Kind Kind `json:"kind"`
	// Old and New are its numbers. It has none on a side that lacks it.
	Old  int    `json:"old,omitempty"`
	New  int    `json:"new,omitempty"`
	Text string `json:"text"`
	// NoNewline is set if it ends its file without one, and Cut if Text is only its start.
	NoNewline bool `json:"no_newline,omitempty"`
	Cut       bool `json:"cut,omitempty"`
}

// A Hunk is changed lines that lie together, with some around them.
type Hunk struct {
	OldStart int `json:"old_start"`
	OldLines int `json:"old_lines"`
	NewStart int `json:"new_start"`
	NewLines int `json:"new_lines"`
	// Section is the line, such as a function's first, that git takes the hunk to be under.
	Section string `json:"section,omitempty"`
	Lines   []Line `json:"lines"`
}

// A section is what a patch says of one file. A file whose type changes has two.
type section struct {
	path string
	// header is all before the first hunk, with any binary content.
	header []string
	hunks  []Hunk
	// size counts its bytes, and truncated is set if they are more than it holds.
	size      int
	truncated bool
	// old and new number the next line.
	old, new int
}

const sectionStart = "diff --git "

// parse reads a patch that git made without renames, and hands over each section. It
// keeps about limit bytes of one, and a line that would not fit is cut.
func parse(r io.Reader, limit int, handle func(*section) error) error {
	const longestPaths = 64 << 10
	in := bufio.NewReaderSize(r, longestPaths)
	var s *section
	for {
		room := 0
		if s != nil {
			room = limit - s.size
		}
		line, size, err := readLine(in, max(room, longestPaths))
		if ended := errors.Is(err, io.EOF); s != nil && (ended || strings.HasPrefix(line, sectionStart)) {
			if err := handle(s); err != nil || ended {
				return err
			}
		} else if ended {
			return nil
		}
		switch {
		case err != nil:
		case strings.HasPrefix(line, sectionStart):
			s = &section{header: []string{line}}
			s.path, err = pathOf(line)
		case s == nil:
			err = fmt.Errorf("a patch begins with %.80q", line)
		case room <= 0:
			s.truncated = true
		default:
			s.size, s.truncated = s.size+size+1, size > len(line)
			err = s.add(line)
		}
		if err != nil {
			return err
		}
	}
}

// readLine returns the first limit bytes of a line, and its whole length.
func readLine(in *bufio.Reader, limit int) (line string, size int, err error) {
	var kept []byte
	for {
		piece, err := in.ReadSlice('\n')
		if err == nil {
			piece = piece[:len(piece)-1]
		}
		kept, size = append(kept, piece[:min(len(piece), limit-len(kept))]...), size+len(piece)
		if !errors.Is(err, bufio.ErrBufferFull) {
			return string(kept), size, err
		}
	}
}

// pathOf reads a section's first line, whose two names are alike but for a/ and b/.
func pathOf(line string) (string, error) {
	names := strings.TrimPrefix(line, sectionStart)
	name := names[:len(names)/2]
	if unquoted, err := strconv.Unquote(name); err == nil {
		name = unquoted
	}
	path, ok := strings.CutPrefix(name, "a/")
	if !ok {
		return "", fmt.Errorf("a patch names no file in %.80q", line)
	}
	return path, nil
}

func (s *section) add(line string) error {
	if strings.HasPrefix(line, "@@ ") {
		h, err := parseHunk(line)
		s.hunks, s.old, s.new = append(s.hunks, h), h.OldStart, h.NewStart
		return err
	}
	if len(s.hunks) == 0 {
		s.header = append(s.header, line)
		return nil
	}
	h := &s.hunks[len(s.hunks)-1]
	switch sign := line[:min(len(line), 1)]; {
	case sign == " ":
		h.Lines, s.old, s.new = append(h.Lines, Line{Kind: Context, Old: s.old, New: s.new, Text: line[1:]}), s.old+1, s.new+1
	case sign == "-":
		h.Lines, s.old = append(h.Lines, Line{Kind: Deleted, Old: s.old, Text: line[1:]}), s.old+1
	case sign == "+":
		h.Lines, s.new = append(h.Lines, Line{Kind: Added, New: s.new, Text: line[1:]}), s.new+1
	case sign == `\` && len(h.Lines) > 0:
		h.Lines[len(h.Lines)-1].NoNewline = true
	default:
		return fmt.Errorf("a hunk of %q holds %.80q", s.path, line)
	}
	return nil
}

// parseHunk reads "@@ -1,2 +3 @@ section".
func parseHunk(line string) (h Hunk, err error) {
	ranges, rest, _ := strings.Cut(strings.TrimPrefix(line, "@@ -"), " @@")
	before, after, _ := strings.Cut(ranges, " +")
	read := func(s string) (start, lines int) {
		first, count, counted := strings.Cut(s, ",")
		if !counted {
			count = "1"
		}
		start, errStart := strconv.Atoi(first)
		lines, errLines := strconv.Atoi(count)
		if errStart != nil || errLines != nil {
			err = fmt.Errorf("a hunk begins with %.80q", line)
		}
		return start, lines
	}
	h.OldStart, h.OldLines = read(before)
	h.NewStart, h.NewLines = read(after)
	h.Section = strings.TrimPrefix(rest, " ")
	return h, err
}

// Sign is what comes before a line of this kind in a patch.
func (k Kind) Sign() string {
	switch k {
	case Added:
		return "+"
	case Deleted:
		return "-"
	}
	return " "
}

// Header is the hunk's first line in a patch.
func (h Hunk) Header() string {
	header := fmt.Sprintf("@@ -%d,%d +%d,%d @@", h.OldStart, h.OldLines, h.NewStart, h.NewLines)
	if h.Section != "" {
		header += " " + h.Section
	}
	return header
}

// write gives the section back as a patch.
func (s *section) write(w io.Writer) error {
	var b strings.Builder
	for _, line := range s.header {
		b.WriteString(line + "\n")
	}
	for _, h := range s.hunks {
		b.WriteString(h.Header() + "\n")
		for _, l := range h.Lines {
			if b.WriteString(l.Kind.Sign() + l.Text + "\n"); l.NoNewline {
				b.WriteString("\\ No newline at end of file\n")
			}
		}
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// mask hides secrets in each side of each hunk as a whole, since one may run over
// several lines. It reports whether there were any.
func (s *section) mask(mask func(string) string) (masked bool) {
	for i := range s.hunks {
		h := &s.hunks[i]
		texts := []*string{&h.Section}
		for _, other := range []Kind{Added, Deleted} {
			for j := range h.Lines {
				if h.Lines[j].Kind != other {
					texts = append(texts, &h.Lines[j].Text)
				}
			}
		}
		var b strings.Builder
		for _, text := range texts {
			b.WriteString(*text + "\n")
		}
		after := mask(b.String())
		if after == b.String() {
			continue
		}
		masked = true
		before := strings.Split(b.String(), "\n")
		for n, line := range strings.SplitN(after, "\n", len(texts)+1)[:len(texts)] {
			// A line that both sides have stays masked if either masks it.
			if line != before[n] {
				*texts[n] = line
			}
		}
	}
	return masked
}
