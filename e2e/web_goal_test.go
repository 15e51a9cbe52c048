//go:build e2e

package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"reeve/internal/platform/model/modeltest"
)

func TestWebApprovesAnEditedPlanAndShowsItsGraphLive(t *testing.T) {
	title, _ := json.Marshal("Make b " + markup)
	const whole = `"checks":["test -f d"],"criteria":["It reads well"]`
	release := make(chan struct{})
	s := newSite(t, "permissions: {mode: full}", func(r modeltest.Request) modeltest.Reply {
		body := string(r.Body)
		switch {
		case strings.Contains(body, "You are a judge"):
			return modeltest.Reply{Text: `{"rulings":[{"criterion":1,"accepted":true,"reason":"It does.","citations":[{"source":"d","quote":"made d"}]}]}`}
		case strings.Contains(body, "You are a strategist"):
			return modeltest.Reply{Text: "Name it c."}
		case strings.Contains(body, "This is a replan"):
			return modeltest.Reply{Text: `{"intake":"plan","tasks":[{"key":"c2","title":"Make c","after":["a"],"checks":["test -f c"]},{"key":"d","title":"Make d","after":["b","c2"],` + whole + `}]}`}
		case strings.Contains(body, "You are the planner"):
			return modeltest.Reply{Text: `{"intake":"plan",` + whole + `,"tasks":[{"key":"a","title":"Make a","checks":["test -f a"]},{"key":"b","title":` + string(title) +
				`,"after":["a"],"checks":["test -f b"]},{"key":"c","title":"Make x","after":["a"],"checks":["test -f c"]},{"key":"d","title":"Make d","after":["b","c"],` + whole + `}]}`}
		case r.Step() > 0:
			return modeltest.Reply{Text: "Done."}
		}
		_, name, _ := strings.Cut(r.LastText(), "Make ")
		if name = name[:1]; name == "b" {
			select {
			case <-release:
			case <-r.Context.Done():
			}
		}
		return modeltest.Reply{Calls: []modeltest.Call{{Name: "write", Arguments: `{"path":"` + name + `","content":"made ` + name + `"}`}}}
	})
	s.reeve("workspace", "add", ".")
	s.visit("/goals")
	s.Click("#new-goal textarea", "")
	s.Press("Build the four parts")
	s.inspect()
	s.Click("#new-goal button", "Plan it")
	s.See("#node-b", markup)
	s.inspect()

	s.Click("button", "Edit the plan")
	s.Until(`((field) => (field.value = field.value.replace("Make a", "Make a first"), true))(document.querySelector("#edit-plan textarea"))`)
	s.Click("#edit-plan button", "Save")
	s.See("#node-a", "Make a first")
	s.Click(".task-head button", "Approve")

	s.See("#node-t2", "landed")
	s.See("#node-t3", "running")
	s.See("#node-t4", "unverified")
	s.See("#node-t5", "blocked")
	s.inspect()
	close(release)
	s.See("#node-t4", "replanned")
	s.See("#node-t7", "landed")
	s.See("#contract", "It does.")
	s.See(".task-head", "verified")
	s.inspect()
	s.visit("/tasks/t1/evidence")
	s.See("#judged", "made d")
	s.inspect()
}

func TestWebComparesWaysSideBySideAndKeepsOne(t *testing.T) {
	s := newSite(t, "permissions: {mode: full}", func(modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Text: `{"ranking":["t2","t3"],"reason":"It is shorter."}`}
	})
	s.reeve("task", "add", "Make the file", "--verify", "test -f made", "--attempts", "1",
		"--agent", "script:echo short > made", "--agent", "script:(echo long; seq 5) > made", "--agent", "script:echo astray > other")
	s.visit("/tasks/t1/compare")
	s.See("#way-t2", "kept")
	s.See("#way-t3", "long")
	s.See(".task-head", "verified")
	s.inspect()
	s.Click("#keep-t3", "")
	s.See("#way-t3", "kept by")
	s.Click(".task-head button", "Land")
	s.See(".task-head", "landed")
	if patch := s.reeve("task", "diff", "t1"); !strings.Contains(patch, "+long") {
		t.Errorf("what landed is %s", patch)
	}
}
