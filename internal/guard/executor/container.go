package executor

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"reeve/internal/platform/config"
)

const (
	// programInside and dirInside are the outpost, and its folder, in a container.
	programInside = "/.reeve/reeve"
	dirInside     = "/var/tmp/reeve"
	homeLabel     = "reeve.home="
)

// runContainer starts an outpost in a new container. Nothing of this machine is mounted but the program.
func (x *Executor) runContainer(ctx context.Context, r recipe) (*carrier, error) {
	program, err := x.program("linux/" + runtime.GOARCH)
	if err != nil {
		return nil, err
	}
	// A container whose lock is free is an orphan.
	name := "reeve-" + x.Title + "-" + strings.ToLower(rand.Text()[:12])
	held, err := lock(x.lockOf(name), syscall.LOCK_EX)
	if err != nil {
		return nil, err
	}
	release := func() { _, _ = os.Remove(held.Name()), held.Close() }
	limits := x.AsContainer()
	memory := fmt.Sprint(limits.MaxMemoryMB, "m")
	args := []string{
		"run", "--rm", "--interactive", "--name", name, "--label", homeLabel + x.identity(),
		// The link is its output, which a log would keep.
		"--log-driver", "none", "--no-healthcheck", "--cap-drop", "ALL", "--security-opt", "no-new-privileges",
		"--cpus", fmt.Sprint(limits.CPUs), "--memory", memory, "--memory-swap", memory,
		"--pids-limit", fmt.Sprint(limits.MaxProcesses),
		"--mount", "type=bind,readonly,source=" + program + ",target=" + programInside, "--workdir", "/", "--entrypoint", programInside,
	}
	if x.Confines() {
		args = append(args, "--network", "none")
	}
	args = append(args, withoutProxies(x.Kind)...)
	if user := cmp.Or(x.User, r.user); user != "" {
		args = append(args, "--user", user)
	}
	c, err := x.carry(append(args, r.image, outpostFlag, dirInside)...)
	if err != nil {
		release()
		return nil, err
	}
	c.tidy = func(clean bool) {
		defer release()
		if !clean {
			_ = x.removeContainer(context.Background(), name) // One that stays is swept.
		}
	}
	if err := c.arrive(ctx, func(string) error { return nil }); err != nil {
		c.leave()
		return nil, err
	}
	return c, nil
}

// withoutProxies keeps an engine from handing on this machine's proxy, with its password. Podman takes
// that from the environment. Docker takes it from its config.json, for each variable that is not given.
func withoutProxies(kind string) (args []string) {
	if kind == config.Podman {
		return []string{"--http-proxy=false"}
	}
	for _, name := range []string{"http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy"} {
		args = append(args, "--env="+name+"=", "--env="+strings.ToUpper(name)+"=")
	}
	return args
}

func (x *Executor) lockOf(container string) string {
	return filepath.Join(filepath.Dir(x.ownFile("used")), container+".lock")
}

func (x *Executor) removeContainer(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err := x.output(ctx, "rm", "--force", "--volumes", name)
	return err
}

func (x *Executor) sweepContainers(ctx context.Context, dryRun bool) (swept []string, err error) {
	listing, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	names, err := x.output(listing, "ps", "--all", "--filter", "label="+homeLabel+x.identity(), "--format", "{{.Names}}")
	if err != nil {
		return nil, x.failure(err)
	}
	for name := range strings.FieldsSeq(names) {
		held, busy := lock(x.lockOf(filepath.Base(name)), syscall.LOCK_EX|syscall.LOCK_NB)
		if busy != nil {
			continue
		}
		var failed error
		if !dryRun {
			failed = x.removeContainer(ctx, name)
		}
		if err = errors.Join(err, failed, held.Close()); failed == nil {
			swept = append(swept, name)
		}
	}
	locks, _ := filepath.Glob(x.lockOf("reeve-*")) // The pattern is sound.
	for _, path := range locks {
		if info, statErr := os.Stat(path); statErr == nil && olderThan(info, patience) && !dryRun {
			if held, busy := lock(path, syscall.LOCK_EX|syscall.LOCK_NB); busy == nil {
				_, _ = os.Remove(path), held.Close()
			}
		}
	}
	return swept, err
}
