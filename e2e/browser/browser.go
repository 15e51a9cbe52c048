// Package browser drives a real Chromium as a person would: with the mouse and the
// keyboard, and only on what can be seen. The tests, the benchmarks and the README's
// pictures all use it. Each step waits for its page to be ready, and never for a time.
package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// patience bounds a step that hangs. It is no measure of speed.
const patience = 30 * time.Second

// A Tab is the one tab of a Chromium of its own.
type Tab struct {
	// Context is for chromedp's own actions.
	Context context.Context
	fail    func(error)
	end     func()

	listening sync.WaitGroup
	mu        sync.Mutex
	errors    []string
}

// Open starts the chromium that is on PATH. A step that can't be done calls fail, which must not return.
func Open(ctx context.Context, fail func(error)) *Tab {
	program, err := exec.LookPath("chromium")
	if err != nil {
		fail(fmt.Errorf("install Debian's chromium, or run `.ci/run e2e`: %w", err))
	}
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.*, EXCLUDE localhost, EXCLUDE *.localhost"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	})
	ctx, endProgram := chromedp.NewExecAllocator(ctx, options...)
	ctx, endTab := chromedp.NewContext(ctx)
	t := &Tab{Context: ctx, fail: fail, end: func() { endTab(); endProgram() }}
	// The browser lives as long as the context of its first action.
	t.check("start Chromium", chromedp.Do(ctx))
	console := chromedp.Console(ctx)
	t.listening.Go(func() {
		for m, err := range console {
			if err == nil && (m.Type == chromedp.ConsoleError || m.Type == chromedp.ConsoleException) {
				t.mu.Lock()
				t.errors = append(t.errors, m.Text+" at "+m.URL)
				t.mu.Unlock()
			}
		}
	})
	t.Resize(1280, 800)
	return t
}

// Close ends the browser.
func (t *Tab) Close() {
	t.end()
	t.listening.Wait()
}

// Errors returns all that the console has shown as an error.
func (t *Tab) Errors() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.errors)
}

func (t *Tab) check(step string, err error) {
	if err != nil {
		t.fail(fmt.Errorf("%s: %w", step, err))
	}
}

// Run does one of chromedp's actions.
func Run[T any](t *Tab, action chromedp.Action[T]) T {
	ctx, cancel := context.WithTimeout(t.Context, 2*patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	t.check("the browser", err)
	return result
}

// Eval returns the value of a JavaScript expression, or what it promises.
func Eval[T any](t *Tab, expression string) T {
	return Run(t, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Await returns the value of an expression once it is truthy, on this page or one that follows.
func Await[T any](t *Tab, what, expression string) T {
	poll := fmt.Sprintf(`new Promise((done) => {
		const look = () => { try { const found = (%s); if (found) return done(found); } catch {} setTimeout(look, 10); };
		look();
	})`, expression)
	ctx, cancel := context.WithTimeout(t.Context, patience)
	defer cancel()
	for {
		found, err := chromedp.Run(ctx, chromedp.Evaluate[T](poll, chromedp.EvalAwaitPromise))
		_, thrown := errors.AsType[*chromedp.ExceptionError](err)
		switch {
		case err == nil:
			return found
		case ctx.Err() != nil, thrown:
			shown := Eval[string](t, `location.href + "\n" + document.body.innerText.slice(0, 3000)`)
			t.fail(fmt.Errorf("waiting for %s: %w\nconsole: %q\n%s", what, err, t.Errors(), shown))
		}
	}
}

// Until waits for a JavaScript expression to be truthy.
func (t *Tab) Until(expression string) { Await[bool](t, expression, "!!("+expression+")") }

// Go opens a URL, and waits for its scripts.
func (t *Tab) Go(url string) { Run(t, chromedp.Navigate(url)) }

// Reload loads the page again.
func (t *Tab) Reload() { Run(t, chromedp.Reload()) }

// Resize sets the size of the window's content. A phone's width brings touch with it.
func (t *Tab) Resize(width, height int64) {
	var phone []chromedp.EmulateViewportOption
	if width < 500 {
		phone = append(phone, chromedp.EmulateMobile, chromedp.EmulateTouch)
	}
	Run(t, chromedp.EmulateViewport(width, height, phone...))
}

// Prefer sets the system's theme, light or dark.
func (t *Tab) Prefer(theme string) {
	_, err := chromedp.Call(t.Context, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}},
	})
	t.check("set the theme", err)
}

// Picture returns a PNG of the window.
func (t *Tab) Picture() []byte { return Run(t, chromedp.CaptureScreenshot()) }

// Quote writes words as a JavaScript string.
func Quote(words string) string {
	quoted, _ := json.Marshal(words) // Any string is JSON.
	return string(quoted)
}
