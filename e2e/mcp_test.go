//go:build e2e

package e2e

import (
	"encoding/json"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"reeve/internal/platform/model"
	"reeve/internal/platform/model/modeltest"
)

// The model is scripted. The agents, their MCP clients, the sandbox and the socket are real.
func TestRealAgentsMakeASubtaskThroughReevesTools(t *testing.T) {
	programs := need(t, "REEVE_E2E_AGENTS", "a PATH that has the six agents and Node.js 22")
	for _, a := range realAgents() {
		t.Run(a.name, func(t *testing.T) {
			if os.Getenv(confinedVariable) == "" {
				t.Parallel()
				runOffline(t)
				return
			}
			u := a.meet(t, newUser(t, "sandbox: {registries: false}"), programs, func(r modeltest.Request) modeltest.Reply {
				if !slices.ContainsFunc(r.Tools, func(tool model.Tool) bool { return tool.Name == a.shell }) || !strings.Contains(string(r.Body), aWordOfOurs) {
					return modeltest.Reply{Text: "{}"}
				}
				return modeltest.Steps(
					a.own("task_add", fields{"title": "Test the sum", "no_start": true}), a.own("task_comment", fields{"text": "Denied"}),
					modeltest.Reply{Text: "Handed on."})(r)
			})
			reeve := os.Getenv(binaryVariable)
			u.exits(0, reeve, "task", "add", aWordOfOurs, "--agent", a.name, "--deny", "Mcp(reeve.task_comment)", "--max-turns", "20")
			u.exits(0, reeve, "work", "--no-preflight", "--on-ask", "deny")

			var parent struct {
				Session            string
				Subtasks, Comments []any
			}
			must(t, json.Unmarshal([]byte(u.exits(0, reeve, "task", "show", "t1", "--json")), &parent))
			var r report
			must(t, json.Unmarshal([]byte(u.exits(0, reeve, "session", "events", parent.Session, "--json")), &r.events))
			// Some try hosts of their own, which are asked about.
			asked := slices.ContainsFunc(eventsOf[struct{ Tool string }](t, r, "ask.opened"), func(a struct{ Tool string }) bool { return a.Tool != "net" })
			if len(parent.Subtasks) != 1 || len(parent.Comments) > 0 || asked {
				t.Errorf("the task: %+v, and a call was asked about: %t", parent, asked)
			}
			checkGoverned(t, r, "Mcp(reeve.task_comment)")
		})
	}
}

// own is how the agent's model calls one of Reeve's tools.
func (a realAgent) own(tool string, arguments fields) modeltest.Reply {
	switch a.name {
	case "gemini":
		return call("mcp_reeve_"+tool, arguments)
	case "opencode":
		return call("reeve_"+tool, arguments)
	case "copilot":
		return call("reeve-"+tool, arguments)
	case "codex":
		reply := call(tool, arguments)
		reply.Calls[0].Namespace = "mcp__reeve"
		return reply
	case "qwen":
		return call("tool_call", fields{"name": "mcp__reeve__" + tool, "arguments": arguments})
	}
	return call("mcp__reeve__"+tool, arguments)
}

// The suite's other scenarios are for resources, prompts, completion, logging and sessions,
// which Reeve does not offer, or call tools that only a server made for the suite has.
func TestTheHTTPEndpointPassesTheConformanceSuite(t *testing.T) {
	programs := need(t, "REEVE_E2E_CONFORMANCE", "a PATH that has @modelcontextprotocol/conformance and Node.js 22")
	if os.Getenv(confinedVariable) == "" {
		t.Parallel()
		runOffline(t)
		return
	}
	u := newUser(t, "")
	u.env = append(u.env, "REEVE_TOKEN="+apiToken, "PATH="+programs+":"+os.Getenv("PATH"))
	server, err := url.Parse(u.serve())
	must(t, err)
	// The suite can't send a token. All else passes as it is, the Host and Origin too.
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(server)
		r.Out.Host = r.In.Host
		r.Out.Header.Set("Authorization", "Bearer "+apiToken)
	}})
	defer proxy.Close()
	for _, scenario := range []string{"server-initialize", "ping", "tools-list", "dns-rebinding-protection"} {
		said := u.exits(0, "env", "conformance", "server", "--url", proxy.URL+"/mcp", "--scenario", scenario)
		if t.Log(said); !strings.Contains(said, "SUCCESS") {
			t.Errorf("%s has checked nothing", scenario)
		}
	}
}
