package rules

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/platform/fspath"

	"mvdan.cc/sh/v3/syntax"
)

// These bound the work of reading one command line, with the scripts in it.
const (
	maxScript = 1 << 20
	maxWords  = 20_000
	maxDepth  = 24
	maxListed = 20_000
	maxNames  = 128 // in one path
	maxDirs   = 8
)

// A script is all that can be seen of what a command line does.
type script struct {
	calls []*call
	// files are those that the shell itself opens.
	files []access
	hosts []hostPattern
	// statements is the text of each list and pipeline, for rules that hold one.
	statements []string
	// unknown says why the line could run anything, and unusual why rules on its
	// calls are not enough to allow it.
	unknown, unusual string
	// tooBig says that a bound was reached, and so some of it went unread.
	tooBig bool
}

// A call is one program, or builtin, with its arguments.
type call struct {
	words []word
	// parent is the wrapper whose arguments spell this call out.
	parent *call
	files  []access
	// harmless marks what only reads its files, or only starts its children.
	harmless, wraps, destructive bool
	// wrecks is set if it is plain that the call throws away work in the workspace.
	wrecks bool
}

// A reader follows a command line as the shell would, down every branch.
type reader struct {
	script
	Policy
	source string
	// dirs are the folders that the shell could be in, and dirsIfOK those that
	// it could be in if the last statement succeeded.
	dirs, dirsIfOK []string
	stdin          feed
	parent         *call
	depth          int
	// These count towards the bounds.
	size, words, listed int
}

func (p Policy) readScript(command, dir string) *script {
	r := reader{Policy: p, dirs: []string{dir}}
	if !filepath.IsAbs(dir) {
		r.dirs[0] = lost
	}
	r.read(command)
	return &r.script
}

func (r *reader) cannotKnow(why string) { r.unknown = cmp.Or(r.unknown, why) }
func (r *reader) distrust(why string)   { r.unusual = cmp.Or(r.unusual, why) }

func (r *reader) giveUp() {
	r.tooBig = true
	r.cannotKnow("it is too long or too deeply nested to read")
}

// read follows a script in the current shell.
func (r *reader) read(source string) {
	if r.size += len(source); r.size > maxScript {
		r.giveUp()
		return
	}
	if strings.ContainsAny(source, "\r"+gap+anything) {
		r.cannotKnow("part of its text is only known when it runs")
		// The parser takes a carriage return for white space, and bash does not.
		source = strings.NewReplacer("\r", anything, gap, "").Replace(source)
	}
	outer := r.source
	r.source = source
	// A shell runs the statements that come before a syntax error. They are
	// gathered first, as a here-document is only filled in at the end of its line.
	var statements []*syntax.Stmt
	parses := true
	for s, err := range syntax.NewParser().StmtsSeq(strings.NewReader(source)) {
		if parses = err == nil; !parses {
			break
		}
		statements = append(statements, s)
	}
	for _, s := range statements {
		r.statement(s)
	}
	if r.source = outer; !parses {
		r.cannotKnow("it does not parse")
		r.skim(source)
	}
}

// skim finds plain calls in what does not parse, since bash may still run it.
func (r *reader) skim(source string) {
	for part := range strings.FieldsFuncSeq(source, func(c rune) bool { return strings.ContainsRune("\n;&|()`", c) }) {
		var words []word
		for field := range strings.FieldsSeq(part) {
			words = append(words, word{text: strings.Trim(field, `"'`)})
		}
		r.under(nil, func() { r.run(words) })
	}
}

func (r *reader) statement(s *syntax.Stmt) {
	dirs, stdin := r.dirs, r.stdin
	if text := r.between(s.Pos(), s.End()); len(text) <= fspath.MaxLength {
		r.statements = append(r.statements, text)
	}
	for _, redirect := range s.Redirs {
		r.redirect(redirect)
	}
	r.dirsIfOK = nil
	r.command(s.Cmd)
	if s.Background {
		r.dirs, r.dirsIfOK = dirs, nil
	}
	if r.dirsIfOK == nil || s.Negated {
		r.dirsIfOK = r.dirs
	}
	r.stdin = stdin
}

