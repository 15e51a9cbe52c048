package connect

import (
	"net/url"
	"testing"
)

func TestUnboundKeyGoesOnlyToTheMakerOrLoopback(t *testing.T) {
	maker := &url.URL{Scheme: "https", Host: "maker.invalid"}
	for flag, want := range map[string]bool{
		"https://MAKER.invalid:443/": true, "http://localhost:1": true, "http://[::1]:1": true,
		"http://maker.invalid": false, "https://other.invalid": false, "http://localhost.invalid": false, "http://192.0.2.1": false,
	} {
		flagged, err := parseURL("--base-url", flag)
		if got := (baseURLs{standard: maker, flagged: flagged}).allow(nil); err != nil || got != want {
			t.Errorf("%s: got %v, %v", flag, got, err)
		}
	}
}

func TestOllamaHostNeedsNoSchemeOrPort(t *testing.T) {
	for host, want := range map[string]string{
		"box.invalid": "http://box.invalid:11434/", "0.0.0.0": "http://127.0.0.1:11434/", ":9": "http://127.0.0.1:9/",
		"[::1]": "http://[::1]:11434/", "box.invalid:9/llm": "http://box.invalid:9/llm", "https://box.invalid": "https://box.invalid",
	} {
		if got := ollamaURL(host); got != want {
			t.Errorf("%s: got %s, want %s", host, got, want)
		}
	}
}
