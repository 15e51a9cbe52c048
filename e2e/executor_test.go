//go:build e2e

package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// noRegistries spares each run the asking of npm, pip and the rest for theirs.
const noRegistries = "sandbox: {registries: false}\n"

// A venue is a real executor, named "there", with a user whose settings define it. Every model here is scripted.
type venue struct {
	user
	// level is what its turns record.
	level string
	// leftovers names the containers or processes that it has for this test.
	leftovers func() []string
	// cut drops its links.
	cut func()
}

func (u user) reeve(args ...string) string {
	u.t.Helper()
	return u.exits(0, os.Getenv(binaryVariable), args...)
}

// refused returns all that a command says which must exit with code.
func (u user) refused(code int, args ...string) string {
	u.t.Helper()
	return u.exits(code, "sh", append([]string{"-c", `"$0" "$@" 2>&1`, os.Getenv(binaryVariable)}, args...)...)
}

func (u user) put(files map[string]string) {
	u.t.Helper()
	for name, content := range files {
		if !filepath.IsAbs(name) {
			name = filepath.Join(u.dir, name)
		}
		must(u.t, os.MkdirAll(filepath.Dir(name), 0o700))
		must(u.t, os.WriteFile(name, []byte(content), 0o700))
	}
}

// withRepository returns the venue, in a new repository that has the files.
func (p venue) withRepository(t *testing.T, files map[string]string) venue {
	p.t, p.dir = t, t.TempDir()
	p.put(files)
	p.git("init", "-qb", "main")
	p.git("add", "-A")
	p.git("-c", "user.name=P", "-c", "user.email=p@example.com", "commit", "-qm", "start")
	return p
}

// scriptedModel makes these calls, one after another. A string is a command.
func scriptedModel(t *testing.T, calls ...any) string {
	var script strings.Builder
	for _, call := range calls {
		if command, ok := call.(string); ok {
			call = toolCall("bash", "command", command)
		}
		spelled, err := json.Marshal(call)
		must(t, err)
		fmt.Fprintf(&script, "- calls: [%s]\n", spelled)
	}
	file := filepath.Join(t.TempDir(), "script.yaml")
	must(t, os.WriteFile(file, []byte(script.String()+"- text: Done.\n"), 0o600))
	return "scripted/" + file
}

func toolCall(name string, pairs ...any) any {
	arguments := map[string]any{}
	for pair := range slices.Chunk(pairs, 2) {
		arguments[pair[0].(string)] = pair[1]
	}
	return map[string]any{"name": name, "arguments": arguments}
}

// wantOutputs holds each result of a run's tools to the words that it must have, or after a "!" lack.
func wantOutputs(t *testing.T, r report, wanted ...[]string) {
	t.Helper()
	results := eventsOf[struct{ Summary, Output string }](t, r, "tool.finished")
	if len(results) != len(wanted) {
		t.Fatalf("the results are %+v", results)
	}
	for i, result := range results {
		wantWords(t, result.Summary, result.Output, wanted[i]...)
	}
}

func wantWords(t *testing.T, what, got string, wanted ...string) {
	t.Helper()
	for _, words := range wanted {
		if lacked, negated := strings.CutPrefix(words, "!"); strings.Contains(got, lacked) == negated {
			t.Errorf("%s: want %q, got:\n%s", what, words, got)
		}
	}
}

