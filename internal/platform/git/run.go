// Package git runs git, version 2.30 or later, for Reeve.
//
// A [Source] is the person's repository. It is read, and gains nothing but
// objects and the branches that are asked for; only a [Mover] writes its files,
// to fast-forward them. A [Store] is a git directory of
// Reeve's own, laid over a folder: git never runs in that folder's own .git, so
// no hook, filter or setting that an agent writes there can run as Reeve.
package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

const (
	maxOutput    = 256 << 20 // enough to list some two million files
	maxComplaint = 4 << 10
	exitGrace    = 2 * time.Second
)

// A runner runs git in one folder, with one environment.
type runner struct {
	dir string
	env []string
}

// A failure is a git command that exited with an error.
type failure struct {
	command   string
	code      int
	complaint string
}

func (f failure) Error() string {
	return fmt.Sprintf("git %s: %s", f.command, f.complaint)
}

// saidNo reports the exit status with which git's questions answer "no".
func saidNo(err error) bool {
	f, ok := errors.AsType[failure](err)
	return ok && f.code == 1
}

// refused reports that git ran and failed, as opposed to being killed or absent.
func refused(err error) bool {
	f, ok := errors.AsType[failure](err)
	return ok && f.code > 0
}

// environment returns Reeve's own, less the variables that drop selects.
func environment(drop func(name string) bool) []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return name != "GIT_EXEC_PATH" && drop(name)
	})
	return append(env, "LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0")
}

func (r runner) with(variables ...string) runner {
	r.env = slices.Concat(r.env, variables)
	return r
}

// quietly returns args behind the settings that keep git from starting anything else.
func quietly(args []string) []string {
	settings := []string{"-c", "core.fsmonitor=", "-c", "user.useConfigOnly=true", "-c", "gc.auto=0", "-c", "maintenance.auto=false"}
	// The person asks for each push, and a hook of theirs may guard the remote or upload LFS files.
	if args[0] != "push" {
		settings = append(settings, "-c", "core.hooksPath="+os.DevNull)
	}
	return append(settings, args...)
}

func (r runner) stream(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	cmd := exec.CommandContext(ctx, "git", quietly(args)...)
	stderr := text.Capped{Room: maxComplaint}
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = r.dir, r.env, stdin, stdout, &stderr
	cmd.SysProcAttr = apart()
	// On SIGTERM git removes its lock files.
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = exitGrace

	// Linux signals a child when the thread that started it ends.
	runtime.LockOSThread()
	err := cmd.Run()
	runtime.UnlockOSThread()
	return outcome(ctx, args[0], stderr.Kept.String(), err)
}

// outcome turns the way that a command ended into an error that says why.
func outcome(ctx context.Context, command, stderr string, err error) error {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && ctx.Err() == nil {
		complaint := text.Line(strings.TrimPrefix(stderr, "fatal: "))
		return failure{command, exit.ExitCode(), cmp.Or(complaint, exit.String())}
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return hint.With(hint.Invalidf("git is not installed"), "Install git 2.30 or later, and put it on the PATH.")
	}
	return fmt.Errorf("git %s: %w", command, err)
}

// feed runs git on some input, and returns its output less the last newline.
func (r runner) feed(ctx context.Context, input string, args ...string) (string, error) {
	stdout := text.Capped{Room: maxOutput}
	if err := r.stream(ctx, strings.NewReader(input), &stdout, args...); err != nil {
		return "", err
	}
	if stdout.Room < 0 {
		return "", fmt.Errorf("git %s printed more than %d MiB", args[0], maxOutput>>20)
	}
	return strings.TrimSuffix(stdout.Kept.String(), "\n"), nil
}

func (r runner) output(ctx context.Context, args ...string) (string, error) {
	return r.feed(ctx, "", args...)
}

func (r runner) run(ctx context.Context, args ...string) error {
	return r.stream(ctx, nil, nil, args...)
}

// list returns the records of a command that was given -z.
func (r runner) list(ctx context.Context, args ...string) ([]string, error) {
	out, err := r.output(ctx, args...)
	return records(out), err
}

// give sends records to a command that was given -z.
func (r runner) give(ctx context.Context, records []string, args ...string) error {
	return r.stream(ctx, strings.NewReader(terminated(records)), nil, args...)
}

func records(s string) []string {
	if s == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(s, "\x00"), "\x00")
}

func terminated(records []string) string {
	if len(records) == 0 {
		return ""
	}
	return strings.Join(records, "\x00") + "\x00"
}
