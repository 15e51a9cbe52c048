// Package preview lets a person's browser reach a server that runs in a sandbox.
//
// What that server sends is an agent's work, so it must not act as Reeve. A browser shares
// cookies between the ports of a host, so each site gets a host name of its own: it is sent
// none of Reeve's cookies, and can set none. A site answers only a browser that has come by
// one of its links, and no other page in that browser.
package preview

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
)

// A site's host name begins with prefix, its name, and labelSize random letters.
const prefix, labelSize = "preview-", 16

// ErrNoSite means that this process serves no site of that name.
var ErrNoSite = errors.New("there is no such preview")

// A Host serves the sites of one process. Its zero value is ready.
type Host struct {
	mu    sync.Mutex
	sites map[string]*Site // by the first label of their host names
	// own serves them where no server of Reeve's does, at ownURL.
	own     *http.Server
	ownURL  string
	serving sync.WaitGroup
}

// Open adds a site, whose name is lower-case letters and digits. dial connects to its server.
func (h *Host) Open(name string, dial func(context.Context) (net.Conn, error)) *Site {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.sites == nil {
		h.sites = map[string]*Site{}
	}
	// A new name each time leaves nothing of an earlier site, such as a service worker, in force.
	label := prefix + name + "-" + strings.ToLower(rand.Text()[:labelSize])
	h.sites[label] = newSite(name, dial, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.sites, label)
	})
	return h.sites[label]
}

// Before returns a handler that answers for the sites, and leaves other hosts to next.
func (h *Host) Before(next http.Handler) http.Handler {
	return Before(next, func() []*Host { return []*Host{h} })
}

// Before is Host.Before for the sites of several.
func Before(next http.Handler, hosts func() []*Host) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		label, _, _ := strings.Cut(strings.ToLower(r.Host), ".")
		if !strings.HasPrefix(label, prefix) || len(label)-strings.LastIndexByte(label, '-')-1 != labelSize {
			next.ServeHTTP(w, r)
			return
		}
		var site *Site
		for _, h := range hosts() {
			h.mu.Lock()
			site = cmp.Or(site, h.sites[label])
			h.mu.Unlock()
		}
		if site == nil {
			say(w, http.StatusGone, "This preview has ended. Start the task's dev server again.")
			return
		}
		site.ServeHTTP(w, r)
	})
}

// Link returns a URL that lets one browser into a site. server is where that browser reaches
// the handler of Before, or "" if there is none. domain, unless "", has a wildcard that leads there.
func (h *Host) Link(name, server, domain string) (_ string, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for label, site := range h.sites {
		if site.name != name {
			continue
		}
		if server == "" {
			if server, err = h.listen(); err != nil {
				return "", err
			}
			domain = ""
		}
		at, err := address(label, server, domain)
		if err != nil {
			return "", err
		}
		at.Path, at.RawQuery = entrance, "code="+site.invite(at.Scheme+"://"+at.Host)
		return at.String(), nil
	}
	return "", ErrNoSite
}

// address keeps the server's scheme and port.
func address(label, server, domain string) (*url.URL, error) {
	at, err := url.Parse(server)
	switch {
	case err != nil:
		return nil, err
	case domain == "" && access.IsLoopback(at.Hostname()):
		// Browsers take every name under it for this machine, and each for a site of its own.
		domain = "localhost"
	case domain == "":
		return nil, hint.With(hint.Conflict.Refusef("a preview needs a host name of its own, and this server has none to give"),
			"Point a wildcard such as *.preview.example.net at it, and set server.preview_domain. Or reach it as localhost, by ssh -L.")
	case at.Scheme != "https" && lastLabels(domain) == lastLabels(at.Hostname()):
		// Only over TLS does Reeve's cookie have the prefix that no other host can set.
		return nil, hint.With(hint.Conflict.Refusef("a preview under %s could set cookies for %s", domain, at.Hostname()),
			"Serve Reeve over TLS, or give server.preview_domain a name under another domain.")
	}
	at.Host = strings.TrimSuffix(label+"."+domain+":"+at.Port(), ":")
	return at, nil
}

func lastLabels(host string) string {
	labels := strings.Split(strings.ToLower(strings.TrimSuffix(host, ".")), ".")
	return strings.Join(labels[max(len(labels)-2, 0):], ".")
}

func (h *Host) listen() (string, error) {
	if h.own != nil {
		return h.ownURL, nil
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	own := &http.Server{Handler: h.Before(http.NotFoundHandler()), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	h.own, h.ownURL = own, "http://"+listener.Addr().String()
	h.serving.Go(func() { _ = own.Serve(listener) }) // It ends when it is closed.
	return h.ownURL, nil
}

// Close stops listening, if Link began that.
func (h *Host) Close() {
	h.mu.Lock()
	own := h.own
	h.own = nil
	h.mu.Unlock()
	if own != nil {
		_ = own.Close() // Its connections have nothing to lose.
	}
	h.serving.Wait()
}