// suite is what every executor does. Its commands find THERE set, and no others do.
func (p venue) suite(t *testing.T) {
	t.Run("a task is worked, verified and landed", func(t *testing.T) {
		p := p.withRepository(t, map[string]string{"value": "wrong\n", "old": "x", ".gitignore": "made\n"})
		model := scriptedModel(t, toolCall("write", "path", "half", "content", "ri"),
			`test "$THERE" && test -f made && echo "$(cat half)ght" >value && rm half old && git commit -qam mine`)
		p.reeve("task", "add", "Fix the value", "--executor", "There", "--land", "--model", model,
			"--setup", `test "$THERE" && touch made`, "--verify", `test "$THERE" && test -f made && grep -x right value`)
		p.reeve("work")
		if got := p.git("show", "main:value") + "|" + p.git("ls-tree", "--name-only", "main"); got != "right|.gitignore\nvalue" {
			t.Errorf("main has %q", got)
		}
		wantWords(t, "the log", p.git("log", "--format=%s", "main"), "mine")
	})

	t.Run("the files stay in step, and the rules hold", func(t *testing.T) {
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("by the proxy")) }))
		defer site.Close()
		other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a host that no rule allows was reached") }))
		defer other.Close()
		p := p.withRepository(t, map[string]string{"value": "wrong\n", ".gitignore": ".env\n"})
		p.put(map[string]string{".env": "hush-hush"})
		p.env = append(slices.Clip(p.env), "OF_THIS_MACHINE=local-only")
		config := p.exits(0, "cat", ".git/config")
		r := p.run(0, "Look around", "--executor", "there", "--deny", "Read(.env)", "--allow", "Net("+site.Listener.Addr().String()+")", "--model", scriptedModel(t,
			"mkdir deep && cd deep && echo made there >new && ln -s new link && pwd",
			toolCall("read", "path", p.dir+"/deep/link"),
			toolCall("edit", "path", p.dir+"/deep/new", "old_string", "there", "new_string", "here"),
			"cat "+p.dir+"/deep/new; cd ..; grep -rs hush .; echo $OF_THIS_MACHINE",
			`d=.git; echo '[core]' >>$d/config; mkdir -p $d/hooks; echo evil >$d/hooks/pre-commit; true`,
			"busybox wget -qO- "+site.URL, "busybox wget -qO- "+other.URL, "http_proxy= busybox wget -qO- "+other.URL,
			toolCall("bash", "command", "echo begun; sleep 600", "timeout", 1),
			toolCall("bash", "command", "read word; test -t 0 || word=piped; echo $word >typed", "background", true, "tty", true),
			toolCall("job", "id", 1, "action", "write", "input", "sesame\n"), "until test -s typed; do sleep 0.1; done", toolCall("read", "path", "typed"),
		))
		wantOutputs(t, r, []string{p.dir + "/deep\n"}, []string{"made there"}, nil, []string{"made here", "!hush", "!local-only"}, []string{"ead-only"},
			[]string{"by the proxy"}, []string{"403"}, []string{"refused"}, []string{"begun", "timed out"}, nil, nil, nil, []string{"sesame"})
		if _, err := os.Stat(filepath.Join(p.dir, ".git/hooks/pre-commit")); err == nil || p.exits(0, "cat", ".git/config") != config || p.exits(0, "cat", ".env") != "hush-hush" {
			t.Error("a guarded file has changed")
		}
		if turn := eventsOf[struct{ Sandbox, Executor string }](t, r, "turn.started")[0]; turn.Sandbox != p.level || turn.Executor != "there" {
			t.Errorf("the turn ran at %+v", turn)
		}
	})

	// This ACP agent is a shell script, so that it runs in any image.
	const agent = `while read -r line; do
	id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
	case $line in
	*'"initialize"'*) result='{"protocolVersion":1}' ;;
	*'"session/new"'*) cwd=$(echo "$line" | sed 's/.*"cwd":"\([^"]*\)".*/\1/'); result='{"sessionId":"s"}' ;;
	*'"session/prompt"'*) test "$THERE" && echo right >"$cwd/value"; result='{"stopReason":"end_turn"}' ;;
	*) continue ;;
	esac
	echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$result}"
done`
	for driver, program := range map[string]string{"acp": agent, "script": `grep -q Fix && test "$THERE" && echo right >value && reeve mcp call task_list && echo Done`} {
		t.Run("an agent of the "+driver+" driver works there", func(t *testing.T) {
			p := p.withRepository(t, map[string]string{
				"value": "wrong\n", "agent.sh": program, ".reeve/agents/away.yaml": "{driver: " + driver + ", command: sh agent.sh, executor: there}",
			})
			p.reeve("trust")
			r := p.run(0, "Fix the value", "--agent", "away", "--worktree", "--attempts", "1", "--verify", `test "$THERE" && grep -x right value`)
			if got := p.git("show", r.Branch+":value"); got != "right" {
				t.Errorf("the branch has %q", got)
			}
		})
	}

	t.Run("a dropped link is made anew, and its command is not run again", func(t *testing.T) {
		calls := 0
		site := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			calls++
			p.cut()
		}))
		defer site.Close()
		p := p.withRepository(t, map[string]string{"value": "x"})
		r := p.run(0, "Go", "--executor", "there", "--allow", "Net("+site.Listener.Addr().String()+")",
			"--model", scriptedModel(t, "echo kept >before", "busybox wget -qO- "+site.URL+"; sleep 600", "cat before"))
		wantOutputs(t, r, nil, []string{"dropped", "not run again"}, []string{"kept"})
		if site.Close(); calls != 1 {
			t.Errorf("the command ran %d times", calls)
		}
	})

	t.Run("commands end when Reeve is killed", func(t *testing.T) {
		p, arrived := p.withRepository(t, map[string]string{"value": "x"}), make(chan struct{})
		site := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { close(arrived) }))
		defer site.Close()
		cmd := exec.Command(os.Getenv(binaryVariable), "run", "Go", "--executor", "there", "--allow", "Net("+site.Listener.Addr().String()+")",
			"--model", scriptedModel(t, "sleep 600 & busybox wget -qO- "+site.URL+"; wait"))
		cmd.Dir, cmd.Env = p.dir, p.env
		must(t, cmd.Start())
		ended := make(chan error, 1)
		go func() { ended <- cmd.Wait() }()
		select {
		case <-arrived:
		case err := <-ended:
			t.Fatalf("the run ended: %v", err)
		}
		if len(p.leftovers()) == 0 {
			t.Error("nothing is seen to run there")
		}
		must(t, cmd.Process.Kill())
		if <-ended == nil {
			t.Error("the run ended by itself")
		}
		// Nothing tells of the end of another's processes.
		for tick, late := time.Tick(50*time.Millisecond), time.After(time.Minute); len(p.leftovers()) > 0; {
			select {
			case <-tick:
			case <-late:
				t.Fatalf("still there: %q", p.leftovers())
			}
		}
	})
}

