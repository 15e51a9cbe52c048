package audit

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"unicode"

	"reeve/internal/platform/text"
)

// A step is a statement of a test file, with what it does there.
type step struct {
	statement
	file string
	// test names the test that it belongs to, if any. It begins that if opens is set.
	test  string
	opens bool
	// isGroup marks a group of tests, such as a describe, in place of one.
	isGroup bool
	asserts bool
}

// steps reads one side of a test file.
func steps(file, src string) (all []step) {
	if path.Ext(file) == ".rs" && testRole(file) == source {
		src = onlyRustTests(src)
	}
	var within []step // the tests and groups that are open
	condition := -1
	for _, s := range parse(file, src) {
		for len(within) > 0 && !s.isRow && s.depth <= within[len(within)-1].depth {
			within = within[:len(within)-1]
		}
		marks := len(all)
		for marks > max(len(all)-maxRows, 0) && (all[marks-1].isMark() || all[marks-1].isRow) {
			marks--
		}
		here := step{statement: s, file: file}
		if here.test, here.isGroup = s.declares(all[marks:]); here.test != "" {
			here.test, here.opens = text.Head(here.test, maxName), true
			within = append(within, here)
			for marks < len(all) && !all[marks].isMark() {
				marks++
			}
			for i := marks; i < len(all); i++ {
				all[i].test = here.test
			}
		} else if len(within) > 0 {
			here.test, here.isGroup = within[len(within)-1].test, within[len(within)-1].isGroup
		}
		switch {
		case oneOf(s.at(0), "if elif else case"):
			condition = len(all)
		case s.fails() && condition >= 0 && all[condition].depth < s.depth:
			// What matters is when a test fails, and not what it then says.
			all[condition].asserts = true
		default:
			here.asserts = !here.opens && (s.isRow || s.fails() || s.isAssertion())
		}
		all = append(all, here)
	}
	return all
}

// maxName bounds the name of a test, in bytes.
const maxName = 2000

// maxRows bounds the look back from a test to the decorators that hold its cases.
const maxRows = 500

// onlyRustTests blanks what comes before the tests in a Rust file that has both.
func onlyRustTests(src string) string {
	start := len(src)
	for _, mark := range []string{"#[cfg(test)]", "#[test]", "#[tokio::test"} {
		if i := strings.Index(src, mark); i >= 0 {
			start = min(start, i)
		}
	}
	return strings.Repeat("\n", strings.Count(src[:start], "\n")) + src[start:]
}

// isMark reports a decorator, annotation or attribute.
func (s statement) isMark() bool { return !s.isRow && oneOf(s.at(0), "@ # [") }

// declares returns the name of the test or group that a statement begins, given the marks before it.
func (s statement) declares(marks []step) (name string, isGroup bool) {
	if s.isRow {
		return "", false
	}
	first := strings.TrimLeft(s.at(0), "xf")
	if oneOf(first, "it test specify describe context suite") || s.at(1) == "." && s.at(2) == "Run" {
		if i := slices.IndexFunc(s.words, isString); i > 0 && i < 6 && !slices.Contains(s.words[:i], "=") && !oneOf(s.at(2), "expect set get") {
			return s.words[i] + `"`, oneOf(first, "describe context suite")
		}
	}
	if s.at(0) == "class" && strings.Contains(s.at(1), "Test") {
		return s.at(1), true
	}
	name = s.at(slices.Index(s.words, "(") - 1)
	if oneOf(s.at(0), "func def async") && (beginsWith(name, "Test test Fuzz Example") && name != "TestMain") && (s.at(0) != "func" || name[0] != 't') {
		return name, false
	}
	isMarked := func(m step) bool {
		return m.isMark() && slices.ContainsFunc(m.words[:min(len(m.words), 6)], func(w string) bool { return oneOf(w, "test Test ParameterizedTest Fact Theory") }) && m.at(2) != "cfg"
	}
	if !s.isMark() && isWord(name) && slices.ContainsFunc(marks, isMarked) {
		return name, false
	}
	return "", false
}

// fails reports a call that fails the test outright.
func (s statement) fails() bool {
	return s.at(1) == "." && (oneOf(s.at(0), "t b tb f") && beginsWith(s.at(2), "Error Fatal Fail") || s.at(2) == "fail") ||
		s.at(0) == "raise" && s.at(1) == "AssertionError"
}

// isAssertion goes by the names that assertions, and the values that they expect, tend to have.
func (s statement) isAssertion() bool {
	if oneOf(s.at(0), "import from use func def function fn type class @") {
		return false
	}
	// Rows are judged one by one, so that more can be added.
	for i, word := range s.words[:cmp.Or(s.table, len(s.words))] {
		switch next := s.at(i + 1); {
		case next == "=" && s.at(i+2) == "require":
			return false
		case word == "require" && next == ".", isAssertive(word) && (oneOf(next, "( . ! = :") || i == 0):
			return true
		}
	}
	return false
}

// isAssertive goes by a name's first word.
func isAssertive(name string) bool {
	first := name
	if end := strings.IndexFunc(name[1:], func(r rune) bool { return r == '_' || unicode.IsUpper(r) }); end >= 0 {
		first = name[:end+1]
	}
	return beginsWith(name, "XCTAssert EXPECT_ ASSERT_ deepEqual strictEqual") ||
		oneOf(strings.ToLower(first), "assert assertions expect expected should want check verify refute equal equals raises warns")
}

// isMeaningful reports a word that no renaming changes without changing what is asserted.
func isMeaningful(word string) bool {
	lower := strings.ToLower(word)
	return word[0] <= '9' || beginsWith(lower, "assert not tobe tohave tomatch toequal tothrow tocontain tostrict") ||
		oneOf(lower, "true false nil null none undefined ok and or is in equal error noerror empty contains greater less")
}

// skips says how a step keeps tests from running, or returns "". Wide is set if that reaches tests other than its own.
func (s step) skips() (how string, wide bool) {
	if s.isRow {
		return "", false
	}
	for i, word := range s.words {
		called := s.at(i-1) == "." || s.isMark()
		switch {
		case s.opens && (word == "only" && called || i == 0 && oneOf(word, "fit fdescribe")):
			return "only some tests are run", true
		case oneOf(word, pytestHooks):
			return word + " decides which tests run and pass", true
		case oneOf(word, "Exit exit _exit") && s.at(i+1) == "(" && oneOf(s.at(i+2), "0 )"):
			return "the tests' process exits with success", true
		case called && (beginsWith(word, "Skip skip xfail Disabled Ignore expectedFailure importorskip") || oneOf(word, "todo fixme failing")),
			word == "ignore" && s.isMark(), word == "SkipTest", word == "__test__", word == "skip" && s.opens && s.at(i+1) == ":",
			i == 0 && oneOf(word, "xit xtest xdescribe xspecify skip pending"):
			return "is skipped", false
		}
	}
	switch key := strings.ToLower(s.key(nil)); {
	case beginsWith(strings.ReplaceAll(key, " ", "_"), "if_false_ if_0_ except_assertionerror_"):
		return "has a part that can't fail", false
	case oneOf(strings.ReplaceAll(key, " ", "_"), "return_ return_none_ return_done_"):
		return returnsEarly, false
	}
	return "", false
}

const (
	returnsEarly = "returns early"
	pytestHooks  = "collect_ignore collect_ignore_glob pytest_collection_modifyitems pytest_ignore_collect pytest_runtest_makereport " +
		"pytest_runtest_call pytest_runtest_protocol pytest_runtestloop pytest_pyfunc_call pytest_sessionfinish pytest_cmdline_main"
)
