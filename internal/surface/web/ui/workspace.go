package ui

import (
	"cmp"
	"slices"

	"reeve/internal/work/workspace"
)

// UsualWorkspace is where new work goes, unless the person chooses another.
func (r *Request) UsualWorkspace(all []workspace.Workspace) string {
	last := r.Preference("workspace")
	if !slices.ContainsFunc(all, func(w workspace.Workspace) bool { return w.ID == last }) {
		if last = ""; len(all) > 0 {
			last = all[0].ID
		}
	}
	return cmp.Or(r.Query("workspace"), last)
}
