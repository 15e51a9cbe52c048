// Package profile knows how each maker's ACP agent is installed and started, what it
// needs in order to run, and when it asks. All of that is data, to which a user can add.
package profile

import (
	"embed"
	"slices"
	"strconv"
	"strings"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

//go:embed builtin/*.yaml
var files embed.FS

// A Profile says how to run one maker's agent.
type Profile = config.Profile

// Modes say when an agent asks before it acts.
type Modes = config.ProfileModes

// A Set is the built-in profiles and the user's. Its zero value has only the first.
type Set struct {
	users []Profile
	// started names the profile by which the agent at hand was started.
	started string
}

// NewSet returns the built-in profiles under the user's.
func NewSet(users []Profile) Set { return Set{users: users} }

// Names lists the profiles, in order.
func (s Set) Names() (names []string) {
	entries, _ := files.ReadDir("builtin") // It is in the program.
	for _, entry := range entries {
		names = append(names, strings.TrimSuffix(entry.Name(), ".yaml"))
	}
	for _, p := range s.users {
		names = append(names, p.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// All returns every profile, by name.
func (s Set) All() (all []Profile) {
	for _, name := range s.Names() {
		p, _ := s.Find(name)
		all = append(all, p)
	}
	return all
}

// Find returns a profile by its name: the user's keys over the built-in ones.
func (s Set) Find(name string) (p Profile, found bool) {
	if data, err := files.ReadFile("builtin/" + name + ".yaml"); err == nil {
		p, err = config.ParseProfile(name, data)
		found = err == nil // A test reads each.
	}
	for _, own := range s.users {
		if own.Name == name {
			p, found = own.Over(p), true
		}
	}
	return p, found
}

// Of returns the profile that an agent names, or that of the program which an ACP
// agent's command plainly starts. With neither, it is the zero Profile.
func (s Set) Of(a config.Agent) (Profile, error) {
	if a.Profile == "" && a.Driver == config.ACPDriver {
		started := plainlyStarted(a.Command)
		for _, p := range s.All() {
			if started.is(p) {
				return p, nil
			}
		}
	}
	if a.Profile == "" {
		return Profile{}, nil
	}
	p, found := s.Find(a.Profile)
	switch near := text.Nearest(a.Profile, s.Names()); {
	case !found && near != "":
		return p, hint.With(hint.Invalidf("the agent %s names an unknown profile, %q", a.Name, a.Profile), "Did you mean %q?", near)
	case !found:
		return p, hint.With(hint.Invalidf("the agent %s names an unknown profile, %q", a.Name, a.Profile), "The profiles are %s.", strings.Join(s.Names(), ", "))
	case p.Command == "" && a.Command == "":
		return p, hint.With(hint.Invalidf("neither the agent %s nor its profile has a command", a.Name), "Add one to %s.", p.File)
	}
	return p, nil
}

// Starting returns the set for an agent that is started by the named profile.
func (s Set) Starting(name string) Set {
	s.started = name
	return s
}

// Match finds the profile of an agent by the name and version that it reports. Only
// the profile that has started an agent can vouch that it always asks.
func (s Set) Match(name, version string) (Profile, bool) {
	candidates := []string{s.started}
	for _, p := range s.users {
		candidates = append(candidates, p.Name)
	}
	for _, candidate := range append(candidates, s.Names()...) {
		p, _ := s.Find(candidate)
		if slices.ContainsFunc(p.Reports, func(r string) bool { return strings.EqualFold(r, strings.TrimSpace(name)) }) && covers(p, version) {
			p.Always = p.Always && candidate == s.started
			return p, true
		}
	}
	return Profile{}, false
}

func covers(p Profile, version string) bool {
	reported := numbers(version)
	return slices.Compare(reported, numbers(p.Since)) >= 0 && (p.Before == "" || slices.Compare(reported, numbers(p.Before)) < 0)
}

// numbers reads the three numbers of a version. What is missing or unreadable is 0.
func numbers(version string) []int {
	version = strings.TrimLeft(strings.TrimSpace(version), "vV")
	if i := strings.IndexAny(version, "-+ "); i >= 0 {
		version = version[:i]
	}
	parsed := make([]int, 3)
	for i, part := range strings.SplitN(version, ".", len(parsed)) {
		parsed[i], _ = strconv.Atoi(part)
	}
	return parsed
}
