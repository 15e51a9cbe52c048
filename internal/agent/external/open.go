package external

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	acp "github.com/coder/acp-go-sdk"

	"reeve/internal/agent/extend"
	"reeve/internal/platform/hint"
)

// protocolVersion is the version of ACP that Reeve speaks.
const protocolVersion = 1

func (p *process) initialize(ctx context.Context) error {
	result, err := p.call(ctx, p.patience.Start, acp.AgentMethodInitialize, acp.InitializeRequest{
		ProtocolVersion: protocolVersion, ClientInfo: &acp.Implementation{Name: "reeve", Version: "1"},
		ClientCapabilities: acp.ClientCapabilities{Fs: acp.FileSystemCapabilities{ReadTextFile: true, WriteTextFile: true}, Terminal: true},
	})
	if err != nil {
		return p.explain("start", err)
	}
	if p.greeting = lenient[greeting](result); string(p.ProtocolVersion) != strconv.Itoa(protocolVersion) {
		return hint.With(p.withLastWords(fmt.Errorf("the agent speaks protocol version %.20q of ACP, and Reeve speaks version %d",
			string(p.ProtocolVersion), protocolVersion)), "Update whichever of the two is older.")
	}
	p.AgentInfo.Name, p.AgentInfo.Version = brief(p.masker, p.AgentInfo.Name, 100), brief(p.masker, p.AgentInfo.Version, 100)
	return nil
}

// open gives the process a session: the earlier one, if one is named and can be had.
func (p *process) open(ctx context.Context, dir string, servers []acp.McpServer, earlier string) (Origin, error) {
	again := acp.LoadSessionRequest{SessionId: acp.SessionId(earlier), Cwd: dir, McpServers: servers}
	for _, way := range []struct {
		offered bool
		method  string
		origin  Origin
	}{
		{p.AgentCapabilities.SessionCapabilities.Resume != nil, acp.AgentMethodSessionResume, Resumed},
		{p.AgentCapabilities.LoadSession, acp.AgentMethodSessionLoad, Loaded},
	} {
		if earlier == "" || !way.offered {
			continue
		}
		if err := p.openBy(ctx, way.method, again); asRPC(err) == nil {
			p.SessionID = earlier
			return way.origin, err
		}
	}
	p.cost = 0
	err := p.openBy(ctx, acp.AgentMethodSessionNew, acp.NewSessionRequest{Cwd: dir, McpServers: servers})
	if err == nil && (p.SessionID == "" || len(p.SessionID) > 1000) {
		err = hint.With(p.withLastWords(errors.New("the agent opened a session with no usable id")), speakACP)
	}
	return New, p.explain("open a session", err)
}

func (p *process) openBy(ctx context.Context, method string, params any) error {
	result, err := p.call(ctx, p.patience.Start, method, params)
	if refusal := asRPC(err); refusal != nil && refusal.Code == codeSignIn && p.signIn(ctx) {
		result, err = p.call(ctx, p.patience.Start, method, params)
	}
	p.settings = lenient[settings](result)
	return err
}

// signIn tries the first method that needs no person: one that takes a key from the
// agent's environment, which has only what the person named for it.
func (p *process) signIn(ctx context.Context) bool {
	i := slices.IndexFunc(p.AuthMethods, func(m SignIn) bool { return m.Type == "env_var" || m.Type != "terminal" && m.Meta["api-key"] != nil })
	if i < 0 {
		return false
	}
	_, err := p.call(ctx, p.patience.Start, acp.AgentMethodAuthenticate, acp.AuthenticateRequest{MethodId: acp.AuthMethodId(p.AuthMethods[i].ID)})
	return err == nil
}

// servers words the MCP servers for the agent, and notes those that it can't take.
func (p *process) servers(all []extend.Server) (servers []acp.McpServer, notes []string) {
	servers = []acp.McpServer{}
	for _, s := range all {
		env, headers := []acp.EnvVariable{}, []acp.HttpHeader{}
		for _, name := range slices.Sorted(maps.Keys(s.Env)) {
			env = append(env, acp.EnvVariable{Name: name, Value: s.Env[name]})
		}
		for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
			headers = append(headers, acp.HttpHeader{Name: name, Value: s.Headers[name]})
		}
		switch {
		case s.URL == "":
			servers = append(servers, acp.McpServer{Stdio: &acp.McpServerStdio{Name: s.Name, Command: s.Command, Args: append([]string{}, s.Args...), Env: env}})
		case p.AgentCapabilities.McpCapabilities.HTTP:
			servers = append(servers, acp.McpServer{Http: &acp.McpServerHttpInline{Type: "http", Name: s.Name, Url: s.URL, Headers: headers}})
		default:
			notes = append(notes, fmt.Sprintf("The agent takes no MCP server over HTTP, so %s is left out.", s.Name))
		}
	}
	return servers, notes
}

// setOption sets a config option, and takes up the state that the agent answers with.
func (p *process) setOption(ctx context.Context, o option, value string) error {
	params := map[string]any{"sessionId": p.SessionID, "configId": o.ID, "value": value}
	if o.Type == "boolean" {
		params["type"], params["value"] = o.Type, json.RawMessage(strconv.FormatBool(value == "true"))
	}
	result, err := p.call(ctx, p.patience.Mode, acp.AgentMethodSessionSetConfigOption, params)
	if err != nil {
		return err
	}
	if options := lenient[settings](result).ConfigOptions; options != nil {
		p.setOptions(options)
	} else if held := p.option(o.ID); held != nil {
		held.CurrentValue = value
	}
	return nil
}

// option finds a config option by its id, or else by its category.
func (s *settings) option(name string) *option {
	i := slices.IndexFunc(s.ConfigOptions, func(o option) bool { return o.ID == name })
	if i < 0 {
		i = slices.IndexFunc(s.ConfigOptions, func(o option) bool { return o.Category == name })
	}
	if i < 0 || name == "" {
		return nil
	}
	return &s.ConfigOptions[i]
}
