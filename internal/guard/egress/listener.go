package egress

import (
	"net"
	"sync"
)

// A boundedListener takes no connection while maxConnections are open. Unlike
// netutil's, it leaves them able to close one direction.
type boundedListener struct {
	net.Listener
	open    chan struct{}
	stopped <-chan struct{}
}

func (l boundedListener) Accept() (net.Conn, error) {
	select {
	case l.open <- struct{}{}:
	case <-l.stopped:
		return nil, net.ErrClosed
	}
	release := sync.OnceFunc(func() { <-l.open })
	conn, err := l.Listener.Accept()
	if err != nil {
		release()
		return nil, err
	}
	return &countedConn{conn, release}, nil
}

type countedConn struct {
	net.Conn
	release func()
}

func (c *countedConn) Close() error {
	defer c.release()
	return c.Conn.Close()
}

func (c *countedConn) CloseWrite() error { return closeWrite(c.Conn) }
