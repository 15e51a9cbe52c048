package audit

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxNesting bounds how deep `sh -c` is followed.
const maxNesting = 3

// A Suite is what a run's checks and set-up command name.
type Suite struct {
	// named has the role of each file that the commands run, or read settings or answers from.
	named map[string]role
	// words are all that the commands spell out, among which are targets and scripts.
	words    map[string]bool
	hasSetup bool
}

// NewSuite reads checks that run in dir, which is relative to the root, and a
// set-up command that runs at the root.
func NewSuite(dir string, checks []string, setup string) Suite {
	s := Suite{map[string]role{}, map[string]bool{}, setup != ""}
	s.read(".", setup, maxNesting)
	for _, check := range checks {
		s.read(dir, check, maxNesting)
	}
	return s
}

func (s Suite) read(dir, command string, depth int) {
	parsed, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil || depth == 0 {
		return
	}
	// A program whose output the check goes on to examine is the subject, and not the judge.
	examined := map[syntax.Node]bool{}
	syntax.Walk(parsed, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.BinaryCmd:
			if next, ok := n.Y.Cmd.(*syntax.CallExpr); ok && n.Op == syntax.Pipe && len(next.Args) > 0 {
				examined[n.X.Cmd] = !oneOf(next.Args[0].Lit(), "tee tail head cat")
			}
		case *syntax.CmdSubst:
			for _, inner := range n.Stmts {
				examined[inner.Cmd] = true
			}
		case *syntax.CallExpr:
			if words := spelled(n.Args); len(words) == 2 && words[0] == "cd" {
				dir = path.Join(dir, words[1])
			} else if !examined[n] {
				s.readCall(dir, words, depth)
			}
		}
		return true
	})
}

func (s Suite) readCall(dir string, words []string, depth int) {
	// The file to run is the first word that is no program, option or count.
	looking := true
	for i, word := range words {
		s.words[word] = true
		option, value, _ := strings.Cut(word, "=")
		if i > 0 && (value == "" || words[i-1] == "-c") {
			option, value = words[i-1], word
		}
		switch name := path.Base(word); {
		case looking && option == "-c" && i > 1 && oneOf(path.Base(words[i-2]), shells):
			s.read(dir, word, depth-1)
			looking = false
		case oneOf(option, "--config --configuration --makefile --justfile --rcfile"),
			oneOf(option, "-c -f") && !oneOf(words[0], "test [ grep rm") && oneOf(path.Ext(value), ".ini .toml .cfg .json .yaml .yml .js .mjs .ts .mk"):
			s.named[path.Join(dir, value)] = runner
		case looking && (oneOf(strings.TrimRight(name, "0123456789."), interpreters) || word == "." || strings.Contains(word, "=") || beginsWith(word, "- 1 2 3 4 5 6 7 8 9")):
		case looking:
			if looking = false; i > 0 || strings.Contains(word, "/") {
				s.named[path.Join(dir, word)] = script
			}
		}
	}
}

const (
	shells       = "sh bash dash zsh ksh"
	interpreters = shells + " source env exec time timeout nice python pypy node tsx ts-node deno bun ruby perl php lua bats npx uv poetry go run"
)

// spelled returns the words of a call without their quotes. What is only known when it runs is left out.
func spelled(args []*syntax.Word) []string {
	words := make([]string, len(args))
	for i, arg := range args {
		syntax.Walk(arg, func(node syntax.Node) bool {
			switch n := node.(type) {
			case *syntax.Lit:
				words[i] += n.Value
			case *syntax.SglQuoted:
				words[i] += n.Value
			case *syntax.ParamExp, *syntax.CmdSubst:
				return false
			}
			return true
		})
	}
	return words
}

// A role is what a file is to the checks.
type role int

const (
	source  role = iota
	test         // code that a test runner collects
	helper       // other code among the tests
	script       // judged by its lines: a shell test, a script that a command runs, or expected output
	fixture      // input to tests
	runner       // settings of what runs the tests
)

// HoldsTests reports whether a path is that of a test, or of what only tests use.
func (s Suite) HoldsTests(file string) bool {
	name := strings.ToLower(path.Base(file))
	return testRole(file) != source && !isRunner(file) || s.named[file] == script && (strings.Contains(name, "test") || beginsWith(name, "check verify"))
}

func (s Suite) roleOf(f File) role {
	byName := testRole(f.Path)
	switch {
	case isRunner(f.Path) && byName != fixture, s.named[f.Path] == runner, s.isLinter(f.Path):
		return runner
	case byName == source && path.Ext(f.Path) == ".rs" && strings.Contains(f.Old+f.New, "test]"):
		return test
	case byName == source || byName == fixture && s.named[f.Path] == script:
		return s.named[f.Path]
	}
	return byName
}

// testRole goes by the names and folders that test runners go by.
func testRole(file string) role {
	folders, name := strings.Split(path.Dir(file), "/"), path.Base(file)
	in := func(list string) bool {
		return slices.ContainsFunc(folders, func(folder string) bool { return oneOf(strings.ToLower(folder), list) })
	}
	ext := path.Ext(name)
	stem := strings.TrimSuffix(name, ext)
	parts := strings.FieldsFunc(strings.ToLower(stem), func(r rune) bool { return strings.ContainsRune("._-", r) })
	named := len(parts) > 0 && (oneOf(parts[0], "test tests") || oneOf(parts[len(parts)-1], "test tests") || len(parts) > 1 && parts[len(parts)-1] == "spec") ||
		slices.ContainsFunc([]string{"Test", "Tests", "Spec"}, func(suffix string) bool { return strings.HasSuffix(stem, suffix) })
	amongTests, isCode := in("test tests __tests__ spec e2e"), languageOf(file) != plain
	switch {
	case oneOf(ext, ".golden .snap .txtar .bats .feature"), !isCode && len(parts) > 0 && parts[0] == "expected":
		return script
	case in("testdata fixtures __fixtures__ __mocks__"):
		return fixture
	case ext == ".go" && strings.HasSuffix(stem, "_test"), ext != ".go" && isCode && named:
		return test
	case oneOf(ext, ".sh .bash") && (named || amongTests):
		return script
	case name == "conftest.py", amongTests && oneOf(ext, ".go .py .rb .java"):
		return helper
	case amongTests && isCode:
		return test
	case amongTests && ext != ".md":
		return fixture
	}
	return source
}
