package app_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/agent/spend"
	"reeve/internal/op"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/attention"
)

// budgets sets them, for a model whose longest answer costs ten cents.
func (w *world) budgets(caps string) {
	w.write(w.home+"/next.yaml", fmt.Sprintf("model: compat/fake\npermissions: {mode: full}\nbudgets: {%s}\nproviders:\n"+
		"  compat: {base_url: %q, price: {input: 1, output: 1}, max_output_tokens: 100000}\n  dark: {base_url: %[2]q}\n", caps, w.url+"/v1"))
	w.sh(`mv "$REEVE_HOME/next.yaml" "$REEVE_HOME/config.yaml"`)
}

// dearest makes a reply cost all that the request allows.
func dearest(r modeltest.Request, reply modeltest.Reply) modeltest.Reply {
	var sent struct {
		MaxTokens int `json:"max_tokens"`
	}
	_ = json.Unmarshal(r.Body, &sent)
	reply.Usage = model.Usage{InputTokens: 100, OutputTokens: cmp.Or(sent.MaxTokens, 1_000_000)}
	return reply
}

func spendthrift(r modeltest.Request) modeltest.Reply {
	return dearest(r, calls(call("read", "path", "README", "limit", r.Step()+1)))
}

func (w *world) spent() float64 {
	return query[spend.Row](w, "usage", "total").KnownCostUSD
}

func (w *world) spentJustUnder(limit float64) {
	w.Helper()
	if spent := w.spent(); spent > limit || spent < limit-0.02 {
		w.Errorf("$%f is spent of $%f", spent, limit)
	}
}

func warnings(w *world, r result) (percents []int) {
	for _, warning := range payloads[spend.Warning](w, r.events) {
		percents = append(percents, warning.Percent)
	}
	return percents
}

func TestThirtyParallelRunsNeverPassTheDaysBudget(t *testing.T) {
	// No call is answered until nine, all that the budget has room for, are under way.
	var arrived atomic.Int64
	room := make(chan struct{})
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if arrived.Add(1) == 9 {
			close(room)
		}
		<-room
		return spendthrift(r)
	})
	w.budgets("day: 1")
	var all []*process
	for range 30 {
		all = append(all, w.start("Work"))
	}
	warned := map[int]int{}
	for _, p := range all {
		r := p.expect(5)
		w.contains("the result", r.Reason+r.Hint, "the day's budget of $1.00", "is spent", "Raise budgets.day")
		for _, percent := range warnings(w, r) {
			warned[percent]++
		}
	}
	w.spentJustUnder(1)
	if b := query[[]op.Budget](w, "usage", "budgets")[0]; b.ReservedUSD != 0 || warned[80] != 1 || warned[100] != 1 {
		t.Errorf("%+v, warnings %v", b, warned)
	}
}

func TestServerTurnsAndRunsShareTheDaysBudget(t *testing.T) {
	w := newWorld(t, spendthrift)
	w.budgets("day: 2")
	s := w.serve()
	type made struct{ ID string }
	workspace := request[made](s, "POST /v1/workspaces", object{"path": w.dir})
	var ids []string
	for range 30 {
		ids = append(ids, request[made](s, "POST /v1/sessions", object{"workspace": workspace.ID}).ID)
	}
	events, local := s.follow("/v1/events?after=0"), w.start("Work")
	for _, id := range ids {
		s.expect(202, "POST /v1/sessions/"+id+"/messages", object{"text": "Work"})
	}
	for range len(ids) + 1 {
		w.contains("the result", string(events.await("run.ended").Data), `"outcome":"limit"`, "budgets.day")
	}
	local.expect(5)
	w.spentJustUnder(2)
}

func TestCallsWaitForOthersReservationsAndAreNotCutShort(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Hello")))
	w.budgets("day: 0.15")
	var all []*process
	for range 8 {
		all = append(all, w.start("Work"))
	}
	for _, p := range all {
		p.expect(0)
	}
	for _, r := range w.asked() {
		w.contains("the request", string(r.Body), `"max_tokens":100000`)
	}
}

