//go:build e2e

package e2e

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/porttest"
)

const sdkTools = "a folder with sdk/requirements.txt and sdk/typescript's node_modules installed"

func TestTheTypeScriptSDKRunsTheMainJobFromItsPackage(t *testing.T) {
	tools := need(t, "REEVE_E2E_SDK_TOOLS", sdkTools)
	u := newUser(t, "")
	source := u.in(t.TempDir())
	u.exits(0, "sh", "-c", `cd "$0" && cp -R src LICENSE README.md *.json "$1"`, absolute(t, "../sdk/typescript"), source.dir)
	must(t, os.Symlink(filepath.Join(tools, "node_modules"), filepath.Join(source.dir, "node_modules")))
	packed := source.exits(0, "npm", "pack", "--silent")

	must(t, os.WriteFile(filepath.Join(u.dir, "package.json"), []byte(`{"type": "module"}`), 0o600))
	u.exits(0, "npm", "install", "--offline", "--no-audit", "--no-fund", filepath.Join(source.dir, packed))
	u.exits(0, "cp", absolute(t, "testdata/clients/job.ts"), absolute(t, "testdata/clients/cuts.ts"), ".")
	u.exits(0, filepath.Join(tools, "node_modules/.bin/tsc"), "--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2022", "job.ts", "cuts.ts")
	t.Log(u.exits(0, "node", "cuts.js"))
	runsTheJob(t, "node", filepath.Join(u.dir, "job.js"))
}

func TestThePythonSDKRunsTheMainJobFromItsPackage(t *testing.T) {
	python := filepath.Join(need(t, "REEVE_E2E_SDK_TOOLS", sdkTools), "bin/python")
	u := newUser(t, "")
	// The wheel is built from the sdist, which so proves whole too.
	u.exits(0, python, "-m", "build", "--no-isolation", "--outdir", "dist", absolute(t, "../sdk/python"))
	u.exits(0, python, "-m", "venv", "--without-pip", "fresh")
	u.exits(0, python, "-m", "pip", "--python", "fresh/bin/python", "install", "--no-index", "--only-binary", ":all:", "--find-links", "dist", "reeve-sdk")
	t.Log(u.exits(0, filepath.Join(u.dir, "fresh/bin/python"), "-I", absolute(t, "testdata/clients/cuts.py")))
	runsTheJob(t, filepath.Join(u.dir, "fresh/bin/python"), "-I", absolute(t, "testdata/clients/job.py"))
}

func absolute(t *testing.T, path string) string {
	path, err := filepath.Abs(path)
	must(t, err)
	return path
}

