// Package demo makes a small repository with a backlog, and scripts that stand in for
// a model. Nothing else about the demo is staged.
package demo

import (
	"context"
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"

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
	d.Backlog = []op.TaskDraft{
		d.task("Accept 29 February 2000", "leap", `test "$(. ./date.sh; parse_date 2000-02-29)"`),
		// Each of the next two passes alone, and git merges them without a word.
		d.task("Rename days_in_month to month_length", "rename", "! grep days_in_month *.sh"),
		d.task("Add day_of_year", "year", `test "$(. ./year.sh; day_of_year 2024 3 1)" = 61`),
		d.task("Describe the functions in a README", "readme", "grep -q day_of_year README.md", "t3"),
	}
	return d, git.Init(ctx, d.Repository, "Parse dates")
}

func (d Demo) task(title, script, check string, after ...string) op.TaskDraft {
	t := op.TaskDraft{Title: title, After: after}
	t.Dir, t.Model, t.Verify = d.Repository, d.model(script), []string{"sh test.sh", check}
	return t
}

func (d Demo) model(script string) string {
	return "scripted/" + filepath.Join(filepath.Dir(d.Repository), "scripts", script+".yaml")
}

// Board is the backlog, to be landed as it is proved, and three more tasks that
// leave something for a person to do.
func (d Demo) Board() []op.TaskDraft {
	tasks := slices.Clone(d.Backlog)
	for i, label := range []string{"bug", "chore", "feature", "docs"} {
		tasks[i].Land, tasks[i].Labels = true, []string{label}
	}
	tasks[0].Priority, tasks[0].Description = "urgent", "`parse_date 2000-02-29` fails, but 2000 was a leap year."

	asks := d.task("Add a dates command", "command", `test "$(./dates 2024-08-09)" = "2024 8 9"`)
	asks.Description = "People should not have to source `date.sh` to check a date."
	asks.Labels, asks.Ask = []string{"feature"}, []string{"Bash(chmod:*)"}

	reviewed := d.task("Write dates out in words", "words", `test "$(. ./format.sh; long_date 2024-08-09)" = "Friday 9 August 2024"`)
	reviewed.Description = "Add `long_date`, which turns `2024-08-09` into **Friday 9 August 2024**.\n\n- Use no program but the shell.\n- Add tests."
	reviewed.Labels, reviewed.Priority = []string{"feature"}, "high"

	held := d.task("Add quarter_of", "quarter", `test "$(. ./quarter.sh; quarter_of 8)" = 3`)
	held.Labels, held.Priority, held.NoStart = []string{"feature"}, "low", true
	return append(tasks, asks, reviewed, held)
}

// Furnish writes the home's settings. A task that the person adds then gets a
// scripted model too, and never one that a key in their environment would pay for.
func (d Demo) Furnish() error {
	if err := os.MkdirAll(d.Home, 0o700); err != nil {
		return err
	}
	settings := fmt.Sprintf("model: %q\nverify: [sh test.sh]\nboard: {parallel: 3}\n", d.model("other"))
	return os.WriteFile(filepath.Join(d.Home, "config.yaml"), []byte(settings), 0o600)
}
