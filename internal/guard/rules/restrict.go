package rules

import (
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/text"
)

// maxLeadingOptions bounds the words that are skipped to find a program's verb.
const maxLeadingOptions = 12

// restrict returns the verdict of the first deny rule that catches any part of a
// script, or else of the first ask rule.
func (j *judge) restrict(s *script, confined bool) (strictest Verdict, found bool) {
	note := func(v Verdict) {
		if !found || v.Decision == Deny && strictest.Decision != Deny {
			strictest, found = v, true
		}
	}
	if j.restrictsCommands() {
		for _, c := range s.calls {
			forms := c.forms()
			if rule := j.find(Bash, func(r *Rule) bool { return slices.ContainsFunc(forms, r.command.catches) }, Deny, Ask); rule != nil {
				note(rule.verdict(c.String()))
			}
		}
		if rule := j.find(Bash, func(r *Rule) bool { return r.command.catchesLine(s.statements) }, Deny, Ask); rule != nil {
			note(rule.verdict("the command"))
		}
	}
	for _, a := range s.accesses() {
		if v, ok := j.restrictAccess(a, confined); ok {
			note(v)
		}
	}
	for _, h := range s.hosts {
		// In the sandbox, the proxy does the asking.
		if v := j.decideHost(h.name, h.port); v.Rule != nil && (v.Decision == Deny || v.Decision == Ask && !confined) {
			note(v)
		}
	}
	return strictest, found
}

func (j *judge) restrictsCommands() bool {
	return j.find(Bash, func(*Rule) bool { return true }, Deny, Ask) != nil
}

func (s *script) accesses() []access {
	list := slices.Clone(s.files)
	for _, c := range s.calls {
		list = append(list, c.files...)
	}
	return list
}

func (j *judge) restrictAccess(a access, confined bool) (Verdict, bool) {
	if a.path == lost || len(j.Rules)+len(j.Private) == 0 || a.prose && !fspath.Exists(a.path) {
		return Verdict{}, false
	}
	path := j.real(a.path)
	rule := j.restriction(a.kind, filepath.Clean(a.path), path)
	if rule == nil && a.deep && a.kind == Edit {
		rule = j.restrictionUnder(Edit, path, false)
	}
	switch {
	case rule != nil && rule.Decision == Deny:
	case j.Mode != FullMode && j.isPrivate(path) && (!confined || j.Reach == nil || j.isClosed(path)):
		// The sandbox may keep its caches there, and open those.
		return denied("the command names a path in Reeve's own home"), true
	case rule == nil:
		return Verdict{}, false
	}
	return rule.verdict(j.show(path)), true
}

// restrictionUnder returns a rule that restricts something in the folder dir.
// One that matches at any depth counts only if anyDepth is set.
func (j *judge) restrictionUnder(kind Kind, dir string, anyDepth bool) *Rule {
	reaches := func(a area) bool {
		if strings.HasPrefix(a.glob, "**") && fspath.Within(dir, a.base) {
			return anyDepth
		}
		return (fspath.Within(a.base, dir) || anyDepth && a.glob != "" && fspath.Within(dir, a.base)) && fspath.Exists(a.base)
	}
	for _, d := range []Decision{Deny, Ask} {
		for i := range j.Rules {
			if r := &j.Rules[i]; r.Decision == d && (r.kind == kind || r.kind == Read) && slices.ContainsFunc(j.areasOf(i), reaches) {
				return r
			}
		}
	}
	return nil
}

