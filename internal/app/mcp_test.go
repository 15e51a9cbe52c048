package app_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/surface/mcp"
)

// An mcpClient is the SDK's own client, on `reeve mcp`.
type mcpClient struct {
	*sdk.ClientSession
	w *world
}

func (w *world) mcp(args ...string) mcpClient {
	w.Helper()
	transport := &sdk.CommandTransport{Command: w.command(append([]string{"mcp"}, args...)...)}
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(w.Context(), transport, nil)
	w.must(err)
	w.Cleanup(func() { _ = session.Close() })
	return mcpClient{session, w}
}

func (c mcpClient) tools() map[string]*sdk.Tool {
	tools := map[string]*sdk.Tool{}
	for tool, err := range c.Tools(c.w.Context(), nil) {
		c.w.must(err)
		tools[tool.Name] = tool
	}
	return tools
}

// use calls a tool, which must fail or not as it is told, and returns its text.
func (c mcpClient) use(fails bool, name string, arguments object, into any) string {
	c.w.Helper()
	result, err := c.CallTool(c.w.Context(), &sdk.CallToolParams{Name: name, Arguments: arguments})
	c.w.must(err)
	words := result.Content[0].(*sdk.TextContent).Text
	if result.IsError != fails {
		c.w.Fatalf("%s: %.500s", name, words)
	}
	if into != nil {
		data, err := json.Marshal(result.StructuredContent)
		c.w.must(err)
		c.w.must(json.Unmarshal(data, into))
	}
	return words
}

func TestAnMCPClientRunsWork(t *testing.T) {
	for _, way := range []string{"home", "server"} {
		t.Run(way, func(t *testing.T) {
			w := newWorld(t, modeltest.Steps(bash("touch made"), say("Done.")))
			if way == "server" {
				w = w.serve().remote()
			}
			c := w.mcp()
			var started op.Started
			c.use(false, "session_start", object{"prompt": "Work", "verify": []string{"test -f made"}}, &started)
			w.sh("reeve session attach " + started.Session)
			id := object{"id": started.Session}
			var s op.SessionDetail
			if c.use(false, "session_show", id, &s); s.Outcome != "verified" || s.Dir != w.dir {
				t.Errorf("the session: %+v", s)
			}
			var events op.Page[object]
			if c.use(false, "session_events", object{"id": s.ID, "limit": 2}, &events); len(events.Items) != 2 || events.Next == "" {
				t.Errorf("a page: %+v", events)
			}
			w.contains("the export", c.use(false, "session_export", id, nil), "touch made")
			w.contains("no id", c.use(true, "session_show", nil, nil), "id is missing")
			w.contains("a typo", c.use(true, "session_list", object{"limt": 1}, nil), `"limt"`, "limit")
			w.contains("a wrong type", c.use(true, "session_list", object{"limit": "x"}, nil), "integer")
			w.contains("a hint", c.use(true, "session_start", nil, nil), "the prompt is empty", "Say what to do")
			c.use(false, "session_edit", object{"id": s.ID, "mode": "plan"}, nil)
			w.contains("a looser mode", c.use(true, "session_edit", object{"id": s.ID, "mode": "full"}, nil), "approve")

			w.write("long", strings.Repeat("line\n", mcp.MaxResult))
			w.write("binary", "a\x00b")
			long := c.use(false, "blob_get", object{"hash": query[op.Blob](w, "blob", "put", "long").Hash}, nil)
			if len(long) > mcp.MaxResult+200 || !strings.Contains(long, "[Cut after") {
				t.Errorf("a long document came as %d bytes", len(long))
			}
			c.use(true, "blob_get", object{"hash": query[op.Blob](w, "blob", "put", "binary").Hash}, nil)
			if err := c.Close(); err != nil {
				t.Errorf("closing its input ended the server with %v", err)
			}
		})
	}
}

