package forge_test

import (
	"os/exec"
	"testing"

	"reeve/internal/work/forge"
	"reeve/internal/work/forge/forgetest"
)

func TestForgesConform(t *testing.T) {
	for _, kind := range []forge.Kind{forge.GitHub, forge.GitLab} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			forgetest.ConformForge(t, forgetest.Start(t, kind, ""))
		})
	}
}

func TestTrackersConform(t *testing.T) {
	for _, kind := range []forge.Kind{forge.Jira, forge.Linear, forge.Sentry} {
		t.Run(string(kind), func(t *testing.T) { forgetest.ConformTracker(t, forgetest.StartTracker(t, kind)) })
	}
	t.Run("jira-data-center", func(t *testing.T) { forgetest.ConformTracker(t, forgetest.StartJiraDataCenter(t)) })
}

func TestTheDefaultBranchNeedNotBeMain(t *testing.T) {
	folder := t.TempDir()
	for _, args := range [][]string{{"init", "--initial-branch=trunk"}, {"commit", "--allow-empty", "--no-gpg-sign", "--message=Start"}} {
		if out, err := exec.Command("git", append([]string{"-C", folder, "-c", "user.name=A", "-c", "user.email=a@example.com"}, args...)...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	fake := forgetest.Start(t, forge.GitHub, folder)
	repo, err := open(t, new(forge.Client), fake.Service(), fake.Project()).Repository(t.Context())
	if err != nil || repo.DefaultBranch != "trunk" || fake.Git("log", "--format=%s", "HEAD") != "Start" {
		t.Errorf("the repository is %+v, %v", repo, err)
	}
}
