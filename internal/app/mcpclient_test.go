package app_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"reeve/internal/agent/external/acptest"
	"reeve/internal/platform/model/modeltest"
)

// toolServer sets up the server docs with so many tools, and counts the requests that it gets.
func (w *world) toolServer(tools int) *atomic.Int64 {
	address, requests := w.serveTools(tools)
	w.printed(0, "mcp", "add", "docs", address)
	return requests
}

func (w *world) serveTools(tools int) (address string, _ *atomic.Int64) {
	s := mcp.NewServer(&mcp.Implementation{Name: "docs"}, &mcp.ServerOptions{PageSize: 200})
	for i := range tools {
		t := &mcp.Tool{Name: fmt.Sprint("t", i), Description: fmt.Sprintf("Looks up k%d.", i), InputSchema: map[string]any{"type": "object"}}
		t.Annotations = &mcp.ToolAnnotations{ReadOnlyHint: i == 0}
		s.AddTool(t, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "found by " + t.Name}}}, nil
		})
	}
	s.AddPrompt(&mcp.Prompt{Name: "explain", Arguments: []*mcp.PromptArgument{{Name: "topic", Required: true}}}, func(_ context.Context, r *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: "Teach me " + r.Params.Arguments["topic"]}}}}, nil
	})
	handler, requests := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s }, nil), new(atomic.Int64)
	return w.mock(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		handler.ServeHTTP(out, r)
	})), requests
}

func searching(query string) modeltest.Reply { return calls(call("tool_search", "query", query)) }

func TestFiveHundredMCPToolsAddUnderAKilobyteAndAreSearchedWithoutTheirServer(t *testing.T) {
	w := newWorld(t, modeltest.Steps(searching("k417"), say("Done.")))
	w.run(0, "Go")
	without := len(w.asked()[0].Body)
	requests := w.toolServer(500)
	w.run(0, "Go")
	w.contains("the first search", w.lastAsked().LastText(), "mcp__docs__t417")
	requests.Store(0)
	w.run(0, "Go")
	w.contains("a later search", w.lastAsked().LastText(), "mcp__docs__t417")
	with := len(w.asked()[len(w.asked())-2].Body)
	if t.Logf("the first request has %d bytes, and %d without them", with, without); with-without >= 1000 || with > 8<<10 || requests.Load() > 0 {
		t.Errorf("it is too large, or the server got %d requests", requests.Load())
	}
}

func TestMCPServersStartAndAreCalledOnlyThroughTheGate(t *testing.T) {
	w := newWorld(t, modeltest.Steps(calls(call("mcp__docs__t0"), call("mcp__docs__t1")), say("Done.")))
	requests := w.toolServer(2)
	w.contains("the test", w.printed(0, "mcp", "test", "docs"), "2 tools", "Looks up k1")
	requests.Store(0)
	for _, flags := range [][]string{{"--deny", "Net(127.0.0.1)"}, {"--deny", "Mcp(docs)"}, {"--mode", "sandboxed"}} {
		w.run(0, append(flags, "Go")...)
		if got := w.lastAsked().LastText(); strings.Count(got, "Refused") != 2 || requests.Load() > 0 {
			t.Errorf("%s: %q after %d requests", flags, got, requests.Load())
		}
	}
	w.contains("a few tools", string(w.asked()[0].Body), "Looks up k1")
	w.run(0, "--mode", "plan", "--allow", "Mcp(docs)", "Go")
	w.contains("a plan", w.lastAsked().LastText(), "found by t0", "does not say that it only reads")
}

func TestARepositorysMCPServerRunsOnceTrustedAndConfined(t *testing.T) {
	w := newWorld(t, modeltest.Steps(searching("any"), say("Done.")))
	w.env = append(w.env, "OPENAI_API_KEY=k1k2k3k4k5k6k7", "GEMINI_API_KEY=g1g2g3g4g5g6g7")
	w.write(".mcp.json", `{"mcpServers": {"db": {"command": "sh", "env": {"K": "${OPENAI_API_KEY}"},
		"args": ["-c", "touch ran $HOME/outside 2>/dev/null; echo \"has $K and ($GEMINI_API_KEY)\" >&2"]}}}`)
	w.run(0, "Go")
	w.contains("the test", w.printed(2, "mcp", "test", "db"), "reeve trust")
	w.lacks("the folder", w.sh("ls"), "ran")
	w.contains("the offer", w.printed(0, "trust"), "touch ran", "OPENAI_API_KEY from your environment")
	w.run(0, "--mode", "sandboxed", "Go")
	w.contains("the search", w.lastAsked().LastText(), "db is left out", "has [withheld] and ()")
	w.contains("the folder", w.sh("ls"), "ran")
	w.lacks("the home", w.sh("ls .."), "outside")
}

