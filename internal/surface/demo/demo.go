// Package demo makes a small repository with a backlog, and scripts that stand in for
// a model. Nothing else about the demo is staged.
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
//go:embed sample scripts
var files embed.FS

// A Demo is a repository, and a home of its own to work on it from.
type Demo struct {
	Repository, Home string
	Backlog          []op.TaskDraft
}

// Make makes the demo in a new temporary folder.
func Make(ctx context.Context) (Demo, error) {
	dir, err := os.MkdirTemp("", "reeve-demo-")
	if err != nil {
		return Demo{}, err
	}
	if err := os.CopyFS(dir, files); err != nil {
		return Demo{}, err
	}
	d := Demo{Repository: filepath.Join(dir, "sample"), Home: filepath.Join(dir, "home")}
	add := func(title, script, check string, after ...string) {
		t := op.TaskDraft{Title: title, After: after}
		t.Dir, t.Model, t.Verify = d.Repository, "scripted/"+filepath.Join(dir, "scripts", script+".yaml"), []string{"sh test.sh", check}
		d.Backlog = append(d.Backlog, t)
	}
	add("Accept 29 February 2000", "leap", `test "$(. ./date.sh; parse_date 2000-02-29)"`)
	// Each of the next two passes alone, and git merges them without a word.
	add("Rename days_in_month to month_length", "rename", "! grep days_in_month *.sh")
	add("Add day_of_year", "year", `test "$(. ./year.sh; day_of_year 2024 3 1)" = 61`)
	add("Describe the functions in a README", "readme", "grep -q day_of_year README.md", "t3")
	return d, git.Init(ctx, d.Repository, "Parse dates")
}
