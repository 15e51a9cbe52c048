package config

import (
	"fmt"
	"slices"
	"strings"

	"reeve/internal/platform/hint"
)

// userOnly reports the keys with which a cloned repository could send a
// person's code or key elsewhere, hide a cost from --max-cost, or pick
// its own guards.
func userOnly(key string) bool {
	return slices.Contains([]string{"api", "base_url", "api_key_env", "headers", "price", "sandbox", "judge_model"}, key)
}

func notForRepositories(what string) error {
	return refuse("a repository's settings can't set "+what,
		"If you want it, move it to your own config.yaml, in Reeve's home.")
}

// parseRepositoryModel refuses a scripted model, whose tool calls the
// repository itself would write.
func parseRepositoryModel(s string) (string, error) {
	model, err := ParseModel(s)
	if strings.HasPrefix(model, "scripted/") {
		return "", notForRepositories("a scripted model")
	}
	return model, err
}

// narrows returns an error if the layer loosens the user's mode or caps.
func (l Layer) narrows(beneath []Layer) error {
	asked, given, user := l.Settings, Merge(beneath...), beneath[len(beneath)-1]
	for _, bound := range []struct {
		section, key string
		looser       bool
		asked, given any
	}{
		{"permissions", "mode", looserMode(asked.Permissions.Mode, given.Permissions.Mode), asked.Permissions.Mode, given.Permissions.Mode},
		{"caps", "max_turns", looserCap(asked.Caps.MaxTurns, given.Caps.MaxTurns), asked.Caps.MaxTurns, given.Caps.MaxTurns},
		{"caps", "max_cost", looserCap(asked.Caps.MaxCost, given.Caps.MaxCost), asked.Caps.MaxCost, given.Caps.MaxCost},
		{"caps", "timeout", looserCap(asked.Caps.Timeout, given.Caps.Timeout), asked.Caps.Timeout, given.Caps.Timeout},
	} {
		if line := l.Line(bound.section, bound.key); line != 0 && bound.looser {
			err := fmt.Errorf("a repository's settings can't loosen %s.%s from %v to %v", bound.section, bound.key, bound.given, bound.asked)
			return l.mistake(line, hint.With(err, "Remove it here and pass --%s instead, or allow as much in %s.",
				strings.ReplaceAll(bound.key, "_", "-"), user.File))
		}
	}
	return nil
}

func looserMode(asked, given string) bool {
	return slices.Index(Modes(), asked) > slices.Index(Modes(), given)
}

// looserCap treats zero as no bound.
func looserCap[T ~int | ~int64 | ~float64](asked, given T) bool {
	return given != 0 && (asked == 0 || asked > given)
}
