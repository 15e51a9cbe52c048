//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"reeve/internal/platform/model/modeltest"
)

func TestTrialsArePlottedAsTheyAreMade(t *testing.T) {
	var trial atomic.Int32
	opened := make(chan struct{})
	s := newSite(t, "", func(r modeltest.Request) modeltest.Reply {
		if r.Step() > 0 {
			return modeltest.Reply{Text: "Change the cost " + markup}
		}
		select {
		case <-opened:
		case <-r.Context.Done():
			return modeltest.Reply{}
		}
		return call("bash", fields{"command": "echo " + []string{"800", "950", "broken", "800", "500"}[trial.Add(1)-1] + " >> costs"})
	})
	s.commit("costs", "1000\n")
	s.visit("/studies")
	s.See("main", "reeve optimize --metric")
	id := strings.TrimSpace(s.reeve("optimize", "start", "--goal", "Cut the cost "+markup, "--trials", "5", "--attempts", "1", "--verify", "! grep broken costs",
		"--metric", "echo $(($(tail -1 costs) + $(od -An -N1 -tu1 /dev/urandom) / 8)) ms"))
	s.Click("main a", "Cut the cost")
	s.See("#round1", "unfinished")
	s.Click("button", "Stop")
	s.See("main", "Cancelled by")
	close(opened)
	s.Click("button", "Go on")
	s.See("main .notice", "Measured again")
	s.See("#round3", "failed")
	s.Until(`document.querySelectorAll(".study-plot circle").length === 5`)
	s.inspect()
	s.Resize(390, 800)
	s.visit("/studies/" + id)
	s.inspect()
}

func TestAnEvaluationShowsItsScoresWithIntervals(t *testing.T) {
	s := newSite(t, "", nil)
	s.commit("value", "1\n")
	must(t, os.WriteFile(filepath.Join(s.dir, "value"), []byte("2\n"), 0o644))
	s.commit("tests/two.sh", "grep 2 value\n")
	id := strings.TrimSpace(s.reeve("eval", "start", "--verify", "sh {files}", "--agent", "script:echo 2 > value", "--agent", "script:true # "+markup))
	s.visit("/studies/" + id)
	s.See("[aria-label=Scores]", "21% to 100%")
	s.See("[aria-label=Tasks]", "nothing was changed")
	s.inspect()
	s.Resize(390, 800)
	s.inspect()
}
