package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"

	document "github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"reeve/e2e/browser"
	"reeve/internal/platform/model/modeltest"
)

const (
	pageRounds   = 9
	maxFirstLoad = 150 // KB
)

// A view is a page that is timed, small and large.
type view struct {
	label string
	// usable is a selector for what a person came for.
	usable       string
	small, large int
	// fill puts so much in a yard's home, and returns the page's path.
	fill func(ctx context.Context, y yard, size int) (string, error)
}

func views() []view {
	return []view{
		{"A board of 10 and of 1,000 tasks", `a[href="/tasks/t1"]`, 10, 1000, fillBoard},
		{"A conversation of 50 and of 10,000 events", "textarea", 50, 10_000, fillConversation},
		{"A diff of 50 and of 5,000 lines, in one file", ".diff .at", 50, 5000, fillDiff(5000)},
		{"A diff of 50 and of 5,000 lines, in files of 50", ".diff .at", 50, 5000, fillDiff(50)},
	}
}

func fillBoard(ctx context.Context, y yard, tasks int) (string, error) {
	return "/board", y.addTasks(ctx, tasks, "--no-start")
}

const eventsOfAStep = 9

// talker has each step say something in Markdown, and run three commands, until there are so many events.
func talker(events int) func(modeltest.Request) modeltest.Reply {
	return func(r modeltest.Request) modeltest.Reply {
		reply := modeltest.Reply{Text: fmt.Sprintf("**Step %d** looks at `parse.go`:\n\n- the year\n- the month\n\n```go\nreturn day + %[1]d\n```", r.Step())}
		for i := 0; i < 3 && r.Step()*eventsOfAStep < events; i++ {
			reply.Calls = append(reply.Calls, modeltest.Call{Name: "bash", Arguments: fmt.Sprintf(`{"command": "echo %d %d"}`, r.Step(), i)})
		}
		return reply
	}
}

func fillConversation(ctx context.Context, y yard, events int) (string, error) {
	model := httptest.NewServer(modeltest.New(talker(events)))
	defer model.Close()
	_, err := y.sh(ctx, fmt.Sprintf(`reeve settings set providers.compat.base_url %s/v1 && reeve settings set providers.compat.context_window 10000000 &&
		reeve task add Talk --model compat/fake --max-turns %d --allow-empty --verify true && reeve work &&
		test $(reeve session events $(reeve task show t1 --json | sed -n 's/.*"session": *"\([a-z0-9]*\)".*/\1/p' | head -1) | wc -l) -ge %[2]d`, model.URL, events))
	return "/tasks/t1", err
}

func fillDiff(linesInAFile int) func(context.Context, yard, int) (string, error) {
	return func(ctx context.Context, y yard, lines int) (string, error) {
		each := min(lines, linesInAFile)
		agent := fmt.Sprintf(`for f in $(seq %d); do seq %d | sed "s|.*|func step&(n int) string { return fmt.Sprint(n + &) } // in file $f|" >f$f.go; done`, lines/each, each)
		_, err := y.sh(ctx, fmt.Sprintf(`reeve task add Write --verify true --agent 'script:%s' && reeve work && test $(reeve task diff t1 | grep -c ^+func) = %d`, agent, lines))
		return "/tasks/t1/changes", err
	}
}

// pages times each view in a real Chromium, and weighs a browser's first visit to it.
func pages(ctx context.Context, l *lab) (s section, err error) {
	s.columns = []string{"Small", "Large"}
	heaviest := 0.0
	for _, v := range views() {
		progress("%s", v.label)
		times, weight, err := v.measure(ctx, l)
		if err != nil {
			return s, err
		}
		heaviest = max(heaviest, weight)
		s.rows = append(s.rows, row{fmt.Sprintf("%s: usable, median of %d", v.label, pageRounds), "%.0f ms", times})
		s.targets = append(s.targets, target{v.label + ": the large takes at most twice as long", "%.0f ms", times[1], 2 * times[0]})
	}
	s.targets = append(s.targets, target{"A browser's first load of any of those, compressed", "%.0f KB", heaviest, maxFirstLoad})
	return s, nil
}

// A browserError carries a step's failure up to measure.
type browserError struct{ error }

func (v view) measure(ctx context.Context, l *lab) (medians []float64, weight float64, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = cause.(browserError).error
		}
	}()
	tab := browser.Open(ctx, func(err error) { panic(browserError{err}) })
	defer tab.Close()
	// The page notes the first frame in which it shows its content, has run its scripts and is live.
	watch := fmt.Sprintf(`(function look() {
		if (document.documentElement?.dataset.connection === "live" && document.querySelector(%s)) setTimeout(() => (window.usable = performance.now()));
		else requestAnimationFrame(look);
	})()`, browser.Quote(v.usable))
	if _, err := chromedp.Call(tab.Context, document.AddScriptToEvaluateOnNewDocument, document.AddScriptToEvaluateOnNewDocumentParams{Source: watch}); err != nil {
		return nil, 0, err
	}
	var urls []string
	for _, size := range []int{v.small, v.large} {
		server, path, err := v.serve(ctx, l, size)
		if err != nil {
			return nil, 0, err
		}
		defer server.stop()
		sent, errFirst := firstLoad(ctx, tab, server, path)
		if err := errors.Join(errFirst, signIn(ctx, tab, server, server.url, path)); err != nil {
			return nil, 0, err
		}
		urls, weight = append(urls, server.url+path), max(weight, sent)
	}
	var times [2][]float64
	for range pageRounds {
		for i, address := range urls {
			tab.Go("about:blank")
			tab.Go(address)
			times[i] = append(times[i], browser.Await[float64](tab, "the page to be usable", "window.usable"))
		}
	}
	if shown := tab.Errors(); len(shown) > 0 {
		return nil, 0, errors.New(strings.Join(shown, "\n"))
	}
	return []float64{median(times[0]), median(times[1])}, weight, nil
}

func (v view) serve(ctx context.Context, l *lab, size int) (server *running, path string, err error) {
	y, err := l.newYard(ctx, 1)
	if err == nil {
		path, err = v.fill(ctx, y, size)
	}
	if err != nil {
		return nil, "", err
	}
	service := l.reeveService("pages")
	service.env = append(service.env, "REEVE_HOME="+y.data())
	server, err = service.start(ctx)
	return server, path, err
}

func signIn(ctx context.Context, tab *browser.Tab, server *running, at, path string) error {
	var link struct{ URL string }
	if err := server.call(ctx, "POST /v1/signin", map[string]string{"server": at, "next": path}, &link); err != nil {
		return err
	}
	tab.Go(link.URL)
	tab.Until("window.usable && !document.querySelector('[aria-busy]')")
	browser.Eval[bool](tab, "navigator.serviceWorker.ready.then(() => true)")
	return nil
}

// firstLoad returns the kilobytes of all the bodies that a page takes at an origin which the browser has never seen.
func firstLoad(ctx context.Context, tab *browser.Tab, server *running, path string) (float64, error) {
	to, err := url.Parse(server.url)
	if err != nil {
		return 0, err
	}
	var sent atomic.Int64
	proxy := httputil.NewSingleHostReverseProxy(to)
	proxy.ModifyResponse = func(r *http.Response) error {
		sent.Add(max(r.ContentLength, 0)) // Only the stream has no length.
		return nil
	}
	origin := httptest.NewServer(proxy)
	defer origin.Close()
	defer origin.CloseClientConnections()
	defer tab.Go("about:blank")
	err = signIn(ctx, tab, server, origin.URL, path)
	return float64(sent.Load()) / kilobyte, err
}
