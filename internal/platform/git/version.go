package git

import (
	"context"
	"fmt"

	"reeve/internal/platform/hint"
)

// Version returns git's own words for its version, or an error if it is too old.
func Version(ctx context.Context) (string, error) {
	version, err := runner{"/", environment(func(string) bool { return false })}.output(ctx, "version")
	if err != nil {
		return "", err
	}
	var major, minor int
	if _, err := fmt.Sscanf(version, "git version %d.%d", &major, &minor); err != nil || major < 2 || major == 2 && minor < 30 {
		return version, hint.With(fmt.Errorf("%s is too old", version), "Install git 2.30 or later.")
	}
	return version, nil
}
