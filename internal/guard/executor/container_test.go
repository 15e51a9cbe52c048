package executor_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"reeve/internal/guard/executor"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
)

// The real command talks to an engine of the test's, which only says what it was asked to make.
func TestDockerHandsOnNoProxyOfItsConfig(t *testing.T) {
	if _, err := exec.LookPath("docker"); err != nil {
		t.Skip("docker is not installed")
	}
	engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Api-Version", "1.47"); strings.HasSuffix(r.URL.Path, "/containers/create") {
			var container struct{ Env []string }
			_ = json.NewDecoder(r.Body).Decode(&container)
			http.Error(w, fmt.Sprint("its variables are ", container.Env), http.StatusBadRequest)
		}
	}))
	defer engine.Close()
	dir := t.TempDir()
	const proxies = `{"proxies":{"default":{"httpProxy":"hunter2","httpsProxy":"hunter2","ftpProxy":"hunter2","allProxy":"hunter2"}}}`
	if err := os.WriteFile(filepath.Join(dir, "config.json"), []byte(proxies), 0o600); err != nil {
		t.Fatal(err)
	}
	x := executor.Executor{
		Executor: config.Executor{Kind: config.Docker, Image: "image", Program: "/program"}, Title: "box", Data: dir, Home: dir,
		Environ: []string{"HOME=" + dir, "DOCKER_CONFIG=" + dir, "DOCKER_HOST=tcp://" + engine.Listener.Addr().String()},
	}
	if _, err := x.Try(t.Context()); !strings.Contains(fmt.Sprint(err), "its variables are") || strings.Contains(fmt.Sprint(err), "hunter2") {
		t.Error(err)
	}
}

func TestPodmanIsSaidToWantAnImagesWholeName(t *testing.T) {
	dir := t.TempDir()
	const podman = `#!/bin/sh
echo 'Error: short-name "golang:1.26" did not resolve to an alias and no unqualified-search registries are defined' >&2; exit 125`
	if err := os.WriteFile(filepath.Join(dir, "podman"), []byte(podman), 0o700); err != nil { //nolint:gosec // It is a program.
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	x := executor.Executor{
		Executor: config.Executor{Kind: config.Podman, Image: "golang:1.26", Program: "/program"}, Title: "box", Data: dir, Home: dir, Environ: []string{"PATH=" + dir},
	}
	if _, err := x.Try(t.Context()); !strings.Contains(hint.Of(err), "docker.io/library/") {
		t.Errorf("%v: %s", err, hint.Of(err))
	}
}
