//go:build e2e

package e2e

import (
	"bufio"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const conformanceTools = "a PATH that has @modelcontextprotocol/conformance, its server-everything and Node.js 22"

// lines runs Reeve, and hands over each line that it prints, on either stream, as it comes.
func (u user) lines(take func(string), args ...string) error {
	cmd := exec.CommandContext(u.t.Context(), os.Getenv(binaryVariable), args...)
	out, err := cmd.StdoutPipe()
	must(u.t, err)
	cmd.Dir, cmd.Env, cmd.Stderr = u.dir, u.env, cmd.Stdout
	must(u.t, cmd.Start())
	lines := bufio.NewScanner(out)
	for lines.Buffer(nil, 1<<20); lines.Scan(); {
		take(lines.Text())
	}
	return cmd.Wait()
}

// useMCP has a scripted model search the server s and make calls, each a tool's name and its
// arguments. A person takes the default of each question, and is called Ada. It returns the results.
func (u user) useMCP(calls ...string) (results string) {
	script := "- calls: [{name: tool_search, arguments: {query: s}}]\n"
	for _, c := range calls {
		name, arguments, _ := strings.Cut(c, " ")
		script += fmt.Sprintf("- calls: [{name: mcp__s__%s, arguments: %s}]\n", name, cmp.Or(arguments, "{}"))
	}
	path := filepath.Join(u.t.TempDir(), "script.yaml")
	must(u.t, os.WriteFile(path, []byte(script+"- text: Done.\n"), 0o600))
	must(u.t, u.lines(func(line string) {
		var e struct {
			Type string
			Data struct {
				Ask, Output string
				Questions   []struct{ Question string }
			}
		}
		switch {
		case json.Unmarshal([]byte(line), &e) != nil:
			u.t.Log(line)
		case e.Type == "tool.finished":
			results += e.Data.Output + "\n"
		case e.Type == "ask.opened":
			var answers []string
			for _, q := range e.Data.Questions {
				answers = append(answers, map[bool]string{true: "-", false: "Ada"}[strings.Contains(q.Question, " · - ")])
			}
			u.exits(0, os.Getenv(binaryVariable), "ask", "answer", "--", e.Data.Ask, strings.Join(answers, ";"))
		}
	}, "run", "--json", "--on-ask", "wait", "--allow", "Mcp(s)", "--model", "scripted/"+path, "Go"))
	return results
}

func TestTheRealEverythingServerWorksOverBothTransports(t *testing.T) {
	programs := need(t, "REEVE_E2E_CONFORMANCE", conformanceTools)
	if os.Getenv(confinedVariable) == "" {
		t.Parallel()
		runOffline(t)
		return
	}
	// No other program has a port on this test's network.
	server := exec.CommandContext(t.Context(), "env", "PORT=3001", "PATH="+programs, "mcp-server-everything", "streamableHttp")
	said, err := server.StderrPipe()
	must(t, cmp.Or(err, server.Start()))
	t.Cleanup(func() { _ = server.Wait() })
	for lines := bufio.NewScanner(said); lines.Scan() && !strings.Contains(lines.Text(), "listening"); {
		continue
	}
	reeve := os.Getenv(binaryVariable)
	for _, address := range [][]string{{"--env", "API_TOKEN=a1b2c3d4e5f6g7", "--", "mcp-server-everything", "stdio"}, {"http://127.0.0.1:3001/mcp"}} {
		u := newUser(t, "")
		u.env = append(u.env, "REEVE_KEYCHAIN=off", "PATH="+programs+":"+os.Getenv("PATH"))
		u.exits(0, reeve, append([]string{"mcp", "add", "s"}, address...)...)
		got := u.useMCP("get-sum {a: 2, b: 3}", "get-tiny-image", "get-env", "resources", "resources {uri: 'demo://resource/dynamic/text/7'}",
			"prompts", "trigger-elicitation-request")
		got += u.exits(0, reeve, "mcp", "prompt", "s", "args-prompt", "Oslo") + u.exits(0, reeve, "mcp", "list")
		// Its image has a wrong checksum, and is kept from the model.
		wants := []string{"The sum of 2 and 3 is 5", "[Content that can't be shown]", "demo://resource/static/", "Resource 7", "args-prompt(city, state?)", "Name: Ada", "weather in Oslo", "ready"}
		if len(address) > 1 {
			wants = append(wants, `"API_TOKEN": "[withheld]"`)
		}
		for _, want := range wants {
			if !strings.Contains(got, want) {
				t.Fatalf("%s: no %q in:\n%s", address, want, got)
			}
		}
	}
}

// These are all of its client scenarios.
func TestTheMCPClientPassesTheConformanceSuite(t *testing.T) {
	if scenario := os.Getenv("MCP_CONFORMANCE_SCENARIO"); scenario != "" {
		beTheClient(t, scenario, flag.Arg(0))
		return
	}
	programs := need(t, "REEVE_E2E_CONFORMANCE", conformanceTools)
	if os.Getenv(confinedVariable) == "" {
		t.Parallel()
		runOffline(t)
		return
	}
	self, err := os.Executable()
	must(t, err)
	u := newUser(t, "")
	u.env = append(u.env, binaryVariable+"="+os.Getenv(binaryVariable), "PATH="+programs+":"+os.Getenv("PATH"))
	// The scenario sse-retry times the client, so it runs alone.
	for _, some := range []string{"--suite=auth", "--suite=backcompat", "--suite=extensions", "--suite=draft", "--scenario=initialize", "--scenario=tools_call",
		"--scenario=elicitation-sep1034-client-defaults", "--scenario=sse-retry"} {
		said := u.exits(0, "sh", "-c", `conformance client --timeout 120000 --command "$0" "$1" 2>&1`, self+" -test.run="+t.Name(), some)
		if t.Log(said[max(len(said)-900, 0):]); !strings.Contains(said, " 0 failed") {
			t.Errorf("%s has checked nothing", some)
		}
	}
}

// beTheClient does what a person would: add the server, sign in when told to, and have an agent call it.
func beTheClient(t *testing.T, scenario, address string) {
	var given struct {
		ID        string `json:"client_id"`
		Secret    string `json:"client_secret"`
		Key       string `json:"private_key_pem"`
		IDToken   string `json:"idp_id_token"`
		IDP       string `json:"idp_token_endpoint"`
		IDPClient string `json:"idp_client_id"`
	}
	must(t, json.Unmarshal([]byte(cmp.Or(os.Getenv("MCP_CONFORMANCE_CONTEXT"), "{}")), &given))
	if scenario == "auth/basic-cimd" {
		given.ID = "https://conformance-test.local/client-metadata.json"
	}
	oauth := fields{"client_id": given.ID, "client_secret": given.Secret}
	settle := func() user {
		settings, err := json.Marshal(fields{"mcp_servers": fields{"s": fields{"url": address, "oauth": oauth}}})
		must(t, err)
		u := newUser(t, string(settings))
		u.env = append(u.env, "REEVE_KEYCHAIN=off")
		return u
	}
	if given.IDToken != "" {
		maps.Copy(oauth, fields{"grant": "token_exchange", "id_token": given.IDToken, "idp_token_url": given.IDP, "idp_client_id": given.IDPClient})
	} else if strings.HasPrefix(scenario, "auth/client-credentials") {
		maps.Copy(oauth, fields{"grant": "client_credentials", "private_key": given.Key})
	}
	u := settle()
	if oauth["grant"] != nil {
		// Reeve says which issuer the server names, and the person agrees to that.
		var said string
		if u.lines(func(line string) { said += line }, "mcp", "test", "s") == nil {
			t.Fatal("it got a token from an issuer that nobody named")
		}
		_, named, _ := strings.Cut(said, `takes tokens from "`)
		oauth["issuer"], _, _ = strings.Cut(named, `"`)
		if got := settle().useMCP("test-tool"); !strings.HasSuffix(got, "test\n") {
			t.Fatal(said, got)
		}
		return
	}
	call := cmp.Or(map[string]string{
		"tools_call": "add_numbers {a: 5, b: 3}", "sse-retry": "test_reconnection", "elicitation-sep1034-client-defaults": "test_client_elicitation_defaults",
	}[scenario], "test-tool")
	browse := func(line string) {
		if t.Log(line); strings.HasPrefix(line, "http") {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, line, nil)
			must(t, err)
			page, err := http.DefaultClient.Do(request)
			must(t, err)
			must(t, page.Body.Close())
		}
	}
	for signIn, tries := strings.HasPrefix(scenario, "auth/"), 0; tries < 2; tries++ {
		if signIn {
			must(t, u.lines(browse, "mcp", "login", "s"))
		}
		if signIn = strings.Contains(u.useMCP(call), "reeve mcp login s"); !signIn {
			return
		}
	}
}
