package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"reeve/internal/work/checkout"
	"reeve/internal/work/rewind"
)

const snapshotFiles, snapshotRuns = 20_000, 15

// snapshots measures those that a rewind goes back to, each after a change to one file.
func snapshots(ctx context.Context, l *lab) (s section, err error) {
	progress("Taking snapshots of %d files", snapshotFiles)
	y, err := l.newYard(ctx, snapshotFiles)
	if err != nil {
		return s, err
	}
	open := func() *rewind.Files { return rewind.Open(y.data(), "session", checkout.InPlace(y.repository())) }
	seen := map[string]bool{}
	take := func(files *rewind.Files) (float64, error) {
		err := os.WriteFile(filepath.Join(y.repository(), "d0", "f0"), fmt.Appendln(nil, "change", len(seen)), 0o600)
		began := time.Now()
		tree, errTake := files.Snapshot(ctx)
		took := time.Since(began)
		if err = errors.Join(err, errTake); err == nil && seen[tree] {
			err = errors.New("a snapshot missed the change")
		}
		seen[tree] = true
		return milliseconds(took), err
	}
	files := open()
	first, err := take(files)
	if err = errors.Join(err, files.Close()); err != nil {
		return s, err
	}
	var inRun, afresh, status []float64
	for range snapshotRuns {
		warm, errWarm := take(files)
		cold, errCold := take(open())
		git := exec.CommandContext(ctx, "git", "-C", y.repository(), "status", "--porcelain")
		began := time.Now()
		_, err := output(git)
		inRun, afresh, status = append(inRun, warm), append(afresh, cold), append(status, milliseconds(time.Since(began)))
		if err = errors.Join(errWarm, errCold, err); err != nil {
			return s, err
		}
	}
	s.columns = []string{"Reeve", "`git status`"}
	s.rows = []row{
		{fmt.Sprintf("A snapshot of 20,000 files after a change to one, median of %d", snapshotRuns), "%.0f ms", []float64{median(inRun), median(status)}},
		{"The same, as the first of a run", "%.0f ms", []float64{median(afresh), median(status)}},
		{"The first ever, which copies every file", "%.0f ms", []float64{first, median(status)}},
	}
	s.targets = []target{{"A snapshot after a one-file change takes at most twice `git status`", "%.0f ms", max(median(inRun), median(afresh)), 2 * median(status)}}
	return s, nil
}
