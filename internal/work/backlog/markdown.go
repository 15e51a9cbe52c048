package backlog

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// A checklist reads Markdown a line at a time, by its indentation as people see it.
type checklist struct {
	*reader
	lines []string
	// at is the index of the line in hand.
	at int
	// open holds the items that the line may be under, the outermost first.
	open []*item
	// adjoins is set while no blank line or prose has followed the last item.
	adjoins bool
}

type item struct {
	*Entry
	indent int
	prose  []string
}

func (r *reader) markdown(source string) {
	c := &checklist{reader: r, lines: strings.Split(strings.ReplaceAll(source, "\u00a0", " "), "\n")}
	if i := slices.IndexFunc(c.lines, func(line string) bool { return len(line) > maxPiece }); i >= 0 {
		r.mistakes.At(i+1, tooLong("line"))
		return
	}
	for ; c.at < len(c.lines) && !r.isFull(); c.at++ {
		if fence := fenceOf(c.lines[c.at]); fence != "" {
			c.describe(c.owner(c.lines[c.at]), c.fenced(fence)...)
		} else {
			c.line()
		}
	}
	c.closeFrom(0)
}

func (c *checklist) line() {
	number := c.at + 1
	line := c.uncommented()
	if strings.TrimSpace(line) == "" {
		if c.adjoins = false; len(c.open) > 0 {
			c.describe(c.open[len(c.open)-1], "")
		}
		return
	}
	if e, ok := parseItem(line); ok {
		// One space more is a slip, and no nesting.
		if c.closeFrom(indentOf(line) - 1); len(c.open) > 0 {
			e.Parent = &Link{Entry: c.open[len(c.open)-1].Entry}
		}
		e.Line, c.adjoins = number, true
		c.Entries, c.open = append(c.Entries, e), append(c.open, &item{Entry: e, indent: indentOf(line)})
		return
	}
	key, value := c.parseField(line)
	// A check that lacks its indent is still the item's.
	if key != "" && c.adjoins && len(c.open) == 1 {
		c.field(c.open[0], key, value, line)
		return
	}
	switch it := c.owner(line); {
	case it != nil && key != "":
		c.field(it, key, value, line)
	case it != nil:
		c.describe(it, line)
	case key == "verify":
		c.passOver(fmt.Sprintf("verify on line %d, under no task", number))
	}
}

// owner returns the item that a line is indented under, or nil.
func (c *checklist) owner(line string) *item {
	if c.closeFrom(indentOf(line)); len(c.open) == 0 {
		c.adjoins = false
		return nil
	}
	return c.open[len(c.open)-1]
}

// closeFrom ends the items that are indented so far, or further.
func (c *checklist) closeFrom(indent int) {
	for len(c.open) > 0 && c.open[len(c.open)-1].indent >= indent {
		it := c.open[len(c.open)-1]
		c.open = c.open[:len(c.open)-1]
		if it.Description = strings.TrimSpace(it.Description + "\n\n" + dedent(it.prose)); it.Title == "" {
			it.Title, it.Description = it.Description, ""
		}
		// An empty box is a template's, and asks for nothing.
		if it.Title == "" && c.Entries[len(c.Entries)-1] == it.Entry && len(it.Terms) == 0 {
			c.Entries = c.Entries[:len(c.Entries)-1]
		} else if it.Title == "" {
			c.mistakes.At(it.Line, errors.New("the task has no title"))
		}
	}
}

func (*checklist) describe(it *item, lines ...string) {
	if it != nil {
		it.prose = append(it.prose, lines...)
	}
}

// field sets one. With no value on its line, it takes the list or the fence under it.
func (c *checklist) field(it *item, key, value, line string) {
	number := c.at + 1
	values := []string{value}
	switch {
	case value == "":
		values = c.valuesUnder(indentOf(line))
	case key != "description" && key != "title":
		values = spans(value)
	}
	c.set(it.Entry, listNode(key, number, values))
}

func (c *checklist) valuesUnder(indent int) (values []string) {
	for next := c.at + 1; next < len(c.lines) && len(values) <= maxTaken; next++ {
		line := c.lines[next]
		rest, _, bulleted := cutBullet(line)
		key, _ := c.parseField(line)
		switch fence := fenceOf(line); {
		case strings.TrimSpace(line) == "":
		case fence != "" && indentOf(line) >= indent && len(values) == 0:
			c.at = next
			block := c.fenced(fence)
			return []string{dedent(block[1:max(1, len(block)-1)])}
		case key == "" && !isItem(line) && (indentOf(line) > indent || bulleted && indentOf(line) == indent && indent > 0):
			c.at, values = next, append(values, spans(rest)...)
		default:
			return values
		}
	}
	return values
}

// parseField reads "name: value", as a bullet or in bold too. The rarer fields count only
// in lower case, since prose says "Setup:" and "From:" as well.
func (c *checklist) parseField(line string) (key, value string) {
	rest, _, _ := cutBullet(line)
	written, value, ok := strings.Cut(rest, ":")
	if !ok || len(written) > 40 {
		return "", ""
	}
	name := strings.Trim(written, "*_` ")
	if mark := written[:len(written)-len(strings.TrimLeft(written, "*_`"))]; mark == "`" && !strings.HasSuffix(written, mark) {
		value = strings.TrimSuffix(strings.TrimSpace(value), mark)
	} else if !strings.HasSuffix(written, mark) {
		value = strings.TrimPrefix(value, mark)
	}
	if name == "" || !unicode.IsLetter(rune(name[0])) {
		return "", ""
	}
	key = fold(name)
	_, isTerm := c.terms[fieldOf(key)]
	isRare := isTerm || among(key, "title parent state workspace key needs") || text.Nearest(key, []string{"verify"}) != "" && key[0] == 'v'
	if among(key, "verify after depends_on blocked_by agent priority labels label tags id external_id description") || isRare && name == strings.ToLower(name) {
		return key, strings.TrimSpace(value)
	}
	return "", ""
}

