package tool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/text"
)

// resolve turns a path from the model into a real one.
func (s *Set) resolve(path string) (string, error) {
	if len(path) > fspath.MaxLength || strings.ContainsRune(path, 0) {
		return "", fmt.Errorf("%q is not a path: it is over %d bytes, or holds a NUL", text.Shorten(path, 60), fspath.MaxLength)
	}
	// Cleaning comes last, since link/.. is not the folder that holds the link.
	switch {
	case path == "~" || strings.HasPrefix(path, "~/"):
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("~ can't be expanded (%w); give an absolute path", err)
		}
		return realPath(home + path[1:])
	case filepath.IsAbs(path):
		path, err := s.box.FromCommands(path)
		if err != nil {
			return "", err
		}
		return realPath(path)
	}
	return realPath(s.dir + "/" + path)
}

// realPath resolves every link in an absolute path, or says that they loop.
func realPath(path string) (string, error) {
	resolved := fspath.Real(path)
	if _, err := os.Readlink(resolved); err == nil || errors.Is(err, syscall.ELOOP) {
		return "", fmt.Errorf("%q is a loop of symbolic links", path)
	}
	return resolved, nil
}

// show writes a real path as the model would: relative, if it is in the project.
func (s *Set) show(path string) string {
	if rel, err := filepath.Rel(s.dir, path); err == nil && filepath.IsLocal(rel) {
		return rel
	}
	if name, ok := s.box.InTemp(path); ok {
		return name
	}
	return path
}

// fileFailure explains why a file can't be used.
func (s *Set) fileFailure(path string, err error) Result {
	if errors.Is(err, fs.ErrNotExist) {
		return failure("not found", "%s does not exist. %s", s.show(path), s.suggest(path))
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno // The wrapping repeats the path.
	}
	return failure("failed", "%s: %v.", s.show(path), err)
}

// suggest guesses what was meant by a path that does not exist.
func (s *Set) suggest(path string) string {
	if shown := s.show(path); !filepath.IsAbs(shown) {
		if there := filepath.Join(s.currentDir(), shown); fspath.Exists(there) && !s.hidden(there) {
			return fmt.Sprintf("Paths start at %s, not at the shell's folder. Did you mean %s?", s.dir, s.show(there))
		}
	}
	missing := path
	for !fspath.Exists(filepath.Dir(missing)) {
		missing = filepath.Dir(missing)
	}
	dir, name := filepath.Dir(missing), filepath.Base(missing)
	names, _, _ := s.listFolder(dir) // With no names there is no guess.
	for i := range names {
		names[i] = strings.TrimSuffix(names[i], "/")
	}
	near := text.Nearest(name, names)
	for _, other := range names {
		if near == "" && stem(name) != "" && strings.EqualFold(stem(other), stem(name)) {
			near = other
		}
	}
	if near == "" || near == name {
		return "Use glob to find it."
	}
	return fmt.Sprintf("Did you mean %s?", s.show(filepath.Join(dir, near, path[len(missing):])))
}

func stem(name string) string { return strings.TrimSuffix(name, filepath.Ext(name)) }
