//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"reeve/e2e/browser"
)

// workedSite has one verified task, t1, in a repository with these files.
func workedSite(t *testing.T, files map[string]string) *site {
	s := newSite(t, "", nil)
	for name, content := range files {
		s.commit(name, content)
	}
	s.reeve("task", "add", "Add a file", "--agent", "script:touch made", "--verify", "test -f made")
	s.visit("/tasks/t1/run")
	s.See(".task-head .mark", "verified")
	return s
}

func TestWebBrowsesATasksFiles(t *testing.T) {
	s := workedSite(t, map[string]string{
		"docs/" + markup + ".md": "# Title\n" + markup + "\n",
		"logo.svg":               `<svg xmlns="http://www.w3.org/2000/svg" width="40" height="40"><script>alert(1)</script></svg>`,
	})
	s.Click(".tabs a", "Files")
	s.See(".prose", "Sample")
	s.inspect()
	s.Click(".entries a", "docs/")
	s.Click(".entries a", markup)
	s.See(".prose h3", "Title")
	s.Click(".switch a", "Source")
	s.Click("#L2 a", "2")
	s.See("#L2:target", markup)
	s.Resize(390, 800)
	s.inspect()
	s.Fill("#file-match", "logo")
	s.Press(kb.Enter)
	s.Click(".entries a", "logo.svg")
	s.Until(`document.querySelector(".picture img")?.naturalWidth === 40`)
}

func TestWebRunsACommandAndOpensADevServerThatIsNotTheApp(t *testing.T) {
	s := workedSite(t, map[string]string{"markup": markup, "serve.js": `require("http").createServer((request, answer) => {
		answer.setHeader("Content-Type", "text/html");
		answer.end("<h1>Cookies: [" + (request.headers.cookie ?? "") + "]</h1>");
	}).listen(process.env.PORT)`})
	s.Fill("#exec-command", "cat markup; echo; sleep 600 # "+markup)
	s.Press(kb.Enter)
	s.See(".screen", markup)
	s.Reload()
	s.See(".shown .mark", "running")
	s.Click(".shown button", "Stop")
	s.See(".shown footer", "Stopped by")
	s.Click("#exec-command", "")
	s.Press(kb.ArrowUp)
	s.Until(`document.querySelector("#exec-command").value.startsWith("cat markup")`)

	s.Fill("#dev-server input", "node serve.js")
	s.Click("#dev-server button", "Start")
	s.See("#dev-server .mark", "serving")
	s.inspect()
	s.Resize(390, 800)
	s.inspect()
	// The test has one tab, so the preview opens in that.
	browser.Eval[bool](s.Tab, `window.open = (url) => location.assign(url); true`)
	s.Tap("#preview", "Open")
	s.See("h1", "Cookies: []")

	s.expect("CORS|ERR_FAILED|status of 40[13]")
	name := "reeve-" + s.url[strings.LastIndex(s.url, ":")+1:]
	if reached := browser.Eval[bool](s.Tab, `for (const domain of ["localhost", "127.0.0.1"]) document.cookie = "`+name+`=spoilt; path=/; domain=" + domain;
		fetch("`+s.url+`/v1/whoami", {credentials: "include"}).then(() => true, () => document.cookie !== "")`); reached {
		t.Error("the preview reached the app, or set a cookie for it")
	}
	s.visit("/tasks/t1/run")
	s.Tap("#dev-server button", "Stop")
	s.See("#dev-server button", "Start")
}
