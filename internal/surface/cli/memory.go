package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/agent/memory"
	"reeve/internal/op"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/text"
)

func (c *cli) memoryCommands() []*cobra.Command {
	did := func(what string) func(memory.Note) {
		return func(n memory.Note) { c.out.linef("%s note %s (%s): %s", what, n.ID, noteScope(n), n.Title()) }
	}
	return []*cobra.Command{
		view(c, op.DescribeMemory(), c.describeMemory),
		list(c, op.ListMemories(), listing[memory.Note]{
			columns: "ID SCOPE SAVED BY NOTE", empty: "No notes. Save one with: reeve memory save TEXT",
			cells: func(n memory.Note) []string {
				return []string{n.ID, noteScope(n), when(n.Created), n.By, either(n.Problem == "", "", "broken: ") + n.Title()}
			},
		}),
		view(c, op.SearchMemory(), func(found op.NotesFound) {
			for _, n := range found.Matches {
				c.showRecalled(text.Dotted(n.ID, noteScope(n)), text.Shorten(n.Text, 600))
			}
			c.afterSearch(len(found.Matches), found.Warning)
		}),
		view(c, op.ShowMemory(), c.showMemory),
		view(c, op.SaveMemory(), func(saved op.NoteSaved) {
			if saved.Note != nil {
				did("Saved")(*saved.Note)
			}
			if saved.Ask != "" {
				c.out.linef("The wider scope waits for a person: ask %s.", saved.Ask)
			}
		}),
		view(c, op.EditMemory(), did("Edited")),
		view(c, op.MoveMemory(), did("It is now")),
		view(c, op.ForgetMemory(), func(n memory.Note) {
			if did("Forgot")(n); n.Archived && fspath.Exists(n.File) {
				c.err.line("Bring it back with: reeve memory restore " + n.ID)
			}
		}),
		view(c, op.RestoreMemory(), did("Restored")),
		view(c, op.TidyMemory(), func(done op.Tidied) {
			for _, r := range done.Archived {
				c.out.linef("%s %s, as %s: %s", either(r.Archived, "Archived", "Would archive"), r.ID, r.Reason, r.Title())
			}
			if len(done.Archived) == 0 {
				c.err.line("Nothing to tidy.")
			}
		}),
		view(c, op.IndexMemory(), c.showIndexed),
		view(c, op.AddKnowledge(), c.showIndexed),
		view(c, op.RemoveKnowledge(), func(b memory.Base) { c.out.linef("Removed %s. Its files are untouched.", text.Line(b.Folder)) }),
		list(c, op.ListKnowledge(), listing[memory.Base]{
			columns: "FILES PASSAGES FOR FOLDER", empty: "No knowledge base. Make one with: reeve knowledge add FOLDER",
			cells: func(b memory.Base) []string {
				return []string{strconv.Itoa(b.Files), strconv.Itoa(b.Passages), either(b.Root == "", "every workspace", "this workspace"), b.Folder}
			},
		}),
		view(c, op.SearchKnowledge(), func(found op.PassagesFound) {
			for _, p := range found.Matches {
				c.showRecalled(p.Place(), p.Text)
			}
			c.afterSearch(len(found.Matches), found.Warning)
		}),
		view(c, op.AskKnowledge(), c.showKnowledgeAnswer),
		view(c, op.ShowKnowledgeAnswer(), c.showKnowledgeAnswer),
	}
}

func noteScope(n memory.Note) string { return strings.TrimSpace(string(n.Scope) + " " + n.Agent) }

func (c *cli) describeMemory(s op.MemoryStatus) {
	onOff := func(on bool) string { return either(on, "on", "off") }
	all := []field{
		{"memory", onOff(s.Enabled)}, {"automatic notes", onOff(s.Auto)}, {"strict answers", onOff(s.Strict)},
		{"embeddings", cmp.Or(s.EmbeddingModel, "none, so search goes by words alone")},
	}
	for _, scope := range s.Scopes {
		all = append(all, field{strings.TrimSpace(string(scope.Scope) + " " + scope.Agent), text.Dotted(onOff(scope.On), text.Count(scope.Notes, "note"), scope.Folder)})
	}
	c.out.fields("", all...)
}

func (c *cli) showMemory(n memory.Note) {
	c.out.line(text.Dotted(c.out.paint(bold, n.ID), noteScope(n), either(n.Archived, "archived", "")))
	c.out.fields("  ", field{"from", n.Told()}, field{"when", when(n.Created)}, field{"file", n.File}, field{"broken", n.Problem})
	c.out.line("\n" + n.Text)
}

func (c *cli) showRecalled(heading, words string) {
	c.out.line(c.out.paint(bold, text.Line(heading)))
	c.out.line("  " + strings.ReplaceAll(words, "\n", "\n  "))
}

func (c *cli) afterSearch(matches int, warning string) {
	if c.caveat(warning); matches == 0 {
		c.err.line("Nothing matches.")
	}
}

func (c *cli) caveat(warning string) {
	if warning != "" {
		c.err.line(text.Line(warning))
	}
}

func (c *cli) showIndexed(done op.Indexed) {
	if done.Notes > 0 || len(done.Bases) == 0 {
		c.out.linef("Indexed %s.", text.Count(done.Notes, "note"))
	}
	for _, b := range done.Bases {
		c.out.linef("Indexed %s of %s in %s.", text.Count(b.Passages, "passage"), text.Count(b.Files, "file"), text.Line(b.Folder))
	}
	c.caveat(done.Warning)
}

func (c *cli) showKnowledgeAnswer(a op.KnowledgeAnswer) {
	for _, s := range a.Statements {
		source := "not from the knowledge base"
		if s.Source != nil {
			source = text.Line(s.Source.Place())
		}
		c.out.linef("%s %s", s.Text, c.out.paint(dim, fmt.Sprintf("[%s]", source)))
	}
	if len(a.Statements) == 0 {
		c.out.line(memory.Unknown)
	}
	c.caveat(a.Caveat())
}
