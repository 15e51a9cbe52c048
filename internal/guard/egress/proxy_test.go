package egress

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A world is a proxy whose every lookup is made up, and whose every dial, to
// whatever address, arrives at the test's own server.
type world struct {
	Proxy
	t     *testing.T
	names map[string]string
	url   *url.URL
	env   []string
	stop  func()

	mu     sync.Mutex
	events []string
}

func newWorld(t *testing.T, handler http.HandlerFunc, adjust func(*world)) *world {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	w := &world{t: t, names: map[string]string{"site.test": "203.0.113.7", "named.test": "10.0.0.7", "mixed.test": "203.0.113.7 10.0.0.7"}}
	w.Proxy = Proxy{
		Resolver: w,
		Decide: func(_ context.Context, host string, port int) Verdict {
			w.note("decide %s %d", host, port)
			return Verdict{Allowed: host != "denied.test", Named: host == "named.test", Reason: "a rule denies it"}
		},
		Refused: func(host, _ string) { w.note("refused %s", host) },
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			if w.note("dial %s", address); strings.HasPrefix(address, "[2001:db8::dead]") {
				return nil, errors.New("unreachable")
			}
			return net.Dial("tcp", server.Listener.Addr().String())
		},
		OwnAddresses: func() ([]net.Addr, error) { return []net.Addr{&net.IPNet{IP: net.IPv4(203, 0, 113, 99)}}, nil },
	}
	if adjust != nil {
		adjust(w)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	w.env, w.stop = w.Serve(listener)
	t.Cleanup(w.stop)
	w.url, err = url.Parse(toolbox{w.env}.getenv("HTTPS_PROXY"))
	must(t, err)
	return w
}

func (w *world) LookupNetIP(_ context.Context, _, host string) (found []netip.Addr, err error) {
	w.note("lookup %s", host)
	for address := range strings.FieldsSeq(w.names[host]) {
		found = append(found, netip.MustParseAddr(address))
	}
	return found, nil
}

func (w *world) note(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events = append(w.events, fmt.Sprintf(format, args...))
}

func (w *world) wantEvents(want ...string) {
	w.t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Equal(w.events, want) {
		w.t.Errorf("saw %q, want %q", w.events, want)
	}
	w.events = nil
}

func (w *world) send(request, more string) *net.TCPConn {
	conn, err := net.Dial("tcp", w.url.Host)
	must(w.t, err)
	w.t.Cleanup(func() { _ = conn.Close() })
	login := base64.StdEncoding.EncodeToString([]byte(w.url.User.String()))
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: other.test\r\nProxy-Authorization: Basic %s\r\n%s", request, login, more)
	must(w.t, err)
	return conn.(*net.TCPConn)
}

const throughTunnel = "\r\nGET /inner HTTP/1.0\r\n\r\n"

// want sends a request, and checks that all that comes back has each of parts.
func (w *world) want(request, more string, parts ...string) {
	w.t.Helper()
	conn := w.send(request, "Connection: close\r\n"+more)
	var got strings.Builder
	_, _ = io.Copy(&got, conn) // A refusal may end in a reset.
	for _, part := range parts {
		if !strings.Contains(got.String(), part) {
			w.t.Errorf("%s gave %q, want %q", request, &got, part)
		}
	}
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = fmt.Fprintf(w, "%s %s %s login=%q hop=%q end=%q %s", r.Method, r.Host, r.RequestURI,
		r.Header.Get("Proxy-Authorization"), r.Header.Get("Hop"), r.Header.Get("End"), body)
}

func TestAllowedHostIsResolvedOnceAndItsAddressDialled(t *testing.T) {
	w := newWorld(t, echo, func(w *world) { w.names["xn--bcher-kva.test"] = "2001:db8::dead 2001:db8::2 203.0.113.8" })
	w.want("CONNECT SITE.test.:443", throughTunnel, "200 Connection established", "GET  /inner")
	w.wantEvents("decide site.test 443", "lookup site.test", "dial 203.0.113.7:443")
	w.want("POST http://site.test/a%2Fb?c;d", "Connection: Hop\r\nHop: 1\r\nEnd: 2\r\nContent-Length: 2\r\n\r\nhi", `POST site.test /a%2Fb?c;d login="" hop="" end="2" hi`)
	w.wantEvents("decide site.test 80", "lookup site.test", "dial 203.0.113.7:80")
	w.want("CONNECT Bücher.test:1", throughTunnel, "/inner")
	w.wantEvents("decide xn--bcher-kva.test 1", "lookup xn--bcher-kva.test", "dial [2001:db8::dead]:1", "dial 203.0.113.8:1")
}

func TestRefusedHostIsNeverLookedUp(t *testing.T) {
	w := newWorld(t, echo, nil)
	for _, request := range []string{"CONNECT denied.test:80", "GET http://site.test@denied.test/"} {
		w.want(request, "\r\n", "403", "a rule denies it")
		w.wantEvents("decide denied.test 80", "refused denied.test")
	}
	for _, host := range []string{"127.1", "2130706433", "0x7f000001", "0177.0.0.1", "10.0.0.1.", "１０.0.0.1", "a..test", "*.test"} {
		w.want("CONNECT "+host+":80", "\r\n", "403")
		w.wantEvents("refused " + host)
	}
	w.want("CONNECT site.test:0", "\r\n", "403", "port")
}

