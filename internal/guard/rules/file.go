package rules

import (
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/platform/fspath"
)

func (j *judge) decideFile(a Action) Verdict {
	if !filepath.IsAbs(a.Path) {
		return denied("the path is not absolute")
	}
	path := j.real(a.Path)
	rule := j.restriction(a.Kind, filepath.Clean(a.Path), path)
	switch {
	case rule != nil && rule.Decision == Deny:
		return rule.verdict(j.show(path))
	case j.Mode != FullMode && j.isPrivate(path):
		return denied("the path is in Reeve's own home")
	case j.Mode != FullMode && a.Kind == Edit && j.isShared(path):
		return denied("attachments and the files of skills are only to be read")
	case j.Mode == PlanMode && a.Kind == Edit:
		return refusedInPlan("it changes a file")
	case a.Widen && j.Mode != FullMode && j.holdsHome(path):
		return denied("commands never get the whole of the home folder: ask for a narrower path")
	case rule != nil:
		return rule.verdict(j.show(path))
	case j.Mode == FullMode:
		return allowedInFull()
	case a.Kind == Read:
		return j.decideRead(path)
	case a.Widen && j.Reach != nil && j.Reach.CanWrite(path):
		return allowed("commands can already write there")
	}
	return j.decideEdit(path, j.Mode != AskMode)
}

// decideRead judges a real path that no rule restricts.
func (j *judge) decideRead(path string) Verdict {
	if j.isInside(path) {
		return allowed("it reads in the workspace")
	}
	if j.isShared(path) {
		return allowed("it reads what the person attached, or the files of a skill")
	}
	closed := j.isClosed(path)
	switch rule := j.permission(Read, path, closed); {
	case rule != nil:
		return rule.verdict(j.show(path))
	case closed:
		return askedOfPerson("it reads a place that the sandbox hides, which may hold credentials", j.pathGrant("Read", path)...)
	case j.Confined && j.Reach != nil:
		return allowed("it reads what the sandbox can read")
	}
	return asked("it reads outside the workspace", j.pathGrant("Read", path)...)
}

// decideEdit judges a real path that no rule restricts. byMode lets one in the
// workspace through with no rule.
func (j *judge) decideEdit(path string, byMode bool) Verdict {
	inside := j.isInside(path)
	if j.isProtected(path) {
		return askedOfPerson("it changes settings that can run commands later")
	}
	if inside && byMode {
		return allowed(string(j.Mode) + " mode allows edits in the workspace")
	}
	closed := !inside && j.isClosed(path)
	switch rule := j.permission(Edit, path, closed); {
	case rule != nil:
		return rule.verdict(j.show(path))
	case inside:
		return asked("it changes a file", j.pathGrant("Edit", path)...)
	case closed:
		return askedOfPerson("it writes to a place that the sandbox hides, which may hold credentials", j.pathGrant("Edit", path)...)
	}
	return asked("it writes outside the workspace", j.pathGrant("Edit", path)...)
}

// restriction returns the deny rule, or else the ask rule, that catches one of
// the spellings of a path. What can't be read can't be edited.
func (j *judge) restriction(kind Kind, spellings ...string) *Rule {
	var found *Rule
	for i := range j.Rules {
		r := &j.Rules[i]
		if r.Decision == Allow || r.kind != kind && r.kind != Read ||
			!slices.ContainsFunc(j.areasOf(i), func(a area) bool { return slices.ContainsFunc(spellings, a.catches) }) {
			continue
		}
		if r.Decision == Deny {
			return r
		}
		if found == nil {
			found = r
		}
	}
	return found
}

// permission returns an allow rule that covers path. What can be edited can be
// read. A closed path opens only to a rule that names it or its folder.
func (j *judge) permission(kind Kind, path string, closed bool) *Rule {
	opens := func(a area) bool {
		return a.covers(path) && (!closed || !j.holdsHome(a.base) && (a.base == filepath.Dir(path) || j.isClosed(a.base)))
	}
	for i := range j.Rules {
		if r := &j.Rules[i]; r.Decision == Allow && (r.kind == kind || r.kind == Edit) && slices.ContainsFunc(j.areasOf(i), opens) {
			return r
		}
	}
	return nil
}

