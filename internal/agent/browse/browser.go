// Package browse gives the built-in agent a headless Chromium. That runs in the agent's
// sandbox, so it reaches the servers that the agent has started, and other hosts only
// through the proxy. With no sandbox it has a proxy of its own. It loads no file of this machine's, and downloads none.
package browse

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"reeve/internal/agent/companion"
	"reeve/internal/agent/fetch"
	"reeve/internal/guard/egress"
	"reeve/internal/guard/rules"
	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/text"
)

const (
	// maxLogged is how many lines of the console are kept.
	maxLogged = 200
	// A page has loadTime to load, and then calmTime to finish its requests. It is calm after quietTime with none.
	loadTime, calmTime, quietTime = 15 * time.Second, 3 * time.Second, 250 * time.Millisecond
)

type object = companion.Object

// Programs lists the names that Chromium goes by.
func Programs() []string {
	return []string{
		"chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome-headless-shell",
		"/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
	}
}

// A chromium is a running browser, with its one tab.
type chromium struct {
	*companion.Program
	session string
	// permits judges a request, mask hides secrets, and getenv finds the person's own proxy.
	permits      func(rules.Action) error
	mask, getenv func(string) string
	// stopProxy is set while the browser has a proxy of its own.
	stopProxy func()
	// notices numbers the requests whose answers nobody waits for.
	notices atomic.Int32

	mu      sync.Mutex
	frame   string
	proxy   *url.Userinfo
	loading bool
	pending map[string]bool
	stirred time.Time
	logged  []string
}

// launchScript first reports the sandbox's proxy, whose password Chromium takes only when it
// asks for it. Its pipe is descriptors 3 and 4. ownProxy is the address of one to use with no sandbox.
func launchScript(program, ownProxy string) string {
	flags := "--headless --remote-debugging-pipe --no-first-run --disable-gpu --disable-dev-shm-usage --disable-extensions --disable-sync " +
		"--disable-background-networking --disable-component-update --disable-crash-reporter --disable-quic --mute-audio --block-new-web-contents " +
		"--password-store=basic --use-mock-keychain --window-size=1280,800"
	report := ""
	if ownProxy != "" {
		flags += " --proxy-server=" + ownProxy + " --proxy-bypass-list='<-loopback>'"
	} else {
		report = `printf '{"method":"proxy","params":{"url":"%s"}}\0' "$HTTP_PROXY"; `
		flags += ` --proxy-server="${HTTP_PROXY##*@}"`
	}
	// Its own sandbox can't be made inside another, or by root.
	if report != "" || os.Geteuid() == 0 {
		flags += " --no-sandbox"
	}
	return fmt.Sprintf(`%sprofile=$(mktemp -d) || exit; trap 'rm -rf "$profile"' EXIT; `+
		`XDG_CONFIG_HOME=$profile XDG_CACHE_HOME=$profile '%s' %s --user-data-dir="$profile" about:blank 3<&0 4>&1 >&2 </dev/null`,
		report, strings.ReplaceAll(program, "'", `'\''`), flags)
}

func (c *chromium) start(ctx context.Context, box *sandbox.Sandbox, program, dir string) (err error) {
	var ownProxy string
	if box.Level() == string(sandbox.None) {
		if ownProxy, err = c.serveProxy(ctx); err != nil {
			return err
		}
	}
	if c.Program, err = companion.Start(ctx, box, launchScript(program, ownProxy), dir, companion.NULs, c.hear); err != nil {
		return err
	}
	var made struct{ BrowserContextID, TargetID, SessionID string }
	call := func(method string, params object) {
		if err == nil {
			err = c.Call(ctx, made.SessionID, method, params, &made)
		}
	}
	// In a context of its own, the tab does not share the proxy's password with Chromium's own traffic.
	call("Target.createBrowserContext", object{})
	call("Browser.setDownloadBehavior", object{"behavior": "deny", "browserContextId": made.BrowserContextID})
	call("Target.createTarget", object{"url": "about:blank", "browserContextId": made.BrowserContextID})
	call("Target.attachToTarget", object{"targetId": made.TargetID, "flatten": true})
	c.mu.Lock()
	c.session, c.frame = made.SessionID, made.TargetID
	c.mu.Unlock()
	call("Fetch.enable", object{"handleAuthRequests": true})
	for _, domain := range []string{"Page", "Runtime", "Log", "Network"} {
		call(domain+".enable", object{})
	}
	if err != nil {
		c.Close()
	}
	return err
}

// serveProxy holds to the rules what the tab does not report: its workers and its WebSockets.
func (c *chromium) serveProxy(ctx context.Context) (address string, err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	proxy := &egress.Proxy{Getenv: c.getenv, Decide: func(_ context.Context, host string, port int) egress.Verdict {
		if err := c.permits(rules.Action{Kind: rules.Net, Host: host, Port: port}); err != nil {
			return egress.Verdict{Reason: err.Error()}
		}
		// The agent's own servers are on this machine, and its commands reach them too.
		return egress.Verdict{Allowed: true, Named: true}
	}}
	var env []string
	env, c.stopProxy = proxy.Serve(listener)
	for _, variable := range env {
		if value, ok := strings.CutPrefix(variable, "HTTP_PROXY="); ok {
			if u, err := url.Parse(value); err == nil {
				c.proxy = u.User
			}
		}
	}
	return listener.Addr().String(), nil
}

