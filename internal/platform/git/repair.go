package git

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/text"
)

// lockAge bounds how long after a move began its git is taken to have made a lock.
const lockAge = time.Minute

// locks lists the lock files that git takes for a move.
func (m *Mover) locks(mv move) (locks []string) {
	shared, own := []string{"refs/heads/" + mv.Branch}, []string{"HEAD", "ORIG_HEAD", "AUTO_MERGE"}
	// Deleting any ref takes this one, and a merge deletes AUTO_MERGE.
	if mv.To == "" || mv.In.GitDir != "" {
		shared = append(shared, "packed-refs")
	}
	if !m.source.hasRefFiles() {
		shared, own = []string{"reftable/tables.list"}, []string{"reftable/tables.list"}
	}
	for _, name := range shared {
		locks = append(locks, filepath.Join(m.source.common, name+".lock"))
	}
	if mv.In.GitDir != "" {
		for _, name := range append(own, "index") {
			locks = append(locks, filepath.Join(mv.In.GitDir, name+".lock"))
		}
	}
	return locks
}

// repair undoes what a git did that was killed, or failed, in the middle of a
// move. No such git is running, since this Mover has the turn.
func (m *Mover) repair(ctx context.Context) error {
	info, err := os.Stat(m.path(moveFile))
	if err != nil {
		return ignoreAbsent(err)
	}
	var mv move
	complaint := readText(m.path(complaintFile))
	// A git that met the person's changes or locks has stopped before it wrote.
	untouched := len(overwritten(complaint)) > 0 || strings.Contains(complaint, "index.lock': File exists") ||
		strings.Contains(complaint, "unmerged files")
	if json.Unmarshal([]byte(readText(m.path(moveFile))), &mv) == nil && !untouched {
		if err := m.undo(ctx, mv, info.ModTime(), !strings.Contains(complaint, "File exists")); err != nil {
			return err
		}
	}
	return os.Remove(m.path(moveFile))
}

func (m *Mover) undo(ctx context.Context, mv move, began time.Time, mayHaveLocked bool) error {
	moved := m.stillAt(ctx, mv)
	if moved != nil && !errors.Is(moved, ErrBranchMoved) {
		return moved
	}
	for _, lock := range m.locks(mv) {
		// Git lets go of the index before it moves the branch.
		if !mayHaveLocked || moved != nil && filepath.Base(lock) == "index.lock" {
			continue
		}
		if err := removeStale(ctx, lock, began); err != nil {
			return err
		}
	}
	if moved != nil || !exists(mv.In.Root) {
		return nil
	}
	return m.takeBack(ctx, mv, began)
}

// removeStale removes a lock that dates from a move, and does not go by itself.
func removeStale(ctx context.Context, lock string, began time.Time) error {
	first, err := os.Lstat(lock)
	if err != nil || first.ModTime().Before(began) || first.ModTime().After(began.Add(lockAge)) {
		return ignoreAbsent(err)
	}
	gone := await(ctx, lockWait, func() bool {
		now, err := os.Lstat(lock)
		return err != nil || !now.ModTime().Equal(first.ModTime())
	})
	if gone || ctx.Err() != nil {
		return ctx.Err()
	}
	return removeIfThere(lock)
}

// takeBack returns to the move's start each file that git had removed or
// written. One that the person has edited, before or since, stays.
func (m *Mover) takeBack(ctx context.Context, mv move, began time.Time) error {
	git := m.in(mv.In)
	lines, err := git.list(ctx, "diff-tree", "-z", "-r", "--no-renames", "--raw", mv.From, mv.To)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(mv.In.Root)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	var paths []string
	for _, d := range parseDifferences(lines) {
		info, err := root.Lstat(d.To.Path)
		if err == nil && !info.IsDir() {
			if info.ModTime().Before(began) || !wasWritten(ctx, git, root, d.To, info) {
				continue
			}
			if err := RemoveFile(root, d.To.Path); err != nil {
				return err
			}
		}
		paths = append(paths, d.To.Path)
	}
	if err := m.unstage(ctx, mv, paths); err != nil {
		return err
	}
	// This leaves out what a sparse checkout does.
	missing, err := git.list(ctx, "diff-files", "-z", "--name-only", "--diff-filter=D")
	slices.Sort(paths)
	missing = slices.DeleteFunc(missing, func(path string) bool {
		return !has(paths, path) || exists(filepath.Join(mv.In.Root, path))
	})
	if err != nil || len(missing) == 0 {
		return err
	}
	return m.outlast(git, terminated(missing), "checkout-index", "-z", "--index", "--stdin")
}

// unstage returns paths to the move's start in the index, if git had got as far as writing that.
func (m *Mover) unstage(ctx context.Context, mv move, paths []string) error {
	git := m.in(mv.In)
	unlike, err := git.list(ctx, "diff-index", "-z", "--cached", "--name-only", "--no-renames", mv.To)
	slices.Sort(unlike)
	if err != nil || len(paths) == 0 || slices.ContainsFunc(paths, func(path string) bool { return has(unlike, path) }) {
		return err
	}
	return m.outlast(git, terminated(paths), "reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", mv.From)
}

func has(sorted []string, path string) bool {
	_, found := slices.BinarySearch(sorted, path)
	return found
}

// wasWritten reports whether a file holds what git writes for an entry, or the
// part of it that git had got to, which ends with a page.
func wasWritten(ctx context.Context, git runner, root *os.Root, e Entry, info os.FileInfo) bool {
	if e.Absent() || e.IsSubmodule() || info.Size() > maxOutput {
		return false
	}
	if info.Mode().Type() == os.ModeSymlink {
		want, err := git.output(ctx, "cat-file", "blob", e.ID)
		got, _ := root.Readlink(e.Path)
		return err == nil && got == want
	}
	if !info.Mode().IsRegular() {
		return false
	}
	const page = 4 << 10
	got, err := root.ReadFile(e.Path)
	if err != nil || len(got) == 0 {
		return err == nil
	}
	want := text.Capped{Room: len(got)}
	err = git.stream(ctx, nil, &want, "cat-file", "--filters", "--path="+e.Path, e.ID)
	return err == nil && want.Kept.String() == string(got) && (want.Room == 0 || len(got)%page == 0)
}

// RemoveFile deletes a file under root, and the folders that this empties.
func RemoveFile(root *os.Root, path string) error {
	if err := ignoreAbsent(root.Remove(path)); err != nil {
		return err
	}
	for dir := filepath.Dir(path); dir != "." && root.Remove(dir) == nil; {
		dir = filepath.Dir(dir)
	}
	return nil
}