func TestMCPToolsFollowTheScopesAndHoldNoSecret(t *testing.T) {
	w := newWorld(t, modeltest.Steps())
	reader := w.serve().remote()
	reader.env = append(reader.env, "REEVE_TOKEN="+query[op.NewToken](w, "token", "create", "reader", "--scope", "read").Secret)
	ladder := []string{"session_list", "message_send", "ask_answer", "agent_create"}
	never := []string{
		"run", "session_work", "session_follow", "event_follow", "blob_put",
		"secret_set", "login", "token_create", "signin", "ask_person", "settings_replace", "task_preview",
	}
	for _, test := range []struct {
		client mcpClient
		has    int
	}{
		{w.mcp("--read-only"), 1}, {reader.mcp("--scope", "admin"), 1}, {w.mcp(), 2}, {w.mcp("--scope", "approve"), 3}, {w.mcp("--scope", "admin"), 4},
	} {
		tools := test.client.tools()
		for i, name := range slices.Concat(ladder, never) {
			if _, listed := tools[name]; listed != (i < test.has) {
				t.Errorf("with %d scopes, %s is listed: %t", test.has, name, listed)
			}
		}
	}

	tools := w.mcp().tools()
	send := tools["message_send"]
	schema, err := json.Marshal(send.InputSchema)
	w.must(err)
	w.contains("the schema", string(schema), `"required":["id"]`, `"blob":{"description"`)
	if send.Description != op.SendMessage().Summary || send.Annotations.ReadOnlyHint || !tools["session_list"].Annotations.ReadOnlyHint {
		t.Errorf("message_send is %+v", send)
	}
	if got := w.shell("reeve mcp --scope everything"); got.code != 2 || got.stdout != "" {
		t.Errorf("a scope that is none: %+v", got)
	}
}

func TestAnAssistantIsToldThatItsTaskWaitsForWork(t *testing.T) {
	w := newWorld(t, modeltest.Steps())
	w.commit()
	c := w.mcp()
	w.contains("the instructions", c.InitializeResult().Instructions, "task_add", "reeve work")
	result, err := c.CallTool(t.Context(), &sdk.CallToolParams{Name: "task_add", Arguments: object{"title": "Work"}})
	w.must(err)
	w.contains("the result", result.Content[len(result.Content)-1].(*sdk.TextContent).Text, "`reeve work`")

	w.mcp("--scope", "admin").use(false, "settings_set", object{"key": "attempts", "value": "7"}, nil)
	w.contains("the settings", w.read(w.home+"/config.yaml"), "attempts: 7")
}

type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

func TestTheHTTPEndpointHasTheToolsOfItsToken(t *testing.T) {
	w := newWorld(t, modeltest.Steps())
	w.commit()
	s := w.serve()
	connect := func(name string, scopes ...string) mcpClient {
		token := query[op.NewToken](w, append([]string{"token", "create", name}, scopes...)...).Secret
		transport := &sdk.StreamableClientTransport{Endpoint: s.url() + "/mcp", HTTPClient: &http.Client{Transport: bearer(token)}}
		session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(w.Context(), transport, nil)
		w.must(err)
		w.Cleanup(func() { _ = session.Close() })
		return mcpClient{session, w}
	}
	reader, runner := connect("reader", "--scope", "read"), connect("runner", "--scope", "read", "--scope", "run")
	var added op.TaskDetail
	if runner.use(false, "task_add", object{"title": "Work", "dir": w.dir, "no_start": true}, &added); !strings.Contains(added.By, "runner") {
		t.Errorf("the task: %+v", added.Card)
	}
	if reader.use(false, "task_show", object{"id": added.ID}, nil); reader.tools()["task_add"] != nil || runner.tools()["task_land"] != nil {
		t.Error("a tool is listed whose scope is missing")
	}
	query[any](w, "token", "revoke", "reader")
	if _, err := reader.ListTools(t.Context(), nil); err == nil {
		t.Error("a revoked token still works")
	}

	ping := object{"jsonrpc": "2.0", "id": 1, "method": "ping"}
	headers := []string{"Content-Type", "application/json", "Accept", "application/json, text/event-stream"}
	if got := s.expect(http.StatusOK, "POST /mcp", ping, headers...); got.header.Get("Mcp-Session-Id") != "" {
		t.Error("the server keeps a session")
	}
	s.refused(http.StatusUnauthorized, "POST /mcp", ping, "Authorization", "")
	s.refused(http.StatusForbidden, "POST /mcp", ping, "Origin", "http://other.test")
	s.refused(http.StatusForbidden, "POST /mcp", ping, "Host", "other.test")
	query[any](w, "settings", "set", "server.rate_limit", "1")
	for range 100 {
		if got, _ := s.try("POST /mcp", ping, headers...); got.status == http.StatusTooManyRequests {
			return
		}
	}
	t.Error("the rate is not limited")
}
