package rules

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// noteHazards looks for where bash runs what the parser takes for plain text.
func (r *reader) noteHazards(node syntax.Node) {
	if computes(node) {
		r.distrust("it uses arithmetic or arrays, where a variable's value can run as code")
	}
	switch node := node.(type) {
	case *syntax.FuncDecl, *syntax.CoprocClause:
		r.distrust("it defines a function or a coprocess")
	case *syntax.SglQuoted:
		if containsAny(node.Value, "[$(", "[`") {
			r.cannotKnow("it holds a command in a subscript")
		}
	case *syntax.ExtGlob:
		if strings.ContainsAny(node.Pattern.Value, "$`<>") {
			r.cannotKnow("it holds a substitution in a pattern")
		}
	case *syntax.CmdSubst:
		// Bash ends it at the first backquote, even one in quotes.
		if node.Backquotes && strings.Count(r.between(node.Pos(), node.End()), "`") > 2 {
			r.cannotKnow("it has backquotes inside backquotes")
		}
	case *syntax.Redirect:
		if node.N != nil && strings.HasPrefix(node.N.Value, "{") {
			r.distrust("it sets a variable in a redirect")
		}
		if (node.Op == syntax.Hdoc || node.Op == syntax.DashHdoc) && !r.endsPlainly(node) {
			r.cannotKnow("it is not plain where a here-document ends")
		}
	case *syntax.ParamExp:
		r.noteExpansion(node)
	}
}

// computes reports what bash evaluates as arithmetic.
func computes(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop, *syntax.ArrayExpr:
		return true
	case *syntax.Assign:
		return node.Index != nil || node.Name != nil && isOneOf(node.Name.Value, "RANDOM SRANDOM OPTIND HISTCMD SECONDS")
	case *syntax.BinaryTest:
		return isOneOf(node.Op.String(), "-eq -ne -lt -le -gt -ge")
	case *syntax.UnaryTest:
		return node.Op == syntax.TsVarSet || node.Op == syntax.TsRefVar
	case *syntax.ParamExp:
		return node.Excl || node.Index != nil || node.Slice != nil
	}
	return false
}

func (r *reader) noteExpansion(p *syntax.ParamExp) {
	var inner []*syntax.Word
	switch {
	case p.Repl != nil:
		inner = []*syntax.Word{p.Repl.Orig, p.Repl.With}
	case p.Exp == nil:
	case p.Exp.Op == syntax.OtherParamOps:
		r.cannotKnow("it expands a variable as code")
	default:
		if inner = []*syntax.Word{p.Exp.Word}; strings.Contains(p.Exp.Op.String(), "=") {
			r.distrust("it sets a variable while it expands one")
		}
	}
	// Within double quotes, single quotes do not protect such text.
	if slices.ContainsFunc(inner, func(w *syntax.Word) bool { return w != nil && containsAny(r.plain(w.Parts, ""), "$(", "`", "<(", ">(") }) {
		r.cannotKnow("it holds a command in a default value")
	}
}

// endsPlainly reports that bash ends a here-document where the parser does.
// Bash also joins continued lines, decodes $'…', and in $(…) takes "END)".
func (r *reader) endsPlainly(to *syntax.Redirect) bool {
	if !to.ClosePos.IsValid() || strings.Contains(r.between(to.Word.Pos(), to.Word.End()), "$") {
		return false
	}
	body, end := r.between(to.Word.End(), to.ClosePos), r.plain(to.Word.Parts, "")
	for line := range strings.Lines(body) {
		line = strings.TrimLeft(line, "\t")
		if strings.HasPrefix(line, end) && strings.Contains(line, ")") {
			return false
		}
		if start, continues := strings.CutSuffix(line, "\\\n"); continues && !hasQuotes(to.Word) && strings.HasPrefix(end, start) {
			return false
		}
	}
	return true
}

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}
