package config

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
)

// PackScope is the layer beneath the user's.
const PackScope Scope = "pack"

// A Pack is what an installed pack adds to the settings, as it was shown to the person
// who installed it. Its JSON is a stored format.
type Pack struct {
	Name string `json:"name"`
	// Digest stands for its files, and names their folder.
	Digest  string      `json:"digest"`
	Agents  []Agent     `json:"agents,omitempty"`
	Hooks   []Hook      `json:"hooks,omitempty"`
	Servers []MCPServer `json:"mcp_servers,omitempty"`
	// Workflows and Automations have the text of each, by name.
	Workflows   map[string]string `json:"workflows,omitempty"`
	Automations map[string]string `json:"automations,omitempty"`
	// Places has the paths of its skills, commands and prompts, by those words.
	Places map[string][]string `json:"places,omitempty"`
}

// Packs returns the folder that has NAME.json for each pack, beside a folder NAME.
func (h Home) Packs() string { return filepath.Join(fspath.Real(h.Data), "packs") }

// Dir returns the folder of the pack's files, which never change.
func (p Pack) Dir(h Home) string { return filepath.Join(h.Packs(), p.Name, p.Digest) }

// DataDir returns the folder that its hooks may write, and that outlives its versions.
func (p Pack) DataDir(h Home) string { return filepath.Join(h.Packs(), p.Name, "data") }

// PackRecords returns the paths of the installed packs' records, in order.
func PackRecords(h Home) []string {
	paths, _ := filepath.Glob(filepath.Join(fspath.EscapeGlob(h.Packs()), "*.json")) // The pattern is sound.
	return paths
}

// ReadPackRecord fills dst from a pack's record.
func ReadPackRecord(path string, dst any) error {
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, dst)
	}
	if name := strings.TrimSuffix(filepath.Base(path), ".json"); err != nil {
		return hint.With(hint.Invalidf("the record of the pack %s can't be read: %w", name, err), "Run `reeve pack remove %s`, and install it again.", name)
	}
	return nil
}

// ReadAgents reads a folder of agents in Reeve's own format, which messages call shownDir.
func ReadAgents(scope Scope, dir, shownDir string) ([]Definition, error) {
	l, err := readAgents(scope, dir, shownDir)
	return l.agents, err
}

// IsPackVariable reports a variable that Reeve fills in for a pack.
func IsPackVariable(name string) bool {
	return slices.Contains([]string{"CLAUDE_PLUGIN_ROOT", "REEVE_PACK_ROOT", "CLAUDE_PLUGIN_DATA", "REEVE_PACK_DATA"}, name)
}

func packsSource(home Home) source {
	return source{
		name:  home.Packs(),
		files: func() []string { return append(PackRecords(home), home.Packs()) },
		read: func() (Layer, error) {
			l := Layer{Scope: PackScope}
			for _, path := range PackRecords(home) {
				var p Pack
				if err := ReadPackRecord(path, &p); err != nil {
					return l, err
				}
				l.addPack(p, home)
			}
			return l, nil
		},
	}
}

func (l *Layer) addPack(p Pack, home Home) {
	dir, data := p.Dir(home), p.DataDir(home)
	placed := strings.NewReplacer("${CLAUDE_PLUGIN_ROOT}", dir, "${REEVE_PACK_ROOT}", dir, "${CLAUDE_PLUGIN_DATA}", data, "${REEVE_PACK_DATA}", data).Replace
	for _, a := range p.Agents {
		a.Command, a.Instructions = placed(a.Command), placed(a.Instructions)
		l.agents = append(l.agents, Definition{Agent: a, Scope: PackScope, File: "pack " + p.Name})
	}
	for name, source := range p.Workflows {
		l.workflows = append(l.workflows, DefinitionFile{Name: name, File: "pack " + p.Name + "/" + name + ".yaml", Scope: PackScope, Source: placed(source)})
	}
	for name, source := range p.Automations {
		l.automations = append(l.automations, DefinitionFile{Name: name, File: "pack " + p.Name + "/" + name + ".yaml", Scope: PackScope, Source: placed(source)})
	}
	for i, s := range p.Servers {
		p.Servers[i] = s.rewritten(func(_, text string) string { return placed(text) })
		p.Servers[i].Takes = slices.DeleteFunc(s.Takes, IsPackVariable)
	}
	l.hooks, l.packs = append(l.hooks, p.Hooks...), append(l.packs, p)
}
