package tui

import (
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/paint"
)

// A scroll is painted lines, of which some are seen.
type scroll struct {
	lines []string
	// prose is set if long lines are wrapped between words.
	prose bool
	// rows are the lines as they were last wrapped, to width. top is the first that is seen, of height.
	rows               []string
	width, top, height int
}

func (s *scroll) setLines(lines []string) { s.lines, s.width = lines, 0 }

// window returns the rows that are seen.
func (s *scroll) window(p paint.Painter, height int) []string {
	if s.width != p.Width {
		s.rows, s.width = either(s.prose, p.Rewrap, p.Reflow)(s.lines), p.Width
	}
	s.height = max(height, 1)
	s.top = max(min(s.top, len(s.rows)-s.height), 0)
	return first(s.rows[s.top:], s.height)
}

// strideOf returns how many rows a key moves by, in a window of a height.
func strideOf(key string, height int) (rows int) {
	const far = 1 << 30
	page := max(height-1, 1)
	return map[string]int{
		"up": -1, "k": -1, "down": 1, "j": 1, "pgup": -page, "b": -page, "pgdown": page, "space": page,
		"ctrl+u": -page / 2, "ctrl+d": page / 2, "home": -far, "g": -far, "end": far, "G": far,
	}[key]
}

func (s *scroll) key(name string) bool {
	by := strideOf(name, s.height)
	s.top = max(min(s.top+by, len(s.rows)-s.height), 0)
	return by != 0
}

func (s *scroll) position() string {
	return either(len(s.rows) <= s.height, "", fmt.Sprintf("%d–%d of %d", s.top+1, min(s.top+s.height, len(s.rows)), len(s.rows)))
}

// excerpt shows as much as fits, and never lets a part pass for the whole.
func (a *app) excerpt(s *scroll, height int) []string {
	if rows := s.window(a.Painter, height); len(s.rows) <= max(height, 1) {
		return append([]string{}, rows...)
	}
	rows := append([]string{}, s.window(a.Painter, height-1)...)
	return append(rows, a.In(paint.Warn.And(paint.Bold), "  Lines "+s.position()+": PgUp and PgDn show the rest"))
}

// framed lays a screen out: a title, as many rows of body as fit, and the keys.
func (a *app) framed(height int, title, detail string, keys []string, body func(rows int) []string) (f frame) {
	// A dialog has the keyboard, and keys of its own.
	if _, ok := a.layers[len(a.layers)-1].(screen); !ok {
		keys = nil
	} else {
		keys = append([]string{a.rule()}, keys...)
	}
	title = paint.Fit(title, max(a.Width-paint.Width(detail)-2, a.Width/2))
	f.add(title+strings.Repeat(" ", max(a.Width-paint.Width(title+detail), 2))+detail, a.rule())
	rows := max(height-len(f.lines)-len(keys), 1)
	f.add(first(body(rows), rows)...)
	f.add(make([]string, max(height-len(keys)-len(f.lines), 0))...)
	f.add(keys...)
	f.lines = first(f.lines, height)
	return f
}

// A pager is a screen of text to read.
type pager struct {
	*app
	scroll
	title, sought string
	// earlier, if set, is called when the person goes up from the top.
	earlier step
}

func (a *app) page(title string, lines []string) *pager {
	p := &pager{app: a, title: title, scroll: scroll{lines: lines}}
	a.push(p)
	return p
}

func (*pager) refresh() {}

func (p *pager) key(k tea.KeyPressMsg) {
	switch name := k.String(); {
	case name == "esc", name == "q", name == "ctrl+o":
		p.close(p)
	case name == "/":
		p.askFor("Find", "Words, in any letter case", func(words string) {
			p.sought = strings.ToLower(words)
			p.find(0, 1)
		})
	case name == "n", name == "N":
		by := either(name == "n", 1, -1)
		p.find(by, by)
	case p.top == 0 && strideOf(name, 2) < 0 && p.earlier != nil:
		p.earlier()
	default:
		p.scroll.key(name)
	}
}

// find goes round the rows for the next that has what is sought.
func (p *pager) find(from, by int) {
	for n := range len(p.rows) {
		if i := (p.top + from + n*by + 2*len(p.rows)) % len(p.rows); p.holdsSought(p.rows[i]) {
			p.top = i
			return
		}
	}
	p.flash("Not found.")
}

func (p *pager) holdsSought(row string) bool {
	return p.sought != "" && strings.Contains(strings.ToLower(ansi.Strip(row)), p.sought)
}

func (p *pager) view(height int) frame {
	keys := p.keys("↑↓", "scroll", "/", "find", "n", either(p.sought == "", "", "next"), "esc", "back")
	p.window(p.Painter, height-3-len(keys))
	return p.framed(height, p.In(paint.Bold, text.Line(p.title)), p.In(paint.Dim, p.position()), keys, func(rows int) (lines []string) {
		for _, row := range p.window(p.Painter, rows) {
			lines = append(lines, either(p.holdsSought(row), p.In(paint.Inverse, ansi.Strip(row)), row))
		}
		return lines
	})
}
