//go:build e2e

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/store"
	"reeve/internal/work/automation"
	"reeve/internal/work/board"
)

const tooLate = "an answer to a worker that has lost its lease"

func shell(command string) modeltest.Reply {
	arguments, _ := json.Marshal(map[string]string{"command": command})
	return modeltest.Reply{Calls: []modeltest.Call{{Name: "bash", Arguments: string(arguments)}}}
}

// A storm is the scripted model of a cluster, which strikes a worker while that waits for its answer.
type storm struct {
	*cluster
	// blows are dealt to the next worker that has changed a file, and struck names it.
	blows  chan syscall.Signal
	struck chan string
	// frozen has, by file, what is closed when another node has gone on with its task.
	frozen sync.Map
}

var wantedFile = regexp.MustCompile(`Write made/\w+`)

func (s *storm) answer(r modeltest.Request) modeltest.Reply {
	_, file, _ := strings.Cut(wantedFile.FindString(fmt.Sprint(r.Messages[0])), " ")
	if file == "" {
		return modeltest.Reply{Text: "Noted."}
	} else if replaced, ok := s.frozen.LoadAndDelete(file); ok {
		close(replaced.(chan struct{}))
	}
	if !strings.HasSuffix(strings.TrimSpace(r.LastText()), "written") {
		return shell(fmt.Sprintf("mkdir -p made && echo done > %s && echo written", file))
	}
	if node := nodeOf(r); node != "server" {
		select {
		case blow := <-s.blows:
			s.strike(node, blow, file)
			return modeltest.Reply{Text: tooLate}
		default:
		}
	}
	return modeltest.Reply{Text: "It is there."}
}

func (s *storm) strike(node string, blow syscall.Signal, file string) {
	if s.signal(node, blow); blow == syscall.SIGSTOP {
		replaced := make(chan struct{})
		s.frozen.Store(file, replaced)
		select {
		case <-replaced:
		case <-s.t.Context().Done():
		}
		s.signal(node, syscall.SIGCONT)
	}
	s.struck <- node
}

// It works REEVE_CLUSTER_TASKS tasks on a repository that is known only by its URL.
func TestThreeNodesLoseNothingAndRepeatNothingThroughFailures(t *testing.T) {
	tasks, err := strconv.Atoi(cmp.Or(os.Getenv("REEVE_CLUSTER_TASKS"), "20"))
	must(t, err)
	s := &storm{blows: make(chan syscall.Signal, 1), struck: make(chan string, 1)}
	s.cluster = newCluster(t, s.answer, "--capacity", "1")
	disks := map[string]string{"first": t.TempDir(), "second": t.TempDir()}
	for name, disk := range disks {
		s.boot(name, disk, "worker", "--capacity", "2")
	}
	w := &witness{cluster: s.cluster, stream: s.listen()}
	chat := ask[op.SessionDetail](s.cluster, "POST /v1/sessions", map[string]string{"dir": t.TempDir()}).ID
	ask[any](s.cluster, "POST /v1/automations", map[string]string{"name": "tick", "dir": t.TempDir(), "yaml": "on: {every: 3s}\ndo: {script: 'true'}\n"})

	// Each fault has a batch of its own to meet, while the one before it is still landing.
	faults := slices.Repeat([]string{"kill", "freeze", "crash", "lose"}, max(tasks/50, 1))
	for n, fault := range faults {
		w.await("earlier landings", func() bool { return w.count["task.landed"] >= (2*n-1)*tasks/len(faults)/2 })
		over := s.unleash(fault, disks)
		for i := n * tasks / len(faults); i < (n+1)*tasks/len(faults); i++ {
			s.addTask(fmt.Sprint("t", i), "true")
			ask[any](s.cluster, "POST /v1/sessions/"+chat+"/messages", map[string]string{"text": fmt.Sprint("message ", i), "request_id": fmt.Sprint(i)})
		}
		w.await("the end of the fault "+fault, over)
	}
	w.await("all landings", func() bool { return w.count["task.landed"] >= tasks })
	// The target holds each task's file, by one commit each, whichever node looks.
	s.addTask("census", fmt.Sprintf(`test "$(ls made | wc -l) $(git log --format=%%s --first-parent | grep -c made/t)" = "%d %d"`, tasks+1, tasks))
	w.await("the census", func() bool { return w.count["task.landed"] > tasks })
	w.await("firings", func() bool { return len(s.firedFor()) >= 3 })
	ask[any](s.cluster, "POST /v1/automations/tick/pause", struct{}{})
	w.await("the last answer", func() bool {
		now := ask[op.SessionDetail](s.cluster, "GET /v1/sessions/"+chat, nil)
		return now.Status == "idle" && now.Queued == 0
	})

	all := every[store.Event](s.cluster, "/v1/events")
	w.await("the last event", func() bool { return len(w.heard) >= len(all) })
	for i, kept := range all {
		if heard := w.heard[i]; heard.Hash != kept.Hash || heard.Position != kept.Position {
			t.Errorf("the listener did not get each event once, in order: it heard %s of %s at %d, where the ledger has %s of %s at %d",
				heard.Type, heard.Stream, heard.Position, kept.Type, kept.Stream, kept.Position)
			break
		}
	}
	s.checkLedgers(all, chat, tasks)
	s.checkSchedule()
	t.Logf("%d tasks, %d faults, %d events, %d turns taken over", tasks, len(faults), len(all), w.count["session.recovered"])
	if w.count["session.recovered"] < len(faults)*3/4 {
		t.Error("too few faults met a turn")
	}
}

