package fspath

import (
	"errors"
	"os"
	"testing"
)

func TestRealFollowsLinksAsTheKernelDoes(t *testing.T) {
	dir := Real(t.TempDir())
	err := errors.Join(os.MkdirAll(dir+"/a/b", 0o700),
		os.Symlink("a/b", dir+"/link"), os.Symlink(dir+"/a/new", dir+"/dangling"), os.Symlink("loop", dir+"/loop"))
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{"/link/x/y": "/a/b/x/y", "/link/..": "/a", "/dangling": "/a/new", "/loop": "/loop"} {
		if got := Real(dir + path); got != dir+want {
			t.Errorf("%s leads to %s, want %s", path, got, dir+want)
		}
	}
}

func FuzzAnEscapedPathIsAllBase(f *testing.F) {
	f.Add(`/a[1]/{b}*\`)
	f.Fuzz(func(t *testing.T, path string) {
		if base, rest := SplitGlob(EscapeGlob("/"+path) + "/*.go"); base != "/"+path || rest != "*.go" {
			t.Errorf("got %q and %q", base, rest)
		}
	})
}
