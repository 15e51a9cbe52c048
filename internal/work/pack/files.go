// Package pack fetches, checks, signs and installs packs: folders of agents, workflows,
// skills, commands, hooks and MCP servers, be they Reeve's own or Claude Code's plugins.
// Nothing of a pack runs as it is read or installed, and it counts whole or not at all.
package pack

import (
	"archive/zip"
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// The limits of a pack, however it comes.
const (
	MaxFiles     = 5000
	MaxBytes     = 64 << 20
	MaxFileBytes = 16 << 20
	MaxPath      = 240
	MaxDepth     = 16
)

type file struct {
	data       []byte
	executable bool
}

// Files are those of a pack, by their paths with slashes.
type Files struct {
	all map[string]file
	// links are the paths of what is left out as it is no plain file.
	links []string
	// folded has each path, and each folder with a slash after it, by its lower case.
	folded map[string]string
	bytes  int
}

func newFiles() *Files { return &Files{all: map[string]file{}, folded: map[string]string{}} }

// isLitter reports what is never part of a pack, and could hold a secret of its maker's.
func isLitter(name string) bool {
	return slices.ContainsFunc(strings.Split(strings.ToLower(name), "/"), func(step string) bool {
		return slices.Contains([]string{".git", ".ds_store", "__macosx", "__pycache__", ".env", ".env.local"}, step)
	})
}

// admit holds a file to the limits before it is read, and reports whether it is wanted.
func (f *Files) admit(name string, mode fs.FileMode, size int64) (bool, error) {
	shown := text.Shorten(text.Reveal(name), 80)
	switch {
	case !fs.ValidPath(name) || name == "." || strings.ContainsFunc(name, func(c rune) bool { return c == '\\' || !unicode.IsGraphic(c) }):
		return false, hint.Invalidf("the path %s is not a plain one inside the pack", shown)
	case isLitter(name):
		return false, nil
	case len(name) > MaxPath || strings.Count(name, "/") >= MaxDepth:
		return false, hint.TooLarge.Refusef("the path %s is over the limit of %d bytes or %d folders", shown, MaxPath, MaxDepth)
	case len(f.all)+len(f.links) >= MaxFiles:
		return false, hint.TooLarge.Refusef("the pack has more than the limit of %d files", MaxFiles)
	case !mode.IsRegular():
		f.links = append(f.links, name)
		return false, nil
	case size < 0 || size > MaxFileBytes:
		return false, hint.TooLarge.Refusef("%s is larger than the limit of %d MiB", shown, MaxFileBytes>>20)
	}
	if f.bytes += int(size); f.bytes > MaxBytes {
		return false, hint.TooLarge.Refusef("the pack is larger than the limit of %d MiB, unpacked", MaxBytes>>20)
	}
	// Some file systems would put one in place of the other.
	for at, spelled := name, name; at != "."; at, spelled = path.Dir(at), path.Dir(at)+"/" {
		if had, ok := f.folded[strings.ToLower(at)]; ok && (had != spelled || at == name) {
			return false, hint.Invalidf("the pack has both %s and %s", text.Reveal(had), shown)
		}
		f.folded[strings.ToLower(at)] = spelled
	}
	f.all[name] = file{executable: mode&0o100 != 0}
	return true, nil
}

// add admits a file, and reads no more of it than it was said to hold.
func (f *Files) add(name string, info fs.FileInfo, open func() (io.ReadCloser, error)) error {
	if wanted, err := f.admit(name, info.Mode(), info.Size()); !wanted {
		return err
	}
	r, err := open()
	if err != nil {
		return hint.Invalidf("%s can't be read: %w", name, err)
	}
	defer func() { _ = r.Close() }()
	data, err := io.ReadAll(io.LimitReader(r, info.Size()+1))
	if err != nil || int64(len(data)) != info.Size() {
		return hint.Invalidf("%s can't be read: %w", name, cmp.Or(err, errors.New("it is not of the size that was given")))
	}
	f.fill(name, data)
	return nil
}

func (f *Files) fill(name string, data []byte) { f.all[name] = file{data, f.all[name].executable} }

// ReadFolder reads a pack from a folder. A zip file at its top is taken for one that was made from it.
func ReadFolder(dir string) (*Files, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, hint.Invalid(err)
	}
	defer func() { _ = root.Close() }()
	f, folders := newFiles(), 0
	return f, fs.WalkDir(root.FS(), ".", func(name string, e fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return hint.Invalid(err)
		case e.IsDir() && isLitter(name):
			return fs.SkipDir
		case e.IsDir():
			if folders++; folders > MaxFiles {
				return hint.TooLarge.Refusef("the pack has more than the limit of %d folders", MaxFiles)
			}
			return nil
		case path.Dir(name) == "." && path.Ext(name) == ".zip":
			return nil
		}
		info, err := e.Info()
		if err != nil {
			return err
		}
		return f.add(name, info, func() (io.ReadCloser, error) { return root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) })
	})
}

