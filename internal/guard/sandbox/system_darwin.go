package sandbox

import (
	"errors"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// Orphans go to launchd, so only their marks and sessions lead to them.
	adoptsOrphans = false
	reopensPipes  = false
	stopped       = 4 // SSTOP in sys/proc.h
	zombie        = 5 // SZOMB in sys/proc.h

	setOwnLock, getOwnLock = 90, 92 // F_OFD_SETLK and F_OFD_GETLK in sys/fcntl.h
)

func executable() (string, error) { return os.Executable() }

func adoptOrphans() error { return nil }

func reopenPipe(*os.File) (*os.File, error) { return nil, errors.ErrUnsupported }

// now is the time of day, in nanoseconds.
func now() int64 { return time.Now().UnixNano() }

// processes lists the living, by id.
func processes() (map[int]process, error) {
	rows, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	table := map[int]process{}
	for i := range rows {
		if p, alive := fromKernel(&rows[i]); alive {
			table[p.pid] = p
		}
	}
	return table, err
}

func describe(pid int) (p process, alive bool) {
	row, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return p, false
	}
	return fromKernel(row)
}

func fromKernel(row *unix.KinfoProc) (p process, alive bool) {
	pid := int(row.Proc.P_pid)
	session, err := unix.Getsid(pid)
	return process{pid, int(row.Eproc.Ppid), session, row.Proc.P_starttime.Nano(), row.Proc.P_stat == stopped}, err == nil && pid > 0 && row.Proc.P_stat != zombie
}

// environment returns a process's NUL-separated arguments and variables, or
// nothing if it is gone or another user's.
func environment(pid int) []byte {
	env, _ := unix.SysctlRaw("kern.procargs2", pid)
	return env
}

func changedAt(stat *syscall.Stat_t) syscall.Timespec { return stat.Ctimespec }

// ranFor can't be told without cgo, so only a process that is seen awake counts as woken.
func ranFor(int) int64 { return 0 }

func isStill(int) bool { return true }

// No timer on macOS sends a signal of the caller's choice.
func setsAlarm(int) bool { return false }
