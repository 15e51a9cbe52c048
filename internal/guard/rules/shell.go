package rules

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A feed is what is known of a command's standard input.
type feed struct {
	text string
	// certain says that text is all of it.
	certain bool
}

// runShell follows the script that a shell is given.
func (r *reader) runShell(c *call, name string, args []word) {
	args = slices.Clone(args)
	for i := 0; i < len(args) && (hasAnyPrefix(args[i].text, "-", "+") || i > 0 && strings.HasSuffix(strings.ToLower(args[i-1].text), "o")); i++ {
		if flags, turnsOff := strings.CutPrefix(args[i].text, "+"); turnsOff {
			args[i].text = "-" + flags
		}
	}
	flags, operands := optionSyntax{valued: "oO", long: "rcfile init-file", inOrder: true}.split(args)
	if len(operands) > 1 && operands[0].text == "-" {
		operands = operands[1:]
	}
	if flags.has(anything, "") || !all(flags, func(o option) bool { return !o.value.splits }) {
		r.cannotKnow("a shell's options are only known when it runs")
	}
	switch {
	case flags.has("c", "command") && len(operands) > 0:
		source := operands[0].values()[0]
		c.wraps, c.files = true, r.mentions(operands[1:])
		c.harmless = isOneOf(name, "sh bash dash") && !operands[0].isGlob && all(flags, isPlainShellOption)
		if name != "bash" && containsAny(source, "&>", "$'", "((", "[[") {
			r.cannotKnow("shells differ on what its script means")
		}
		r.under(c, func() { r.read(source) })
	case flags.has("", "version help"):
	case flags.has("s", ""):
		r.runFile(c, nil)
	default:
		r.runFile(c, operands)
	}
}

func isPlainShellOption(o option) bool {
	return isOneOf(o.name, "c e u x l --login --noprofile --norc") || o.name == "o" && isOneOf(o.value.text, "pipefail errexit nounset")
}

// runFile follows a shell that reads the first operand, or else its standard
// input. A script on disk is a program like any other, and is not looked into.
func (r *reader) runFile(c *call, operands []word) {
	c.files = append(c.files, r.mentions(operands)...)
	if len(operands) > 0 && operands[0].isKnown() && !namesDescriptor(operands[0].text) {
		return
	}
	fed := r.stdin
	if !fed.certain || len(operands) > 0 && !isOneOf(operands[0].text, "- /dev/stdin") {
		r.cannotKnow("a shell runs text that is only known when it runs")
	}
	// A rule on the shell's own words says nothing of this script.
	r.stdin = feed{}
	r.under(nil, func() { r.read(fed.text) })
}

// hereText returns the text of a here-document or here-string.
func (r *reader) hereText(to *syntax.Redirect) (string, bool) {
	switch {
	case to.Op == syntax.WordHdoc:
		return r.plain(to.Word.Parts, ""), true
	case to.Op != syntax.Hdoc && to.Op != syntax.DashHdoc:
		return "", false
	case to.Hdoc == nil:
		return "", true
	case hasQuotes(to.Word):
		return to.Hdoc.Lit(), true
	}
	return r.plain(to.Hdoc.Parts, "\\$`\n"), true
}

func hasQuotes(w *syntax.Word) bool {
	return slices.ContainsFunc(w.Parts, isQuoted) || strings.Contains(w.Lit(), `\`)
}

// output is a guess at what a statement prints, from the text that it echoes or
// is fed. It serves only to find more to deny.
func (r *reader) output(s *syntax.Stmt) string {
	var lines []string
	syntax.Walk(s, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			r.words++
		case *syntax.Redirect:
			if text, isText := r.hereText(node); isText {
				lines = append(lines, text)
			}
		case *syntax.CallExpr:
			if len(node.Args) > 1 && isOneOf(programName(r.plain(node.Args[0].Parts, "")), "echo printf") {
				args := values(r.expand(node.Args[1:]...))
				for len(args) > 1 && hasAnyPrefix(args[0], "-", "%") {
					args = args[1:]
				}
				lines = append(lines, strings.ReplaceAll(strings.Join(args, " "), `\n`, "\n"))
			}
		}
		return r.words <= maxWords
	})
	return strings.Join(lines, "\n")
}
