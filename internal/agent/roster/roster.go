// Package roster knows every agent by name: the built-in ones, the user's, a
// trusted repository's, and those saved through the API, each hiding its
// namesakes before it. No version of a saved agent is ever changed or removed.
package roster

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/profile"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

// A Source says whose an agent is.
type Source string

// The sources, in the order that they hide each other.
const (
	Builtin    Source = "builtin"
	User              = Source(config.User)
	Repository        = Source(config.Repository)
	Saved      Source = "saved"
	// Given is an agent that was spelled out for one session.
	Given Source = "given"
)

// An Agent is all that a session needs in order to pin one. Its JSON is a stored
// format.
type Agent struct {
	config.Agent
	Version string `json:"version" doc:"a digest of the definition, which changes when that does"`
	Source  Source `json:"source" doc:"builtin, user, repository or saved"`
	File    string `json:"file,omitempty" doc:"the file that defines it"`
	// Rules may hold more than Permissions does, and are the ones to enforce.
	Rules []config.Rule `json:"rules,omitempty" doc:"the rules that it brings, and where each is from"`

	Revision int64     `json:"revision,omitempty" doc:"counts the changes to a saved agent"`
	Archived bool      `json:"archived,omitempty" doc:"whether it is kept from new sessions"`
	Saved    time.Time `json:"saved,omitzero" doc:"when this revision was saved"`
}

func defined(d config.Definition, source Source) Agent {
	return Agent{Agent: d.Agent, Version: d.Agent.Digest()[:12], Source: source, File: d.File, Rules: d.Rules()}
}

// unsaved returns the built-in agent, one for each profile that is wanted, and those
// of files, each name once.
func unsaved(settings config.Settings, wanted func(name string) bool) []Agent {
	builtin := config.Agent{Name: config.BuiltinAgent, Description: "Reeve's own agent", Driver: config.BuiltinAgent}
	all := []Agent{defined(config.Definition{Agent: builtin}, Builtin)}
	profiles := profile.NewSet(settings.Profiles)
	for _, name := range profiles.Names() {
		if !wanted(name) {
			continue
		}
		if p, _ := profiles.Find(name); p.Command != "" {
			all = append(all, ofProfile(p))
		}
	}
	for _, d := range settings.Agents {
		all = append(slices.DeleteFunc(all, named(d.Agent.Name)), defined(d, Source(d.Scope)))
	}
	return all
}

func ofProfile(p profile.Profile) Agent {
	a := config.Agent{Name: p.Name, Description: p.Description, Driver: config.ACPDriver, Profile: p.Name}
	if p.File != "" {
		return defined(config.Definition{Agent: a, File: p.File}, User)
	}
	return defined(config.Definition{Agent: a}, Builtin)
}

func named(name string) func(Agent) bool { return func(a Agent) bool { return a.Name == name } }

// Resolve returns the agent that a new session gets for a name: the built-in one
// for "". An archived one is refused.
func Resolve(r store.Reader, settings config.Settings, name string) (Agent, error) {
	if name == "" {
		name = config.BuiltinAgent
	}
	if driver, command, ok := Spelled(name); ok {
		if command == "" {
			return Agent{}, hint.With(hint.Invalidf("%s: has no command", driver), "Write it after the colon, as in %s:./my-agent", driver)
		}
		return defined(config.Definition{Agent: config.Agent{Name: driver + ":" + command, Driver: driver, Command: command}}, Given), nil
	}
	a, err := Find(r, settings, name)
	if a.Archived {
		return Agent{}, hint.With(hint.Conflict.Refusef("the agent %s is archived", a.Name), "Bring it back with: reeve agent unarchive %s", a.Name)
	}
	if err == nil && a.Profile != "" {
		_, err = profile.NewSet(settings.Profiles).Of(a.Agent)
	}
	return a, err
}

// Spelled reads an agent that is given whole, as acp:COMMAND or script:COMMAND.
func Spelled(name string) (driver, command string, ok bool) {
	driver, command, ok = strings.Cut(name, ":")
	driver = strings.ToLower(strings.TrimSpace(driver))
	return driver, strings.TrimSpace(command), ok && (driver == config.ACPDriver || driver == config.ScriptDriver)
}

// Find returns the agent that a name stands for. An archived one hides no other.
func Find(r store.Reader, settings config.Settings, typed string) (Agent, error) {
	name, err := config.ParseAgentName(typed)
	if err != nil {
		return Agent{}, err
	}
	a, err := latest(r, name)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return Agent{}, err
	}
	others := unsaved(settings, func(other string) bool { return other == name })
	if i := slices.IndexFunc(others, named(name)); i >= 0 && (err != nil || a.Archived) {
		a = others[i]
	} else if err != nil {
		return Agent{}, unknown(r, settings, name)
	}
	return guarded(a, settings), nil
}

// guarded adds the deny and ask rules of an untrusted namesake. Otherwise an edit
// to a repository's agent, which ends the trust, would lift them.
func guarded(a Agent, settings config.Settings) Agent {
	for _, d := range settings.UntrustedAgents {
		if d.Agent.Name == a.Name && a.Source != Saved {
			a.Rules = append(a.Rules, slices.DeleteFunc(d.Rules(), func(r config.Rule) bool { return r.Decision == "allow" })...)
		}
	}
	return a
}

func unknown(r store.Reader, settings config.Settings, name string) error {
	for _, d := range settings.UntrustedAgents {
		if d.Agent.Name == name {
			return hint.With(hint.Untrusted.Refusef("the agent %s is this repository's, and you have not trusted it as it is", name),
				"Read %s, and then run: reeve trust", d.File)
		}
	}
	all, err := List(r, settings, false, "", maxSuggested)
	if err != nil {
		return err
	}
	var names []string
	for _, a := range all {
		names = append(names, a.Name)
	}
	err = hint.NotFound.Refusef("unknown agent %q", name)
	if near := text.Nearest(name, names); near != "" {
		return hint.With(err, "Did you mean %q?", near)
	}
	return hint.With(err, "The agents are %s.", text.Shorten(strings.Join(names, ", "), 200))
}

// maxSuggested bounds the agents among which a misspelt name is looked for.
const maxSuggested = 200

// List returns up to limit agents whose names come after one, in order: those
// that can start a session, or else the archived ones.
func List(r store.Reader, settings config.Settings, archived bool, after string, limit int) ([]Agent, error) {
	all, err := store.All(r, scan, selectAgents+` AND name > $2 AND archived = $3 AND `+isLatest+` ORDER BY name LIMIT $4`, after, archived, limit)
	if err != nil {
		return nil, fmt.Errorf("list the agents: %w", err)
	}
	// One that is hidden by a saved agent beyond this page is beyond it too.
	for _, a := range unsaved(settings, func(name string) bool { return name > after }) {
		if !archived && a.Name > after && !slices.ContainsFunc(all, named(a.Name)) {
			all = append(all, guarded(a, settings))
		}
	}
	slices.SortFunc(all, func(a, b Agent) int { return strings.Compare(a.Name, b.Name) })
	return all[:min(len(all), limit)], nil
}
