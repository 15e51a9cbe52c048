package sandbox

import (
	"context"
	"errors"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"
)

// dialTime is how long a server has to accept. It is well within patience.
const dialTime = 2 * time.Second

// Dial connects to a server that a command runs on a port of its loopback. Where the
// commands have a loopback of their own, all that listens there is theirs, so the lowest
// such port stands in for one that nothing listens on.
func (s *Sandbox) Dial(ctx context.Context, port int) (net.Conn, error) {
	if s.remote != nil {
		return s.remote.Dial(ctx, port)
	} else if s.spec.Level != Bubblewrap {
		return dialLoopback(ctx, port)
	}
	s.mu.Lock()
	l := s.inside
	s.mu.Unlock()
	if l == nil {
		return nil, ErrClosed
	}
	id, err := l.admit()
	if err != nil {
		return nil, err
	}
	defer l.workers.Done()
	m, err := l.ask(message{Verb: verbDial, ID: id, Code: port}, verbDialled)
	if err != nil {
		return nil, err
	} else if len(m.fds) != 1 {
		return nil, errors.New("the connection did not arrive: too many files may be open")
	}
	socket := os.NewFile(uintptr(m.fds[0]), "socket")
	defer closeAll(socket)
	return net.FileConn(socket)
}

// dialLoopback tries both of its addresses, since a server that binds localhost may get either.
func dialLoopback(ctx context.Context, port int) (conn net.Conn, err error) {
	for _, host := range []string{"127.0.0.1", "::1"} {
		if conn, err = (&net.Dialer{Timeout: dialTime}).DialContext(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(port))); err == nil {
			break
		}
	}
	return conn, err
}

// dial connects from inside the sandbox, and hands the connection out.
func (s *supervisor) dial(m message) {
	reply := message{Verb: verbDialled, ID: m.ID}
	conn, err := dialLoopback(context.Background(), s.serverPort(m.Code))
	if err != nil {
		s.reply(reply, err)
		return
	}
	defer func() { _ = conn.Close() }()
	socket, err := conn.(*net.TCPConn).File()
	if err == nil {
		reply.fds = []int{int(socket.Fd())}
	}
	s.reply(reply, err)
	closeAll(socket)
}

func (s *supervisor) serverPort(wanted int) int {
	ports := listeningPorts()
	for _, port := range s.ownPorts {
		delete(ports, port)
	}
	if ports[wanted] || len(ports) == 0 {
		return wanted
	}
	return slices.Min(slices.Collect(maps.Keys(ports)))
}

// portOf returns the port that a socket is bound to, or 0.
func portOf(fd int) int {
	address, _ := syscall.Getsockname(fd)
	switch a := address.(type) {
	case *syscall.SockaddrInet4:
		return a.Port
	case *syscall.SockaddrInet6:
		return a.Port
	}
	return 0
}
