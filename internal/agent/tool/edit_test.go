package tool

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"reeve/internal/guard/rules"
	"reeve/internal/platform/fspath"
)

func replacing(path, from, to string) args {
	return args{"path": path, "old_string": from, "new_string": to}
}

func TestEditChangesOnlyTheBytesAskedFor(t *testing.T) {
	for _, c := range []struct{ name, before, from, to, after string }{
		{"CRLF", "a\r\nb\r\nc\r\n", "a\nb", "a\nx\ny", "a\r\nx\r\ny\r\nc\r\n"},
		{"CRLF sent as CRLF", "a\r\nb\r\n", "a\r\nb", "x\r\ny", "x\r\ny\r\n"},
		{"CRLF with a new first line", "a\r\n", "a", "z\na", "z\r\na\r\n"},
		{"mixed ends", "a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nb\nC\nd", "A\r\nb\nC\r\nd\n"},
		{"lone CR", "a\rb\n", "a␍b", "a␍c", "a\rc\n"},
		{"BOM", "\ufeffa\n", "a", "b", "\ufeffb\n"},
		{"no final newline", "a\n\tb", "b", "c", "a\n\tc"},
		{"Latin-1", "caf\xe9 1\n", "café 1", "café à 2", "caf\xe9 \xe0 2\n"},
		{"stray bytes", "é \xff\x81 1\n", "ÿ\ufffd 1", "ÿ\ufffd é", "é \xff\x81 é\n"},
		{"escapes", "\x1b[1m a\n", "␛[1m a", "␛[1m b", "\x1b[1m b\n"},
		{"UTF-16", "\xff\xfea\x00\r\x00\n\x00", "a", "b\né", "\xff\xfeb\x00\r\x00\n\x00\xe9\x00\r\x00\n\x00"},
		{"dollars and backslashes", "a\n", "a", `$1\n`, "$1\\n\n"},
		{"deletion", "a\r\nb\r\n", "a\n", "", "b\r\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := newBench(t, map[string]string{"f": c.before})
			b.ok("edit", replacing("f", c.from, c.to))
			b.wantFile("f", c.after)
		})
	}
}

func TestWriteKeepsTheFilesEncodingAndLineEnds(t *testing.T) {
	for _, c := range []struct{ name, before, content, after string }{
		{"BOM and CRLF", "\ufeffa\r\n", "x\ny\n", "\ufeffx\r\ny\r\n"},
		{"BOM sent again", "\ufeffa\r\n", "\ufeffx\r\n", "\ufeffx\r\n"},
		{"mixed ends", "a\r\nb\nc\r\n", "a\nb\nC\n", "a\r\nb\nC\r\n"},
		{"CRLF on purpose", "a\n", "a\r\n", "a\r\n"},
		{"Latin-1", "caf\xe9\n", "café\nà\n", "caf\xe9\n\xe0\n"},
		{"beyond Latin-1", "caf\xe9\n", "café 世\n", "café 世\n"},
		{"UTF-16", "\xfe\xff\x00a", "b", "\xfe\xff\x00b"},
		{"binary", "\x00\x00\r\n", "a\n", "a\n"},
		{"emptied", "a\n", "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := newBench(t, map[string]string{"f": c.before})
			call := b.prepare("write", args{"path": "f", "content": c.content})
			if string(call.Replaces) != c.before || call.Action.Diff == "" {
				t.Errorf("Replaces is %q, and the diff is %q", call.Replaces, call.Action.Diff)
			}
			b.check(call.Run(t.Context()), false)
			b.wantFile("f", c.after)
		})
	}
}

func TestDocumentReadsBackAsWhatWasWritten(t *testing.T) {
	pieces := func(from ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOf(rapid.SampledFrom(from)), func(s []string) string { return strings.Join(s, "") })
	}
	rapid.Check(t, func(t *rapid.T) {
		d := newDocument([]byte(pieces("a", "b", "\n", "\r\n", "\x1b", "世", "\xe9 ", "\x81").Draw(t, "file")))
		if same := d.apply(differences(d.text, d.text)); string(same) != string(d.raw) {
			t.Fatalf("no change gave %q", same)
		}
		want := pieces("a", "b", "c", "\n", "␛", "世", "é").Draw(t, "content")
		if got := newDocument(d.apply(differences(d.text, want))).text; got != want {
			t.Fatalf("it reads back as %q", got)
		}
		if got, err := udiff.Apply(d.text, changedLines(d.text, want)); err != nil || got != want {
			t.Fatalf("the diff gives %q (%v)", got, err)
		}
	})
}

func FuzzDocumentTextCoversEveryByte(f *testing.F) {
	for _, seed := range []string{"", "\r", "\xff\xfe\x00\xd8a", "\xfe\xff\xd8\x3d\xde\x00\x00\r\x00\n", "\ufeffa\r\n\xc3"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		d := newDocument(raw)
		if got := d.apply([]udiff.Edit{{Start: 0, End: len(d.text)}}); string(got) != string(raw[:d.start]) {
			t.Errorf("deleting all the text leaves %q", got)
		}
	})
}

