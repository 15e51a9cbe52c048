package main

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"reeve/internal/platform/model"
	"reeve/internal/platform/model/modeltest"
)

// after is the request that follows steps with these outputs.
func after(outputs ...string) modeltest.Request {
	r := modeltest.Request{Messages: []model.Message{{Role: model.User}}}
	for _, out := range outputs {
		r.Messages = append(r.Messages, model.Message{Role: model.Assistant},
			model.Message{Role: model.User, Parts: []model.Part{{Kind: model.ResultPart, Result: &model.Result{Text: out}}}})
	}
	return r
}

func TestRunCountsOnlyIfEveryStepRan(t *testing.T) {
	shell := func(command string) string {
		out, err := output(exec.CommandContext(t.Context(), "sh", "-c", command))
		if err != nil {
			t.Fatal(err)
		}
		return out
	}
	for name, c := range map[string]struct {
		tool               func(command string) string
		requests, rejected int
		forgets            bool
		want               string
	}{
		"all ran":         {tool: shell, requests: 3, want: ""},
		"only echoed":     {tool: func(command string) string { return command }, requests: 3, want: "step 1 returned"},
		"stale output":    {tool: func(string) string { return "step-1-ran" }, requests: 3, want: "step 2 returned"},
		"stopped early":   {tool: shell, requests: 2, want: "2 came"},
		"had to retry":    {tool: shell, requests: 3, rejected: 1, want: "4 came"},
		"dropped history": {tool: shell, requests: 3, forgets: true, want: "holds 1 steps"},
	} {
		t.Run(name, func(t *testing.T) {
			s := &script{steps: 2, shell: func(command string) modeltest.Call { return modeltest.Call{Arguments: command} }}
			var outputs []string
			for range c.requests {
				for _, call := range s.answer(after(outputs...)).Calls {
					if c.forgets {
						outputs = nil
					}
					outputs = append(outputs, c.tool(call.Arguments))
				}
			}
			err := s.verdict(c.requests + c.rejected)
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestStepTimesLeaveOutTheServer(t *testing.T) {
	at := time.UnixMilli
	got := gaps([]visit{{received: at(0), answered: at(50)}, {received: at(53), answered: at(90)}, {received: at(97), answered: at(200)}})
	if want := []float64{3, 7}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestMemoryCountsDescendants(t *testing.T) {
	if _, err := os.Stat("/proc/thread-self/children"); err != nil {
		t.Skip("no process trees in /proc")
	}
	cmd := exec.CommandContext(t.Context(), "sh", "-c", `sh -c 'echo ready; read line'; :`)
	stdin, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = stdin.Close(), cmd.Wait() }()
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	pid := strconv.Itoa(cmd.Process.Pid)
	tree := treeBytes(pid, "VmHWM")
	if alone, err := procBytes("/proc/"+pid+"/status", "VmHWM"); err != nil || tree <= alone {
		t.Errorf("the tree holds %d bytes and its root %d (%v)", tree, alone, err)
	}
}

func TestIdleTimeCountsWhatAnAppLeavesInTheBackground(t *testing.T) {
	if _, err := os.Stat("/proc/thread-self/children"); err != nil {
		t.Skip("no process trees in /proc")
	}
	if err := adoptOrphans(true); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = adoptOrphans(false) }()
	// The daemon has no parent and ignores the hang-up. It works until the kernel has charged it ten ticks.
	const daemon = `trap "" HUP; until read -r _ _ _ _ _ _ _ _ _ _ _ _ _ user system _ </proc/$$/stat; [ $((user+system)) -ge 10 ]; do :; done; echo worked; exec tail -f /dev/null`
	w, err := openPane(exec.CommandContext(t.Context(), "sh", "-c", `(sh -c "$0" &); read line`, daemon))
	if err != nil {
		t.Fatal(err)
	}
	_, err = w.shows(t.Context(), w.began, "", "worked")
	used, app := cpuTime(descendants(os.Getpid())), cpuTime(append(descendants(w.Cmd.Process.Pid), w.Cmd.Process.Pid))
	w.close()
	if err != nil || used-app < 90*time.Millisecond {
		t.Errorf("all used %v, and the app %v (%v)", used, app, err)
	}
	if left := descendants(os.Getpid()); len(left) > 0 {
		t.Errorf("%v still run", left)
	}
}

func TestReportHoldsReeveToTheBestPeer(t *testing.T) {
	for reeve, missed := range map[float64]bool{50: false, 51: true} {
		times := row{"Time", "%.0f ms", []float64{reeve, 900, 100}}
		r := report{sections: []section{{targets: []target{times.against("Half", 0.5)}}}}
		if r.missed() != missed || strings.Contains(r.String(), "missed") != missed {
			t.Errorf("missed is %v, want %v:\n%s", r.missed(), missed, r)
		}
	}
}

func TestWriteChangesOnlyWhatIsBetweenTheMarks(t *testing.T) {
	r, path := report{setting: "new"}, filepath.Join(t.TempDir(), "page.md")
	for old, want := range map[string]string{
		"above\n" + beginMark + "old\n" + endMark + "below\n": "above\n" + beginMark + r.String() + endMark + "below\n",
		"above\n" + beginMark + "no end\n":                    "above\n" + beginMark + "no end\n",
	} {
		if err := os.WriteFile(path, []byte(old), 0o600); err != nil {
			t.Fatal(err)
		}
		err := r.writeInto(path)
		if got, _ := os.ReadFile(path); string(got) != want || (err != nil) != (old == want) {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
}
