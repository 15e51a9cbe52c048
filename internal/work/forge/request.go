package forge

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

const (
	requestTime  = time.Minute
	maxRedirects = 5
	maxAnswer    = 16 << 20
	// maxLog is how much of a log is read in search of its end.
	maxLog = 256 << 20
)

// An api is one project at one service.
type api struct {
	client  *Client
	service Service
	// web and root are the addresses of its pages and of its API.
	web, root string
	project   string
}

type request struct {
	method, path string
	query        url.Values
	body         any
	etag         string
	// download lets a redirect lead to another host, without the token.
	download bool
}

func (a *api) name() string { return a.service.Kind.traits().name }

func (a *api) address(r request) string {
	if len(r.query) == 0 {
		return a.root + r.path
	}
	return a.root + r.path + "?" + r.query.Encode()
}

func (a *api) digest(of string) digest {
	return sha256.Sum256([]byte(a.authorization() + "\n" + of))
}

func (a *api) authorization() string {
	switch s := a.service; {
	case s.Kind == Jira && s.User != "":
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(s.User+":"+s.Token))
	case s.Kind == Linear && strings.HasPrefix(s.Token, "lin_api_"):
		return s.Token
	}
	return "Bearer " + a.service.Token
}

// get decodes the answer to a GET.
func (a *api) get(ctx context.Context, path string, query url.Values, into any) error {
	_, err := a.page(ctx, request{path: path, query: query}, into, nil)
	return err
}

// page is get that also returns the link to the next page. If full is not nil, it reports
// whether what was decoded fills a page.
func (a *api) page(ctx context.Context, r request, into any, full func() bool) (next string, err error) {
	q := question{a.digest(a.address(r)), reflect.TypeOf(into)}
	known := a.client.recall(q)
	r.method, r.etag = http.MethodGet, known.etag
	err = a.do(ctx, r, func(resp *http.Response) error {
		next = nextLink(resp.Header.Values("Link"))
		if resp.StatusCode == http.StatusNotModified {
			if len(resp.Header.Values("Link")) == 0 {
				next = known.next
			}
			return json.Unmarshal(known.body, into)
		}
		if err := a.decode(resp, into); err != nil {
			return err
		}
		fresh := answer{etag: resp.Header.Get("ETag"), next: next}
		// A full last page keeps its ETag when another page comes to follow it.
		if next == "" && full != nil && full() {
			fresh.etag = ""
		}
		if fresh.etag != "" {
			if fresh.body, err = json.Marshal(into); err != nil {
				return err
			}
		}
		a.client.keep(q, fresh)
		return nil
	})
	return next, err
}

// send makes one request with a JSON body, and decodes its answer unless into is nil.
func (a *api) send(ctx context.Context, method, path string, body, into any) error {
	return a.do(ctx, request{method: method, path: path, body: body}, func(resp *http.Response) error {
		if into == nil {
			return nil
		}
		return a.decode(resp, into)
	})
}

// tail returns the last bytes of a log, or "" if there is none or it has expired.
func (a *api) tail(ctx context.Context, path string, most int) (string, error) {
	var end []byte
	most = min(max(most, 0), maxAnswer)
	err := a.do(ctx, request{method: http.MethodGet, path: path, download: true}, func(resp *http.Response) error {
		body, chunk := io.LimitReader(resp.Body, maxLog), make([]byte, 32<<10)
		for {
			n, err := body.Read(chunk)
			if end = append(end, chunk[:n]...); len(end) > 2*most+len(chunk) {
				end = append(end[:0], end[len(end)-most-1:]...)
			}
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return a.broken(err)
			}
		}
	})
	if answered(err, http.StatusNotFound) || answered(err, http.StatusGone) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return text.Tail(string(end), most), nil
}

// do is the one place where a request is sent. It calls read only for a success.
func (a *api) do(ctx context.Context, r request, read func(*http.Response) error) error {
	if wait := max(a.client.wait(a.digest(a.root)), a.client.wait(a.allowance(r.path))); wait > 0 {
		return a.held(wait)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	req, err := a.build(ctx, r)
	if err != nil {
		return err
	}
	resp, err := (&http.Client{Transport: a.client.Transport, CheckRedirect: r.follow}).Do(req)
	if err != nil {
		return a.broken(err)
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode/100 == 2 || resp.StatusCode == http.StatusNotModified && r.etag != "" {
		if wait := untilReset(resp.Header, a.client.now()); wait > 0 {
			a.client.limit(a.allowance(r.path), wait)
		}
		return read(resp)
	}
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxRefusal))
	return a.refused(r.path, resp, body)
}

// allowance names the rate limit that a path counts against. GitHub's searches have a small one of their own.
func (a *api) allowance(path string) digest {
	if a.service.Kind == GitHub && strings.HasPrefix(path, "/search/") {
		return a.digest(a.root + "/search")
	}
	return a.digest(a.root)
}

func (a *api) build(ctx context.Context, r request) (*http.Request, error) {
	var body io.Reader
	if r.body != nil {
		data, err := json.Marshal(r.body)
		if err != nil {
			return nil, err
		}
		body = bytes.NewReader(data)
	}
	req, err := http.NewRequestWithContext(ctx, r.method, a.address(r), body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", a.authorization())
	req.Header.Set("User-Agent", "reeve")
	req.Header.Set("Accept", "application/json")
	if a.service.Kind == GitHub {
		req.Header.Set("Accept", "application/vnd.github+json")
		req.Header.Set("X-GitHub-Api-Version", "2022-11-28")
	}
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if r.etag != "" {
		req.Header.Set("If-None-Match", r.etag)
	}
	return req, nil
}

// follow decides on a redirect. One that turns a write into a GET would look like its success.
func (r request) follow(next *http.Request, via []*http.Request) error {
	first := via[0].URL
	if len(via) > maxRedirects || next.Method != r.method {
		return http.ErrUseLastResponse
	}
	if next.URL.Scheme == first.Scheme && hostOf(next.URL) == hostOf(first) {
		return nil
	}
	if !r.download || next.URL.Scheme != "https" && next.URL.Scheme != first.Scheme {
		return http.ErrUseLastResponse
	}
	// net/http would keep it for a subdomain, or for another port.
	next.Header.Del("Authorization")
	next.Header.Del("Referer")
	return nil
}

func (a *api) decode(resp *http.Response, into any) error {
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer+1))
	if err != nil {
		return a.broken(err)
	}
	if len(data) > maxAnswer {
		return fmt.Errorf("%s's answer is over %s", a.name(), text.Size(maxAnswer))
	}
	if err := text.CheckValues(data); err != nil {
		return fmt.Errorf("%s's answer %w", a.name(), err)
	}
	if err := json.Unmarshal(data, into); err != nil {
		return hint.With(fmt.Errorf("can't read %s's answer: %s", a.name(), a.quote(err.Error())),
			"Check that %s is the address of %s, with no sign-in page in front of it.", a.web, a.name())
	}
	return nil
}

// broken words a request that got no whole answer.
func (a *api) broken(err error) error {
	// The URL is left out, since that of a download is signed.
	if u, ok := errors.AsType[*url.Error](err); ok {
		err = u.Err
	}
	return hint.With(fmt.Errorf("no answer from %s at %s: %w", a.name(), a.web, err), "Check the address and the network.")
}
