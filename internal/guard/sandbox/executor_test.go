package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"reeve/internal/platform/fspath"
)

func TestACopyCanBringAboutOnlyWhatACommandCould(t *testing.T) {
	checkout := fspath.Real(t.TempDir())
	if err := os.Mkdir(filepath.Join(checkout, ".git"), 0o700); err != nil {
		t.Fatal(err)
	}
	admits := Bounds{Checkout: checkout, Hide: []string{checkout + "/.env"}, Protect: []string{checkout + "/db/migrations/**"}}.Admits()
	for mode, paths := range map[fs.FileMode]map[string]bool{
		0:              {"main.go": true, ".git/index": true, ".git/config": false, ".git/hooks/pre-commit": false, ".env": false, "pkg/.claude/a": false, "db/migrations/1": false},
		fs.ModeDir:     {".github": true, "db": true, ".reeve": false},
		fs.ModeSymlink: {"link": true, ".git": false, ".git/info": false, ".github": false, "pkg/.github": false, "db": false},
	} {
		for path, want := range paths {
			if admits(filepath.Join(checkout, path), mode) != want {
				t.Errorf("%s as %v: want %v", path, mode, want)
			}
		}
	}
}
