package app_test

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"reeve/internal/agent/builtin"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/modeltest"
)

func isSummary(r modeltest.Request) bool { return strings.HasPrefix(r.System, "You write the notes") }

// strictWindow answers as a model that counts a token for each three bytes, and fails the test if it gets too many.
func strictWindow(t *testing.T, tokens int, answer func(modeltest.Request) modeltest.Reply) func(modeltest.Request) modeltest.Reply {
	return func(r modeltest.Request) modeltest.Reply {
		used := model.EstimateTokens(model.Request{System: r.System, Tools: r.Tools, Messages: r.Messages}) * 4 / 3
		if used > tokens {
			t.Errorf("a request of %d tokens", used)
			return modeltest.Reply{Fault: modeltest.TooLong}
		}
		reply := answer(r)
		reply.Usage = model.Usage{InputTokens: used, OutputTokens: 20}
		return reply
	}
}

// chatter is a step whose size is in its words, which pruning can't take.
func chatter(step int) modeltest.Reply {
	return modeltest.Reply{Text: fmt.Sprint("thought ", step, strings.Repeat(" and so on", 150)), Calls: []modeltest.Call{call("glob", "pattern", fmt.Sprint("*", step))}}
}

func TestALongSessionFitsASmallWindow(t *testing.T) {
	steps, err := strconv.Atoi(cmp.Or(os.Getenv("REEVE_STEPS"), "300"))
	if err != nil {
		t.Fatal(err)
	}
	var step atomic.Int32
	var last atomic.Value
	w := newWorld(t, strictWindow(t, 16000, func(r modeltest.Request) modeltest.Reply {
		if isSummary(r) {
			return say("What was learnt." + strings.Repeat(" More.", 200))
		}
		last.Store(string(r.Body))
		switch n := int(step.Add(1)); {
		case n == 1:
			return calls(call("todo", "items", []string{"the open to-do"}), call("bash", "command", "cat; echo never", "background", true))
		case n == 2:
			return calls(call("write", "path", "early.txt", "content", "x"))
		case n%250 == 0:
			return bash(fmt.Sprint("seq ", n*100))
		case n > steps:
			return say("ok")
		case n%20 == 0:
			return chatter(n)
		case n%5 == 0:
			return calls(call("read", "path", "long", "offset", n, "limit", 100))
		default:
			return calls(call("read", "path", "long", "offset", n, "limit", 1))
		}
	}))
	w.sh("seq 3000 > long; echo A standing rule > AGENTS.md")
	w.settings("context_window: 16000")
	r := w.run(0, "The first instruction", "--verify", "test -f early.txt")
	w.contains("the last request", last.Load().(string), "The first instruction", "test -f early.txt", "[pending] the open to-do", "job 1: cat; echo never",
		`you changed:\nearly.txt`, "What was learnt.", "A standing rule")
	if n := len(payloads[builtin.Compacted](w, r.events)); n < steps/200 || int(step.Load()) < steps {
		t.Errorf("%d compactions in %d steps", n, step.Load())
	}
}

func TestOldOutputIsPrunedFirstAndCanBeRecalled(t *testing.T) {
	pointer := regexp.MustCompile(`recall event (\d+)`)
	var recalled []string
	w := newWorld(t, strictWindow(t, 16000, func(r modeltest.Request) modeltest.Reply {
		found := pointer.FindStringSubmatch(string(r.Body))
		switch {
		case found == nil:
			return bash(fmt.Sprintf("seq 300; echo needle%d; seq 300", r.Step()))
		case recalled == nil:
			seq, _ := strconv.Atoi(found[1])
			recalled = []string{}
			return calls(call("recall", "event", seq), call("recall", "query", "NEEDLE1"))
		}
		recalled = append(recalled, r.Results()[0].Text, r.Results()[1].Text)
		return say("ok")
	}))
	w.settings("context_window: 16000")
	if r := w.run(0, "Work"); len(payloads[builtin.Compacted](w, r.events)) > 0 {
		t.Error("it was compacted, though pruning was enough")
	}
	w.contains("the event", recalled[0], "300\nneedle0\n1")
	w.contains("the search", recalled[1], "(bash seq 300; echo needle1")
}

func TestTheAgentGoesOnWhileItsSummaryIsWritten(t *testing.T) {
	begun, overtaken := make(chan struct{}), make(chan struct{})
	var step int
	var waited bool
	begin := sync.OnceFunc(func() { close(begun) })
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if isSummary(r) {
			begin()
			<-overtaken
			return say("what was learnt")
		}
		if strings.Contains(string(r.Body), "what was learnt") {
			return say("ok")
		}
		// From three quarters on, no step is answered until a summary is under way.
		if model.EstimateTokens(model.Request{System: r.System, Tools: r.Tools, Messages: r.Messages}) > 15000*78/100 && !waited {
			<-begun
			waited = true
			close(overtaken)
		}
		step++
		reply := chatter(step)
		reply.NoUsage = true
		return reply
	})
	w.settings("context_window: 16000, max_output_tokens: 1000")
	r := w.run(0, "Work")
	w.contains("the last request", string(w.lastAsked().Body), fmt.Sprint("thought ", step-3, " and so on"))
	if r.Usage.Calls != len(w.asked()) {
		t.Errorf("%d calls counted of %d", r.Usage.Calls, len(w.asked()))
	}
}

func TestASummaryIsWrittenInPiecesOrDoneWithout(t *testing.T) {
	for name, want := range map[string]string{"small": "notes up to thought", "broken": "- glob"} {
		t.Run(name, func(t *testing.T) {
			var step, pieces atomic.Int32
			thought := regexp.MustCompile(`thought \d+`)
			w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
				switch {
				case r.Model == "broken":
					return modeltest.Reply{Status: 401}
				case r.Model == "small" && len(r.Body) > 8000:
					return modeltest.Reply{Fault: modeltest.TooLong}
				case r.Model == "small":
					if pieces.Add(1) > 1 && !strings.Contains(r.LastText(), "notes up to") {
						t.Error("a piece came without the notes so far")
					}
					return say("notes up to " + thought.FindString(r.LastText()))
				case strings.Contains(string(r.Body), "were left out"):
					return say("ok")
				}
				return chatter(int(step.Add(1)))
			})
			w.settings("models: {fake: {context_window: 16000}}")
			w.write(w.home+"/config.yaml", w.read(w.home+"/config.yaml")+"summary_model: compat/"+name)
			k := payloads[builtin.Compacted](w, w.run(0, "The order").events)[0]
			w.contains("the last request", string(w.lastAsked().Body), "The order", want)
			if (k.Failure != "") != (name == "broken") || name == "small" && pieces.Load() < 4 {
				t.Errorf("%d pieces, and the failure %q", pieces.Load(), k.Failure)
			}
		})
	}
}
