package skill

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
)

// MaxAdded is how many bytes commands and saved prompts may add to one message.
const MaxAdded = 1 << 20

// A Setting is where a message is sent.
type Setting struct {
	Session string
	// Dir is the agent's folder, and Root the top of its workspace.
	Dir, Root string
	// Brief is set if the message may be a task's, whose every paragraph can begin with a command.
	Brief bool
}

// Expand returns a message with its command and its saved prompts written out. What
// only looks like one of them stays as it is, and so does what they bring in.
func (l Library) Expand(message string, s Setting) (string, error) {
	x := &expansion{Library: l, Setting: s, room: MaxAdded + len(message)}
	var expanded string
	if before, e, arguments, ok := x.command(message); ok {
		expanded = x.mentions(before) + x.render(e, arguments)
	} else {
		expanded = x.mentions(message)
	}
	if x.room < 0 {
		return "", hint.With(hint.TooLarge.Refusef("commands and saved prompts add more than %d MiB to the message", MaxAdded>>20), "Name fewer, or shorten them.")
	}
	return expanded, nil
}

// CalledBy returns the command that a message calls, or the zero Entry.
func (l Library) CalledBy(message string, s Setting) Entry {
	_, e, _, _ := (&expansion{Library: l, Setting: s}).command(message)
	return e
}

type expansion struct {
	Library
	Setting
	room int
}

// fit returns a piece while there is room for it.
func (x *expansion) fit(piece string) string {
	if x.room -= len(piece); x.room < 0 {
		return ""
	}
	return piece
}

func (x *expansion) command(message string) (before string, _ Entry, arguments string, ok bool) {
	at, opens, fenced := 0, true, false
	for line := range strings.Lines(message) {
		if words := strings.Fields(line); opens && !fenced && strings.HasPrefix(line, "/") {
			if e, ok := x.Find(words[0]); ok && e.IsCommand() {
				return message[:at], e, strings.TrimSpace(message[at+len(words[0]):]), true
			}
		}
		at, opens, fenced = at+len(line), strings.TrimSpace(line) == "", fenced != isFence(line)
		if !x.Brief {
			break
		}
	}
	return "", Entry{}, "", false
}

func isFence(line string) bool {
	line = strings.TrimSpace(line)
	return strings.HasPrefix(line, "```") || strings.HasPrefix(line, "~~~")
}

// mentions writes out each @name that stands as a word, outside code, and names no file.
func (x *expansion) mentions(message string) string {
	var b strings.Builder
	fenced := false
	for line := range strings.Lines(message) {
		if fenced = fenced != isFence(line); fenced || isFence(line) {
			b.WriteString(line)
			continue
		}
		inCode, last := false, ' '
		for line != "" {
			c, size := utf8.DecodeRuneInString(line)
			piece := line[:size]
			if c == '@' && !inCode && (unicode.IsSpace(last) || last == '(') {
				piece, size = x.mention(line)
			}
			b.WriteString(piece)
			inCode, last, line = inCode != (c == '`'), c, line[size:]
		}
	}
	return b.String()
}

// mention returns what the start of s stands for, and how long that start is.
func (x *expansion) mention(s string) (string, int) {
	rest := strings.TrimLeftFunc(s[1:], isInName)
	called := strings.TrimRight(s[:len(s)-len(rest)], ".:")
	e, ok := x.Find(called)
	if !ok || e.Problem != "" || strings.IndexAny(rest, "/@#") == 0 || fspath.Exists(filepath.Join(x.Dir, called[1:])) {
		return called, len(called)
	}
	return x.fit(e.Body), len(called)
}

// render returns an entry's text with its arguments, of which none is lost.
func (x *expansion) render(e Entry, arguments string) string {
	f := filler{expansion: x, entry: e, words: split(arguments), whole: x.mentions(arguments), first: 1}
	// Claude Code counted from 1, and now counts from 0.
	if strings.Contains(e.Body, "$0") && !strings.Contains(e.Body, "$0.") && !strings.Contains(e.Body, `"$0"`) {
		f.first = 0
	}
	text := f.fill()
	if f.used < len(f.words) {
		text += "\n\nARGUMENTS: " + f.whole
	}
	if strings.Contains(e.Body, "!`") || strings.Contains(e.Body, "```!") {
		text += "\n\nA command above that is marked with ! has not been run. Run it first, and read its output in its place."
	}
	if e.Kind == Skill {
		text = fmt.Sprintf("Follow the skill %s. The files that it names are in %s, which you can read but not change.\n\n%s", e.Name, filepath.Dir(e.File), text)
	}
	return text
}

// A filler replaces the placeholders of one entry.
type filler struct {
	*expansion
	entry Entry
	words []string
	whole string
	// first is the number of the first word, and used how many words have a place.
	first, used int
}

func (f *filler) fill() string {
	var b strings.Builder
	for rest := f.entry.Body; ; {
		before, after, found := strings.Cut(rest, "$")
		if !found {
			return b.String() + before
		}
		used := f.used
		value, size := f.placeholder(after)
		if plain, escaped := strings.CutSuffix(before, `\`); size == 0 || escaped {
			if value, f.used = "$"+after[:size], used; size > 0 {
				before = plain
			}
		}
		b.WriteString(before + f.fit(value))
		rest = after[size:]
	}
}

// placeholder returns the value of the one that s begins with, and its length: 0 if there is none.
func (f *filler) placeholder(s string) (value string, size int) {
	for name, value := range map[string]string{
		"SKILL_DIR": filepath.Dir(f.entry.File), "PROJECT_DIR": f.Root, "SESSION_ID": f.Session, "PLUGIN_ROOT": f.entry.packDir,
	} {
		if name = "{CLAUDE_" + name + "}"; value != "" && strings.HasPrefix(s, name) {
			return value, len(name)
		}
	}
	rest := strings.TrimLeftFunc(s, func(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) || c == '_' })
	name := s[:len(s)-len(rest)]
	if name == "ARGUMENTS" {
		if len(rest) >= 3 && rest[0] == '[' && isDigit(rest[1]) && rest[2] == ']' {
			return f.word(int(rest[1]-'0'), ""), len(name) + 3
		}
		f.used = len(f.words)
		return f.whole, len(name)
	}
	if i := slices.Index(f.entry.arguments, name); i >= 0 {
		return f.word(i, ""), len(name)
	}
	isPrice := len(rest) >= 2 && (rest[0] == '.' || rest[0] == ',') && isDigit(rest[1])
	if n, err := strconv.Atoi(name); err == nil && len(name) == 1 && !isPrice {
		return f.word(n-f.first, "$"+name), 1
	}
	return "", 0
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func (f *filler) word(i int, missing string) string {
	if i < 0 || i >= len(f.words) {
		return missing
	}
	if f.used = max(f.used, i+1); f.room < 0 {
		return ""
	}
	return f.mentions(f.words[i])
}

// split parts arguments at white space. Quotes around words keep them together, and any
// other quote, such as an apostrophe, is a letter.
func split(arguments string) (words []string) {
	for rest := strings.TrimSpace(arguments); rest != ""; rest = strings.TrimSpace(rest) {
		if quote := rest[:1]; quote == `"` || quote == "'" {
			if word, after, closed := strings.Cut(rest[1:], quote); closed {
				words, rest = append(words, word), after
				continue
			}
		}
		after := strings.TrimLeftFunc(rest, func(c rune) bool { return !unicode.IsSpace(c) })
		words, rest = append(words, rest[:len(rest)-len(after)]), after
	}
	return words
}
