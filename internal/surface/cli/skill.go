package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/agent/skill"
	"reeve/internal/op"
	"reeve/internal/platform/text"
)

func (c *cli) skillCommands() []*cobra.Command {
	cells := func(e skill.Entry) []string {
		about := either(e.Problem == "", text.Shorten(e.Description, 100), "broken: "+e.Problem)
		return []string{e.Called(), string(e.Kind), string(e.Source), about}
	}
	const columns = "NAME KIND SOURCE DESCRIPTION"
	return []*cobra.Command{
		list(c, op.ListSkills(), listing[skill.Entry]{columns: columns, cells: cells,
			empty: "No skills or commands. Write one as .reeve/skills/NAME/SKILL.md or .reeve/commands/NAME.md."}),
		list(c, op.ListPrompts(), listing[skill.Entry]{columns: columns, cells: cells, empty: "No saved prompts. Save one with: reeve prompt save NAME TEXT"}),
		view(c, op.ShowSkill(), c.showSkill),
		view(c, op.SavePrompt(), func(e skill.Entry) { c.out.linef("Saved. Write %s in any message.", e.Called()) }),
		view(c, op.DeletePrompt(), func(e skill.Entry) {
			c.err.linef("Deleted %s, which said:", e.Called())
			c.out.line(e.Body)
		}),
	}
}

func (c *cli) showSkill(e skill.Entry) {
	c.out.line(text.Dotted(c.out.paint(bold, strings.TrimSpace(e.Called()+" "+e.Hint)), string(e.Kind), cmp.Or(e.Pack, string(e.Source))))
	c.out.fields("  ", field{"for", e.Description}, field{"file", e.File}, field{"broken", e.Problem}, field{"ignores", strings.Join(e.Ignored, ", ")},
		field{"keeps to", strings.Join(e.Allowed, ", ")}, field{"never", strings.Join(e.Disallowed, ", ")}, field{"model", e.Model},
		field{"used by", either(e.PersonOnly, "people only", either(e.AgentOnly, "the agent only", ""))})
	c.out.line("\n" + e.Body)
}
