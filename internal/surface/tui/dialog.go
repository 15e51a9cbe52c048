package tui

import (
	"strings"
	"time"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/edit"
	"reeve/internal/surface/tui/paint"
)

// pickerRows is the most choices that a dialog shows at once.
const pickerRows = 10

// A picker is a dialog of choices.
type picker struct {
	*app
	list
	title string
	// body is painted, and is shown before the choices.
	body scroll

	// With searching, what is typed narrows all, or is given to search if that is set.
	searching bool
	query     edit.Text
	all       []choice
	search    func(query string)
	empty     string
	// other, if set, makes a choice of what was typed.
	other func(typed string) choice
	// dismissed, if set, is called if nothing is picked.
	dismissed step
	// deaf is set for one that has come unbidden, until the keys have been still.
	deaf bool
}

// choose offers a few choices. Enter picks none for a person who has begun a message, and may mean to send that.
func (a *app) choose(title string, body []string, choices ...choice) *picker {
	p := &picker{app: a, title: title, list: list{choices: choices}, body: scroll{lines: body}}
	if a.screen() == nil && a.composer.String() != "" {
		p.at = -1
	}
	a.push(p)
	return p
}

// beWary has a dialog take no answer until it has been seen for a while, with no key pressed.
func (p *picker) beWary() {
	p.deaf = true
	var listen step
	listen = func() {
		wait := stillness - time.Since(p.lastKey)
		if p.deaf = wait > 0; p.deaf {
			p.after(wait, listen)
		}
	}
	p.after(stillness, listen)
}

// pick offers choices that can be searched. They have yet to be added.
func (a *app) pick(title, empty string) *picker {
	p := a.choose(title, nil)
	p.searching, p.empty = true, empty
	return p
}

func (p *picker) filter() {
	typed := strings.TrimSpace(p.query.Expanded())
	if p.search != nil {
		p.search(typed)
		return
	}
	found := matching(p.all, typed, true)
	if typed != "" && p.other != nil && (len(found) == 0 || found[0].label != typed) {
		found = append(found, p.other(typed))
	}
	p.set(found)
}

func (p *picker) key(k tea.KeyPressMsg) {
	before := p.query.String()
	switch name := k.String(); {
	case name == "esc":
		if p.close(p); p.dismissed != nil {
			p.dismissed()
		}
	case !p.searching && k.Text != "":
		// These are words, and the Enter that ends them is no answer.
		if p.at = -1; p.deaf && p.screen() == nil {
			p.composer.Insert(k.Text)
		}
	case p.deaf:
	case name == "enter":
		if picked, ok := p.picked(); ok {
			if p.close(p); picked.act != nil {
				picked.act()
			}
		}
	case (name == "pgup" || name == "pgdown") && len(p.body.lines) > 0:
		p.body.key(name)
	case p.move(either(name == "ctrl+r", "down", name)), !p.searching:
	case !p.query.Key(name):
		p.query.Insert(k.Text)
	}
	if p.query.String() != before {
		p.filter()
	}
}

func (p *picker) paste(words string) {
	if p.searching {
		p.query.Insert(text.Line(text.Head(words, 500)))
		p.filter()
	} else if p.deaf && p.screen() == nil {
		p.pasteIntoComposer(words)
	}
}

func (p *picker) view(height int) (f frame) {
	f.add(first(p.Hang("", p.Line(paint.Bold, p.title)), 2)...)
	foot := p.keys("↑↓", "choose", "enter", "picks", "esc", "goes back")
	if p.deaf {
		foot = p.keys("esc", "goes back")
	}
	if p.searching {
		f.join(p.typedView(&p.query, p.In(paint.Accent, "/ "), "Type to search", 1))
	}
	choices := p.listLines(&p.list, min(max(height-len(f.lines)-len(foot), 1), pickerRows))
	if len(choices) == 0 {
		choices = []string{p.In(paint.Dim, "  "+p.empty)}
	}
	if len(p.body.lines) > 0 {
		f.add(p.excerpt(&p.body, height-len(f.lines)-len(choices)-len(foot)-1)...)
		f.add("")
	}
	f.add(choices...)
	f.add(first(foot, height-len(f.lines))...)
	return f
}

// A prompt is a dialog that asks for words.
type prompt struct {
	*app
	edit.Text
	title, placeholder string
	// secret is set for a key, which is never shown.
	secret    bool
	done      func(string)
	dismissed step
}

// askFor calls done with what is typed, unless that is nothing.
func (a *app) askFor(title, placeholder string, done func(string)) *prompt {
	p := &prompt{app: a, title: title, placeholder: placeholder, done: done}
	a.push(p)
	return p
}

func (p *prompt) key(k tea.KeyPressMsg) {
	switch name, typed := k.String(), strings.TrimSpace(p.Expanded()); {
	case name == "esc":
		if p.leave(); p.dismissed != nil {
			p.dismissed()
		}
	case name == "enter" && typed != "":
		p.leave()
		p.done(typed)
	case name == "ctrl+g" && !p.secret:
		p.editOutside(typed, ".md", p.Set)
	case name == "shift+enter", name == "alt+enter", name == "ctrl+j":
		p.Insert("\n")
	case !p.Key(name):
		p.Insert(k.Text)
	}
}

// leave keeps the words in the history, as they may be refused, or have been left by mistake.
func (p *prompt) leave() {
	p.close(p)
	if typed := strings.TrimSpace(p.Expanded()); typed != "" && !p.secret {
		p.composer.remember(typed)
	}
}

func (p *prompt) paste(words string) { p.Paste(words) }

func (p *prompt) view(height int) (f frame) {
	f.add(first(p.Hang("", p.Line(paint.Bold, p.title)), 2)...)
	shown := &p.Text
	if p.secret {
		shown = &edit.Text{}
		shown.Insert(strings.Repeat("•", min(utf8.RuneCountInString(p.Expanded()), 40)))
	}
	f.join(p.typedView(shown, p.In(paint.Accent, "› "), p.placeholder, max(height-len(f.lines)-1, 1)))
	f.add(first(p.keys("enter", "confirms", "esc", "goes back", "ctrl+g", either(p.secret, "", "opens your editor")), height-len(f.lines))...)
	return f
}
