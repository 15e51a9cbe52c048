//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"reeve/internal/platform/model/modeltest"
)

const (
	confinedVariable = "REEVE_E2E_CONFINED"
	apiToken         = "the-token-of-a-server-under-test"
)

// Schemathesis invents paths, commands, settings and URLs, and the server acts on
// them. So the test runs itself again where there is nothing else to reach.
func TestSchemathesisFindsNoFault(t *testing.T) {
	python := need(t, "REEVE_E2E_PYTHON", "a Python that has e2e/testdata/requirements.txt installed")
	if os.Getenv(confinedVariable) == "" {
		runConfined(t, python)
		return
	}
	model := httptest.NewServer(modeltest.New(func(r modeltest.Request) modeltest.Reply {
		// A model that fails is rightly a server's error.
		if strings.Contains(r.System, `{"statements":`) {
			return modeltest.Reply{Text: `{"statements": []}`}
		}
		return modeltest.Reply{Text: "Done."}
	}))
	defer model.Close()
	home := t.TempDir()
	settings := fmt.Sprintf("model: compat/fake\nproviders:\n  compat: {base_url: %q, retries: 0}\n", model.URL+"/v1")
	must(t, os.WriteFile(filepath.Join(home, "config.yaml"), []byte(settings), 0o600))
	u := user{t, t.TempDir(), append(os.Environ(), "REEVE_HOME="+home, "REEVE_TOKEN="+apiToken, "REEVE_KEYCHAIN=off", "REEVE_LOCAL_SERVERS=none")}
	url := u.serve()
	// With real things to name, requests get past the look-up that most begin with.
	project := t.TempDir()
	workspace := post(t, url+"/v1/workspaces", map[string]any{"path": project})
	var run report
	lines := strings.Split(u.in(project).exits(0, os.Getenv(binaryVariable), "run", "--json", "Say done"), "\n")
	must(t, json.Unmarshal([]byte(lines[len(lines)-1]), &run))
	config := fmt.Sprintf(schemathesisConfig, workspace, run.Session, project)
	must(t, os.WriteFile(filepath.Join(u.dir, "schemathesis.toml"), []byte(config), 0o600))

	t.Log(u.exits(0, python, "-m", "schemathesis.cli", "run", url+"/v1/openapi.json", "--header", "Authorization: Bearer "+apiToken,
		"--checks", "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,unsupported_method",
		"--seed", "1", "--max-time", "90", "--request-timeout", "30", "--no-shrink", "--no-color", "--suppress-health-check", "all", "--generation-database", "none"))
}

const schemathesisConfig = `
[dictionaries]
workspaces = { values = [%[1]q] }
sessions = { values = [%[2]q] }
ids = { values = [%[1]q, %[2]q] }
folders = { values = [%[3]q] }
names = { values = ["builtin", "compat", "one", "TWO"] }
settings = { values = ["attempts", "verify", "caps.timeout", "providers.compat.price", "permissions.deny"] }
scopes = { values = ["read", "run"] }

[parameters]
"path.id" = { dictionary = "ids", probability = 0.8 }
"query.workspace" = { dictionary = "workspaces", probability = 0.8 }
"body.workspace" = { dictionary = "workspaces", probability = 0.8 }
"query.session" = { dictionary = "sessions", probability = 0.8 }
"body.session" = { dictionary = "sessions", probability = 0.8 }
"path.name" = { dictionary = "names", probability = 0.6 }
"body.name" = { dictionary = "names", probability = 0.6 }
"body.key" = { dictionary = "settings", probability = 0.6 }
"body.scope[*]" = { dictionary = "scopes", probability = 0.8 }
"body.path" = { dictionary = "folders", probability = 0.6 }
"query.dir" = { dictionary = "folders", probability = 0.8 }
"body.dir" = { dictionary = "folders", probability = 0.8 }

# An MCP server with a made-up command is rightly a part that is out of order.
[[operations]]
include-path = "/v1/mcp/servers/{name}/prompt"
checks.not_a_server_error.expected-statuses = ["2xx", "3xx", "4xx", "503"]
`

// runConfined runs the test again with no network but a loopback of its own, no
// other process, and of the machine's files only its programs, read-only.
func runConfined(t *testing.T, python string) {
	self, err := os.Executable()
	must(t, err)
	prefixes, err := exec.CommandContext(t.Context(), python, "-c", "import sys; print(sys.prefix); print(sys.base_prefix)").Output()
	must(t, err)
	args := []string{"--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--chdir", "/tmp"}
	visible := []string{"/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache", self, os.Getenv(binaryVariable)}
	for _, path := range append(visible, strings.Split(strings.TrimSpace(string(prefixes)), "\n")...) {
		args = append(args, "--ro-bind-try", path, path)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bwrap", append(args, self, "-test.v", "-test.run", "^"+t.Name()+"$")...)
	cmd.Env = []string{
		"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=/tmp/home", "LANG=C.UTF-8", confinedVariable + "=1",
		"REEVE_E2E_PYTHON=" + python, binaryVariable + "=" + os.Getenv(binaryVariable),
	}
	out, err := cmd.CombinedOutput()
	if t.Logf("%s", out); err != nil {
		t.Fatal(err)
	}
}

// post sends a request that must succeed, and returns the id in its answer.
func post(t *testing.T, url string, body any) string {
	t.Helper()
	data, err := json.Marshal(body)
	must(t, err)
	r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, bytes.NewReader(data))
	must(t, err)
	r.Header.Set("Authorization", "Bearer "+apiToken)
	answer, err := http.DefaultClient.Do(r)
	must(t, err)
	defer func() { _ = answer.Body.Close() }()
	var made struct{ ID, Detail string }
	if err := json.NewDecoder(answer.Body).Decode(&made); err != nil || answer.StatusCode/100 != 2 {
		t.Fatalf("%s: %s: %v %s", url, answer.Status, err, made.Detail)
	}
	return made.ID
}