// unleash begins a fault, and returns what mends the cluster once that has happened.
func (s *storm) unleash(fault string, disks map[string]string) (over func() bool) {
	switch fault {
	case "crash":
		go func() {
			if err := s.database.Crash(s.t.Context()); err != nil {
				s.t.Error(err)
			}
			s.struck <- "the database"
		}()
	case "freeze":
		s.blows <- syscall.SIGSTOP
	default:
		s.blows <- syscall.SIGKILL
	}
	return func() bool {
		if len(s.struck) == 0 {
			return false
		}
		node := <-s.struck
		if fault == "lose" {
			disks[node] = s.t.TempDir()
		}
		if fault == "lose" || fault == "kill" {
			s.boot(node, disks[node], "worker", "--capacity", "2")
		}
		return true
	}
}

func (c *cluster) addTask(name, check string, needs ...string) string {
	c.t.Helper()
	return ask[op.TaskDetail](c, "POST /v1/tasks", map[string]any{
		"title": "Write made/" + name, "repo": []string{c.repo}, "verify": []string{"test -f made/" + name + " && " + check},
		"land": len(needs) == 0, "request_id": name, "needs": append([]string{}, needs...),
	}).ID
}

// A witness keeps what a listener has heard.
type witness struct {
	*cluster
	stream <-chan store.Event
	heard  []store.Event
	count  map[string]int
}

// await looks again at each event, of which a schedule makes one now and then. A task that ends badly ends the test.
func (w *witness) await(what string, holds func() bool) {
	w.t.Helper()
	if w.count == nil {
		w.count = map[string]int{}
	}
	for deadline, landed := time.After(patience/2), w.count["task.landed"]; !holds(); {
		select {
		case e := <-w.stream:
			w.heard = append(w.heard, e)
			if w.count[e.Type]++; w.count["task.landed"] > landed {
				deadline, landed = time.After(patience/2), w.count["task.landed"]
			}
			var now struct{ State board.State }
			if _ = json.Unmarshal(e.Data, &now); e.Type == "task.changed" && slices.Contains([]board.State{board.Failed, board.Unverified, board.Waiting}, now.State) {
				w.t.Fatalf("%s: %s", e.Stream, e.Data)
			}
		case <-deadline:
			w.t.Fatalf("waiting for %s, after %v\n%+v", what, w.count, every[struct{ ID, State, Reason, Activity string }](w.cluster, "/v1/tasks"))
		}
	}
}

