package goal

import (
	_ "embed" // for the prompt
	"fmt"
	"strings"

	"reeve/internal/platform/config"
	"reeve/internal/platform/text"
)

//go:embed planner.md
var plannerPrompt string

const texts = `{"type":"array","items":{"type":"string"}}`

// PlanSchema is the JSON Schema of a planner's answer.
const PlanSchema = `{"type":"object","required":["intake"],"additionalProperties":false,"properties":{"intake":{"enum":["turn","task","plan"]},` +
	`"summary":{"type":"string"},"checks":` + texts + `,"criteria":` + texts + `,"may_change":` + texts +
	`,"tasks":{"type":"array","items":{"type":"object","required":["key","title"],"additionalProperties":false,"properties":{` +
	`"key":{"type":"string"},"title":{"type":"string"},"description":{"type":"string"},"role":{"enum":["worker","tester","reviewer"]},` +
	`"after":` + texts + `,"checks":` + texts + `,"criteria":` + texts + `,"covers":` + texts + `,"output":{"type":["object","string"]}}}}}}`

// Brief tells a planner its job, and what is settled already.
func (b Bounds) Brief() string {
	parts := []string{strings.TrimSpace(plannerPrompt)}
	switch {
	case b.Agreed:
		parts = append(parts, "This is a replan: the intake is `plan`, and you give only the tasks that are still needed. Your files have all the finished work. "+
			"The contract is agreed, and only a person can change it:\n"+b.Contract.String())
	case len(b.Contract.Terms()) > 0:
		parts = append(parts, "The contract has these already. Add only what they would miss:\n"+b.Contract.String())
	}
	if b.Intake != "" && !b.Agreed {
		parts = append(parts, fmt.Sprintf("The person has chosen the intake `%s`.", b.Intake))
	} else if b.Unbranched {
		parts = append(parts, "The folder is no git repository, so the intake can't be `plan`.")
	}
	if len(b.Finished) > 0 {
		var keys []string
		for _, p := range b.Finished {
			keys = append(keys, p.Key)
		}
		parts = append(parts, "These tasks are finished, and what they covered stays covered. A new task needs a new key, and may wait on them: "+strings.Join(keys, ", "))
	}
	return strings.Join(parts, "\n\n")
}

// String lists the contract, a line for each part.
func (c Contract) String() string { return c.lines("") }

func (c Contract) lines(indent string) string {
	var b strings.Builder
	for _, kind := range []struct {
		label string
		all   []string
	}{{"Checked by command", c.Checks}, {"Judged by a model", c.Criteria}, {"May weaken or delete", c.MayChange}} {
		for _, s := range kind.all {
			fmt.Fprintf(&b, "%s- %s: %s\n", indent, kind.label, strings.ReplaceAll(s, "\n", "\n"+indent+"    "))
		}
	}
	return b.String()
}

// String is the plan as a person reads it. What would be run comes before any prose.
func (p Plan) String() string {
	var b strings.Builder
	b.WriteString(p.Contract.String())
	for i, piece := range p.Tasks {
		role, after := "", ""
		if piece.Role != config.Worker {
			role = piece.Role
		}
		if len(piece.After) > 0 {
			after = "after " + strings.Join(piece.After, ", ")
		}
		fmt.Fprintf(&b, "\n%d. %s: %s\n", i+1, piece.Key, text.Dotted(piece.Title, role, after))
		b.WriteString(Contract{Checks: piece.Checks, Criteria: piece.Criteria}.lines("   "))
	}
	return strings.TrimSpace(b.String() + "\n" + p.Summary)
}
