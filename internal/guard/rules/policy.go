package rules

import (
	"slices"
	"strings"
)

// Reach is the sandbox's bounds, on real absolute paths.
type Reach interface {
	CanRead(path string) bool
	CanWrite(path string) bool
}

// A Policy judges the actions of one agent.
type Policy struct {
	Mode Mode
	// Workspace is the real path of the folder that the agent is to work in, and
	// Home is the person's home.
	Workspace, Home string
	// Private is Reeve's own home: never read or written, but for a Workspace
	// inside it.
	Private []string
	// Shared, if set, is a folder in Private that the agent may read.
	Shared string
	// Library lists more folders outside Workspace that it may read and never change, wherever they are.
	Library []string
	Rules   []Rule
	// Confined says that a sandbox is at hand.
	Confined bool
	// Sealed says that no rule or answer lets a command out of the sandbox, opens what that
	// hides, or has anything written outside the workspace.
	Sealed bool
	// Origin is the person's own repository or folder. If Workspace is a copy of
	// it, a deny or ask rule for a path in either holds in both. If Workspace is
	// the thing itself, the sandbox does not keep a destructive command from it.
	Origin string
	// Also lists the checkouts of a task's other repositories. They count as the
	// workspace, and a deny or ask rule holds in each as it would if that were Workspace.
	Also []Copy
	// Reach is nil if only Workspace is in reach.
	Reach Reach
}

// A Copy is a private checkout, and the person's repository that it is of.
type Copy struct{ Workspace, Origin string }

// Decide judges an action. A kind or mode that it does not know is refused.
func (p Policy) Decide(a Action) Verdict {
	v := newJudge(p).decide(a)
	if v.Decision != Ask || !p.isAllowedBy(v.Grants, a) {
		v.Grants = nil
	}
	// A path that is opened to writing stays open to every later command.
	if v.Decision == Ask && a.Kind == Edit && a.Widen {
		v.PersonOnly = true
	}
	return v
}

// isAllowedBy keeps a person from being offered rules that would not spare them
// the same ask next time.
func (p Policy) isAllowedBy(grants []string, a Action) bool {
	p.Rules = slices.Clip(p.Rules)
	for _, grant := range grants {
		rule, err := Parse(grant, Allow, Source{Layer: "session"})
		if err != nil || rule.IsCatchAll() {
			return false
		}
		p.Rules = append(p.Rules, rule)
	}
	return len(grants) > 0 && newJudge(p).decide(a).Decision == Allow
}

// A judge makes one decision. It follows the links in a policy's paths once,
// and only if a path is at issue.
type judge struct {
	Policy
	areas   [][]area // by rule
	private []string
}

func newJudge(p Policy) *judge { return &judge{Policy: p} }

func (j *judge) decide(a Action) Verdict {
	if !slices.Contains([]Mode{PlanMode, AskMode, EditsMode, SandboxedMode, AutoMode, FullMode}, j.Mode) {
		return denied("the mode is unknown")
	}
	if j.Sealed && j.breaksSeal(a) {
		return denied("a tenant's work stays in its sandbox and its workspace")
	}
	switch a.Kind {
	case Internal:
		return allowed("it touches only the session's own state")
	case Read, Edit:
		return j.decideFile(a)
	case Bash:
		return j.decideCommand(a)
	case Input:
		return j.decideInput(a)
	case Net:
		return j.decideHost(canonicalHost(a.Host), a.Port)
	case Mcp:
		return j.decideTool(a.Command, a.Own)
	case Opaque:
		if j.Mode == PlanMode {
			return refusedInPlan("what it does can't be told")
		}
		return askedOfPerson("the agent does not say enough to tell what it does")
	}
	return denied("the kind of action is unknown")
}

func (j *judge) breaksSeal(a Action) bool {
	if a.Kind != Read && a.Kind != Edit {
		return a.Outside
	}
	path := j.real(a.Path)
	if a.Kind == Edit {
		// Reeve itself runs git in a repository, by the settings that are there.
		return !j.isInside(path) || slices.Contains(strings.Split(strings.ToLower(path), "/"), ".git")
	}
	return !j.isInside(path) && !j.isShared(path) && j.isClosed(path)
}

// find returns a matching rule with the first of these decisions that has one.
func (j *judge) find(kind Kind, matches func(*Rule) bool, decisions ...Decision) *Rule {
	for _, d := range decisions {
		for i := range j.Rules {
			if r := &j.Rules[i]; r.kind == kind && r.Decision == d && matches(r) {
				return r
			}
		}
	}
	return nil
}

func (j *judge) decideHost(host string, port int) Verdict {
	rule := j.find(Net, func(r *Rule) bool { return r.host.matches(host, port, r.Decision) }, Deny, Ask, Allow)
	switch {
	case rule != nil:
		return rule.verdict(host)
	case j.Mode == FullMode:
		return allowedInFull()
	case !isHost(host):
		return denied("that is not the name of a host")
	case IsLocal(host):
		// Each port of this machine or its network is a service of its own.
		return askedOfPerson("no rule allows "+joinHost(host, port), "Net("+joinHost(host, port)+")")
	}
	return asked("no rule allows "+host, "Net("+host+")")
}

func (j *judge) decideTool(name string, own bool) Verdict {
	rule := j.find(Mcp, func(r *Rule) bool { return r.tool.matches(strings.ToLower(name)) }, Deny, Ask, Allow)
	switch {
	case rule != nil:
		return rule.verdict(name)
	case own:
		return allowed("it is one of Reeve's own tools, which keep an agent to its rights")
	case j.Mode == FullMode:
		return allowedInFull()
	case strings.Contains(name, "*") || !strings.Contains(name, "."):
		return asked("no rule allows " + name)
	}
	return asked("no rule allows "+name, "Mcp("+name+")")
}