// runsTheJob runs an SDK's script, which makes checks of its own, over a bad network,
// and kills the server in mid-turn.
func runsTheJob(t *testing.T, program string, args ...string) {
	midTurn := make(chan struct{})
	model := httptest.NewServer(modeltest.New(ownerWriter(midTurn)))
	t.Cleanup(model.Close)
	u := newUser(t, fmt.Sprintf("model: compat/fake\nproviders:\n  compat: {base_url: %q}\n", model.URL+"/v1"))
	u.env = append(u.env, "REEVE_TOKEN="+apiToken, "REEVE_KEYCHAIN=off")
	u.git("init", "--quiet")
	u.git("-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "--quiet", "--allow-empty", "--message", "Begin")
	server := u.start(porttest.Address(t))
	network := newBadNetwork(t, server.url)

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	script := exec.CommandContext(ctx, program, append(args, u.dir)...)
	script.Env, script.Stdout, script.Stderr = append([]string{"REEVE_SERVER=" + network.url}, u.env...), &stdout, &stderr
	ended := make(chan error, 1)
	go func() { ended <- script.Run() }()
	select {
	case <-midTurn:
		server.kill()
		u.start(strings.TrimPrefix(server.url, "http://"))
	case err := <-ended:
		t.Fatalf("the script ended before the restart: %v\n%s", err, &stderr)
	}
	if err := <-ended; err != nil {
		t.Fatalf("the script: %v\n%s", err, &stderr)
	}

	branches := strings.Fields(stdout.String())
	if len(branches) != 3 {
		t.Errorf("the script names the branches %q, want those of two tasks and a run", branches)
	}
	for _, branch := range branches {
		if owner := u.git("show", branch+":OWNER"); !strings.Contains(owner, "Ada") {
			t.Errorf("%s has the owner %q", branch, owner)
		}
	}
	if n := network.count("POST /v1/tasks/t1/archive"); n != 1 {
		t.Errorf("a request that is not safe to repeat was sent %d times", n)
	}
	if n := network.count("cut"); n < 10 {
		t.Errorf("only %d streams were cut", n)
	}
}

// ownerWriter is a scripted model. It asks the caller's tool, and writes what that says to a file.
// In the run that is to be restarted, it closes midTurn and gives its second answer to the next server only.
// Work that is to be cancelled gets no second answer.
func ownerWriter(midTurn chan<- struct{}) func(modeltest.Request) modeltest.Reply {
	var once sync.Once
	return func(r modeltest.Request) modeltest.Reply {
		switch r.Step() {
		case 0:
			return modeltest.Reply{Calls: []modeltest.Call{
				{Name: "caller__owner", Arguments: `{"ticket": "none"}`}, {Name: "caller__owner", Arguments: `{"ticket": "T-1"}`},
			}}
		case 1:
			if bytes.Contains(r.Body, []byte("until cancelled")) {
				<-r.Context.Done()
			}
			if bytes.Contains(r.Body, []byte("across a restart")) {
				once.Do(func() {
					close(midTurn)
					<-r.Context.Done()
				})
			}
			var said string
			for _, result := range r.Results() {
				said += result.Text + "\n"
			}
			arguments, _ := json.Marshal(map[string]string{"path": "OWNER", "content": said})
			return modeltest.Reply{Calls: []modeltest.Call{{Name: "write", Arguments: string(arguments)}}}
		}
		return modeltest.Reply{Text: "It is written."}
	}
}

// A badNetwork is a proxy that loses the first answer to each POST, but for an import's and a cancel's,
// cuts every stream in its fourth event, and turns some reads away.
type badNetwork struct {
	url  string
	mu   sync.Mutex
	seen map[string]int
}

func (n *badNetwork) note(what string) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.seen[what]++
	return n.seen[what]
}

func (n *badNetwork) count(what string) int { return n.note(what) - 1 }

func newBadNetwork(t *testing.T, server string) *badNetwork {
	target, err := url.Parse(server)
	must(t, err)
	n := &badNetwork{seen: map[string]int{}}
	proxy := &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(target) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		ModifyResponse: func(answer *http.Response) error {
			if answer.Header.Get("Content-Type") == "text/event-stream" {
				answer.Body = &cutStream{Closer: answer.Body, lines: bufio.NewReader(answer.Body), network: n}
			}
			return nil
		},
	}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route := r.Method + " " + r.URL.Path
		switch first := n.note(route) == 1; {
		case first && r.Method == http.MethodPost && route != "POST /v1/tasks/import" && !strings.HasSuffix(route, "/cancel"):
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		case first && route == "GET /v1/whoami":
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		case route == "GET /v1/usage":
			w.Header().Set("Retry-After", "3600")
			w.WriteHeader(http.StatusTooManyRequests)
		case route == "GET /v1/budgets":
			http.Redirect(w, r, "/v1/tasks", http.StatusFound)
		default:
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	n.url = front.URL
	return n
}

// A cutStream ends after the id and half the data of its fourth event.
type cutStream struct {
	io.Closer
	lines   *bufio.Reader
	network *badNetwork
	ids     int
	cut     bool
	rest    []byte
}

func (s *cutStream) Read(p []byte) (n int, err error) {
	if len(s.rest) == 0 {
		if s.cut {
			s.network.note("cut")
			return 0, io.EOF
		}
		if s.rest, err = s.lines.ReadBytes('\n'); err != nil {
			return 0, io.EOF
		}
		if s.cut = s.ids == 4; s.cut {
			s.rest = s.rest[:len(s.rest)/2]
		} else if bytes.HasPrefix(s.rest, []byte("id:")) {
			s.ids++
		}
	}
	n = copy(p, s.rest)
	s.rest = s.rest[n:]
	return n, nil
}