func TestPreparedChangeShowsItsDiffAndWaits(t *testing.T) {
	b := newBench(t, map[string]string{"d/f": "a\r\nb\r\n"})
	want := rules.Action{Kind: rules.Edit, Path: b.path("d/f"), Diff: "--- a/d/f\n+++ b/d/f\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n"}
	if got := b.prepare("edit", replacing("d/f", "b", "c")).Action; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	b.wantFile("d/f", "a\r\nb\r\n")
	call := b.prepare("write", args{"path": "new/deep/f", "content": "x\n"})
	if fspath.Exists(b.path("new")) || call.Replaces != nil || call.Action.Diff != "--- /dev/null\n+++ b/new/deep/f\n@@ -0,0 +1 @@\n+x\n" {
		t.Errorf("got %+v, or the folder was made early", call)
	}
	b.check(call.Run(t.Context()), false, "Created new/deep/f (+1 -0)")
	b.wantFile("new/deep/f", "x\n")
}

func TestManyChangesGiveAnExactDiff(t *testing.T) {
	var content strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&content, "func f%d() {\r\n\told()\n}\n", i)
	}
	b := newBench(t, map[string]string{"f": content.String()})
	b.ok("edit", args{"path": "f", "old_string": "old", "new_string": "new", "replace_all": true}, "line 2 and 999 more places (+1000 -1000)")
	b.ok("write", args{"path": "f", "content": strings.ReplaceAll(content.String(), "\r", "")}, "+1000 -1000")
	b.wantFile("f", content.String())
}

func TestEditThatCannotApplyIsARead(t *testing.T) {
	const content = "package p\n\nfunc secret(a int) int {\n\treturn a + 1\n}\n\nvar x = aaa\nvar y = 1\n"
	b := newBench(t, map[string]string{"parser.go": content})
	for want, a := range map[string]args{
		"white space from these lines; copy them exactly:\n3\tfunc": replacing("parser.go", "func secret(a int) int {\n    return a + 1", "z"),
		"numbers:\n3\tfunc secret(a int) int {\n4\t\treturn a + 1":  replacing("parser.go", "func secret(b int) int {\n\treturn b + 1", "z"),
		"replace_all.\n7\tvar x = aaa\n8\tvar y = 1":                replacing("parser.go", "var", "z"),
		"occurs 2 times":         replacing("parser.go", "aa", "z"),
		"Nothing in it is close": replacing("parser.go", "qqqqqqqq", "z"),
		"already at line 4":      replacing("parser.go", "return a + 2", "return a + 1"),
		"old_string is empty":    replacing("parser.go", "", "z"),
		"Did you mean parser.go": replacing("parsr.go", "a", "z"),
	} {
		if call := b.prepare("edit", a); call.Action.Kind != rules.Read || call.Action.Diff != "" {
			t.Errorf("%v is %+v", a, call.Action)
		}
		if r := b.fails("edit", a, want); r.State.Seen != nil {
			t.Errorf("%v counts as having read the file", a)
		}
	}
	b.wantFile("parser.go", content)
}

func TestFileThatChangedSinceItWasSeenIsRefused(t *testing.T) {
	b := newBench(t, map[string]string{"f": "a 1"})
	seen := b.ok("read", args{"path": "f"}).State
	b.put("f", "a 1") // Only its time changes.
	b.prepare("edit", replacing("f", "a", "b"))
	b.ok("write", args{"path": "f", "content": "a 1"}, "+0 -0")

	before, err := os.Stat(b.path("f"))
	must(t, err)
	b.put("f", "a 2") // Only its content changes.
	must(t, os.Chtimes(b.path("f"), before.ModTime(), before.ModTime()))
	resumed := bench{NewSet(Options{Box: b.box, Dir: b.dir}), t}
	resumed.Restore(seen)
	for _, b := range []bench{b, resumed} {
		b.fails("edit", replacing("f", "a", "b"), "read it again")
		b.fails("write", args{"path": "f", "content": "b"}, "read it again")
	}
	b.ok("read", args{"path": "f"})
	b.ok("edit", replacing("f", "a", "b"))
	b.ok("edit", replacing("f", "b", "c"))
	b.wantFile("f", "c 2")
}

func TestChangeWhileThePersonDecidesIsNotOverwritten(t *testing.T) {
	b := newBench(t, map[string]string{"old": "a"})
	for name, call := range map[string]Call{
		"old": b.prepare("edit", replacing("old", "a", "b")),
		"new": b.prepare("write", args{"path": "new", "content": "b"}),
	} {
		b.put(name, "theirs")
		b.check(call.Run(t.Context()), true, "read it again")
		b.wantFile(name, "theirs")
	}
}

