package preview_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"reeve/internal/guard/preview"
)

// opened returns a host with one site, whose server says what cookies it got and tries to set some.
func opened(t *testing.T) (*preview.Host, *preview.Site) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Set-Cookie"] = []string{"own=1; Domain=localhost; Path=/", "reeve-7878=x", "__Host-reeve=x", " reeve-preview=x", "=reeve=x"}
		_, _ = fmt.Fprint(w, "got ", r.Header.Get("Cookie"))
	}))
	t.Cleanup(server.Close)
	host := new(preview.Host)
	site := host.Open("t1", func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
	})
	t.Cleanup(site.Close)
	return host, site
}

func TestASiteAnswersOnlyItsOwnPagesInABrowserThatCameByItsLink(t *testing.T) {
	host, site := opened(t)
	send := func(method, to string, headers ...string) *httptest.ResponseRecorder {
		r, w := httptest.NewRequestWithContext(t.Context(), method, to, nil), httptest.NewRecorder()
		for i := 0; i < len(headers); i += 2 {
			r.Header.Set(headers[i], headers[i+1])
		}
		host.Before(http.NotFoundHandler()).ServeHTTP(w, r)
		return w
	}
	link, err := host.Link("t1", "http://127.0.0.1:7878", "")
	if err != nil {
		t.Fatal(err)
	}
	origin, _, _ := strings.Cut(link, "/.reeve")
	send("HEAD", link)
	pass, _, _ := strings.Cut(send("GET", link).Header().Get("Set-Cookie"), ";")
	if again := send("GET", link); pass == "" || again.Code != http.StatusForbidden {
		t.Fatalf("the link gave %q, and then %d", pass, again.Code)
	}
	for _, c := range []struct {
		want    int
		method  string
		headers []string
	}{
		{403, "GET", []string{"Cookie", "reeve-preview=guess"}},
		{403, "GET", []string{"Origin", "http://localhost:3000"}},
		{403, "GET", []string{"Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "script"}},
		{403, "POST", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}},
		{200, "GET", []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}},
		{200, "GET", []string{"Origin", origin}},
		{200, "POST", []string{"Sec-Fetch-Site", "same-origin"}},
	} {
		if got := send(c.method, origin+"/", append([]string{"Cookie", pass}, c.headers...)...); got.Code != c.want {
			t.Errorf("%s with %q: %d, want %d", c.method, c.headers, got.Code, c.want)
		}
	}
	got := send("GET", origin+"/", "Cookie", "reeve-7878=secret; own=1; "+pass)
	if set := fmt.Sprint(got.Header().Values("Set-Cookie")); got.Body.String() != "got own=1" || set != "[own=1; Path=/]" {
		t.Errorf("the server %s, and set %s", got.Body, set)
	}
	if site.Close(); send("GET", origin+"/", "Cookie", pass).Code != http.StatusGone || send("GET", "http://preview-tools.example/").Code != http.StatusNotFound {
		t.Error("a site that has ended, or a host that is none, went the wrong way")
	}
}

func TestALinkIsNeverToAHostThatCouldSetReevesCookie(t *testing.T) {
	host, _ := opened(t)
	for _, c := range []struct{ server, domain, want string }{
		{"http://localhost:7878", "", "localhost:7878"},
		{"https://reeve.example.com", "preview.example.com", "preview.example.com"},
		{"http://reeve.example.com:81", "example.net", "example.net:81"},
		{"http://reeve.example.com", "preview.example.com", ""},
		{"https://reeve.example.com", "", ""},
	} {
		link, err := host.Link("t1", c.server, c.domain)
		at, _ := url.Parse(link)
		if _, under, _ := strings.Cut(at.Host, "."); under != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v: got %q, %v", c, link, err)
		}
	}
}
