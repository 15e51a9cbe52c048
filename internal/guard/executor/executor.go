// Package executor runs a sandbox's commands in a container, or on a host over SSH. A copy
// of this program there, the outpost, runs them in an ordinary sandbox on a copy of the
// files, and ends them all when its link to Reeve does.
//
// Nothing that comes back is trusted. Connections go to Reeve's own proxy, and a change to
// a file is taken only where the bounds would have let a command here make it.
package executor

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
)

// An Executor is one that the settings define, as it is used for one workspace.
type Executor struct {
	config.Executor
	// Title is its name in the settings.
	Title string
	// Data is Reeve's folder, and Home the person's.
	Data, Home string
	// Environ is this process's environment, which ssh and the engine get.
	Environ []string
	// Inherited are the commands' variables that only describe this machine.
	Inherited []string
	// Beside are the executors that may share its host. A sealed sandbox hides their copies too.
	Beside []config.Executor
	// Workspace is the person's repository, and Hides says which of its files no command may read.
	Workspace string
	Hides     func(path string) bool
	// Unconfined lifts the rules for the network, and on a host its sandbox too.
	Unconfined bool
	// Redials is how often a host that does not answer is tried again, after 1, 2, 4… seconds.
	Redials int

	level string // as Try found it
	// bare is set for a rehearsal, which has no files of the workspace to set up or to keep warm.
	bare bool
}

// Name implements sandbox.Executor.
func (x *Executor) Name() string { return x.Title }

// Confines implements sandbox.Executor.
func (x *Executor) Confines() bool { return !x.Unconfined && x.Executor.Level != string(sandbox.None) }

// Level implements sandbox.Executor. That of a host is known only after Try.
func (x *Executor) Level() string {
	switch {
	case x.Kind != config.SSH:
		return "container"
	case !x.Confines():
		return string(sandbox.None)
	}
	return cmp.Or(x.level, x.Executor.Level, "remote")
}

// Open implements sandbox.Executor.
func (x *Executor) Open(spec sandbox.Spec) sandbox.Remote { return &remote{x: x, spec: spec} }

// A Report is what an executor is like.
type Report struct {
	// System is the far side's, such as linux/amd64.
	System string
	sandbox.Support
	// Notes are what a person might not expect.
	Notes []string
}

// Try connects, and reports what it finds there. On the way it installs the outpost, or gets the image.
func (x *Executor) Try(ctx context.Context) (r Report, err error) {
	v, err := x.connect(ctx, sandbox.Spec{}, hello{})
	if err != nil {
		return r, err
	}
	v.hangUp()
	r = Report{System: v.far.System, Support: v.far.Support, Notes: v.recipe.notes}
	x.level = string(r.Level)
	if r.Level = sandbox.Level(x.Level()); r.Level == sandbox.None && !x.Unconfined {
		r.Weaker, r.Fix = "There is no sandbox: commands can read, write and reach all that the account there can.", "Remove its level: none."
	}
	return r, nil
}

// Rehearse runs a command in an empty folder, and sees that the file it writes comes back.
func (x *Executor) Rehearse(ctx context.Context) error {
	scratch, err := fspath.NewScratch("")
	if err != nil {
		return err
	}
	defer scratch.Discard()
	dir := scratch.Dir
	bare := *x
	bare.bare = true
	box := sandbox.New(sandbox.Spec{Executor: &bare, Env: []string{}, Bounds: func() (sandbox.Bounds, error) { return sandbox.Bounds{Checkout: dir}, nil }})
	exit, err := box.Run(ctx, sandbox.Command{Script: "echo there >proof", Dir: dir, Timeout: patience})
	if err = errors.Join(err, box.Close()); err == nil && !fspath.Exists(filepath.Join(dir, "proof")) {
		err = fmt.Errorf("a command could not write a file there: exit status %d: %s", exit.Code, exit.Output.Text(maxSaid))
	}
	return err
}

// Sweep removes the containers or copies that no process uses, and names them. With all
// unset, it spares copies that were used in the last day.
func (x *Executor) Sweep(ctx context.Context, all, dryRun bool) ([]string, error) {
	if !fspath.Exists(x.ownFile("used")) {
		return nil, nil
	}
	if x.Kind != config.SSH {
		return x.sweepContainers(ctx, dryRun)
	}
	v, err := x.connect(ctx, sandbox.Spec{}, hello{Sweep: &sweep{All: all, DryRun: dryRun}})
	if err != nil {
		return nil, err
	}
	v.hangUp()
	return v.far.Swept, nil
}

// ownFile returns the path of a file that Reeve keeps about the executor.
func (x *Executor) ownFile(kind string) string {
	return filepath.Join(x.Data, "executors", x.Title+"."+kind)
}

func (x *Executor) noteUse() error {
	return cmp.Or(os.MkdirAll(filepath.Dir(x.ownFile("used")), 0o700), os.WriteFile(x.ownFile("used"), nil, 0o600))
}

// identity tells this home's containers and copies from those of any other.
func (x *Executor) identity() string {
	machine, _ := os.Hostname() // Without one, the folder is all there is to go by.
	return digest(machine, x.Data)
}

func digest(parts ...any) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// Expand returns a path of the settings, with the person's home for a leading ~.
func Expand(path, home string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(home, rest)
	}
	return path
}

// failure says which executor failed, and how to look into that.
func (x *Executor) failure(err error) error {
	if x.Kind == config.Podman && strings.Contains(err.Error(), "short-name") {
		err = hint.With(err, "Podman assumes no registry. Name the image in full, such as docker.io/library/golang:1.26.")
	}
	// Only a test gives up at once.
	if err = fmt.Errorf("the executor %s: %w", x.Title, err); hint.Of(err) != "" || errors.Is(err, context.Canceled) || x.Redials == 0 {
		return err
	}
	return hint.With(err, "Try it with: reeve executor test %s", x.Title)
}
