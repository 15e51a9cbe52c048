package rewind

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"reeve/internal/platform/fspath"
	"reeve/internal/work/checkout"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestMergeKeepsBothSidesOrNamesTheLine(t *testing.T) {
	for _, c := range []struct {
		base, ours, theirs, want string
		conflict                 int
	}{
		{"a\nb\nc\n", "A\nb\nc\n", "a\nB\nc\n", "A\nB\nc\n", 0},
		{"a\r\nb\r\n", "a\r\nb\r\nc", "A\r\nb\r\n", "A\r\nb\r\nc", 0},
		{"a\nb\nc\n", "a\nX\nc\n", "a\nX\nc\nd\n", "a\nX\nc\nd\n", 0},
		{"a\nb\nc\n", "a\nX\nc\n", "a\nY\nc\n", "", 2},
		{"a\nc\n", "a\nX\nc\n", "a\nY\nc\n", "", 2},
		{"a\nb\n", "a\nb\nX\n", "a\nB", "", 3},
	} {
		if got, line := merge(c.base, c.ours, c.theirs); got != c.want || line != c.conflict {
			t.Errorf("merge(%q, %q, %q) = %q, %d", c.base, c.ours, c.theirs, got, line)
		}
	}
}

func FuzzMergeAndBlame(f *testing.F) {
	f.Add("a\nb\n\n\nc", "a\n\nb\nc\n", "x\n\n\nc")
	f.Fuzz(func(t *testing.T, first, second, third string) {
		if got, line := merge(first, first, second); got != second || line != 0 {
			t.Fatalf("with one side alone: %q, %d", got, line)
		}
		merge(first, second, third)
		b := newBlame(first)
		b.follow(second, Who{By: Person})
		b.follow(third, Who{Agent, 1})
		lines := linesOf(third)
		for _, k := range slices.Backward(b.hunks(first, third)) {
			lines = slices.Replace(lines, k.now[0], k.now[1], linesOf(first)[k.old[0]:k.old[1]]...)
		}
		if got := strings.Join(lines, ""); got != first {
			t.Fatalf("less all its hunks it is %q", got)
		}
	})
}

func FuzzListing(f *testing.F) {
	f.Add("644 ab a name\x00")
	f.Fuzz(func(t *testing.T, data string) {
		l, _ := parseListing(data)
		for name, v := range l {
			if again, err := parseListing(string(appendEntry(nil, name, v))); err != nil || again[name] != v {
				t.Fatalf("%q %v comes back as %v, %v", name, v, again, err)
			}
		}
	})
}

func TestAHugeFolderIsNotCopied(t *testing.T) {
	dir, data := t.TempDir(), t.TempDir()
	for i := range folderLimits.bytes/maxFile + 1 {
		path := filepath.Join(dir, fmt.Sprint(i))
		must(t, os.WriteFile(path, nil, 0o600))
		must(t, os.Truncate(path, maxFile))
	}
	if _, err := Open(data, "s", checkout.InPlace(dir)).Snapshot(t.Context()); err == nil || !strings.Contains(err.Error(), "more than") {
		t.Errorf("got %v", err)
	}
	if stored, _ := filepath.Glob(filepath.Join(data, Dir, objectsDir, "*")); len(stored) > 0 {
		t.Errorf("it stored %v", stored)
	}
}

func TestASweepKeepsWhatAnotherSessionHolds(t *testing.T) {
	dir, data := t.TempDir(), t.TempDir()
	snapshot := func(sessionID, name string) string {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o600))
		f := Open(data, sessionID, checkout.InPlace(dir))
		tree, err := f.Snapshot(t.Context())
		must(t, err)
		must(t, f.Close())
		return tree
	}
	kept, gone := snapshot("stays", "shared"), snapshot("goes", "own")
	must(t, Forget(data, "goes"))
	must(t, Sweep(data))
	for id, want := range map[string]bool{kept: true, idOf([]byte("shared")): true, gone: false, idOf([]byte("own")): false} {
		if _, err := objectsIn(data).get(id); (err == nil) != want {
			t.Errorf("%s: %v", id, err)
		}
	}
}

func TestATasksOtherRepositoriesAreInItsSnapshots(t *testing.T) {
	top := t.TempDir()
	must(t, os.Mkdir(top+"/one", 0o700))
	must(t, os.MkdirAll(top+"/two/sub", 0o700))
	must(t, os.WriteFile(top+"/two/sub/file", []byte("there"), 0o600))
	f := Open(t.TempDir(), "s", checkout.Plan{Root: top + "/one", Also: []checkout.Plan{{Root: top + "/two"}}})
	tree, err := f.Snapshot(t.Context())
	must(t, err)
	if v, err := f.find(tree, "../two/sub/file", map[string]listing{}); err != nil || v.ID != idOf([]byte("there")) {
		t.Errorf("got %v, %v", v, err)
	}
}

func TestApplyStopsAtAFileThatHasJustChanged(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/file", []byte("the person's"), 0o600))
	p := (&History{Files: Open(t.TempDir(), "s", checkout.InPlace(dir))}).newPlan()
	p.set("file", version{0o600, idOf([]byte("the agent's"))}, version{0o600, p.add("the first")})
	err := p.Apply()
	if got, _ := os.ReadFile(dir + "/file"); err == nil || string(got) != "the person's" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestASnapshotOfSomePathsLooksAtNoOthers(t *testing.T) {
	top := fspath.Real(t.TempDir())
	put := func(content string, paths ...string) {
		for _, path := range paths {
			must(t, os.MkdirAll(filepath.Dir(top+path), 0o700))
			must(t, os.WriteFile(top+path, []byte(content), 0o600))
		}
	}
	put("old", "/one/sub/Edited", "/one/sub/other", "/one/far/other", "/one/deleted", "/two/edited", "/two/other")
	f := Open(t.TempDir(), "s", checkout.Plan{Root: top + "/one", Also: []checkout.Plan{{Root: top + "/two"}}})
	last := ""
	changes := func(only ...string) string {
		tree, err := f.Snapshot(t.Context(), only...)
		must(t, err)
		var paths []string
		must(t, f.compare(last, tree, "", func(path string, _, _ version) { paths = append(paths, path) }))
		last = tree
		slices.Sort(paths)
		return strings.Join(paths, " ")
	}
	changes()
	put("newer", "/one/sub/Edited", "/one/sub/other", "/one/sub/added", "/one/far/other", "/one/new/made", "/two/edited", "/two/other")
	must(t, os.Remove(top+"/one/deleted"))
	if got := changes(top+"/one/sub/Edited", top+"/one/new/made", top+"/one/deleted", top+"/two/edited"); got != "../two/edited deleted new new/made sub/Edited" {
		t.Errorf("it saw %s", got)
	}
	if got := changes(); got != "../two/other far/other sub/added sub/other" {
		t.Errorf("the next whole one saw %s", got)
	}
	must(t, os.Link(top+"/one/far/other", top+"/one/twin"))
	for path, want := range map[string]bool{"/one/sub/other": true, "/one/not/yet": true, "/one/twin": false, "/one/sub": false, "/outside": false} {
		if f.standsAlone(top+path) != want {
			t.Errorf("%s stands alone: %v", path, !want)
		}
	}
}
