package git

import (
	"context"
	"fmt"

	"reeve/internal/platform/hint"
)

// Version returns git's own words for its version, or an error if it is too old.
func Version(ctx context.Context) (string, error) {
	version, err := runner{"/", environment(func(string) bool { return false })}.output(ctx, "version")
	if err == nil && !atLeast(version, 30) {
		err = hint.With(fmt.Errorf("%s is too old", version), "Install git 2.30 or later.")
	}
	return version, err
}

// CanMerge returns an error if git of this version can't merge without a work tree.
func CanMerge(version string) error {
	if atLeast(version, 38) {
		return nil
	}
	return hint.With(fmt.Errorf("%s is too old to merge the work of tasks", version), "Install git 2.38 or later.")
}

// atLeast reports whether version is 2.minor or later.
func atLeast(version string, minor int) bool {
	var first, second int
	_, err := fmt.Sscanf(version, "git version %d.%d", &first, &second)
	return err == nil && (first > 2 || first == 2 && second >= minor)
}
