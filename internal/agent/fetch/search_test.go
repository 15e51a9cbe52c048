package fetch_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"reeve/internal/agent/fetch"
)

func TestASearchThatFailedIsNotOneThatFoundNothing(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{200, `{"results":[],"unresponsive_engines":[]}`, "<nil>"},
		{200, `{"results":[],"unresponsive_engines":[["google","CAPTCHA"]]}`, "google CAPTCHA"},
		{200, `{"results":[{"title":"Go"}],"unresponsive_engines":[["google","CAPTCHA"]]}`, "<nil>"},
		{429, "", "no more searches"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, c.body, c.status) }))
		_, err := fetch.SearXNG(server.URL).Search(t.Context(), http.DefaultTransport, "go")
		if server.Close(); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