// fenced returns a fenced block with its fences, and moves to its last line.
func (c *checklist) fenced(fence string) []string {
	start := c.at
	for c.at++; c.at < len(c.lines); c.at++ {
		if line := strings.TrimSpace(c.lines[c.at]); strings.HasPrefix(line, fence) && strings.Trim(line, fence[:1]) == "" {
			return c.lines[start : c.at+1]
		}
	}
	c.unclosed(start, "code fence", fence)
	return c.lines[start:]
}

// uncommented returns the line in hand without HTML comments, and moves to its last line.
func (c *checklist) uncommented() string {
	var kept strings.Builder
	for start, rest, ticks := c.at, c.lines[c.at], 0; ; {
		before, after, found := strings.Cut(rest, "<!--")
		kept.WriteString(before)
		if ticks += strings.Count(before, "`"); !found {
			return kept.String()
		}
		// Only one that starts its line goes on past it.
		if ticks%2 == 1 || !strings.Contains(after, "-->") && strings.TrimSpace(kept.String()) != "" {
			return kept.String() + "<!--" + after
		}
		for !strings.Contains(after, "-->") {
			if c.at++; c.at == len(c.lines) {
				c.unclosed(start, "comment", "-->")
				return ""
			}
			after = c.lines[c.at]
		}
		_, rest, _ = strings.Cut(after, "-->")
	}
}

// unclosed refuses a block that swallows tasks.
func (c *checklist) unclosed(start int, what, end string) {
	for _, line := range c.lines[start:] {
		if isItem(line) {
			c.mistakes.At(start+1, hint.With(errors.New("the "+what+" never ends, and hides the tasks after it"), "End it with %s.", end))
			return
		}
	}
}

func fenceOf(line string) string {
	line = strings.TrimSpace(line)
	if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
		return ""
	}
	info := strings.TrimLeft(line, line[:1])
	if strings.Contains(info, "`") {
		return ""
	}
	return line[:len(line)-len(info)]
}

// cutBullet returns what follows a list's marker, and the marker's number if it has one.
func cutBullet(line string) (rest, number string, ok bool) {
	line = strings.TrimSpace(line)
	rest = strings.TrimLeft(line, "0123456789")
	number = line[:len(line)-len(rest)]
	markers := "- * + • – —"
	if number != "" {
		markers = ". )"
	}
	for marker := range strings.FieldsSeq(markers) {
		if after, found := strings.CutPrefix(rest, marker); found && strings.IndexAny(after, " \t[") == 0 {
			return strings.TrimSpace(after), number, true
		}
	}
	return line, "", false
}

func parseItem(line string) (_ *Entry, ok bool) {
	rest, number, bulleted := cutBullet(line)
	box, title, closed := strings.Cut(rest, "]")
	mark, opened := strings.CutPrefix(box, "[")
	mark = strings.TrimSpace(mark)
	if !opened || !closed || mark != "" && (!bulleted || strings.IndexAny(title, "([:") == 0) || !bulleted && box != "[ " {
		return nil, false
	}
	e := &Entry{Title: strings.TrimSpace(title), number: number}
	switch mark {
	case "", "/":
	case "x", "X", "✓", "✔":
		e.Standing = Done
	case "-", "~":
		e.Standing = Dropped
	default:
		return nil, false
	}
	if e.Standing == Open && strings.HasPrefix(e.Title, "~~") && strings.HasSuffix(e.Title, "~~") {
		e.Standing = Dropped
	}
	return e, true
}

func isItem(line string) bool {
	line, _, _ = strings.Cut(line, "\n")
	_, ok := parseItem(line)
	return ok
}

// spans returns the code spans of a value that starts with one, or else the value.
func spans(value string) (all []string) {
	for rest := value; strings.HasPrefix(rest, "`"); {
		inner := strings.TrimLeft(rest, "`")
		span, after, closed := strings.Cut(inner, rest[:len(rest)-len(inner)])
		if !closed {
			break
		}
		all, rest = append(all, span), after[max(0, strings.IndexByte(after, '`')):]
	}
	if all == nil {
		return []string{value}
	}
	return all
}

func indentOf(line string) (columns int) {
	for _, r := range line {
		switch r {
		case ' ':
			columns++
		case '\t':
			columns += 4 - columns%4
		default:
			return columns
		}
	}
	return columns
}

// dedent joins lines without the indentation that they have in common.
func dedent(lines []string) string {
	margin := MaxBytes
	for _, line := range lines {
		if rest := strings.TrimLeft(line, " \t"); rest != "" {
			margin = min(margin, len(line)-len(rest))
		}
	}
	var b strings.Builder
	for _, line := range lines {
		b.WriteString(line[min(margin, len(line)):] + "\n")
	}
	return strings.TrimSpace(b.String())
}
