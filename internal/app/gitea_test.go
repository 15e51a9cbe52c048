//go:build e2e

package app_test

import (
	"os"
	"testing"

	"reeve/internal/work/forge/forgetest"
)

func realGitea(t *testing.T, folder string) forgetest.Forge {
	program := os.Getenv("REEVE_E2E_GITEA")
	if program == "" {
		lacking(t, "gitea, whose path REEVE_E2E_GITEA gives")
	}
	return forgetest.StartGitea(t, program, folder)
}

func TestFromIssueToMergeAtARealGitea(t *testing.T) { fromIssueToMerge(t, realGitea) }

func TestAKillAfterSendingPostsNothingTwiceAtARealGitea(t *testing.T) { killedAsItPosts(t, realGitea) }
