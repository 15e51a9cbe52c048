package app_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"reeve/internal/guard/sandbox"
	"reeve/internal/op"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
)

// The backlog's repository. Every task makes a file of its own. Those of one kind add a
// line at the end of one list, and so conflict. Those of another come in pairs that each
// claim the same seat, which git merges and the workspace's check refuses.
const (
	seatCheck = `! grep -q '^[<=>]\{7\}' list && test -z "$(cat seats/* | sort | uniq -d)"`
	seatAgent = `name=$1 kind=$2 seat=$3
touch made/$name
if grep -q '^<<<<<<<' list; then grep -v '^[<=>|]\{7\}' list > new; mv new list; fi
case $kind in
list) grep -qx $name list || echo $name >> list ;;
seat) if grep -lx $seat seats/* | grep -qv "/$name$"; then echo $seat-$name; else echo $seat; fi > new; mv new seats/$name ;;
esac`
)

// TestABacklogLandsWholeThroughRandomKills works 50 tasks, 8 at a time, while Reeve is
// killed REEVE_KILLS times.
func TestABacklogLandsWholeThroughRandomKills(t *testing.T) {
	const tasks = 50
	kills := killCount(t)
	w := newWorld(t, nil)
	w.env = append(w.env, "TMPDIR="+t.TempDir())
	w.write(w.home+"/config.yaml", fmt.Sprintf("verify: [sh check.sh]\nboard: {land_rounds: %d}\n", tasks))
	if sandbox.Probe(t.Context(), "").Level != sandbox.Bubblewrap {
		w.addSettings("permissions: {mode: full}")
	}
	for name, content := range map[string]string{"check.sh": seatCheck, "agent.sh": seatAgent, "list": "start\n", "seats/none": "", "made/none": ""} {
		w.write(name, content)
	}
	w.commit()
	w.write("README", "the person's own edit\n")

	random := rand.New(rand.NewPCG(2, uint64(kills)))
	for i := 1; i <= tasks; i++ {
		name, kind := fmt.Sprint("t", i), []string{"plain", "seat", "seat", "plain", "list", "list", "plain", "plain", "plain", "plain"}[i%10]
		args, check := []string{"Task " + name, "--agent", fmt.Sprint("script:sh agent.sh ", name, " ", kind, " ", i/10)}, "test -f made/"+name
		if kind == "plain" && i > 3 {
			needed := fmt.Sprint("t", 1+random.IntN(i-1))
			args, check = append(args, "--after", needed), check+" && test -f made/"+needed
		}
		w.addTask(append(args, "--verify", check)...)
	}

	strategies, killed := []string{"merge", "squash", "rebase"}, 0
	for {
		p := w.startWork("--parallel", "8", "--land", "--no-preflight", "--strategy", strategies[killed%3])
		if killed < kills {
			// Each life is long enough that the kills are spread over the whole backlog.
			for range random.IntN(2 * 25 * tasks / kills) {
				p.next()
			}
			p.killAtRandom(random)
		}
		if r := p.wait(); r.code != -1 {
			if r.code != 0 {
				t.Fatalf("exit %d after %d kills: %s\n%s", r.code, killed, &p.stderr, w.sh("reeve task list"))
			}
			break
		}
		killed++
	}
	w.checkBacklog(tasks)
	t.Logf("%d kills", killed)
}

func (w *world) checkBacklog(tasks int) {
	pointed := strings.Fields(w.sh(`git reflog --format=%H "$(git branch --show-current)"`))
	if len(pointed) != tasks+1 {
		w.Errorf("the target has moved %d times for %d tasks", len(pointed)-1, tasks)
	}
	for _, commit := range pointed {
		w.sh(fmt.Sprintf("mkdir ../%s && git archive %[1]s | tar -x -C ../%[1]s && cd ../%[1]s && sh check.sh", commit))
	}
	sentBack := map[bool]int{}
	for _, task := range query[[]op.Task](w, "task", "list") {
		events := query[[]store.Event](w, "task", "events", task.ID)
		if landings := payloads[board.Landing](w, events); len(landings) != 1 || task.State != board.Landed {
			w.Errorf("%s is %s (%s), and has landed %d times", task.ID, task.State, task.Reason, len(landings))
		}
		for _, back := range payloads[board.SentBack](w, events) {
			sentBack[strings.Contains(back.Reason, "conflicts")]++
		}
		w.sh("git cat-file -e HEAD:made/" + task.ID)
	}
	if sentBack[true] == 0 || sentBack[false] == 0 {
		w.Errorf("%d conflicts and %d failures together were met, so not both were tried", sentBack[true], sentBack[false])
	}
	if got := w.sh("sort -u list | wc -l; cat seats/* | wc -l; git status --porcelain; git fsck --strict --no-dangling"); strings.Join(strings.Fields(got), " ") != "11 10 M README" {
		w.Errorf("the list's lines, the seats and the status are:\n%s", got)
	}
}
