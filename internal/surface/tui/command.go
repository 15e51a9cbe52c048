package tui

import (
	"slices"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/paint"
)

// A command is one that the app carries out itself. An argument in angle brackets must be given.
type command struct {
	name, argument, about string
	run                   func(argument string)
}

func (a *app) commands() []command {
	plain := func(run step) func(string) { return func(string) { run() } }
	// begun is for those that mean nothing before the first message.
	begun := func(run func(string)) func(string) {
		return func(argument string) {
			if t := a.talk; t.detail.Turns > 0 || t.running {
				run(argument)
			} else {
				a.flash("Nothing has been said yet.")
			}
		}
	}
	return []command{
		{"help", "", "List the keys and the commands", a.help},
		{"new", "", "Start another conversation", plain(a.newConversation)},
		{"resume", "[words]", "Find an earlier conversation, and go on with it", a.findSession},
		{"agent", "[name]", "Change the agent", a.chooseAgent},
		{"model", "[name]", "Change the model", a.chooseModel},
		{"mode", "[name]", "Change what the agent may do unasked", a.chooseMode},
		{"plan", "[what]", "Have the agent plan before it changes anything", a.plan},
		{"verify", "[command]", "Run the checks, or set one; a failure goes back to the agent", a.verify},
		{"diff", "", "Show what has changed in this conversation", begun(a.showDiff)},
		{"rewind", "[turn]", "Take back the files and the conversation from a turn on", begun(a.rewind)},
		{"fork", "[turn]", "Go on in a copy of this conversation", begun(a.fork)},
		{"compact", "[focus]", "Summarise the older steps", begun(a.compact)},
		{"context", "", "Show what fills the context", begun(func(string) { a.run("session", "context", a.talk.id) })},
		{"btw", "<question>", "Ask a side question, which the agent never sees", begun(a.askAside)},
		{"task", "<what>", "Send work to the background, as a task on its own branch", a.sendToBackground},
		{"goal", "<what>", "Have large work planned, split into tasks and judged", a.setGoal},
		{"board", "", "Show all tasks", plain(a.showBoard)},
		{"inbox", "", "Show all that waits for you", plain(a.showInbox)},
		{"open", "<task>", "Review a task", a.showTask},
		{"queue", "", "Edit, reorder or remove the messages that wait", plain(a.showQueue)},
		{"continue", "", "Go on with work that has stopped short", begun(func(string) { a.resume(a.talk.id) })},
		{"stop", "", "Interrupt the agent", plain(a.interrupt)},
		{"attach", "<file>", "Attach a picture or another file to the next message", func(path string) { a.attachFile(pathIn(path)) }},
		{"rename", "<title>", "Give this conversation a title", begun(a.rename)},
		{"memory", "[words]", "Read, search, add and forget notes", a.showMemory},
		{"mcp", "", "List the MCP servers, and test one", plain(a.showServers)},
		{"skills", "", "List the skills, and use one", plain(a.showSkills)},
		{"usage", "", "Show what has been spent", plain(a.showUsage)},
		{"export", "[file]", "Save this conversation as Markdown", begun(a.export)},
		{"feedback", "[file]", "Save a masked bundle for a bug report; nothing is sent", a.feedback},
		{"trust", "", "See what this repository's settings would run", func(string) { a.offerTrust(true, nil) }},
		{"setup", "", "Find keys, local models and installed agents", plain(a.setUp)},
		{"quit", "", "Leave", plain(a.quit)},
	}
}

// command finds one by its name, or by what other agents call it.
func (a *app) command(name string) (_ command, ok bool) {
	if own, ok := map[string]string{"exit": "quit", "clear": "new", "side": "btw", "bg": "task", "background": "task", "cost": "usage", "tasks": "board", "undo": "rewind"}[name]; ok {
		name = own
	}
	all := a.commands()
	if i := slices.IndexFunc(all, func(c command) bool { return c.name == name }); i >= 0 {
		return all[i], true
	}
	return command{}, false
}

// splitCommand returns no name for a message, which may well begin with a path.
func splitCommand(typed string) (name, argument string) {
	word := strings.Fields(typed)[0]
	if name, ok := strings.CutPrefix(word, "/"); ok && !strings.Contains(name, "/") {
		return name, strings.TrimSpace(typed[len(word):])
	}
	return "", ""
}

// runCommand carries out one of the app's, or sends one that the workspace or the agent has.
func (a *app) runCommand(name, argument, typed string, delivery session.Delivery) {
	if c, ok := a.command(strings.ToLower(name)); ok && argument == "" && strings.HasPrefix(c.argument, "<") {
		a.restore("/" + c.name)
		a.composer.Insert(" ")
		a.flash("/" + c.name + " " + c.argument + ": " + c.about + ".")
		return
	} else if ok {
		c.run(argument)
		return
	}
	a.readCommands(func() {
		var names []string
		for _, c := range a.composer.commands {
			names = append(names, c.Name)
		}
		if slices.ContainsFunc(names, func(known string) bool { return strings.EqualFold(known, name) }) {
			a.send(typed, delivery)
			return
		}
		for _, c := range a.commands() {
			names = append(names, c.name)
		}
		nearest := text.Nearest(name, names)
		a.restore(typed)
		a.fail(hint.With(hint.Invalidf("there is no command /%.60s", name), "%s", either(nearest == "", "/help lists them.", "Did you mean /"+nearest+"?")))
	})
}

// run shows what a command of the command line prints.
func (a *app) run(args ...string) {
	a.inTurn(func() func() step {
		return func() step {
			output, err := a.cli.Output(a.ctx, a.node, args...)
			return func() {
				if a.out.painted(output); err != nil {
					a.fail(err)
				}
			}
		}
	})
}

func (a *app) help(string) {
	var lines []string
	section := func(title string, width int, rows [][2]string) {
		lines = append(lines, a.In(paint.Bold, title))
		for _, row := range rows {
			lines = append(lines, a.Hang("  "+a.In(paint.Accent, paint.Pad(row[0], min(width, a.Width/2))), row[1])...)
		}
		lines = append(lines, "")
	}
	section("Keys", 20, [][2]string{
		{"enter", "Send. During a turn, steer the agent at its next step"},
		{"tab", "Complete. During a turn, queue for when it ends"},
		{"ctrl+j, \\ enter", "A new line; so are shift+enter and alt+enter"},
		{"esc", "Interrupt the agent"},
		{"shift+tab", "The next mode"},
		{"↑ ↓", "The history, or first the last message that waits"},
		{"ctrl+r", "Search the history"},
		{"ctrl+g", "Write in your $EDITOR"},
		{"ctrl+v", "Attach the picture in the clipboard"},
		{"ctrl+o", "Unfold all output, diffs and thinking"},
		{"ctrl+t", "The board"},
		{"ctrl+x", "Move between an ask and your message"},
		{"ctrl+c", "Clear the message; twice to quit, as does ctrl+d"},
		{"@file", "Find a file by some of its letters"},
		{"!command", "Run it yourself; with !! the agent is not told"},
	})
	var commands [][2]string
	for _, c := range a.commands() {
		commands = append(commands, [2]string{"/" + c.name + " " + c.argument, c.about})
	}
	section("Commands", 20, commands)
	a.page("Help", append(lines, a.Hang("", a.In(paint.Dim, "Skills, MCP prompts and the agent's own commands are in the menu that / opens."))...))
}

func (a *app) resume(id string) {
	t, begun := a.talk, a.talk.expect()
	do(a, op.ResumeSession(), op.SessionID{ID: id}, func(sent op.Sent) {
		if a.attend(sent); id == t.id {
			begun()
		}
	})
}
