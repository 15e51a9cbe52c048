package op

import (
	"cmp"
	"context"
	"slices"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

func policyOps() []Operation {
	return []Operation{CheckPolicy(), ListPolicy(), AddRule(), RemoveRule(), ForgetGrant(), SetRules(), LendFolder()}
}

// PolicyInput says whose rules are meant.
type PolicyInput struct {
	Dir     string `json:"dir" cli:"dir"`
	Session string `json:"session" value:"ID" doc:"count this session's mode, rules and grants too"`
	Agent   string `json:"agent,omitempty" value:"NAME" doc:"count this agent's mode and rules too"`
	RuleOptions
}

func (n *Node) policy(ctx context.Context, in PolicyInput) (p rules.Policy, w site, err error) {
	l := launch{Node: n, session: session.Session{Dir: in.Dir}}
	l.in.Agent, l.in.RuleOptions = in.Agent, in.RuleOptions
	if in.Session != "" {
		if l.session, err = session.Find(n.Store.Read(ctx), in.Session); err != nil {
			return p, w, err
		}
	}
	if l.ws, err = n.site(ctx, l.session.Dir); err != nil {
		return p, w, err
	}
	if err := l.choose(ctx, true); err != nil {
		return p, w, err
	}
	g, _, err := n.gate(ctx, l.ws, l.RuleOptions, l.ws.root)
	if err != nil {
		return p, w, err
	}
	p, err = g.Current(n.Store.Read(ctx), l.session.ID)
	return p, l.ws, err
}

// CheckInput is an action to judge.
type CheckInput struct {
	Tool     string `json:"tool" arg:"TOOL" doc:"Bash, Read, Edit, Net or Mcp"`
	Argument string `json:"argument" arg:"ARGUMENT" doc:"the command, path, host or server.tool"`
	PolicyInput
}

// A Ruling says what would become of an action, and why.
type Ruling struct {
	Decision rules.Decision `json:"decision"`
	// Rule is empty if the mode decides.
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
	rules.Source
	Mode rules.Mode `json:"mode"`
	// Grants are the rules that answering "always" would add.
	Grants []string `json:"grants,omitempty"`
	// Ignored says what of the repository's settings does not count.
	Ignored string `json:"ignored,omitempty"`
}

// CheckPolicy judges an action without doing it.
func CheckPolicy() Op[CheckInput, Ruling] {
	return define((*Node).checkPolicy, Spec{
		Name: "policy check", Summary: "Say what would become of an action, and which rule decides",
		Route: "GET /v1/policy/check", Scope: access.Read,
	})
}

func (n *Node) checkPolicy(ctx context.Context, in CheckInput) (Ruling, error) {
	p, w, err := n.policy(ctx, in.PolicyInput)
	if err != nil {
		return Ruling{}, err
	}
	action, err := rules.ParseAction(in.Tool, in.Argument, fspath.Real(cmp.Or(in.Dir, w.root)), p.Home)
	if err != nil {
		return Ruling{}, hint.Invalid(err)
	}
	v := p.Decide(action)
	ruling := Ruling{Decision: v.Decision, Reason: v.Reason, Mode: p.Mode, Grants: v.Grants, Ignored: w.ignored()}
	if v.Rule != nil {
		ruling.Rule, ruling.Source = v.Rule.Text, v.Rule.Source
	}
	return ruling, nil
}

// A RuleList is the rules in force, the strongest first.
type RuleList struct {
	Items   []rules.Rule `json:"items"`
	Mode    rules.Mode   `json:"mode"`
	Ignored string       `json:"ignored,omitempty"`
}

// ListPolicy lists the rules in force.
func ListPolicy() Op[PolicyInput, RuleList] {
	return define((*Node).listPolicy, Spec{
		Name: "policy list", Summary: "List the rules in force, and where each is from",
		Route: "GET /v1/policy", Scope: access.Read,
	})
}

func (n *Node) listPolicy(ctx context.Context, in PolicyInput) (RuleList, error) {
	p, w, err := n.policy(ctx, in)
	strength := func(r rules.Rule) int {
		return slices.Index([]rules.Decision{rules.Deny, rules.Ask, rules.Allow}, r.Decision)
	}
	items := append([]rules.Rule{}, p.Rules...)
	slices.SortStableFunc(items, func(a, b rules.Rule) int { return strength(a) - strength(b) })
	return RuleList{items, p.Mode, w.ignored()}, err
}

// ForgetInput names a grant.
type ForgetInput struct {
	Rule    string `json:"rule" arg:"RULE" doc:"the grant, as policy list shows it"`
	Dir     string `json:"dir" cli:"dir"`
	Session string `json:"session" value:"ID" doc:"the session that it was granted for, if not the workspace"`
}

// ForgetGrant takes back a remembered yes.
func ForgetGrant() Op[ForgetInput, ForgetInput] {
	return define((*Node).forgetGrant, Spec{
		Name: "policy forget", Summary: `Take back an "always" or "for the session"`,
		Route: "DELETE /v1/policy/grants", Scope: access.Approve,
	})
}

func (n *Node) forgetGrant(ctx context.Context, in ForgetInput) (ForgetInput, error) {
	owner := workspaceRoot(in.Dir)
	if in.Session != "" {
		s, err := session.Find(n.Store.Read(ctx), in.Session)
		if err != nil {
			return in, err
		}
		owner = s.ID
	}
	return in, n.write(ctx, func(tx *store.Tx) error {
		if found, err := ask.Forget(tx, owner, in.Rule); err != nil || found {
			return err
		}
		return hint.With(hint.NotFound.Refusef("there is no grant %.80q", in.Rule), "See them with: reeve policy list")
	})
}
