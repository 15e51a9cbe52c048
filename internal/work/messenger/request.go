package messenger

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"reeve/internal/platform/retry"
	"reeve/internal/platform/text"
	"reeve/internal/work/outbox"
)

const (
	// requestTimeout is longer than a long poll.
	requestTimeout = 70 * time.Second
	// A look-up reads at most maxPages, from clockSlack before its letter was made.
	maxPages   = 20
	clockSlack = 5 * time.Minute
	mediaJSON  = "application/json"
	// longestPause bounds what a service may ask for.
	longestPause = 6 * time.Hour
)

// A payload is a request's body.
type payload struct {
	mediaType string
	data      []byte
}

type object = map[string]any

func encode(value any) []byte {
	data, _ := json.Marshal(value) // Only strings, numbers and their collections are given.
	return data
}

func asJSON(value any) payload { return payload{mediaJSON, encode(value)} }

// asUpload returns a form with a file, and pairs of a name and a value.
func asUpload(field string, m Message, pairs ...string) payload {
	// A buffer takes every write.
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			_ = form.WriteField(pair[0], pair[1])
		}
	}
	file, _ := form.CreateFormFile(field, m.File)
	_, _ = file.Write(m.Data)
	_ = form.Close()
	return payload{form.FormDataContentType(), body.Bytes()}
}

func authorized(value string) http.Header { return http.Header{"Authorization": {value}} }

// An answer is a service's, with any status.
type answer struct {
	status int
	wait   time.Duration
	body   []byte
}

// request is an exchange whose answer may be decoded.
func request(ctx context.Context, method, address string, header http.Header, body payload) (answer, error) {
	a, err := exchange(ctx, method, address, header, body)
	if crowded := text.CheckValues(a.body); crowded != nil {
		a.body, err = nil, cmp.Or(err, fmt.Errorf("the answer %w", crowded))
	}
	return a, err
}

// exchange follows no redirect, and its errors leave out the URL: both could give a token
// away. It has a connection of its own, as a stale one would leave a message in doubt.
func exchange(ctx context.Context, method, address string, header http.Header, body payload) (a answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	r, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body.data))
	if err != nil {
		return a, &outbox.Refusal{Err: bare(err)}
	}
	if r.Close = true; header != nil {
		r.Header = header
	}
	if body.mediaType != "" {
		r.Header.Set("Content-Type", body.mediaType)
	}
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(r)
	if err != nil && !connected.Load() {
		return a, &outbox.Refusal{Err: bare(err), Passing: true}
	} else if err != nil {
		return a, bare(err)
	}
	defer func() { _ = response.Body.Close() }()
	a.status, a.wait = response.StatusCode, min(retry.After(response.Header, time.Now()), longestPause)
	if a.body, err = io.ReadAll(io.LimitReader(response.Body, MaxUpload+1)); len(a.body) > MaxUpload {
		err = fmt.Errorf("it is larger than %d MiB", MaxUpload>>20)
	}
	return a, err
}

func seconds(n float64) time.Duration {
	if !(n > 0) {
		return 0
	}
	return time.Duration(min(n, longestPause.Seconds()) * float64(time.Second))
}

func bare(err error) error {
	if located, ok := errors.AsType[*url.Error](err); ok {
		return located.Err
	}
	return err
}

// failure is nil for a success. The words are the service's, if it has given any.
func (a answer) failure(service, words string) error {
	if a.status/100 == 2 {
		return nil
	}
	words = text.Shorten(text.Line(cmp.Or(words, http.StatusText(a.status))), 300)
	return outbox.Answered(a.status, a.wait, fmt.Errorf("%s answered %d: %s", service, a.status, words))
}

// harmless marks the failure of a step that posts nothing, so that it may be tried again.
func harmless(err error) error {
	if _, refused := errors.AsType[*outbox.Refusal](err); refused || err == nil {
		return err
	}
	return &outbox.Refusal{Err: err, Passing: true}
}

var errTooMuchSince = fmt.Errorf("too much has been said since, so %w", outbox.ErrNoLookUp)

// within refuses an address that is neither at the host of base, nor by HTTPS in one of the domains.
func within(address, base string, domains ...string) error {
	u, errAddress := url.Parse(address)
	own, errBase := url.Parse(base)
	if errAddress == nil && errBase == nil {
		inDomain := func(domain string) bool { return strings.HasSuffix("."+u.Hostname(), "."+domain) }
		if u.Scheme == own.Scheme && u.Host == own.Host || u.Scheme == "https" && slices.ContainsFunc(domains, inDomain) {
			return nil
		}
	}
	return &outbox.Refusal{Err: errors.New("its address is not one of the service's own")}
}

func download(ctx context.Context, service, address string, header http.Header) ([]byte, error) {
	a, err := exchange(ctx, http.MethodGet, address, header, payload{})
	if err != nil {
		return nil, err
	}
	return a.body, a.failure(service, "")
}
