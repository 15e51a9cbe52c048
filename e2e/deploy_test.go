//go:build e2e

package e2e

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"
)

// imageUser is the id in the Dockerfile. Where the tests run as root, the nodes run as it.
const imageUser = "10001"

// A launch is a command line and an environment, as a file in deploy/ gives them.
type launch struct{ argv, env []string }

// No container engine, systemd or Kubernetes takes part. Each node runs its file's command
// line on a read-only root, with a /var/lib/reeve and a /tmp of its own.
func TestTheCommandLinesOfEachDeploymentMakeACluster(t *testing.T) {
	for name, read := range map[string]func(*testing.T, string) launch{"Compose": composeLaunch, "systemd": systemdLaunch, "Kubernetes": kubernetesLaunch} {
		t.Run(name, func(t *testing.T) {
			database := startDatabase(t)
			u := newUser(t, "")
			u.git("init", "--quiet", "app")
			u.git("-C", "app", "-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "--quiet", "--allow-empty", "--message", "Begin")
			handOver(u, u.dir)
			secrets := []string{"REEVE_DATABASE_URL=" + database.URL, "REEVE_TOKEN=" + apiToken, "REEVE_VAULT_KEY=" + strings.Repeat("k", 32)}
			server, worker := read(t, "server"), read(t, "worker")
			if !slices.Contains(server.argv, "--no-turns") {
				t.Fatalf("the server would do the worker's job: %q", server.argv)
			}
			url := strings.Replace(startDeployed(u, server, secrets), "0.0.0.0", "127.0.0.1", 1)
			workerURL := strings.Replace(startDeployed(u, worker, secrets), "0.0.0.0", "127.0.0.1", 1)
			for _, probe := range []string{"/healthz", "/readyz"} {
				if u.exits(0, "curl", "--fail", "--silent", url+probe); name == "Kubernetes" {
					u.exits(0, "curl", "--fail", "--silent", workerURL+probe)
				}
			}

			task := post(t, url+"/v1/tasks", map[string]any{
				"dir": "/srv/repos/app", "title": "Make a file", "agent": "script:echo made >file", "verify": []string{"test -s file"},
			})
			level, state, branch := awaitDeployedTask(t, url, task)
			if t.Logf("the sandbox is %s", level); state != "verified" || level == "none" {
				t.Fatalf("the task is %s, with the sandbox %s", state, level)
			}
			if made := u.git("-c", "safe.directory=*", "--git-dir", "app/.git", "show", branch+":file"); made != "made" {
				t.Errorf("%s has %q", branch, made)
			}
		})
	}
}

func deployed(t *testing.T, name string) string {
	data, err := os.ReadFile(filepath.Join("../deploy", name))
	must(t, err)
	return string(data)
}

// lineAfter returns the rest of the line that begins so.
func lineAfter(t *testing.T, file, start string) string {
	found := regexp.MustCompile(`(?m)^` + start + `(.*)$`).FindStringSubmatch(file)
	if found == nil {
		t.Fatalf("no line begins with %q", start)
	}
	return found[1]
}

// inImage gives arguments the image's environment and entry point, less its init.
func inImage(t *testing.T, args []string) launch {
	image := deployed(t, "Dockerfile")
	var entry []string
	must(t, json.Unmarshal([]byte(lineAfter(t, image, "ENTRYPOINT ")), &entry))
	return launch{slices.Concat(entry[slices.Index(entry, "--")+1:], args), strings.Fields(lineAfter(t, image, "ENV "))}
}

func composeLaunch(t *testing.T, role string) launch {
	var file struct {
		Services map[string]struct{ Command []string }
	}
	defaults := regexp.MustCompile(`\$\{\w+:-([^}]*)\}`).ReplaceAllString(deployed(t, "compose.yaml"), "$1")
	must(t, yaml.Unmarshal([]byte(defaults), &file))
	return inImage(t, file.Services[role].Command)
}

func kubernetesLaunch(t *testing.T, role string) launch {
	var file struct {
		Spec struct {
			Template struct {
				Spec struct{ Containers []struct{ Args []string } }
			}
		}
	}
	filled := strings.ReplaceAll(deployed(t, "kubernetes/"+role+".yaml"), "$(REEVE_PUBLIC_URL)", "https://reeve.example.com")
	must(t, yaml.Unmarshal([]byte(filled), &file))
	return inImage(t, file.Spec.Template.Spec.Containers[0].Args)
}

// systemdLaunch has the flags that the sample environment suggests.
func systemdLaunch(t *testing.T, role string) launch {
	unit, flags := deployed(t, "systemd/reeve-"+role+".service"), lineAfter(t, deployed(t, "systemd/environment"), "# For a "+role+": ")
	return launch{strings.Fields(strings.Replace(lineAfter(t, unit, "ExecStart="), "$REEVE_FLAGS", flags, 1)), strings.Fields(lineAfter(t, unit, "Environment="))}
}

func handOver(u user, path string) {
	if os.Getuid() == 0 {
		u.exits(0, "chown", "-R", imageUser+":"+imageUser, path)
	}
}

// startDeployed starts a node on a free port, and returns its URL if it has one. It must drain at SIGTERM.
func startDeployed(u user, l launch, secrets []string) (url string) {
	t, state := u.t, u.t.TempDir()
	handOver(u, state)
	args := []string{
		"--die-with-parent", "--ro-bind", "/", "/", "--dev", "/dev", "--bind", "/proc", "/proc", "--perms", "1777", "--tmpfs", "/tmp",
		"--tmpfs", "/var/lib", "--bind", state, "/var/lib/reeve", "--chdir", "/var/lib/reeve", "--tmpfs", "/srv", "--bind", u.dir, "/srv/repos",
		"--tmpfs", "/usr/local/bin", "--ro-bind", os.Getenv(binaryVariable), "/usr/local/bin/reeve",
	}
	if os.Getuid() == 0 {
		args = append(args, "setpriv", "--reuid", imageUser, "--regid", imageUser, "--clear-groups", "--inh-caps=-all", "--bounding-set=-all", "--pdeathsig", "keep")
	}
	for _, word := range l.argv {
		args = append(args, strings.Replace(word, "0.0.0.0:7878", "0.0.0.0:0", 1))
	}
	if l.argv[1] == "serve" && !slices.Contains(l.argv, "--listen") {
		args = append(args, "--listen", "127.0.0.1:0")
	}
	cmd := exec.Command("bwrap", args...)
	cmd.Env = slices.Concat([]string{"PATH=/usr/local/bin:/usr/bin:/bin"}, l.env, secrets)
	stderr, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	var started struct {
		URL string
		PID int
	}
	var log strings.Builder
	lines := bufio.NewReader(io.TeeReader(stderr, &log))
	for started.PID == 0 {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			t.Fatalf("%q did not start: %v\n%s", l.argv, cmd.Wait(), &log)
		}
		_ = json.Unmarshal(line, &started) // Only the line that has the pid matters.
	}
	ended := make(chan error, 1)
	go func() {
		_, _ = io.Copy(io.Discard, lines)
		ended <- cmd.Wait()
	}()
	t.Cleanup(func() {
		must(t, syscall.Kill(started.PID, syscall.SIGTERM))
		if err := <-ended; err != nil || t.Failed() {
			t.Errorf("%q ended with %v, and logged:\n%.4000s", l.argv, err, &log)
		}
	})
	return started.URL
}

// awaitDeployedTask follows a task until no worker has anything more to do for it.
func awaitDeployedTask(t *testing.T, url, task string) (sandbox, state, branch string) {
	r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/v1/events?type=turn.started,task.changed&task="+task, nil)
	must(t, err)
	r.Header = http.Header{"Authorization": {"Bearer " + apiToken}, "Accept": {"text/event-stream"}}
	answer, err := (&http.Client{Timeout: patience}).Do(r)
	must(t, err)
	defer func() { _ = answer.Body.Close() }()
	for lines := bufio.NewScanner(answer.Body); lines.Scan(); {
		var e struct {
			Data struct {
				Sandbox, State, Branch string
				Due                    bool
			}
		}
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
			must(t, json.Unmarshal([]byte(data), &e))
		}
		if sandbox += e.Data.Sandbox; !e.Data.Due && !slices.Contains([]string{"", "open", "running"}, e.Data.State) {
			return sandbox, e.Data.State, e.Data.Branch
		}
	}
	t.Fatalf("the stream (%s) has ended before the task", answer.Status)
	return "", "", ""
}
