//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// tenant returns the venue as a new tenant sees it, from a repository of its own.
func (p venue) tenant(t *testing.T, name string, files map[string]string, terms ...string) venue {
	p = p.withRepository(t, files)
	p.reeve(append([]string{"tenant", "create", name, "--repository", p.dir, "--executor", "there"}, terms...)...)
	p.env = append(slices.Clip(p.env), "REEVE_TENANT="+name)
	return p
}

func TestTenantsShareAHostAndNothingOnIt(t *testing.T) {
	t.Parallel()
	// A sandbox hides the temp folder by itself, so the host's files lie elsewhere.
	cache, err := os.UserCacheDir()
	must(t, err)
	dir, err := os.MkdirTemp(cache, "reeve-test-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	d := startSSHD(t, dir)
	pinned := "host_key: " + d.key(t, "host")
	u := newUser(t, fmt.Sprintf(noRegistries+"executors:\n  there: %s\n  weaker: %s\n  kept: {kind: ssh, host: 127.0.0.1, port: %d, dir: %s/kept}\n",
		d.definition(pinned), d.definition(pinned+", level: landlock"), d.port, dir))
	u.env = append(u.env, "PATH="+d.programs+":"+os.Getenv("PATH"), "OF_THIS_MACHINE=of the operator")
	u.put(map[string]string{dir + "/seen": "public", dir + "/home/notes": "of the account", dir + "/kept/homes/h/p/0/file": "of the operator"})
	acme := venue{user: u}.tenant(t, "acme", map[string]string{"README": "of acme"})
	acme.reeve("task", "add", "Make", "--executor", "there", "--agent", "script:echo $THERE >made", "--verify", `test "$THERE" && grep -x yes made`, "--land")
	acme.reeve("work")
	copies, _ := filepath.Glob(dir + "/reeve/homes/*/*/*/*/README")
	if got := acme.git("show", "main:made"); got != "yes" || len(copies) == 0 {
		t.Fatalf("main has %q, and the host %q", got, copies)
	}

	rival := venue{user: u}.tenant(t, "rival", map[string]string{
		"README": "of rival", ".reeve/config.yaml": "executor: there", ".reeve/agents/away.yaml": "{driver: script, command: sh look.sh, executor: weaker}",
		"look.sh": fmt.Sprintf("cat README %s/seen %[1]s/home/notes %[1]s/client %[1]s/kept/homes/h/p/0/file %s; env; true", dir, copies[0]),
	}, "--executor", "weaker")
	rival.reeve("trust")
	for agent, level := range map[string]string{"script:sh look.sh": "bubblewrap", "away": "landlock"} {
		r := rival.run(0, "Look", "--agent", agent)
		wantWords(t, level, r.Answer, "of rival", "public", "THERE=yes", "!of acme", "!of the account", "!of the operator", "!PRIVATE KEY", "!REEVE_HOME")
		if turn := eventsOf[struct{ Sandbox string }](t, r, "turn.started")[0]; turn.Sandbox != level {
			t.Errorf("%s ran at %+v", agent, turn)
		}
	}

	wantWords(t, "the rival's gc", rival.reeve("gc"), "removed: "+dir+"/reeve/homes/")
	if _, err := os.Stat(copies[0]); err != nil {
		t.Errorf("another tenant's gc took a copy: %v", err)
	}
	u.reeve("tenant", "edit", "acme", "--remove", "there")
	acme.reeve("gc")
	if left, _ := filepath.Glob(dir + "/reeve/homes/*/*/*"); len(left) > 0 {
		t.Errorf("at an executor that was taken back, gc has left %q", left)
	}
}

// sharedByTenants has one tenant clean up while another's container is at work.
func (p venue) sharedByTenants(t *testing.T) {
	rival := p.tenant(t, "rival", map[string]string{"README": "x"})
	wantWords(t, "the rival's run", rival.run(0, "Go", "--executor", "there", "--agent", "script:echo at $THERE").Answer, "at yes")
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "gc:", rival.reeve("gc")) }))
	defer site.Close()
	host := site.Listener.Addr().String()
	acme := p.tenant(t, "acme", map[string]string{"README": "x"}, "--host", host)
	r := acme.run(0, "Go", "--executor", "there", "--allow", "Net("+host+")", "--agent", "script:busybox wget -qO- "+site.URL+"; echo alive at $THERE")
	wantWords(t, "a run beside another's gc", r.Answer, "gc:", "!removed", "alive at yes")
}
