package forgetest

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"reeve/internal/work/forge"
)

// Owner has the real Gitea's repository, and is its administrator.
const Owner = "acme"

// giteaSettings keep it from the network, and make its pages as small as the fakes'.
const giteaSettings = `RUN_MODE = prod
WORK_PATH = %[1]s
[server]
PROTOCOL = http+unix
HTTP_ADDR = %[1]s/socket
ROOT_URL = %[2]s/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[repository]
ROOT = %[1]s/repositories
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[oauth2]
ENABLED = false
JWT_SIGNING_ALGORITHM = HS256
[api]
MAX_RESPONSE_ITEMS = %[3]d
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
; A channel, though quicker, can go on calling an item queued once it is taken. That pull request is never checked again.
[queue.pr_patch_checker]
TYPE = level
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[log]
LEVEL = warn
`

// A Gitea is the real program, behind a Wire.
type Gitea struct {
	*wire
	t    testing.TB
	url  string
	repo repository
	// direct reaches it past the Wire.
	direct *http.Client
	// password is every user's, admin is Owner's token, and token is Bot's.
	password, admin, token string
	// reader is what it is read back with.
	reader forge.Forge
}

// StartGitea is Start for the real program, at a path. Bot may write to its repository, but is
// no administrator, and has only the scopes that Reeve asks for.
func StartGitea(t testing.TB, program, folder string) *Gitea {
	t.Helper()
	// A test's own folder can be too long a name for a socket.
	home, err := os.MkdirTemp("", "gitea")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	socket := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", filepath.Join(home, "socket"))
	}}
	proxy := &httputil.ReverseProxy{Transport: socket, Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", r.In.Host }}
	g := &Gitea{wire: &wire{kind: forge.Gitea, next: proxy}, t: t, direct: &http.Client{Transport: socket}, password: rand.Text(),
		repo: repository{t: t, scratch: home, dir: filepath.Join(home, "repositories", Owner, "app.git")}}
	front := httptest.NewServer(g.wire)
	t.Cleanup(front.Close)
	g.url = front.URL
	g.run(program, home)

	folder = g.repo.origin(folder)
	g.Call(Owner, "POST /user/repos", object{"name": "app", "private": true, "default_branch": g.repo.branch}, nil)
	g.AddUser(Bot, true)
	g.AddUser(Writer, true)
	g.AddUser(Reader, false)
	g.token = g.Token(Bot)
	if g.reader, err = (&forge.Client{Transport: socket}).Forge(g.Service(), g.Project()); err != nil {
		t.Fatal(err)
	}
	g.repo.in(folder, "push", "--quiet", "--all", g.remote(Writer, g.Project()))
	g.await("the first push", func() bool {
		var r struct{ Empty bool }
		g.Call(Owner, "GET "+g.path(""), nil, &r)
		return !r.Empty
	})
	return g
}

func (g *Gitea) run(program, home string) {
	settings := filepath.Join(home, "app.ini")
	if err := os.WriteFile(settings, fmt.Appendf(nil, giteaSettings, home, g.url, PageSize), 0o600); err != nil {
		g.t.Fatal(err)
	}
	var as syscall.SysProcAttr
	if os.Getuid() == 0 {
		program, as.Credential = g.handOver(program, home, settings), &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(program, append([]string{"--config", settings}, args...)...)
		cmd.SysProcAttr = &as
		cmd.Dir, cmd.Env, cmd.WaitDelay = home, []string{"HOME=" + home, "USER=gitea", "PATH=" + os.Getenv("PATH")}, time.Second
		return cmd
	}
	var log bytes.Buffer
	server := command("web")
	server.Stdout, server.Stderr = &log, &log
	if err := server.Start(); err != nil {
		g.t.Fatal(err)
	}
	g.t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
		if g.t.Failed() {
			// Its start prints a screen of notices at any level, which would bury the failure.
			g.t.Logf("Gitea's log:\n%s", regexp.MustCompile(`(?m)^.* \[I\] .*\n`).ReplaceAll(log.Bytes(), nil))
		}
	})
	g.await("Gitea to start", func() bool {
		status, _ := g.try("", "GET /api/healthz", nil)
		return status == http.StatusOK
	})
	out, err := command("admin", "user", "create", "--admin", "--username", Owner, "--password", g.password, "--email", Owner+"@example.com", "--access-token").Output()
	_, after, made := strings.Cut(string(out), "successfully created... ")
	if err != nil || !made {
		g.t.Fatalf("making Gitea's administrator: %v: %s", err, out)
	}
	g.admin = strings.Fields(after)[0]
}

