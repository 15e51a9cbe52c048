package extend

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"reeve/internal/platform/text"
)

// An endpoint is a server that is reached by streamable HTTP.
type endpoint struct {
	mcp.StreamableClientTransport
	headers map[string]string
	// open ends when the link is cut.
	open context.Context
	end  context.CancelFunc
	// excess is set once a reply has been too large or crowded, as the SDK drops the reason for a stream's end.
	excess atomic.Pointer[string]
}

func newEndpoint(s Server, tokens auth.OAuthHandler) *endpoint {
	e := &endpoint{headers: s.Headers}
	e.open, e.end = context.WithCancel(context.Background())
	e.Endpoint, e.OAuthHandler, e.MaxEventSize = s.URL, tokens, maxMessage+1 // Reeve's own bound comes first.
	e.HTTPClient = &http.Client{Transport: e, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if first := via[0].URL; next.URL.Scheme != first.Scheme || next.URL.Host != first.Host || len(via) > 3 {
			return errors.New("it redirects to another server, which must not get its headers")
		}
		return nil
	}}
	return e
}

// RoundTrip adds the server's headers, and bounds its answer.
func (e *endpoint) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(r.Context())
	stop := func() bool { return false }
	// The farewell comes after the cut, and has a time limit of its own.
	if r.Method != http.MethodDelete {
		stop = context.AfterFunc(e.open, cancel)
	}
	release := sync.OnceFunc(func() {
		stop()
		cancel()
	})
	r = r.Clone(ctx)
	for name, value := range e.headers {
		r.Header.Set(name, value)
	}
	response, err := http.DefaultTransport.RoundTrip(r)
	if err != nil {
		release()
		return nil, err
	}
	// The stream of notices lasts, and each of its events has a bound of its own.
	if r.Method != http.MethodGet || response.StatusCode != http.StatusOK {
		response.Body = http.MaxBytesReader(nil, response.Body, maxMessage)
	}
	// The SDK reads any answer to a GET as events.
	events := r.Method == http.MethodGet || strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream")
	response.Body = body{text.LimitValues(response.Body, events), response.Body, release, e}
	if r.Method == http.MethodPost && r.Header.Get("Mcp-Session-Id") != "" {
		spotLostSession(response)
	}
	return response, nil
}

// spotLostSession turns a server's word that it has forgotten the session into a bare 404,
// the only form that the SDK knows. Python's servers add an error, and many answer 400.
func spotLostSession(response *http.Response) {
	if response.StatusCode != http.StatusNotFound && response.StatusCode != http.StatusBadRequest {
		return
	}
	said, _ := io.ReadAll(response.Body) // The status has the failure.
	_ = response.Body.Close()
	if response.StatusCode == http.StatusNotFound || regexp.MustCompile(`(?i)no valid session|session not found|invalid session id`).Match(said) {
		response.StatusCode, said = http.StatusNotFound, nil
	}
	response.Body = io.NopCloser(bytes.NewReader(said))
}

type body struct {
	io.Reader
	io.Closer
	release func()
	from    *endpoint
}

func (b body) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if errors.Is(err, text.ErrCrowded) {
		b.from.excess.Store(new("(a message that " + text.ErrCrowded.Error() + ")"))
	} else if errors.As(err, new(*http.MaxBytesError)) {
		b.from.excess.Store(new(fmt.Sprintf("(a message of over %d MiB)", maxMessage>>20)))
	}
	return n, err
}

func (b body) Close() error {
	defer b.release()
	return b.Closer.Close()
}

func (e *endpoint) lastWords() string {
	if excess := e.excess.Load(); excess != nil {
		return *excess
	}
	return ""
}

func (e *endpoint) cut() { e.end() }

// credential is a header's value without its scheme, such as Bearer.
func credential(value string) string { return value[strings.LastIndexByte(value, ' ')+1:] }
