package config

import (
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
)

// operator is who a tenant is told has bounded it.
const operator = "the server's operator"

// maxSettingsFiles bounds those that a tenant's repository has.
const maxSettingsFiles = 5000

// Under returns a tenant's settings within the server's, and says where they ask for more.
// The server's must have only the executors that it lends.
func (s Settings) Under(server Settings) (_ Settings, refused []error) {
	s.Restrictions.Modes = maps.Clone(s.Restrictions.Modes)
	for _, mode := range Modes() {
		if mode == "full" || LooserMode(mode, server.Permissions.Mode) {
			s.Restrictions.Modes[mode] = operator
		}
	}
	refuse := func(what string, args ...any) {
		refused = append(refused, hint.With(hint.Forbidden.Refusef("a tenant can't "+what, args...), "Take it out: only %s can allow more.", operator))
	}
	if mode := s.Permissions.Mode; s.Restrictions.Modes[mode] == operator {
		if s.Permissions.Mode = Merge().Permissions.Mode; mode != s.Permissions.Mode {
			refuse("have %s mode", mode)
		}
		if LooserMode(s.Permissions.Mode, server.Permissions.Mode) {
			s.Permissions.Mode = server.Permissions.Mode
		}
	}
	for _, key := range []string{
		lower("budgets.turn", &s.Budgets.Turn, server.Budgets.Turn), lower("budgets.session", &s.Budgets.Session, server.Budgets.Session),
		lower("budgets.workspace", &s.Budgets.Workspace, server.Budgets.Workspace), lower("budgets.day", &s.Budgets.Day, server.Budgets.Day),
		lower("caps.max_turns", &s.Caps.MaxTurns, server.Caps.MaxTurns), lower("caps.max_cost", &s.Caps.MaxCost, server.Caps.MaxCost),
		lower("caps.timeout", &s.Caps.Timeout, server.Caps.Timeout),
	} {
		if key != "" {
			refuse("raise %s", key)
		}
	}
	if own := s.Sandbox; own.Level != "" || own.MaxProcesses != 0 || own.MaxMemoryMB != 0 {
		refuse("choose the sandbox's level or limits")
	}
	if fmt.Sprint(s.Server) != fmt.Sprint(Merge().Server) {
		refuse("change the server section")
	}
	if len(s.Executors) > 0 {
		refuse("define or change an executor")
	}
	if _, lent := server.Executors[server.Executor]; lent && s.Executor == "" {
		s.Executor = server.Executor
	}
	// The choice stays, so that work which was meant for an executor fails, and does not run here.
	if _, lent := server.Executors[s.Executor]; !lent && s.Executor != "" && s.Executor != LocalExecutor {
		refuse("choose the executor %s, which is not lent to it", s.Executor)
	}
	s.Executors = server.Executors
	server.Sandbox.Env, server.Sandbox.Registries = s.Sandbox.Env, s.Sandbox.Registries && server.Sandbox.Registries
	s.Sandbox, s.Server, s.Server.OIDC = server.Sandbox, server.Server, OIDC{}
	s.Rules = slices.Concat(slices.DeleteFunc(slices.Clone(server.Rules), func(r Rule) bool { return r.Decision == "allow" || r.Scope == Managed }), s.Rules)
	for _, name := range slices.Sorted(maps.Keys(s.MCPServers)) {
		if s.MCPServers[name].Unconfined {
			refuse("run the MCP server %s outside the sandbox", name)
		}
	}
	s.Hooks = slices.Clone(s.Hooks)
	for i, h := range s.Hooks {
		if h.Outside {
			refuse("run a hook outside the sandbox")
			s.Hooks[i].Outside = false
		}
	}
	return s, refused
}

// lower holds a bound to another, where zero is none. It describes one that was set higher.
func lower[T ~int | ~int64 | ~float64](key string, own *T, most T) (raised string) {
	if !looserCap(*own, most) {
		return ""
	}
	if *own != 0 {
		raised = fmt.Sprintf("%s above %v", key, most)
	}
	*own = most
	return raised
}

// CheckLinks refuses a repository whose settings or skills lead out of it by a link,
// which would have Reeve read a file of the server's for whoever wrote them.
func CheckLinks(root string) error {
	room := maxSettingsFiles
	var walk func(top string) error
	walk = func(top string) error {
		return filepath.WalkDir(top, func(path string, entry fs.DirEntry, _ error) error {
			switch room--; {
			case room < 0:
				return hint.Invalidf("this repository's settings and skills are more than %d files, or link to themselves", maxSettingsFiles)
			case entry == nil || entry.Type() != fs.ModeSymlink:
				return nil
			case !fspath.Within(fspath.Real(path), root):
				return hint.With(hint.Forbidden.Refusef("%s is a link that leads out of its repository", path), "Replace it with a file.")
			}
			return walk(fspath.Real(path))
		})
	}
	for _, name := range []string{".reeve", ".claude", ".agents", ".mcp.json"} {
		if err := walk(filepath.Join(root, name)); err != nil {
			return err
		}
	}
	return nil
}
