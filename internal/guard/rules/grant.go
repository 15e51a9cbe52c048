package rules

import (
	"slices"
	"strings"
)

// maxGrants is the most rules that a person is offered at once.
const maxGrants = 8

// grant returns the narrowest useful rule that allows a call, if there is one.
func (c *call) grant() []string {
	// Inside sudo or the like, only the whole of it is worth remembering.
	for outer := c.parent; outer != nil; outer = outer.parent {
		if !outer.harmless {
			return exactGrant(outer.words)
		}
	}
	words := texts(c.words)
	n := prefixLength(words)
	switch {
	case isInterpreter(programName(words[0])) && (len(words) == 1 || slices.ContainsFunc(words[1:], namesDescriptor) || all(words[1:], isOption)):
		// The code comes from standard input, which no rule can name.
		return nil
	case c.wraps || n == 0 || slices.ContainsFunc(c.words[:n], func(w word) bool { return w.isGlob || !w.isKnown() }):
		return exactGrant(c.words)
	}
	return []string{"Bash(" + strings.Join(quoteWords(c.words[:n]), " ") + ":*)"}
}

func exactGrant(words []word) []string {
	if !all(words, word.isKnown) {
		return nil
	}
	return []string{"Bash(" + strings.Join(quoteWords(words), " ") + ")"}
}

func quoteWords(words []word) []string {
	quoted := make([]string, len(words))
	for i, w := range words {
		quoted[i] = quoteWord(w.text)
	}
	return quoted
}

// prefixLength returns how many words say what a command does, whatever follows
// them, or 0 if it takes all of them.
func prefixLength(words []string) int {
	name := programName(words[0])
	switch {
	case isOneOf(name, "pytest tsc eslint prettier jest vitest mypy ruff rspec gofmt ctest mkdir touch"):
		return 1
	case len(words) < 2:
		return 0
	case isInterpreter(name):
		if len(words) > 2 && words[1] == "-m" && isOneOf(words[2], "pytest unittest mypy") {
			return 3
		}
		if strings.ContainsAny(words[1], "./") && !isOption(words[1]) {
			return 2
		}
		return 0
	case !isVerb(words[1]) || !hasVerbs(words[0]) || isOneOf(words[1], "config exec x dlx api shell env"):
		return 0
	case words[1] == "run" && isOneOf(name, "docker podman kubectl"):
		return 0
	case name == "gh" || isOneOf(words[1], "run run-script compose mod tool pip stash remote submodule worktree"):
		if len(words) < 3 || isOption(words[2]) || isOneOf(words[2], "exec run foreach") {
			return 0
		}
		return 3
	}
	return 2
}

func hasVerbs(program string) bool {
	return strings.HasPrefix(program, "./") ||
		isOneOf(programName(program), `git gh go cargo rustup npm pnpm yarn pip pip3 uv poetry make just task cmake bazel mvn gradle dotnet swift zig
			mix bundle rake composer docker podman kubectl helm terraform golangci-lint`)
}

func isVerb(s string) bool {
	return s != "" && !isOption(s) && strings.Trim(s, "abcdefghijklmnopqrstuvwxyz0123456789-_:") == ""
}

func isInterpreter(name string) bool {
	return name == "." || isOneOf(strings.TrimRight(name, "0123456789."),
		"python pypy node deno bun tsx ruby perl php lua rscript java osascript pwsh sqlite psql sh bash dash ash zsh ksh mksh fish source")
}
