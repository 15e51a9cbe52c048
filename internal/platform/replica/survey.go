package replica

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// listedAtOnce is how many of a folder's entries are read at a time.
const listedAtOnce = 1024

// A survey is the tree as it is.
type survey struct {
	// order has each folder just before what is in it.
	order []string
	found map[string]sighting
	// closed are the folders that could not be listed. Nothing in them counts as gone.
	closed []string
}

func (t *Tree) survey(root *os.Root) (survey, error) {
	s := survey{found: make(map[string]sighting, len(t.known))}
	err := t.walk(root, ".", &s)
	return s, err
}

func (t *Tree) walk(root *os.Root, dir string, s *survey) error {
	folders, err := t.scan(root, dir, s)
	switch {
	case len(s.found) > MaxEntries:
		return t.errTooMany()
	case err != nil && dir == ".":
		return err
	case err != nil:
		s.closed = append(s.closed, dir+"/")
	}
	for _, name := range folders {
		s.order = append(s.order, name)
		if err := t.walk(root, name, s); err != nil {
			return err
		}
	}
	return nil
}

// scan adds one folder's entries to the survey, until it has too many. It returns the folders
// among them, which are yet to be put in order.
func (t *Tree) scan(root *os.Root, dir string, s *survey) (folders []string, err error) {
	folder, err := root.Open(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = folder.Close() }()
	for err == nil && len(s.found) <= MaxEntries {
		var entries []fs.FileInfo
		entries, err = folder.Readdir(listedAtOnce)
		for _, info := range entries {
			name := path.Join(dir, info.Name())
			if _, known := t.known[name]; t.KnownOnly && !known || plain(info.Mode()) == fs.ModeIrregular ||
				strings.HasPrefix(info.Name(), partPrefix) || t.Shows != nil && !t.Shows(filepath.Join(t.Dir, name)) {
				continue
			}
			if s.found[name] = sightingOf(info); info.IsDir() {
				folders = append(folders, name)
			} else {
				s.order = append(s.order, name)
			}
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return folders, err
}

// gone lists what the other side must remove, the contents of a folder before it.
func (t *Tree) gone(s survey) (names []string) {
	for name, was := range t.known {
		seen, there := s.found[name]
		if there && seen.mode.Type() == was.mode.Type() || slices.ContainsFunc(s.closed, func(dir string) bool { return strings.HasPrefix(name, dir) }) {
			continue
		}
		names = append(names, name)
	}
	slices.Sort(names)
	slices.Reverse(names)
	return names
}
