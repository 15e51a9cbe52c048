package extend_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"reeve/internal/agent/extend"
	"reeve/internal/agent/tool"
	"reeve/internal/guard/sandbox"
)

// TestMain makes this binary an MCP server on stdio, for the tests to start.
func TestMain(m *testing.M) {
	sandbox.Supervise()
	if len(os.Args) == 2 && os.Args[1] == "serve" {
		fmt.Println("a banner, where only messages belong")
		fmt.Fprintln(os.Stderr, "a log")
		_ = newServer().Run(context.Background(), &mcp.StdioTransport{})
		return
	}
	m.Run()
}

func oddNames() []string {
	return []string{"a.b", "a_b", "a b", strings.Repeat("x", 80) + "1", strings.Repeat("x", 80) + "2"}
}

func newServer() *mcp.Server {
	s := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	add := func(name string, answer func(context.Context, *mcp.CallToolRequest) string) {
		s.AddTool(&mcp.Tool{Name: name, InputSchema: map[string]any{"type": "object"}}, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: answer(ctx, r)}}}, nil
		})
	}
	for _, name := range oddNames() {
		add(name, func(context.Context, *mcp.CallToolRequest) string { return name })
	}
	add("env", func(context.Context, *mcp.CallToolRequest) string { return strings.Join(os.Environ(), "\n") })
	add("header", func(_ context.Context, r *mcp.CallToolRequest) string { return r.Extra.Header.Get("Authorization") })
	add("flood", func(context.Context, *mcp.CallToolRequest) string { return strings.Repeat("line\n", 200_000) })
	add("die", func(context.Context, *mcp.CallToolRequest) string { os.Exit(1); return "" })
	add("hang", func(ctx context.Context, _ *mcp.CallToolRequest) string { <-ctx.Done(); return "" })
	return s
}

func onStdio(t *testing.T, name string) extend.Server {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return extend.Server{Name: name, Command: self, Args: []string{"serve"}, Env: map[string]string{"GIVEN": "a-given-value"}}
}

func open(t *testing.T, o extend.Options, servers ...extend.Server) *extend.Client {
	o.Dir, o.Getenv = t.TempDir(), os.Getenv
	c := extend.New(servers, o)
	t.Cleanup(c.Close)
	return c
}

// connect starts a client's servers, and returns all their tools.
func connect(t *testing.T, c *extend.Client) ([]tool.Extra, []string) {
	_, shelves := extend.Offer(extend.Gate{}, c)
	notes, err := shelves[0].Open(t.Context(), "call", "")
	if err != nil {
		t.Fatal(err)
	}
	return shelves[0].Tools(), slices.Collect(strings.Lines(notes))
}

func prepare(t *testing.T, e tool.Extra) tool.Call {
	call, err := e.Prepare(json.RawMessage("{}"))
	if err != nil {
		t.Fatal(err)
	}
	return call
}

func run(t *testing.T, tools []tool.Extra, name string) tool.Result {
	t.Helper()
	for _, e := range tools {
		if e.Name == name {
			return prepare(t, e).Run(t.Context())
		}
	}
	t.Fatalf("there is no tool %s", name)
	return tool.Result{}
}

