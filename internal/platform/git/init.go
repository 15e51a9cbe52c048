package git

import (
	"context"
	"os"
	"strings"
)

// Init makes dir a repository, with all its files in one commit by Reeve. The
// person's git settings play no part.
func Init(ctx context.Context, dir, message string) error {
	isGits := func(name string) bool { return strings.HasPrefix(name, "GIT_") }
	r := runner{dir, environment(isGits)}.with("HOME="+os.DevNull, "XDG_CONFIG_HOME="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	for _, args := range [][]string{
		{"init", "--initial-branch=main"},
		{"add", "--all"},
		{"-c", "user.name=Reeve", "-c", "user.email=reeve@localhost", "commit", "--message", message},
	} {
		if err := r.run(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}
