package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"reeve/internal/platform/fspath"

	"golang.org/x/sys/unix"
)

// The versions of Landlock's interface that brought what the sandbox uses.
const (
	abiTruncate    = 3 // Linux 6.2
	abiTCP         = 4 // Linux 6.7
	abiScopes      = 6 // Linux 6.12
	abiUnixSockets = 9
)

const (
	fileReading = unix.LANDLOCK_ACCESS_FS_READ_FILE
	fileWriting = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	treeWriting = fileWriting | unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE |
		unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SOCK |
		unix.LANDLOCK_ACCESS_FS_MAKE_FIFO | unix.LANDLOCK_ACCESS_FS_MAKE_SYM | unix.LANDLOCK_ACCESS_FS_REFER |
		unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK
	ruleNetPort = 2 // LANDLOCK_RULE_NET_PORT
)

// landlockABI returns the version of the kernel's Landlock, or 0.
func landlockABI() int {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(abi)
}

func tryLandlock() Support {
	abi := landlockABI()
	if abi < abiTCP {
		return Support{Level: None, Fix: "The Landlock level needs Linux 6.7 or later, with landlock among its security modules (the boot option lsm=)."}
	}
	weaker := "Under Landlock, git hooks and settings in the checkout are put back rather than locked, files that rules deny inside it stay open, " +
		"and commands can reach high TCP ports of any host, list hidden folders and change your files' modes"
	if abi < abiScopes {
		weaker += ", as well as signal your other processes"
	}
	return Support{Level: Landlock, Weaker: weaker + "."}
}

// grant lists what Landlock is to allow. It has no rule that denies, so a folder
// with something hidden in it is granted entry by entry.
func (p *plan) grant(c *confinement) {
	c.Watch = p.guarded
	c.Write = []string{p.scratch.temp(), p.privateCaches(), "/dev/null", "/dev/zero", "/dev/full"}
	c.Read = append(slices.Clone(c.Write), p.scratch.settings(), "/proc", "/dev/random", "/dev/urandom")
	holes := slices.DeleteFunc(slices.Clone(p.secrets), p.canRead)
	for _, r := range p.regions {
		if r.access == hidden {
			holes = append(holes, r.path)
		}
	}
	c.Read = append(c.Read, around("/", holes)...)
	for _, r := range p.regions {
		switch r.access {
		case readWrite:
			c.Read, c.Write = append(c.Read, r.path), append(c.Write, r.path)
		case readOnly:
			c.Read = append(c.Read, around(r.path, slices.DeleteFunc(slices.Clone(holes), func(h string) bool { return h == r.path }))...)
		case hidden:
		}
	}
}

// around returns the fewest paths that cover all of path but the holes.
func around(path string, holes []string) (paths []string) {
	holes = slices.DeleteFunc(slices.Clone(holes), func(hole string) bool { return !fspath.Within(hole, path) })
	if slices.Contains(holes, path) || !isPlain(path) {
		return nil
	}
	if len(holes) == 0 {
		return []string{path}
	}
	entries, _ := os.ReadDir(path) // What can't be listed is not granted.
	for _, entry := range entries {
		paths = append(paths, around(filepath.Join(path, entry.Name()), holes)...)
	}
	return paths
}

// landlock restricts the calling thread. Inside bubblewrap it closes what a
// read-only mount leaves open: the host's FIFOs and sockets.
func (c *confinement) landlock(abi int) error {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: treeWriting}
	if c.Level == Landlock {
		attr.Handled_access_fs |= fileReading
		attr.Handled_access_net = unix.LANDLOCK_ACCESS_NET_CONNECT_TCP
	}
	if abi >= abiScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	if abi >= abiUnixSockets {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(ruleset)) //nolint:errcheck // The thread keeps its own copy of the rules.
	err := errors.Join(allowPaths(ruleset, c.Read, fileReading), allowPaths(ruleset, c.Write, treeWriting))
	if c.Level == Landlock {
		err = errors.Join(err, c.allowPorts(ruleset))
	}
	if err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func allowPaths(ruleset uintptr, paths []string, rights uint64) error {
	for _, path := range paths {
		fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			continue // What is gone needs no rule.
		}
		rule := unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(fd)}
		var stat unix.Stat_t
		if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
			rule.Allowed_access &= fileReading | fileWriting
		}
		_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
		_ = unix.Close(fd) // It was never open for writing.
		if errno != 0 {
			return fmt.Errorf("%s: %w", path, errno)
		}
	}
	return nil
}

// allowPorts allows the proxy's port, the named ones, and those that the kernel may
// give to a test's server. Landlock knows ports but not hosts, so that is its widest gap.
func (c *confinement) allowPorts(ruleset uintptr) error {
	var first, last int
	_, _ = fmt.Sscan(readSettings("/proc/sys/net/ipv4/ip_local_port_range"), &first, &last) // Unread, the range is empty.
	taken, ports := listeningPorts(), []int{c.ProxyPort}
	for _, address := range c.Loopback {
		ports = append(ports, int(address.Port()))
	}
	for port := first; port <= last; port++ {
		if !taken[port] {
			ports = append(ports, port)
		}
	}
	for _, port := range ports {
		rule := [2]uint64{unix.LANDLOCK_ACCESS_NET_CONNECT_TCP, uint64(port)}
		if _, _, errno := unix.RawSyscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, ruleNetPort, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
			return fmt.Errorf("port %d: %w", port, errno)
		}
	}
	return nil
}

// listeningPorts reads the host's servers from the kernel's tables, which list them first.
func listeningPorts() map[int]bool {
	const local, state, listening = 1, 3, "0A"
	ports := map[int]bool{}
	for line := range strings.Lines(readSettings("/proc/net/tcp") + "\n" + readSettings("/proc/net/tcp6")) {
		if fields := strings.Fields(line); len(fields) > state && fields[state] == listening {
			_, hex, _ := strings.Cut(fields[local], ":")
			port, _ := strconv.ParseInt(hex, 16, 32)
			ports[int(port)] = true
		}
	}
	return ports
}
