package egress

import (
	"context"
	"net"
	"sync"
)

// Forward joins each connection on listener to address, which nobody is asked
// about. stop closes them all, and waits for their work to end.
func Forward(listener net.Listener, address string) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	bounded := boundedListener{listener, make(chan struct{}, maxConnections), ctx.Done()}
	dialer := net.Dialer{Timeout: connectTime}
	var work sync.WaitGroup
	work.Go(func() {
		for client, err := bounded.Accept(); err == nil; client, err = bounded.Accept() {
			work.Go(func() {
				server, err := dialer.DialContext(ctx, "tcp", address)
				if err != nil {
					_ = client.Close() // That is all that TCP can say.
					return
				}
				join(ctx, idleConn{client}, idleConn{client}, server)
			})
		}
	})
	return func() {
		cancel()
		_ = listener.Close() // Its owner may have closed it.
		work.Wait()
	}
}
