package rules

import (
	"cmp"
	"slices"
	"strings"

	"reeve/internal/platform/fspath"
)

// A tally gathers the verdicts on the parts of one command line.
type tally struct {
	rule *Rule
	asks []Verdict
}

func (t *tally) add(v Verdict) {
	if v.Decision == Allow {
		t.rule = cmp.Or(t.rule, v.Rule)
	} else {
		t.asks = append(t.asks, v)
	}
}

func (t *tally) verdict() Verdict {
	switch {
	case len(t.asks) == 0 && t.rule == nil:
		return allowed("it is known to only read")
	case len(t.asks) == 0:
		return t.rule.verdict("the command")
	}
	// The gravest reason is the one to show.
	v := t.asks[max(0, slices.IndexFunc(t.asks, func(v Verdict) bool { return v.PersonOnly }))]
	v.Grants = nil
	for _, ask := range t.asks {
		for _, grant := range ask.Grants {
			v.Grants = appendNew(v.Grants, grant)
		}
		if len(ask.Grants) == 0 || len(v.Grants) > maxGrants {
			v.Grants = nil
			break
		}
	}
	return v
}

// permit allows a script that no rule restricts if each of its parts is allowed
// by a rule, or known to only read.
func (j *judge) permit(s *script, line string) Verdict {
	var t tally
	whole := j.find(Bash, func(r *Rule) bool {
		return (r.IsCatchAll() || r.command.isLine(line)) && (!r.IsGrant() || !s.isDestructive() && s.unknown == "")
	}, Allow)
	if whole != nil {
		t.rule = whole
		j.permitOperands(&t, s.accesses(), whole.IsGrant())
		return t.verdict()
	}
	if why := cmp.Or(s.unknown, s.unusual); why != "" {
		t.add(asked("no rule can vouch for it: " + why))
	}
	for _, c := range s.calls {
		j.permitCall(&t, c)
	}
	for _, a := range s.files {
		t.add(j.permitAccess(a))
	}
	return t.verdict()
}

func (j *judge) permitCall(t *tally, c *call) {
	rule := j.find(Bash, func(r *Rule) bool { return r.command.allows(c) && (!c.destructive || !r.IsGrant()) }, Allow)
	switch {
	case rule != nil:
		t.add(rule.verdict(c.String()))
		j.permitOperands(t, c.files, rule.IsGrant())
	case c.destructive:
		t.add(askedOfPerson(c.String() + " can destroy work"))
	case c.harmless && j.mayReadHidden(c):
		t.add(asked(c.String()+" searches a folder where rules hide files", c.grant()...))
	case c.harmless:
		// A wrapper's own arguments are durations, variables and the like.
		for _, a := range c.files {
			if !a.mention || c.opensArguments() {
				t.add(j.permitAccess(a))
			}
		}
	default:
		t.add(asked("no rule allows "+c.String()+", and it is not known to only read", c.grant()...))
		j.permitOperands(t, c.files, true)
	}
}

func (c *call) opensArguments() bool {
	return c.words[0].text == "find" || !c.wraps && !opensNothing(c.words[0].text)
}

// mayReadHidden reports a search that could print a file that it does not name.
func (j *judge) mayReadHidden(c *call) bool {
	return !j.Confined && slices.ContainsFunc(c.files, func(a access) bool {
		if !a.deep || a.path == lost {
			return false
		}
		dir := j.real(a.path)
		return fspath.IsDir(dir) && (j.restrictionUnder(Read, dir, true) != nil || j.holdsPrivate(dir))
	})
}

// permitOperands judges the files of a call that a rule allows. A written rule
// answers for all but the sensitive ones, and a grant only for the workspace.
func (j *judge) permitOperands(t *tally, files []access, byGrant bool) {
	for _, a := range files {
		outside := !a.mention && (a.path == lost || !j.isInside(j.real(a.path)))
		if outside && byGrant || !j.Confined && j.isSensitive(a) {
			t.add(j.permitAccess(a))
		}
	}
}

// permitAccess judges a path as the file tools would, but a command's write
// always needs a rule.
func (j *judge) permitAccess(a access) Verdict {
	switch {
	case a.mention && (a.path == lost || !fspath.Exists(a.path)):
		return allowed("it is not a path")
	case a.path == lost:
		return asked("it uses a path that is only known when it runs")
	case a.kind == Read:
		return j.decideRead(j.real(a.path))
	}
	return j.decideEdit(j.real(a.path), false)
}

// allows reports whether the pattern matches a call as it is written, or
// matches a wrapper around it and spells the call out. So sudo apt:* allows
// sudo apt update, and sudo:* allows only the sudo in it.
func (c commandPattern) allows(inner *call) bool {
	if c.line != "" {
		return false
	}
	if c.matches(inner.spelling()) {
		return true
	}
	literal, _, hasWildcard := strings.Cut(string(c.words), anything)
	for outer := inner.parent; outer != nil; outer = outer.parent {
		spelling := outer.spelling()
		if !c.matches(spelling) {
			continue
		}
		before, isEnding := strings.CutSuffix(spelling, strings.TrimSuffix(inner.spelling(), gap+anything))
		if !c.open && !hasWildcard || isEnding && len(literal) >= len(before)+len(inner.words[0].text) {
			return true
		}
	}
	return false
}

// isLine reports whether the pattern is this very command line, with no wildcard.
func (c commandPattern) isLine(line string) bool {
	return c.line != "" && c.line == strings.TrimSpace(line) && !c.open
}
