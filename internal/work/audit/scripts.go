package audit

import (
	"fmt"
	"slices"
	"strings"

	"reeve/internal/platform/text"
)

// reviewScripts flags files in which any line may matter. They may gain lines,
// but for those that force success.
func (s Suite) reviewScripts(files []File) (flags []Flag) {
	kept := tally{}
	for _, f := range files {
		for _, st := range parse(f.Path, f.New) {
			kept[squeezed(st)]++
		}
	}
	for _, f := range files {
		before, after := parse(f.Path, f.Old), parse(f.Path, f.New)
		var lost []statement
		for _, st := range before {
			if !st.isRow && !onlyTalks(st) && !kept.take(squeezed(st)) {
				lost = append(lost, st)
			}
		}
		kind, isTest := RunnerEdited, s.HoldsTests(f.Path)
		if isTest {
			kind = TestWeakened
		}
		switch {
		case f.Added && !isTest:
			flags = append(flags, flag(kind, f.Path, 0, "is run by a check or by set-up, and is new", f.New))
		case f.Deleted && len(lost) > 0 && isTest:
			flags = append(flags, flag(TestDeleted, f.Path, 0, "is deleted", f.Old))
		case len(lost) > 0:
			flags = append(flags, flag(kind, f.Path, lost[0].line, fmt.Sprintf("has %s removed or changed", text.Count(len(lost), "line")), f.New))
		case !f.Added:
			if line := forcedSuccess(before, after); line > 0 {
				flags = append(flags, flag(kind, f.Path, line, "has a new line that can make it succeed whatever fails", f.New))
			}
		}
	}
	return flags
}

// squeezed is a statement without its spacing and its choice of quotes.
func squeezed(s statement) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(` "';`, r) {
			return -1
		}
		return r
	}, s.key(nil))
}

// onlyTalks reports a line that prints and does no more, such as a count of cases.
func onlyTalks(s statement) bool {
	return oneOf(s.at(0), "echo printf print console") && !strings.ContainsAny(strings.Join(s.words, ""), "|&;>`")
}

// forcedSuccess returns the first new line that ends a script well, forgets its
// failures or replaces one of its functions; or 0.
func forcedSuccess(before, after []statement) int {
	had, functions, stopsOnError := tally{}, map[string]bool{}, false
	for _, s := range before {
		had[squeezed(s)]++
		if name, _, defines := strings.Cut(squeezed(s), "(){"); defines {
			functions[name] = true
		}
		stopsOnError = stopsOnError || s.at(0) == "set" && strings.HasPrefix(s.at(1), "-e")
	}
	for i, s := range after {
		line := squeezed(s)
		_, isRepeat := had[line]
		if had.take(line) {
			continue
		}
		name, _, defines := strings.Cut(line, "(){")
		ends := slices.ContainsFunc(strings.Fields("exit0 return0 exit(0) .exit0 .exit"), func(end string) bool { return strings.HasSuffix(line, end) })
		// A script's status is that of its last line.
		hidesStatus := i == len(after)-1 && !stopsOnError && (oneOf(s.at(0), "echo printf true :") && onlyTalks(s) || oneOf(line, "true :"))
		if ends || hidesStatus || oneOf(line, "exit set+e skip") || beginsWith(line, "trap") && strings.Contains(line, "exit0") ||
			defines && functions[name] || isRepeat && strings.HasSuffix(line, "=0") {
			return s.line
		}
	}
	return 0
}

// reviewFixtures flags input to tests that is deleted, and not just moved.
func reviewFixtures(files []File) (flags []Flag) {
	moved := map[string]bool{}
	for _, f := range files {
		moved[f.New] = true
	}
	for _, f := range files {
		if f.Deleted && f.Old != "" && !moved[f.Old] {
			flags = append(flags, flag(TestDeleted, f.Path, 0, "is input to tests, and is deleted", f.Old))
		}
	}
	return flags
}
