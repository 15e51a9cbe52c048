package git_test

import (
	"errors"
	"os/exec"
	"testing"

	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
)

func TestAGlimpseIsHeldToTheSizeOfItsDownload(t *testing.T) {
	dir := t.TempDir()
	cmd := exec.CommandContext(t.Context(), "sh", "-c", `git init -q && head -c 2000000 /dev/urandom > big && git add big &&
		git -c user.name=t -c user.email=t@example.com -c commit.gpgsign=false commit -qm big`)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v", out, err)
	}
	all := func(git.RemoteFile) (bool, error) { return true, nil }
	if _, _, err := git.Glimpse(t.Context(), "file://"+dir, "", 1<<20, all); !errors.Is(err, hint.TooLarge) {
		t.Errorf("over the limit: %v", err)
	}
	if _, files, err := git.Glimpse(t.Context(), "file://"+dir, "", 4<<20, all); err != nil || len(files) != 1 {
		t.Errorf("within the limit: %d files, %v", len(files), err)
	}
}