// Close ends the browser, and its proxy.
func (c *chromium) Close() {
	if c.Program.Close(); c.stopProxy != nil {
		c.stopProxy()
		c.stopProxy = nil
	}
}

func (c *chromium) call(ctx context.Context, method string, params object, result any) error {
	var answer json.RawMessage
	if err := c.Call(ctx, c.session, method, params, &answer); err != nil || answer == nil || result == nil {
		return err
	}
	return decode(answer, result)
}

// decode refuses what would take far more memory than its bytes do.
func decode(data []byte, into any) error {
	if err := text.CheckValues(data); err != nil {
		return fmt.Errorf("the browser's answer %w", err)
	}
	return json.Unmarshal(data, into)
}

// An event has the fields of all those that are heard.
type event struct {
	URL, RequestID, FrameID, Type, Message string

	Request          struct{ URL string }
	AuthChallenge    struct{ Source string }
	Entry            struct{ Level, Text, URL string }
	Args             []value
	ExceptionDetails struct {
		Text      string
		Exception value
	}
}

// A value is one of a page's scripts.
type value struct {
	Type, Description string
	Value             any
}

func (v value) String() string {
	switch {
	case v.Description != "":
		return v.Description
	case v.Value != nil:
		return fmt.Sprint(v.Value)
	}
	return v.Type
}

func (c *chromium) hear(p *companion.Program, m companion.Message) {
	var e event
	_ = decode(m.Params, &e) // What does not fit is left out.
	reply := func(method string, params object) {
		// A failure ends the browser, which the next call finds.
		_ = p.Send(companion.Message{ID: fmt.Append(nil, -c.notices.Add(1)), Session: m.Session, Method: method}, params)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch m.Method {
	case "proxy":
		if u, err := url.Parse(e.URL); err == nil {
			c.proxy = u.User
		}
	case "Fetch.requestPaused":
		if err := c.judge(e.Request.URL); err != nil {
			c.log("refused", e.Request.URL+": "+err.Error())
			reply("Fetch.failRequest", object{"requestId": e.RequestID, "errorReason": "BlockedByClient"})
		} else {
			reply("Fetch.continueRequest", object{"requestId": e.RequestID})
		}
	case "Fetch.authRequired":
		answer := object{"response": "CancelAuth"}
		if password, ok := c.proxy.Password(); ok && e.AuthChallenge.Source == "Proxy" {
			answer = object{"response": "ProvideCredentials", "username": c.proxy.Username(), "password": password}
		}
		reply("Fetch.continueWithAuth", object{"requestId": e.RequestID, "authChallengeResponse": answer})
	case "Page.javascriptDialogOpening":
		c.log(e.Type+", accepted", e.Message)
		reply("Page.handleJavaScriptDialog", object{"accept": true})
	case "Page.windowOpen":
		c.log("new window, not shown", e.URL)
	case "Runtime.consoleAPICalled":
		c.log(e.Type, strings.TrimSuffix(strings.TrimPrefix(fmt.Sprint(e.Args), "["), "]"))
	case "Runtime.exceptionThrown":
		c.log("error", e.ExceptionDetails.Text+" "+e.ExceptionDetails.Exception.String())
	case "Log.entryAdded":
		c.log(e.Entry.Level, e.Entry.Text+" "+e.Entry.URL)
	default:
		c.follow(m.Method, e)
	}
}

func (c *chromium) judge(address string) error {
	// A URL may be longer than a model could give, and only its start matters.
	_, action, err := fetch.ParseURL(text.Head(strings.SplitN(address, "?", 2)[0], 2000))
	if err != nil {
		return errors.New("the browser loads only http and https")
	}
	return c.permits(action)
}

// follow keeps track of whether the page is still at work.
func (c *chromium) follow(method string, e event) {
	switch {
	case method == "Page.frameStartedLoading" && e.FrameID == c.frame:
		c.loading = true
	case method == "Page.frameStoppedLoading" && e.FrameID == c.frame:
		c.loading = false
	case method == "Network.requestWillBeSent" && len(c.pending) < maxLogged:
		c.pending[e.RequestID] = true
	case method == "Network.loadingFinished", method == "Network.loadingFailed":
		delete(c.pending, e.RequestID)
	default:
		return
	}
	c.stirred = time.Now()
}

func (c *chromium) log(kind, words string) {
	c.logged = append(c.logged[max(len(c.logged)+1-maxLogged, 0):], kind+": "+text.Shorten(strings.TrimSpace(c.mask(words)), 1000))
}

// settle waits for what an action has set going. A page that never rests is shown as it is.
func (c *chromium) settle(ctx context.Context) {
	for began := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(quietTime):
		}
		c.mu.Lock()
		waited := time.Since(began)
		busy := c.loading && waited < loadTime || (len(c.pending) > 0 || time.Since(c.stirred) < quietTime/2) && waited < calmTime
		if !busy {
			clear(c.pending)
		}
		c.mu.Unlock()
		if !busy {
			return
		}
	}
}
