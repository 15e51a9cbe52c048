package cell

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
)

// These bound what is copied of the person's settings.
const (
	maxFile    = 32 << 20
	maxCopied  = 128 << 20
	maxEntries = 5000
)

// HomesDir is the folder, in Reeve's data folder, of the private homes of a session's agents.
func HomesDir(session string) string { return filepath.Join("homes", session) }

// A home stands in for an agent's own folders during one session. The person's settings
// are only ever copied into it, so nothing that the agent writes runs in their later use.
type home struct {
	spec Spec
	dir  string
	// root is how Reeve touches it, since the agent can leave links there.
	root *os.Root
}

// state maps each variable that leads to the private home to its folder there. An agent
// with settings or a login, and no variable for them, has HOME itself moved.
func (s Spec) state() map[string]string {
	p := s.Profile
	if len(p.State) == 0 && len(p.Settings)+len(p.Files)+len(p.Login.Paths) > 0 {
		return map[string]string{"HOME": "."}
	}
	return p.State
}

// own returns where the person keeps a path of the profile's.
func (s Spec) own(path string) string {
	state := s.state()
	for _, name := range slices.Sorted(maps.Keys(state)) {
		if rest, err := filepath.Rel(state[name], path); err == nil && filepath.IsLocal(rest) && filepath.IsAbs(s.Getenv(name)) {
			return filepath.Join(s.Getenv(name), rest)
		}
	}
	return filepath.Join(cmp.Or(s.Getenv("HOME"), "/nonexistent"), path)
}

// openHome makes or reopens the agent's home in a session, with fresh settings.
func openHome(s Spec, session string) (_ *home, err error) {
	h := &home{spec: s, dir: filepath.Join(s.Data, HomesDir(session), s.Profile.Name, "home")}
	if err := os.MkdirAll(h.dir, 0o700); err != nil {
		return nil, err
	}
	if h.root, err = os.OpenRoot(h.dir); err != nil {
		return nil, err
	}
	if err := h.furnish(); err != nil {
		return nil, errors.Join(fmt.Errorf("preparing a home for %s: %w", s.Profile.Name, err), h.root.Close())
	}
	return h, nil
}

func (h *home) furnish() (err error) {
	p := h.spec.Profile
	for _, dir := range h.spec.state() {
		err = errors.Join(err, h.root.MkdirAll(dir, 0o700))
	}
	err = errors.Join(err, h.forgetSettings())
	left := allowance{maxEntries, maxCopied}
	for _, setting := range p.Settings {
		from, to, _ := strings.Cut(setting, " -> ")
		err = cmp.Or(err, h.copy(h.spec.own(from), cmp.Or(to, from), &left))
	}
	for path, content := range p.Files {
		copied, _ := h.read(path) // If there is none, the profile's is all.
		mode := fs.FileMode(0o600)
		if strings.HasPrefix(content, "#!") {
			mode = 0o700
		}
		err = errors.Join(err, h.write(path, overlaid(copied, []byte(content)), mode))
	}
	return err
}

// forgetSettings removes the copies, which can hold keys and whatever the agent has added.
func (h *home) forgetSettings() (err error) {
	for _, setting := range slices.AppendSeq(slices.Clone(h.spec.Profile.Settings), maps.Keys(h.spec.Profile.Files)) {
		from, to, _ := strings.Cut(setting, " -> ")
		err = errors.Join(err, h.root.RemoveAll(cmp.Or(to, from)))
	}
	return err
}

// An allowance is how much more may be copied.
type allowance struct{ entries, bytes int }

// copy follows the person's links, as their dotfiles often are some.
func (h *home) copy(from, to string, left *allowance) error {
	info, err := os.Stat(from)
	if name := filepath.Base(from); err != nil || name == ".git" || name == "node_modules" {
		return nil //nolint:nilerr // A setting that the person does not have needs no copy.
	}
	if left.entries, left.bytes = left.entries-1, left.bytes-int(info.Size()); left.entries < 0 || left.bytes < 0 {
		return hint.With(fmt.Errorf("its settings hold more than %d files or %d MiB, at %s", maxEntries, maxCopied>>20, from),
			"List fewer under settings, in profiles/%s.yaml in Reeve's home.", h.spec.Profile.Name)
	}
	if info.Mode().IsRegular() {
		data, err := readBounded(os.OpenFile, from)
		if err != nil {
			return err
		}
		return h.write(to, data, info.Mode().Perm()&0o700|0o600)
	}
	if !info.IsDir() || fspath.Within(fspath.Real(filepath.Dir(from)), fspath.Real(from)) {
		return nil
	}
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		err = cmp.Or(err, h.copy(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name()), left))
	}
	return err
}

func (h *home) read(path string) ([]byte, error) { return readBounded(h.root.OpenFile, path) }

// write replaces a file at once, as the agent may be reading it.
func (h *home) write(path string, data []byte, mode fs.FileMode) error {
	temp := path + ".reeve"
	if err := errors.Join(h.root.MkdirAll(filepath.Dir(path), 0o700), h.root.RemoveAll(temp)); err != nil {
		return err
	}
	f, err := h.root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if _, err = f.Write(data); errors.Join(err, f.Close()) != nil {
		return fmt.Errorf("writing %s: %w", path, cmp.Or(err, io.ErrShortWrite))
	}
	return h.root.Rename(temp, path)
}

func readBounded(open func(string, int, fs.FileMode) (*os.File, error), path string) ([]byte, error) {
	// Without O_NONBLOCK, opening a FIFO waits for a writer.
	f, err := open(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxFile {
		return nil, fmt.Errorf("%s is not a regular file of up to %d MiB", path, maxFile>>20)
	}
	return io.ReadAll(io.LimitReader(f, maxFile))
}
