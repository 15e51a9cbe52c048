package pack

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"reeve/internal/platform/config"
	"reeve/internal/work/automation"
	"reeve/internal/work/workflow"
)

// A Need is something of the person's that a pack uses.
type Need struct {
	Kind string `json:"kind" doc:"tool, secret or host"`
	Name string `json:"name"`
	// Direct marks a host that Reeve itself calls for the pack, and so needs no allow rule.
	Direct bool `json:"direct,omitempty"`
	// Missing says what to do, if it is not there.
	Missing string `json:"missing,omitempty"`
}

// Flows returns the pack's workflows.
func (r Record) Flows() []workflow.Definition {
	return workflow.FromFiles(filesOf("workflows", r.Workflows))
}

// AutomationFiles returns those of the pack's automations.
func (r Record) AutomationFiles() []config.DefinitionFile {
	return filesOf("automations", r.Automations)
}

func filesOf(folder string, texts map[string]string) (files []config.DefinitionFile) {
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		files = append(files, config.DefinitionFile{Name: name, File: folder + "/" + name + ".yaml", Scope: config.PackScope, Source: texts[name]})
	}
	return files
}

// Needs lists those that the pack states, and those that can be seen from what it runs.
func (r Record) Needs() (needs []Need) {
	add := func(kind string, direct bool, names ...string) {
		for _, name := range names {
			if name != "" && !config.IsPackVariable(name) && !slices.ContainsFunc(needs, func(n Need) bool { return n.Kind == kind && n.Name == name }) {
				needs = append(needs, Need{Kind: kind, Name: name, Direct: direct})
			}
		}
	}
	add("tool", false, r.About.Wants.Tools...)
	add("secret", false, r.About.Wants.Secrets...)
	add("host", false, r.About.Wants.Hosts...)
	for _, h := range r.Hooks {
		add("tool", false, Programs(h.Command)...)
		add("secret", false, h.Variables...)
		add("host", true, hostOf(h.URL))
	}
	for _, s := range r.Servers {
		add("tool", false, Programs(s.Command)...)
		add("secret", false, s.Takes...)
		add("host", true, hostOf(s.URL))
	}
	for _, a := range r.Agents {
		add("tool", false, Programs(a.Command)...)
		add("secret", false, a.Env...)
		add("host", true, a.Hosts...)
	}
	for _, d := range r.Flows() {
		for _, step := range d.Steps {
			add("tool", false, Programs(strings.Join(append(step.Commands(), step.Verify...), "\n"))...)
		}
	}
	for _, a := range (automation.Shelf{Files: r.AutomationFiles()}).Read(nil) {
		add("tool", false, Programs(a.Do.Script)...)
		add("secret", false, a.On.Webhook)
	}
	slices.SortStableFunc(needs, func(a, b Need) int { return strings.Compare(b.Kind, a.Kind) })
	return needs
}

func hostOf(address string) string {
	if u, err := url.Parse(address); err == nil {
		return u.Host
	}
	return ""
}

// Programs returns those that a command looks for on the PATH.
func Programs(command string) (names []string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return nil
	}
	own := strings.Fields(". : [ cd command echo eval exec exit export false printf read return set shift source test trap true type unset wait")
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			if name := call.Args[0].Lit(); !strings.Contains(name, "/") && !slices.Contains(own, name) {
				names = append(names, name)
			}
		}
	}
	return names
}
