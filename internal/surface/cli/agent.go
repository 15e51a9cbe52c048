package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/agent/roster"
	"reeve/internal/op"
	"reeve/internal/platform/text"
	"reeve/internal/work/record"
)

func (c *cli) agentCommands() []*cobra.Command {
	return []*cobra.Command{
		list(c, op.ListAgents(), listing[op.ListedAgent]{
			columns: "NAME SOURCE INSTALLED MODEL DESCRIPTION",
			cells: func(a op.ListedAgent) []string {
				return []string{a.Name, string(a.Source), readiness(a), agentModels(a), a.Description}
			},
			empty: "No agents were found. Save one with: reeve agent create NAME --instructions TEXT",
		}),
		list(c, op.ListAgentVersions(), listing[roster.Agent]{
			columns: "REVISION VERSION SAVED MODEL DESCRIPTION",
			cells: func(a roster.Agent) []string {
				return []string{fmt.Sprint(a.Revision), a.Version, when(a.Saved), a.Model, text.Dotted(either(a.Archived, "archived", ""), a.Description)}
			},
			empty: "Only an agent that was saved has versions.",
		}),
		list(c, op.ListRecords(), listing[record.Record]{
			columns: "AGENT MODEL ENDED VERIFIED ATTEMPTS LANDED COST COST/LANDED",
			cells: func(r record.Record) []string {
				return []string{r.Agent, cmp.Or(r.Model, "-"), fmt.Sprint(r.Ended), r.Share(), r.AttemptsNeeded(), fmt.Sprint(r.Landed), r.Cost(), r.CostPerLanded()}
			},
			empty: "No agent has worked on a task in that time. Add one with: reeve task add TITLE --verify COMMAND",
		}),
		view(c, op.ShowAgent(), c.showAgent),
		view(c, op.CreateAgent(), c.showAgent),
		view(c, op.EditAgent(), c.showAgent),
		view(c, op.ArchiveAgent(), func(a roster.Agent) { c.out.line("Archived " + text.Line(a.Name)) }),
		view(c, op.UnarchiveAgent(), func(a roster.Agent) { c.out.line("Unarchived " + text.Line(a.Name)) }),
	}
}

func (c *cli) showAgent(a roster.Agent) {
	var rules []string
	for _, r := range a.Rules {
		rules = append(rules, r.Decision+" "+text.Line(r.Text))
	}
	caps := text.Dotted(
		either(a.Caps.MaxTurns > 0, text.Count(a.Caps.MaxTurns, "model call"), ""),
		either(a.Caps.MaxCost > 0, fmt.Sprintf("$%g", a.Caps.MaxCost), ""), a.Caps.Timeout,
	)
	c.out.line(text.Dotted(c.out.paint(bold, text.Line(a.Name)), text.Line(a.Description), either(a.Archived, "archived", "")))
	c.out.fields("  ",
		field{"source", text.Dotted(string(a.Source), text.Line(a.File))},
		field{"version", text.Dotted(a.Version, either(a.Revision > 0, fmt.Sprint("revision ", a.Revision), ""))},
		field{"driver", a.Driver},
		field{"command", text.Line(a.Command)},
		field{"profile", a.Profile},
		field{"env", strings.Join(a.Env, ", ")},
		field{"hosts", strings.Join(a.Hosts, ", ")},
		field{"ports", ports(a.Ports)},
		field{"kept in", text.Line(a.AgentMode)},
		field{"executor", a.Executor},
		field{"then", text.Line(strings.Join(a.FallbackAgents, ", "))},
		field{"model", a.Model},
		field{"fallbacks", strings.Join(a.FallbackModels, ", ")},
		field{"thinking", a.Thinking},
		field{"tools", strings.Join(a.Tools, ", ")},
		field{"mode", a.Permissions.Mode},
		field{"rules", strings.Join(rules, "\n")},
		field{"caps", caps},
	)
	if a.Instructions != "" {
		c.out.line("")
		c.out.paragraph(a.Instructions)
	}
}

func ports(numbers []int) string { return strings.Trim(fmt.Sprint(numbers), "[]") }
