package tool

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"reeve/internal/platform/fspath"
)

// A draft is a file's next content, whole and synced, that has yet to get the file's name.
// So a crash leaves the one or the other.
type draft struct {
	file *os.File
	dir  folder
	// name is its own in dir, which it has from the start if named.
	name  string
	named bool
	// link gives it a name that nothing has.
	link func(to folder, name string) error
}

// stage makes the draft for a file, unless that is no longer as in b. There is none for one that has to be written in place.
func stage(b buffer, content []byte) (*draft, error) {
	dir := filepath.Dir(b.path)
	if !b.onDisk {
		if fspath.Exists(b.path) {
			return nil, errChanged
		}
		// Its folders are made only once all is ready.
		for !fspath.Exists(dir) && dir != "/" {
			dir = filepath.Dir(dir)
		}
		return newDraft(dir, nil, content)
	}
	var d *draft
	err := inFolder(b.path, false, func(in folder, name string) error {
		f, err := in.open(name, unix.O_RDWR)
		if err != nil {
			return err
		}
		defer f.close()
		switch current, err := f.content(); {
		case err != nil:
			return err
		case !bytes.Equal(current, b.saved):
			return errChanged
		case f.stat.Nlink == 1:
			d, err = newDraft(dir, f, content)
			return err
		}
		return nil
	})
	return d, err
}

// newDraft writes one in a folder, as the twin of old if there is that. It returns none where a new file can't stand in.
func newDraft(path string, old *file, content []byte) (_ *draft, err error) {
	d := &draft{name: ".reeve-" + rand.Text()}
	if d.dir, err = openFolder(path, false); err != nil {
		return nil, err
	}
	var mode uint32 = 0o600
	if old == nil {
		mode = 0o666
	}
	if d.file, d.link, err = d.dir.createUnnamed(mode); err != nil {
		fd, err := d.dir.openFD(d.name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, mode)
		if err != nil {
			d.dir.close()
			// A file may be writable in a folder that is not.
			if old == nil && errors.Is(err, fs.ErrPermission) {
				return nil, err
			}
			return nil, nil
		}
		d.file, d.named = os.NewFile(uintptr(fd), d.name), true
		d.link = func(to folder, name string) error { return unix.Linkat(int(d.dir), d.name, int(to), name, 0) }
	}
	if _, err = d.file.Write(content); err == nil && (old == nil || old.copyIdentity(d.file) == nil) {
		if err = d.file.Sync(); err == nil {
			return d, nil
		}
	}
	d.discard()
	return nil, err
}

// takePlace renames it over a file in its folder.
func (d *draft) takePlace(name string) error {
	if !d.named {
		if err := d.link(d.dir, d.name); err != nil {
			return err
		}
	}
	return unix.Renameat(int(d.dir), d.name, int(d.dir), name)
}

// discard leaves only the name that it has been given, if any. It takes nil too.
func (d *draft) discard() {
	if d != nil {
		d.dir.remove(d.name)
		d.dir.close()
		_ = d.file.Close() // Sync has reported what this could.
	}
}
