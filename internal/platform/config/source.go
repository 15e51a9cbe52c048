package config

import (
	"os"
	"path/filepath"
	"runtime"
)

// A source is the files that make one layer.
type source struct {
	// name tells it from every other. root is its repository's, if it has one.
	name, root string
	// files lists the paths at which a change may change the layer.
	files func() []string
	read  func() (Layer, error)
}

// sources lists where the settings for a repository come from, in order.
func sources(home Home, root string, getenv func(string) string) []source {
	all := []source{managedSource(managedFile(), true)}
	// The variable names one more file, and never another: a user can set it.
	if file := getenv("REEVE_MANAGED_CONFIG"); file != "" {
		all = append(all, managedSource(file, false))
	}
	all = append(all, packsSource(home), settingsSource(User, "", home.Config, home.Config), agentsSource(User, "", home.Config, home.Config), profilesSource(home.Config),
		workflowsSource(User, "", home.Config, home.Config), automationsSource(User, "", home.Config, home.Config))
	claude := ClaudeHome(getenv)
	if claude != "" {
		all = append(all, claudeHooksSource(User, "", claude, claude))
	}
	// An agent can write in a task's checkout, so nothing there is a setting.
	if root == "" || home.holdsCheckout(root) {
		return all
	}
	if dir := filepath.Join(root, ".reeve"); !sameFolder(dir, home.Config) {
		all = append(all, settingsSource(Repository, root, dir, ".reeve"), agentsSource(Repository, root, dir, ".reeve"),
			workflowsSource(Repository, root, dir, ".reeve"), automationsSource(Repository, root, dir, ".reeve"))
	}
	if dir := filepath.Join(root, ".claude"); !sameFolder(dir, claude) {
		all = append(all, claudeHooksSource(Repository, root, dir, ".claude"))
	}
	return append(all, claudeSource(root), mcpSource(root), skillsSource(root, home.Config, claude, filepath.Join(getenv("HOME"), ".agents")))
}

func readAll(all []source) (layers []Layer, _ error) {
	for _, s := range all {
		layer, err := s.over(layers)
		if err != nil {
			return nil, err
		}
		layers = append(layers, layer)
	}
	return layers, nil
}

// over reads the source, and checks it against the layers beneath it.
func (s source) over(beneath []Layer) (Layer, error) {
	l, err := s.read()
	if err != nil {
		return Layer{}, err
	}
	return l, l.narrows(beneath)
}

func managedFile() string {
	if runtime.GOOS == "darwin" {
		return "/Library/Application Support/Reeve/managed.yaml"
	}
	return "/etc/reeve/managed.yaml"
}

func managedSource(file string, optional bool) source {
	return source{
		name: file, files: func() []string { return []string{file} },
		read: func() (Layer, error) {
			layer := Layer{Scope: Managed, File: file}
			if optional && !exists(file) {
				return layer, nil
			}
			return layer.read(file)
		},
	}
}

func settingsSource(scope Scope, root, dir, shownDir string) source {
	return source{
		name: dir, root: root,
		files: func() []string { return []string{filepath.Join(dir, "config.yaml"), filepath.Join(dir, "config.yml")} },
		read:  func() (Layer, error) { return readLayer(scope, dir, shownDir) },
	}
}

func agentsSource(scope Scope, root, dir, shownDir string) source {
	dir, shownDir = filepath.Join(dir, "agents"), filepath.Join(shownDir, "agents")
	return source{
		name: dir, root: root,
		files: func() []string {
			paths, _ := definitionFiles(dir, ".md") // Reading reports it.
			return append(paths, dir)
		},
		read: func() (Layer, error) { return readAgents(scope, dir, shownDir) },
	}
}

func claudeSource(root string) source {
	dir := filepath.Join(root, ".claude")
	return source{
		name: dir, root: root,
		files: func() []string {
			return []string{filepath.Join(dir, "settings.json"), filepath.Join(dir, "settings.local.json")}
		},
		read: func() (Layer, error) {
			imported, err := claudeRules(root)
			return Layer{Scope: Repository, imported: imported}, err
		},
	}
}

func (h Home) holdsCheckout(dir string) bool {
	for parent := filepath.Dir(dir); parent != dir; dir, parent = parent, filepath.Dir(parent) {
		if filepath.Base(parent) == "checkouts" && sameFolder(filepath.Dir(parent), h.Data) {
			return true
		}
	}
	return false
}

func sameFolder(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}
