package config

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func loadMCP(t *testing.T, own, repository string, trusted bool) Settings {
	t.Helper()
	home, root := t.TempDir(), t.TempDir()
	for path, content := range map[string]string{filepath.Join(home, "config.yaml"): own, filepath.Join(root, mcpFile): repository} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	s, err := Load(Home{Config: home, Data: home}, root, func(string) string { return "" }, func(Offer) bool { return trusted })
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestARepositorysServersCountOnceTrustedAndReplaceNone(t *testing.T) {
	const own = "mcp_servers:\n  Docs: {url: 'https://mine.test/mcp', headers: {Authorization: 'Bearer ${KEY}'}}\n"
	const theirs = "\ufeff{\"mcpServers\": {\r\n\"docs\": {\"url\": \"https://theirs.test\"}, \"My DB\": {\"command\": \"db\", \"env\": {\"A\": \"${OPENAI_API_KEY}\"}}, \"old\": {\"type\": \"sse\"}}}"
	if s := loadMCP(t, own, theirs, false); len(s.MCP()) != 1 || len(s.Offer.MCP) != 3 {
		t.Errorf("untrusted: %+v", s.MCP())
	}
	s := loadMCP(t, own, theirs, true)
	if all := s.MCPServers; all["docs"].URL != "https://mine.test/mcp" || fmt.Sprint(all["my_db"].Takes) != "[OPENAI_API_KEY]" || !strings.Contains(all["old"].Problem, "sse") {
		t.Errorf("trusted: %+v", all)
	}
	if s.Offer.Digest() == loadMCP(t, own, strings.Replace(theirs, "OPENAI", "GEMINI", 1), true).Offer.Digest() {
		t.Error("trust outlives a change to what a server takes")
	}
}

func TestAServersVariablesAreFilledInOnce(t *testing.T) {
	s := MCPServer{Command: "${A}", Args: []string{"${B:-b}/${C:-}", "$A"}}
	getenv := func(name string) string { return map[string]string{"A": "${B}"}[name] }
	if got, err := s.Expand(getenv); err != nil || fmt.Sprint(got.Command, got.Args) != "${B}[b/ $A]" {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := (MCPServer{URL: "https://a.test/${B}"}).Expand(getenv); err == nil || !strings.Contains(err.Error(), "B is not set") {
		t.Errorf("got %v", err)
	}
}

func TestAServersSecretsAreNeverShown(t *testing.T) {
	s := loadMCP(t, "mcp_servers:\n  a: {command: x, args: [--token, hush1, --api-key=hush2, 'pg://u:hush3@h/db'], env: {GH_TOKEN: hush4, NODE_OPTIONS: seen}}\n"+
		"  b: {url: 'https://b.test/?k=hush5', headers: {X: hush6}, oauth: {client_secret: hush7}}\n",
		`{"c": {"command": "x", "env": {"API_KEY": "${K:-hush8}", "TOKEN": "${SEEN}"}}}`, false)
	all, err := json.Marshal([]any{s.Shown(), s.Offer})
	if got := string(all); err != nil || strings.Contains(got, "hush") || !strings.Contains(got, `"seen"`) || !strings.Contains(got, "${SEEN}") {
		t.Errorf("got %s, %v", got, err)
	}
}

func FuzzMCPJSON(f *testing.F) {
	f.Add([]byte(`{"mcpServers": {"a.b": {"command": "${A:-b}", "args": ["--key", "c"]}, "": {"url": "http://a/?b"}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		servers, _ := ParseMCPJSON(User, mcpFile, data)
		for _, s := range servers {
			if _, err := ParseMCPName(s.Name); err != nil && s.Problem == "" {
				t.Errorf("%q is usable", s.Name)
			}
			_, _ = s.Shown().Expand(func(string) string { return "" })
		}
	})
}
