package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/hint"
)

// A Scope says whose settings a layer holds.
type Scope string

// The scopes, in the order that they are applied.
const (
	Managed    Scope = "managed"
	User       Scope = "user"
	Repository Scope = "repository"
)

// A Layer is what one file says, and on which lines.
type Layer struct {
	Scope    Scope
	File     string // as it is named in messages
	Settings Settings
	lines    map[address]int
	// imported are rules that were written for another program.
	imported    []Rule
	hooks       []Hook
	skills      []string
	agents      []Definition
	profiles    []Profile
	packs       []Pack
	workflows   []DefinitionFile
	automations []DefinitionFile
	// verbatim is set if its values are another package's to check.
	verbatim bool
}

// Line returns the line that sets a key, or 0 if the layer leaves it unset.
// A list's items are counted from 0: Line("verify", "0").
func (l Layer) Line(keys ...string) int {
	var at address
	for _, key := range keys {
		at = at.child(key)
	}
	return l.lines[at]
}

// Load returns the defaults, overridden in turn by the managed files, the user's,
// that of the repository at repoRoot ("" for none), and the environment. The
// repository's Offer counts only if trusts says so.
func Load(home Home, repoRoot string, getenv func(string) string, trusts func(Offer) bool) (Settings, error) {
	layers, err := readAll(sources(home, repoRoot, getenv))
	if err != nil {
		return Settings{}, err
	}
	return combine(layers, getenv, trusts)
}

// combine merges the layers as far as they are trusted, and changes none of them.
func combine(layers []Layer, getenv func(string) string, trusts func(Offer) bool) (Settings, error) {
	offer := offerOf(layers)
	offer.Trusted = trusts(offer)
	var counted []Layer
	var untrusted []Definition
	for _, l := range layers {
		if l.Scope == Repository && !offer.Trusted {
			untrusted, l = append(untrusted, l.agents...), l.distrusted()
		}
		counted = append(counted, l)
	}
	s := Merge(counted...)
	s.Offer, s.UntrustedAgents = offer, slices.Clip(untrusted)
	return withEnvironment(s, getenv)
}

// Merge lays each layer over the defaults, in order. Sections merge key by key,
// and a list replaces the list beneath it; but rules and protected paths add up,
// and no layer turns red_green off.
func Merge(layers ...Layer) Settings {
	merged := Settings{
		Permissions:   Permissions{Mode: "sandboxed"},
		Sandbox:       Sandbox{Registries: true},
		Restrictions:  restrictions(layers),
		Attempts:      3,
		VerifyTimeout: 10 * time.Minute,
		Worktree:      Worktree{SetupTimeout: 10 * time.Minute},
		Server:        Server{MaxTurnsAtOnce: 512, MaxQueued: 100, StallTimeout: 30 * time.Minute, DrainTimeout: 30 * time.Second, RateLimit: 2000},
		Board:         Board{Strategy: "merge", LandRounds: 3, Parallel: 4, MaxCost: 50, Timeout: 12 * time.Hour},
		Retention:     Retention{Trash: 30 * day},
		Memory:        usualMemory(),
		Goal:          usualGoal(),
	}
	for _, l := range layers {
		protect, redGreen := slices.Concat(merged.Protect, l.Settings.Protect), merged.RedGreen || l.Settings.RedGreen
		merged = merged.WithMCP(l.mcpServers()...)
		merged.MCPProblem += l.Settings.MCPProblem
		if len(l.lines) > 0 {
			l.overlay(reflect.ValueOf(&merged).Elem(), reflect.ValueOf(l.Settings), "")
		}
		merged.Protect, merged.RedGreen = protect, redGreen
		merged.Rules = slices.Clip(append(merged.Rules, l.rules()...))
		merged.HookTable, merged.Hooks = nil, withHooks(merged.Hooks, l.hooks)
		merged.Agents = slices.Clip(append(merged.Agents, l.agents...))
		merged.Workflows = slices.Clip(append(merged.Workflows, l.workflows...))
		merged.Automations = slices.Clip(append(merged.Automations, l.automations...))
		merged.Profiles = slices.Clip(append(merged.Profiles, l.profiles...))
		merged.Packs = slices.Clip(append(merged.Packs, l.packs...))
	}
	for _, p := range merged.Packs {
		merged = merged.WithMCP(p.Servers...)
	}
	return merged
}

func (l Layer) overlay(dst, src reflect.Value, at address) {
	if at != "" && l.lines[at] == 0 || at == address("").child(mcpKey) {
		return
	}
	switch src.Kind() {
	case reflect.Struct:
		for _, f := range fields(src.Type()) {
			l.overlay(dst.FieldByIndex(f.index), src.FieldByIndex(f.index), at.child(f.key))
		}
	case reflect.Map:
		if dst.IsNil() {
			dst.Set(reflect.MakeMap(dst.Type()))
		}
		for name, value := range src.Seq2() {
			entry := reflect.New(value.Type()).Elem()
			if beneath := dst.MapIndex(name); beneath.IsValid() {
				entry.Set(beneath)
			}
			l.overlay(entry, value, at.child(name.String()))
			dst.SetMapIndex(name, entry)
		}
	default:
		dst.Set(src)
	}
}

func withEnvironment(s Settings, getenv func(string) string) (Settings, error) {
	for _, v := range []struct {
		name    string
		setting *string
		parse   func(string) (string, error)
	}{
		{"REEVE_MODEL", &s.Model, ParseModel},
		{"REEVE_SANDBOX", &s.Sandbox.Level, parseLevel},
		{"REEVE_MODE", &s.Permissions.Mode, ParseMode},
	} {
		given := strings.TrimSpace(getenv(v.name))
		if given == "" {
			continue
		}
		value, err := v.parse(given)
		if err != nil {
			return Settings{}, fmt.Errorf("%s: %w", v.name, err)
		}
		*v.setting = value
	}
	return s, nil
}

// mistake places err on a line of the layer's file, if it has one.
func (l Layer) mistake(line int, err error) error {
	if l.File == "" {
		return hint.Invalid(err)
	}
	return hint.Invalidf("%s:%d: %w", l.File, line, err)
}
