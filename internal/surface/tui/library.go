package tui

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"reeve/internal/agent/memory"
	"reeve/internal/agent/skill"
	"reeve/internal/op"
	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/paint"
	"reeve/internal/surface/wording"
	"reeve/internal/work/upkeep"
)

func (a *app) showMemory(words string) {
	p := a.pick("Memory", "Looking…")
	p.other = func(typed string) choice {
		return choice{label: "Remember: " + typed, detail: "for this workspace", act: func() {
			do(a, op.SaveMemory(), op.SaveMemoryInput{Text: typed, Within: a.within}, func(op.NoteSaved) { a.out.remark(wording.Good, "Remembered: "+typed) })
		}}
	}
	p.query.Insert(words)
	in := op.MemoriesInput{Within: a.within}
	a.beside(func() step {
		notes, _, err := pages(a, op.ListMemories(), &in, &in.Paging)
		return func() {
			if p.empty = "There is no note yet. Type one to have it remembered."; err != nil {
				a.fail(err)
			}
			for _, note := range notes {
				p.all = append(p.all, choice{label: note.Text, detail: string(note.Scope), act: func() { a.showNote(note) }})
			}
			p.filter()
		}
	})
}

func (a *app) showNote(note memory.Note) {
	id := op.MemoryID{ID: note.ID, Within: a.within}
	a.choose(text.Dotted("A note", string(note.Scope), note.Agent, "by "+note.By), a.Hang("  ", paint.Clean(note.Text)),
		choice{label: "Back", act: func() { a.showMemory("") }},
		choice{label: "Edit it", act: func() {
			a.askFor("The note", "", func(words string) {
				do(a, op.EditMemory(), op.EditMemoryInput{MemoryID: id, Text: words}, func(memory.Note) { a.out.remark(wording.Good, "The note is changed.") })
			}).Set(note.Text)
		}},
		choice{label: "Forget it", act: func() {
			do(a, op.ForgetMemory(), op.ForgetMemoryInput{MemoryID: id}, func(memory.Note) {
				a.out.remark(wording.Plain, "Forgotten. Bring it back with: reeve memory restore "+note.ID)
			})
		}},
	)
}

func (a *app) showServers() {
	do(a, op.ListMCP(), op.MCPListInput{Within: a.within}, func(page op.Page[op.MCPInfo]) {
		if len(page.Items) == 0 {
			a.out.remark(wording.Plain, "No MCP server is set. `reeve mcp catalogue` lists some, and `reeve mcp add` adds one.")
			return
		}
		p := a.choose("MCP servers: pick one to test it", nil)
		for _, s := range page.Items {
			detail := text.Dotted(s.State, either(s.Tools == 0, "", text.Count(s.Tools, "tool")), s.Problem, cmp.Or(s.URL, s.Command))
			p.choices = append(p.choices, choice{label: s.Name, detail: detail, act: func() {
				slowly(a, "Testing "+s.Name, op.TestMCP(), op.MCPName{Name: s.Name, Within: a.within}, a.showProbe)
			}})
		}
	})
}

func (a *app) showProbe(probe op.MCPProbe) {
	if !probe.OK {
		a.out.remark(wording.Bad, strings.TrimSpace(probe.Name+": "+probe.Error+"\n"+probe.Advice))
		return
	}
	var tools []string
	for _, tool := range probe.Tools {
		tools = append(tools, tool.Name)
	}
	a.out.remark(wording.Good, fmt.Sprintf("%s works, with %s: %s", probe.Name, text.Count(len(tools), "tool"), strings.Join(tools, ", ")))
}

func (a *app) showSkills() {
	do(a, op.ListSkills(), op.SkillsInput{Within: a.within}, func(page op.Page[skill.Entry]) {
		if len(page.Items) == 0 {
			a.out.remark(wording.Plain, "There is no skill yet. Write one as .reeve/skills/NAME/SKILL.md, or install a pack.")
			return
		}
		p := a.pick("Skills: pick one to use it", "None matches.")
		for _, s := range page.Items {
			p.all = append(p.all, choice{label: s.Name, detail: text.Dotted(s.Problem, either(s.AgentOnly, "only for the agent", ""), s.Description), act: func() {
				if s.IsCommand() {
					a.composer.Insert("/" + text.Line(s.Name) + " ")
				}
			}})
		}
		p.filter()
	})
}

func (a *app) showUsage() {
	if used := a.talk.detail.Usage; used.Calls > 0 {
		a.out.add(alone, a.Hang("", a.In(paint.Bold, "This conversation")+"  "+wording.Spending(used))...)
	}
	a.run("usage", "--by", "day", "--since", "7d")
}

// save writes a document to a new file.
func save[In any](a *app, o op.Op[In, op.Document], in In, path, note string) {
	done := a.errand("Saving " + path)
	a.inTurn(func() func() step {
		return func() step {
			var size int64
			document, err := o.Call(a.ctx, a.node, in)
			if err == nil {
				size, err = upkeep.Save(path, false, document.Write)
			}
			return func() {
				if done(); err != nil {
					a.fail(err)
				} else {
					a.out.remark(wording.Good, fmt.Sprintf("Saved %s (%s). %s", path, text.Size(size), note))
				}
			}
		}
	})
}

// fileFor leaves nothing in a repository unless a file is named.
func (a *app) fileFor(given, name string) string {
	if given != "" {
		return pathIn(given)
	}
	return pathIn("~/reeve-" + time.Now().Format("20060102-150405") + name)
}

func (a *app) export(file string) {
	path := a.fileFor(file, ".md")
	save(a, op.ExportSession(), op.ExportInput{SessionID: a.talk.session(), Format: either(strings.HasSuffix(path, ".jsonl"), "jsonl", "")}, path, "")
}

func (a *app) feedback(file string) {
	bundle := func(session string) step {
		return func() {
			in := op.BundleInput{Session: session, DoctorInput: op.DoctorInput{Dir: a.talk.outlook.Dir}}
			save(a, op.Bundle(), in, a.fileFor(file, "-feedback.zip"), "Nothing was sent. Secrets are masked, but paths and names are not, so look through it first.")
		}
	}
	if a.talk.id == "" {
		bundle("")()
		return
	}
	a.choose("What goes in the bundle?", nil,
		choice{label: "Versions, settings and checks of this machine", act: bundle("")},
		choice{label: "Those, and this conversation", detail: "with its prompts and code", act: bundle(a.talk.id)},
	)
}
