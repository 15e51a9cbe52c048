//go:build e2e

package e2e

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"reeve/e2e/browser"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/porttest"
)

// markup would show itself in several ways if a page took it for more than text.
const markup = `<img src=x onerror=alert(1) class=injected>"'&<b class=injected>`

// A site is a server on a home of its own, and a browser that is signed in to it.
// The test fails if the console shows an error, or a page holds injected markup.
type site struct {
	*browser.Tab
	user
	*service
	// expected matches the console's errors that the test brings about.
	expected []string
}

// newSite starts one in a repository with one commit. If answer is not nil, it scripts the model.
func newSite(t *testing.T, settings string, answer func(modeltest.Request) modeltest.Reply) *site {
	if answer != nil {
		model := httptest.NewServer(modeltest.New(answer))
		t.Cleanup(model.Close)
		settings += fmt.Sprintf("\nmodel: compat/fake\nproviders:\n  compat: {base_url: %q}\n", model.URL+"/v1")
	}
	s := &site{user: newUser(t, settings)}
	s.env = append(s.env, "REEVE_TOKEN="+apiToken, "REEVE_KEYCHAIN=off")
	s.git("init", "--quiet", "--initial-branch", "main")
	s.commit("README.md", "# Sample\n")
	s.service = s.start(porttest.Address(t))
	s.Tab = browser.Open(t.Context(), func(err error) { t.Helper(); t.Fatal(err) })
	t.Cleanup(func() {
		s.Close()
		for _, e := range s.Errors() {
			if len(s.expected) == 0 || !regexp.MustCompile(strings.Join(s.expected, "|")).MatchString(e) {
				t.Errorf("the console shows: %s", e)
			}
		}
	})
	s.Go(s.reeve("signin", "--server", s.url))
	return s
}

// reeve runs a command on the site's home, which must succeed.
func (s *site) reeve(args ...string) string {
	s.t.Helper()
	return s.exits(0, os.Getenv(binaryVariable), args...)
}

// commit adds a file to the repository.
func (s *site) commit(name, content string) {
	must(s.t, os.MkdirAll(filepath.Dir(filepath.Join(s.dir, name)), 0o755))
	must(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o644))
	s.git("add", "--all")
	s.git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message", "Add "+name)
}

// visit opens one of the server's pages, and waits until it is live.
func (s *site) visit(path string) {
	s.Go(s.url + path)
	s.Until(`document.documentElement.dataset.connection === "live"`)
}

// expect lets the console show errors that match a pattern, such as "status of 409" for a refusal.
func (s *site) expect(pattern string) { s.expected = append(s.expected, pattern) }

// inspect checks the page as it stands: axe finds nothing serious in either theme,
// nothing is wider than the window, and no markup was injected.
func (s *site) inspect() {
	s.t.Helper()
	axe, err := os.ReadFile(need(s.t, "REEVE_E2E_AXE", "axe-core's axe.min.js"))
	must(s.t, err)
	s.Miss("[aria-busy], [data-own-settling]", "")
	browser.Eval[bool](s.Tab, "if (!window.axe) {"+string(axe)+"\n}; true")
	// A patch that comes while axe looks would dim a button for a moment.
	browser.Eval[bool](s.Tab, `document.adoptedStyleSheets = [new CSSStyleSheet()], document.adoptedStyleSheets[0].replaceSync("[data-own-settling] { opacity: 1 !important }"), true`)
	for theme, rules := range map[string]string{"light": "{}", "dark": `{runOnly: ["color-contrast"]}`} {
		s.Prefer(theme)
		for _, fault := range browser.Eval[[]string](s.Tab, `axe.run({...`+rules+`, preload: false, resultTypes: ["violations"]}).then(({violations}) => violations
			.filter(({impact}) => impact === "serious" || impact === "critical")
			.map(({id, nodes}) => location.pathname + ": " + id + ": " + nodes[0].html.slice(0, 200) + "\n" + nodes[0].failureSummary))`) {
			s.t.Errorf("axe, %s: %s", theme, fault)
		}
	}
	s.Prefer("light")
	if fault := browser.Eval[string](s.Tab, `document.querySelector(".injected") ? location.href + " took text for markup" :
		document.documentElement.scrollWidth > document.documentElement.clientWidth ? location.href + " is wider than the window" : ""`); fault != "" {
		s.t.Error(fault)
	}
}
