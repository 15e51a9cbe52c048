package tool

import (
	"strings"
	"testing"

	"reeve/internal/guard/secret"
)

const (
	vaulted = "kV9-known-Zq81-value"
	shaped  = "ghp_" + "Ab3dEf6hIj9lMn2pQr5tUv8xYz1bCd4fGh7j"
)

func newMaskedBench(t *testing.T, files map[string]string) bench {
	b := newBench(t, files)
	var err error
	b.masker, err = secret.NewMasker(t.TempDir(), []string{vaulted})
	must(t, err)
	return b
}

func wantNoSecret(t *testing.T, shown string) {
	t.Helper()
	shown = strings.ReplaceAll(shown, "␀", "")
	for _, part := range []string{vaulted[:6], vaulted[14:], shaped[:8], shaped[32:], "hunter22"} {
		if strings.Contains(shown, part) {
			t.Errorf("%q shows in %.300q", part, shown)
		}
	}
}

func TestSecretsAreMaskedBeforeTextIsCut(t *testing.T) {
	keyLine := strings.Repeat(shaped[4:], 2)
	b := newMaskedBench(t, map[string]string{
		"long":  strings.Repeat(" ", maxLineBytes-12) + shaped + "\nneedle" + strings.Repeat(" ", 182) + shaped + strings.Repeat(" ", 400),
		"key":   "-----BEGIN PRIVATE" + " KEY-----\n" + keyLine + "\n" + keyLine + "\n",
		"near":  "setting" + strings.Repeat(" ", 480) + shaped + "\n",
		"large": shaped + "\n" + strings.Repeat("\n", maxFile),
		"wide":  "\xff\xfe" + strings.Join(strings.Split(vaulted, ""), "\x00") + "\x00",
	})
	for _, r := range []Result{
		b.ok("read", args{"path": "long"}, "REEVE"), b.ok("read", args{"path": "key", "offset": 3}, "3\tREEVE"),
		b.ok("read", args{"path": "large", "limit": 1}, "REEVE"), b.ok("read", args{"path": "wide"}, "REEVE"),
		b.ok("grep", args{"pattern": "needle", "path": "long"}, "REEVE"), b.ok("grep", args{"pattern": ".", "path": "wide"}, "REEVE"),
		b.fails("edit", args{"path": "near", "old_string": "settings", "new_string": "x"}, "REEVE"),
	} {
		wantNoSecret(t, r.Text)
	}
}

func TestGuessesAtASecretNeverMatch(t *testing.T) {
	b := newMaskedBench(t, map[string]string{"a": "KEY=" + vaulted})
	b.ok("grep", args{"pattern": "KEY=kV"}, "No matches")
	b.ok("grep", args{"pattern": b.masker.Mask(vaulted)}, "a:1:")
	b.fails("edit", args{"path": "a", "old_string": "KEY=kV", "new_string": "x"}, "is not in")
}

func TestChangesKeepTheSecretsBytes(t *testing.T) {
	const before = "A=" + vaulted + "\r\nB=" + shaped + " # old\r\nC=db://u:hunter22@h\r\n"
	b := newMaskedBench(t, nil)
	a, shown := b.masker.Mask(vaulted), b.masker.Mask(strings.ReplaceAll(before, "\r", ""))
	for _, c := range []struct {
		tool     string
		args     args
		from, to string
	}{
		{"edit", args{"old_string": "# old", "new_string": "# new"}, "# old", "# new"},
		{"edit", args{"old_string": "A=" + a, "new_string": "Z='" + a + "'"}, "A=" + vaulted, "Z='" + vaulted + "'"},
		{"edit", args{"old_string": a, "new_string": "none"}, vaulted, "none"},
		{"edit", args{"old_string": "=", "new_string": " = ", "replace_all": true}, "=", " = "},
		{"edit", args{"old_string": "db://u:", "new_string": ""}, "db://u:", ""},
		{"write", args{"content": shown + "D=1\n"}, "@h\r\n", "@h\r\nD=1\r\n"},
		{"write", args{"content": shown[:len(shown)-1] + "\r\n"}, "\r\nB=" + shaped + " # old\r", "\nB=" + shaped + " # old"},
	} {
		b.put("env", before)
		b.ok("read", args{"path": "env"})
		c.args["path"] = "env"
		wantNoSecret(t, b.prepare(c.tool, c.args).Action.Diff)
		b.ok(c.tool, c.args)
		b.wantFile("env", strings.ReplaceAll(before, c.from, c.to))
		wantNoSecret(t, b.ok("read", args{"path": "env"}).Text)
	}
}

func TestPlaceholdersAreNeitherMovedNorCut(t *testing.T) {
	b := newMaskedBench(t, map[string]string{"env": "A=" + vaulted, "other": "x"})
	a := b.masker.Mask(vaulted)
	b.fails("write", args{"path": "new", "content": a}, "does not hold")
	b.fails("edit", args{"path": "other", "old_string": "x", "new_string": a}, "does not hold")
	b.fails("edit", args{"path": "env", "old_string": "SECRET", "new_string": "TOKEN", "replace_all": true}, "part of")
	b.wantFile("env", "A="+vaulted)
	b.put("notes", "see "+a)
	b.ok("write", args{"path": "notes", "content": "See " + a})
	b.wantFile("notes", "See "+a)
}

func TestHiddenPathsAreSkippedAndCounted(t *testing.T) {
	b := newBench(t, map[string]string{"open.txt": "word", "private.txt": "word", "private/a.txt": "word"})
	b.hidden = func(path string) bool { return strings.HasPrefix(path, b.path("private")) }
	for _, r := range []Result{
		b.ok("grep", args{"pattern": "word"}, "open.txt", "Skipped 2 paths"),
		b.ok("glob", args{"pattern": "**/*.txt"}, "open.txt", "Skipped 2 paths"),
		b.ok("read", args{"path": "."}, "open.txt", "Skipped 2 paths"),
		b.fails("read", args{"path": "privat.txt"}, "does not exist"),
	} {
		if strings.Contains(r.Text, "private") {
			t.Errorf("a hidden name shows in %q", r.Text)
		}
	}
	b.ok("grep", args{"pattern": "word", "path": "private.txt"}, "private.txt:1:word")
}
