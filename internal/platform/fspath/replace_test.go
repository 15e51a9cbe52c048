package fspath

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
)

func TestAFailedReplaceLeavesTheOldFileAndNothingElse(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "file")
	if err := Replace(path, 0o640, strings.NewReader("old")); err != nil {
		t.Fatal(err)
	}
	broken := errors.New("broken")
	if err := Replace(path, 0o600, io.MultiReader(strings.NewReader("half"), iotest.ErrReader(broken))); !errors.Is(err, broken) {
		t.Fatalf("got %v", err)
	}
	content, _ := os.ReadFile(path)
	info, _ := os.Stat(path)
	if beside, _ := os.ReadDir(filepath.Dir(path)); string(content) != "old" || info.Mode() != 0o640 || len(beside) != 1 {
		t.Errorf("it has %q with mode %v, among %v", content, info.Mode(), beside)
	}
}
