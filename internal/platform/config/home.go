package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"reeve/internal/platform/hint"
)

// Home is where Reeve keeps what belongs to the user. Both paths are absolute,
// and they may be the same folder.
type Home struct {
	Config string // holds config.yaml
	Data   string // holds all state
}

// FindHome returns REEVE_HOME if it is set, and otherwise the platform's usual
// config and data folders. It creates nothing.
func FindHome(getenv func(string) string) (Home, error) {
	user := getenv("HOME")
	if dir := getenv("REEVE_HOME"); dir != "" {
		// No shell expands a tilde that comes from a unit file or a CI setting.
		if rest, ok := strings.CutPrefix(dir, "~/"); ok && user != "" {
			dir = filepath.Join(user, rest)
		}
		dir, err := filepath.Abs(dir)
		if err != nil {
			return Home{}, fmt.Errorf("find REEVE_HOME: %w", err)
		}
		return Home{Config: dir, Data: dir}, nil
	}
	config, data := ".config", ".local/share"
	if runtime.GOOS == "darwin" {
		config, data = "Library/Application Support", "Library/Application Support"
	}
	home := Home{
		Config: cmp.Or(under(getenv("XDG_CONFIG_HOME"), ""), under(user, config)),
		Data:   cmp.Or(under(getenv("XDG_DATA_HOME"), ""), under(user, data)),
	}
	if home.Config == "" || home.Data == "" {
		return Home{}, hint.With(hint.Invalidf("there is no home folder: HOME is not an absolute path"),
			"Set REEVE_HOME to a folder for Reeve's settings and state.")
	}
	return home, nil
}

// under returns Reeve's folder in base/sub, or "" if base is not absolute,
// which the XDG specification treats as unset.
func under(base, sub string) string {
	if !filepath.IsAbs(base) {
		return ""
	}
	return filepath.Join(base, sub, "reeve")
}

// Make creates the folders that are missing, for the user's eyes only.
func (h Home) Make() error {
	for _, dir := range []string{h.Config, h.Data} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return hint.With(hint.Invalidf("make Reeve's home: %w", err), "Set REEVE_HOME to a folder that you can write.")
		}
	}
	return nil
}

// HomeFiles names what people keep in a home's Config folder, which a backup saves and a cluster shares.
func HomeFiles() []string {
	return []string{"config.yaml", "config.yml", "AGENTS.md", "CLAUDE.md", "agents", "automations", "commands", "prompts", "skills", "workflows", "profiles", "pack-keys"}
}
