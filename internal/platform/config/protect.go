package config

import (
	"fmt"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"reeve/internal/platform/fspath"
)

// ParseProtect refuses a pattern of protected paths that could never match.
func ParseProtect(glob string) (string, error) {
	if err := fspath.CheckGlob(glob); err != nil {
		return "", err
	}
	if strings.TrimSpace(glob) == "" || glob[0] == '/' || glob[0] == '~' || !doublestar.ValidatePattern(glob) {
		return "", refuse(fmt.Sprintf("%s is not a pattern of paths in the repository", quote(glob)),
			"Write it from the repository's root, as in tests or **/*_test.go.")
	}
	return glob, nil
}
