package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"reeve/internal/agent/ask"
	"reeve/internal/guard/rules"
	"reeve/internal/op"
	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/edit"
	"reeve/internal/surface/tui/paint"
)

// stillness is how long an ask must have been seen, with no key pressed, before it gets the keyboard.
const stillness = 600 * time.Millisecond

// An askPanel shows all that an ask would allow, and takes the answer.
//
// Keys that were meant for the composer never answer. The panel gets the keyboard only
// when the composer is empty and the keys have been still. Nothing is picked at first, a
// letter only picks, and any letter after that goes to the composer together with the first.
type askPanel struct {
	*app
	ask.Ask
	list
	body scroll
	// letters pick the choices. The last choice takes words, if prompt says which.
	letters, prompt string
	words           edit.Text
	// held is the letter that has picked the choice, and may yet turn out to begin a word.
	held string
	// answers are to the questions so far.
	answers []string

	shown                     time.Time
	focused, waking, answered bool
}

func (a *app) newAskPanel(q ask.Ask) *askPanel {
	p := &askPanel{app: a, Ask: q, shown: time.Now()}
	p.offer()
	return p
}

// showAsk opens one that the person has picked from a list.
func (a *app) showAsk(q ask.Ask) {
	p := a.newAskPanel(q)
	p.focused = true
	a.push(p)
}

// setAsks keeps the conversation's panel on the first of its asks that is open.
func (a *app) setAsks(open []ask.Ask) {
	t := a.talk
	t.asks = slices.DeleteFunc(slices.Clone(open), func(q ask.Ask) bool { return t.settled[q.ID] })
	if p := t.panel; p != nil && !hasAsk(t.asks, p.ID) {
		if unsent := p.held + p.words.Expanded(); !p.answered && unsent != "" && p.words.String() != "" {
			a.restore(unsent)
		}
		t.panel = nil
	}
	if t.panel == nil && len(t.asks) > 0 {
		t.panel = a.newAskPanel(t.asks[0])
	}
}

// offerAsk gives the panel the keyboard once that is safe.
func (a *app) offerAsk() {
	p := a.talk.panel
	switch {
	case p == nil:
	case len(a.layers) > 0:
		p.focused, p.shown = false, time.Now()
	case p.focused, p.waking, a.composer.String() != "":
	default:
		if wait := stillness - min(time.Since(p.shown), time.Since(a.lastKey)); wait > 0 {
			p.waking = true
			a.after(wait, func() { p.waking = false })
		} else {
			p.focused = true
		}
	}
}

// blurAsk gives the keyboard back to the composer, with any letter that the panel holds.
func (a *app) blurAsk() {
	if p := a.talk.panel; p != nil && p.focused {
		a.composer.Insert(p.held)
		p.focused, p.held, p.at = false, "", -1
	}
}

// askKey reports whether the conversation's panel has taken a key.
func (a *app) askKey(k tea.KeyPressMsg) bool {
	p, name := a.talk.panel, k.String()
	switch {
	case p == nil:
		return false
	case name == "pgup", name == "pgdown":
		return p.body.key(name)
	case !p.focused:
		// Only one who has seen the panel asks for it.
		p.focused = name == "ctrl+x"
		return p.focused
	case p.take(k):
		return true
	case k.Text != "", name == "ctrl+x":
		a.blurAsk()
	}
	return !slices.Contains([]string{"esc", "ctrl+c", "ctrl+d", "ctrl+o", "ctrl+t", "shift+tab"}, name) && k.Text == ""
}

// key is for a panel that is a dialog.
func (p *askPanel) key(k tea.KeyPressMsg) {
	switch name := k.String(); {
	case name == "esc":
		p.close(p)
	case name == "pgup", name == "pgdown":
		p.body.key(name)
	case !p.take(k):
		p.held, p.at = "", -1
	}
}

func (p *askPanel) typing() bool {
	return p.focused && p.prompt != "" && p.at == len(p.choices)-1 && p.held == ""
}

func (p *askPanel) paste(words string) {
	if p.typing() {
		p.words.Paste(words)
	}
}

func (p *askPanel) take(k tea.KeyPressMsg) bool {
	name, wordy := k.String(), p.prompt != "" && p.at == len(p.choices)-1
	switch i := strings.Index(p.letters, strings.ToLower(k.Text)); {
	case p.answered:
		return name == "enter"
	case name == "enter":
		if picked, ok := p.picked(); ok {
			picked.act()
		}
	case p.move(name), wordy && p.held != "" && (name == "space" || name == "tab"):
		p.held = ""
	case p.typing() && p.words.Key(name):
	case p.typing() && k.Text != "":
		p.words.Insert(k.Text)
	case name == "backspace":
		p.held, p.at = "", -1
	case len(k.Text) == 1 && i >= 0 && p.held == "":
		p.held, p.at = k.Text, i
	default:
		return false
	}
	return true
}

