//go:build e2e

package e2e

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

// A registry serves one package to npm, and one to pip.
type registry struct {
	*httptest.Server
	requests, downloads atomic.Int32
}

// startRegistry listens at an address of the loopback that commands reach only by the proxy.
func startRegistry(t *testing.T) *registry {
	const tarballPath, wheelPath = "/files/greeting-1.0.0.tgz", "/files/greeting-1.0-py3-none-any.whl"
	r, files := &registry{}, map[string][]byte{tarballPath: tarball(t), wheelPath: wheel(t)}
	r.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
		r.requests.Add(1)
		switch path := in.URL.Path; {
		case path == "/npm/greeting":
			sum := sha512.Sum512(files[tarballPath])
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(w, `{"name": "greeting", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "greeting", "version": "1.0.0",
				"dist": {"tarball": "http://%s%s", "integrity": "sha512-%s"}}}}`, in.Host, tarballPath, base64.StdEncoding.EncodeToString(sum[:]))
		case path == "/pip/greeting/":
			w.Header().Set("Content-Type", "text/html")
			_, _ = fmt.Fprintf(w, `<!DOCTYPE html><a href="%s">%s</a>`, wheelPath, filepath.Base(wheelPath))
		case files[path] != nil:
			r.downloads.Add(1)
			w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
			_, _ = w.Write(files[path])
		default:
			http.NotFound(w, in)
		}
	}))
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.2:0")
	must(t, errors.Join(err, r.Listener.Close()))
	r.Listener = listener
	r.Start()
	t.Cleanup(r.Close)
	return r
}

func tarball(t *testing.T) []byte {
	var data bytes.Buffer
	packed := gzip.NewWriter(&data)
	archive := tar.NewWriter(packed)
	for name, content := range map[string]string{
		"package.json": `{"name": "greeting", "version": "1.0.0"}`,
		"index.js":     `console.log("hello from npm")`,
	} {
		must(t, archive.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(content))}))
		_, err := io.WriteString(archive, content)
		must(t, err)
	}
	must(t, errors.Join(archive.Close(), packed.Close()))
	return data.Bytes()
}

func wheel(t *testing.T) []byte {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for name, content := range map[string]string{
		"greeting.py":                     `print("hello from pip")`,
		"greeting-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
		"greeting-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"greeting-1.0.dist-info/RECORD":   "greeting.py,,\n",
	} {
		file, err := archive.Create(name)
		must(t, err)
		_, err = io.WriteString(file, content)
		must(t, err)
	}
	must(t, archive.Close())
	return data.Bytes()
}

// visibleHome is outside the temp folder, which commands can't see. It has caches for the sandbox to lay its own over.
func visibleHome(t *testing.T) string {
	parent, err := os.UserCacheDir()
	must(t, err)
	home, err := os.MkdirTemp(parent, "reeve-e2e-")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	must(t, errors.Join(os.MkdirAll(home+"/.npm", 0o700), os.MkdirAll(home+"/.cache/pip", 0o700)))
	return home
}

// TestPackagesInstallInTheSandboxAndAreDownloadedOnce has the real npm and pip install from the
// registries in their user's own settings.
func TestPackagesInstallInTheSandboxAndAreDownloadedOnce(t *testing.T) {
	python := need(t, "REEVE_E2E_PYTHON", "a Python with pip")
	const script = `
- calls: [{name: bash, arguments: {command: "npm install greeting && node -r greeting -e ''"}}]
- calls: [{name: bash, arguments: {command: "pip install --target deps greeting && python deps/greeting.py"}}]
- text: Done.
`
	for _, level := range []string{"bubblewrap", "landlock"} {
		t.Run(level, func(t *testing.T) {
			// A rule opens the registry, since asking the tools for theirs has a time limit.
			u, served, home := newUser(t, "sandbox: {level: "+level+", registries: false}"), startRegistry(t), visibleHome(t)
			// A tool that fell back to its public registry would get no further than this test's.
			u.env = append(u.env, "HOME="+home, "PATH="+filepath.Dir(python)+":"+os.Getenv("PATH"), "HTTPS_PROXY="+served.URL)
			for path, content := range map[string]string{
				home + "/.npmrc": "registry=" + served.URL + "/npm/\naudit=false\nfund=false\nupdate-notifier=false\n",
				// Over plain HTTP, pip caches only for a host that it is told to trust.
				home + "/.config/pip/pip.conf": "[global]\nindex-url = " + served.URL + "/pip/\ntrusted-host = 127.0.0.2\ntimeout = 300\ndisable-pip-version-check = true\n",
				home + "/script.yaml":          script,
				u.dir + "/package.json":        `{"name": "sample"}`,
				u.dir + "/.gitignore":          "node_modules\ndeps\n",
			} {
				must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)))
			}
			u.git("init", "-q")
			u.git("add", "-A")
			u.git("-c", "user.name=P", "-c", "user.email=p@example.com", "commit", "-qm", "start")
			install := func(decision string) (said string) {
				r := u.run(0, "Install it", "--worktree", "--on-ask", "stop", decision, "Net(127.0.0.2)", "--model", "scripted/"+home+"/script.yaml")
				if got := eventsOf[struct{ Sandbox string }](t, r, "turn.started")[0].Sandbox; got != level {
					t.Errorf("the sandbox was %s", got)
				}
				for _, result := range eventsOf[struct{ Output string }](t, r, "tool.finished") {
					said += result.Output
				}
				return said
			}

			if said := install("--deny"); served.requests.Load() > 0 || strings.Contains(said, "hello from") {
				t.Errorf("%d requests went past the proxy:\n%s", served.requests.Load(), said)
			}
			for range 2 {
				if said := install("--allow"); !strings.Contains(said, "hello from npm") || !strings.Contains(said, "hello from pip") || served.downloads.Load() != 2 {
					t.Fatalf("after %d downloads:\n%s", served.downloads.Load(), said)
				}
			}
			if kept := u.in(home).exits(0, "find", ".", "-type", "f", "(", "-path", "./.npm/_cacache/*", "-o", "-path", "./.cache/pip/*", ")"); kept != "" {
				t.Errorf("the user's own caches were written to:\n%s", kept)
			}
		})
	}
}
