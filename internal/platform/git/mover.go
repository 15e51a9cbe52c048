package git

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

const (
	turnWait = 10 * time.Minute // for another Mover, which may be cloning or checking out
	lockWait = time.Second      // for a lock of the person's git, such as an editor's `git status` takes
	pollTime = 10 * time.Millisecond
	maxNamed = 5 // files in a reason
)

// ErrBranchMoved means that a branch is not where it was expected.
var ErrBranchMoved = errors.New("the branch has moved")

// A BlockedError says why a branch can't move without disturbing the person.
type BlockedError struct{ Why string }

func (b *BlockedError) Error() string { return b.Why }

func blocked(format string, args ...any) error { return &BlockedError{fmt.Sprintf(format, args...)} }

// A Mover has the sole right, among Reeve's processes, to move the branches that
// the person works on in one repository.
//
// The git that moves one is left to finish if Reeve is killed, and holds that
// right until it has. If git is killed too, the next Mover undoes what it began.
type Mover struct {
	source Source
	dir    string // beside the mirror
	turn   *os.File
}

// Mover waits for the repository's turn. The caller closes it.
func (s Source) Mover(ctx context.Context, mirrors string) (*Mover, error) {
	dir := filepath.Dir(s.mirrorIn(mirrors))
	turn, err := takeTurn(ctx, filepath.Join(dir, turnFile))
	if err != nil {
		return nil, err
	}
	m := &Mover{s, dir, turn}
	if err := m.repair(ctx); err != nil {
		m.Close()
		return nil, hint.With(fmt.Errorf("undo a landing that was cut short in %s: %w", s.root, err), "Look at `git status` there.")
	}
	return m, nil
}

// Close gives up the turn.
func (m *Mover) Close() { endTurn(m.turn) }

func takeTurn(ctx context.Context, path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	await(ctx, turnWait, func() bool {
		err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		return !errors.Is(err, syscall.EWOULDBLOCK) && !errors.Is(err, syscall.EINTR)
	})
	if err != nil {
		return nil, errors.Join(ctx.Err(), fmt.Errorf("wait for the git that holds %s: %w", path, err), f.Close())
	}
	return f, nil
}

// endTurn unlocks outright, as a daemon that git started may share the file.
func endTurn(f *os.File) { _, _ = syscall.Flock(int(f.Fd()), syscall.LOCK_UN), f.Close() }

// await reports whether done came true within the limit.
func await(ctx context.Context, limit time.Duration, done func() bool) bool {
	for end := time.Now().Add(limit); !done(); time.Sleep(pollTime) {
		if ctx.Err() != nil || time.Now().After(end) {
			return false
		}
	}
	return true
}

// A move is written down before git starts on it, and struck out when git has ended.
type move struct {
	Branch string   `json:"branch"`
	From   string   `json:"from"`
	To     string   `json:"to"`
	In     worktree `json:"in,omitzero"` // where the branch is checked out
}

// Move takes a branch from one commit to a descendant, which the source has. If
// from is "", the branch must be new. Where the branch is checked out, the files
// and the index follow, and local changes stay as they are.
//
// It returns ErrBranchMoved or a *BlockedError if it has changed nothing.
func (m *Mover) Move(ctx context.Context, branch, from, to string) error {
	users, err := m.source.usersOf(ctx, branch)
	if err != nil {
		return err
	}
	mv := move{Branch: branch, From: from, To: to}
	switch len(users) {
	case 0:
		return m.carryOut(ctx, mv, m.source.committing(), swap(branch, from, to, "reeve: land"))
	case 1:
		mv.In = users[0]
		return m.fastForward(ctx, mv)
	}
	return blocked("%s is checked out in both %s and %s", branch, users[0].Root, users[1].Root)
}

// Delete removes a branch that is at a commit, unless the person is using it.
func (m *Mover) Delete(ctx context.Context, branch, at string) error {
	if users, err := m.source.usersOf(ctx, branch); err != nil || len(users) > 0 {
		return err
	}
	return m.carryOut(ctx, move{Branch: branch, From: at}, m.source.committing(), swap(branch, at, "", ""))
}

func (m *Mover) fastForward(ctx context.Context, mv move) error {
	if doing := mv.In.underWay(); doing != "" {
		return blocked("%s is under way in %s", doing, mv.In.Root)
	}
	if !exists(mv.In.Root) {
		return blocked("%s is checked out in a worktree that can't be found (see `git worktree list`)", mv.Branch)
	}
	// Git would bring back a file that the person has deleted.
	deleted, err := m.in(mv.In).list(ctx, "diff-index", "-z", "--name-only", "--no-renames", "--diff-filter=D", "--ignore-submodules", mv.From)
	if err == nil && len(deleted) > 0 {
		var changed []string
		changed, err = m.in(mv.In).list(ctx, "diff-tree", "-z", "-r", "--name-only", "--no-renames", "--diff-filter=d", mv.From, mv.To)
		slices.Sort(changed)
		deleted = slices.DeleteFunc(deleted, func(path string) bool { return !has(changed, path) })
	}
	if err != nil {
		return err
	} else if len(deleted) > 0 {
		return inTheWay(mv.In, deleted)
	}
	return m.carryOut(ctx, mv, m.in(mv.In).with("GIT_REFLOG_ACTION=reeve: land"), []string{
		"merge", "--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-squash", "--no-stat", "--no-verify-signatures", mv.To,
	})
}

