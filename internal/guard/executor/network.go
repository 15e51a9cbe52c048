package executor

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"

	"reeve/internal/platform/mux"
)

// listeners are those at the outpost that Reeve serves.
type listeners struct {
	listening sync.Mutex
	byID      map[int]*standIn
}

// A standIn is a listener here for one there.
type standIn struct {
	address netip.AddrPort
	conns   chan net.Conn
	closed  chan struct{}
	closing sync.Once
}

func (l *standIn) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.address) }

func (l *standIn) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return nil
}

func (l *standIn) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// serve answers the outpost, which gets the proxy and the ports of the spec, and nothing else.
func (v *visit) serve(s *mux.Stream) {
	q, err := mux.Receive[request](s)
	switch {
	case err != nil:
	case q.Verb == verbProxy && v.spec.Proxy != nil:
		v.listen(s, q, v.spec.Proxy)
	case q.Verb == verbForward && slices.Contains(v.spec.Loopback, q.Address):
		v.listen(s, q, func(l net.Listener) ([]string, func()) { return nil, v.spec.Forward(l, q.Address) })
	case q.Verb == verbAccept:
		v.accept(s, q.ID)
	default:
		answer(s, reply{}, errors.New("that is not on offer"))
	}
}

func (v *visit) listen(s *mux.Stream, q request, serve func(net.Listener) (env []string, stop func())) {
	l := &standIn{address: q.Address, conns: make(chan net.Conn), closed: make(chan struct{})}
	v.listening.Lock()
	if v.byID == nil {
		v.byID = map[int]*standIn{}
	}
	v.byID[q.ID] = l
	v.listening.Unlock()
	env, stop := serve(l)
	answer(s, reply{Env: env}, nil)
	_, _ = io.Copy(io.Discard, s) // It ends with the listener there.
	v.listening.Lock()
	delete(v.byID, q.ID)
	if v.listening.Unlock(); stop != nil {
		stop()
	}
	_ = l.Close()
}

func (v *visit) accept(s *mux.Stream, id int) {
	v.listening.Lock()
	l := v.byID[id]
	if v.listening.Unlock(); l == nil {
		return
	}
	// A tool of Reeve's may look at the files.
	if slices.Contains(v.spec.Loopback, l.address) && v.exchange(false) != nil {
		return
	}
	ends, err := connectedPair()
	if answer(s, reply{}, err); err != nil {
		return
	}
	select {
	case l.conns <- ends[0]:
	case <-l.closed:
		_ = ends[0].Close()
	}
	join(v.link, s, ends[1])
}

func (v *visit) dial(ctx context.Context, port int) (net.Conn, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	s, _, err := ask(v.link, request{Verb: verbDial, ID: port})
	if err != nil {
		return nil, err
	}
	ends, err := connectedPair()
	if err != nil {
		s.Close()
		return nil, err
	}
	v.work.Go(func() {
		defer s.Close()
		join(v.link, s, ends[1])
	})
	return ends[0], nil
}

// lend has Reeve serve a listener of the outpost's.
func (o *outpost) lend(what verb, listener net.Listener, address netip.AddrPort) (env []string, stop func()) {
	id := int(o.lastID.Add(1))
	held, r, err := ask(o.link, request{Verb: what, ID: id, Address: address})
	if err != nil {
		return nil, func() { _ = listener.Close() } // With the link gone, no command starts.
	}
	go func() { // It ends with the listener, and each connection with the link.
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			o.connections <- struct{}{}
			go func() {
				defer func() { <-o.connections }()
				defer func() { _ = conn.Close() }()
				if s, _, err := ask(o.link, request{Verb: verbAccept, ID: id}); err == nil {
					defer s.Close()
					join(o.link, s, conn)
				}
			}()
		}
	}()
	return r.Env, func() {
		_ = listener.Close()
		held.Close()
	}
}

func (o *outpost) lendProxy(listener net.Listener) (env []string, stop func()) {
	return o.lend(verbProxy, listener, listener.Addr().(*net.TCPAddr).AddrPort())
}

func (o *outpost) lendPort(listener net.Listener, address netip.AddrPort) (stop func()) {
	_, stop = o.lend(verbForward, listener, address)
	return stop
}

// lendOwnLoopback does for a sandbox with no loopback of its own what the others do by
// themselves. It returns the ports that are free here, and so lead to Reeve.
func (o *outpost) lendOwnLoopback() (lent []netip.AddrPort) {
	for _, address := range o.hello.Loopback {
		if listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address)); err == nil {
			o.lendPort(listener, address)
			lent = append(lent, address)
		}
	}
	return lent
}