const nobody = 65534

// handOver gives its files to an ordinary user, as Gitea does not run as root. It returns a
// copy of the program that this user can reach.
func (g *Gitea) handOver(program, home, settings string) string {
	own := filepath.Join(home, "gitea")
	if os.Link(program, own) != nil {
		g.check(exec.Command("cp", program, own).Run())
	}
	g.check(errors.Join(os.Chown(home, nobody, nobody), os.Chown(settings, nobody, nobody)))
	return own
}

func (g *Gitea) await(what string, done func() bool) {
	g.t.Helper()
	Await(g.t, what, done)
}

// Await polls for what Gitea does in the background, of which it gives no signal.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	tick, deadline := time.NewTicker(50*time.Millisecond), time.After(2*time.Minute)
	defer tick.Stop()
	for !done() {
		select {
		case <-tick.C:
		case <-deadline:
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// try returns a status of 0 for no answer.
func (g *Gitea) try(user, line string, body any) (status int, answer []byte) {
	method, path, _ := strings.Cut(line, " ")
	data, _ := json.Marshal(body)
	req, err := http.NewRequest(method, g.url+path, bytes.NewReader(data))
	if err != nil {
		g.t.Fatal(err)
	}
	req.Header.Set("Content-Type", "application/json")
	if strings.HasSuffix(path, "/tokens") {
		req.SetBasicAuth(user, g.password)
	} else if user != "" {
		req.Header.Set("Authorization", "token "+g.admin)
		req.Header.Set("Sudo", user)
	}
	resp, err := g.direct.Do(req)
	if err != nil {
		return 0, []byte(err.Error())
	}
	defer func() { _ = resp.Body.Close() }()
	answer, _ = io.ReadAll(resp.Body)
	return resp.StatusCode, answer
}

// Call makes a request of its API as a user, such as "GET /user", and decodes the answer unless into is nil.
func (g *Gitea) Call(user, line string, body, into any) {
	g.t.Helper()
	status, answer := g.try(user, strings.Replace(line, " ", " /api/v1", 1), body)
	if status/100 != 2 || into != nil && json.Unmarshal(answer, into) != nil {
		g.t.Fatalf("%s as %s: %d %s", line, user, status, answer)
	}
}

// Token makes a user one with the scopes that Reeve asks for.
func (g *Gitea) Token(user string) string {
	var made struct{ SHA1 string }
	g.Call(user, "POST /users/"+user+"/tokens", object{"name": rand.Text(), "scopes": []string{"write:repository", "write:issue", "read:user", "read:organization"}}, &made)
	return made.SHA1
}

// Hook has it send its own deliveries, of all that happens to issues and pull requests, to a loopback address.
func (g *Gitea) Hook(url, secret string) {
	g.Call(Owner, "POST "+g.path("/hooks"), object{"type": "gitea", "active": true, "events": []string{"issues", "issue_comment", "pull_request"},
		"config": object{"url": url, "content_type": "json", "secret": secret}}, nil)
}

func (g *Gitea) path(rest string) string { return "/repos/" + g.Project() + rest }

func (g *Gitea) remote(user, project string) string {
	return strings.Replace(g.url, "://", "://"+user+":"+g.password+"@", 1) + "/" + project + ".git"
}