// doubt says why a deny or ask rule might catch what a script runs, although
// none can be seen to.
func (j *judge) doubt(s *script) (Verdict, bool) {
	if !j.restrictsCommands() {
		return Verdict{}, false
	}
	if s.unknown != "" {
		return askedOfPerson("rules restrict commands, no sandbox confines this one, and " + s.unknown), true
	}
	for _, c := range s.calls {
		for _, form := range c.forms() {
			start, _, unsure := strings.Cut(form, anything)
			if !unsure {
				continue
			}
			if rule := j.find(Bash, func(r *Rule) bool { return r.command.mayCatch(start) }, Deny, Ask); rule != nil {
				v := askedOfPerson("the " + string(rule.Decision) + " rule " + rule.Text + " may match " + c.String())
				v.Rule = rule
				return v, true
			}
		}
	}
	return Verdict{}, false
}

// forms returns the spellings under which deny and ask rules see a call: as
// written and as expanded, by the program's own name, and without the options
// that come before its verb.
func (c *call) forms() []string {
	forms := []string{c.spelling()}
	for _, words := range [][]word{c.words, expandAll(c.words)} {
		name, args := programName(words[0].text), words[1:]
		if verb, ok := strings.CutPrefix(name, "git-"); ok {
			name, args = "git", slices.Concat([]word{{text: verb}}, args)
		}
		add := func(name string, args []word) {
			forms = appendNew(forms, strings.Join(append([]string{name}, texts(args)...), gap))
		}
		add(words[0].text, words[1:])
		add(filepath.Base(words[0].text), words[1:])
		add(name, args)
		if name == "git" {
			_, command := splitGit(args)
			add(name, command)
			continue
		}
		// Any option of an unknown program may take the next word as its value.
		for i := 0; i < min(len(args)-1, maxLeadingOptions) && (isOption(args[i].text) || i > 0 && isOption(args[i-1].text)); i++ {
			add(name, args[i+1:])
		}
	}
	return forms
}

func (c *call) spelling() string { return strings.Join(texts(c.words), gap) }

func (c *call) String() string {
	return "`" + text.Shorten(text.Line(strings.ReplaceAll(strings.Join(texts(c.words), " "), anything, "…")), 80) + "`"
}

// catches is matches for a deny or ask rule, whose options may come anywhere:
// rm -rf:* catches rm x -f -r.
func (c commandPattern) catches(form string) bool {
	if c.matches(form) {
		return true
	}
	pattern := string(c.words)
	name, _, _ := strings.Cut(pattern, gap)
	if !c.open || !strings.Contains(pattern, gap+"-") || strings.Contains(pattern, anything) || !strings.HasPrefix(form, name+gap) {
		return false
	}
	wantFlags, wantOperands := splitForm(pattern)
	flags, operands := splitForm(form)
	return len(operands) >= len(wantOperands) && slices.Equal(operands[:len(wantOperands)], wantOperands) &&
		all(wantFlags, func(want option) bool {
			return slices.ContainsFunc(flags, func(o option) bool {
				return o.name == want.name && (want.value.text == "" || o.value.text == want.value.text)
			})
		})
}

func splitForm(form string) (options, []string) {
	var words []word
	for text := range strings.SplitSeq(form, gap) {
		words = append(words, word{text: text})
	}
	flags, operands := optionSyntax{}.split(words)
	return flags, texts(operands)
}

// mayCatch reports whether a call that starts so, and goes on in an unknown
// way, could match.
func (c commandPattern) mayCatch(start string) bool {
	beforeOptions, _, hasOptions := strings.Cut(string(c.words), gap+"-")
	return c.words.canFollow(start) || c.matches(strings.TrimSuffix(start, gap)) || c.open && hasOptions && strings.HasPrefix(start, beforeOptions+gap)
}

// catchesLine matches a pattern such as curl * | sh against statements as they
// were written, whatever their spacing.
func (c commandPattern) catchesLine(statements []string) bool {
	if c.line == "" {
		return false
	}
	squeeze := func(s string) string { return strings.TrimRight(strings.Join(strings.Fields(s), ""), ";") }
	pattern := starred(squeeze(c.line))
	if c.open {
		pattern += anything
	}
	return slices.ContainsFunc(statements, func(s string) bool { return pattern.matches(squeeze(s)) })
}