// processesWith lists the processes whose environment has some words.
func processesWith(words string) (ids []string) {
	paths, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range paths {
		if content, _ := os.ReadFile(path); strings.Contains(string(content), words) {
			ids = append(ids, filepath.Base(filepath.Dir(path)))
		}
	}
	return ids
}

// An sshd is OpenSSH's own, started for each connection to a port on the loopback.
type sshd struct {
	// programs has sshd, and the ssh that goes with it.
	dir, programs string
	port          int
	cut           func()
}

func startSSHD(t *testing.T, dir string) sshd {
	d := sshd{dir: dir, programs: need(t, "REEVE_E2E_OPENSSH", "a folder with sshd, ssh and ssh-keygen")}
	u := user{t: t, dir: d.dir}
	for _, key := range []string{"host", "client", "stranger"} {
		u.exits(0, d.programs+"/ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
	}
	u.put(map[string]string{"config": strings.ReplaceAll(`HostKey DIR/host
AuthorizedKeysFile DIR/client.pub
StrictModes no
PasswordAuthentication no
KbdInteractiveAuthentication no
SetEnv HOME=DIR/home OF_SSHD=DIR
`, "DIR", d.dir), "home/.keep": ""})
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	must(t, err)
	conns, stopped := make(chan *net.TCPConn, 1000), make(chan struct{})
	d.port, d.cut = listener.Addr().(*net.TCPAddr).Port, func() {
		for len(conns) > 0 {
			conn := <-conns
			_, _, _ = conn.CloseRead(), conn.CloseWrite(), conn.Close()
		}
	}
	var servers []*exec.Cmd
	go func() {
		defer close(stopped)
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			socket, _ := conn.(*net.TCPConn).File()
			server := exec.Command(d.programs+"/sshd", "-i", "-f", d.dir+"/config", "-E", d.dir+"/log")
			server.Stdin, server.Stdout = socket, socket
			if err := server.Start(); err != nil {
				t.Error(err)
				_ = conn.Close()
			}
			_, servers = socket.Close(), append(servers, server)
			conns <- conn.(*net.TCPConn)
		}
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		<-stopped
		d.cut()
		for _, server := range servers {
			_ = server.Wait()
		}
	})
	return d
}

func (d sshd) key(t *testing.T, name string) string {
	key, err := os.ReadFile(filepath.Join(d.dir, name+".pub"))
	must(t, err)
	return strings.TrimSpace(string(key))
}

func (d sshd) definition(more string) string {
	return fmt.Sprintf("{kind: ssh, host: 127.0.0.1, port: %d, identity_file: %s/client, dir: %[2]s/reeve, set: {THERE: yes}, %s}", d.port, d.dir, more)
}

