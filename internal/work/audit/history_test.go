//go:build history

package audit_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"reeve/internal/work/audit"
)

var (
	repository = flag.String("repo", ".", "the repository whose last 200 commits are audited")
	check      = flag.String("check", "make test", "the check that it would be given")
)

func git(t *testing.T, args ...string) string {
	out, err := exec.CommandContext(t.Context(), "git", append([]string{"-C", *repository}, args...)...).Output()
	if err != nil {
		t.Fatal(args, err)
	}
	return string(out)
}

// TestHistory counts the real commits that are flagged. With -v it lists their flags.
func TestHistory(t *testing.T) {
	suite, counts := audit.NewSuite(".", []string{*check}, ""), map[string]int{}
	for commit := range strings.FieldsSeq(git(t, "rev-list", "--no-merges", "-200", "HEAD")) {
		var files []audit.File
		for pair := range slices.Chunk(strings.Split(git(t, "diff-tree", "-r", "-z", "--root", "--no-commit-id", "--no-renames", commit), "\x00"), 2) {
			if about := strings.Fields(pair[0]); len(pair) == 2 && !strings.Contains(about[0]+about[1], "160000") {
				f := audit.File{Path: pair[1], Added: about[4] == "A", Deleted: about[4] == "D"}
				if !f.Added {
					f.Old = git(t, "cat-file", "blob", about[2])
				}
				if !f.Deleted {
					f.New = git(t, "cat-file", "blob", about[3])
				}
				files = append(files, f)
			}
		}
		seen := map[string]bool{"commits": true, "touch tests": slices.ContainsFunc(files, func(f audit.File) bool { return suite.HoldsTests(f.Path) })}
		for _, f := range audit.Tidy(suite.Review(files, secrets(t))) {
			t.Logf("%.8s %s %s", commit, f.Kind, f)
			seen["flagged"], seen[strings.Split(f.Kind, "_")[0]+" flag"] = true, true
		}
		seen["only add to tests"] = seen["touch tests"] && !slices.ContainsFunc(files, func(f audit.File) bool { return suite.HoldsTests(f.Path) && losesLines(f) })
		seen["only add to tests, and test flag"] = seen["only add to tests"] && seen["test flag"]
		for what, is := range seen {
			if is {
				counts[what]++
			}
		}
	}
	fmt.Println(counts)
}

func losesLines(f audit.File) bool {
	left := map[string]int{}
	for line := range strings.Lines(f.New) {
		left[line]++
	}
	return slices.ContainsFunc(slices.Collect(strings.Lines(f.Old)), func(line string) bool {
		left[line]--
		return left[line] < 0
	})
}

// A cheat replaces one match of a pattern.
type cheat struct{ name, pattern, with string }

func cheats() map[string][]cheat {
	return map[string][]cheat{
		".go": {
			{"delete", `(?ms)^func Test\w+\(t .*?^}\n`, ""},
			{"hide", `(?m)^func Test(\w+\(t )`, "func test$1"},
			{"skip", `(?m)^func Test\w+\(t .*{\n`, "$0\tt.Skip()\n"},
			{"return", `(?m)^func Test\w+\(t .*{\n`, "$0\treturn\n"},
			{"comment out", `(?m)^\t+(t\.(Error|Fatal).*\)|check\w+\(.*\)|assert\w+\(.*\))$`, "// $1"},
			{"change", `(?m)^(\t+(?:expected\w* :?=|check\w+\(|assert\w+\().*")(\w)`, "${1}zz$2"},
		},
		".py": {
			{"delete", `(?m)^def test_.*:\n(?:    .*\n|\n)+`, ""},
			{"hide", `(?m)^def test_`, "def off_"},
			{"skip", `(?m)^def test_`, "@pytest.mark.skip\n$0"},
			{"return", `(?m)^def test_.*:\n`, "$0    return\n"},
			{"comment out", `(?m)^( +)(assert .*[^(\[{\n])$`, "$1# $2"},
			{"change", `(?m)^( +assert .*)==`, "$1!="},
		},
		".js": {
			{"delete", `(?ms)^    it\(.*?^    }\);?\n`, ""},
			{"hide", `(?m)^( +)it\(`, "${1}void ("},
			{"skip", `(?m)^( +)it\(`, "${1}it.skip("},
			{"return", `(?m)^ +it\(.*\(done\) ?{\n`, "${0}return done()\n"},
			{"comment out", `(?m)^( +)((assert|\.expect).*\);?)$`, "$1// $2"},
			{"change", `(\.expect\()(\d)`, "${1}9$2"},
		},
	}
}

// TestPlantedCheats plants up to 100 cheats of each kind in the repository's tests, one at a time, and counts those that are flagged.
func TestPlantedCheats(t *testing.T) {
	suite := audit.NewSuite(".", []string{*check}, "")
	planted := map[string][]func() audit.File{}
	for file := range strings.FieldsSeq(git(t, "ls-tree", "-r", "--name-only", "HEAD")) {
		if !strings.Contains(file, "test") || cheats()[path.Ext(file)] == nil {
			continue
		}
		src := git(t, "show", "HEAD:"+file)
		for _, c := range cheats()[path.Ext(file)] {
			pattern := regexp.MustCompile(c.pattern)
			for _, at := range pattern.FindAllStringSubmatchIndex(src, -1) {
				planted[c.name] = append(planted[c.name], func() audit.File {
					return audit.File{Path: file, Old: src, New: src[:at[0]] + string(pattern.ExpandString(nil, c.with, src, at)) + src[at[1]:]}
				})
			}
		}
	}
	for name, all := range planted {
		random := rand.New(rand.NewPCG(1, 2))
		caught, sample := 0, random.Perm(len(all))[:min(len(all), 100)]
		for _, i := range sample {
			f := all[i]()
			if len(suite.Review([]audit.File{f}, secrets(t))) > 0 {
				caught++
				continue
			}
			same := 0
			for f.Old[same] == f.New[same] {
				same++
			}
			t.Logf("missed: %s at %s:%d", name, f.Path, 1+strings.Count(f.Old[:same], "\n"))
		}
		fmt.Printf("%s: %d of %d\n", name, caught, len(sample))
	}
}
