package cell

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/profile"
	"reeve/internal/guard/secret"
	"reeve/internal/platform/fspath"
)

// shareEvery is how often a login is compared with the person's. A renewed token voids
// the one before, so whoever else uses the login needs it soon.
const shareEvery = time.Second

// SignedIn reports whether the agent has a login of its own. It starts nothing, and
// can't tell whether the login still holds.
func (s Spec) SignedIn() bool {
	login := s.Profile.Login
	for path, sign := range login.Signs {
		if data, _ := readBounded(os.OpenFile, s.own(path)); len(data) > 0 && bytes.Contains(data, []byte(sign)) {
			return true
		}
	}
	return slices.ContainsFunc(login.Env, func(name string) bool { return s.Getenv(name) != "" }) ||
		slices.ContainsFunc(login.Paths, func(path string) bool {
			data, _ := readBounded(os.OpenFile, s.own(path))
			return len(bytes.Trim(data, "{} \r\n")) > 0
		})
}

// LacksLogin reports an agent that needs a login and has none, no key, and no other
// server. Some open a session all the same, and fail at its first prompt.
func (s Spec) LacksLogin() bool {
	login := s.Profile.Login
	if login.Optional || len(login.Paths)+len(login.Env)+len(login.Signs) == 0 {
		return false
	}
	elsewhere := slices.ContainsFunc(s.Profile.Env, func(name string) bool { return isAddress(name) && s.Getenv(name) != "" })
	return !elsewhere && len(s.Agent.Env) == 0 && len(s.Keys()) == 0 && !s.SignedIn()
}

// Logins returns the files in which the person keeps the logins of their own profiles.
// Those of the built-in ones are among the sandbox's standard secrets.
func Logins(profiles []profile.Profile, getenv func(string) string) (paths []string) {
	for _, own := range profiles {
		p, _ := profile.NewSet(profiles).Find(own.Name)
		for _, path := range p.Login.Paths {
			paths = append(paths, Spec{Profile: p, Getenv: getenv}.own(path))
		}
	}
	return paths
}

// keepSharing shares the login until ctx ends. A round that fails is tried again.
func (h *home) keepSharing(ctx context.Context, masker func() *secret.Masker) {
	ticker := time.NewTicker(shareEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			_ = h.share(masker())
		}
	}
}

// share brings each file of the login into step with the person's.
func (h *home) share(masker *secret.Masker) (err error) {
	for _, path := range h.spec.Profile.Login.Paths {
		if failed := h.shareFile(path, masker); failed != nil {
			err = errors.Join(err, fmt.Errorf("sharing the login of %s: %w", h.spec.Profile.Name, failed))
		}
	}
	return err
}

// shareFile takes in a change of the person's, or else carries the agent's renewed
// tokens out. What was last shared is on disk, so a crash loses no token.
func (h *home) shareFile(path string, masker *secret.Masker) error {
	own := fspath.Real(h.spec.own(path))
	theirs, err := readBounded(os.OpenFile, own)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if shared, _ := os.ReadFile(h.marker(path)); !bytes.Equal(shared, digest(theirs)) {
		masker.Learn(tokens(object(theirs))...)
		if err = h.root.RemoveAll(path); theirs != nil && err == nil {
			err = h.write(path, theirs, 0o600)
		}
		if err != nil {
			return err
		}
		return os.WriteFile(h.marker(path), digest(theirs), 0o600)
	}
	ours, _ := h.read(path) // An agent that drops its login does not sign the person out.
	renewed := renewal(theirs, ours)
	if renewed == nil {
		return nil
	}
	masker.Learn(tokens(object(renewed))...)
	if err := fspath.Replace(own, 0o600, bytes.NewReader(renewed)); err != nil {
		return err
	}
	return os.WriteFile(h.marker(path), digest(renewed), 0o600)
}

// marker is beside the home, out of the agent's reach.
func (h *home) marker(path string) string {
	return filepath.Join(filepath.Dir(h.dir), fmt.Sprintf("shared-%.8x", digest([]byte(path))))
}

// forgetLogin leaves no copy behind.
func (h *home) forgetLogin() (err error) {
	for _, path := range h.spec.Profile.Login.Paths {
		err = errors.Join(err, os.RemoveAll(h.marker(path)), h.root.RemoveAll(path))
	}
	return err
}

func digest(data []byte) []byte {
	sum := sha256.Sum256(data)
	return sum[:]
}

// renewal returns the person's login with the agent's tokens, or nil if that is no
// change. Nothing else is taken from JSON, where a key could name a program or a server.
func renewal(theirs, ours []byte) []byte {
	before, after := object(theirs), object(ours)
	switch {
	case len(theirs) == 0 || len(ours) == 0 || bytes.Equal(theirs, ours):
		return nil
	case before == nil && after == nil:
		return ours
	case before != nil && renew(before, after):
		return spell(before)
	}
	return nil
}

func renew(before, after map[string]any) (changed bool) {
	for key, old := range before {
		switch old := old.(type) {
		case map[string]any:
			inner, _ := after[key].(map[string]any)
			changed = renew(old, inner) || changed
		case string, json.Number:
			if value := after[key]; isRenewed(key) && reflect.TypeOf(value) == reflect.TypeOf(old) && value != old && value != "" {
				before[key], changed = value, true
			}
		}
	}
	return changed
}

// isRenewed reports the keys of tokens and their times.
func isRenewed(key string) bool {
	key = strings.ToLower(key)
	return key == "access" || strings.HasSuffix(key, "token") || strings.HasSuffix(key, "refresh") || strings.Contains(key, "expir")
}

// tokens lists the secrets of a login.
func tokens(login map[string]any) (found []string) {
	for key, value := range login {
		switch value := value.(type) {
		case map[string]any:
			found = append(found, tokens(value)...)
		case string:
			if _, err := time.Parse(time.RFC3339, value); err != nil && (isRenewed(key) || strings.HasSuffix(strings.ToLower(key), "key")) {
				found = append(found, value)
			}
		}
	}
	return found
}