// readZip reads a pack from an archive, which may hold it in one folder.
func readZip(data []byte, under string) (*Files, error) {
	// Each entry takes memory as soon as the archive is opened.
	if bytes.Count(data, []byte("PK\x01\x02")) > 20*MaxFiles {
		return nil, hint.TooLarge.Refusef("the pack has more than the limit of %d files", MaxFiles)
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, hint.With(hint.Invalidf("it can't be read as a zip file: %w", err), "Give a folder, a zip file or a git URL.")
	}
	entries := slices.DeleteFunc(archive.File, func(e *zip.File) bool { return e.Mode().IsDir() || isLitter(e.Name) })
	f, prefix := newFiles(), path.Join(wrapper(entries), under)
	for _, e := range entries {
		if name, ok := beneath(e.Name, prefix); ok {
			if err := f.add(name, e.FileInfo(), e.Open); err != nil {
				return nil, err
			}
		}
	}
	return f, nil
}

// wrapper returns the folder that all of an archive is in, unless that is one of a pack's own.
func wrapper(entries []*zip.File) (top string) {
	for _, e := range entries {
		first, _, nested := strings.Cut(e.Name, "/")
		if top = cmp.Or(top, first); !nested || first != top || !fs.ValidPath(first) || isPart(first) {
			return ""
		}
	}
	return top
}

func beneath(name, dir string) (string, bool) {
	if dir == "" || dir == "." {
		return name, true
	}
	return strings.CutPrefix(name, dir+"/")
}

func (f *Files) paths() []string { return slices.Sorted(maps.Keys(f.all)) }

// sums has a line for each file that passes a test: its hash, whether it is executable, and its path.
func (f *Files) sums(counts func(name string) bool) (lines []string) {
	for _, name := range f.paths() {
		mode := "-"
		if f.all[name].executable {
			mode = "x"
		}
		if counts(name) {
			lines = append(lines, fmt.Sprintf("%x %s %s", sha256.Sum256(f.all[name].data), mode, name))
		}
	}
	return lines
}

func digest(lines ...string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", lines)))
}

func (f file) mode() fs.FileMode {
	if f.executable {
		return 0o755
	}
	return 0o644
}

// write puts the files in a folder, and on the disk if they are to last.
func (f *Files) write(dir string, lasting bool) error {
	for name, content := range f.all {
		to := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
			return err
		}
		out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, content.mode())
		if err != nil {
			return err
		}
		if _, err = out.Write(content.data); err == nil && lasting {
			err = out.Sync()
		}
		if err := errors.Join(err, out.Close()); err != nil {
			return err
		}
	}
	return nil
}

// Zip returns the files as an archive, the same bytes for the same files.
func (f *Files) Zip() ([]byte, error) {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, name := range f.paths() {
		header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)}
		header.SetMode(f.all[name].mode())
		w, err := archive.CreateHeader(header)
		if err == nil {
			_, err = w.Write(f.all[name].data)
		}
		if err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}

// Find returns the path of the first file whose content passes a test, or "".
func (f *Files) Find(test func(content string) bool) string {
	for _, name := range f.paths() {
		if test(string(f.all[name].data)) {
			return name
		}
	}
	return ""
}
