package cli

import (
	"cmp"
	"fmt"
	"strings"

	"reeve/internal/op"
	"reeve/internal/platform/config"
	"reeve/internal/platform/text"
	"reeve/internal/surface/wording"
	"reeve/internal/work/board"
	"reeve/internal/work/goal"
)

func (c *cli) showGoalStanding(g op.GoalDetail) {
	c.out.linef("%s  %s  %s", c.out.paint(bold, g.ID), strings.TrimSpace(c.out.state(g.State)), text.Line(text.Dotted(g.Title, g.Reason)))
	c.adviseOnGoal(g)
}

func (c *cli) adviseOnGoal(g op.GoalDetail) {
	if g.Due && !g.Working && g.Unattended {
		g.Hint = "Nothing runs until: reeve goal resume " + g.ID
	}
	if g.Intake != goal.AsTurn || !g.State.Succeeded() {
		c.advise(op.TaskDetail{Task: g.Task})
	}
}

// showGoal says what holds, what doesn't, and what was tried.
func (c *cli) showGoal(g op.GoalDetail) {
	s := c.out
	s.linef("%s  %s", s.paint(bold, g.ID), s.paint(bold, text.Line(g.Title)))
	s.line(text.Dotted(strings.TrimSpace(s.state(g.State)), text.Line(g.Reason)))
	s.fields("  ", field{"taken as", map[goal.Intake]string{goal.AsTurn: "a question", goal.AsTask: "one task", goal.AsPlan: "a plan"}[g.Intake]},
		field{"branch", text.Line(g.Branch)}, field{"spent", either(g.Usage.Calls == 0, "", wording.Spending(g.Usage))}, field{"caps in all", capWords(g.Caps)})
	if g.Proposal != nil {
		s.line("")
		s.proposal(g)
	} else {
		s.clauses(g.Contract)
	}
	s.goalTasks(g.Tasks)
	if len(g.Setbacks) > 0 || g.Result != nil && len(g.Result.Tried) > 0 && !g.State.Succeeded() {
		s.line("\n" + s.paint(bold, "What was tried"))
	}
	for i, setback := range g.Setbacks {
		s.linef("  %s %s", s.paint(dim, fmt.Sprint("replan ", i+1)), text.Line(setback))
	}
	if r := g.Result; r != nil {
		if !g.State.Succeeded() {
			s.tries(r.Tried)
		}
		if s.caveats(r.Caveats); g.Intake == goal.AsTurn {
			s.line("")
			s.paragraph(r.Answer)
		}
	}
	s.landing("landed", g.Landing)
	for _, a := range g.Asks {
		if a.Plan == "" {
			s.line("")
			s.question(a)
		}
	}
	c.adviseOnGoal(g)
}

func (s *screen) clauses(all []op.Clause) {
	if len(all) > 0 {
		s.line("\n" + s.paint(bold, "Contract"))
	}
	for _, t := range all {
		mark := either(t.Status == "unchecked", s.paint(dim, "·"), s.mark(t.Status == "holds"))
		by := either(t.By == "command", "checked by command", "judged by a model")
		s.linef("  %s %s  %s", mark, oneLine(t.Text), s.paint(dim, text.Line(text.Dotted(by, cmp.Or(t.Detail, "not yet")))))
	}
}

func (s *screen) goalTasks(all []op.GoalTask) {
	if len(all) > 0 {
		s.line("\n" + s.paint(bold, "Tasks"))
	}
	for _, t := range all {
		after := either(len(t.After) == 0, "", "after "+strings.Join(t.After, ", "))
		notes := text.Dotted(either(t.Role == config.Worker, "", t.Role), after, either(t.Dropped, "replanned", ""), either(t.State == board.Landed, "", t.Reason))
		s.linef("  %-5s %s %s", t.ID, s.state(t.State), text.Dotted(text.Line(t.Title), s.paint(dim, text.Shorten(text.Line(notes), 160))))
	}
}

// proposal shows all that a yes would agree to, with the tasks in the waves in which they can run.
func (s *screen) proposal(g op.GoalDetail) {
	p := g.Proposal.Plan
	contract := func(indent string, c goal.Contract) {
		for line := range strings.Lines(text.Reveal(c.String())) {
			s.line(indent + strings.TrimSuffix(line, "\n"))
		}
	}
	s.line(s.paint(bold, "Proposed contract"))
	contract("  ", p.Contract)
	for i, wave := range p.Waves() {
		s.linef("\n%s", s.paint(bold, either(i == 0, "First", "Then")+either(len(wave) > 1, ", side by side", "")))
		for _, piece := range wave {
			agent := text.Shorten(agentName(*g.Roles.Of(piece.Role)), 40)
			after := either(len(piece.After) == 0, "", "← "+strings.Join(piece.After, ", "))
			s.linef("  %s  %s  %s", s.paint(accent, piece.Key), oneLine(piece.Title), s.paint(dim, text.Dotted(after, piece.Role+either(agent == "", "", ": "+agent))))
			contract("      ", goal.Contract{Checks: piece.Checks, Criteria: piece.Criteria})
		}
	}
	if p.Summary != "" {
		s.line("")
		s.paragraph(p.Summary)
	}
	s.line("\n" + s.paint(dim, "You are asked because "+oneLine(g.Proposal.Doubt)+"."))
}
