package op

import (
	"cmp"
	"io/fs"
	"path/filepath"
	"slices"

	"reeve/internal/agent/cell"
	"reeve/internal/agent/external"
	"reeve/internal/agent/session"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
)

// The most that a folder which is no repository may hold, if it is to be copied only
// to see what an agent changes in it. It could be the whole of a home.
const (
	maxWatchedFiles = 2000
	maxWatchedBytes = 32 << 20
)

// hireExternal lists nothing as unpriced: only a turn shows whether an ACP agent
// reports its cost.
func (l *launch) hireExternal(spec cell.Spec) hire {
	var unpriced []string
	if spec.Profile.Name != "" && !spec.Profile.ReportsCost {
		unpriced = []string{"the agent " + spec.Profile.Name}
	}
	return hire{model: l.model(), unpriced: unpriced, driver: func(o outfitter, _ *kit) session.Driver {
		run, g := o.run, o.gate
		if spec.Profile.Name == "" && (run.Caps.MaxCost > 0 || l.ws.settings.Budgets != config.Budgets{}) && run.Caps.MaxCalls == 0 && run.Caps.TimeoutMS == 0 {
			run.Notes = append(run.Notes, "A cap on cost holds only if this agent reports its cost in US dollars. To be safe, add --timeout.")
		}
		spec, shared := spec, o.sharedMCP()
		spec.Agent.Hosts = slices.Concat(spec.Agent.Hosts, o.allowedHostsOf(shared))
		d := &external.Driver{
			Spec: spec, Pool: &l.kept, Model: run.Model, Mode: cmp.Or(l.AgentMode, l.pin.AgentMode), Caps: run.Caps,
			Unconfined: !g.Policy.Confined && g.Policy.Mode != rules.FullMode, Checked: run.Proves(),
			MCP: l.desk.Among(shared, spec.Profile.MCPOverHTTP), Own: l.desk.Has,
		}
		if plan := run.Checkout; plan.Private || d.Checked || fspath.Exists(filepath.Join(plan.Root, ".git")) || isSmall(plan.Root) {
			d.Files = o.files
		}
		return d
	}}
}

func isSmall(dir string) bool {
	var files, size int64
	err := filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, err := entry.Info(); err == nil {
			size += info.Size()
		}
		if files++; files > maxWatchedFiles || size > maxWatchedBytes {
			return fs.ErrInvalid
		}
		return nil
	})
	return err == nil
}
