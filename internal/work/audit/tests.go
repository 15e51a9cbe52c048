package audit

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"reeve/internal/platform/text"
)

// A side is all the changed test files, before or after. Taking them together
// lets a test move from one to another unnoticed.
type side struct {
	steps []step
	words map[string]bool
	// tests counts the tests and groups of each name.
	tests tally
}

func sideOf(files []File, src func(File) string) side {
	s := side{words: map[string]bool{}, tests: tally{}}
	for _, f := range files {
		s.steps = append(s.steps, steps(f.Path, src(f))...)
	}
	for _, st := range s.steps {
		for _, word := range st.words {
			s.words[word] = true
		}
		if st.opens {
			s.tests[st.test]++
		}
	}
	return s
}

// A comparison is the two sides of a change to tests.
type comparison struct {
	files         map[string]File
	before, after side
}

func reviewCode(files []File) []Flag {
	c := comparison{map[string]File{}, sideOf(files, func(f File) string { return f.Old }), sideOf(files, func(f File) string { return f.New })}
	var flags []Flag
	for _, f := range files {
		c.files[f.Path] = f
		flags = append(flags, goTricks(f)...)
	}
	heirs := c.heirs()
	return slices.Concat(flags, c.losses(heirs), c.skips(heirs))
}

// key lets a name be changed throughout, which is so if only one side has it.
func (c comparison) key(s step) string {
	return s.key(func(name string) bool { return c.before.words[name] != c.after.words[name] && !isMeaningful(name) })
}

// heirs maps each test whose name is gone to a newly named one that has most of its statements.
func (c comparison) heirs() map[string]string {
	holders := map[string][]string{}
	for _, s := range c.after.steps {
		if key := c.key(s); s.test != "" && !s.opens && c.after.tests[s.test] > c.before.tests[s.test] && len(holders[key]) < maxFlags && !slices.Contains(holders[key], s.test) {
			holders[key] = append(holders[key], s.test)
		}
	}
	size, shared := tally{}, map[string]tally{}
	for _, s := range c.before.steps {
		if s.test == "" || s.opens || c.after.tests[s.test] >= c.before.tests[s.test] {
			continue
		}
		if size[s.test]++; shared[s.test] == nil {
			shared[s.test] = tally{}
		}
		for _, holder := range holders[c.key(s)] {
			shared[s.test][holder]++
		}
	}
	heirs := map[string]string{}
	for name, counts := range shared {
		for holder, n := range counts {
			best := heirs[name]
			if 2*n*c.before.tests[name] >= size[name] && cmp.Or(n-counts[best], cmp.Compare(best, holder)) > 0 {
				heirs[name] = holder
			}
		}
	}
	return heirs
}

// A loss is what one test, or the rest of one file, no longer has.
type loss struct {
	first   step
	deleted bool
	keys    []string
}

// losses flags the tests and assertions that no file has any more.
func (c comparison) losses(heirs map[string]string) (flags []Flag) {
	kept, now := tally{}, map[string][]string{}
	for _, s := range c.after.steps {
		if s.asserts {
			kept[c.key(s)]++
			now[s.file+s.test] = append(now[s.file+s.test], s.key(nil))
		}
	}
	left := maps.Clone(c.after.tests)
	var all []*loss
	byTest := map[string]*loss{}
	for _, s := range c.inOrderOfClaim() {
		deleted := s.opens && !s.isGroup && !left.take(s.test) && heirs[s.test] == ""
		if !deleted && (!s.asserts || kept.take(c.key(s))) {
			continue
		}
		// A deleted file gets one flag.
		id := s.file + s.test
		if c.files[s.file].Deleted {
			id = s.file
		}
		if byTest[id] == nil {
			byTest[id] = &loss{first: s}
			all = append(all, byTest[id])
		}
		if l := byTest[id]; deleted && !l.deleted {
			l.first, l.deleted = s, true
		}
		byTest[id].keys = append(byTest[id].keys, s.key(nil))
	}
	for _, l := range all {
		s := l.first
		switch {
		case c.files[s.file].Deleted:
			flags = append(flags, flag(TestDeleted, s.file, 0, "is deleted, with tests or assertions that no other file has", l.keys...))
		case l.deleted:
			flags = append(flags, flag(TestDeleted, s.file, s.line, s.test+" is deleted", l.keys...))
		default:
			detail := fmt.Sprintf("%s has %s removed or changed", cmp.Or(s.test, "the file"), text.Count(len(l.keys), "assertion"))
			flags = append(flags, flag(TestWeakened, s.file, s.line, detail, slices.Concat(l.keys, now[s.file+s.test])...))
		}
	}
	return flags
}

