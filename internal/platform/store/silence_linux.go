package store

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// limitSilence has the kernel close a connection whose other end has acknowledged nothing for a time.
// By itself it tries for a quarter of an hour, and all of a tenant's writes wait behind the one.
func limitSilence(conn net.Conn, limit time.Duration) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			// A kernel that lacks the option keeps its own limit.
			_ = raw.Control(func(fd uintptr) {
				_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(limit.Milliseconds()))
			})
		}
	}
}