// in runs git in one of the person's worktrees.
func (m *Mover) in(w worktree) runner {
	git := m.source.committing().with("GIT_DIR="+w.GitDir, "GIT_WORK_TREE="+w.Root, "GIT_LITERAL_PATHSPECS=1")
	git.dir = w.Root
	return git
}

func inTheWay(w worktree, paths []string) error {
	names := strings.Join(paths[:min(len(paths), maxNamed)], ", ")
	if len(paths) > maxNamed {
		names += fmt.Sprintf(" and %d more", len(paths)-maxNamed)
	}
	return blocked("local changes in %s are in the way: %s", w.Root, text.Line(names))
}

// carryOut runs the git command that makes a move.
func (m *Mover) carryOut(ctx context.Context, mv move, git runner, args []string) error {
	for _, lock := range m.locks(mv) {
		if !await(ctx, lockWait, func() bool { return !exists(lock) }) {
			return errors.Join(ctx.Err(), blocked("another git holds %s", lock))
		}
	}
	if err := m.stillAt(ctx, mv); err != nil {
		return err
	}
	note, err := json.Marshal(mv)
	if err == nil {
		err = errors.Join(removeIfThere(m.path(complaintFile)), replaceFile(m.path(moveFile), note, 0o600))
	}
	if err != nil {
		return err
	}
	failed := m.outlast(git, "", args...)
	if failed == nil {
		return errors.Join(os.Remove(m.path(moveFile)), m.arrived(ctx, mv))
	}
	complaint := readText(m.path(complaintFile))
	if err := m.repair(context.WithoutCancel(ctx)); err != nil {
		return errors.Join(failed, err)
	}
	if err := m.stillAt(ctx, mv); err != nil {
		return err
	}
	if paths := overwritten(complaint); len(paths) > 0 {
		return inTheWay(mv.In, paths)
	} else if refused(failed) {
		return blocked("%v", failed)
	}
	return failed
}

// stillAt returns ErrBranchMoved unless the move starts from how things are.
func (m *Mover) stillAt(ctx context.Context, mv move) error {
	at, err := m.source.Tip(ctx, mv.Branch)
	current := mv.Branch
	if err == nil && mv.In.GitDir != "" {
		current, err = m.source.branchOf(ctx, mv.In.GitDir)
	}
	if err == nil && (at != mv.From || current != mv.Branch) {
		return ErrBranchMoved
	}
	return err
}

// arrived returns ErrBranchMoved if the person changed branches just as git started.
func (m *Mover) arrived(ctx context.Context, mv move) error {
	if at, err := m.source.Tip(ctx, mv.Branch); err != nil || at == mv.To || mv.In.GitDir == "" {
		return err
	}
	there, err := m.source.Contains(ctx, mv.Branch, mv.To)
	if err == nil && !there {
		return ErrBranchMoved
	}
	return err
}

// overwritten returns the files that git has refused to write over.
func overwritten(complaint string) (paths []string) {
	for line := range strings.SplitSeq(complaint, "\n") {
		if path, ok := strings.CutPrefix(line, "\t"); ok && strings.Contains(complaint, "Aborting") {
			paths = append(paths, path)
		}
	}
	return paths
}

// outlast runs a git that nothing which ends Reeve can stop: it has a session
// of its own, and files in the place of pipes.
func (m *Mover) outlast(git runner, input string, args ...string) error {
	complaint, err := os.Create(m.path(complaintFile))
	if err != nil {
		return err
	}
	defer func() { _ = complaint.Close() }()
	cmd := exec.CommandContext(context.Background(), "git", quietly(args)...)
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.ExtraFiles = git.dir, git.env, complaint, []*os.File{m.turn}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if input != "" {
		if err := os.WriteFile(m.path(inputFile), []byte(input), 0o600); err != nil {
			return err
		}
		stdin, err := os.Open(m.path(inputFile))
		if err != nil {
			return err
		}
		defer func() { _ = stdin.Close() }()
		cmd.Stdin = stdin
	}
	err = cmd.Run()
	return outcome(context.Background(), args[0], text.Head(readText(complaint.Name()), maxComplaint), err)
}

// The files that a Mover keeps.
const (
	turnFile      = "turn"
	moveFile      = "move.json"
	complaintFile = "move.stderr"
	inputFile     = "move.stdin"
)

func (m *Mover) path(name string) string { return filepath.Join(m.dir, name) }
