package pack

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"path"
	"slices"
	"strings"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

const pluginFile = ".claude-plugin/plugin.json"

// A plugin is the manifest of one of Claude Code's, or its entry in a marketplace.
type plugin struct {
	Name, Version, Description                  string
	Skills, Commands, Agents, Hooks, MCPServers several
	LSPServers, UserConfig, Dependencies        several
}

// several is one JSON value or a list of them, and gains those of each manifest that it is read from.
type several []json.RawMessage

func (s *several) UnmarshalJSON(data []byte) error {
	var list []json.RawMessage
	if json.Unmarshal(data, &list) != nil {
		list = []json.RawMessage{slices.Clone(data)}
	}
	*s = append(*s, list...)
	return nil
}

// parts returns the paths among the values, and the rest as they are.
func (r *reader) parts(values several) (paths, inline []string) {
	for _, value := range values {
		var given string
		switch err := json.Unmarshal(value, &given); {
		case err != nil:
			inline = append(inline, string(value))
		case !fs.ValidPath(path.Clean(given)):
			r.note("%s is outside the plugin, and is left out.", given)
		case !slices.Contains(paths, path.Clean(given)):
			paths = append(paths, path.Clean(given))
		}
	}
	return paths, inline
}

// readPlugin reads a pack that has no manifest of Reeve's. It needs none of Claude Code's either.
func (r *reader) readPlugin() error {
	var p plugin
	source, err := r.text(pluginFile)
	for _, manifest := range []string{string(r.Origin.Listing), source} {
		if err == nil && strings.TrimSpace(manifest) != "" {
			err = json.Unmarshal([]byte(manifest), &p)
		}
	}
	if err != nil {
		return hint.Invalidf("%s can't be read: %w", pluginFile, err)
	}
	fallback := path.Base(path.Join(strings.TrimSuffix(strings.TrimSuffix(r.Origin.Source, ".git"), ".zip"), r.Origin.Path))
	if r.Name, err = ParseName(nameFrom(cmp.Or(r.Origin.Entry, p.Name, fallback))); err != nil {
		return err
	}
	r.About.Version, r.About.Description = p.Version, p.Description
	pathsOf := func(values several, usual string) []string {
		paths, _ := r.parts(values)
		if len(paths) == 0 {
			return []string{usual}
		}
		return paths
	}
	if r.has("SKILL.md") {
		p.Skills = append(p.Skills, json.RawMessage(`"."`))
	}
	r.Places = map[string][]string{"skill": pathsOf(append(p.Skills, json.RawMessage(`"skills"`)), ""), "command": pathsOf(p.Commands, "commands")}
	for _, at := range pathsOf(p.Agents, "agents") {
		for _, name := range r.files.paths() {
			if (name == at || path.Dir(name) == at) && strings.EqualFold(path.Ext(name), ".md") && !strings.EqualFold(path.Base(name), "readme.md") {
				r.addAgent(name)
			}
		}
	}
	for i, unread := range []several{p.LSPServers, p.UserConfig, p.Dependencies} {
		if len(unread) > 0 {
			r.note("Its %s are not read.", []string{"language servers", "options (userConfig)", "dependencies on other plugins"}[i])
		}
	}
	return cmp.Or(r.readParts(p.Hooks, hooksFile, "hooks", r.addHooks), r.readParts(p.MCPServers, serversFile, "mcpServers", r.addServers))
}

// readParts reads the usual file, those that a manifest names, and what it holds itself under a key.
func (r *reader) readParts(values several, usual, key string, add func(name, source string) error) error {
	paths, inline := r.parts(append(several{json.RawMessage(`"` + usual + `"`)}, values...))
	for _, name := range paths {
		if name != usual && !r.has(name) {
			return hint.Invalidf("%s names %.100q, which is not there", pluginFile, name)
		}
		if err := r.readFile(name, add); err != nil {
			return err
		}
	}
	for _, source := range inline {
		var keys map[string]json.RawMessage
		if json.Unmarshal([]byte(source), &keys) != nil || keys[key] == nil {
			source = `{"` + key + `": ` + source + "}"
		}
		if err := add(pluginFile, source); err != nil {
			return err
		}
	}
	return nil
}

// addAgent reads one of Claude Code's subagents. It runs on the person's own model.
func (r *reader) addAgent(name string) {
	source, err := r.text(name)
	keys, body := config.LooseFrontMatter(source)
	a := config.Agent{
		Name:        nameFrom(cmp.Or(keys["name"], strings.TrimSuffix(path.Base(name), path.Ext(name)))),
		Description: text.Shorten(text.Line(keys["description"]), 1024), Instructions: body,
	}
	if keys["tools"] != "" || keys["disallowedtools"] != "" {
		if a.Tools = toolsOf(keys["tools"]); keys["tools"] == "" {
			a.Tools = config.Tools()
		}
		a.Tools = slices.DeleteFunc(a.Tools, func(tool string) bool { return slices.Contains(toolsOf(keys["disallowedtools"]), tool) })
		// With none named, it would have them all.
		if len(a.Tools) == 0 {
			a.Tools = []string{"todo"}
		}
	}
	if keys["permissionmode"] == "plan" {
		a.Permissions.Mode = "plan"
	}
	if err == nil {
		a, err = config.CheckAgent(a)
	}
	if err != nil {
		r.note("The agent in %s is left out: %v.", name, err)
	} else if !slices.ContainsFunc(r.Agents, func(had config.Agent) bool { return had.Name == a.Name }) {
		r.Agents = append(r.Agents, a)
	}
}

// toolsOf returns Reeve's tools for those of a list of Claude Code's.
func toolsOf(list string) []string {
	var wanted []string
	for _, name := range config.LooseList(strings.ToLower(list)) {
		wanted = append(wanted, cmp.Or(map[string]string{
			"ls": "glob", "multiedit": "edit", "todowrite": "todo", "bashoutput": "job", "killshell": "job",
			"webfetch": "web_fetch", "websearch": "web_search", "agent": "subagent", "task": "subagent", "askuserquestion": "ask_user",
		}[name], name))
	}
	return slices.DeleteFunc(config.Tools(), func(tool string) bool { return !slices.Contains(wanted, tool) })
}
