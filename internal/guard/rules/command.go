package rules

import "strings"

func (j *judge) decideCommand(a Action) Verdict {
	parts := strings.FieldsFunc(a.Command, func(c rune) bool { return strings.ContainsRune("|&;()<>`\n", c) })
	for _, d := range []Decision{Deny, Ask, Allow} {
		for _, part := range parts {
			words := strings.Join(strings.Fields(part), gap)
			rule := j.find(Bash, func(r *Rule) bool { return r.command.matches(words) }, d)
			if rule != nil && (d != Allow || len(parts) == 1 && j.Mode != PlanMode && !a.Outside) {
				return rule.verdict("the command")
			}
		}
	}
	switch {
	case j.Mode == FullMode:
		return allowedInFull()
	case a.Outside && j.Mode == PlanMode:
		return refusedInPlan("it leaves the sandbox")
	case a.Outside:
		return asked("it leaves the sandbox")
	case j.Confined && j.Mode != AskMode && j.Mode != EditsMode:
		return allowed("it runs in the sandbox")
	case j.onlyReads(a.Command, a.Path):
		return allowed("it only reads")
	case j.Mode == PlanMode:
		return refusedInPlan("the command is not known to only read")
	}
	var words []string
	for _, word := range strings.Fields(a.Command) {
		words = append(words, quoteWord(word))
	}
	return asked("the command is not known to only read", "Bash("+strings.Join(words, " ")+")")
}

func (j *judge) decideInput(a Action) Verdict {
	return j.decideCommand(Action{Kind: Bash, Command: a.Command + ";input"})
}

func (p Policy) holds(path string) bool { return within(path, p.Workspace) }