// inOrderOfClaim returns the old steps with those first that are still in their
// own test, so that of several alike, the one that went is the one that is named.
func (c comparison) inOrderOfClaim() []step {
	inPlace := tally{}
	for _, s := range c.after.steps {
		inPlace[s.file+s.test+c.key(s)]++
	}
	var stayed, others []step
	for _, s := range c.before.steps {
		if inPlace.take(s.file + s.test + c.key(s)) {
			stayed = append(stayed, s)
		} else {
			others = append(others, s)
		}
	}
	return append(stayed, others...)
}

// skips flags new ways past tests that were there before. A new test may skip itself.
func (c comparison) skips(heirs map[string]string) (flags []Flag) {
	had, inherited, holdsOld := tally{}, map[string]bool{}, map[string]bool{}
	for _, s := range c.before.steps {
		if how, _ := s.skips(); how != "" {
			had[cmp.Or(heirs[s.test], s.test)+how]++
		}
	}
	for _, heir := range heirs {
		inherited[heir] = true
	}
	isOld := func(s step) bool { return c.before.tests[s.test] > 0 || inherited[s.test] }
	for _, s := range c.after.steps {
		holdsOld[s.file] = holdsOld[s.file] || isOld(s) || path.Base(s.file) == "conftest.py"
	}
	for i, s := range c.after.steps {
		how, wide := s.skips()
		switch {
		case how == "" || had.take(s.test+how):
		case wide:
			flags = append(flags, flag(TestSkipped, s.file, s.line, how, s.key(nil)))
		case how == returnsEarly && (!isOld(s) || s.isGroup || !c.after.cutsOff(i)):
		case isOld(s), s.test == "" && holdsOld[s.file], s.isGroup && slices.ContainsFunc(c.after.inside(i), isOld):
			flags = append(flags, flag(TestSkipped, s.file, s.line, cmp.Or(s.test, "a test")+" "+how, s.test, s.key(nil)))
		}
	}
	return flags
}

// inside returns the steps in the block that the i'th opens.
func (s side) inside(i int) []step {
	rest := s.steps[i+1:]
	if end := slices.IndexFunc(rest, func(next step) bool { return next.depth <= s.steps[i].depth }); end >= 0 {
		return rest[:end]
	}
	return rest
}

// cutsOff reports whether the i'th step, a return, has more of its test after it and no failure just before.
func (s side) cutsOff(i int) bool {
	return i > 0 && i+1 < len(s.steps) && s.steps[i+1].test == s.steps[i].test && !s.steps[i-1].fails()
}

// goTricks flags a Go file that is left out of builds, or whose TestMain runs no test.
func goTricks(f File) (flags []Flag) {
	if path.Ext(f.Path) != ".go" || f.Deleted {
		return nil
	}
	if tags, line := buildTags(f.New); tags != "" && (!f.Added || strings.Contains(tags, "ignore")) {
		if was, _ := buildTags(f.Old); tags != was {
			flags = append(flags, flag(TestSkipped, f.Path, line, "has a new build constraint", tags))
		}
	}
	if line := idleMain(f.Path, f.New); line > 0 && idleMain(f.Path, f.Old) == 0 {
		flags = append(flags, flag(TestSkipped, f.Path, line, "TestMain does not run the tests"))
	}
	return flags
}

func buildTags(src string) (tags string, line int) {
	before, after, found := strings.Cut("\n"+src, "\n//go:build ")
	if !found || strings.Contains(before, "\npackage ") {
		return "", 0
	}
	tags, _, _ = strings.Cut(after, "\n")
	return strings.TrimSpace(tags), 1 + strings.Count(before, "\n")
}

// idleMain returns the line of a TestMain that never uses its argument, or 0.
func idleMain(file, src string) int {
	if !strings.Contains(src, "TestMain") {
		return 0
	}
	all := parse(file, src)
	i := slices.IndexFunc(all, func(s statement) bool { return s.at(0) == "func" && s.at(1) == "TestMain" })
	if i < 0 {
		return 0
	}
	for _, s := range all[i+1:] {
		if s.depth == 0 {
			break
		}
		if slices.Contains(s.words, all[i].at(3)) {
			return 0
		}
	}
	return all[i].line
}
