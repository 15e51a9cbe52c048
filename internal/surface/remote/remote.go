// Package remote carries operations out on a server, so that a command gives the
// same results, errors and exit codes there as on the home. The token goes to
// that server and nowhere else.
package remote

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

	"reeve/internal/guard/access"
	"reeve/internal/op"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/surface/api"
)

const (
	connectTimeout = 10 * time.Second
	// maxAnswer bounds one JSON answer or event, and maxProblem one error.
	maxAnswer, maxProblem = 256 << 20, 1 << 20
)

// A Client calls one server.
type Client struct {
	// Tenant, if set, is the one that every request is for.
	Tenant string
	// Transport carries the requests.
	Transport http.RoundTripper
	server    *url.URL
	token     string
}

// New returns a client of the server at a URL. With no token it uses the home's,
// but only for a server on this machine.
func New(server, token string, home config.Home) (*Client, error) {
	at, err := access.ParseServer("REEVE_SERVER", server)
	if err != nil {
		return nil, err
	}
	source := "REEVE_TOKEN"
	if token = strings.TrimSpace(token); token == "" && home.Data != "" && access.IsLoopback(at.Hostname()) {
		token, source = access.SavedToken(home.Data), access.TokenFile(home.Data)
	}
	if token == "" {
		return nil, hint.With(hint.Unauthenticated.Refusef("there is no token for the server at %s", at),
			"Set REEVE_TOKEN to the one in the file `token` of the server's home, or to one from `reeve token create`.")
	}
	return &Client{server: at, token: token, Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout, IdleConnTimeout: time.Minute, ForceAttemptHTTP2: true,
	}}, access.CheckToken(source, token)
}

// Call is an op.Node's Remote. A Document or a Feed holds its connection until it
// has been written or followed, or ctx ends.
func (c *Client) Call(ctx context.Context, s op.Spec, in, out any) error {
	r, err := c.request(ctx, s, in)
	if err != nil {
		return err
	}
	if feed, ok := out.(*op.Feed); ok {
		*feed, err = c.feed(r)
		return err
	}
	answer, err := c.send(r)
	if err != nil {
		return err
	}
	if document, ok := out.(*op.Document); ok {
		*document = op.Document{MediaType: answer.Header.Get("Content-Type"), Write: func(w io.Writer) error {
			defer func() { _ = answer.Body.Close() }()
			_, err := io.Copy(w, answer.Body)
			if errors.Is(err, io.ErrUnexpectedEOF) {
				return hint.With(fmt.Errorf("the server at %s broke off its answer", c.server), "Its log says why.")
			}
			return err
		}}
		return nil
	}
	defer func() { _ = answer.Body.Close() }()
	if err := json.NewDecoder(io.LimitReader(answer.Body, maxAnswer)).Decode(out); err != nil {
		return hint.With(fmt.Errorf("the answer of %s can't be read: %w", c.server, err), checkServer)
	}
	return nil
}

const checkServer = "Check that REEVE_SERVER is the URL of a Reeve server."

// send returns a successful answer. It uses the transport itself, which follows
// no redirect.
func (c *Client) send(r *http.Request) (*http.Response, error) {
	answer, err := c.Transport.RoundTrip(r)
	switch {
	case err != nil && r.Context().Err() != nil:
		return nil, r.Context().Err()
	case err != nil:
		return nil, c.unreachable(err)
	case answer.StatusCode/100 == 2:
		return answer, nil
	}
	defer func() { _ = answer.Body.Close() }()
	var p api.Problem
	if strings.HasPrefix(answer.Header.Get("Content-Type"), api.MediaProblem) &&
		json.NewDecoder(io.LimitReader(answer.Body, maxProblem)).Decode(&p) == nil && p.Detail != "" {
		return nil, p.Err()
	}
	err = fmt.Errorf("%s answered %d %s", c.server, answer.StatusCode, http.StatusText(answer.StatusCode))
	switch answer.StatusCode / 100 {
	case 3:
		return nil, hint.With(err, "The token is never sent on to another address. Set REEVE_SERVER to the server's own URL.")
	case 5:
		return nil, hint.With(hint.Unavailable.Mark(err), "Check that the server behind that proxy is running.")
	}
	return nil, hint.With(err, checkServer)
}

func (c *Client) unreachable(cause error) error {
	advice := "Start it with `reeve serve`, or unset REEVE_SERVER to work on the home directly."
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](cause); untrusted {
		advice = "Use a name that its certificate has, and have this machine trust the certificate's issuer."
	} else if failed, ok := errors.AsType[*net.OpError](cause); !ok || failed.Op != "dial" {
		advice = "It may have got the request. With --request-id, a repeat is safe."
	}
	return hint.With(hint.Unavailable.Mark(fmt.Errorf("the server at %s can't be reached: %w", c.server, cause)), "%s", advice)
}
