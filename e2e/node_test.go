//go:build e2e

package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"reeve/e2e/postgres"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/store"
)

// A cluster is a database and some nodes. Each has a disk of its own, mounted where all think their home is.
type cluster struct {
	user
	database   *postgres.Server
	home, repo string
	// url is that of the server that requests go to.
	url string

	mu    sync.Mutex
	nodes map[string]*exec.Cmd
	logs  string
}

func startDatabase(t *testing.T, settings ...string) *postgres.Server {
	database, err := postgres.Start(t.Context(), filepath.Join(t.TempDir(), "database"), settings...)
	must(t, err)
	t.Cleanup(func() { must(t, database.Stop()) })
	return database
}

// newCluster starts a database and a server, which alone is given the settings. The model can tell the nodes by their keys.
func newCluster(t *testing.T, answer func(modeltest.Request) modeltest.Reply, serverFlags ...string) *cluster {
	database := startDatabase(t)
	model := httptest.NewServer(modeltest.New(answer))
	c := &cluster{user: newUser(t, ""), database: database, home: t.TempDir(), logs: t.TempDir(), nodes: map[string]*exec.Cmd{}}
	t.Cleanup(func() {
		c.stop()
		model.Close()
	})
	c.git("init", "--quiet", "--initial-branch", "main")
	c.git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--quiet", "--allow-empty", "--message", "Start")
	c.repo = "file://" + c.dir
	c.env = append(c.env, "REEVE_HOME="+c.home, "REEVE_DATABASE_URL="+database.URL, "REEVE_LEASE_TIME=5s", "REEVE_TOKEN="+apiToken,
		"REEVE_KEYCHAIN=off", "REEVE_VAULT_KEY=a key that only these tests seal their secrets with")
	disk := t.TempDir()
	settings := fmt.Sprintf("model: compat/fake\nproviders: {compat: {base_url: %q, api_key_env: NODE_KEY}}\n", model.URL+"/v1")
	must(t, os.WriteFile(filepath.Join(disk, "config.yaml"), []byte(settings), 0o600))
	c.url = c.serve("server", disk, serverFlags...)
	return c
}

func nodeOf(r modeltest.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer key-of-")
}

func (c *cluster) serve(name, disk string, flags ...string) (url string) {
	url, err := bufio.NewReader(c.boot(name, disk, append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)).ReadString('\n')
	must(c.t, err)
	return strings.TrimSpace(url)
}

func (c *cluster) boot(name, disk string, args ...string) io.Reader {
	cmd := exec.Command("unshare", append([]string{"--map-root-user", "--mount", "sh", "-c", `mount --bind "$0" "$REEVE_HOME" && exec "$@"`, disk, os.Getenv(binaryVariable)},
		append(args, "--log-level", "warn")...)...)
	log, err := os.OpenFile(filepath.Join(c.logs, name), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	must(c.t, err)
	cmd.Dir, cmd.Env, cmd.Stderr = "/", append([]string{"NODE_KEY=key-of-" + name}, c.env...), log
	stdout, err := cmd.StdoutPipe()
	must(c.t, err)
	must(c.t, cmd.Start())
	must(c.t, log.Close())
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodes[name] = cmd
	return stdout
}

func (c *cluster) node(name string) *exec.Cmd {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.nodes[name]
}

func (c *cluster) signal(name string, s syscall.Signal) {
	if _ = c.node(name).Process.Signal(s); s == syscall.SIGKILL {
		_ = c.node(name).Wait() // It reports the kill.
	}
}

func (c *cluster) stop() {
	for name := range c.nodes {
		c.signal(name, syscall.SIGKILL)
		if log, _ := os.ReadFile(filepath.Join(c.logs, name)); c.t.Failed() {
			c.t.Logf("%s logged:\n%.6000s", name, log)
		}
	}
}

func (c *cluster) request(route string, body any, header ...string) (*http.Response, error) {
	method, path, _ := strings.Cut(route, " ")
	var data []byte
	if body != nil {
		data, _ = json.Marshal(body)
	}
	r, _ := http.NewRequestWithContext(c.t.Context(), method, c.url+path, bytes.NewReader(data))
	r.Header.Set("Authorization", "Bearer "+apiToken)
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	return http.DefaultClient.Do(r)
}

// ask repeats a request that the server could not carry out, as a careful client does. It needs a request_id to be safe.
func ask[T any](c *cluster, route string, body any) (answer T) {
	c.t.Helper()
	for tries := 0; ; tries++ {
		response, err := c.request(route, body)
		must(c.t, err)
		data, err := io.ReadAll(response.Body)
		must(c.t, err)
		must(c.t, response.Body.Close())
		if response.StatusCode/100 == 2 {
			must(c.t, json.Unmarshal(data, &answer))
			return answer
		} else if response.StatusCode/100 != 5 || tries == 1000 {
			c.t.Fatalf("%s: %s: %s", route, response.Status, data)
		}
	}
}

// every reads a whole list.
func every[T any](c *cluster, path string) (all []T) {
	c.t.Helper()
	for cursor := ""; ; {
		page := ask[struct {
			Items []T
			Next  string
		}](c, "GET "+path+"?limit=200&cursor="+cursor, nil)
		if all, cursor = append(all, page.Items...), page.Next; cursor == "" || len(page.Items) == 0 {
			return all
		}
	}
}

// listen streams all events from the first, and resumes by the last id whenever the stream ends.
func (c *cluster) listen() <-chan store.Event {
	events := make(chan store.Event, 1<<17)
	go func() {
		for last := "0"; c.t.Context().Err() == nil; {
			response, err := c.request("GET /v1/events?deltas=false", nil, "Accept", "text/event-stream", "Last-Event-ID", last)
			if err != nil {
				continue
			}
			lines := bufio.NewScanner(response.Body)
			for lines.Buffer(nil, 1<<22); lines.Scan(); {
				var e store.Event
				if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok && json.Unmarshal([]byte(data), &e) == nil {
					events <- e
					last = fmt.Sprint(e.Position)
				}
			}
			_ = response.Body.Close()
		}
	}()
	return events
}
