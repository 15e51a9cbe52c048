package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"

	"reeve/internal/platform/text"
	"reeve/internal/surface/api"
)

// A style is a terminal's code for a colour or weight.
type style string

const (
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	accent style = "36"
)

const (
	eraseLine    = "\r\x1b[K"
	defaultWidth = 120
)

// A screen is stdout or stderr. On a terminal, it can keep a few status lines
// beneath all that is printed. Callers clean text from outside before it comes
// here.
type screen struct {
	file     io.Writer
	terminal bool
	// lively is set for a terminal that can move its cursor.
	lively, colour bool

	mu      sync.Mutex
	midLine bool
	// status counts the lines that the next output replaces.
	status  int
	failure error
}

func newScreen(f *os.File) *screen {
	s := &screen{file: f, terminal: term.IsTerminal(int(f.Fd()))}
	s.lively = s.terminal && os.Getenv("TERM") != "dumb"
	s.colour = s.lively && os.Getenv("NO_COLOR") == ""
	return s
}

func (s *screen) paint(st style, words string) string {
	if !s.colour || words == "" {
		return words
	}
	return "\x1b[" + string(st) + "m" + words + "\x1b[0m"
}

func (s *screen) width() int {
	if f, ok := s.file.(*os.File); ok {
		if width, _, err := term.GetSize(int(f.Fd())); err == nil && width > 0 {
			return max(width, 20)
		}
	}
	return defaultWidth
}

// write prints words where the last ones ended.
func (s *screen) write(words string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.put(words)
}

// line prints words on a line of their own.
func (s *screen) line(words string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.midLine {
		words = "\n" + words
	}
	s.put(words + "\n")
}

func (s *screen) linef(format string, args ...any) { s.line(fmt.Sprintf(format, args...)) }

// endLine ends a line that was left open, and clears the status.
func (s *screen) endLine() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.midLine {
		s.put("\n")
	} else if s.status > 0 {
		s.put("")
	}
}

// lineEnded notes that the terminal has echoed the person's Enter.
func (s *screen) lineEnded() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.midLine = false
}

// setStatus shows lines that the next output replaces.
func (s *screen) setStatus(lines ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lively && !s.midLine {
		width := s.width() - 1
		for i, line := range lines {
			lines[i] = s.paint(dim, fit(line, width))
		}
		_, _ = io.WriteString(s.file, s.eraseStatus()+strings.Join(lines, "\n"))
		s.status = len(lines)
	}
}

func (s *screen) eraseStatus() string {
	return eraseLine + strings.Repeat("\x1b[A"+eraseLine, max(s.status-1, 0))
}

func (s *screen) put(words string) {
	if words != "" {
		s.midLine = !strings.HasSuffix(words, "\n")
	}
	if s.status > 0 {
		words, s.status = s.eraseStatus()+words, 0
	}
	if _, err := io.WriteString(s.file, words); err != nil {
		s.failure = err
	}
}

func (s *screen) json(value any) { s.line(encode(value)) }

// encode returns one line of JSON that is safe on a terminal. Its lists are as the
// server sends them, so that a command prints the same with and without one.
func encode(value any) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(api.WithoutNulls(value)); err != nil {
		// Only a damaged event can fail to encode, and `session verify` names it.
		return encode(map[string]string{"type": "error", "error": err.Error()})
	}
	return escapeC1(strings.TrimSuffix(b.String(), "\n"))
}

// escapeC1 escapes the control characters that JSON allows raw.
func escapeC1(s string) string {
	isC1 := func(r rune) bool { return 0x7f <= r && r <= 0x9f }
	if !strings.ContainsFunc(s, isC1) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if isC1(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// fit cuts words to so many columns. It errs on the safe side, by counting two
// for each character of the scripts that can be wide.
func fit(words string, columns int) string {
	used, count := 0, 0
	for _, r := range words {
		if used++; r >= 0x2e80 {
			used++
		}
		if used > columns {
			return text.Shorten(words, count)
		}
		count++
	}
	return words
}
