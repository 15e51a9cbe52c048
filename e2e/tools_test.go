//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"reeve/internal/platform/model/modeltest"
)

// A use is a call, and what its result must hold: or lack, after a "!". In the arguments,
// REF(name) stands for the ref of an element in the latest page.
type use struct {
	tool, arguments string
	wants           []string
}

// useTools has an agent in the sandbox make calls in a folder of files.
func useTools(t *testing.T, files map[string]string, env, flags []string, uses ...use) {
	var page string
	server := httptest.NewServer(modeltest.New(func(r modeltest.Request) modeltest.Reply {
		if n := r.Step(); n > 0 {
			// This API sends a result's images after it.
			got := r.Results()[0].Text
			for _, part := range r.Messages[len(r.Messages)-1].Parts {
				got += "\n(" + string(part.Kind) + ")"
			}
			for _, want := range uses[n-1].wants {
				if part, lacks := strings.CutPrefix(want, "!"); strings.Contains(got, part) == lacks {
					t.Errorf("%s fails %q:\n%s", uses[n-1].arguments, want, got)
				}
			}
			if strings.Contains(got, "title:") {
				page = got
			}
		}
		if r.Step() == len(uses) {
			return modeltest.Reply{Text: "Done."}
		}
		next := uses[r.Step()]
		arguments := regexp.MustCompile(`REF\(\w+\)`).ReplaceAllStringFunc(next.arguments, func(ref string) string {
			return append(regexp.MustCompile(`\[(\d+)\] \w+ "`+ref[4:len(ref)-1]).FindStringSubmatch(page), "0", "0")[1]
		})
		return modeltest.Reply{Calls: []modeltest.Call{{Name: next.tool, Arguments: arguments}}}
	}))
	defer server.Close()
	u := newUser(t, fmt.Sprintf("model: compat/fake\nsandbox: {registries: false}\nproviders: {compat: {base_url: %q}}\n", server.URL+"/v1"))
	u.env = append(append(u.env, "REEVE_KEYCHAIN=off"), env...)
	for name, content := range files {
		must(t, os.WriteFile(filepath.Join(u.dir, name), []byte(content), 0o600))
	}
	if r := u.run(0, append(flags, "Go")...); r.Answer != "Done." {
		t.Errorf("the answer is %q", r.Answer)
	}
}

func TestTheRealGoplsAnswersAndChecksEdits(t *testing.T) {
	t.Parallel()
	path := "PATH=" + need(t, "REEVE_E2E_GOPLS", "a folder that has gopls") + ":" + os.Getenv("PATH")
	patch, _ := json.Marshal(map[string]string{"input": "*** Begin Patch\n*** Add File: c.go\n+package m\n+\n+var C = Sum(1)\n*** End Patch"})
	useTools(t, map[string]string{
		"go.mod":    "module m\n\ngo 1.22\n",
		"a.go":      "package m\n\nfunc Sum(a, b int) int { return a + b }\n\nvar Old int = \"broken\"\n",
		"b.go":      "package m\r\n\r\nvar Face, Three = \"😀😀😀😀😀😀\", Sum(1, 2)\r\n",
		"hidden.go": "package m\n\nvar Private = Sum(3, 4)\n",
	}, []string{path}, []string{"--deny", "Read(hidden.go)"},
		use{"edit", `{"path":"a.go","old_string":"a + b","new_string":"b + a"}`, []string{"Edited", "!gopls"}},
		use{"tool_search", `{"query":"find references"}`, []string{"- lsp"}},
		use{"lsp", `{"action":"definition","path":"b.go","line":3,"symbol":"Sum"}`, []string{"a.go:3: func Sum"}},
		use{"bash", `{"command":"printf 'package m\nvar D = Sum(5, 6)\n' > d.go"}`, nil},
		use{"lsp", `{"action":"references","path":"a.go","line":3,"symbol":"Sum"}`, []string{"b.go:3", "d.go:2", "!hidden"}},
		use{"lsp", `{"action":"symbols","path":"a.go"}`, []string{"a.go:3: Sum", "a.go:5: Old"}},
		use{"lsp", `{"action":"symbols","path":"a.go","symbol":"Three"}`, []string{"b.go:3"}},
		use{"lsp", `{"action":"diagnostics","path":"a.go"}`, []string{"a.go:5", "broken"}},
		use{"edit", `{"path":"a.go","old_string":"b + a","new_string":"\nb + missing"}`, []string{"gopls finds", "a.go:3", "!broken"}},
		use{"edit", `{"path":"a.go","old_string":"\nb + missing","new_string":"b + a"}`, []string{"Edited", "!gopls"}},
		use{"apply_patch", string(patch), []string{"c.go:3: not enough arguments"}},
		use{"lsp", `{"action":"symbols","path":"hidden.go"}`, []string{"Refused"}},
	)
}

