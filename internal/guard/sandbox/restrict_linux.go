package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// minMemory is the lowest default cap. Runtimes map far more than they use.
const minMemory = 8 << 30

// onOwnThread runs f on a thread that nothing else will use, and that is not
// the first: a signal to the process is judged by the first thread's domain.
func onOwnThread(f func()) {
	runtime.LockOSThread()
	if unix.Gettid() != os.Getpid() {
		f()
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		onOwnThread(f)
	}()
	<-done
}

// restrict confines the calling thread, and so every command that it starts, at
// no cost to each.
func (c *confinement) restrict() error {
	abi := landlockABI()
	if c.Level == Landlock && abi < abiTCP {
		return errors.New("this kernel lacks Landlock, or is older than 6.7")
	}
	if c.Level == Bubblewrap {
		_ = unix.Close(programFD) // It has served to start this program.
		if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0); err != nil {
			return fmt.Errorf("tying the supervisor to bubblewrap: %w", err)
		}
	}
	if err := errors.Join(c.limit(), dropPrivileges()); err != nil {
		return fmt.Errorf("giving up privileges: %w", err)
	}
	if abi >= abiTruncate {
		if err := c.landlock(abi); err != nil {
			return fmt.Errorf("applying Landlock: %w", err)
		}
	}
	if err := c.seccomp(abi); err != nil {
		return fmt.Errorf("applying seccomp: %w", err)
	}
	return nil
}

// dropPrivileges leaves root no capabilities, and no program a way to gain any.
// It also closes this process's memory, environment and descriptors to others.
func dropPrivileges() error {
	var none [2]unix.CapUserData
	return errors.Join(
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]),
		unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}

func (c *confinement) limit() error {
	processes, memory := int64(c.MaxProcesses), c.MaxMemory
	// The kernel counts all of a user's threads, unless they have a namespace.
	if _, rest, ok := strings.Cut(readSettings("/proc/loadavg"), "/"); ok && processes > 0 && c.Level == Landlock {
		var threads int64
		_, _ = fmt.Sscan(rest, &threads) // Unread, the cap is only tighter.
		processes += threads
	}
	var machine unix.Sysinfo_t
	if memory == 0 && unix.Sysinfo(&machine) == nil {
		memory = max(int64(machine.Totalram)*int64(machine.Unit), minMemory)
	}
	return errors.Join(lower(unix.RLIMIT_NPROC, processes), lower(unix.RLIMIT_DATA, memory))
}

// lower brings a limit down to most, if that is positive.
func lower(resource int, most int64) error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(resource, &limit); err != nil || most <= 0 {
		return err
	}
	return unix.Setrlimit(resource, &unix.Rlimit{Cur: min(limit.Cur, uint64(most)), Max: min(limit.Max, uint64(most))})
}
