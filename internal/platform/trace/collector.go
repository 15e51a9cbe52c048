package trace

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/retry"
)

const (
	requestTimeout = 10 * time.Second
	maxAnswer      = 64 << 10
)

// A collector is where spans go, as the standard variables describe it.
type collector struct {
	url     string
	headers map[string]string
	// mistake is what is wrong with the variables. It is reported in place of each
	// export, so that a command which makes no span never hears of it.
	mistake error
}

// findCollector reports false if traces are off.
func findCollector(getenv func(string) string) (c collector, on bool) {
	setting := func(name string) string {
		return cmp.Or(getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	c.url = setting("ENDPOINT")
	if c.url == "" || strings.EqualFold(getenv("OTEL_SDK_DISABLED"), "true") || strings.EqualFold(getenv("OTEL_TRACES_EXPORTER"), "none") {
		return c, false
	}
	at, err := url.Parse(c.url)
	switch {
	case err != nil || at.Host == "" || at.Scheme != "http" && at.Scheme != "https":
		c.mistake = errors.New("the OTLP endpoint is not a URL such as http://localhost:4318")
	case setting("PROTOCOL") == "grpc":
		c.mistake = errors.New("the OTLP protocol is grpc, and Reeve speaks only HTTP: set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL to http/json, and the endpoint to the HTTP port")
	case getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "":
		c.url = at.JoinPath("v1/traces").String()
	}
	c.headers = pairs(setting("HEADERS"))
	return c, true
}

// pairs reads a list such as a=1,b=two%20words, and passes over what is no pair.
func pairs(list string) map[string]string {
	found := map[string]string{}
	for pair := range strings.SplitSeq(list, ",") {
		key, encoded, ok := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(encoded))
		if key = strings.TrimSpace(key); ok && err == nil && key != "" {
			found[key] = value
		}
	}
	return found
}

// A setback is a failure after which another try could work, and the wait that the collector asks for.
type setback struct {
	error
	wait time.Duration
}

// send posts a request once.
func (c collector) send(ctx context.Context, body []byte) error {
	if c.mistake != nil {
		return c.mistake
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	for name, value := range c.headers {
		r.Header.Set(name, value)
	}
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("User-Agent", "reeve")
	// The headers may hold a key, which goes to this address alone.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	answer, err := client.Do(r)
	if err != nil {
		// The URL is left out, since its query may hold a secret.
		return setback{error: cmp.Or(errors.Unwrap(err), err)}
	}
	defer func() { _ = answer.Body.Close() }()
	return judge(answer)
}

// judge leaves out the collector's own words, which may repeat a header.
func judge(answer *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(answer.Body, maxAnswer)) // The status alone will do.
	if answer.StatusCode/100 == 2 {
		var taken struct {
			PartialSuccess struct{ RejectedSpans json.Number }
		}
		_ = json.Unmarshal(body, &taken)
		if rejected, _ := taken.PartialSuccess.RejectedSpans.Int64(); rejected > 0 {
			return fmt.Errorf("the collector rejected %d of the spans", rejected)
		}
		return nil
	}
	err := fmt.Errorf("the collector answered %d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
	if slices.Contains([]int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}, answer.StatusCode) {
		return setback{err, retry.After(answer.Header, time.Now())}
	}
	return err
}