func TestTheRealChromiumUsesTheAgentsServerAndOtherHostsThroughTheProxy(t *testing.T) {
	if os.Getenv(confinedVariable) == "" {
		t.Parallel()
		runOffline(t)
		return
	}
	// The person's own proxy stands in for the internet.
	internet := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host != "open.test" {
			t.Errorf("a request got out to %s", r.Host)
		}
		_, _ = fmt.Fprint(w, `<html><title>Far</title><p>From afar</p><img src="http://other.test/a.png">`)
	}))
	defer internet.Close()
	const page = `<!doctype html><title>Shop</title><h1>Order</h1><form onsubmit="out.textContent = 'Sent ' + who.value + ' ' + size.value; return false">
		<label>Name <input id=who value=old></label><label>Size <select id=size><option>S<option>L</select></label></form>
		<button onclick="console.log('clicked', 7); alert('hello'); boom()">Buy</button><p id=out></p><a href="next.html">Next</a>`
	useTools(t, map[string]string{"index.html": page, "next.html": "<title>Second</title>Thanks for the order"},
		[]string{"HTTP_PROXY=" + internet.URL}, []string{"--allow", "Net(open.test)"},
		use{"bash", `{"command":"python3 -m http.server -b 127.0.0.1 8123 >/dev/null 2>&1 & until curl -so /dev/null localhost:8123; do :; done"}`, nil},
		use{"browser", `{"action":"open","url":"http://localhost:8123/"}`, []string{"<untrusted>", "title: Shop", `heading "Order"`, `value="old"`}},
		use{"browser", `{"action":"type","ref":REF(Size),"text":"L"}`, nil},
		use{"browser", `{"action":"type","ref":REF(Name),"text":"Ada","submit":true}`, []string{"Sent Ada L"}},
		use{"browser", `{"action":"click","ref":REF(Buy)}`, []string{"The console has"}},
		use{"browser", `{"action":"console"}`, []string{"log: clicked 7", "hello", "boom is not defined"}},
		use{"browser", `{"action":"screenshot"}`, []string{"(image)"}},
		use{"browser", `{"action":"click","ref":REF(Next)}`, []string{"title: Second"}},
		use{"browser", `{"action":"open","url":"file:///index.html"}`, []string{"must be whole"}},
		use{"browser", `{"action":"open","url":"http://open.test/"}`, []string{"From afar", "refused a connection to other.test"}},
		use{"browser", `{"action":"open","url":"http://other.test/"}`, []string{"Refused"}},
		use{"bash", `{"command":"XDG_CONFIG_HOME=/tmp/c chromium --headless --no-sandbox --disable-background-networking --user-data-dir=/tmp/p --print-to-pdf=a.pdf http://localhost:8123/next.html 2>/dev/null"}`, nil},
		use{"read", `{"path":"a.pdf"}`, []string{"--- page 1", "Thanks for the order"}},
	)
}

func TestWithNoSandboxTheRealChromiumsWorkersAndSocketsKeepToTheRules(t *testing.T) {
	if os.Getenv(confinedVariable) == "" {
		t.Parallel()
		runOffline(t)
		return
	}
	closed := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s got past a deny rule", r.URL) }))
	defer closed.Close()
	var sockets atomic.Int32
	tried, address := make(chan struct{}), closed.Listener.Addr().String()
	// The image keeps the page loading until its scripts have tried.
	page := fmt.Sprintf(`<!doctype html><title>Busy</title><img src=/hold><script>
		const socket = (to) => new Promise((done) => { new WebSocket("ws://" + to + "/socket").onclose = done })
		const worker = new Promise((done) => { new Worker("/worker.js").onmessage = done })
		Promise.all([socket(%q), socket(location.host), worker]).then(() => { document.title = "Tried"; fetch("/tried") })</script>`, address)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/worker.js":
			w.Header().Set("Content-Type", "text/javascript")
			_, _ = fmt.Fprintf(w, `fetch("%s/worker").catch(() => {}).then(() => postMessage(1))`, closed.URL)
		case "/socket":
			sockets.Add(1)
		case "/tried":
			close(tried)
		case "/hold":
			select {
			case <-tried:
			case <-r.Context().Done():
			}
		default:
			_, _ = fmt.Fprint(w, page)
		}
	}))
	defer site.Close()
	useTools(t, nil, nil, []string{"--mode", "full", "--deny", "Net(" + address + ")"},
		use{"browser", `{"action":"open","url":"` + site.URL + `"}`, []string{"title: Tried"}})
	if sockets.Load() == 0 {
		t.Error("the page's own WebSocket did not get through")
	}
}
