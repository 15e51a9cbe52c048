package egress

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"time"
)

// tunnel joins the client to the target. It fails only before it has answered.
func (p *Proxy) tunnel(serving context.Context, w http.ResponseWriter, r *http.Request, way route) error {
	connect := p.dialChecked
	if way.upstream != nil {
		connect = p.tunnelUpstream
	}
	server, err := connect(r.Context(), way)
	if err != nil {
		return err
	}
	hijacked, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return errors.Join(err, server.Close())
	}
	client := idleConn{hijacked}
	_, _ = io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n") // The pipes find a client that has gone.
	join(serving, client, io.MultiReader(io.LimitReader(buffered, int64(buffered.Reader.Buffered())), client), server)
	return nil
}

// join passes bytes both ways until both ends are done, or serving is. sent is what
// the client sends.
func join(serving context.Context, client net.Conn, sent io.Reader, server net.Conn) {
	hangUp := func() { _, _ = client.Close(), server.Close() }
	defer hangUp()
	defer context.AfterFunc(serving, hangUp)()
	pipe := func(to net.Conn, from io.Reader) {
		if _, err := io.Copy(to, from); err != nil || closeWrite(to) != nil {
			hangUp()
		}
	}
	var upward sync.WaitGroup
	upward.Go(func() { pipe(server, sent) })
	pipe(client, server)
	upward.Wait()
}

// forward passes on a plain request, less its hop-by-hop headers. Each has its
// own connection, so none can use one that was checked for another.
func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, way route) (err error) {
	relay := httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Host, r.Out.URL.RawQuery = way.String(), r.In.URL.RawQuery
			// An upstream proxy takes its target from this.
			r.Out.Host = strings.TrimSuffix(way.String(), ":80")
		},
		Transport: &http.Transport{
			Proxy: http.ProxyURL(way.upstream),
			// The transport's own context outlives the request.
			DialContext: func(context.Context, string, string) (net.Conn, error) {
				if way.upstream != nil {
					return p.dialUpstream(r.Context(), way.upstream)
				}
				return p.dialChecked(r.Context(), way)
			},
			DisableKeepAlives:      true,
			DisableCompression:     true,
			MaxResponseHeaderBytes: maxHeaderBytes,
			TLSHandshakeTimeout:    connectTime,
		},
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode == http.StatusProxyAuthRequired {
				return errors.New("the user's own proxy wants another user or password")
			}
			return nil
		},
		FlushInterval: -1,
		ErrorLog:      silence(),
		ErrorHandler:  func(_ http.ResponseWriter, _ *http.Request, failure error) { err = failure },
	}
	relay.ServeHTTP(w, r)
	return err
}

// An idleConn fails once nothing has been read or written for idleTime.
type idleConn struct{ net.Conn }

func (c idleConn) Read(p []byte) (int, error) {
	c.extend()
	return c.Conn.Read(p)
}

func (c idleConn) Write(p []byte) (int, error) {
	c.extend()
	return c.Conn.Write(p)
}

// extend fails only on a closed connection, which the next step reports.
func (c idleConn) extend() { _ = c.SetDeadline(time.Now().Add(idleTime)) }

func (c idleConn) CloseWrite() error { return closeWrite(c.Conn) }

// closeWrite tells the other end that no more will come, and still listens.
func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
