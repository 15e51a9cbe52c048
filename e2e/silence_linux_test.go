//go:build e2e

package e2e

import (
	"net"
	"testing"

	"golang.org/x/sys/unix"
)

// A firewall that has forgotten a connection, or a server that has lost its power, drops packets and says nothing.
func TestAWriteWhoseConnectionFallsSilentGoesOnByAnother(t *testing.T) {
	r, address := startCutter(t, startDatabase(t).URL, false)
	writeThrough(t, address, func() {
		for client := range r.clients.Range {
			raw, err := client.(*net.TCPConn).SyscallConn()
			must(t, err)
			dropAll := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET}}
			must(t, raw.Control(func(fd uintptr) {
				must(t, unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &dropAll))
			}))
		}
	})
}
