// Package demo makes a small repository with a real bug and a failing test, and
// a script that stands in for a model. Nothing else about the demo is staged.
package demo

import (
	"context"
	"embed"
	"os"
	"path/filepath"

	"reeve/internal/op"
	"reeve/internal/platform/git"
)

// The sample is in shell, so that the demo needs no toolchain.
//
//go:embed sample script.yaml
var files embed.FS

// Make makes the repository in a new temporary folder, and returns the work to
// do on it.
func Make(ctx context.Context) (op.RunInput, error) {
	dir, err := os.MkdirTemp("", "reeve-demo-")
	if err != nil {
		return op.RunInput{}, err
	}
	if err := os.CopyFS(dir, files); err != nil {
		return op.RunInput{}, err
	}
	repository := filepath.Join(dir, "sample")
	return op.RunInput{
		Prompt: "Fix the date parser", Dir: repository,
		Options: op.Options{
			Model:  "scripted/" + filepath.Join(dir, "script.yaml"),
			Verify: []string{"sh test.sh"}, Worktree: true,
		},
	}, git.Init(ctx, repository, "Parse dates")
}
