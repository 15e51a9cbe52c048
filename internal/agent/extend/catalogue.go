package extend

import "reeve/internal/platform/config"

// A Known server can be added by its name alone.
type Known struct {
	config.MCPServer
	About string `json:"about"`
	// Needs says what a person has to do before it works.
	Needs string `json:"needs,omitempty"`
}

// Catalogue lists some well-known servers, by name. Each is its maker's own.
func Catalogue() []Known {
	type server = config.MCPServer
	return []Known{
		{server{Name: "context7", URL: "https://mcp.context7.com/mcp"}, "Current documentation of libraries", ""},
		{server{Name: "deepwiki", URL: "https://mcp.deepwiki.com/mcp"}, "Answers about public repositories", ""},
		{
			server{Name: "github", URL: "https://api.githubcopilot.com/mcp/", Headers: map[string]string{"Authorization": "Bearer ${GITHUB_TOKEN}"}},
			"Issues, pull requests and code search", "reeve secret set GITHUB_TOKEN",
		},
		{server{Name: "linear", URL: "https://mcp.linear.app/mcp"}, "Issues and projects", "reeve mcp login linear"},
		{server{Name: "notion", URL: "https://mcp.notion.com/mcp"}, "Pages and databases", "reeve mcp login notion"},
		{server{Name: "sentry", URL: "https://mcp.sentry.dev/mcp"}, "Errors and traces", "reeve mcp login sentry"},
		{server{Name: "thinking", Command: "npx", Args: []string{"-y", "@modelcontextprotocol/server-sequential-thinking"}}, "Reasoning in steps that can be revised", ""},
	}
}
