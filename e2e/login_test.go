//go:build e2e

package e2e

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"reeve/internal/work/forge"
)

// loggedIn returns an environment with the real gh and glab, and one file of their settings.
func loggedIn(t *testing.T, file, settings string) []string {
	home := t.TempDir()
	path := filepath.Join(home, ".config", file)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(settings), 0o600))
	// With no session bus, neither can reach a keychain.
	return []string{"HOME=" + home, "DBUS_SESSION_BUS_ADDRESS=unix:path=" + filepath.Join(home, "none"),
		"PATH=" + need(t, "REEVE_E2E_FORGE_CLIS", "the folder of gh and glab")}
}

func wantLogin(t *testing.T, kind forge.Kind, host string, environ []string, want string) {
	t.Helper()
	if got, err := forge.Login(t.Context(), kind, host, environ); got != want || err != nil {
		t.Errorf("the login at %s is %q, %v; want %q", host, got, err, want)
	}
}

func TestTheLoginOfGhIsOnlyForItsOwnHost(t *testing.T) {
	t.Parallel()
	environ := append(loggedIn(t, "gh/hosts.yml", "git.example.test:\n  user: maya\n  oauth_token: dummy-own\n"), "GH_ENTERPRISE_TOKEN=dummy-any")
	wantLogin(t, forge.GitHub, "Git.Example.test", environ, "dummy-own")
	wantLogin(t, forge.GitHub, "other.example.test", environ, "")
	wantLogin(t, forge.GitHub, "github.com", environ, "")
	wantLogin(t, forge.GitHub, "github.com", append(environ, "GH_TOKEN=dummy-public"), "dummy-public")
	wantLogin(t, forge.Gitea, "git.example.test", environ, "")
}

func TestTheLoginOfGlabIsOnlyForItsOwnHost(t *testing.T) {
	t.Parallel()
	environ := append(loggedIn(t, "glab-cli/config.yml", "token: dummy-global\nhost: home.example.test\nhosts:\n  git.example.test:\n    token: dummy-own\n"), "GITLAB_TOKEN=dummy-any")
	wantLogin(t, forge.GitLab, "git.example.test", environ, "dummy-own")
	wantLogin(t, forge.GitLab, "home.example.test", environ, "dummy-global")
	wantLogin(t, forge.GitLab, "other.example.test", environ, "")
}

func TestAnExpiredLoginOfGlabIsRenewed(t *testing.T) {
	t.Parallel()
	gitlab := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path == "/oauth/token" {
			_, _ = io.WriteString(w, `{"access_token":"dummy-new","token_type":"bearer","refresh_token":"dummy-next","expires_in":7200}`)
			return
		}
		_, _ = io.WriteString(w, `{"id":1,"username":"maya"}`)
	}))
	defer gitlab.Close()
	host := strings.TrimPrefix(gitlab.URL, "https://")
	environ := loggedIn(t, "glab-cli/config.yml", fmt.Sprintf(`host: %[1]s
hosts:
  %[1]s:
    api_protocol: https
    api_host: %[1]s
    client_id: dummy
    is_oauth2: "true"
    token: dummy-old
    oauth2_refresh_token: dummy-refresh
    oauth2_expiry_date: 01 Jan 20 00:00 UTC
`, host))
	authority := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: gitlab.Certificate().Raw}), 0o600))
	wantLogin(t, forge.GitLab, host, append(environ, "SSL_CERT_FILE="+authority), "dummy-new")
}