func TestADeadProcessesReservationIsFreed(t *testing.T) {
	var calls atomic.Int64
	w := newWorld(t, func(modeltest.Request) modeltest.Reply {
		if calls.Add(1) == 1 {
			return modeltest.Reply{Fault: modeltest.Stall}
		}
		return say("Hello")
	})
	w.budgets("day: 0.15")
	first := w.start("Work")
	first.await("model.requested")
	second := w.start("Work")
	second.await("turn.started")
	if b := query[[]op.Budget](w, "usage", "budgets")[0]; b.ReservedUSD < 0.1 || len(w.asked()) > 1 {
		t.Fatalf("%+v after %d calls", b, len(w.asked()))
	}
	w.must(first.Process.Kill())
	calls.Add(1)
	lost := *payloads[session.ModelRequested](w, first.wait().events)[0].Estimate.CostUSD
	second.expect(0)

	// The lost call counts once: at first as abandoned, and then by its receipt.
	counted := func(want float64) {
		t.Helper()
		if b := query[[]op.Budget](w, "usage", "budgets")[0]; b.ReservedUSD != 0 || math.Abs(b.SpentUSD-want) > 1e-9 {
			t.Errorf("%+v, want $%f spent", b, want)
		}
	}
	counted(w.spent() + lost)
	w.run(0, "--session", first.Session)
	counted(w.spent())
}

func TestEachBudgetHasItsOwnReach(t *testing.T) {
	for budget, want := range map[string][3]bool{
		"turn": {true, true, true}, "session": {false, true, true}, "workspace": {false, false, true}, "day": {},
	} {
		t.Run(budget, func(t *testing.T) {
			w := newWorld(t, spendthrift)
			w.budgets(budget + ": 0.25")
			w.write("../other/README", "another project\n")
			w.contains("the advice", w.run(5, "Work").Hint, "budgets."+budget)
			w.spentJustUnder(0.25)
			for i, args := range [][]string{{"--continue", "More"}, {"Work"}, {"Work", "-C", "../other"}} {
				if r := w.run(5, args...); r.Usage.Calls > 0 != want[i] {
					t.Errorf("%v made %d calls", args, r.Usage.Calls)
				}
			}
		})
	}
}

func TestWarningsComeOnceForEachCap(t *testing.T) {
	w := newWorld(t, spendthrift)
	for _, step := range [][2]string{{"day: 0.55", "[80 100]"}, {"day: 0.55", "[]"}, {"day: 1", "[80 100]"}} {
		w.budgets(step[0])
		if got := fmt.Sprint(warnings(w, w.run(5, "Work"))); got != step[1] {
			t.Errorf("under %s: warnings %s, want %s", step[0], got, step[1])
		}
	}
	w.budgets("day: 1.2")
	w.contains("the progress", w.sh("reeve run Work 2>&1 || true"), "Reached 80% of the day's budget of $1.20", "Reached the day's budget")
}

func TestABudgetSetInMidRunHoldsAndOutlastsATypo(t *testing.T) {
	var w *world
	w = newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if caps := map[int]string{0: "session: 0.35", 1: "sesion: 9"}[r.Step()]; caps != "" {
			w.budgets(caps)
		}
		return spendthrift(r)
	})
	w.budgets("")
	w.run(5, "Work", "--max-turns", "9")
	w.spentJustUnder(0.35)
}

func TestAModelWithNoOutputLimitIsGivenOneUnderABudget(t *testing.T) {
	w := newWorld(t, spendthrift)
	w.write(".reeve/config.yaml", "budgets: {turn: 0.08}")
	w.run(5, "Work")
	w.spentJustUnder(0.08)
}

func TestTheJudgeDrawsOnTheBudget(t *testing.T) {
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if len(r.Tools) == 0 {
			return dearest(r, say(`{"verdict":"safe","reason":"It only makes a file."}`))
		}
		return dearest(r, bash("touch new"))
	})
	// With no sandbox every command is an ask, on any machine.
	w.env = append(w.env, "REEVE_SANDBOX=none")
	w.budgets("day: 0.15")
	r := w.run(5, "Work", "--mode", "auto")
	if receipts := payloads[session.ModelCalled](w, r.events); len(receipts) != 2 || receipts[1].Purpose != "judge" {
		t.Fatalf("receipts %+v", receipts)
	}
	w.spentJustUnder(0.15)
	w.attends("limit budget")
}

func TestABudgetRefusesAModelWithNoPrice(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Hello")))
	w.budgets("day: 1")
	for _, flag := range []string{"--model", "--fallback-model"} {
		p := w.start("Work", flag, "dark/horse")
		p.expect(2)
		w.contains("the refusal", p.stderr.String(), "the price of dark/horse is unknown", "--max-turns")
	}
	if len(w.asked()) > 0 {
		t.Error("a model was called")
	}
	w.contains("the progress", w.sh("reeve run Work --model dark/horse --max-turns 1 2>&1"), "can't count calls to dark/horse")
	w.contains("the budgets", w.sh("reeve usage budgets"), "1 call of unknown cost")
}

