package review

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func sectionsOf(patch string, limit int) (all []*section, err error) {
	err = parse(strings.NewReader(patch), limit, func(s *section) error {
		all = append(all, s)
		return nil
	})
	return all, err
}

func FuzzParse(f *testing.F) {
	f.Add("diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1,2 +1 @@ func\n-x\n y\n\\ No newline at end of file\n", 1000)
	f.Add("diff --git \"a/\\303\\274\" \"b/\\303\\274\"\nGIT binary patch\nliteral 0\n\ndiff --git a/b c b/b c\n@@ -0,0 +1 @@\n+x\n", 20)
	f.Add("diff --git \n@@ -\n\\", 0)
	f.Fuzz(func(t *testing.T, patch string, limit int) {
		sections, err := sectionsOf(patch, limit)
		if err != nil {
			return
		}
		for _, s := range sections {
			var written, again strings.Builder
			s.mask(strings.ToUpper)
			follow(s.hunks, 2)
			_ = s.write(&written)
			read, err := sectionsOf(written.String(), 1<<30)
			if err != nil || len(read) != 1 {
				t.Fatalf("%q reads as %d sections: %v", written.String(), len(read), err)
			}
			if _ = read[0].write(&again); again.String() != written.String() {
				t.Fatalf("%q became %q", written.String(), again.String())
			}
		}
	})
}

func TestALineIsFollowedToItselfOrNowhere(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		var before, after []string
		for i := range rapid.IntRange(1, 40).Draw(t, "lines") {
			before = append(before, fmt.Sprint("line ", i))
			switch rapid.IntRange(0, 9).Draw(t, "edit") {
			case 7:
			case 8:
				after = append(after, fmt.Sprint("new ", i), before[i])
			case 9:
				after = slices.Insert(after, 0, "\t"+before[i])
			default:
				after = append(after, before[i])
			}
		}
		for side, lines := range map[string][]string{"a": before, "b": after} {
			if err := os.MkdirAll(filepath.Join(dir, side), 0o700); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(filepath.Join(dir, side, "f"), []byte(strings.Join(append(lines, ""), "\n")), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		cmd := exec.Command("git", "diff", "--no-index", "--no-prefix", "--no-color", "--no-ext-diff", "a/f", "b/f")
		cmd.Dir = dir
		patch, _ := cmd.Output() // It exits 1 if they differ.
		sections, err := sectionsOf(string(patch), 1<<20)
		if err != nil {
			t.Fatal(err)
		}
		for i, words := range before {
			want := slices.IndexFunc(after, func(l string) bool { return strings.TrimSpace(l) == words }) + 1
			if got, ok := follow(append(sections, &section{})[0].hunks, i+1); ok != (want > 0) || ok && got != want {
				t.Fatalf("line %d is followed to %d (%v), want %d, in:\n%s", i+1, got, ok, want, patch)
			}
		}
	})
}

func TestASecretOverSeveralLinesIsMaskedOnBothSides(t *testing.T) {
	sections, err := sectionsOf("diff --git a/a b/a\n@@ -1,2 +1,2 @@\n top\n-old\n+secret\n", 1000)
	var b strings.Builder
	if err != nil || !sections[0].mask(strings.NewReplacer("top\nsecret", "X\nX").Replace) || sections[0].write(&b) != nil ||
		!strings.HasSuffix(b.String(), "@@\n X\n-old\n+X\n") {
		t.Errorf("%v: %q", err, b.String())
	}
}
