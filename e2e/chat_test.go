//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"reeve/e2e/browser"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/messenger/messengertest"
)

// realNtfy returns the address of a proxy before a real server, which loses the answer to
// the next message whenever lose is set.
func realNtfy(t *testing.T, lose *atomic.Bool) string {
	dir, err := os.MkdirTemp("", "ntfy") // A socket's path must be short.
	must(t, err)
	socket, settings := filepath.Join(dir, "socket"), filepath.Join(dir, "server.yml")
	must(t, os.WriteFile(settings, fmt.Appendf(nil, "listen-http: 127.0.0.1:0\nlisten-unix: %s\n", socket), 0o600))
	server := exec.CommandContext(t.Context(), need(t, "REEVE_E2E_NTFY", "the ntfy program"), "serve", "--config", settings)
	must(t, server.Start())
	t.Cleanup(func() {
		_ = server.Wait()
		must(t, os.RemoveAll(dir))
	})
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "ntfy"})
	proxy.Transport = &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		// The server gives no sign once it listens.
		for tick := time.Tick(20 * time.Millisecond); ; <-tick {
			if conn, err := new(net.Dialer).DialContext(ctx, "unix", socket); err == nil || t.Context().Err() != nil {
				return conn, err
			}
		}
	}}
	proxy.ModifyResponse = func(r *http.Response) error {
		if r.Request.Method == http.MethodPost && r.StatusCode == http.StatusOK && lose.Swap(false) {
			r.StatusCode = http.StatusBadGateway
		}
		return nil
	}
	front := httptest.NewServer(proxy)
	t.Cleanup(front.Close)
	return front.URL
}

func TestARealNtfyGetsEachPieceOfNewsOnce(t *testing.T) {
	var lose atomic.Bool
	address := realNtfy(t, &lose)
	model := httptest.NewServer(modeltest.New(modeltest.Steps(modeltest.Reply{Text: strings.Repeat("<\"日本\">\n", 2000)})))
	t.Cleanup(model.Close)
	u := newUser(t, fmt.Sprintf("model: compat/fake\nproviders: {compat: {base_url: %q}}\nchannels: {ntfy: {base_url: %q, to: news}}\n", model.URL+"/v1", address))
	u.env = append(u.env, "REEVE_KEYCHAIN=off")
	reeve := func(args ...string) string { return u.exits(0, os.Getenv(binaryVariable), args...) }
	u.git("init", "--quiet")
	u.git("-c", "user.name=P", "-c", "user.email=p@example.com", "commit", "--quiet", "--allow-empty", "--message", "start")
	reeve("channel", "test", "ntfy")
	lose.Store(true)
	reeve("task", "add", "Say a lot", "--verify", "true", "--allow-empty")
	for reeve("work"); reeve("outbox", "list", "--state", "pending", "--json") != "[]"; {
		reeve("work")
	}

	response, err := http.Get(address + "/news/json?poll=1")
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	var got []string
	for decoder := json.NewDecoder(response.Body); decoder.More(); {
		var m struct{ Title, Message string }
		must(t, decoder.Decode(&m))
		got = append(got, m.Title+": "+m.Message[strings.LastIndexByte(m.Message, '\n')+1:])
	}
	if want := "A test from Reeve: News will reach you here.|t1 is verified: Say a lot: There is more in Reeve."; strings.Join(got, "|") != want || lose.Load() {
		t.Errorf("the topic has %q", got)
	}
	if sent := reeve("outbox", "list", "--state", "sent", "--json"); strings.Count(sent, `"attempts":2`) != 1 {
		t.Errorf("no letter was found by a look-up: %s", sent)
	}
}

func TestAPersonIsPairedAndUnpairedInTheBrowser(t *testing.T) {
	phone := messengertest.New(t, "telegram")
	s := newSite(t, "channels: {phone: {"+phone.Settings()+"}, slack: }", nil)
	s.exits(0, "sh", "-c", `echo "$1" | "$0" secret set BOT`, os.Getenv(binaryVariable), messengertest.Token)
	phone.Connected(1)
	s.visit("/settings/channels")
	s.See("#channel-slack", "SLACK_BOT_TOKEN is not set")
	s.Click("button", "Pair a person with phone")
	s.See("#new-code code", "!pair ")
	s.inspect()
	phone.Say(messengertest.Input{User: "101", Text: browser.Eval[string](s.Tab, `document.querySelector("#new-code code").textContent`)})
	s.Reload()
	s.Click("button", "Send a test to phone")
	phone.Await("A test from Reeve")
	s.inspect()
	s.Click("button", "Unpair user101")
	s.Click("#confirm button", "Unpair")
	s.See("#channel-phone", "Nobody is paired")
}
