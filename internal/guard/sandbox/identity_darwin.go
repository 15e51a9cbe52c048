package sandbox

import "syscall"

// identify does not follow a link. APFS gives no number twice.
func identify(path string) identity {
	var stat syscall.Stat_t
	_ = syscall.Lstat(path, &stat) // A failure leaves it zero.
	return identity{inode: stat.Ino}
}
