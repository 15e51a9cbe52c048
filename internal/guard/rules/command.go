package rules

import (
	"cmp"
	"slices"
	"strings"

	"reeve/internal/platform/fspath"
)

func (j *judge) decideCommand(a Action) Verdict {
	s := j.readScript(a.Command, cmp.Or(a.Path, j.Workspace))
	confined := j.Confined && !a.Outside && j.Mode != FullMode
	restriction, restricted := j.restrict(s, confined)
	if restricted && restriction.Decision == Deny {
		return restriction
	}
	if j.Mode == PlanMode {
		if why := j.planObjection(s, a.Outside); why != "" {
			return refusedInPlan(why)
		}
	}
	if restricted {
		return restriction
	}
	// Padding must not be a way past the rules, even in the sandbox.
	if s.tooBig && j.restrictsCommands() {
		return askedOfPerson("it is too long or too deeply nested to check against the rules")
	}
	if !confined {
		if v, inDoubt := j.doubt(s); inDoubt {
			return v
		}
	}
	switch {
	case j.Mode == FullMode:
		return allowedInFull()
	case a.Outside:
		return askedOfPerson("it is to run outside the sandbox")
	case confined && j.Mode == PlanMode:
		return allowed("it runs in a read-only sandbox")
	case confined && j.trustsSandbox() && (j.Workspace != j.Origin || !slices.ContainsFunc(s.calls, func(c *call) bool { return c.wrecks })):
		return allowed("it runs in the sandbox")
	}
	v := j.permit(s, a.Command)
	if v.Decision == Ask && j.trustsSandbox() && confined {
		return askedOfPerson("it is destructive, and these are your own files")
	} else if v.Decision == Ask && j.trustsSandbox() {
		v.Reason = "there is no sandbox, and " + v.Reason
	}
	return v
}

func (j *judge) trustsSandbox() bool { return j.Mode == SandboxedMode || j.Mode == AutoMode }

// planObjection says why plan mode refuses a script, if it does.
func (j *judge) planObjection(s *script, outside bool) string {
	if outside {
		return "it is to run outside the sandbox"
	}
	for _, a := range s.accesses() {
		if a.kind == Edit {
			return "the command writes a file"
		}
	}
	if j.Confined {
		return ""
	}
	strict := j.Policy
	strict.Rules = slices.DeleteFunc(slices.Clone(j.Rules), func(r Rule) bool { return r.kind == Bash })
	if newJudge(strict).permit(s, "").Decision != Allow {
		return "with no sandbox, the command is not known to only read the workspace"
	}
	return ""
}

func (j *judge) decideInput(a Action) Verdict {
	confined := j.Confined && j.Mode != FullMode
	s := j.readScript(strings.ReplaceAll(a.Command, "\r", "\n"), cmp.Or(a.Path, j.Workspace))
	switch v, restricted := j.restrict(s, confined); {
	case restricted:
		return v
	case j.Mode == FullMode:
		return allowedInFull()
	case confined && (j.trustsSandbox() || j.Mode == PlanMode):
		return allowed("the program runs in the sandbox")
	}
	v := asked("a running program may act on what it is sent")
	v.PersonOnly = s.isDestructive()
	return v
}

func (s *script) isDestructive() bool {
	return slices.ContainsFunc(s.calls, func(c *call) bool { return c.destructive })
}

// isSensitive reports the use of credentials, or a change to what runs later.
func (j *judge) isSensitive(a access) bool {
	if a.path == lost || a.mention && !fspath.Exists(a.path) {
		return false
	}
	path := j.real(a.path)
	if j.isInside(path) {
		return a.kind == Edit && j.isProtected(path)
	}
	return j.isClosed(path) || a.kind == Edit && j.runsLater(path)
}
