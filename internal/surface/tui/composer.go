package tui

import (
	"errors"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/edit"
	"reeve/internal/surface/tui/paint"
)

// A composer is where the person types.
type composer struct {
	edit.Text
	history
	menu
	// files are those that have been attached, by their labels in the text.
	files map[string]op.Attachment
	// outputs are those of the person's own commands, which go with the next message.
	outputs []string
	// underWay is what has been entered, and has yet to get through the lane.
	underWay []string
	// armed is set by a Ctrl-C that had nothing to stop, so that a second one quits.
	armed bool
}

func (a *app) talkKey(k tea.KeyPressMsg) {
	c, name := &a.composer, k.String()
	armed := c.armed
	if c.armed = false; a.askKey(k) || a.menuKey(name) {
		return
	}
	switch name {
	case "enter":
		if word, _ := c.Word(); strings.HasSuffix(word, `\`) {
			c.ReplaceWord(strings.TrimSuffix(word, `\`) + "\n")
		} else {
			a.submit(session.Steer)
		}
	case "tab":
		if a.talk.running {
			a.submit(session.FollowUp)
		}
	case "shift+enter", "alt+enter", "ctrl+j":
		c.Insert("\n")
	case "shift+tab":
		a.cycleMode()
	case "esc":
		a.interrupt()
	case "ctrl+c":
		a.backOut(armed)
	case "ctrl+r":
		a.searchHistory()
	case "ctrl+g":
		a.editOutside(c.Expanded(), ".md", c.Set)
	case "ctrl+v":
		a.pasteImage()
	case "ctrl+o":
		a.unfold()
	case "ctrl+t":
		a.showBoard()
	case "ctrl+l":
		a.cmds = append(a.cmds, tea.ClearScreen)
	default:
		a.editKey(k)
	}
	a.offerMenu()
}

func (a *app) editKey(k tea.KeyPressMsg) {
	c := &a.composer
	switch name, empty := k.String(), c.String() == ""; {
	case name == "ctrl+d" && empty:
		a.quit()
	case name == "?" && empty:
		a.help("")
	case c.Key(name):
	case name == "up" && empty && len(a.talk.waiting()) > 0:
		a.takeBack(last(a.talk.waiting(), 1)...)
	case name == "up", name == "ctrl+p":
		c.recall(&c.Text, 1)
	case name == "down", name == "ctrl+n":
		c.recall(&c.Text, -1)
	default:
		c.Insert(k.Text)
	}
}

// backOut is Ctrl-C: it clears the composer, or stops the work, or quits.
func (a *app) backOut(armed bool) {
	switch c := &a.composer; {
	case c.String() != "":
		c.remember(c.Expanded())
		c.Set("")
	case armed:
		a.quit()
	default:
		a.interrupt()
		c.armed = true
		a.flash("Press Ctrl-C again to quit.")
	}
}

func (a *app) interrupt() {
	if a.shell != nil {
		a.stopShell()
		return
	}
	a.then(func() {
		if t := a.talk; t.running || len(t.asks) > 0 {
			t.doing = "Stopping"
			do(a, op.CancelSession(), t.session(), nil)
		}
	})
}

func (a *app) pasteIntoComposer(words string) {
	if p := a.talk.panel; p != nil && p.typing() {
		p.paste(words)
		return
	}
	a.blurAsk()
	if path, ok := imageAt(words); ok {
		a.attachFile(path)
	} else if len(words)+len(a.composer.Expanded()) > op.MaxPrompt {
		a.flash("That paste is over the 1 MiB that a message holds. Save it as a file, and /attach that.")
	} else {
		a.composer.Paste(words)
	}
	a.offerMenu()
}

// submit takes what has been typed for a command, or else for a message.
func (a *app) submit(delivery session.Delivery) {
	c := &a.composer
	typed := strings.TrimSpace(c.Expanded())
	if typed == "" {
		return
	}
	c.remember(typed)
	c.Set("")
	c.underWay = append(c.underWay, typed)
	defer a.then(func() { c.underWay = c.underWay[1:] })
	name, argument := splitCommand(typed)
	switch {
	case strings.HasPrefix(typed, "!"):
		a.then(func() { a.runShell(typed[1:]) })
	case name != "":
		a.then(func() { a.runCommand(name, argument, typed, delivery) })
	default:
		a.send(typed, delivery)
	}
}

// restore puts words that did not get through back in the composer, before whatever has been typed since.
func (a *app) restore(words string) {
	a.composer.Set(strings.TrimSpace(words + "\n" + a.composer.Expanded()))
}

// attachmentsOf returns the files whose labels are in a text.
func (c *composer) attachmentsOf(words string) (files []op.Attachment) {
	for label, file := range c.files {
		if strings.Contains(words, label) {
			files = append(files, file)
		}
	}
	slices.SortFunc(files, func(x, y op.Attachment) int { return strings.Index(words, x.Name) - strings.Index(words, y.Name) })
	return files
}

func (a *app) send(words string, delivery session.Delivery) {
	failed := func(err error) {
		if a.restore(words); errors.Is(err, hint.Untrusted) {
			a.offerTrust(true, nil)
		} else {
			a.fail(err)
		}
	}
	a.withSession(func() {
		t, c := a.talk, &a.composer
		in := op.SendInput{SessionID: t.session(), Text: strings.Join(append([]string{words}, c.outputs...), "\n\n"), Attachments: c.attachmentsOf(words)}
		// The checks before the work may take minutes, and only then does the ledger have the message.
		idle := !t.running
		if in.RequestID = store.NewID(); idle {
			t.echoed[in.RequestID] = true
			t.said(words)
			t.begin(time.Now())
		} else {
			in.Delivery = string(delivery)
		}
		a.inTurn(func() func() step {
			return attempt(a, op.SendMessage(), in, func(sent op.Sent, err error) {
				if err == nil {
					c.outputs = nil
					a.attend(sent)
					return
				} else if idle {
					t.end()
				}
				failed(err)
			})
		})
	}, failed)
}

// inputView is any ask, and under it the composer with its menu.
func (a *app) inputView(room int) (f frame) {
	c, panel := &a.composer, a.talk.panel
	if panel != nil && panel.focused {
		return panel.view(room)
	}
	shell := strings.HasPrefix(c.String(), "!")
	typed := a.typedView(&c.Text, a.In(either(shell, paint.Warn, paint.Accent).And(paint.Bold), "› "), a.placeholder(), max(room/2, 1))
	typed.add(a.menuLines(room - len(typed.lines))...)
	switch {
	case shell && len(typed.lines) < room:
		typed.add(a.In(paint.Dim, "  "+a.shellWords()))
	case len(c.outputs) > 0 && len(typed.lines) < room:
		typed.add(a.In(paint.Dim, "  The output of "+text.Count(len(c.outputs), "command")+" goes with this message."))
	}
	if left := room - len(typed.lines) - 1; panel != nil && left > 0 {
		f.add(first(panel.view(left).lines, left)...)
		f.add("")
	}
	f.join(typed)
	return f
}

func (a *app) placeholder() string {
	if a.talk.running {
		return "Enter steers the agent, and Tab queues"
	}
	return "Ask, or type / for commands"
}

// typedView shows a text that is being typed, after a prompt.
func (a *app) typedView(t *edit.Text, prompt, placeholder string, height int) (f frame) {
	indent := paint.Width(prompt)
	lines, x, y := t.Layout(a.Width-indent, height)
	if t.String() == "" {
		lines[0] = a.In(paint.Dim, placeholder)
	}
	for i, line := range lines {
		f.add(either(i == 0, prompt, strings.Repeat(" ", indent)) + line)
	}
	f.cursor = tea.NewCursor(indent+x, y)
	return f
}