func (j *judge) areasOf(i int) []area {
	if j.areas == nil {
		j.areas = make([][]area, len(j.Rules))
	}
	if j.areas[i] != nil {
		return j.areas[i]
	}
	r := &j.Rules[i]
	a, ok := j.place(r.path)
	switch {
	case !ok:
	case r.Decision != Allow:
		j.areas[i] = append(a.withTargets(j.Workspace), j.twins(a)...)
		for _, other := range j.Also {
			there := Policy{Workspace: other.Workspace, Origin: other.Origin, Home: j.Home}
			a, _ := there.place(r.path)
			j.areas[i] = slices.Concat(j.areas[i], a.withTargets(there.Workspace), there.twins(a))
		}
	case r.IsGrant() || j.isInside(a.base):
		// An agent could have put a link there, to make the rule cover more.
		j.areas[i] = []area{a}
	default:
		j.areas[i] = []area{a, {fspath.Real(a.base), a.glob}}
	}
	return j.areas[i]
}

// twins returns an area of a private checkout as it lies in the person's own
// repository, or the other way round.
func (p Policy) twins(a area) []area {
	here, there := p.Workspace, p.Origin
	if !fspath.Within(a.base, here) {
		here, there = there, here
	}
	if p.Origin == "" || here == there || !fspath.Within(a.base, here) {
		return nil
	}
	return area{there + strings.TrimPrefix(a.base, here), a.glob}.withTargets(there)
}

func (p Policy) place(pattern pathPattern) (area, bool) {
	anchor := pattern.anchor
	switch anchor {
	case "~":
		anchor = p.Home
	case ".":
		anchor = p.Workspace
	}
	return area{filepath.Join(anchor, pattern.base), pattern.glob}, anchor != ""
}

// isInside reports whether a real path is in the workspace, or in a checkout beside it.
func (p Policy) isInside(path string) bool {
	return fspath.Within(path, p.Workspace) || slices.ContainsFunc(p.Also, func(c Copy) bool { return fspath.Within(path, c.Workspace) })
}

func (p Policy) real(path string) string { return fspath.RealFrom(p.Workspace, path) }

func (p Policy) isClosed(path string) bool { return p.Reach != nil && !p.Reach.CanRead(path) }

// holdsHome reports whether path is the person's home, or a folder above it.
func (p Policy) holdsHome(path string) bool {
	return path == "/" || p.Home != "" && (fspath.Within(p.Home, path) || fspath.Within(fspath.Real(p.Home), path))
}

func (p Policy) isShared(path string) bool {
	return p.Shared != "" && fspath.Within(path, p.Shared) || slices.ContainsFunc(p.Library, func(dir string) bool { return fspath.Within(path, dir) })
}

func (j *judge) isPrivate(path string) bool {
	if j.private == nil {
		for _, dir := range j.Private {
			if filepath.IsAbs(dir) {
				j.private = append(j.private, fspath.Real(dir))
			}
		}
	}
	return slices.ContainsFunc(j.private, func(dir string) bool {
		ownCheckout := j.Workspace != dir && fspath.Within(j.Workspace, dir) && j.isInside(path)
		return area{base: dir}.catches(path) && !ownCheckout && !j.isShared(path)
	})
}

// holdsPrivate reports whether Reeve's own home is in the folder dir.
func (p Policy) holdsPrivate(dir string) bool {
	return slices.ContainsFunc(p.Private, func(private string) bool { return fspath.Within(fspath.Real(private), dir) })
}

// isProtected reports a path whose content can run as code outside the sandbox.
func (p Policy) isProtected(path string) bool {
	return p.runsLater(path) || p.isInside(path) && p.Reach != nil && !p.Reach.CanWrite(path)
}

// runsLater reports a path in git's or Reeve's own folder. Letter case is
// ignored, as some file systems ignore it.
func (p Policy) runsLater(path string) bool {
	names := strings.Split(strings.ToLower(p.show(path)), "/")
	return slices.Contains(names, ".git") || slices.Contains(names, ".reeve")
}

// show spells a path from the workspace if it is in there.
func (p Policy) show(path string) string {
	if fspath.Within(path, p.Workspace) && p.Workspace != "/" {
		return "." + path[len(p.Workspace):]
	}
	return path
}

// pathGrant returns the rule for this very path, unless it covers too much.
func (p Policy) pathGrant(tool, path string) []string {
	if p.holdsHome(path) {
		return nil
	}
	pattern := fspath.EscapeGlob(p.show(path))
	if strings.HasSuffix(pattern, " ") {
		pattern = pattern[:len(pattern)-1] + `\ `
	}
	return []string{tool + "(" + pattern + ")"}
}