func (c *cluster) checkLedgers(all []store.Event, chat string, tasks int) {
	inTurn, landings, seen := map[string]bool{}, map[string]int{}, map[string]int{}
	for _, e := range all {
		var data struct {
			Text   string
			CallID string `json:"call_id"`
		}
		switch _ = json.Unmarshal(e.Data, &data); e.Type {
		case "session.created":
			if verdict := ask[op.Chain](c, "GET /v1/sessions/"+e.Stream+"/chain", nil); !verdict.OK {
				c.t.Errorf("the chain of %s is broken", e.Stream)
			}
		case "turn.started", "turn.ended":
			if inTurn[e.Stream] = !inTurn[e.Stream]; inTurn[e.Stream] != (e.Type == "turn.started") {
				c.t.Errorf("%s has had two turns at once, at event %d", e.Stream, e.Seq)
			}
		case "tool.finished":
			if seen[e.Stream+data.CallID]++; seen[e.Stream+data.CallID] > 1 {
				c.t.Errorf("%s has two results for one call, at event %d", e.Stream, e.Seq)
			}
		case "user.message":
			seen[e.Stream+data.Text]++
		case "task.landed":
			landings[e.Stream]++
		}
		if strings.Contains(string(e.Data), tooLate) {
			c.t.Errorf("a replaced worker wrote event %d of %s", e.Seq, e.Stream)
		}
	}
	for i := range tasks {
		if times := seen[fmt.Sprint(chat, "message ", i)]; times != 1 {
			c.t.Errorf("message %d was taken %d times", i, times)
		}
	}
	listed := every[op.Task](c, "/v1/tasks")
	for _, task := range listed {
		if landings[task.ID] != 1 || task.State != board.Landed || len(listed) != tasks+1 {
			c.t.Errorf("%s, one of %d, is %s, and has landed %d times", task.ID, len(listed), task.State, landings[task.ID])
		}
	}
}

