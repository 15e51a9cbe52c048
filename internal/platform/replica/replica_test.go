package replica

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"reeve/internal/platform/mux"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func in(t *testing.T, tree *Tree, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = tree.Dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// pass returns the outcome, and how many bytes it took.
func pass(t *testing.T, from, to *Tree) (Outcome, int) {
	t.Helper()
	var wire bytes.Buffer
	must(t, from.Send(&wire))
	size := wire.Len()
	o, err := to.Take(&wire)
	must(t, err)
	return o, size
}

// pair returns an original that admits nothing named guarded, and its copy.
func pair(t *testing.T, script string) (original, copied *Tree) {
	original, copied = &Tree{Dir: t.TempDir()}, &Tree{Dir: t.TempDir(), Copy: true}
	original.Admits = func(path string, _ fs.FileMode) bool { return !strings.Contains(path, "/guarded") }
	in(t, original, script)
	pass(t, original, copied)
	return original, copied
}

func contents(t *testing.T, dir string) string {
	var all strings.Builder
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == dir {
			return err
		}
		info, err := entry.Info()
		content, _ := os.Readlink(path)
		if entry.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			content = string(data)
		}
		all.WriteString(path[len(dir):] + " " + plain(info.Mode()).String() + " " + content + "\n")
		return err
	}))
	return all.String()
}

func wantSame(t *testing.T, a, b *Tree) {
	t.Helper()
	if here, there := contents(t, a.Dir), contents(t, b.Dir); here != there {
		t.Errorf("one has:\n%s\nand the other:\n%s", here, there)
	}
}

func TestEveryKindOfChangeGoesBothWays(t *testing.T) {
	for _, back := range []bool{false, true} {
		from, to := pair(t, "mkdir -p a/b empty; echo 1 >a/b/c; echo 1 >file; echo 1 >same; ln -s file link")
		if back {
			from, to = to, from
		}
		for _, script := range []string{
			"echo 2 >same", "echo 3 >same", "chmod +x same", "rm -r a; echo 1 >a", "rm file; mkdir file; echo 1 >file/in", "rm link; ln -s /nowhere link",
			"mv file moved; rmdir empty", "rm -r moved; ln -s . moved", "head -c 300000 /dev/urandom >'a b\nc'",
		} {
			in(t, from, script)
			pass(t, from, to)
			wantSame(t, from, to)
			if _, size := pass(t, to, from); size > len("0000{}") {
				t.Errorf("after %s, %d bytes came back", script, size)
			}
		}
	}
}

func TestAChangeHereIsNeverLostToOneThere(t *testing.T) {
	original, copied := pair(t, "mkdir dir; echo 1 >both; echo 1 >edited; echo 1 >dir/old")
	in(t, original, "echo ours >both; echo ours >edited; echo ours >dir/new")
	in(t, copied, "echo theirs >both; rm -r edited dir")
	o, _ := pass(t, copied, original)
	if got := in(t, original, "cat both edited dir/* both"+ConflictSuffix+"*"); got != "ours\nours\nours\ntheirs\n" || len(o.Conflicts) != 1 {
		t.Errorf("got %q, and %+v", got, o)
	}
	pass(t, original, copied)
	wantSame(t, original, copied)
}

func TestWhatIsNotAdmittedIsPutBack(t *testing.T) {
	original, copied := pair(t, "mkdir guarded; echo 1 >guarded/a; echo 1 >guarded/b")
	before := contents(t, original.Dir)
	in(t, copied, "echo 2 >guarded/a; rm guarded/b; mkdir guarded/c; echo 2 >guarded/c/d; echo 2 >GUARDED-too")
	if o, _ := pass(t, copied, original); len(o.Refused) != 4 || contents(t, original.Dir) != before {
		t.Errorf("%+v\n%s", o, contents(t, original.Dir))
	}
	pass(t, original, copied)
	wantSame(t, original, copied)
}

func TestWhatIsNotShownStaysHere(t *testing.T) {
	original, copied := pair(t, "echo 1 >key")
	original.Shows = func(path string) bool { return filepath.Base(path) != "key" }
	pass(t, original, copied)
	pass(t, copied, original)
	if here, there := in(t, original, "ls"), in(t, copied, "ls"); here != "key\n" || there != "" {
		t.Errorf("here %q, and there %q", here, there)
	}
}

