package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"reeve/internal/work/checkout"
)

const (
	largeFiles, filesInFolder = 20_000, 100
	checkoutRounds            = 7
	trivialTasks              = 100
	fewTasks, manyTasks       = 100, 10_000
)

// shellLoop does for each task what Reeve does, with git alone: the check before the
// work, the work, the check on a clean copy of it, its diff, a look for later changes,
// a merge, the check on a clean copy of that, and the move of the target. Each branch begins before the one ahead of it has
// landed, as it does when tasks run side by side.
const shellLoop = `
check() { git worktree add -q --detach ../copy $1; (cd ../copy && run "test -f t$i"); status=$?; git worktree remove --force ../copy; return $status; }
base=$(git rev-parse main)
for i in $(seq $TASKS); do
	git worktree add -q -b t$i ../work $base
	check $base && exit 1
	(cd ../work && echo t$i | run 'read name; touch $name' && git add -A && git commit -qm t$i) || exit 1
	check t$i && git diff --numstat --patch $base t$i > /dev/null && test -z "$(git -C ../work status --porcelain)" || exit 1
	base=$(git rev-parse main)
	merged=$(git commit-tree -p main -p t$i -m t$i $(git merge-tree --write-tree main t$i))
	check $merged && git merge -q --ff-only $merged && git worktree remove ../work || exit 1
done`

// How the loop runs the agent and the checks: as they are, or in a bare sandbox with no
// proxy, no hidden secrets and no supervisor.
const (
	unconfined = `run() { sh -c "$1"; }`
	confined   = `run() { bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --bind "$PWD" "$PWD" sh -c "$1"; }`
)

// A yard is a folder with a repository, and a home for Reeve.
type yard struct {
	*lab
	dir string
}

func (l *lab) newYard(ctx context.Context, files int) (yard, error) {
	dir, err := os.MkdirTemp(l.scratch, "yard-")
	y := yard{l, dir}
	for i := 0; i < files && err == nil; i++ {
		folder := filepath.Join(y.repository(), fmt.Sprint("d", i/filesInFolder))
		err = errors.Join(os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, fmt.Sprint("f", i)), []byte(strings.Repeat(fmt.Sprintln("line of file", i), 50)), 0o600))
	}
	if err == nil {
		_, err = y.sh(ctx, "git init -q -b main && git config user.name P && git config user.email p@example.com && git config gc.auto 0 && git add -A && git commit -qm start && git gc -q")
	}
	return y, err
}

func (y yard) repository() string { return filepath.Join(y.dir, "repository") }
func (y yard) data() string       { return filepath.Join(y.dir, "reeve") }

// program is a command in the repository, with the yard's home.
func (y yard) program(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir = y.repository()
	cmd.Env = []string{"PATH=" + y.scratch + ":" + os.Getenv("PATH"), "HOME=" + y.dir, "REEVE_HOME=" + y.data(), fmt.Sprint("TASKS=", trivialTasks)}
	return cmd
}

// sh runs a script in the repository, and returns how long it took.
func (y yard) sh(ctx context.Context, script string) (time.Duration, error) {
	cmd := y.program(ctx, "sh", "-c", script)
	began := time.Now()
	_, err := output(cmd)
	return time.Since(began), err
}

// addTasks puts tasks on the board that each make the file that their title names.
func (y yard) addTasks(ctx context.Context, count int, flags string) error {
	var backlog strings.Builder
	for i := 1; i <= count; i++ {
		fmt.Fprintf(&backlog, "- [ ] t%d\n  verify: test -f t%[1]d\n", i)
	}
	if err := os.WriteFile(filepath.Join(y.dir, "backlog.md"), []byte(backlog.String()), 0o600); err != nil {
		return err
	}
	_, err := y.sh(ctx, `reeve task import ../backlog.md --agent 'script:read name; touch $name' `+flags)
	return err
}

