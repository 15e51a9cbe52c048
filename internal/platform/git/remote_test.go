package git_test

import (
	"path/filepath"
	"strings"
	"testing"

	"reeve/internal/platform/git"
)

// urls maps each to its repository's name, or to "" if it is refused.
func urls() map[string]string {
	return map[string]string{
		"https://example.com/team/app.git":       "app",
		"ssh://git@example.com:2222/app/":        "app",
		"git@example.com:team/app.git":           "app",
		"file:///srv/app/.git":                   "app",
		"https://example.com/..":                 "repository",
		"https://pat:hunter2@example.com/app":    "",
		"https://hunter2@example.com/app":        "",
		"https://example.com/app?token=hunter2":  "",
		"ssh://pat:hunter2@example.com/app":      "",
		"pat:hunter2@example.com:app":            "",
		"https://pat:hunter2/x@example.com/app":  "",
		"ext::sh -c true":                        "",
		"helper://example.com/app":               "",
		"--upload-pack=true:x":                   "",
		"ssh://-oProxyCommand=true/app":          "",
		"git@-oProxyCommand=true:app":            "",
		"example.com:-app":                       "",
		"https://example.com/app\nhost=evil.com": "",
		"/srv/app":                               "",
	}
}

func TestURLsThatCouldRunOrLeakSomethingAreRefused(t *testing.T) {
	for url, want := range urls() {
		name, err := git.CheckURL(url)
		if name != want || (err == nil) != (want != "") || err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %q, %v; want %q", url, name, err, want)
		}
	}
}

func FuzzURLIsNoOptionAndNamesOneFolder(f *testing.F) {
	for url := range urls() {
		f.Add(url)
	}
	f.Fuzz(func(t *testing.T, url string) {
		name, err := git.CheckURL(url)
		if err == nil && (url[0] == '-' || !filepath.IsLocal(name) || filepath.Base(name) != name || name == ".") {
			t.Errorf("%q was taken, as %q", url, name)
		}
	})
}
