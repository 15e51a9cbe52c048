//go:build e2e

package e2e

import (
	"strings"
	"testing"

	chrome "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"reeve/e2e/browser"
)

func TestWebSignsInWithATokenAndOutAgain(t *testing.T) {
	s := newSite(t, "", nil)
	s.expect("status of 40[14]")
	s.Go(s.url + "/nowhere")
	s.See("h1", "Not Found")
	s.inspect()
	s.Press("k", kb.ModifierCtrl)
	s.Press("sign out")
	s.inspect()
	s.Press(kb.Enter)
	s.See("h1", "Sign in to Reeve")
	s.inspect()
	s.Fill("[name=token]", "wrong")
	s.Click("button", "Sign in")
	s.See(".problem", "token")
	s.Fill("[name=token]", apiToken)
	s.Click("button", "Sign in")
	s.See("nav", "Inbox")
	if kept := browser.Eval[string](s.Tab, `document.cookie + JSON.stringify([localStorage, sessionStorage])`); kept != "[{},{}]" {
		t.Errorf("scripts can read %s", kept)
	}
}

func TestWebCountsAndNotifiesOfWhatWaits(t *testing.T) {
	s := newSite(t, "", nil)
	s.reeve("task", "add", "Idle", "--no-start", "--agent", "script:true")
	_, err := chromedp.CallBrowser(s.Context, chrome.SetPermission, chrome.SetPermissionParams{
		Permission: &chrome.PermissionDescriptor{Name: "notifications"}, Setting: chrome.PermissionSettingGranted,
	})
	must(t, err)
	s.visit("/board")
	// A browser with no screen always has the focus, and can't be relied on to list what it shows.
	browser.Eval[bool](s.Tab, `navigator.serviceWorker.ready.then(() => {
		const {prototype} = ServiceWorkerRegistration, show = prototype.showNotification;
		prototype.showNotification = function (title, options) { return show.call(this, title, options).then(() => window.shown = title); };
		document.hasFocus = () => false;
		return true;
	})`)
	s.reeve("task", "add", "Fails "+markup, "--agent", "script:false")
	s.Until(`document.title === "(1) Board · Reeve"`)
	s.Until(`window.shown === ` + browser.Quote("Fails "+markup))

	s.Press("k", kb.ModifierCtrl)
	s.Press("fails")
	s.See("#palette a", markup)
	s.inspect()
	s.Press(kb.Enter)
	s.See("h1", "t2")
	s.Press("?")
	s.See("#keys", "Retry")
	s.inspect()
	s.Press(kb.Escape + "gu")
	s.See("h1", "Usage")
	s.Click("[popovertarget=account]", "")
	s.Click("button", "Dark theme")
	s.Reload()
	s.Until(`getComputedStyle(document.documentElement).colorScheme === "dark"`)
}

func TestWebCanBeInstalledAndOutlivesItsServer(t *testing.T) {
	s := newSite(t, "", nil)
	s.expect("net::ERR_")
	s.reeve("task", "add", "Before", "--no-start", "--agent", "script:true")
	s.visit("/board")
	browser.Eval[bool](s.Tab, `navigator.serviceWorker.ready.then(() => true)`)
	faults, err := chromedp.Call(s.Context, page.GetInstallabilityErrors, cdp.Empty{})
	must(t, err)
	for _, fault := range faults.InstallabilityErrors {
		t.Errorf("it can't be installed: %s", fault.ErrorID)
	}

	address := strings.TrimPrefix(s.url, "http://")
	s.kill()
	s.See("#connection", "Connection lost")
	s.reeve("task", "add", "Meanwhile", "--no-start", "--agent", "script:true")
	s.service = s.start(address)
	s.See("main", "Meanwhile")
	s.Miss("#connection", "Connection lost")

	s.kill()
	s.Go(s.url + "/tasks/t1/timeline")
	s.See("h1", "can't be reached")
	s.inspect()
	s.service = s.start(address)
	s.See("h1", "Before")
}
