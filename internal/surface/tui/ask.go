package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"reeve/internal/agent/ask"
	"reeve/internal/op"
	"reeve/internal/surface/tui/edit"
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
	case !p.take(k) && k.Text != "":
		// No later letter of a word picks, or "yes" would end on the s that allows more.
		p.held, p.at = k.Text, -1
		p.flash("One letter picks an answer. Backspace begins again.")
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
	in.ID, p.answered, p.held = p.ID, true, ""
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
