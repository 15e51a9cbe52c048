package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

const mcpFile = ".mcp.json"

func mcpSource(root string) source {
	path := filepath.Join(root, mcpFile)
	return source{
		name: path, root: root, files: func() []string { return []string{path} },
		read: func() (Layer, error) {
			l := Layer{Scope: Repository, File: mcpFile}
			if !exists(path) {
				return l, nil
			}
			// The file holds no rule, so work can go on without it.
			servers, err := readMCPJSON(path)
			if l.Settings = l.Settings.WithMCP(servers...); err != nil {
				l.Settings.MCPProblem = text.Line(err.Error())
			}
			return l, nil
		},
	}
}

func readMCPJSON(path string) ([]MCPServer, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", mcpFile, err)
	}
	return ParseMCPJSON(Repository, mcpFile, data)
}

// ParseMCPJSON reads servers in the format of Claude Code's .mcp.json, with or without
// "mcpServers" around them. Other programs read the file too, so a key that Reeve lacks
// is passed over, and a server that it can't use has a Problem.
func ParseMCPJSON(scope Scope, file string, data []byte) (servers []MCPServer, err error) {
	if len(data) > maxFileSize {
		return nil, hint.Invalidf("%s: is larger than the limit of %d KiB", file, maxFileSize>>10)
	}
	source := cmp.Or(strings.TrimRight(text.Decode(data), " \t\n"), "{}")
	var entries map[string]json.RawMessage
	err = json.Unmarshal([]byte(source), &entries)
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if inner := entries[key]; strings.EqualFold(key, "mcpServers") {
			entries = nil
			err = json.Unmarshal(inner, &entries)
			break
		}
	}
	delete(entries, "$schema")
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + strings.Count(source[:min(int(syntax.Offset), len(source))], "\n")
		return nil, hint.With(hint.Invalidf("%s:%d: not valid JSON: %v", file, line, syntax), "Mend it, or move the file away.")
	} else if err != nil {
		return nil, hint.With(hint.Invalidf("%s: it must hold servers by name", file), `Write it as {"mcpServers": {"NAME": {"command": "…"}}}.`)
	} else if len(entries) > MaxMCPServers {
		return nil, hint.Invalidf("%s: a file may define at most %d MCP servers", file, MaxMCPServers)
	}
	for _, written := range slices.Sorted(maps.Keys(entries)) {
		s, problem := serverFromJSON(entries[written])
		// Claude Code spells a name so in its rules.
		name := strings.Map(func(r rune) rune {
			if madeOf(string(r), letters+digits+"-") {
				return r
			}
			return '_'
		}, strings.ToLower(strings.TrimSpace(written)))
		name = cmp.Or(text.Head(name, maxServerName), "_")
		if slices.ContainsFunc(servers, func(other MCPServer) bool { return other.Name == name }) {
			return nil, hint.With(hint.Invalidf("%s: two servers are named %s", file, name), "Rename one.")
		}
		if _, err := ParseMCPName(name); cmp.Or(problem, err) != nil {
			s.Problem = cmp.Or(problem, err).Error()
		}
		servers = append(servers, s.defined(name, scope, file))
	}
	return servers, nil
}

func serverFromJSON(entry json.RawMessage) (MCPServer, error) {
	var written struct {
		Type, Command, URL string
		Args               []string
		Env, Headers       map[string]string
		Disabled           bool
		OAuth              struct {
			ClientID     string
			CallbackPort int
		}
	}
	if err := json.Unmarshal(entry, &written); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
			return MCPServer{}, fmt.Errorf("its %s can't hold a JSON %s", strings.ToLower(wrong.Field), wrong.Value)
		}
		return MCPServer{}, errors.New("it must be a JSON object")
	}
	s := MCPServer{Command: written.Command, Args: written.Args, Env: written.Env, URL: written.URL, Headers: written.Headers, Disabled: written.Disabled}
	s.OAuth.ClientID, s.OAuth.CallbackPort = written.OAuth.ClientID, written.OAuth.CallbackPort
	if !slices.Contains([]string{"", "stdio", "http", "streamable-http", "streamablehttp"}, strings.ToLower(written.Type)) {
		return s, fmt.Errorf("its type is %s, and only stdio and http are supported", quote(written.Type))
	}
	for name := range s.Env {
		if _, err := parseVariable(name); err != nil {
			return s, errors.New("a key of its env is not the name of a variable")
		}
	}
	return s, s.check()
}
