package rules

import (
	"path/filepath"
	"slices"
	"strings"
)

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

// A Verdict is a decision and, unless it allows, the reason for it.
type Verdict struct {
	Decision Decision `json:"decision"`
	Reason   string   `json:"reason,omitempty"`
}

// A Policy judges the actions of one agent.
type Policy struct {
	Mode Mode
	// Workspace is the real path of the folder that the agent is to work in.
	Workspace string
}

// Decide judges an action. A kind or mode that it does not know is refused.
func (p Policy) Decide(a Action) Verdict {
	switch {
	case !slices.Contains([]Mode{PlanMode, AskMode, EditsMode, SandboxedMode, AutoMode, FullMode}, p.Mode):
		return Verdict{Deny, "the mode is unknown"}
	case p.Mode == FullMode, a.Kind == Internal:
		return Verdict{Decision: Allow}
	}
	switch a.Kind {
	case Read:
		return p.decideRead(a.Path)
	case Edit:
		return p.decideEdit(a.Path)
	case Bash:
		if p.onlyReads(a.Command, a.Path) {
			return Verdict{Decision: Allow}
		}
		return p.askUnlessPlanning("the command is not known to only read the workspace")
	case Input:
		return p.askUnlessPlanning("a running program may act on what it is sent")
	default:
		return Verdict{Deny, "the kind of action is unknown"}
	}
}

func (p Policy) decideRead(path string) Verdict {
	if !p.holds(path) {
		return Verdict{Ask, "it reads outside the workspace"}
	}
	return Verdict{Decision: Allow}
}

func (p Policy) decideEdit(path string) Verdict {
	switch {
	case !p.holds(path):
		return p.askUnlessPlanning("it writes outside the workspace")
	case p.runsLater(path):
		return p.askUnlessPlanning("it changes settings that can run commands later")
	case p.Mode == PlanMode, p.Mode == AskMode:
		return p.askUnlessPlanning("it changes a file")
	}
	return Verdict{Decision: Allow}
}

func (p Policy) askUnlessPlanning(reason string) Verdict {
	if p.Mode == PlanMode {
		return Verdict{Deny, "plan mode changes nothing, and " + reason}
	}
	return Verdict{Ask, reason}
}

func (p Policy) holds(path string) bool {
	rel, err := filepath.Rel(p.Workspace, path)
	return err == nil && filepath.IsLocal(rel)
}

// runsLater reports a path in git's or Reeve's own folder. Letter case is
// ignored, as some file systems ignore it.
func (p Policy) runsLater(path string) bool {
	names := strings.Split(strings.ToLower(strings.TrimPrefix(path, p.Workspace)), string(filepath.Separator))
	return slices.Contains(names, ".git") || slices.Contains(names, ".reeve")
}