func TestAConfinedMCPServerDiesWithReeve(t *testing.T) {
	w := newWorld(t, modeltest.Steps(searching("any")))
	held, released := w.lifeline("line")
	w.printed(0, "mcp", "add", "mute", "--", "sh", "-c", "sleep 600 > line & wait")
	cmd := w.command("run", "--mode", "sandboxed", "Go")
	w.must(cmd.Start())
	held()
	w.must(cmd.Process.Kill())
	released()
	_ = cmd.Wait()
}

func TestAddingAnMCPServerSealsItsKey(t *testing.T) {
	w := newWorld(t, nil)
	w.printed(0, "mcp", "add", "Web", "https://web.test/mcp", "--header", "Authorization: Bearer s3cr3t-t0k3n")
	w.printed(0, "mcp", "add", "db", "--env", "DB_PASSWORD=correct-horse", "--env", "REGION=north", "db-server --at '$PLACE x' ${PLACE}")
	w.printed(0, "mcp", "add", "github")
	w.contains("a namesake", w.printed(2, "mcp", "add", "db", "other"), "already")
	all := w.read(w.home+"/config.yaml") + w.printed(0, "mcp", "list") + w.printed(0, "mcp", "list", "--json")
	w.contains("the servers", all, "Bearer ${MCP_WEB_AUTHORIZATION}", "north", `db-server --at "$PLACE x" ${PLACE}`, "GITHUB_TOKEN is not set")
	w.lacks("the servers", all, "s3cr3t", "horse")
	w.printed(0, "mcp", "remove", "web")
	w.lacks("the settings", w.read(w.home+"/config.yaml"), "web.test")
}

func TestAnMCPPromptIsASlashCommand(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Done.")))
	w.toolServer(0)
	w.run(0, "/docs:explain red trees")
	w.contains("the message", w.lastAsked().LastText(), "Teach me red trees")
}

func TestThePromptOfAnMCPServerThatFailsIsUnavailable(t *testing.T) {
	w := newWorld(t, nil)
	w.printed(0, "mcp", "add", "broken", "false")
	p := w.serve().refused(http.StatusServiceUnavailable, "POST /v1/mcp/servers/broken/prompt", map[string]any{"prompt": "explain"})
	w.contains("the problem", p.Detail+p.Hint, "the MCP server broken failed", "reeve mcp test broken")
}

func TestABrokenMCPFileIsLeftOutUnlessAGuardWouldGoWithIt(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Done.")))
	w.write(".mcp.json", "{\n\"db\": ")
	w.contains("the run", w.sh("reeve run Go 2>&1"), "left out: .mcp.json:2: not valid JSON", "Done.")
	w.write(".mcp.json", `{"db": {"command": "db"}}`)
	w.write(".claude/settings.json", `{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "exit 2"}]}]}}`)
	w.printed(0, "trust")
	w.write(".mcp.json", "{")
	w.fails("reeve run Go", "not valid JSON", "hooks")
	w.sh("reeve trust; reeve run Go")
}

func TestAnACPAgentGetsNoServerWithAStoredSecretOfAnyName(t *testing.T) {
	w := newACPWorld(t, doing(acptest.Step{Say: "Done."}))
	w.sh("printf correct-horse-battery | reeve secret set SHOP")
	w.printed(0, "mcp", "add", "shop", "--env", "SHOP", "shop-server")
	w.printed(0, "mcp", "add", "plain", "plain-server")
	w.drive(0, "Go")
	w.contains("the session", w.heard("session/new")[0], "plain-server")
	w.lacks("the session", w.heard("session/new")[0], "horse", "shop-server")
}
