package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"reeve/internal/platform/fspath"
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
	if storage := s.lfsStorage(); storage != "" {
		return fmt.Sprintf("%s[lfs]\n\tstorage = %s\n", lfsFilter, quoted(storage))
	}
	return ""
}

// lfsStorage returns the folder of the source's LFS objects, or "" if there is none or no program to read it.
func (s Source) lfsStorage() string {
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
	return storage
}

// lendLFSOf gives an excerpt the content of a commit's LFS files.
func (s Source) lendLFSOf(ctx context.Context, excerpt, commit string) error {
	if s.lfsStorage() == "" {
		return nil
	}
	pointers, err := s.asStored().output(ctx, "grep", "-h", "-I", "--no-color", "--no-recurse-submodules", "--basic-regexp", "-e", "^oid sha256:", commit, "--")
	if err != nil && !saidNo(err) {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Join(excerpt, ".git", "lfs"), 0o700), s.LendLFS(excerpt, pointers))
}

// LendLFS gives an excerpt the objects that the pointers in some text name, as far as the source has them.
func (s Source) LendLFS(excerpt, pointers string) error {
	storage := s.lfsStorage()
	if storage == "" {
		return nil
	}
	for _, found := range regexp.MustCompile(`oid sha256:([0-9a-f]{64})`).FindAllStringSubmatch(pointers, -1) {
		object := filepath.Join("objects", found[1][:2], found[1][2:4], found[1])
		if from, to := filepath.Join(storage, object), filepath.Join(excerpt, ".git", "lfs", object); exists(from) && !exists(to) {
			if err := lendFile(from, to); err != nil {
				return err
			}
		}
	}
	return nil
}

// lendFile links a file, or where it can't, copies it in one step.
func lendFile(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil || os.Link(from, to) == nil {
		return err
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	return fspath.ReplaceUnsynced(to, 0o644, source)
}

// RunsLFS reports whether the store has LFS files by their content, and commits them as pointers.
func (s Store) RunsLFS() bool { return strings.Contains(readText(s.path("config")), lfsFilter) }
