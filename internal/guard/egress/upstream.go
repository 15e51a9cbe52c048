package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"golang.org/x/net/http/httpproxy"
)

// upstreamFor returns the user's own proxy for a target, or nil.
func (p *Proxy) upstreamFor(to target, tunnel bool) (*url.URL, error) {
	if p.Getenv == nil {
		return nil, nil
	}
	config := httpproxy.Config{
		HTTPProxy:  cmp.Or(p.Getenv("HTTP_PROXY"), p.Getenv("http_proxy")),
		HTTPSProxy: cmp.Or(p.Getenv("HTTPS_PROXY"), p.Getenv("https_proxy")),
		NoProxy:    cmp.Or(p.Getenv("NO_PROXY"), p.Getenv("no_proxy")),
	}
	wanted := &url.URL{Scheme: "http", Host: to.String()}
	if tunnel {
		wanted.Scheme = "https"
	}
	// The parser's error would repeat the proxy's password.
	upstream, err := config.ProxyFunc()(wanted)
	if err != nil || upstream != nil && upstream.Scheme != "http" && upstream.Scheme != "https" {
		return nil, errors.New("the user's HTTP_PROXY and HTTPS_PROXY must be http:// or https:// URLs")
	}
	return upstream, nil
}

// dialUpstream connects to the user's own proxy, wherever that is.
func (p *Proxy) dialUpstream(ctx context.Context, upstream *url.URL) (net.Conn, error) {
	to, err := targetOf(upstream)
	if err != nil {
		return nil, fmt.Errorf("the user's own proxy: %w", err)
	}
	return p.dial(ctx, to, connectTime)
}

// tunnelUpstream has the user's own proxy connect to a route's target.
func (p *Proxy) tunnelUpstream(ctx context.Context, way route) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTime)
	defer cancel()
	raw, err := p.dialUpstream(ctx, way.upstream)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	conn := raw
	if way.upstream.Scheme == "https" {
		conn = tls.Client(raw, &tls.Config{ServerName: way.upstream.Hostname()})
	}
	if err := requestTunnel(conn, way); err != nil {
		_ = raw.Close()
		return nil, fmt.Errorf("the user's own proxy: %w", err)
	}
	return conn, nil
}

func requestTunnel(conn net.Conn, way route) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: way.String()}, Host: way.String(), Header: http.Header{}}
	if user := way.upstream.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	// The body is the tunnel, so it stays open.
	response, err := http.ReadResponse(bufio.NewReader(byteReader{io.LimitReader(conn, maxHeaderBytes)}), request)
	if err == nil && response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return err
}

// A byteReader keeps a buffer from taking what a server says first in a tunnel.
type byteReader struct{ io.Reader }

func (r byteReader) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), 1)]) }