func TestAHostOverSSHIsAnExecutor(t *testing.T) {
	t.Parallel()
	d := startSSHD(t, t.TempDir())
	pinned := "host_key: " + d.key(t, "host")
	u := newUser(t, fmt.Sprintf(noRegistries+"executors:\n  there: %s\n  weaker: %s\n  bare: %s\n  listed: %s\n  unknown: %s\n  changed: %s\n", d.definition(pinned), d.definition(pinned+", level: landlock"),
		d.definition(pinned+", level: none"), d.definition("known_hosts: "+d.dir+"/known"), d.definition("known_hosts: "+d.dir+"/empty"), d.definition("host_key: "+d.key(t, "stranger"))))
	u.env = append(u.env, "PATH="+d.programs+":"+os.Getenv("PATH"))
	u.put(map[string]string{d.dir + "/known": fmt.Sprintf("[127.0.0.1]:%d %s\n", d.port, d.key(t, "host")), d.dir + "/empty": ""})

	wantWords(t, "an unknown key", u.refused(1, "executor", "test", "unknown"), "is not known", "host_key")
	wantWords(t, "another key", u.refused(1, "executor", "test", "changed"), "is not the one that is known")
	if _, err := os.Stat(d.dir + "/reeve"); err == nil || u.exits(0, "cat", d.dir+"/empty") != "" {
		t.Fatal("a host whose key is not known was trusted")
	}
	wantWords(t, "a listed key", u.reeve("executor", "test", "listed"), "ran a command", "bubblewrap")

	p := venue{u, "bubblewrap", func() []string { return processesWith("OF_SSHD=" + d.dir) }, d.cut}
	p.suite(t)

	t.Run("a workspace chooses it once trusted, and Landlock serves too", func(t *testing.T) {
		p := p.withRepository(t, map[string]string{".reeve/config.yaml": "executor: weaker"})
		model := scriptedModel(t, "echo at $THERE.")
		wantOutputs(t, p.run(0, "Go", "--model", model), []string{"at ."})
		p.reeve("trust")
		r := p.run(0, "Go", "--model", model)
		wantOutputs(t, r, []string{"at yes.", "!Exit code"})
		if turn := eventsOf[struct{ Sandbox string }](t, r, "turn.started")[0]; turn.Sandbox != "landlock" {
			t.Errorf("the turn ran at %+v", turn)
		}
	})

	t.Run("with no sandbox there, commands are asked about", func(t *testing.T) {
		p := p.withRepository(t, map[string]string{"value": "x"})
		r := p.run(0, "Go", "--executor", "bare", "--allow", "Bash(printenv:*)", "--model", scriptedModel(t, "sh -c ./value", "printenv THERE"))
		wantOutputs(t, r, []string{"Refused"}, []string{"yes"})
	})

	wantWords(t, "gc", u.reeve("gc"), "removed: "+d.dir+"/reeve/homes/")
	if left, _ := filepath.Glob(d.dir + "/reeve/homes/*/*/*"); len(left) > 0 {
		t.Errorf("gc has left %q", left)
	}
}

// newPodman returns a user whose Podman has a store of its own, with an image of busybox and git.
func newPodman(t *testing.T, settings string) user {
	// The path of a socket in the store must be short.
	dir, err := os.MkdirTemp("", "pod")
	must(t, err)
	u := newUser(t, settings)
	// runc works with either version of cgroups. Podman's usual rlimits are more than some machines grant.
	u.put(map[string]string{
		dir + "/storage.conf": fmt.Sprintf("[storage]\ndriver='vfs'\ngraphroot='%s/graph'\nrunroot='%[1]s/run'\n", dir),
		dir + "/containers.conf": fmt.Sprintf("[containers]\ndefault_ulimits=['nofile=4096:4096','nproc=4096:4096']\n"+
			"[engine]\nruntime='runc'\ncgroup_manager='cgroupfs'\nevents_logger='none'\ntmp_dir='%s/tmp'\n", dir),
	})
	u.env = append(u.env, "CONTAINERS_STORAGE_CONF="+dir+"/storage.conf", "CONTAINERS_CONF="+dir+"/containers.conf")
	t.Cleanup(func() {
		remove := exec.Command("podman", "rm", "--all", "--force", "--time", "0")
		remove.Env = u.env
		_, _ = remove.Run(), os.RemoveAll(dir)
	})
	u.in(dir).exits(0, "sh", "-ec", `mkdir -p image/bin image/tmp image/var/tmp; cd image; chmod 1777 tmp var/tmp
		cp /bin/busybox /usr/bin/git bin; for name in $(bin/busybox --list); do test -e bin/$name || ln -s busybox bin/$name; done
		cp --parents -L $(ldd bin/git | grep -o '/[^ ]*') .; tar -cf ../image.tar .; podman import -q ../image.tar localhost/sample`)
	return u
}

