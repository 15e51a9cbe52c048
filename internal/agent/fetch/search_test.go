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

func TestTooManyWordsForBraveAreNotBlamedOnTheKey(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnprocessableEntity) }))
	defer server.Close()
	for words, want := range map[int]string{50: "Check its key", 51: "over 50 words"} {
		if _, err := fetch.Brave(server.URL, "key").Search(t.Context(), http.DefaultTransport, strings.Repeat("go ", words)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%d words: %v", words, err)
		}
	}
}
