package sandbox

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Offsets in the kernel's struct seccomp_data.
const (
	offsetCall, offsetArch, offsetArgs = 0, 4, 16
	x32Bit                             = 0x40000000
	socketTypeMask                     = 0xf
)

// A filter is a piece of a seccomp program. One that reaches no verdict falls
// through to the next.
type filter []unix.SockFilter

func load(offset uint32) filter {
	return filter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

// argument loads the lower half of a call's argument.
func argument(n uint32) filter { return load(offsetArgs + 8*n) }

func socketType() filter {
	return append(argument(1), unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: socketTypeMask})
}

func allow() filter { return filter{{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}} }

func refuse(errno unix.Errno) filter {
	return filter{{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}}
}

// when runs body if the loaded value passes test against k.
func when(test uint16, k uint32, body ...filter) filter {
	steps := slices.Concat(body...)
	return append(filter{{Code: unix.BPF_JMP | test | unix.BPF_K, K: k, Jf: uint8(len(steps))}}, steps...)
}

// among runs body, which must reach a verdict, if the loaded value is one of values.
func among(values []uint32, body ...filter) (f filter) {
	for _, value := range values {
		f = append(f, when(unix.BPF_JEQ, value, body...)...)
	}
	return f
}

// on runs body for one system call, and allows what that does not refuse.
func on(call uint32, body ...filter) filter {
	return when(unix.BPF_JEQ, call, append(body, allow())...)
}

func auditArch() uint32 {
	switch runtime.GOARCH {
	case "amd64":
		return unix.AUDIT_ARCH_X86_64
	case "arm64":
		return unix.AUDIT_ARCH_AARCH64
	}
	return 0
}

func checkSeccomp() error {
	if auditArch() == 0 {
		return fmt.Errorf("there is no filter for %s", runtime.GOARCH)
	}
	// A kernel that has filters finds fault with this one's address.
	if err := unix.Prctl(unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, 0, 0, 0); !errors.Is(err, unix.EFAULT) {
		return fmt.Errorf("the kernel refuses filters: %w", err)
	}
	return nil
}

// seccomp restricts the calling thread.
func (c *confinement) seccomp(abi int) error {
	const namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID
	denied, absent := refuse(unix.EPERM), refuse(unix.ENOSYS)
	program := slices.Concat(
		// The calls of other architectures have other numbers.
		load(offsetArch), filter{{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: auditArch(), Jt: 1}}, absent,
		load(offsetCall), when(unix.BPF_JGE, x32Bit, absent),
		// A filter can't see the arguments of these. Programs do without them.
		among([]uint32{unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER}, absent),
		among([]uint32{
			unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD,
			unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT, unix.SYS_SETNS, unix.SYS_OPEN_TREE,
			unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN, unix.SYS_FSMOUNT, unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR,
			unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_SYSLOG, unix.SYS_KEXEC_LOAD, unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE,
		}, denied),
		among([]uint32{unix.SYS_CLONE, unix.SYS_UNSHARE}, argument(0), when(unix.BPF_JSET, namespaces, denied), allow()),
		on(unix.SYS_IOCTL, argument(1), among([]uint32{unix.TIOCSTI, unix.TIOCLINUX}, denied)),
		// With these, anyone's use of a file would wake a frozen process.
		on(unix.SYS_FCNTL, argument(1), when(unix.BPF_JEQ, unix.F_SETSIG, argument(2), among([]uint32{uint32(unix.SIGCONT), uint32(unix.SIGKILL)}, denied))),
		supervisorFilter(), c.socketFilter(abi), c.hostFilter(), allow())
	fprog := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&fprog))); errno != 0 {
		return errno
	}
	return nil
}

// supervisorFilter keeps commands from limiting another process, and from
// signalling this thread, which Landlock counts as one of them.
func supervisorFilter() filter {
	denied := refuse(unix.EPERM)
	spare := when(unix.BPF_JEQ, uint32(unix.Gettid()), denied)
	return slices.Concat(
		among([]uint32{unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_PIDFD_OPEN}, argument(0), spare, allow()),
		among([]uint32{unix.SYS_TGKILL, unix.SYS_RT_TGSIGQUEUEINFO}, argument(1), spare, allow()),
		on(unix.SYS_PRLIMIT64, argument(0), when(unix.BPF_JEQ, 0, allow()), denied))
}

// socketFilter allows only the kinds of socket that something else keeps in bounds.
func (c *confinement) socketFilter(abi int) filter {
	denied := refuse(unix.EPERM)
	internet, local, pairs := allow(), allow(), filter{}
	if c.Level == Landlock {
		tcp := slices.Concat(argument(2), among([]uint32{0, unix.IPPROTO_TCP}, allow()))
		internet = slices.Concat(socketType(), when(unix.BPF_JEQ, unix.SOCK_STREAM, tcp), denied)
	}
	if abi < abiUnixSockets {
		// Even one of a pair can send a datagram to any path.
		local = denied
		pairs = on(unix.SYS_SOCKETPAIR, socketType(), among([]uint32{unix.SOCK_STREAM, unix.SOCK_SEQPACKET}, allow()), denied)
	}
	return append(pairs, on(unix.SYS_SOCKET, argument(0),
		among([]uint32{unix.AF_INET, unix.AF_INET6}, internet),
		when(unix.BPF_JEQ, unix.AF_UNIX, local),
		when(unix.BPF_JEQ, unix.AF_NETLINK, argument(2), when(unix.BPF_JEQ, unix.NETLINK_ROUTE, allow())),
		denied)...)
}

// hostFilter stands in for the namespaces that Landlock lacks.
func (c *confinement) hostFilter() filter {
	if c.Level != Landlock {
		return nil
	}
	denied := refuse(unix.EPERM)
	// Fast Open connects without connect, which is what Landlock checks.
	slow := when(unix.BPF_JSET, unix.MSG_FASTOPEN, denied)
	return slices.Concat(
		among([]uint32{
			unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL,
			unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL, unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK,
		}, denied),
		among([]uint32{unix.SYS_SENDTO, unix.SYS_SENDMMSG}, argument(3), slow, allow()),
		on(unix.SYS_SENDMSG, argument(2), slow))
}
