package tool

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// traverseOnly opens a folder that may be entered but not listed.
const traverseOnly = unix.O_PATH

// createUnnamed makes a file that a crash can't leave behind, since it has no
// name until link gives it one.
func (d folder) createUnnamed(mode uint32) (f *os.File, link func(to folder, name string) error, err error) {
	fd, err := d.openFD(".", unix.O_TMPFILE|unix.O_WRONLY, mode)
	if err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(fd), "draft"), func(to folder, name string) error {
		return unix.Linkat(unix.AT_FDCWD, fmt.Sprintf("/proc/self/fd/%d", fd), int(to), name, unix.AT_SYMLINK_FOLLOW)
	}, nil
}
