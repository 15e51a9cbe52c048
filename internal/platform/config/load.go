package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"reeve/internal/platform/hint"
)

// A Scope says whose settings a layer holds.
type Scope string

// The scopes, in the order that they are applied.
const (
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

// Load returns the defaults, overridden by the user's file, then by that of the
// repository at repoRoot ("" for none), then by the environment.
func Load(home Home, repoRoot string, getenv func(string) string) (Settings, error) {
	layers, err := Layers(home, repoRoot)
	if err != nil {
		return Settings{}, err
	}
	return withEnvironment(Merge(layers...), getenv)
}

// Layers reads the user's settings and then the repository's. A file that is
// absent gives a layer that sets nothing.
func Layers(home Home, repoRoot string) ([]Layer, error) {
	user, err := readLayer(User, home.Config, home.Config)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(repoRoot, ".reeve")
	if repoRoot == "" || sameFolder(dir, home.Config) {
		return []Layer{user}, nil
	}
	repo, err := readLayer(Repository, dir, ".reeve")
	if err != nil {
		return nil, err
	}
	if err := repo.narrows(user); err != nil {
		return nil, err
	}
	return []Layer{user, repo}, nil
}

// Merge lays each layer over the defaults, in order. Sections merge key by key,
// and a list replaces the list beneath it.
func Merge(layers ...Layer) Settings {
	merged := Settings{
		Permissions:   Permissions{Mode: "ask"},
		Attempts:      3,
		VerifyTimeout: 10 * time.Minute,
		Worktree:      Worktree{SetupTimeout: 10 * time.Minute},
	}
	for _, l := range layers {
		l.overlay(reflect.ValueOf(&merged).Elem(), reflect.ValueOf(l.Settings), "")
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