func TestAnEarlierCopyIsSentOnlyWhatDiffers(t *testing.T) {
	original, copied := pair(t, "head -c 100000 /dev/urandom >large; echo 1 >small")
	in(t, copied, "echo 2 >small; mkdir stale; echo 1 >stale/file; mkfifo pipe; chmod 0 stale")
	original, copied = &Tree{Dir: original.Dir}, &Tree{Dir: copied.Dir, Copy: true, KnownOnly: true}
	var list bytes.Buffer
	must(t, copied.List(&list))
	must(t, original.Learn(&list))
	if _, size := pass(t, original, copied); size > 1000 {
		t.Errorf("it took %d bytes", size)
	}
	wantSame(t, original, copied)
	in(t, copied, "echo 3 >small; echo 1 >built")
	if pass(t, copied, original); in(t, original, "ls; cat small") != "large\nsmall\n3\n" {
		t.Error(contents(t, original.Dir))
	}
}

// The copy makes a link, and then writes and removes whatever it likes.
func FuzzTheOtherSideReachesNothingGuardedOrOutside(f *testing.F) {
	for _, seed := range [][3]string{
		{"l", "guarded", "l/a"}, {"l", "..", "l/outside"}, {"l", ".", "l/guarded/a"}, {"l", "x", "../outside"}, {"l", "x", "/outside"},
		{"l", "guarded/a", "l"}, {"l", "x", "x/../guarded/a"}, {"guarded", "x", "guarded/a"}, {"l", "../outside", "l"}, {"", "x", "l"},
	} {
		f.Add(seed[0], seed[1], seed[2])
	}
	f.Fuzz(func(t *testing.T, link, target, name string) {
		top := t.TempDir()
		tree := &Tree{Dir: filepath.Join(top, "tree"), Admits: func(path string, _ fs.FileMode) bool { return !strings.Contains(path, "/guarded") }}
		must(t, os.MkdirAll(filepath.Join(tree.Dir, "guarded"), 0o700))
		kept := []string{filepath.Join(top, "outside"), filepath.Join(tree.Dir, "guarded/a")}
		for _, path := range kept {
			must(t, os.WriteFile(path, []byte("kept"), 0o600))
		}
		var wire bytes.Buffer
		must(t, tree.Send(&wire))
		wire.Reset()
		must(t, mux.Send(&wire, change{Path: []byte(link), Mode: fs.ModeSymlink, Target: []byte(target)}))
		must(t, mux.Send(&wire, change{Path: []byte(name), Mode: 0o600}))
		must(t, sendPieces(&wire, strings.NewReader("written"), make([]byte, 64)))
		must(t, mux.Send(&wire, change{Path: []byte(name), Gone: true}))
		// A change with no path is the mark of the end.
		if _, err := tree.Take(&wire); err == nil && link != "" && name != "" {
			t.Error("an exchange that was cut short passes for whole")
		}
		for _, path := range kept {
			content, _ := os.ReadFile(path)
			if beside, _ := filepath.Glob(path + "?*"); string(content) != "kept" || len(beside) > 0 {
				t.Errorf("%s has %q, beside %q", path, content, beside)
			}
		}
	})
}

func TestAFilePastItsLimitInNumberEndsTheCopy(t *testing.T) {
	original, copied := pair(t, "true")
	for i := range MaxEntries {
		original.known[strconv.Itoa(i)] = state{}
	}
	in(t, copied, "touch more")
	var wire bytes.Buffer
	must(t, copied.Send(&wire))
	if _, err := original.Take(&wire); !strings.Contains(fmt.Sprint(err), "limit of 1000000 files") {
		t.Error(err)
	}
}

// Ones is an endless run of the largest pieces. It fills only what is read as a header.
type ones struct{}

func (ones) Read(p []byte) (int, error) {
	copy(p, "\xff\xff\xff\xff")
	return len(p), nil
}

func TestContentPastItsLimitEndsTheCopy(t *testing.T) {
	original, _ := pair(t, "true")
	var wire bytes.Buffer
	// What is not admitted is read like the rest, and takes no room on the disk.
	must(t, mux.Send(&wire, change{Path: []byte("guarded"), Mode: 0o600}))
	if _, err := original.Take(io.MultiReader(&wire, ones{})); !strings.Contains(fmt.Sprint(err), "limit of 16 GiB") {
		t.Error(err)
	}
}

func TestAnOriginalPastItsLimitSendsNothing(t *testing.T) {
	original, _ := pair(t, "true")
	in(t, original, "touch a b")
	must(t, os.Truncate(original.Dir+"/a", 9<<30))
	must(t, os.Truncate(original.Dir+"/b", 9<<30))
	closed, to := io.Pipe()
	must(t, closed.Close())
	if err := original.Send(to); !strings.Contains(fmt.Sprint(err), "limit of 16 GiB") {
		t.Error(err)
	}
}
