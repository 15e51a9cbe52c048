package tool

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// maxAttribute is the most that Linux holds in one extended attribute, or in
// the list of their names.
const maxAttribute = 64 << 10

var errChanged = errors.New("it changed after this call was checked, so nothing was written; read it again")

// create makes a file that does not exist, and its folders. Given a draft of the content, it uses that.
func create(path string, content []byte, ready *draft) error {
	dir, err := openFolder(filepath.Dir(path), true)
	if err != nil {
		return err
	}
	defer dir.close()
	name := filepath.Base(path)
	if ready != nil && ready.link(dir, name) == nil {
		return nil
	}
	f, err := dir.openListed(name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if errors.Is(err, fs.ErrExist) {
		return errChanged
	}
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	if err = errors.Join(err, f.Close()); err != nil {
		dir.remove(name)
	}
	return err
}

// replace changes a file from before to after, and keeps all else that it is.
// If it fails, the file still holds before. Given a draft of after, it uses that.
func replace(path string, before, after []byte, ready *draft) error {
	dir, err := openFolder(filepath.Dir(path), false)
	if err != nil {
		return err
	}
	defer dir.close()
	// Opening it to write honours a read-only mode, which a rename would not.
	f, err := dir.open(filepath.Base(path), unix.O_RDWR)
	if err != nil {
		return err
	}
	defer f.close()
	switch current, err := f.content(); {
	case err != nil:
		return err
	case !bytes.Equal(current, before):
		return errChanged
	case bytes.Equal(current, after):
		return nil
	}
	if f.stat.Nlink == 1 && ready == nil {
		if ready, err = newDraft(filepath.Dir(path), f, after); err != nil {
			return err
		}
		defer ready.discard()
	}
	if f.stat.Nlink == 1 && ready != nil && ready.takePlace(f.Name()) == nil {
		return nil
	}
	return f.overwrite(before, after)
}

// remove takes away a file of our own making, if it is there.
func (d folder) remove(name string) { _ = unix.Unlinkat(int(d), name, 0) }

// copyIdentity gives twin the file's owner, mode and extended attributes, which
// on Linux hold its ACL.
func (f *file) copyIdentity(twin *os.File) error {
	from, to := int(f.Fd()), int(twin.Fd())
	if err := twin.Chown(int(f.stat.Uid), int(f.stat.Gid)); err != nil {
		return err
	}
	buf := make([]byte, maxAttribute)
	n, err := unix.Flistxattr(from, buf)
	if err != nil && !errors.Is(err, unix.ENOTSUP) {
		return err
	}
	for name := range strings.FieldsFuncSeq(string(buf[:max(n, 0)]), func(r rune) bool { return r == 0 }) {
		if n, err = unix.Fgetxattr(from, name, buf); err == nil {
			err = unix.Fsetxattr(to, name, buf[:n], 0)
		}
		if err != nil {
			return err
		}
	}
	return unix.Fchmod(to, uint32(f.stat.Mode)&^unix.S_IFMT) //nolint:unconvert // It is 16 bits on macOS.
}

// overwrite changes the file in place. It grows first and shrinks last, so a
// full disk is met before any old byte is lost.
func (f *file) overwrite(before, after []byte) error {
	shared := min(len(before), len(after))
	_, err := f.WriteAt(after[shared:], int64(shared))
	touched := 0
	if err == nil {
		touched = shared
		_, err = f.WriteAt(after[:shared], 0)
	}
	if err == nil {
		if err = f.Truncate(int64(len(after))); err == nil {
			return f.Sync()
		}
	}
	_, undoErr := f.WriteAt(before[:touched], 0)
	if undoErr = errors.Join(undoErr, f.Truncate(int64(len(before)))); undoErr != nil {
		//nolint:errorlint // Callers shorten a wrapped errno to its name, and this must be told whole.
		return fmt.Errorf("%v, and it may be half written, as putting it back failed too: %v", err, undoErr)
	}
	return err
}