func TestOnlyARuleOpensAnAddressThatIsNotPublic(t *testing.T) {
	addresses := strings.Fields(`127.0.0.2 ::1 0.0.0.0 0.1.2.3 :: 10.1.2.3 172.16.0.1 192.168.0.1 fd00::1 169.254.1.1 fe80::1%eth0 100.64.0.1 224.0.0.1
		ff02::1 255.255.255.255 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1 203.0.113.99 64:ff9b::cb00:7163`)
	w := newWorld(t, echo, func(w *world) {
		for i, address := range addresses {
			w.names[fmt.Sprint("n", i)] = "203.0.113.7 " + address
		}
		w.names["nat64.test"] = "64:ff9b::cb00:7107"
		w.NamesAddress = func(a netip.Addr, port int) bool { return a.String() == "10.0.0.7" && port == 81 }
	})
	for i := range addresses {
		host := fmt.Sprint("n", i)
		w.want("CONNECT "+host+":80", throughTunnel, "403")
		w.wantEvents("decide "+host+" 80", "lookup "+host, "refused "+host)
	}
	w.want("GET http://[::ffff:10.0.0.1]/", "\r\n", "403", "private")
	w.wantEvents("decide 10.0.0.1 80", "refused 10.0.0.1")
	for request, status := range map[string]string{"named.test": "200", "nat64.test": "200", "mixed.test:81": "200", "mixed.test": "403", "absent.test": "502"} {
		w.want("GET http://"+request+"/", "\r\n", "HTTP/1.1 "+status)
	}
}

func TestRequestsNeedThePasswordAndBoundedHeaders(t *testing.T) {
	w := newWorld(t, echo, nil)
	w.want("GET /", "\r\n", "400")
	w.want("GET http://site.test/", "Big: "+strings.Repeat("x", maxHeaderBytes+8<<10)+"\r\n\r\n", "431")
	w.url.User = url.UserPassword("reeve", "guess")
	w.want("CONNECT site.test:443", "\r\n", "407", "Basic")
	w.wantEvents()
}

func TestRequestsGoThroughTheUsersOwnProxy(t *testing.T) {
	upstream := func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.Host, "locked.test"):
			w.WriteHeader(http.StatusProxyAuthRequired)
		case r.Method == http.MethodConnect:
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n\r\nbanner %s %s", r.Host, r.Header.Get("Proxy-Authorization"))
			_ = conn.Close()
		default:
			echo(w, r)
		}
	}
	own := toolbox{[]string{"http_proxy=me:pw@corp.test:3128", "HTTPS_PROXY=http://me:pw@corp.test:3128", "NO_PROXY=site.test"}}
	w := newWorld(t, upstream, func(w *world) { w.Getenv = own.getenv })
	w.want("CONNECT far.test:443", "\r\n", "banner far.test:443 Basic bWU6cHc=")
	w.wantEvents("decide far.test 443", "lookup far.test", "dial corp.test:3128")
	w.want("GET http://site.test/", "\r\n", `login=""`)
	w.wantEvents("decide site.test 80", "lookup site.test", "dial 203.0.113.7:80")
	w.want("GET http://far.test/a", "\r\n", `http://far.test/a login="Basic bWU6cHc="`)
	for request, status := range map[string]string{
		"CONNECT mixed.test:443": "403", "CONNECT 10.0.0.1:443": "403", "CONNECT locked.test:443": "502", "GET http://locked.test/": "502",
	} {
		w.want(request, "\r\n", "HTTP/1.1 "+status)
	}
}

func TestTunnelAnswersAfterTheClientHasFinishedSending(t *testing.T) {
	w := newWorld(t, func(w http.ResponseWriter, r *http.Request) {
		<-r.Context().Done()
		_, _ = io.WriteString(w, "late")
	}, nil)
	conn := w.send("CONNECT site.test:443", throughTunnel)
	reader := bufio.NewReader(conn)
	_, err := reader.ReadString('\n')
	must(t, errors.Join(err, conn.CloseWrite()))
	if got, err := io.ReadAll(reader); err != nil || !strings.HasSuffix(string(got), "late") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestStopEndsTunnelsAndWaitsForDecisions(t *testing.T) {
	asked := make(chan struct{})
	w := newWorld(t, echo, func(w *world) {
		w.Refused = nil
		w.Decide = func(ctx context.Context, host string, _ int) Verdict {
			if host == "slow.test" {
				close(asked)
				<-ctx.Done()
				w.note("gave up")
			}
			return Verdict{Allowed: host == "site.test"}
		}
	})
	tunnel := bufio.NewReader(w.send("CONNECT site.test:443", "\r\n"))
	_, err := tunnel.ReadString('\n')
	must(t, err)
	w.send("CONNECT slow.test:443", "\r\n")
	<-asked
	w.stop()
	w.wantEvents("lookup site.test", "dial 203.0.113.7:443", "gave up")
	_, err = io.ReadAll(tunnel)
	must(t, err)
}

func FuzzNormalise(f *testing.F) {
	for _, host := range []string{"A.test.", "bücher.test", "::ffff:1.2.3.4", "0x1", "a_b.r3---c.test", "a。b", "xn--a", "0\xc30"} {
		f.Add(host)
	}
	f.Fuzz(func(t *testing.T, host string) {
		once, err := normalise(host)
		if twice, _ := normalise(once); err == nil && (twice != once || strings.ContainsAny(once, "/@%* \r\n")) {
			t.Errorf("%q became %q, then %q", host, once, twice)
		}
	})
}
