// Package edit is the text that a person is typing: its keys, and its rows on the screen.
// The cursor moves by what is seen as one character, and a folded paste counts as one.
package edit

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"reeve/internal/platform/text"
)

// A paste is folded if it has more lines or bytes than these. Text that is recalled is folded at ten times as much.
const foldLines, foldBytes, recalled = 5, 800, 10

// A Text is being typed. The zero value is empty, and ready for use.
type Text struct {
	// before and after are the text on each side of the cursor.
	before, after string
	// chips has what each label in the text stands for.
	chips  map[string]string
	killed string
	// labels counts all that were ever made, so that none comes to stand for something else.
	labels int
	// width is that of the last layout, by which the cursor moves up and down.
	width int
}

// String returns the text as it is shown.
func (t *Text) String() string { return t.before + t.after }

// Expanded returns it with each paste in the place of its label.
func (t *Text) Expanded() string {
	var pairs []string
	for label, content := range t.chips {
		pairs = append(pairs, label, content)
	}
	return strings.NewReplacer(pairs...).Replace(t.String())
}

// Set replaces the text, and puts the cursor at its end.
func (t *Text) Set(words string) {
	*t = Text{width: t.width, labels: t.labels}
	t.paste(words, recalled)
}

// Insert types words at the cursor.
func (t *Text) Insert(words string) { t.before += text.Clean(words) }

// Paste is Insert, but folds what is large.
func (t *Text) Paste(words string) { t.paste(words, 1) }

func (t *Text) paste(words string, times int) {
	// Terminals send a pasted line's end as a carriage return.
	words = text.Clean(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(words))
	if lines := strings.Count(strings.TrimRight(words, "\n"), "\n") + 1; lines > foldLines*times {
		t.Chip("paste", text.Count(lines, "line"), words)
	} else if len(words) > foldBytes*times {
		t.Chip("paste", text.Size(int64(len(words))), words)
	} else {
		t.before += words
	}
}

// Chip inserts a label that is edited as one, and returns it. With no content, it stands for itself.
func (t *Text) Chip(kind, about, content string) (label string) {
	if t.chips == nil {
		t.chips = map[string]string{}
	}
	t.labels++
	if label = fmt.Sprintf("[%s %d: %s]", kind, t.labels, text.Shorten(text.Line(about), 40)); content == "" {
		content = label
	}
	t.chips[label], t.before = content, t.before+label
	return label
}

// Word returns the start of the word that the cursor is at the end of, and whether that begins the text.
func (t *Text) Word() (word string, isFirst bool) {
	start := strings.LastIndexAny(t.before, " \n\t") + 1
	return t.before[start:], start == 0
}

// ReplaceWord puts words in the place of that.
func (t *Text) ReplaceWord(words string) {
	word, _ := t.Word()
	t.before = strings.TrimSuffix(t.before, word)
	t.Insert(words)
}

// Key does what a key does in a shell's line, and reports whether it is one that edits.
func (t *Text) Key(key string) bool {
	start := strings.LastIndexByte(t.before, '\n') + 1
	line, _, _ := strings.Cut(t.after, "\n")
	switch key {
	case "left", "ctrl+b":
		t.move(-len(t.last(t.before)))
	case "right", "ctrl+f":
		t.move(len(t.first(t.after)))
	case "alt+left", "ctrl+left", "alt+b":
		t.move(-t.wordBefore(isInWord))
	case "alt+right", "ctrl+right", "alt+f":
		t.move(t.wordAfter())
	case "home", "ctrl+a":
		t.move(start - len(t.before))
	case "end", "ctrl+e":
		t.move(len(line))
	case "backspace", "shift+backspace", "ctrl+h":
		t.before = strings.TrimSuffix(t.before, t.last(t.before))
	case "delete", "ctrl+d":
		t.after = t.after[len(t.first(t.after)):]
	case "ctrl+w":
		t.kill(-t.wordBefore(func(r rune) bool { return !unicode.IsSpace(r) }))
	case "alt+backspace", "ctrl+backspace":
		t.kill(-t.wordBefore(isInWord))
	case "alt+d", "ctrl+delete":
		t.kill(t.wordAfter())
	case "ctrl+u":
		t.kill(-max(len(t.before)-start, min(start, 1)))
	case "ctrl+k":
		t.kill(max(len(line), min(len(t.after), 1)))
	case "ctrl+y":
		t.before += t.killed
	case "up", "ctrl+p":
		return t.climb(-1)
	case "down", "ctrl+n":
		return t.climb(1)
	default:
		return false
	}
	return true
}

func (t *Text) move(bytes int) {
	all, at := t.String(), len(t.before)+bytes
	t.before, t.after = all[:at], all[at:]
}

func (t *Text) kill(bytes int) {
	if bytes < 0 {
		t.move(bytes)
		bytes = -bytes
	}
	if bytes > 0 {
		t.killed, t.after = t.after[:bytes], t.after[bytes:]
	}
}

// first returns the chip or the character that words begin with.
func (t *Text) first(words string) string {
	for label := range t.chips {
		if strings.HasPrefix(words, label) {
			return label
		}
	}
	if words == "" {
		return ""
	}
	character, _ := ansi.FirstGraphemeCluster(words, ansi.GraphemeWidth)
	return character
}

// last returns the one that they end with.
func (t *Text) last(words string) (unit string) {
	for rest := words[strings.LastIndexByte(strings.TrimSuffix(words, "\n"), '\n')+1:]; rest != ""; rest = rest[len(unit):] {
		unit = t.first(rest)
	}
	return unit
}

func isInWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' }

func (t *Text) wordBefore(belongs func(rune) bool) (bytes int) {
	return span(belongs, func(taken int) string { return t.last(t.before[:len(t.before)-taken]) })
}

func (t *Text) wordAfter() int {
	return span(isInWord, func(taken int) string { return t.first(t.after[taken:]) })
}

// span measures the units that next yields, up to the far end of a word.
func span(belongs func(rune) bool, next func(taken int) string) (bytes int) {
	for unit, inWord := next(0), false; unit != ""; unit = next(bytes) {
		r, _ := utf8.DecodeRuneInString(unit)
		if inWord && !belongs(r) {
			break
		}
		bytes, inWord = bytes+len(unit), belongs(r)
	}
	return bytes
}

// Remove deletes words wherever they are, and leaves the cursor where it is.
func (t *Text) Remove(words string) {
	t.before, t.after = strings.ReplaceAll(t.before, words, ""), strings.ReplaceAll(t.after, words, "")
}