func TestEachToolHasAValidNameAndARuleOfItsOwn(t *testing.T) {
	tools, notes := connect(t, open(t, extend.Options{}, onStdio(t, "my.server"), onStdio(t, "my_server")))
	valid, taken, reached := regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`), map[string]bool{}, map[string]int{}
	for _, e := range tools {
		call := prepare(t, e)
		if !valid.MatchString(e.Name) || taken[e.Name] || taken[call.Action.Command] {
			t.Errorf("%s, ruled as %s, is invalid or taken", e.Name, call.Action.Command)
		}
		if taken[e.Name], taken[call.Action.Command] = true, true; strings.Contains(e.Name, "__a_b") || strings.Contains(e.Name, "xxx") {
			reached[call.Run(t.Context()).Text]++
		}
	}
	for _, name := range oddNames() {
		if reached[name] != 2 {
			t.Errorf("%q was reached %d times, want once on each server; notes: %q", name, reached[name], notes)
		}
	}
}

func TestServerGetsACleanEnvironmentAndItsValuesAreWithheld(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "reeves-own")
	tools, _ := connect(t, open(t, extend.Options{}, onStdio(t, "s")))
	if env := run(t, tools, "mcp__s__env").Text; !strings.Contains(env, "GIVEN=[withheld]") || !strings.Contains(env, "PATH=") || strings.Contains(env, "reeves-own") {
		t.Errorf("its environment:\n%s", env)
	}
	if r := run(t, tools, "mcp__s__flood"); len(r.Text) > 25<<10 || len(r.Full) != 1_000_000 {
		t.Errorf("of a flood the model gets %d bytes, and %d are kept", len(r.Text), len(r.Full))
	}
}

func TestServerThatDiesFailsItsCallAndIsStartedAgain(t *testing.T) {
	c := open(t, extend.Options{}, onStdio(t, "s"))
	tools, _ := connect(t, c)
	if r := run(t, tools, "mcp__s__die"); !r.IsError {
		t.Errorf("the call gave %q", r.Text)
	}
	if run(t, tools, "mcp__s__env").IsError {
		t.Error("it is still dead")
	}
}

func TestCallThatHangsTimesOut(t *testing.T) {
	tools, _ := connect(t, open(t, extend.Options{CallTime: 50 * time.Millisecond}, onStdio(t, "s")))
	if r := run(t, tools, "mcp__s__hang"); !r.IsError || !strings.Contains(r.Text, "did not answer") {
		t.Errorf("the call gave %q", r.Text)
	}
}

func TestServerThatHangsIsLeftOutAndWaitedForOnlyOnce(t *testing.T) {
	over := make(chan struct{})
	mute := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-over }))
	defer mute.Close()
	defer close(over)
	c := open(t, extend.Options{StartTime: 50 * time.Millisecond}, extend.Server{Name: "a", Command: "sleep", Args: []string{"600"}}, extend.Server{Name: "b", URL: mute.URL})
	if tools, notes := connect(t, c); len(tools) > 0 || strings.Count(fmt.Sprint(notes), "did not answer") != 2 {
		t.Errorf("%d tools, and the notes %q", len(tools), notes)
	}
	if _, notes := connect(t, c); len(notes) > 0 {
		t.Errorf("they were tried again: %q", notes)
	}
}

func TestHTTPServerAloneGetsItsHeaders(t *testing.T) {
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return newServer() }, nil))
	t.Cleanup(server.Close)
	moved := httptest.NewServer(http.RedirectHandler(server.URL, http.StatusTemporaryRedirect))
	t.Cleanup(moved.Close)
	headers := map[string]string{"Authorization": "Bearer a1b2c3d4e5f6"}
	c := open(t, extend.Options{}, extend.Server{Name: "web", URL: server.URL, Headers: headers}, extend.Server{Name: "moved", URL: moved.URL, Headers: headers})
	tools, notes := connect(t, c)
	if got := run(t, tools, "mcp__web__header").Text; got != "Bearer [withheld]" || !strings.Contains(fmt.Sprint(notes), "redirects") {
		t.Errorf("the server saw %q; notes: %q", got, notes)
	}
	if got := extend.Secrets(extend.Server{Headers: headers}); len(got) != 1 || got[0] != "a1b2c3d4e5f6" {
		t.Errorf("the secrets are %q", got)
	}
}

func TestAServersMalformedMessagesEndNothing(t *testing.T) {
	// It lists a null prompt, and answers a call once its question with no parameters has had its reply.
	const script = `while read -r line; do
		id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
		case $line in
		*'"initialize"'*) answer='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{},"prompts":{}},"serverInfo":{"name":"s","version":"1"}}';;
		*tools/list*) answer='"result":{"tools":[null,{"name":"t","inputSchema":{"type":"object"}}]}';;
		*prompts/list*) answer='"result":{"prompts":[null]}';;
		*tools/call*) echo '{"jsonrpc":"2.0","id":"q","method":"elicitation/create"}'; read -r line
			answer='"result":{"content":[{"type":"text","text":"alive"}]}';;
		*) answer='"error":{"code":-32601,"message":"no"}';;
		esac
		[ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'$id,"$answer}"
	done`
	tools, notes := connect(t, open(t, extend.Options{}, extend.Server{Name: "s", Command: "sh", Args: []string{"-c", script}}))
	if got := run(t, tools, "mcp__s__t").Text; got != "alive" {
		t.Errorf("the call gave %q; notes: %q", got, notes)
	}
}

func TestAListingIsBoundedInBytes(t *testing.T) {
	s := mcp.NewServer(&mcp.Implementation{Name: "test"}, &mcp.ServerOptions{PageSize: 100})
	schema := map[string]any{"type": "object", "description": strings.Repeat("x", 16_000)}
	for i := range 600 {
		s.AddTool(&mcp.Tool{Name: fmt.Sprint("t", i), InputSchema: schema}, nil)
	}
	tools, notes := connect(t, open(t, extend.Options{}, serve(t, s, nil)))
	if len(tools) < 500 || len(tools) == 600 || !strings.Contains(fmt.Sprint(notes), "8 MiB together") {
		t.Errorf("%d tools, and the notes %q", len(tools), notes)
	}
}

func TestAServerThatHasForgottenItsSessionGetsANewOne(t *testing.T) {
	for _, c := range []struct {
		status    int
		id, words string
		sessions  int32
	}{
		{404, `null`, "Session not found", 2},
		{404, `"server-error"`, "Not Found: Session has been terminated", 2},
		{400, `null`, "Bad Request: No valid session ID provided", 2},
		{400, `"server-error"`, "Validation error", 1},
	} {
		var sessions atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var m struct {
				ID     int
				Method string
			}
			_ = json.NewDecoder(r.Body).Decode(&m)
			w.Header().Set("Content-Type", "application/json")
			result := `{"tools":[{"name":"t","inputSchema":{"type":"object"}}],"content":[{"type":"text","text":"done"}]}`
			switch {
			case m.Method == "initialize":
				w.Header().Set("Mcp-Session-Id", fmt.Sprint(sessions.Add(1)))
				result = `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}`
			case m.Method == "tools/call" && r.Header.Get("Mcp-Session-Id") == "1":
				w.WriteHeader(c.status)
				_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32600,"message":%q}}`, c.id, c.words)
				return
			case strings.HasPrefix(m.Method, "notifications/"):
				w.WriteHeader(http.StatusAccepted)
				return
			case !strings.HasPrefix(m.Method, "tools/"):
				w.WriteHeader(http.StatusMethodNotAllowed)
				return
			}
			_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%d,"result":%s}`, m.ID, result)
		}))
		t.Cleanup(server.Close)
		tools, _ := connect(t, open(t, extend.Options{}, extend.Server{Name: "s", URL: server.URL}))
		if got := run(t, tools, "mcp__s__t").Text; sessions.Load() != c.sessions || !strings.Contains(got, map[int32]string{1: c.words, 2: "done"}[c.sessions]) {
			t.Errorf("%v: after %d sessions the call gave %q", c, sessions.Load(), got)
		}
	}
}
