package git

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// Git LFS is the one filter that a store runs, as its program is the person's own and
// no file in a work tree can name another. It is kept off the network: a file whose
// content the person has not fetched stays a pointer.
const lfsFilter = `[filter "lfs"]
	process = git-lfs filter-process
	required = true
[lfs]
	url = file:///dev/null
	skipDownloadErrors = true
[lfs "transfer"]
	maxRetries = 1
`

// lfs returns the settings by which a store shares the source's LFS objects, if it has any.
func (s Source) lfs() string {
	storage := filepath.Join(s.common, "lfs")
	if set := s.settings["lfs.storage"]; set != "" {
		storage = resolve(s.common, set)
	}
	if !s.IsRepository() || !exists(storage) {
		return ""
	}
	if _, err := exec.LookPath("git-lfs"); err != nil {
		return ""
	}
	return fmt.Sprintf("%s[lfs]\n\tstorage = %s\n", lfsFilter, quoted(storage))
}

// RunsLFS reports whether the store has LFS files by their content, and commits them as pointers.
func (s Store) RunsLFS() bool { return strings.Contains(readText(s.path("config")), lfsFilter) }
