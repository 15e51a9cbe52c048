package sandbox

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"
)

// grace is the time between SIGTERM and SIGKILL, in which git removes its locks.
const grace = 500 * time.Millisecond

// EndAll ends whatever is left of an owner's commands, in any sandbox of any
// process, and returns once it is gone. It works when the supervisor is dead too.
func EndAll(ctx context.Context, owner string) error {
	return ownerMark(owner).endAll(ctx)
}

// A mark is the start of an environment variable, by which processes are found
// when nothing else links them to Reeve. In full it is OWNER=SUPERVISOR.COMMAND.
// The owner is in the name, so a Reeve that runs inside another adds a mark and
// hides none.
type mark string

func ownerMark(owner string) mark {
	sum := sha256.Sum256([]byte(owner))
	return mark(fmt.Sprintf("REEVE_OWNER_%X=", sum[:8]))
}

func (m mark) newSupervisor() mark { return m + mark(rand.Text()[:10]) + "." }

func (m mark) command(id int) mark { return mark(fmt.Sprintf("%s%d.", m, id)) }

// on returns env with the mark set.
func (m mark) on(env []string) []string {
	name, _, _ := strings.Cut(string(m), "=")
	return append(without(env, name), string(m))
}

// isOn reports whether a process was started with this mark or a longer one.
func (m mark) isOn(pid int) bool {
	env := environment(pid)
	return bytes.HasPrefix(env, []byte(m)) || bytes.Contains(env, []byte("\x00"+m))
}

func (m mark) endAll(ctx context.Context) error {
	return endTrees(ctx, grace, func(p process) bool { return m.isOn(p.pid) })
}

// A process is a row of the system's process table.
type process struct {
	pid, parent, session int
	born                 int64 // on the clock of now
	stopped              bool
}

func (p process) isYoungerThan(q process) bool {
	return p.born > q.born || p.born == q.born && p.pid > q.pid
}

// endTrees ends each process that isRoot picks, with all its kin. It looks
// again until none is left, since they may fork meanwhile. They get notice to end by themselves.
func endTrees(ctx context.Context, notice time.Duration, isRoot func(process) bool) error {
	began := time.Now()
	doomed := map[int]process{}
	for pause := time.Millisecond; ; pause = min(2*pause, 25*time.Millisecond) {
		table, err := processes()
		if err != nil {
			return fmt.Errorf("listing processes: %w", err)
		}
		warned := doomed
		isWarned := func(p process) bool { q, ok := warned[p.pid]; return ok && q.born == p.born }
		doomed = kin(table, func(p process) bool { return isWarned(p) || isRoot(p) })
		if len(doomed) == 0 {
			return nil
		}
		if time.Since(began) > patience/2 {
			return fmt.Errorf("processes %v can't be ended: they belong to another user, or are stuck in the kernel", slices.Sorted(maps.Keys(doomed)))
		}
		// The eldest goes first, or a shell would see its child die and run on.
		for _, p := range eldestFirst(doomed) {
			// A signal that fails shows as a process that is still there.
			if time.Since(began) >= notice {
				_ = syscall.Kill(p.pid, syscall.SIGKILL)
			} else if !isWarned(p) {
				_ = syscall.Kill(p.pid, syscall.SIGTERM)
				if p.stopped {
					_ = syscall.Kill(p.pid, syscall.SIGCONT)
				}
			}
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}

func eldestFirst(set map[int]process) []process {
	return slices.SortedFunc(maps.Values(set), func(p, q process) int {
		if p.isYoungerThan(q) {
			return 1
		}
		return -1
	})
}

// kin returns the roots, and all that descends from them or shares a session
// with them. It never holds this process, its ancestors or their sessions.
func kin(table map[int]process, isRoot func(process) bool) map[int]process {
	spared := map[int]bool{}
	for pid, depth := os.Getpid(), 0; pid != 0 && depth < len(table); pid, depth = table[pid].parent, depth+1 {
		spared[table[pid].session] = true
	}
	found, sessions := map[int]process{}, map[int]bool{}
	gather := func(belongs func(process) bool) (grew bool) {
		for pid, p := range table {
			if _, ok := found[pid]; !ok && !spared[p.session] && belongs(p) {
				found[pid], sessions[p.session], grew = p, true, true
			}
		}
		return grew
	}
	for grew := gather(isRoot); grew; {
		grew = gather(func(p process) bool { _, ok := found[p.parent]; return ok || sessions[p.session] })
	}
	return found
}
