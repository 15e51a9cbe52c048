package rules

import (
	"path/filepath"
	"testing"
)

func TestThePersonsOwnFilesAreGuardedFromWhatPlainlyWrecksThem(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	p := Policy{Mode: SandboxedMode, Workspace: dir, Confined: true, Origin: dir}
	for want, commands := range map[Decision][]string{
		Ask: {"git reset --hard", "make && git clean -fd", "git checkout .", "git switch -C main HEAD~3",
			"git checkout -B main HEAD~5", "rm -rf .", "rm -rf *", "rm -rf /", "sh -c 'rm -r .git'"},
		Allow: {
			"git checkout -B x", "git checkout $branch", "git stash", "rm -rf build", "rm -rf build/*", "rm -rf /tmp/scratch",
			`rm -rf "$dir"`, "chmod +x $f",
		},
	} {
		for _, command := range commands {
			if v := p.Decide(Action{Kind: Bash, Path: dir, Command: command}); v.Decision != want || len(v.Grants) > 0 {
				t.Errorf("%s: %+v", command, v)
			}
		}
	}
}
