package hook

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
)

// describe returns a call as Claude Code would have made it. What the gate judges is taken
// from the action, so no other spelling of an argument can hide it from a hook.
func describe(event, name string, a rules.Action, arguments json.RawMessage) Occasion {
	var in Input
	if json.Unmarshal(arguments, &in) != nil || in == nil {
		in = Input{}
	}
	if a.Kind != rules.Mcp {
		agree(in)
	}
	lower := strings.ToLower(name)
	names := []string{name}
	switch {
	case a.Widen:
	case lower == "subagent":
		names = []string{"Agent", "Task"}
		in["subagent_type"] = in["agent"]
	case a.Kind == rules.Bash, a.Kind == rules.Input && a.Command != "":
		names[0], in["command"] = "Bash", a.Command
		if seconds, ok := in["timeout"].(float64); ok {
			in["timeout"] = seconds * 1000
		}
		rename(in, "background", "run_in_background")
	case a.Kind == rules.Read && (strings.HasSuffix(lower, "grep") || lower == "search"):
		names[0], in["path"] = "Grep", a.Path
	case a.Kind == rules.Read && strings.HasSuffix(lower, "glob"):
		names[0], in["path"] = "Glob", a.Path
	case a.Kind == rules.Read:
		names[0], in["file_path"] = "Read", a.Path
		delete(in, "path")
	case a.Kind == rules.Edit:
		names[0] = describeEdit(lower, a, in)
	case a.Kind == rules.Mcp:
		names[0] = "mcp__" + strings.Replace(a.Command, ".", "__", 1)
	case lower == "web_search":
		names[0] = "WebSearch"
	case a.Kind == rules.Net:
		names[0] = "WebFetch"
		fill(in, "url", cmp.Or(spelled(in, "url"), spelled(in, "uri"), spelled(in, "link"), "https://"+a.Host))
	case a.Kind == rules.Opaque:
		in["description"] = a.Command
	case lower == "todo":
		names[0] = "TodoWrite"
	case lower == "skill":
		names[0] = "Skill"
		rename(in, "name", "skill")
	}
	return Occasion{Event: event, Names: append(names, name), Action: a, Input: Input{"tool_name": names[0], "tool_input": in}}
}

// agree gives all spellings of an argument the value of the one that a tool takes, which is the first in order.
func agree(in Input) {
	taken := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(in)) {
		name := tool.PlainName(key)
		if taken[name] == nil {
			taken[name] = in[key]
		}
		in[key] = taken[name]
	}
}

// spelled returns the text of an argument in any spelling, or "".
func spelled(in Input, name string) string {
	for key, value := range in {
		if s, ok := value.(string); ok && tool.PlainName(key) == name {
			return s
		}
	}
	return ""
}

func describeEdit(name string, a rules.Action, in Input) string {
	in["file_path"] = a.Path
	delete(in, "path")
	var removed, added strings.Builder
	_, hunks, _ := strings.Cut(a.Diff, "\n@@")
	for line := range strings.Lines(hunks) {
		switch line[0] {
		case '-':
			removed.WriteString(line[1:])
		case '+':
			added.WriteString(line[1:])
		}
	}
	// An argument that the tool ignores must not stand in for what it writes.
	if hunks != "" && !strings.Contains(name, "write") {
		delete(in, "content")
	}
	if hunks != "" && !strings.Contains(name, "edit") {
		delete(in, "old_string")
		delete(in, "new_string")
	}
	if strings.Contains(name, "write") || strings.HasPrefix(hunks, " -0,0 ") {
		fill(in, "content", added.String())
		return "Write"
	}
	fill(in, "old_string", removed.String())
	fill(in, "new_string", added.String())
	return "Edit"
}

func fill(in Input, key, value string) {
	if _, ok := in[key].(string); !ok {
		in[key] = value
	}
}

func rename(in Input, from, to string) {
	if value, ok := in[from]; ok {
		in[to] = value
		delete(in, from)
	}
}

// restore turns the input that a hook has given a call back into the arguments of Reeve's tool.
func restore(a rules.Action, input json.RawMessage) json.RawMessage {
	var in Input
	if json.Unmarshal(input, &in) != nil || a.Kind != rules.Bash {
		return input
	}
	if ms, ok := in["timeout"].(float64); ok {
		in["timeout"] = ms / 1000
	}
	delete(in, "description")
	arguments, _ := json.Marshal(in) // It was JSON.
	return arguments
}

// response returns a result with the fields that hooks look for.
func response(a rules.Action, r tool.Result) Input {
	out := Input{"success": !r.IsError, "output": r.Text}
	switch a.Kind {
	case rules.Bash:
		out["stdout"], out["stderr"], out["interrupted"] = r.Text, "", false
	case rules.Read, rules.Edit:
		out["filePath"] = a.Path
	}
	return out
}

// replacement returns the text of an output that a hook has given a call.
func replacement(output json.RawMessage) string {
	var plain string
	var shaped struct{ Stdout, Stderr, Output *string }
	if json.Unmarshal(output, &plain) == nil {
		return plain
	}
	if json.Unmarshal(output, &shaped) != nil || shaped.Stdout == nil && shaped.Output == nil {
		return string(output)
	}
	return strings.TrimSpace(*cmp.Or(shaped.Stdout, shaped.Output) + "\n" + *cmp.Or(shaped.Stderr, new("")))
}