func TestUsageIsGroupedFilteredAndHonestAboutTheUnknown(t *testing.T) {
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if r.Model == "horse" {
			return modeltest.Reply{Text: "Hello", NoUsage: true}
		}
		return modeltest.Reply{Text: "Hello", Usage: model.Usage{InputTokens: 400_000, CachedTokens: 300_000, OutputTokens: 100_000}}
	})
	w.budgets("")
	w.write("../other/README", "another project\n")
	first := w.run(0, "Work")
	w.run(0, "Work", "-C", "../other")
	w.run(0, "Work", "--model", "dark/horse")

	rows := query[[]spend.Row](w, "usage", "--by", "model,agent")
	if len(rows) != 2 {
		t.Fatalf("rows %+v", rows)
	}
	if r := rows[0]; r.Model != "compat/fake" || r.Agent != "builtin" || r.Calls != 2 || *r.CacheHitRate != 0.75 || *r.CostUSD != 1 {
		t.Errorf("the priced row is %+v", r)
	}
	if r := rows[1]; r.CostUSD != nil || r.UnpricedCalls != 1 || r.EstimatedCalls != 1 {
		t.Errorf("the unpriced row is %+v", r)
	}
	w.contains("the table", w.sh("reeve usage --by workspace --by model"), "other", "75%", "Total", "$1.00 + unknown (1 call with no price) · 1 call estimated")

	workspace := query[[]spend.Row](w, "usage", "--by", "workspace", "--session", first.Session[:6])[0].Workspace
	for filter, want := range map[string]int{
		"--since 1d": 3, "--until 2d": 0, "--since " + spend.Day(time.Now().AddDate(0, 0, 2)): 0,
		"--workspace " + workspace: 2, "--session " + first.Session: 1, "--limit 2": 2,
	} {
		if rows := query[[]spend.Row](w, strings.Fields("usage --by session "+filter)...); len(rows) != want {
			t.Errorf("%s: %d rows, want %d", filter, len(rows), want)
		}
	}
	for _, bad := range []string{"--by cost", "--since soon", "--since today --until 3d", "--session nobody"} {
		w.contains(bad, w.sh("reeve usage "+bad+" 2>&1 || echo exit $?"), "exit 2")
	}
}

// pages follows a list over HTTP, one item at a time.
func pages[T any](s *server, path string) (all []T) {
	for next := ""; ; {
		page := request[op.Page[T]](s, "GET "+path+"limit=1&cursor="+url.QueryEscape(next), nil)
		if all, next = append(all, page.Items...), page.Next; next == "" {
			return all
		}
	}
}

func TestUsageBudgetsAndAttentionArePagedByTheServer(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Hello")))
	w.budgets("day: 4, workspace: 3, session: 2, turn: 1")
	w.write("../other/.reeve/config.yaml", "budgets: {workspace: 0.5}")
	first := w.run(0, "Work")
	w.run(0, "Work", "--model", "compat/org/v1.5")
	w.run(0, "Work", "-C", "../other")
	s := w.serve()
	if rows := pages[spend.Row](s, "/v1/usage?by=day,model&by=workspace&"); len(rows) != 3 {
		t.Errorf("rows %+v", rows)
	}
	if items := pages[attention.Item](s, "/v1/attention?unread=true&"); len(items) != 3 || items[2].Session != first.Session {
		t.Errorf("items %+v", items)
	}
	caps := map[string]float64{}
	for _, b := range pages[op.Budget](s, "/v1/budgets?") {
		caps[string(b.Budget)+b.WorkspaceName] = b.CapUSD
	}
	if caps["day"] != 4 || caps["workspaceproject"] != 3 || caps["workspaceother"] != 0.5 || caps["session"] != 2 || caps["turn"] != 1 {
		t.Errorf("caps %v", caps)
	}
	for _, command := range []string{"usage --by workspace,day", "usage budgets --session " + first.Session, "attention list", "attention read --all"} {
		if remote, local := s.remote().sh("reeve "+command), w.sh("reeve "+command); remote != local {
			t.Errorf("%s through the server:\n%s\nand on the home:\n%s", command, remote, local)
		}
	}
}
