package sandbox

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	adoptsOrphans = true
	reopensPipes  = true
	// ticksPerSecond is USER_HZ, the unit of the times in /proc.
	ticksPerSecond = 100

	setOwnLock, getOwnLock = unix.F_OFD_SETLK, unix.F_OFD_GETLK
)

// executable names this program, even if its file was replaced or removed.
func executable() (string, error) { return "/proc/self/exe", nil }

// adoptOrphans keeps every descendant in this process's tree.
func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// reopenPipe gives a pipe a new writing end.
func reopenPipe(reader *os.File) (*os.File, error) {
	return os.OpenFile(fmt.Sprintf("/proc/self/fd/%d", reader.Fd()), os.O_WRONLY, 0)
}

// now is the time since boot, in ticks.
func now() int64 {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &t) // Every kernel that runs Go has this clock.
	return t.Nano() / (1e9 / ticksPerSecond)
}

// processes lists the living, by id.
func processes() (map[int]process, error) {
	entries, err := os.ReadDir("/proc")
	table := map[int]process{}
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, alive := describe(pid); alive {
				table[pid] = p
			}
		}
	}
	return table, err
}

func describe(pid int) (p process, alive bool) {
	// These are the fields of proc_pid_stat(5), counted from after the name.
	const state, parent, session, threads, born = 0, 1, 3, 17, 19
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if err != nil || len(fields) <= born {
		return p, false
	}
	number := func(i int) int64 { n, _ := strconv.ParseInt(fields[i], 10, 64); return n }
	// A process whose first thread has ended shows as a zombie while the rest run.
	dead := strings.ContainsAny(fields[state], "ZX") && number(threads) <= 1
	return process{pid, int(number(parent)), int(number(session)), number(born), strings.ContainsAny(fields[state], "Tt")}, !dead
}

// environment returns the NUL-separated variables that a process started with,
// or nothing if it is gone or another user's. The kernel bounds their size.
func environment(pid int) []byte {
	env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return env
}

func changedAt(stat *syscall.Stat_t) syscall.Timespec { return stat.Ctim }

// ranFor returns how long all of a process's threads have run, or -1 if it is gone.
func ranFor(pid int) int64 {
	const schedulerClock = 2 // As clock_getcpuclockid(3) makes it.
	var t unix.Timespec
	if unix.ClockGettime(int32(^pid<<3|schedulerClock), &t) != nil {
		return -1
	}
	return t.Nano()
}

// isStill reports whether all of a process's threads are known to be off the processor.
// One shows as stopped a little before it is.
func isStill(pid int) bool {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid)) // One that is gone has none.
	return !slices.ContainsFunc(threads, func(thread os.DirEntry) bool {
		waitsIn, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/wchan", pid, thread.Name())) // Not every kernel says.
		return len(waitsIn) <= len("0")
	})
}

// setsAlarm reports whether a process has, or hides, a timer that works on it while it is
// stopped. A death can have the kernel continue the rest of a family.
func setsAlarm(pid int) bool {
	timers, err := os.Open(fmt.Sprintf("/proc/%d/timers", pid))
	if err != nil {
		return os.IsPermission(err) // Not every kernel lists them.
	}
	defer closeAll(timers)
	for lines := bufio.NewScanner(timers); lines.Scan(); {
		var signal syscall.Signal
		if _, err := fmt.Sscanf(lines.Text(), "signal: %d/", &signal); err == nil && (signal == syscall.SIGCONT || signal == syscall.SIGKILL) {
			return true
		}
	}
	return false
}
