package external

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/text"
)

// The bounds of what is judged. A call that passes one is refused.
const (
	maxParts = 1000
	maxDepth = 16
	// maxShown is how many bytes of an opaque call's arguments a person is shown.
	maxShown = 64 << 10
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
			if args, ok := value["args"].([]any); ok && len(args) > 0 {
				value = maps.Clone(value)
				value["command"] = append([]any{command}, args...)
			}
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

// A part is one action of a call. A doubtful one is only held to the deny rules.
type part struct {
	tool.Call
	doubtful bool
}

// A classifier works out the parts of one call.
type classifier struct {
	tools *tool.Set
	parts []part
	err   error
}

// classify returns all that a call would do, the chief part first. The title is never
// judged: it is only shown, to the person who is asked about an opaque call.
func classify(tools *tool.Set, d description) ([]part, error) {
	s := subjects{paths: slices.Clone(d.locations)}
	s.gather("", d.input, 0)
	if s.deep || len(s.paths)+len(s.commands)+len(s.urls)+len(d.diffs) > maxParts {
		return nil, fmt.Errorf("it names over %d things, or nests them over %d deep", maxParts, maxDepth)
	}
	c := &classifier{tools: tools}
	touchesFiles := len(s.paths)+len(d.diffs) > 0
	server, _ := d.input["server"].(string)
	name, _ := d.input["tool"].(string)
	if d.kind == "execute" && server != "" && name != "" && d.input["command"] == nil {
		d.mcp = server + "." + name // as Codex has it
	}
	switch {
	case d.mcp != "":
		c.add(tool.Call{Action: rules.Action{Kind: rules.Mcp, Command: d.mcp}, Summary: d.mcp}, nil, false)
		c.all(s, d.diffs, true)
	case s.odd:
		c.opaque(d, s)
	case d.kind == "execute" && len(s.commands) > 0:
		c.commands(s, false)
		c.files(rules.Read, s.paths, true)
		c.rest(s, d.diffs, false)
	case (d.kind == "edit" || d.kind == "delete" || d.kind == "move") && touchesFiles:
		c.edits(d.diffs, false)
		c.files(rules.Edit, s.paths, false)
		if d.kind == "move" {
			c.files(rules.Read, s.paths, true)
		}
		c.rest(s, nil, false)
	case d.kind == "read" && touchesFiles, d.kind == "search":
		if len(s.paths) == 0 || s.dir != "" {
			s.paths = append(s.paths, cmp.Or(s.dir, "."))
		}
		c.files(rules.Read, s.paths, false)
		c.rest(s, d.diffs, false)
	case d.kind == "fetch" && len(s.urls) > 0:
		c.rest(s, d.diffs, false)
		c.files(rules.Edit, s.paths, false)
	case d.kind == "think" && !touchesFiles && len(s.commands)+len(s.urls) == 0:
		c.add(tool.Call{Action: rules.Action{Kind: rules.Internal}, Summary: d.title}, nil, false)
	default:
		c.opaque(d, s)
	}
	return c.parts, c.err
}

func (c *classifier) opaque(d description, s subjects) {
	shown := fmt.Sprintf("%s: %s", cmp.Or(d.kind, "other"), d.title)
	if len(d.input) > 0 {
		shown += "\n" + string(encode(d.input))
	}
	for _, path := range d.locations {
		shown += "\n" + path
	}
	if len(shown) > maxShown {
		shown = fmt.Sprintf("%s\n[%d bytes in all, with the hash %s]", text.Head(shown, strings.LastIndexAny(shown[:maxShown], " ,\n")), len(shown), digest(shown))
	}
	c.add(tool.Call{Action: rules.Action{Kind: rules.Opaque, Command: shown}, Summary: d.title}, nil, false)
	c.all(s, d.diffs, true)
}

// all adds the worst that could be done with each subject.
func (c *classifier) all(s subjects, diffs []piece, doubtful bool) {
	c.rest(s, diffs, doubtful)
	c.files(rules.Read, s.paths, doubtful)
	c.files(rules.Edit, s.paths, doubtful)
}

// rest adds the subjects that mean the same in a call of any kind.
func (c *classifier) rest(s subjects, diffs []piece, doubtful bool) {
	for _, address := range s.urls {
		call := tool.Call{Summary: address}
		u, err := url.Parse(address)
		switch {
		case err == nil && u.Scheme == "file":
			call, err = c.tools.Touch(rules.Read, u.Path)
		case err == nil:
			call.Action, err = rules.ParseAction("net", cmp.Or(u.Host, address), "", "")
		}
		c.add(call, err, doubtful)
	}
	c.commands(s, doubtful)
	c.edits(diffs, doubtful)
}

func (c *classifier) commands(s subjects, doubtful bool) {
	for _, command := range s.commands {
		// The built-in tool refuses a placeholder, which could overwrite its secret.
		call, err := c.tools.Prepare("bash", encode(map[string]string{"command": command, "cwd": cmp.Or(s.dir, ".")}))
		c.add(call, err, doubtful)
	}
}

func (c *classifier) edits(diffs []piece, doubtful bool) {
	for _, d := range diffs {
		call, err := c.tools.Propose(d.Path, d.OldText, d.NewText)
		c.add(call, err, doubtful)
	}
}

func (c *classifier) files(kind rules.Kind, paths []string, doubtful bool) {
	for _, path := range paths {
		call, err := c.tools.Touch(kind, path)
		c.add(call, err, doubtful)
	}
}

// add joins the parts that have one subject, such as two hunks of a file.
func (c *classifier) add(call tool.Call, err error, doubtful bool) {
	if err != nil {
		c.err = cmp.Or(c.err, err)
		return
	}
	i := slices.IndexFunc(c.parts, func(p part) bool { return subject(p.Action) == subject(call.Action) })
	if i < 0 {
		c.parts = append(c.parts, part{call, doubtful})
		return
	}
	c.parts[i].Action.Diff += call.Action.Diff
	c.parts[i].doubtful = c.parts[i].doubtful && doubtful
}

// subject is an action without its diff.
func subject(a rules.Action) rules.Action {
	a.Diff = ""
	return a
}
