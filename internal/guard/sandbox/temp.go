package sandbox

import (
	"os"
	"path/filepath"
	"strings"

	"reeve/internal/platform/fspath"
)

// FromCommands returns where the host keeps what commands call path. That is the
// path itself, except in the private /tmp of bubblewrap. A name that only the
// host's /tmp has, such as a checkout there, means the host's.
func (s *Sandbox) FromCommands(path string) (_ string, err error) {
	rest, inTemp := strings.CutPrefix(filepath.Clean(path), "/tmp/")
	if !inTemp || s.spec.Level != Bubblewrap || s.remote != nil {
		return path, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if first, _, _ := strings.Cut(rest, "/"); fspath.Exists("/tmp/"+first) && !s.scratch.holdsFile(rest) {
		return path, nil
	}
	err = s.scratch.made()
	return filepath.Join(s.scratch.temp(), rest), err
}

func (s scratch) holdsFile(name string) bool {
	info, err := os.Lstat(filepath.Join(s.temp(), name))
	return s.Dir != "" && err == nil && info.Mode().IsRegular()
}

// InTemp reports whether a real path lies in the commands' private temp folder,
// and if so what they call it.
func (s *Sandbox) InTemp(path string) (name string, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.scratch.Dir == "" || !fspath.Within(path, s.scratch.temp()) {
		return "", false
	}
	if s.spec.Level == Bubblewrap {
		path = "/tmp" + strings.TrimPrefix(path, s.scratch.temp())
	}
	return path, true
}