// offer sets the choices, for a question those of the one that is next.
func (p *askPanel) offer() {
	p.list, p.letters, p.held, p.prompt, p.body = list{at: -1}, "", "", "", scroll{}
	add := func(letter, label string, act step) {
		p.letters, p.choices = p.letters+letter, append(p.choices, choice{label: label, act: act})
	}
	decide := func(decision ask.Decision, remember ask.Scope) step {
		return func() {
			p.answer(op.AnswerInput{Decision: string(decision), Remember: string(remember), Text: either(decision == ask.Deny, p.words.Expanded(), "")})
		}
	}
	switch {
	case p.Kind == ask.Inquiry && len(p.Queries) > 0:
		for i, option := range first(p.Queries[len(p.answers)].Options, 9) {
			add(fmt.Sprint(i+1), oneLine(option), func() { p.reply(option) })
		}
		add("d", "Let the agent decide", decide(ask.Deny, ""))
		add("o", "Other:", func() { p.reply(strings.TrimSpace(p.words.Expanded())) })
		p.prompt = "your own answer"
	case p.Kind == ask.Plan:
		add("y", "Approve, and carry it out", decide(ask.Allow, ""))
		add("e", "Edit it, and approve that", func() {
			p.editOutside(p.Plan, ".md", func(plan string) { p.offerEdited(plan) })
		})
		add("n", "Send it back:", decide(ask.Deny, ""))
		p.prompt = "what to change"
	default:
		add("y", either(p.Kind == "", "Allow once", "Yes"), decide(ask.Allow, ""))
		if grants := oneLine(strings.Join(p.Grants, ", ")); grants != "" {
			add("s", "Allow "+grants+" for this session", decide(ask.Allow, ask.ForSession))
			add("a", "Always allow "+grants+" in this workspace", decide(ask.Allow, ask.ForWorkspace))
		}
		add("n", either(p.Kind == "", "Deny:", "No:"), decide(ask.Deny, ""))
		p.prompt = either(p.Kind == "", "a reason, or what to do instead (optional)", "what to change (optional)")
	}
}

// offerEdited shows the plan as the person has left it, for a last yes.
func (p *askPanel) offerEdited(plan string) {
	if strings.TrimSpace(plan) != "" {
		p.Plan = plan
		p.offer()
		p.choices[0].act = func() { p.answer(op.AnswerInput{Decision: string(ask.Allow), Plan: plan}) }
		p.choices[1].label = "Edit it again"
	}
}

func (p *askPanel) reply(answer string) {
	switch {
	case answer == "":
		p.held = ""
	case len(p.answers)+1 < len(p.Queries):
		p.answers, p.words = append(p.answers, answer), edit.Text{}
		p.offer()
	default:
		p.answer(op.AnswerInput{Decision: string(ask.Allow), Answers: append(slices.Clone(p.answers), answer)})
	}
}

// answer settles the ask, and has the work go on if it had stopped for that.
func (p *askPanel) answer(in op.AnswerInput) {
	a := p.app
	in.ID, p.answered = p.ID, true
	a.inTurn(func() func() step {
		return attempt(a, op.AnswerAsk(), in, func(out op.Answered, err error) {
			if p.answered = err == nil; err != nil {
				a.fail(err)
				return
			}
			a.close(p)
			a.talk.settled[p.ID] = true
			a.setAsks(a.talk.asks)
			if out.Task != "" {
				a.attendTask(out.Task)
			} else if !out.Running && !out.StandsAlone() {
				do(a, op.ShowSession(), op.SessionID{ID: out.Session}, func(s op.SessionDetail) {
					if len(s.Asks) == 0 {
						a.resume(s.ID)
					}
				})
			}
		})
	})
}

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
		foot = p.choicesView()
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

// choicesView wraps each choice, since one names the rule that it would save.
func (p *askPanel) choicesView() (f frame) {
	f.add("")
	for i, c := range p.choices {
		style := either(i == p.at, paint.Accent.And(paint.Bold), paint.None)
		mark := either(i == p.at, p.In(paint.Accent, "▸ "), "  ") + p.In(cmp.Or(style, paint.Bold), p.letters[i:i+1]) + "  "
		switch wordy := p.prompt != "" && i == len(p.choices)-1; {
		case wordy && p.typing():
			f.join(p.typedView(&p.words, mark+p.In(style, c.label)+" ", p.prompt, 4))
		case wordy:
			f.add(mark + p.In(style, c.label) + " " + p.In(paint.Dim, cmp.Or(text.Line(p.words.String()), either(i == p.at, "press space to add ", "")+p.prompt)))
		default:
			f.add(p.Hang(mark, p.In(style, c.label))...)
		}
	}
	f.add(p.keys("a letter or ↑↓", "picks", "enter", "answers", "esc", either(p == p.talk.panel, "interrupts", "goes back"))...)
	return f
}
