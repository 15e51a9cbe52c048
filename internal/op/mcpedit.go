package op

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/shell"

	"reeve/internal/agent/extend"
	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
)

// ListMCPCatalogue lists the servers that can be added by name.
func ListMCPCatalogue() Op[Paging, Page[extend.Known]] {
	list := func(_ *Node, _ context.Context, in Paging) (Page[extend.Known], error) {
		return pageOf(in, extend.Catalogue(), func(k extend.Known) string { return k.Name })
	}
	return define(list, Spec{Name: "mcp catalogue", Summary: "List well-known MCP servers, which can be added by name", Route: "GET /v1/mcp/catalogue", Scope: access.Read})
}

// AddMCPInput is a server for the user's file.
type AddMCPInput struct {
	Name       string   `json:"name" arg:"NAME" doc:"what rules and tools call it; alone, a name from the catalogue"`
	Address    string   `json:"address,omitempty" cli:"-" audit:"-" doc:"its URL, or its command line"`
	Args       []string `json:"args,omitempty" cli:"-" audit:"-" doc:"the command's arguments, if address is the command alone"`
	Env        []string `json:"env,omitempty" value:"NAME=VALUE" audit:"-" doc:"a variable for its command; NAME alone passes on yours, or your secret; repeatable"`
	Header     []string `json:"header,omitempty" value:"'NAME: VALUE'" audit:"-" doc:"a header for its URL, such as 'Authorization: Bearer ${TOKEN}'; repeatable"`
	Unconfined bool     `json:"unconfined,omitempty" doc:"run its command outside the sandbox"`
}

// AddMCP adds a server to the user's file. A secret that is given with it goes to the vault instead.
func AddMCP() Op[AddMCPInput, MCPInfo] {
	return define((*Node).addMCP, Spec{
		Name: "mcp add", Summary: "Add an MCP server to your settings", Route: "POST /v1/mcp/servers", Scope: access.Admin, Status: http.StatusCreated,
	})
}

func (n *Node) addMCP(ctx context.Context, in AddMCPInput) (MCPInfo, error) {
	name, errName := config.ParseMCPName(in.Name)
	s, errServer := in.server(name)
	settings, err := n.userSettings()
	if err := cmp.Or(errName, errServer, err); err != nil {
		return MCPInfo{}, err
	}
	if _, taken := settings.MCPServers[name]; taken {
		return MCPInfo{}, hint.With(hint.Conflict.Refusef("there is an MCP server %s already", name), "Give another name, or first run: reeve mcp remove %s", name)
	}
	sealed := sealMCP(name, s)
	spelled, err := json.Marshal(s)
	if err != nil {
		return MCPInfo{}, err
	}
	if _, err := n.setAll(ctx, [][2]string{{"mcp_servers." + name, string(spelled)}}); err != nil {
		return MCPInfo{}, err
	}
	for variable, value := range sealed {
		if err := n.vault().Set(ctx, variable, value); err != nil {
			return MCPInfo{}, hint.With(err, "%s is added without this secret. Store it with: reeve secret set %s", name, variable)
		}
	}
	m, err := n.mcpSite(ctx, Within{})
	if err != nil {
		return MCPInfo{}, err
	}
	return m.describe(m.settings.MCPServers[name]), nil
}

func (in AddMCPInput) server(name string) (s config.MCPServer, err error) {
	known := extend.Catalogue()
	switch address, i := strings.TrimSpace(in.Address), slices.IndexFunc(known, func(k extend.Known) bool { return k.Name == name }); {
	case address == "" && i < 0:
		return s, hint.With(hint.Invalidf("%s is not in the catalogue", name), "Give its URL or its command too, or see: reeve mcp catalogue")
	case address == "":
		s = known[i].MCPServer
	case strings.Contains(strings.Fields(address)[0], "://"):
		s.URL, s.Args = address, in.Args
	case len(in.Args) > 0:
		s.Command, s.Args = address, in.Args
	default:
		words, err := shell.Fields(address, func(variable string) string {
			if variable == "IFS" {
				return " \t\n"
			}
			return "${" + variable + "}"
		})
		if err != nil || len(words) == 0 || strings.Contains(address, ":-") {
			return s, hint.With(hint.Invalidf("the command line can't be split into words"), "Give one command, as in: reeve mcp add NAME -- COMMAND ARGUMENT…")
		}
		s.Command, s.Args = words[0], words[1:]
	}
	if s.Name, s.Unconfined, s.Env = "", in.Unconfined, map[string]string{}; s.Headers == nil {
		s.Headers = map[string]string{}
	}
	for _, entry := range in.Env {
		variable, value, given := strings.Cut(strings.TrimSpace(entry), "=")
		if s.Env[variable] = value; !given {
			s.Env[variable] = "${" + variable + "}"
		}
	}
	for _, entry := range in.Header {
		header, value, given := strings.Cut(entry, ":")
		if s.Headers[strings.TrimSpace(header)] = strings.TrimSpace(value); !given {
			return s, hint.Invalidf(`a header is written as "Name: value"`)
		}
	}
	return s, nil
}

// sealMCP puts a variable in the place of each secret among a server's env and headers,
// and returns their values.
func sealMCP(name string, s config.MCPServer) map[string]string {
	sealed := map[string]string{}
	seal := func(values map[string]string, key string, alone config.MCPServer) {
		value := values[key]
		if strings.Contains(value, "${") || !extend.FromSettings(alone, func(string) string { return "" }).HasSecrets() {
			return
		}
		variable := strings.ToUpper(strings.ReplaceAll("mcp_"+name+"_"+key, "-", "_"))
		sealed[variable], values[key] = value, "${"+variable+"}"
		if scheme, token, ok := strings.Cut(value, " "); ok && strings.EqualFold(key, "Authorization") {
			sealed[variable], values[key] = token, scheme+" "+values[key]
		}
	}
	for key, value := range s.Env {
		seal(s.Env, key, config.MCPServer{Name: name, Env: map[string]string{key: value}})
	}
	for key, value := range s.Headers {
		seal(s.Headers, key, config.MCPServer{Name: name, Env: map[string]string{key: value}, Headers: map[string]string{key: value}})
	}
	return sealed
}

// RemoveMCP takes a server out of the user's file, and signs out of it.
func RemoveMCP() Op[MCPName, MCPInfo] {
	return define((*Node).removeMCP, Spec{Name: "mcp remove", Summary: "Take an MCP server out of your settings", Route: "DELETE /v1/mcp/servers/{name}", Scope: access.Admin})
}

func (n *Node) removeMCP(ctx context.Context, in MCPName) (MCPInfo, error) {
	m, s, err := n.findMCP(ctx, in)
	if err != nil {
		return MCPInfo{}, err
	} else if s.Defined.Scope != config.User {
		return MCPInfo{}, hint.With(hint.Invalidf("%s is defined in %s, and not in your settings", s.Name, s.Defined.File),
			"Remove it there, or run: reeve settings set mcp_servers.%s.disabled true", s.Name)
	}
	_, err = n.editSettings(ctx, Edited{}, func(f config.UserFile) (string, error) { return f.Unset("mcp_servers." + s.Name) })
	if err == nil && m.options.Logins.Has(s) {
		err = m.options.Logins.SignOut(ctx, s)
	}
	return m.describe(m.settings.MCPServers[s.Name]), err
}
