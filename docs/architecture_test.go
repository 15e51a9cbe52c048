package docs_test

import (
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
)

func TestTheMapOfTheCodeNamesEveryPackageOnItsFloor(t *testing.T) {
	page, err := os.ReadFile("architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "## Floors")
	table, _, _ = strings.Cut(table, "\n## ")
	floors, floor := map[string]string{}, ""
	for row := range strings.Lines(table) {
		if first := regexp.MustCompile("^\\| `(\\w+)`").FindStringSubmatch(row); first != nil {
			floor = first[1]
		}
		floors[floor] += strings.ReplaceAll(row, "/", "`")
	}
	sources, _ := doublestar.Glob(os.DirFS("../internal"), "**/*.go")
	missing := map[string]bool{}
	for _, source := range sources {
		floor, _, _ := strings.Cut(source, "/")
		if dir := path.Dir(source); !strings.Contains(dir, "testdata") && !strings.Contains(floors[floor], "`"+path.Base(dir)+"`") {
			missing[dir] = true
		}
	}
	if len(sources) == 0 || len(missing) > 0 {
		t.Errorf("of %d files, the table lacks those in %v", len(sources), missing)
	}
}
