package tui

import (
	"slices"
	"strings"

	"reeve/internal/op"
	"reeve/internal/platform/text"
)

// menuRows is how many completions are shown at once.
const menuRows = 8

// A menu offers to complete the word at the cursor: a /command, or an @file.
type menu struct {
	list
	// word is the one that it is for, and dismissed one that it was closed for.
	word, dismissed string
	// commands are the workspace's and the agent's, once they have been read.
	commands []op.SlashCommand
	finding  refresher
}

func (a *app) offerMenu() {
	m := &a.composer.menu
	word, isFirst := a.composer.Word()
	if word == m.word {
		return
	} else if word != m.dismissed {
		m.dismissed = ""
	}
	switch m.word = word; {
	// A menu would take the arrows from one who goes through the history.
	case word == m.dismissed, a.composer.back > 0:
		m.set(nil)
	case isFirst && strings.HasPrefix(word, "/"):
		if a.offerCommands(); m.commands == nil {
			m.commands = []op.SlashCommand{}
			a.readCommands(a.offerCommands)
		}
	case strings.HasPrefix(word, "@") && len(word) <= op.MaxName:
		a.withSession(a.offerFiles, a.fail)
	default:
		m.set(nil)
	}
}

// readCommands reads those that a message can begin with.
func (a *app) readCommands(next step) {
	a.inTurn(func() func() step {
		in := op.SlashInput{Session: a.talk.id, Within: either(a.talk.id == "", a.within, op.Within{})}
		return attempt(a, op.ListSlashCommands(), in, func(page op.Page[op.SlashCommand], _ error) {
			// The app's own work without the others.
			a.composer.commands = append([]op.SlashCommand{}, slices.DeleteFunc(page.Items, func(c op.SlashCommand) bool { return c.Source == "composer" })...)
			next()
		})
	})
}

func (a *app) offerCommands() {
	c := &a.composer
	if !strings.HasPrefix(c.word, "/") {
		return
	}
	var all []choice
	add := func(name, argument, about string) {
		all = append(all, choice{label: "/" + name, detail: text.Dotted(argument, about), act: func() { c.ReplaceWord("/" + name + " ") }, final: !strings.Contains(argument, "<")})
	}
	for _, command := range a.commands() {
		add(command.name, command.argument, command.about)
	}
	for _, command := range c.commands {
		if _, own := a.command(command.Name); !own {
			add(text.Line(command.Name), either(command.Hint == "", "", "<"+strings.Trim(command.Hint, "<>[]")+">"), command.Description)
		}
	}
	c.set(matching(all, c.word[1:], false))
}

func (a *app) offerFiles() {
	c := &a.composer
	c.finding.run(a, 0, func() func() step {
		word := c.word
		in := op.SessionSearchInput{SessionID: a.talk.session(), NameSearch: op.NameSearch{Match: text.Head(strings.TrimPrefix(word, "@"), op.MaxName)}}
		return attempt(a, op.FindSessionFiles(), in, func(found op.FileMatches, err error) {
			if word != c.word || !strings.HasPrefix(word, "@") {
				return
			} else if err != nil {
				a.flash(err.Error())
			}
			var files []choice
			for _, file := range found.Items {
				files = append(files, choice{label: file.Relative, act: func() { c.ReplaceWord(mention(file.Relative) + " ") }})
			}
			c.set(files)
		})
	})
}

func mention(path string) string {
	return either(strings.ContainsAny(path, " \t"), `@"`+path+`"`, "@"+path)
}

// menuKey reports whether the menu has taken a key. Enter on a command that needs no argument goes on to run it.
func (a *app) menuKey(name string) bool {
	m := &a.composer.menu
	switch picked, ok := m.picked(); {
	case !ok:
		return false
	case name == "esc":
		m.dismissed = m.word
		m.set(nil)
	case name == "tab", name == "enter":
		// What is typed in full is taken as it is, and so is what only resembles a command.
		if name == "enter" && m.at == 0 && strings.HasPrefix(m.word, "/") && (m.word == picked.label || !strings.HasPrefix(picked.label, m.word)) {
			return false
		}
		picked.act()
		a.offerMenu()
		return name == "tab" || !picked.final
	default:
		return m.move(name)
	}
	return true
}

func (a *app) menuLines(room int) []string { return a.listLines(&a.composer.list, min(room, menuRows)) }
