package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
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
	layers, err := managedLayers(getenv)
	if err != nil {
		return Settings{}, err
	}
	user, err := readLayer(User, home.Config, home.Config)
	if err != nil {
		return Settings{}, err
	}
	layers = append(layers, user)
	repo, imported, err := readRepository(home, repoRoot)
	if err != nil {
		return Settings{}, err
	}
	for i, l := range append(layers, repo) {
		if err := l.narrows(layers[:i]); err != nil {
			return Settings{}, err
		}
	}
	offer := offerOf(repo, imported)
	if offer.Trusted = trusts(offer); !offer.Trusted {
		repo.distrust()
		imported = slices.DeleteFunc(imported, func(r Rule) bool { return r.Decision == "allow" })
	}
	s := Merge(append(layers, repo)...)
	s.Rules, s.Offer = append(s.Rules, imported...), offer
	return withEnvironment(s, getenv)
}

func managedFile() string {
	if runtime.GOOS == "darwin" {
		return "/Library/Application Support/Reeve/managed.yaml"
	}
	return "/etc/reeve/managed.yaml"
}

// managedLayers reads the administrator's file. REEVE_MANAGED_CONFIG names one
// more, and never another: a user can set a variable.
func managedLayers(getenv func(string) string) (layers []Layer, err error) {
	files := []string{managedFile(), getenv("REEVE_MANAGED_CONFIG")}
	for i, file := range files {
		if file == "" || i == 0 && !exists(file) {
			continue
		}
		layer, err := Layer{Scope: Managed, File: file}.read(file)
		if err != nil {
			return nil, err
		}
		layers = append(layers, layer)
	}
	return layers, nil
}

func readRepository(home Home, root string) (layer Layer, imported []Rule, err error) {
	// An agent can write in a task's checkout, so nothing there is a setting.
	if root == "" || home.holdsCheckout(root) {
		return layer, nil, nil
	}
	if dir := filepath.Join(root, ".reeve"); !sameFolder(dir, home.Config) {
		if layer, err = readLayer(Repository, dir, ".reeve"); err != nil {
			return layer, nil, err
		}
	}
	imported, err = claudeRules(root)
	return layer, imported, err
}

func (h Home) holdsCheckout(dir string) bool {
	for parent := filepath.Dir(dir); parent != dir; dir, parent = parent, filepath.Dir(parent) {
		if filepath.Base(parent) == "checkouts" && sameFolder(filepath.Dir(parent), h.Data) {
			return true
		}
	}
	return false
}

// Merge lays each layer over the defaults, in order. Sections merge key by key,
// and a list replaces the list beneath it; but rules add up.
func Merge(layers ...Layer) Settings {
	merged := Settings{
		Permissions:   Permissions{Mode: "sandboxed"},
		Sandbox:       Sandbox{Registries: true},
		Restrictions:  restrictions(layers),
		Attempts:      3,
		VerifyTimeout: 10 * time.Minute,
		Worktree:      Worktree{SetupTimeout: 10 * time.Minute},
		Server:        Server{MaxTurnsAtOnce: 512, MaxQueued: 100, StallTimeout: 30 * time.Minute, DrainTimeout: 30 * time.Second, RateLimit: 2000},
		Retention:     Retention{Trash: 30 * day},
	}
	for _, l := range layers {
		l.overlay(reflect.ValueOf(&merged).Elem(), reflect.ValueOf(l.Settings), "")
		merged.Rules = append(merged.Rules, l.rules()...)
	}
	return merged
}

func (l Layer) overlay(dst, src reflect.Value, at address) {
	if at != "" && l.lines[at] == 0 {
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

// mistake places err on a line of the layer's file.
func (l Layer) mistake(line int, err error) error {
	return hint.Invalidf("%s:%d: %w", l.File, line, err)
}

func sameFolder(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}