func (c *cluster) firedFor() (times []time.Time) {
	for _, f := range every[automation.Firing](c, "/v1/automations/tick/firings") {
		// One with no data only tells of times that were missed.
		if len(f.Data) > 0 {
			var due struct{ Time time.Time }
			must(c.t, json.Unmarshal(f.Data, &due))
			times = append(times, due.Time)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	return times
}

func (c *cluster) checkSchedule() {
	times := c.firedFor()
	for i := 1; i < len(times); i++ {
		if times[i].Sub(times[i-1]) < 3*time.Second {
			c.t.Errorf("the schedule fired for %s and for %s", times[i-1], times[i])
		}
	}
}

// The frozen worker loses the queue but not its task, which no other may take.
func TestAWorkerFrozenInALandingLandsOnWhatCameMeanwhile(t *testing.T) {
	s := &storm{}
	s.cluster = newCluster(t, s.answer, "--no-turns")
	w := &witness{cluster: s.cluster, stream: s.listen()}
	s.boot("plain", t.TempDir(), "worker")
	// The other worker's git waits at a gate, once, as it is about to move the target.
	bin := t.TempDir()
	gate := filepath.Join(bin, "gate")
	must(t, syscall.Mkfifo(gate, 0o600))
	must(t, os.WriteFile(filepath.Join(bin, "git"), fmt.Appendf(nil,
		"#!/bin/sh\ncase $* in *'reeve: land'*) test ! -e %[1]s || { cat %[1]s; rm %[1]s; } ;; esac\nPATH=${PATH#*:} exec git \"$@\"\n", gate), 0o700))
	s.env = append(s.env, "PATH="+bin+":"+os.Getenv("PATH"))
	s.boot("special", t.TempDir(), "worker", "--label", "gpu")
	slow := s.addTask("slow", "true", "gpu")
	w.await("the proof", func() bool { return ask[op.Task](s.cluster, "GET /v1/tasks/"+slow, nil).State == board.Verified })

	ask[any](s.cluster, "POST /v1/tasks/"+slow+"/land", struct{}{})
	moving, err := os.OpenFile(gate, os.O_WRONLY, 0)
	must(t, err)
	s.signal("special", syscall.SIGSTOP)
	s.addTask("quick", "true")
	w.await("a landing past the frozen worker", func() bool { return w.count["task.landed"] == 1 })
	must(t, moving.Close())
	s.signal("special", syscall.SIGCONT)
	w.await("the frozen worker's landing", func() bool { return w.count["task.landed"] == 2 })
	s.addTask("census", `test "$(echo $(ls made))" = "census quick slow"`)
	w.await("the census", func() bool { return w.count["task.landed"] == 3 })
}

func TestWorkGoesToAWorkerWithItsLabelAndAnyServerShowsIt(t *testing.T) {
	s := &storm{}
	var workers sync.Map
	s.cluster = newCluster(t, func(r modeltest.Request) modeltest.Reply {
		workers.Store(nodeOf(r), true)
		return s.answer(r)
	}, "--no-turns")
	w := &witness{cluster: s.cluster, stream: s.listen()}
	ask[any](s.cluster, "PUT /v1/secrets/SHARED", map[string]string{"value": "known-to-all-nodes-42"})
	ask[any](s.cluster, "POST /v1/settings/set", map[string]string{"key": "sandbox.env", "value": "[SHARED]"})
	s.boot("plain", t.TempDir(), "worker")
	id := s.addTask("special", `test "${#SHARED}" = 21`, "gpu")
	s.boot("special", t.TempDir(), "worker", "--label", "gpu")
	w.await("the proof", func() bool { return ask[op.Task](s.cluster, "GET /v1/tasks/"+id, nil).State == board.Verified })
	// What a person's command changes on the server is proved and landed by the worker.
	s.env = append(s.env, "REEVE_SERVER="+s.url)
	s.exits(0, os.Getenv(binaryVariable), "task", "exec", id, "touch by-hand")
	s.exits(0, os.Getenv(binaryVariable), "task", "land", id)
	w.await("the landing", func() bool { return w.count["task.landed"] == 1 })
	for node := range workers.Range {
		if node != "special" {
			t.Errorf("%s worked on it", node)
		}
	}

	s.env = append(s.env, "REEVE_SERVER="+s.serve("late", t.TempDir(), "--no-turns"))
	if diff := s.exits(0, os.Getenv(binaryVariable), "task", "diff", id); !strings.Contains(diff, "made/special") || !strings.Contains(diff, "by-hand") {
		t.Errorf("a new server shows the diff as:\n%s", diff)
	}
	nodes := ask[op.Cluster](s.cluster, "GET /v1/nodes", nil).Nodes
	i := slices.IndexFunc(nodes, func(n op.NodeInfo) bool { return slices.Contains(n.Labels, "gpu") })
	s.exits(0, os.Getenv(binaryVariable), "node", "drain", nodes[i].ID)
	must(t, s.node("special").Wait())
}

func TestATenantsTaskIsWorkedOnANodeThatHasNeverSeenIt(t *testing.T) {
	s := &storm{}
	s.cluster = newCluster(t, s.answer, "--no-turns")
	s.boot("worker", t.TempDir(), "worker")
	s.env = append(s.env, "REEVE_SERVER="+s.url)
	s.exits(0, "sh", "-ec", `"$0" tenant create acme --provider compat --repository "$PWD"; export REEVE_TENANT=acme
		echo known-to-the-tenant-42 | "$0" secret set OWN; "$0" settings set sandbox.env [OWN]
		"$0" run --worktree --verify 'test -f made/theirs && test ${#OWN} = 22' "Write made/theirs"`, os.Getenv(binaryVariable))
	s.git("cat-file", "-e", "reeve/write-made-theirs:made/theirs")
}