func TestEditKeepsWhatTheFileIs(t *testing.T) {
	b := newBench(t, map[string]string{"script": "a", "linked": "a long one", "real": "a"})
	must(t, os.Chmod(b.path("script"), 0o751))
	if os.Geteuid() == 0 {
		must(t, os.Chown(b.path("script"), 1234, 5678))
	}
	hasAttributes := unix.Setxattr(b.path("script"), "user.note", []byte("kept"), 0) == nil
	must(t, os.Link(b.path("linked"), b.path("twin")))
	must(t, os.Symlink("real", b.path("link")))
	var before, after unix.Stat_t
	must(t, unix.Stat(b.path("script"), &before))

	b.ok("edit", replacing("script", "a", "b"))
	b.ok("edit", replacing("linked", "a long", "b"))
	b.ok("write", args{"path": "link", "content": "b"})

	must(t, unix.Stat(b.path("script"), &after))
	if after.Mode != before.Mode || after.Uid != before.Uid || after.Gid != before.Gid || after.Ino == before.Ino {
		t.Errorf("it was %+v; want the same on a new inode, got %+v", before, after)
	}
	if n, err := unix.Getxattr(b.path("script"), "user.note", make([]byte, 9)); hasAttributes && n != 4 {
		t.Errorf("the attribute is lost: %v", err)
	}
	b.wantFile("twin", "b one")
	b.wantFile("real", "b")
	b.exactly("glob", args{"pattern": "*"}, "link\nlinked\nreal\nscript\ntwin\n")
	if b.prepare("edit", replacing("twin", "b", "c")).Replaces == nil {
		t.Error("a file that is written in place is not saved first")
	}
}

func TestEditHonoursPermissions(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root may write anything")
	}
	b := newBench(t, map[string]string{"locked": "a", "d/f": "a"})
	must(t, os.Chmod(b.path("locked"), 0o444))
	must(t, os.Chmod(b.path("d"), 0o555))
	b.fails("edit", replacing("locked", "a", "b"), "permission denied")
	b.ok("edit", replacing("d/f", "a", "b"))
	must(t, os.Chmod(b.path("d"), 0o755))
	b.wantFile("locked", "a")
	b.wantFile("d/f", "b")
}

func TestWriteThatRunsOutOfRoomLosesNothing(t *testing.T) {
	const room = 4 << 20
	b := newBench(t, map[string]string{"plain": "kept", "linked": "kept"})
	must(t, os.Link(b.path("linked"), b.path("twin")))
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: room, Max: limit.Max}))
	defer func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)) }()
	for _, name := range []string{"plain", "linked", "new"} {
		b.fails("write", args{"path": name, "content": strings.Repeat("x", room+1)}, "too large")
	}
	b.wantFile("plain", "kept")
	b.wantFile("linked", "kept")
	b.exactly("glob", args{"pattern": "*"}, "linked\nplain\ntwin\n")
}

func TestActionNamesTheRealPath(t *testing.T) {
	b := newBench(t, map[string]string{"a/b/f": ""})
	t.Setenv("HOME", b.path("a"))
	must(t, os.Symlink("a/b", b.path("deep")))
	must(t, os.Symlink(b.path("a/unborn"), b.path("dangling")))
	must(t, os.Symlink("loop", b.path("loop")))
	for path, want := range map[string]string{
		"deep/f": "a/b/f", "deep/../x": "a/x", "deep/new/f": "a/b/new/f", "dangling": "a/unborn", "~/b/f": "a/b/f", "no/../deep/f": "a/b/f",
	} {
		if got := b.prepare("write", args{"path": path, "content": "x"}).Action.Path; got != b.path(want) {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
	b.rejects("read", args{"path": "loop"}, "loop of symbolic links")
}

func TestLinkSwappedInAfterTheCheckIsNotFollowed(t *testing.T) {
	for _, swapped := range []string{"d", "d/f"} {
		b := newBench(t, map[string]string{"d/f": "a", "other/d/f": "a"})
		calls := []Call{b.prepare("read", args{"path": "d/f"}), b.prepare("edit", replacing("d/f", "a", "b")), b.prepare("grep", args{"pattern": "a", "path": "d/f"})}
		if swapped == "d" {
			calls = append(calls, b.prepare("write", args{"path": "d/new", "content": ""}), b.prepare("glob", args{"pattern": "d/*"}), b.prepare("bash", args{"command": "rm f", "cwd": "d"}))
		}
		must(t, os.RemoveAll(b.path(swapped)))
		must(t, os.Symlink(b.path("other/"+swapped), b.path(swapped)))
		for _, call := range calls {
			b.check(call.Run(t.Context()), true, "symbolic link")
		}
		b.wantFile("other/d/f", "a")
	}
}
