package sandbox

import (
	"errors"

	"golang.org/x/sys/unix"
)

// identify does not follow a link. Where no time of birth is to be had, it goes by the
// number alone.
func identify(path string) identity {
	var full unix.Statx_t
	switch err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_INO|unix.STATX_BTIME, &full); {
	case err == nil:
		return identity{full.Ino, full.Btime.Sec*1e9 + int64(full.Btime.Nsec)}
	case errors.Is(err, unix.ENOENT):
		return identity{}
	}
	var stat unix.Stat_t
	_ = unix.Lstat(path, &stat) // A failure leaves it zero.
	return identity{inode: stat.Ino}
}
