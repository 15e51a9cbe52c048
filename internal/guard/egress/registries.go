package egress

import (
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const askTime = 10 * time.Second

// A Registry is a host that one of the person's tools gets packages from.
type Registry struct {
	Host string `json:"host"`
	Port int    `json:"port"`
	Tool string `json:"tool"`
}

// Registries asks go, npm, pip and cargo where they are set to get packages.
// It skips a tool that is absent, fails or is slow. It starts processes, which
// can take a second, so its answer is worth keeping.
func Registries(ctx context.Context, environ []string, home string) []Registry {
	ctx, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	t := toolbox{append(slices.Clone(environ), "HOME="+home)}
	tools := []struct {
		name string
		ask  func(context.Context) []string
		urls []string
	}{{name: "go", ask: t.goURLs}, {name: "npm", ask: t.npmURLs}, {name: "pip", ask: t.pipURLs}, {name: "cargo", ask: t.cargoURLs}}
	var asking sync.WaitGroup
	for i := range tools {
		asking.Go(func() { tools[i].urls = tools[i].ask(ctx) })
	}
	asking.Wait()
	var registries []Registry
	for _, tool := range tools {
		for _, address := range tool.urls {
			at, ok := webTarget(address)
			if r := (Registry{at.host, at.port, tool.name}); ok && !slices.Contains(registries, r) {
				registries = append(registries, r)
			}
		}
	}
	return registries
}

func webTarget(address string) (target, bool) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return target{}, false
	}
	at, err := targetOf(u)
	return at, err == nil
}

// A toolbox runs the person's tools in their environment.
type toolbox struct{ environ []string }

func (t toolbox) getenv(name string) string {
	for _, variable := range slices.Backward(t.environ) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

// find returns the first of the programs that is on the PATH, or "".
func (t toolbox) find(names ...string) string {
	for _, name := range names {
		for _, dir := range filepath.SplitList(t.getenv("PATH")) {
			if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
				return path
			}
		}
	}
	return ""
}

// command runs in the root folder, since tools look for a project's settings in
// each folder above theirs.
func (t toolbox) command(ctx context.Context, program string, env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = "/", slices.Concat(t.environ, env), time.Second
	// Version managers put a script in front of the tool.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// output returns what a program prints, or "" if it fails.
func (t toolbox) output(ctx context.Context, program string, env []string, args ...string) string {
	out, err := t.command(ctx, program, env, args...).Output()
	if err != nil {
		return ""
	}
	return string(out)
}

func (t toolbox) goURLs(ctx context.Context) (urls []string) {
	out := t.output(ctx, t.find("go"), []string{"GOTOOLCHAIN=local"}, "env", "GOPROXY", "GOSUMDB")
	proxies, sums, _ := strings.Cut(out, "\n")
	entries := strings.FieldsFunc(proxies, func(r rune) bool { return r == ',' || r == '|' })
	// GOSUMDB is a name, then perhaps +key, then perhaps a URL.
	if fields := strings.Fields(sums); len(fields) > 1 {
		entries = append(entries, fields[1])
	} else if len(fields) == 1 {
		name, _, _ := strings.Cut(fields[0], "+")
		entries = append(entries, name)
	}
	for _, entry := range entries {
		switch entry = strings.TrimSpace(entry); {
		case strings.Contains(entry, "://"):
			urls = append(urls, entry)
		case strings.ContainsAny(entry, ".:"): // The words off and direct have neither.
			urls = append(urls, "https://"+entry)
		}
	}
	return urls
}

func (t toolbox) npmURLs(ctx context.Context) (urls []string) {
	var settings map[string]any
	quiet := []string{"npm_config_update_notifier=false", "npm_config_logs_max=0"}
	if json.Unmarshal([]byte(t.output(ctx, t.find("npm"), quiet, "config", "list", "--json")), &settings) != nil {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if address, ok := settings[key].(string); ok && (key == "registry" || strings.HasPrefix(key, "@") && strings.HasSuffix(key, ":registry")) {
			urls = append(urls, address)
		}
	}
	return urls
}
