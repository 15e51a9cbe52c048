package cell

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/agent/profile"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
)

// A Spec says which agent to run.
type Spec struct {
	Agent config.Agent
	// Profile is the one that starts and confines it, or the zero one.
	Profile profile.Profile
	// Profiles are those that Reeve knows, the agent's own among them.
	Profiles profile.Set
	// Data is Reeve's data folder, which holds installed agents and private homes.
	Data string
	// Shared names the variables that the settings give to every command.
	Shared []string
	// Getenv reads the person's environment and stored secrets. The agent gets
	// only the variables that are named for it.
	Getenv func(string) string
}

// NewSpec returns the spec of an agent under the person's settings.
func NewSpec(a config.Agent, settings config.Settings, data string, getenv func(string) string) (Spec, error) {
	all := profile.NewSet(settings.Profiles)
	p, err := all.Of(a)
	a.Command = cmp.Or(a.Command, p.Command)
	return Spec{Agent: a, Profile: p, Profiles: all.Starting(p.Name), Data: fspath.Real(data), Shared: settings.Sandbox.Env, Getenv: getenv}, err
}

// Path is the agent's PATH.
func (s Spec) Path() string { return profile.Path(s.Data, s.Profile, s.Getenv("PATH")) }

// Program returns the file that the agent's command runs. known is false if that
// can't be told without running it.
func (s Spec) Program() (file string, known bool) {
	word := profile.Program(s.Agent.Command)
	file = profile.Locate(word, s.Path(), s.Getenv("HOME"))
	// A script's one word may be the shell's own.
	isName := !strings.Contains(word, "/") && word != "" && s.Agent.Driver == config.ACPDriver
	return file, file != "" || isName || filepath.IsAbs(word)
}

// Installed returns an error if the program of the agent's profile is not there.
func (s Spec) Installed() error {
	word := profile.Program(s.Agent.Command)
	if file, known := s.Program(); !known || file != "" || s.Profile.Package == "" || word != profile.Program(s.Profile.Command) {
		return nil
	}
	return hint.With(fmt.Errorf("%s is not installed: %s is not on the PATH", s.Profile.Name, word), "Install it with: reeve agent install %s", s.Profile.Name)
}

// programs lists what must be readable for the command to start.
func (s Spec) programs() (paths []string) {
	path, home := s.Path(), s.Getenv("HOME")
	calls, _ := profile.Calls(s.Agent.Command)
	for _, words := range calls {
		paths = append(paths, profile.Locate(words[0], path, home))
		for _, word := range words[1:] {
			if _, value, ok := strings.Cut(word, "="); ok && !filepath.IsAbs(word) {
				word = value
			}
			if rest, ok := strings.CutPrefix(word, "~/"); ok {
				word = filepath.Join(home, rest)
			}
			if info, err := os.Stat(word); err == nil && info.Mode().IsRegular() {
				paths = append(paths, word)
			}
		}
	}
	return slices.DeleteFunc(append(paths, filepath.SplitList(path)...), func(path string) bool { return !filepath.IsAbs(path) })
}

// Notes tells the person what they might not expect of a run in the repository at root.
func (s Spec) Notes(root string) (notes []string) {
	given, withheld := s.keys()
	if unasked := slices.DeleteFunc(given, s.optsIn); len(unasked) > 0 {
		notes = append(notes, fmt.Sprintf("%s is not signed in, so it is given %s, which is billed by use.", s.Profile.Name, strings.Join(unasked, " and ")))
	}
	if len(withheld) > 0 {
		notes = append(notes, fmt.Sprintf("%s uses its own login, and is not given %s. To pass a key, name it under env in the agent or its profile.",
			s.Profile.Name, strings.Join(withheld, " or ")))
	}
	present := slices.DeleteFunc(slices.Clone(s.Profile.RepositorySettings), func(name string) bool { return !fspath.Exists(filepath.Join(root, name)) })
	if root != "" && len(present) > 0 {
		notes = append(notes, fmt.Sprintf("%s reads this repository's %s, which can have it act without asking. The sandbox still holds.",
			s.Profile.Name, strings.Join(present, " and ")))
	}
	return notes
}
