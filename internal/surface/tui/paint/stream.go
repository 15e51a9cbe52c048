package paint

import (
	"strings"
)

const (
	// maxBlock is how many bytes of prose are parsed at once. A longer block is cut at a line's end.
	maxBlock = 16 << 10
	// Code is given out codeBatch lines at a time, and coloured with up to codeContext before them.
	codeBatch, codeContext = 8, 300
)

// A Stream renders Markdown as it is written. It gives out each line once, when no
// more text can change it. The zero value is ready for use.
type Stream struct {
	// partial is the line that is being written, and prose those of the open block.
	partial, prose string
	// afterBlank is set if the last whole line was empty, and gap if the next block needs one before it.
	afterBlank, gap, started bool

	// fence is the marks of the open block of code, if one is. Of its lines, given have been given out.
	fence, language string
	code            []string
	given           int
}

// Markdown renders a whole text.
func (p Painter) Markdown(source string) []string {
	var s Stream
	return append(s.Add(p, source), s.End(p)...)
}

// Add takes more text, and returns the lines that are finished by it.
func (s *Stream) Add(p Painter, more string) (done []string) {
	for {
		line, rest, whole := strings.Cut(more, "\n")
		if s.partial += line; !whole {
			break
		}
		// No escape sequence outlasts its line, so each can be cleaned alone.
		for line := range strings.SplitSeq(Clean(s.partial), "\n") {
			done = append(done, s.take(p, line)...)
		}
		s.partial, more = "", rest
	}
	if len(s.code)-s.given >= codeBatch {
		done = append(done, s.giveCode(p)...)
	}
	return done
}

// End returns all that has not been given out, and leaves the stream as new.
func (s *Stream) End(p Painter) (done []string) {
	if s.partial != "" {
		done = s.Add(p, "\n")
	}
	done = append(append(done, s.closeCode(p)...), s.giveProse(p)...)
	*s = Stream{}
	return done
}

// Pending shows what has not been given out, as it stands. Of a long line it shows the end.
func (s Stream) Pending(p Painter) []string {
	s.code, s.given = append([]string{}, s.code[s.given:]...), 0
	s.partial = s.partial[max(len(s.partial)-maxBlock, 0):]
	if s.fence == "" {
		return s.End(p)
	}
	if s.partial != "" {
		s.code = append(s.code, strings.Split(Clean(s.partial), "\n")...)
	}
	return s.giveCode(p)
}

// Started reports whether any line has been given out.
func (s *Stream) Started() bool { return s.started }

func (s *Stream) take(p Painter, line string) (done []string) {
	marks, rest := fenceOf(line)
	switch blank, indented := strings.TrimSpace(line) == "", strings.HasPrefix(line, " "); {
	case s.fence != "" && strings.HasPrefix(marks, s.fence) && rest == "":
		return s.closeCode(p)
	case s.fence != "":
		s.code = append(s.code, line)
		return nil
	case marks != "" && !indented && !strings.Contains(rest, "`"):
		done = s.giveProse(p)
		s.fence, s.gap, s.afterBlank = marks, true, false
		s.language, _, _ = strings.Cut(strings.TrimSpace(rest), " ")
		return append(done, s.spaced([]string{p.In(Dim, Fit("```"+s.language, p.Width))})...)
	case !blank && !indented && (s.afterBlank || beginsItem(line) && beginsItem(s.prose)), len(s.prose) > maxBlock:
		done = s.giveProse(p)
		s.gap = s.gap || s.afterBlank
		fallthrough
	default:
		s.prose, s.afterBlank = s.prose+line+"\n", blank
	}
	return done
}

func (s *Stream) giveProse(p Painter) []string {
	source := s.prose
	s.prose = ""
	return s.spaced(p.blocks(source))
}

func (s *Stream) giveCode(p Painter) (done []string) {
	if s.given < len(s.code) {
		done = p.Code(s.language, strings.Join(s.code, "\n"))[s.given:]
	}
	if s.given = len(s.code); s.given > codeContext {
		s.code, s.given = nil, 0
	}
	return done
}

func (s *Stream) closeCode(p Painter) (done []string) {
	if s.fence != "" {
		done = append(s.giveCode(p), p.In(Dim, "```"))
		s.fence, s.code, s.given, s.gap = "", nil, 0, true
	}
	return done
}

func (s *Stream) spaced(lines []string) []string {
	if len(lines) == 0 {
		return nil
	} else if s.started && s.gap {
		lines = append([]string{""}, lines...)
	}
	s.started, s.gap = true, false
	return lines
}

// fenceOf splits a line that could open or close a block of code.
func fenceOf(line string) (marks, rest string) {
	trimmed := strings.TrimSpace(line)
	if strings.HasPrefix(line, "    ") || !strings.HasPrefix(trimmed, "```") && !strings.HasPrefix(trimmed, "~~~") {
		return "", ""
	}
	rest = strings.TrimLeft(trimmed, trimmed[:1])
	return trimmed[:len(trimmed)-len(rest)], rest
}

func beginsItem(line string) bool {
	marker, _, ok := strings.Cut(line, " ")
	ending := strings.TrimLeft(marker, "0123456789")
	return ok && (marker == "-" || marker == "*" || marker == "+" || ending != marker && (ending == "." || ending == ")"))
}
