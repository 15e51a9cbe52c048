// Package wire carries JSON requests to a model's server and streams of JSON
// back. A request and its key go to one origin only, every read is bounded, and
// whatever form an error takes, it comes back as a model.Failure.
package wire

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"reeve/internal/platform/model"
	"reeve/internal/platform/text"
	"reeve/internal/platform/trace"
)

const (
	maxRedirects = 5
	// maxDocument bounds an answer that is not a stream.
	maxDocument = 8 << 20
	// lingerTime is how long a finished stream may take to close, so that its
	// connection can be used again.
	lingerTime = 50 * time.Millisecond
)

// A Server is a base URL and the headers that go to it.
type Server struct {
	base   *url.URL
	header http.Header
	client *http.Client
}

// NewServer returns the server at base. It is reached through the proxy that
// HTTPS_PROXY, HTTP_PROXY and NO_PROXY name.
func NewServer(base *url.URL, header http.Header) *Server {
	return &Server{base: base, header: header, client: &http.Client{CheckRedirect: stayAtOrigin}}
}

// Host is the server's host name.
func (s *Server) Host() string { return s.base.Hostname() }

// Origin is the server's scheme, host and port.
func (s *Server) Origin() string { return s.base.Scheme + "://" + s.base.Host }

func stayAtOrigin(req *http.Request, via []*http.Request) error {
	first := via[0].URL
	if req.URL.Scheme != first.Scheme || req.URL.Host != first.Host || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// Stream posts body to path, and passes each JSON value of the answer to handle
// until that reports the last. The data is valid only during the call. If the
// answer ends before then, the error is ErrUnfinished.
func (s *Server) Stream(ctx context.Context, path string, body Body, handle func(data []byte) (last bool, err error)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	resp, err := s.send(ctx, path, body)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if err := readEvents(resp.Body, handle); err != nil {
		return err
	}
	defer time.AfterFunc(lingerTime, cancel).Stop()
	_, _ = io.CopyN(io.Discard, resp.Body, maxDocument)
	return nil
}

// Fetch posts body to path, or with a nil body gets it, and decodes the answer.
func (s *Server) Fetch(ctx context.Context, path string, body Body, answer any) error {
	resp, err := s.send(ctx, path, body)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	return json.NewDecoder(text.LimitValues(text.LimitSize(resp.Body, "the answer", maxDocument), false)).Decode(answer)
}

// send returns a response that has a status of success.
func (s *Server) send(ctx context.Context, path string, body Body) (*http.Response, error) {
	req, err := s.request(ctx, path, body)
	if err != nil {
		return nil, &model.Failure{Message: "can't write the request: " + err.Error(), Final: true}
	}
	resp, err := s.client.Do(req)
	if err != nil {
		return nil, s.unreachable(err)
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		defer func() { _ = resp.Body.Close() }()
		return nil, refusal(resp)
	}
	return resp, nil
}

func (s *Server) request(ctx context.Context, path string, body Body) (*http.Request, error) {
	path, query, _ := strings.Cut(path, "?")
	target := s.base.JoinPath(path)
	target.RawQuery = strings.Trim(target.RawQuery+"&"+query, "&")
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	if body != nil {
		req.Method = http.MethodPost
		if err := body.attach(req); err != nil {
			return nil, err
		}
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "reeve")
	trace.Inject(ctx, req.Header)
	for name, values := range s.header {
		req.Header[name] = values
	}
	return req, nil
}

// unreachable tells a request that never arrived from one that may have.
func (s *Server) unreachable(err error) error {
	// The URL is left out, since its query may hold a secret.
	if u, ok := errors.AsType[*url.Error](err); ok {
		err = u.Err
	}
	failure := &model.Failure{Message: fmt.Sprintf("can't reach %s: %v", s.base.Host, err)}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case untrusted:
		failure.Final, failure.Advice = true, "If the server has a private authority, name its certificate in SSL_CERT_FILE."
	case errors.Is(err, http.ErrSchemeMismatch):
		failure.Final, failure.Advice = true, "Begin the base URL with http://."
	case op != nil && (op.Op == "dial" || op.Op == "proxyconnect"):
		failure.Advice = "Check that the server is running, and that the base URL is right."
	default:
		return fmt.Errorf("no answer from %s: %w", s.base.Host, err)
	}
	return failure
}