// between returns a stretch of the script as it was written.
func (r *reader) between(start, end syntax.Pos) string {
	last := min(int(end.Offset()), len(r.source))
	return r.source[min(int(start.Offset()), last):last]
}

func (r *reader) command(cmd syntax.Command) {
	switch cmd := cmd.(type) {
	case nil:
		return
	case *syntax.CallExpr:
		r.simple(cmd)
		return
	case *syntax.BinaryCmd:
		r.binary(cmd)
		return
	case *syntax.DeclClause:
		r.declare(cmd)
	case *syntax.Subshell:
		r.apart(func() { r.inspect(cmd) })
	case *syntax.ForClause, *syntax.WhileClause, *syntax.FuncDecl:
		r.repeated(cmd)
	default:
		r.inspect(cmd)
	}
	r.dirsIfOK = nil
}

func (r *reader) binary(cmd *syntax.BinaryCmd) {
	switch cmd.Op {
	case syntax.AndStmt:
		r.statement(cmd.X)
		ifFailed := r.dirs
		r.dirs = r.dirsIfOK
		r.statement(cmd.Y)
		r.dirs = union(ifFailed, r.dirs)
	case syntax.OrStmt:
		r.statement(cmd.X)
		ifOK := r.dirsIfOK
		r.statement(cmd.Y)
		r.dirs, r.dirsIfOK = union(ifOK, r.dirs), union(ifOK, r.dirsIfOK)
	default:
		r.apart(func() { r.statement(cmd.X) })
		r.stdin = feed{text: r.output(cmd.X)}
		r.apart(func() { r.statement(cmd.Y) })
	}
}

// repeated follows a body that may run any number of times.
func (r *reader) repeated(cmd syntax.Command) {
	before := r.dirs
	r.inspect(cmd)
	if !slices.Equal(before, r.dirs) {
		r.distrust("it changes folder in a loop or a function")
		r.dirs = union(r.dirs, []string{lost})
	}
}

// apart follows what runs in a process of its own, and so can't move the shell.
func (r *reader) apart(follow func()) {
	dirs := r.dirs
	follow()
	r.dirs, r.dirsIfOK = dirs, nil
}

// inspect follows every statement and substitution under a node.
func (r *reader) inspect(root syntax.Node) {
	syntax.Walk(root, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			r.statement(node)
			return false
		case *syntax.CmdSubst, *syntax.ProcSubst:
			if node != root {
				r.apart(func() { r.inspect(node) })
				return false
			}
			r.noteHazards(node)
		case *syntax.WordIter:
			r.loopOver(node)
		default:
			r.noteHazards(node)
		}
		return true
	})
}

func (r *reader) simple(cmd *syntax.CallExpr) {
	r.inspect(cmd)
	r.dirsIfOK = nil
	var assignments []word
	for _, a := range cmd.Assigns {
		assignments = append(assignments, r.assignment(a))
	}
	if words := r.expand(cmd.Args...); len(assignments) > 0 {
		r.runWith(assignments, words)
	} else {
		r.run(words)
	}
}

func (r *reader) redirect(to *syntax.Redirect) {
	r.inspect(to)
	if text, isText := r.hereText(to); isText {
		r.stdin = feed{text: text, certain: to.N == nil}
		return
	}
	kind := Edit
	if to.Op == syntax.RdrIn || to.Op == syntax.DplIn {
		kind = Read
	}
	if kind == Read || to.Op == syntax.RdrInOut {
		r.stdin.certain = false
	}
	for _, target := range r.expand(to.Word) {
		isCopy := to.Op == syntax.DplOut || to.Op == syntax.DplIn
		if isCopy && strings.Trim(target.text, "0123456789-") == "" {
			continue
		}
		if hasAnyPrefix(target.text, "/dev/tcp/", "/dev/udp/") {
			r.distrust("it opens a network connection")
			r.connect(strings.Replace(target.text[len("/dev/tcp/"):], "/", ":", 1))
		}
		r.files = append(r.files, r.accesses(access{kind: kind}, target)...)
	}
}
