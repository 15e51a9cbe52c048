package rules

// A Mode says how much an agent may do without asking.
type Mode string

// The modes, from strict to loose.
const (
	PlanMode      Mode = "plan"
	AskMode       Mode = "ask"
	EditsMode     Mode = "edits"
	SandboxedMode Mode = "sandboxed"
	AutoMode      Mode = "auto"
	FullMode      Mode = "full"
)

// A Decision is what becomes of an action.
type Decision string

// The decisions.
const (
	Allow Decision = "allow"
	Ask   Decision = "ask"
	Deny  Decision = "deny"
)

// A Verdict is a decision and what led to it.
type Verdict struct {
	Decision Decision `json:"decision"`
	// Reason completes "Asked because …", "Refused because …" or "Allowed because …".
	Reason string `json:"reason,omitempty"`
	// Rule is the rule that decided, or nil if the mode did.
	Rule *Rule `json:"rule,omitempty"`
	// Grants are the narrowest useful allow rules that together would allow this
	// very action. There are none if none may be offered.
	Grants []string `json:"grants,omitempty"`
	// PersonOnly marks an ask that no model may answer.
	PersonOnly bool `json:"person_only,omitempty"`
}

func allowed(reason string) Verdict { return Verdict{Decision: Allow, Reason: reason} }
func denied(reason string) Verdict  { return Verdict{Decision: Deny, Reason: reason} }

func asked(reason string, grants ...string) Verdict {
	return Verdict{Decision: Ask, Reason: reason, Grants: grants}
}

func askedOfPerson(reason string, grants ...string) Verdict {
	return Verdict{Decision: Ask, Reason: reason, Grants: grants, PersonOnly: true}
}

func refusedInPlan(reason string) Verdict { return denied("plan mode changes nothing, and " + reason) }

func allowedInFull() Verdict { return allowed("full mode allows all that no rule stops") }

// verdict is the rule's decision on what it matches, which subject describes.
func (r *Rule) verdict(subject string) Verdict {
	reason := "the " + string(r.Decision) + " rule " + r.Text + " matches " + subject
	return Verdict{Decision: r.Decision, Reason: reason, Rule: r, PersonOnly: r.Decision == Ask}
}
