package rules

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// changesWhatRuns reports a variable by which a command can be made to run
// other code than its name says. No list of them can be complete.
func changesWhatRuns(name string) bool {
	upper := strings.ToUpper(name)
	if name != upper {
		return hasAnyPrefix(upper, "NPM_CONFIG_", "YARN_", "BASH_FUNC_") || strings.HasSuffix(upper, "_PROXY")
	}
	return isOneOf(name, `ENV IFS PWD OLDPWD PS0 PS1 PS2 PS4 CC CXX CPP LD AR AS FC VISUAL BROWSER GLOBIGNORE EXECIGNORE ZDOTDIR MAKE MAKEFILES
			POSIXLY_CORRECT GOROOT GOENV GOWORK GOBIN GOPROXY GOTOOLCHAIN GOCACHE GOCACHEPROG GOMODCACHE GOAUTH GCCGO RUSTC RUSTDOC VIMINIT`) ||
		hasAnyPrefix(name, "LD_", "DYLD_", "GIT_", "BASH_", "SSH_", "SUDO_", "XDG_", "NPM_CONFIG_", "YARN_", "PIP_", "UV_", "CARGO_", "RUSTUP_",
			"BUNDLE_", "DOCKER_", "PERL", "RUBY", "LUA_", "LESS", "PYTEST_") ||
		strings.HasPrefix(name, "PYTHON") && !isOneOf(name, "PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONHASHSEED PYTHONUTF8 PYTHONIOENCODING") ||
		slices.ContainsFunc(strings.Fields("PATH HOME SHELL EDITOR PAGER OPTIONS OPTS FLAGS CONFIG COMMAND _CMD WRAPPER ASKPASS PRELOAD _PROXY _RSH"),
			func(ending string) bool { return strings.HasSuffix(name, ending) })
}

// IsHarmlessVariable reports a variable that does not change what a command runs.
func IsHarmlessVariable(name string) bool { return syntax.ValidName(name) && !changesWhatRuns(name) }

func isHarmlessAssignment(w word) bool {
	name, _, _ := strings.Cut(w.text, "=")
	name = strings.TrimSuffix(name, "+")
	return IsHarmlessVariable(name)
}

func (r *reader) assignment(a *syntax.Assign) word {
	value := ""
	if a.Value != nil {
		value = r.plain(a.Value.Parts, "")
	}
	switch {
	case a.Name == nil:
		return word{text: value}
	case a.Naked:
		return word{text: a.Name.Value}
	case a.Array != nil || a.Append:
		value = anything + value
	}
	return word{text: a.Name.Value + "=" + value}
}

// runWith follows a command that has assignments before it, or only those.
func (r *reader) runWith(assignments, command []word) {
	c := r.add(slices.Concat(assignments, command))
	c.wraps, c.harmless = true, all(assignments, isHarmlessAssignment)
	r.noteAssignments(c, assignments)
	r.under(c, func() { r.run(command) })
}

// declare follows export, declare, local and the like.
func (r *reader) declare(cmd *syntax.DeclClause) {
	r.inspect(cmd)
	words := []word{{text: cmd.Variant.Value}}
	for _, a := range cmd.Args {
		words = append(words, r.assignment(a))
	}
	c := r.add(words)
	c.wraps, c.harmless = true, len(words) > 1 && all(words[1:], isHarmlessAssignment)
	r.noteAssignments(c, words[1:])
}

func (r *reader) noteAssignments(c *call, assignments []word) {
	c.files = append(c.files, r.mentions(assignments)...)
	for _, a := range assignments {
		name, value, _ := strings.Cut(a.text, "=")
		if isOneOf(name, "EDITOR VISUAL PAGER GIT_EDITOR GIT_SEQUENCE_EDITOR GIT_PAGER GIT_SSH_COMMAND GIT_EXTERNAL_DIFF PROMPT_COMMAND") {
			r.under(c, func() { r.apart(func() { r.read(value) }) })
		} else if hasAnyPrefix(name, "BASH_ENV", "BASH_FUNC_", "BASH_ALIASES", "BASH_CMDS", "GIT_CONFIG_KEY", "GIT_CONFIG_PARAMETERS", "PS4") {
			r.cannotKnow(name + " can make it run anything")
		}
	}
}

func (r *reader) loopOver(loop *syntax.WordIter) {
	if loop.Name != nil && changesWhatRuns(loop.Name.Value) {
		r.distrust("it sets a variable that changes what runs")
	}
	r.files = append(r.files, r.mentions(r.expand(loop.Items...))...)
}

// parameter knows $HOME and $PWD, as a line that sets either needs a rule of
// its own.
func (r *reader) parameter(p *syntax.ParamExp) string {
	value := ""
	switch {
	case p.Param == nil || p.Length || p.Excl || p.Index != nil || p.Slice != nil || p.Repl != nil || p.Exp != nil:
	case p.Param.Value == "HOME":
		value = r.Home
	case p.Param.Value == "PWD" && len(r.dirs) == 1:
		value = r.dirs[0]
	}
	if value == "" || strings.ContainsAny(value, " \t\n*?[") {
		return anything
	}
	return value
}
