package ask

import "strings"

// MaxPlan is the length, in bytes, of the longest plan.
const MaxPlan = 32 << 10

const editedHeading = "I have rewritten the plan:\n\n"

// Edited returns the text of an answer that replaces a plan.
func Edited(plan, remark string) string {
	return strings.TrimSpace(editedHeading + plan + "\n\n" + remark)
}

// Agreed returns the plan of an ask as the person's yes leaves it.
func (a Ask) Agreed() string {
	if edited, ok := strings.CutPrefix(a.Text, editedHeading); ok {
		return edited
	} else if a.Text != "" {
		return a.Plan + "\n\nThe person adds: " + a.Text
	}
	return a.Plan
}
