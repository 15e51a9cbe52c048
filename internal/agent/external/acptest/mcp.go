package acptest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A server is an MCP server as a session is given it.
type server struct {
	Name, Command, URL string
	Args               []string
	Env                []struct{ Name, Value string }
}

func (a *agent) use(name string) string {
	i := slices.IndexFunc(a.servers, func(s server) bool { return s.Name == name })
	if i < 0 {
		return name + " was not given"
	}
	said, err := a.servers[i].callFirstTool(context.Background())
	if err != nil {
		return fmt.Sprint(name, " failed: ", err)
	}
	return name + " says: " + said
}

func (s server) callFirstTool(ctx context.Context) (string, error) {
	var link mcp.Transport = &mcp.StreamableClientTransport{Endpoint: s.URL, DisableStandaloneSSE: true}
	if s.URL == "" {
		cmd := exec.CommandContext(ctx, s.Command, s.Args...)
		cmd.Env, link = os.Environ(), &mcp.CommandTransport{Command: cmd}
		for _, v := range s.Env {
			cmd.Env = append(cmd.Env, v.Name+"="+v.Value)
		}
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "fake"}, nil).Connect(ctx, link, nil)
	if err != nil {
		return "", err
	}
	defer func() { _ = session.Close() }()
	listed, err := session.ListTools(ctx, nil)
	if err != nil {
		return "", err
	}
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: listed.Tools[0].Name})
	if err != nil {
		return "", err
	}
	said, err := result.Content[0].MarshalJSON()
	return string(said), err
}
