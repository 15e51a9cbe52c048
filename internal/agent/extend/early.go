package extend

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// maxMetadata bounds what an authorization server says of itself, in bytes.
const maxMetadata = 1 << 20

// An earlyServer is the way to a server that may follow MCP's revision 2025-03-26. Such a server
// names no issuer, and has the metadata at its own root, wherever on that origin its issuer is.
// The SDK expects the bare origin there, and is shown that. An issuer on another origin, or one
// that differs from what a server has named, is still refused.
type earlyServer struct {
	url string
	// named is set once any other metadata has been found, and issuer is the one that was renamed.
	named  bool
	issuer string
}

func originOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Scheme + "://" + u.Host
}

func (e *earlyServer) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(r)
	if err != nil || response.StatusCode != http.StatusOK {
		return response, err
	}
	origin := originOf(e.url)
	if e.named = e.named || r.URL.String() != origin+"/.well-known/oauth-authorization-server"; e.named {
		return response, nil
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, maxMetadata))
	if _ = response.Body.Close(); err != nil {
		return nil, err
	}
	var metadata map[string]any
	_ = json.Unmarshal(data, &metadata) // The SDK says what is wrong with it.
	if issuer, _ := metadata["issuer"].(string); strings.HasPrefix(issuer, origin+"/") {
		e.issuer, metadata["issuer"] = issuer, origin
		data, _ = json.Marshal(metadata) // It was JSON.
	}
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(data)), int64(len(data))
	return response, nil
}
