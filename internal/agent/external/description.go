package external

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A description is all that an agent has said of what a call does.
type description struct {
	kind, title string
	input       map[string]any
	locations   []string
	diffs       []piece
	// mcp is the server.tool that the call is of, if the agent says so.
	mcp string
}

// merge takes up a later report. What that leaves out stands.
func (d *description) merge(r report, content []piece) {
	d.kind, d.title, d.mcp = cmp.Or(r.Kind, d.kind), cmp.Or(r.Title, d.title), cmp.Or(mcpName(r.Meta), d.mcp)
	switch input := lenient[any](r.RawInput).(type) {
	case nil:
	case map[string]any:
		if d.input == nil {
			d.input = map[string]any{}
		}
		maps.Copy(d.input, input)
	default:
		d.input = map[string]any{"input": input}
	}
	if len(r.Locations) > 0 {
		d.locations = nil
	}
	for _, l := range r.Locations {
		d.locations = append(d.locations, l.Path)
	}
	if diffs := slices.DeleteFunc(slices.Clone(content), func(p piece) bool { return p.Type != "diff" }); len(diffs) > 0 {
		d.diffs = diffs
	}
}

// tool returns the server.tool that the call is of, or "".
func (d description) tool() string {
	server, _ := d.input["server"].(string)
	name, _ := d.input["tool"].(string)
	if d.kind == "execute" && server != "" && name != "" && d.input["command"] == nil {
		return server + "." + name // as Codex has it
	}
	return d.mcp
}

// mcpName reads the marks by which Claude Code, Qwen Code and Gemini CLI name an MCP tool.
func mcpName(meta json.RawMessage) string {
	m := lenient[struct {
		ToolName   string
		ClaudeCode struct{ ToolName string }
		Gemini     struct{ MCP map[string]string } `json:"gemini-cli"`
	}](meta)
	if name, ok := strings.CutPrefix(cmp.Or(m.ClaudeCode.ToolName, m.ToolName), "mcp__"); ok {
		return strings.Replace(name, "__", ".", 1)
	}
	return strings.Trim(m.Gemini.MCP["server_name"]+"."+m.Gemini.MCP["tool_name"], ".")
}

// subjects are the things that a call's arguments name.
type subjects struct {
	commands, paths, urls []string
	dir                   string
	// odd is set if a command is of a shape that can't be read, and deep if the
	// arguments go past maxDepth.
	odd, deep bool
}

// gather looks through arguments at any depth. Each agent has its own names for them.
func (s *subjects) gather(key string, value any, depth int) {
	key = strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(key))
	isCommand := slices.Contains([]string{"command", "commands", "cmd", "script"}, key)
	if s.deep = s.deep || depth > maxDepth; s.deep {
		return
	}
	switch value := value.(type) {
	case string:
		s.take(key, value, isCommand, depth)
	case []any:
		if argv := lenient[[]string](encode(value)); isCommand && key != "commands" && !slices.ContainsFunc(value, isNotString) {
			s.take(key, script(argv), true, depth)
			return
		}
		for _, item := range value {
			s.gather(key, item, depth+1)
		}
	case map[string]any:
		s.odd = s.odd || isCommand
		if command, ok := value["command"].(string); ok {
			value = maps.Clone(value)
			value["command"] = withArguments(command, value)
		}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if key == "changes" && strings.Contains(name, "/") {
				s.paths = append(s.paths, name)
			}
			s.gather(name, value[name], depth+1)
		}
	case nil:
	default:
		s.odd = s.odd || isCommand
	}
}

// withArguments joins a program to the arguments that stand beside it. Two sets of
// them, or one of another shape, give something that is no command.
func withArguments(program string, beside map[string]any) (command any) {
	command = program
	for _, key := range []string{"args", "argv", "arguments", "params", "parameters"} {
		switch args := beside[key].(type) {
		case nil:
		case []any:
			if _, first := command.(string); !first {
				return false
			} else if len(args) > 0 {
				command = append([]any{program}, args...)
			}
		default:
			return false
		}
	}
	return command
}

func isNotString(value any) bool {
	_, ok := value.(string)
	return !ok
}

func (s *subjects) take(key, value string, isCommand bool, depth int) {
	switch singular := strings.TrimSuffix(key, "s"); {
	case strings.TrimSpace(value) == "":
	case isCommand:
		s.commands = append(s.commands, value)
	case singular == "url":
		s.urls = append(s.urls, value)
	case depth == 1 && slices.Contains([]string{"cwd", "workdir", "workingdirectory", "directory", "dir", "dirpath"}, key):
		s.dir = value
	case strings.HasSuffix(singular, "path"), strings.HasSuffix(singular, "file"),
		slices.Contains([]string{"filename", "source", "destination", "src", "dest", "from", "to", "target"}, singular):
		s.paths = append(s.paths, value)
	}
}

// script writes a program and its arguments as the shell command that they amount to.
func script(argv []string) string {
	if len(argv) == 3 && (argv[1] == "-c" || argv[1] == "-lc") && slices.Contains([]string{"sh", "bash", "zsh", "/bin/sh", "/bin/bash", "/bin/zsh"}, argv[0]) {
		return argv[2]
	}
	words := make([]string, len(argv))
	for i, arg := range argv {
		var err error
		if words[i], err = syntax.Quote(arg, syntax.LangPOSIX); err != nil {
			words[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