// secondCheckout times a task's checkout of a repository that Reeve has a mirror of.
func secondCheckout(ctx context.Context, l *lab) (s section, err error) {
	progress("Checking %d files out", largeFiles)
	y, err := l.newYard(ctx, largeFiles)
	if err != nil {
		return s, err
	}
	ways := []func(name string) error{
		func(name string) error {
			plan, err := checkout.ForTask(ctx, y.data(), name, name, []checkout.Origin{{Path: y.repository()}}, nil)
			if err == nil {
				_, err = checkout.Open(y.data(), name, plan).Prepare(ctx, nil, nil)
			}
			_, errLast := os.Stat(filepath.Join(plan.Root, fmt.Sprintf("d%d/f%d", (largeFiles-1)/filesInFolder, largeFiles-1)))
			return errors.Join(err, errLast)
		},
		func(name string) error {
			_, err := y.sh(ctx, fmt.Sprintf("git worktree add -q -b %s ../%[1]s", name))
			return err
		},
	}
	var times [2][]float64
	for round := range checkoutRounds + 1 {
		for turn := range ways {
			// Neither pays for writing out what the other has made.
			syscall.Sync()
			i, began := (round+turn)%2, time.Now()
			if err := ways[i](fmt.Sprint("round", round)); err != nil {
				return s, err
			}
			if round > 0 {
				times[i] = append(times[i], milliseconds(time.Since(began)))
			}
		}
	}
	ours, theirs := median(times[0]), median(times[1])
	return section{
		columns: []string{"Reeve", "`git worktree add`"},
		rows:    []row{{fmt.Sprintf("A second checkout of 20,000 files, median of %d", checkoutRounds), "%.0f ms", []float64{ours, theirs}}},
		targets: []target{{"A second checkout takes at most 1.2 times `git worktree add`", "%.0f ms", ours, 1.2 * theirs}},
	}, os.RemoveAll(y.dir)
}

// backlog times trivial tasks from the board to the target.
func backlog(ctx context.Context, l *lab) (s section, err error) {
	ways := []string{"reeve work --land", confined + shellLoop, "REEVE_MODE=full reeve work --land", unconfined + shellLoop}
	times := make([][]float64, len(ways))
	for round := range l.stepRuns {
		progress("Landing %d tasks, round %d", trivialTasks, round+1)
		for turn := range ways {
			i := (round + turn) % len(ways)
			took, err := l.landAll(ctx, ways[i])
			if err != nil {
				return s, err
			}
			times[i] = append(times[i], took.Seconds())
		}
	}
	s.columns = []string{"Reeve", "A shell loop"}
	for i, how := range []string{"in a sandbox", "with no sandbox"} {
		ours, theirs := median(times[2*i]), median(times[2*i+1])
		s.rows = append(s.rows, row{fmt.Sprintf("%d trivial tasks proved and landed %s, median of %d", trivialTasks, how, l.stepRuns), "%.1f s", []float64{ours, theirs}})
		s.targets = append(s.targets, target{"100 trivial tasks take at most 1.5 times the shell loop, both " + how, "%.1f s", ours, 1.5 * theirs})
	}
	return s, nil
}

func (l *lab) landAll(ctx context.Context, script string) (took time.Duration, err error) {
	y, err := l.newYard(ctx, 10)
	if err == nil && strings.Contains(script, "reeve") {
		err = y.addTasks(ctx, trivialTasks, "")
	}
	if err != nil {
		return 0, err
	}
	syscall.Sync()
	if took, err = y.sh(ctx, script); err == nil {
		_, err = y.sh(ctx, `test "$(git ls-tree --name-only main | grep -c ^t)" = $TASKS && test -f t$TASKS`)
	}
	return took, errors.Join(err, os.RemoveAll(y.dir))
}

// listing compares a page of a small board with one of a large board.
func listing(ctx context.Context, l *lab) (s section, err error) {
	var services []service
	for _, count := range []int{fewTasks, manyTasks} {
		progress("Filling a board with %d tasks", count)
		y, err := l.newYard(ctx, 1)
		if err != nil {
			return s, err
		}
		if err := y.addTasks(ctx, count, "--no-start"); err != nil {
			return s, err
		}
		service := l.reeveService(fmt.Sprint(count, "-tasks"))
		service.env = append(service.env, "REEVE_HOME="+y.data())
		services, s.columns = append(services, service), append(s.columns, fmt.Sprint(count, " tasks"))
	}
	var first, last [2][]float64
	for range l.runs {
		for i, count := range []int{fewTasks, manyTasks} {
			r, err := services[i].start(ctx)
			if err != nil {
				return s, err
			}
			head, errHead := r.timeReads(ctx, fmt.Sprint("/v1/tasks?limit=", pageSize))
			tail, errTail := r.timeReads(ctx, fmt.Sprintf("/v1/tasks?state=open&limit=%d&cursor=%d.", pageSize, count-pageSize))
			if r.stop(); errHead != nil || errTail != nil {
				return s, errors.Join(errHead, errTail)
			}
			first[i], last[i] = append(first[i], head), append(last[i], tail)
		}
	}
	s.rows = []row{
		{"The first 50 tasks", "%.2f ms", []float64{median(first[0]), median(first[1])}},
		{"The last 50 that are open", "%.2f ms", []float64{median(last[0]), median(last[1])}},
	}
	for _, r := range s.rows {
		s.targets = append(s.targets, target{r.label + " are listed as quickly, within a fifth, on a board of 10,000", "%.2f ms", r.values[1], 1.2 * r.values[0]})
	}
	return s, nil
}
