package messenger

import (
	"cmp"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"reeve/internal/platform/config"
	"reeve/internal/platform/text"
)

const (
	// MaxPostscript is the length, in bytes, of a line that an edit may add to any message.
	MaxPostscript = 120
	// maxTitle is in characters.
	maxTitle = 120
	maxLink  = 300
	// markRoom is left for a mark, and partRoom for the fences and line ends of each part.
	markRoom, partRoom = 40, 10
	// gap has no width, and parts characters that would mean something together.
	gap = "\u200b"
)

// A Part is prose, or else code, which is shown to the letter.
type Part struct {
	Text string `json:"text"`
	Code bool   `json:"code,omitempty"`
}

// Parse parts Markdown at its code fences.
func Parse(markdown string) (parts []Part) {
	var fence string
	var pending strings.Builder
	flush := func() {
		if words := strings.Trim(pending.String(), "\n"); strings.TrimSpace(words) != "" {
			parts = append(parts, Part{words, fence != ""})
		}
		pending.Reset()
	}
	for line := range strings.Lines(markdown) {
		bare := strings.TrimSpace(line)
		switch opens := fenceOf(bare); {
		case fence == "" && opens != "" && !strings.Contains(bare[len(opens):], "`"):
			flush()
			fence = opens
		case fence != "" && opens == bare && strings.HasPrefix(opens, fence):
			flush()
			fence = ""
		default:
			pending.WriteString(line)
		}
	}
	flush()
	return parts
}

func fenceOf(line string) string {
	if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
		return ""
	}
	return line[:len(line)-len(strings.TrimLeft(line, line[:1]))]
}

// Markdown joins parts. No code can close its own fence.
func Markdown(parts []Part) string {
	lines := make([]string, len(parts))
	for i, p := range parts {
		if lines[i] = p.Text; p.Code {
			fence := "```"
			for strings.Contains(p.Text, fence) {
				fence += strings.Repeat("`", len(fence))
			}
			lines[i] = fence + "\n" + p.Text + "\n" + fence
		}
	}
	return strings.Join(lines, "\n")
}

// A Format says what one kind of service takes.
type Format struct {
	// Limit is that of a whole message: in bytes, or else in UTF-16 units.
	Limit   int
	inBytes bool
	// fenced is set if three backticks end code, however long its fence is.
	fenced bool
	// OneWay is set if it has no buttons, files or replies.
	OneWay bool
}

// FormatOf returns that of a kind of channel.
func FormatOf(kind string) Format {
	return map[string]Format{
		config.Slack: {Limit: 4000}, config.Telegram: {Limit: 4096}, config.Discord: {Limit: 2000, fenced: true},
		config.Ntfy: {Limit: 4000, inBytes: true, OneWay: true}, config.Webhook: {Limit: 64 << 10, inBytes: true},
	}[kind]
}

func (f Format) width(r rune) int {
	if f.inBytes {
		return utf8.RuneLen(r)
	}
	return utf16.RuneLen(r)
}

func (f Format) size(s string) (n int) {
	for _, r := range s {
		n += f.width(r)
	}
	return n
}

// Defuse breaks all that a service, or a program behind a webhook, could take for a
// mention. An email address stays whole.
func Defuse(prose string) string {
	var out strings.Builder
	var before rune
	for i, r := range prose {
		out.WriteRune(r)
		after := prose[i+utf8.RuneLen(r):]
		inWord := before < utf8.RuneSelf && (unicode.IsLetter(before) || unicode.IsDigit(before))
		if r == '@' && (!inWord || strings.HasPrefix(after, "everyone") || strings.HasPrefix(after, "here")) || r == '<' && strings.HasPrefix(after, "!") {
			out.WriteString(gap)
		}
		before = r
	}
	return out.String()
}

// Split makes a message safe, and cuts it into some that fit. The first has its title,
// and the last its link and buttons. Its text must be valid UTF-8.
func (f Format) Split(m Message) []Message {
	if len(m.Link) > maxLink {
		m.Link = ""
	}
	all := []Message{{Place: m.Place, Kind: m.Kind, Title: text.Shorten(Defuse(text.Line(m.Title)), maxTitle)}}
	whole := f.Limit - len(m.Link) - markRoom - MaxPostscript - 2*partRoom
	room := whole - 2*f.size(all[0].Title) // Each of its characters may be escaped.
	for _, p := range m.Parts {
		if !p.Code {
			p.Text = Defuse(p.Text)
		}
		for f.fenced && strings.Contains(p.Text, "```") {
			p.Text = strings.ReplaceAll(p.Text, "``", "`"+gap+"`")
		}
		for p.Text != "" {
			head, rest := f.cut(p.Text, room-partRoom)
			// With little room left, what is to be cut anyway starts a message.
			if rest != "" && room < whole/2 {
				all, room = append(all, Message{Place: m.Place, Kind: m.Kind}), whole
				continue
			}
			if last := &all[len(all)-1]; strings.TrimSpace(head) != "" {
				last.Parts, room = append(last.Parts, Part{head, p.Code}), room-partRoom-f.size(head)
				if rest != "" {
					room = 0
				}
			}
			p.Text = rest
		}
	}
	if last := all[len(all)-1]; len(all) > 1 && len(last.Parts) == 0 {
		all = all[:len(all)-1]
	}
	all[len(all)-1].Link, all[len(all)-1].Buttons = m.Link, m.Buttons
	return all
}

// cut returns the start of s that fits: up to a line's end if that is near, else up to a
// space, else up to a whole character with its accents.
func (f Format) cut(s string, room int) (head, rest string) {
	var fits, whole, regionals int
	var before rune
	for i, r := range s {
		if regionals++; !unicode.Is(unicode.Regional_Indicator, r) {
			regionals = 0
		}
		isSkinTone := r >= 0x1f3fb && r <= 0x1f3ff
		// The @ of an email address would be a mention at the start of a message.
		if joined := r == '@' || before == '\u200d' || r == '\u200d' || unicode.IsMark(r) || isSkinTone || regionals > 0 && regionals%2 == 0; !joined {
			whole = i
		}
		if fits, before, room = i, r, room-f.width(r); room < 0 {
			break
		}
	}
	if room >= 0 {
		return s, ""
	}
	if i := strings.LastIndexByte(s[:fits], '\n'); i > fits/2 {
		return s[:i], s[i+1:]
	} else if i := strings.LastIndexByte(s[:fits], ' '); i > fits/2 {
		return s[:i+1], s[i+1:]
	}
	end := cmp.Or(whole, fits)
	return s[:end], s[end:]
}

// A run is prose in one style: "", "bold" or "code".
type run struct{ text, style string }

// runs reads the two styles of Markdown that answers are full of, for a service that takes none.
func runs(prose string) (all []run) {
	done := 0
	for _, at := range regexp.MustCompile("`[^`\n]+`|\\*\\*[^*`\n]+\\*\\*").FindAllStringIndex(prose, 40) {
		styled := run{prose[at[0]+1 : at[1]-1], "code"}
		if prose[at[0]] == '*' {
			styled = run{prose[at[0]+2 : at[1]-2], "bold"}
		}
		if at[0] > done {
			all = append(all, run{text: prose[done:at[0]]})
		}
		all, done = append(all, styled), at[1]
	}
	if done < len(prose) {
		all = append(all, run{text: prose[done:]})
	}
	return all
}

// plain is the text of a message's parts, with no marks.
func (m Message) plain() string {
	lines := make([]string, len(m.Parts))
	for i, p := range m.Parts {
		lines[i] = p.Text
	}
	return strings.Join(lines, "\n")
}
