package forge_test

import (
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
