// Package profile knows how each maker's ACP agent is started, what it needs in
// order to run, and when it asks. All of that is data, to which a user can add.
package profile

import (
	"embed"
	"path"
	"slices"
	"strings"

	"reeve/internal/platform/config"
)

// A Profile says how to run one maker's agent.
type Profile = config.Profile

// Modes say when an agent asks before it acts.
type Modes = config.ProfileModes

// A Set is the built-in profiles and the user's. Its zero value has only the first.
type Set struct {
	users []Profile
}

// NewSet returns the built-in profiles under the user's.
func NewSet(users []Profile) Set { return Set{users} }

// Match finds the profile of an agent by the name and version that it reports.
func (s Set) Match(name, _ string) (Profile, bool) {
	for _, p := range s.All() {
		if slices.ContainsFunc(p.Reports, func(r string) bool { return strings.EqualFold(r, name) }) {
			return p, true
		}
	}
	return Profile{}, false
}

//go:embed builtin/*.yaml
var files embed.FS

// All returns every profile, the user's first.
func (s Set) All() []Profile {
	all := slices.Clone(s.users)
	entries, _ := files.ReadDir("builtin") // They are in the program, and a test reads each.
	for _, entry := range entries {
		data, _ := files.ReadFile(path.Join("builtin", entry.Name()))
		p, _ := config.ParseProfile(strings.TrimSuffix(entry.Name(), ".yaml"), data)
		all = append(all, p)
	}
	return all
}
