package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"reeve/internal/platform/fspath"
)

// A scratch is a sandbox's own folder in the host's temp folder, which no other
// sandbox can see. It lasts until Close, through any change of bounds.
type scratch struct{ fspath.Scratch }

// made makes it, unless it is there.
func (s *scratch) made() (err error) {
	if s.Dir != "" {
		return nil
	}
	if s.Scratch, err = fspath.NewScratch(""); err != nil {
		return err
	}
	return errors.Join(os.Mkdir(s.temp(), 0o700), os.Mkdir(s.settings(), 0o700))
}

func (s scratch) temp() string     { return filepath.Join(s.Dir, "tmp") }
func (s scratch) caches() string   { return filepath.Join(s.Dir, "caches") }
func (s scratch) settings() string { return filepath.Join(s.Dir, "settings") }

// writeSettings makes the stand-ins for settings that are hidden or can't work
// in the sandbox. It returns the variables that point to them, were they in dir.
func (p *plan) writeSettings(dir string) ([]string, error) {
	// Git reads the system's file first, so any identity of the person's wins.
	git := "[user]\nname = Reeve\nemail = reeve@localhost\n"
	if system := lookup(p.env, "GIT_CONFIG_SYSTEM"); lookup(p.env, "GIT_CONFIG_NOSYSTEM") == "" {
		git += "[include]\npath = " + strconv.Quote(resolve("/", firstPath(system, "/etc/gitconfig"))) + "\n"
	}
	npm := withoutLogins(readSettings(firstPath(lookup(p.env, "NPM_CONFIG_USERCONFIG"), filepath.Join(p.Home, ".npmrc"))))
	err := errors.Join(
		os.WriteFile(filepath.Join(p.scratch.settings(), "gitconfig"), []byte(git), 0o600),
		os.WriteFile(filepath.Join(p.scratch.settings(), "npmrc"), []byte(npm), 0o600))

	env := []string{"GIT_CONFIG_NOSYSTEM=0", "GIT_CONFIG_SYSTEM=" + filepath.Join(dir, "gitconfig"), "NPM_CONFIG_USERCONFIG=" + filepath.Join(dir, "npmrc")}
	// Signing keys are hidden, and upkeep would hold locks after a command's end.
	count, _ := strconv.Atoi(lookup(p.env, "GIT_CONFIG_COUNT"))
	for _, key := range []string{"commit.gpgsign", "tag.gpgsign", "maintenance.auto", "core.fsmonitor"} {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=false", count))
		count++
	}
	return append(env, fmt.Sprintf("GIT_CONFIG_COUNT=%d", count)), err
}

// withoutLogins returns an .npmrc less its comments and whatever may be a login.
func withoutLogins(npmrc string) string {
	var kept strings.Builder
	for line := range strings.Lines(npmrc) {
		key, value, _ := strings.Cut(strings.ToLower(strings.TrimSpace(line)), "=")
		isLogin := func(word string) bool { return strings.Contains(key, word) }
		if !slices.ContainsFunc([]string{"//", "#", ";", "auth", "token", "password", "secret", "key", "otp"}, isLogin) &&
			!strings.Contains(value, "@") {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// firstPath returns the first of paths that is absolute, or "".
func firstPath(paths ...string) string {
	if i := slices.IndexFunc(paths, filepath.IsAbs); i >= 0 {
		return paths[i]
	}
	return ""
}

// lookup returns a variable's value in env.
func lookup(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// with returns env with more variables, which replace any of the same name.
func with(env []string, more ...string) []string {
	for _, entry := range more {
		name, _, _ := strings.Cut(entry, "=")
		env = append(without(env, name), entry)
	}
	return env
}
