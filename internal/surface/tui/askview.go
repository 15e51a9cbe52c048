package tui

import (
	"cmp"
	"fmt"
	"strings"

	"reeve/internal/agent/ask"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/paint"
)

// minAskRows hold the start of what is asked, and the line that says that there is more.
const minAskRows = 2

func oneLine(words string) string { return strings.ReplaceAll(paint.Reveal(words), "\n", `\n`) }

func (p *askPanel) title() string {
	switch p.Kind {
	case "":
		return "Allow " + oneLine(p.Tool) + "?"
	case ask.Inquiry:
		return "The agent asks" + either(len(p.Queries) > 1, fmt.Sprintf(" (%d of %d)", len(p.answers)+1, len(p.Queries)), "")
	case ask.Plan:
		return "Carry out this plan?"
	}
	return oneLine(p.Summary)
}

// bodyLines leave nothing out, and spell out whatever could disguise the ask.
func (p *askPanel) bodyLines() (lines []string) {
	inset := func(more []string) {
		for _, line := range more {
			lines = append(lines, p.Break("  ", line)...)
		}
	}
	if p.Kind == ask.Inquiry && len(p.Queries) > 0 {
		return p.Hang("  ", paint.Reveal(p.Queries[len(p.answers)].Text))
	}
	if p.Action.Outside {
		lines = append(lines, "  "+p.In(paint.Bad.And(paint.Bold), "Outside the sandbox"))
	}
	if command := either(p.Action.Kind == rules.Mcp && p.Kind == "", p.Summary, p.Action.Command); command != "" {
		inset(p.Code(either(p.Action.Kind == rules.Bash, "sh", ""), strings.TrimRight(paint.Reveal(command), "\n")))
	}
	if subject := oneLine(p.Subject()); p.Kind == "" && subject != "" {
		inset([]string{p.In(either(p.Action.Kind == rules.Bash, paint.Dim, paint.None), subject)})
	}
	narrower := p.Painter
	narrower.Width -= 2
	inset(narrower.Markdown(paint.Reveal(p.Plan)))
	inset(p.Hunks(p.Action.Diff))
	if p.Reason != "" {
		lines = append(lines, p.Hang("  ", p.In(paint.Dim, either(p.Kind == "", "Asked because ", "Why: ")+oneLine(p.Reason)+"."))...)
	}
	return lines
}

func (p *askPanel) view(height int) (f frame) {
	count := either(p == p.talk.panel && len(p.talk.asks) > 1, p.In(paint.Dim, fmt.Sprintf("  1 of %d", len(p.talk.asks))), "")
	f.add(first(p.Hang(p.In(paint.Warn.And(paint.Bold), "? "), p.In(paint.Bold, p.title())+count), 3)...)
	var foot frame
	if p.focused {
		// What is asked must not leave the screen to make room for the answers.
		if foot = p.choicesView(false); len(f.lines)+minAskRows+len(foot.lines) > height {
			foot = p.choicesView(true)
		}
	} else {
		foot.add(p.In(paint.Dim, "  "+either(p.composer.String() == "", "It can be answered once you stop typing.", "Send or clear your message to answer, or press ctrl+x.")))
	}
	if p.body.width != p.Width {
		p.body.setLines(p.bodyLines())
	}
	if len(p.body.lines) > 0 {
		f.add(p.excerpt(&p.body, height-len(f.lines)-len(foot.lines))...)
	}
	f.join(foot)
	return f
}

// choicesView wraps each choice, since one names the rule that it would save. Where room is tight it wraps only the picked one.
func (p *askPanel) choicesView(tight bool) (f frame) {
	if !tight {
		f.add("")
	}
	for i, c := range p.choices {
		style := either(i == p.at, paint.Accent.And(paint.Bold), paint.None)
		mark := either(i == p.at, p.In(paint.Accent, "▸ "), "  ") + p.In(cmp.Or(style, paint.Bold), p.letters[i:i+1]) + "  "
		switch wordy := p.prompt != "" && i == len(p.choices)-1; {
		case wordy && p.typing():
			f.join(p.typedView(&p.words, mark+p.In(style, c.label)+" ", p.prompt, either(tight, 1, 4)))
		case wordy:
			f.add(mark + p.In(style, c.label) + " " + p.In(paint.Dim, cmp.Or(text.Line(p.words.String()), either(i == p.at, "press space to add ", "")+p.prompt)))
		case tight && i != p.at:
			f.add(mark + c.label)
		default:
			f.add(p.Hang(mark, p.In(style, c.label))...)
		}
	}
	if !tight {
		f.add(p.keys("a letter or ↑↓", "picks", "enter", "answers", "esc", either(p == p.talk.panel, "interrupts", "goes back"))...)
	}
	return f
}
