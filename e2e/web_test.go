//go:build e2e

package e2e

import (
	"testing"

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