func TestAContainerIsAnExecutor(t *testing.T) {
	t.Parallel()
	u := newPodman(t, noRegistries+`executors:
  there: {kind: podman, image: localhost/sample, set: {THERE: yes}, cpus: 0.9, max_memory_mb: 300, max_processes: 99}
  dev: {kind: podman, devcontainer: .devcontainer/devcontainer.json, build: offline}
  wary: {kind: podman, devcontainer: .devcontainer/devcontainer.json}`)
	containers := func() []string { return strings.Fields(u.exits(0, "podman", "ps", "--all", "--format", "{{.Names}}")) }
	p := venue{u, "container", containers, func() { u.exits(0, "podman", "kill", "--all") }}
	p.suite(t)

	t.Run("a tenant's gc spares another's", p.sharedByTenants)

	t.Run("it has its limits", func(t *testing.T) {
		p := p.withRepository(t, map[string]string{"value": "x"})
		r := p.run(0, "Go", "--executor", "there", "--model", scriptedModel(t,
			"cd /sys/fs/cgroup; cat pids.max pids/pids.max memory.max memory/memory.limit_in_bytes cpu.max cpu/cpu.cfs_quota_us; grep CapEff /proc/self/status; ls /sys/class/net"))
		wantOutputs(t, r, []string{"99\n", "314572800\n", "90000", "CapEff:\t0000000000000000", "!eth0"})
	})

	t.Run("a devcontainer.json makes it, and widens nothing", func(t *testing.T) {
		p := p.withRepository(t, map[string]string{
			".gitignore": ".env\n", ".devcontainer/Dockerfile": "FROM localhost/sample\nARG WORD\nCOPY . /src\nRUN echo $WORD >/built\n",
			".devcontainer/devcontainer.json": "\ufeff{ // It asks for too much.\r\n" + `
				"build": {"dockerfile": "Dockerfile", "context": "..", "args": {"WORD": "sesame"}}, /* "image": "other", */
				"containerEnv": {"GREETING": "hello//${localEnv:HOME:nobody}", "PATH": "/opt:${containerEnv:PATH}", "APP": "${localWorkspaceFolderBasename}"},
				"postCreateCommand": ["sh", "-c", "echo ready >/created"],
				"privileged": true, "runArgs": ["--network=host"], "mounts": ["source=` + u.dir + `,target=/mounted,type=bind"],
				"initializeCommand": "touch ` + u.dir + `/initialized",
			}`,
		})
		p.put(map[string]string{".env": "hush-hush"})
		wantWords(t, "without build:", p.refused(1, "executor", "test", "wary"), "executors.wary.build")
		r := p.run(0, "Go", "--executor", "dev", "--deny", "Read(.env)", "--model", scriptedModel(t,
			"cat /built /created; echo $GREETING $PATH app=$APP; ls -A /src; ls /; grep CapEff /proc/self/status; echo {} >$(ls .devc*/*.json)"))
		wantOutputs(t, r, []string{"sesame\nready\nhello//nobody /opt:/", "app=" + filepath.Base(p.dir), ".gitignore", "!.env", "!mounted", "CapEff:\t0000000000000000", "put back"})
		notes := eventsOf[struct{ Notes []string }](t, r, "run.started")[0].Notes
		wantWords(t, "the notes", strings.Join(notes, "\n"), "initializeCommand, mounts, privileged, runArgs")
		wantWords(t, "this machine", u.exits(0, "ls", "-A"), "!initialized")
	})

	t.Run("gc and a server's start remove orphans, and nothing else", func(t *testing.T) {
		p := p.withRepository(t, map[string]string{"value": "x"})
		var label string
		site := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			label = u.exits(0, "podman", "ps", "--format", `reeve.home={{index .Labels "reeve.home"}}`)
			wantWords(t, "gc beside a run", u.reeve("gc"), "!removed")
		}))
		defer site.Close()
		wantOutputs(t, p.run(0, "Go", "--executor", "there", "--allow", "Net("+site.Listener.Addr().String()+")",
			"--model", scriptedModel(t, "busybox wget -qO- "+site.URL+"; echo alive")), []string{"alive"})
		site.Close()
		p.exits(0, "podman", "create", "--name", "anothers", "localhost/sample", "true")
		p.exits(0, "podman", "create", "--name", "orphan", "--label", label, "localhost/sample", "true")
		wantWords(t, "a dry run", p.reeve("gc", "--dry-run"), "would go: orphan")
		wantWords(t, "gc", p.reeve("gc"), "removed: orphan", "!Not cleaned")

		p.exits(0, "podman", "create", "--name", "orphan", "--label", label, "localhost/sample", "true")
		server := exec.CommandContext(t.Context(), os.Getenv(binaryVariable), "serve", "--listen", "127.0.0.1:0")
		server.Env = p.env
		log, err := server.StderrPipe()
		must(t, err)
		must(t, server.Start())
		for lines := bufio.NewScanner(log); lines.Scan() && !strings.Contains(lines.Text(), "an executor"); {
			t.Log(lines.Text())
		}
		_, _ = server.Process.Signal(syscall.SIGKILL), server.Wait()
		if left := containers(); !slices.Equal(left, []string{"anothers"}) {
			t.Errorf("the containers are %q", left)
		}
	})
}
