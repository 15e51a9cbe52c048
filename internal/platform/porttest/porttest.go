// Package porttest keeps a port for a test's server, while it starts and between its restarts.
// A port that is only found to be free may go to any other socket in the meantime.
package porttest

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"syscall"
	"testing"
)

// Reserve returns a port of the loopback that refuses connections, until a server that sets
// SO_REUSEADDR listens on it. Linux gives it to nothing else before release; other systems may.
func Reserve() (port int, release func(), err error) {
	syscall.ForkLock.RLock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	syscall.CloseOnExec(socket)
	syscall.ForkLock.RUnlock()
	if err != nil {
		return 0, nil, err
	}
	err = errors.Join(
		syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1),
		syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, errName := syscall.Getsockname(socket)
	if err = errors.Join(err, errName); err != nil {
		return 0, nil, errors.Join(err, syscall.Close(socket))
	}
	port = bound.(*syscall.SockaddrInet4).Port
	if runtime.GOOS != "linux" {
		return port, func() {}, syscall.Close(socket)
	}
	return port, sync.OnceFunc(func() { _ = syscall.Close(socket) }), nil
}

// Address reserves one until the test ends.
func Address(t testing.TB) string {
	port, release, err := Reserve()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(release)
	return fmt.Sprintf("127.0.0.1:%d", port)
}
