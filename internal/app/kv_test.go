package app_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"reeve/internal/agent/external/acptest"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/store"
	"reeve/internal/platform/store/pgtest"
	"reeve/internal/work/kv"
	"reeve/internal/work/workspace"
)

func (w *world) holds(key, value string) kv.Entry {
	w.Helper()
	e := query[kv.Entry](w, "kv", "get", key)
	if string(e.Value) != value {
		w.Errorf("%s is %s, want %s", key, e.Value, value)
	}
	return e
}

// increment adds one to a key, and starts again whenever another writer was first.
func (w *world) increment(key string) error {
	for {
		var e kv.Entry
		out, err := w.command("kv", "get", key, "--json").Output()
		if err != nil || json.Unmarshal(out, &e) != nil {
			return fmt.Errorf("get gave %s: %w", out, err)
		}
		n, _ := strconv.Atoi(string(e.Value))
		out, err = w.command("kv", "set", key, fmt.Sprint(n+1), "--if-revision", fmt.Sprint(e.Revision)).CombinedOutput()
		if err == nil {
			return nil
		}
		if !strings.Contains(string(out), fmt.Sprint(", not ", e.Revision)) {
			return fmt.Errorf("set gave %s: %w", out, err)
		}
	}
}

func TestWritersInManyProcessesLoseNoUpdateAndAWatcherMissesNone(t *testing.T) {
	const writers, each = 4, 5
	w := newWorld(t, modeltest.Steps())
	id := query[kv.Entry](w, "kv", "set", "count/all", "0").Workspace
	s := w.serve()
	watcher := s.follow("/v1/kv-changes?prefix=count/&workspace=" + id)
	query[any](w, "kv", "set", "other", "0")
	var group errgroup.Group
	for i := range writers {
		group.Go(func() (err error) {
			for n := 0; n < each && err == nil; n++ {
				err = []*world{w, s.remote()}[i%2].increment("count/all")
			}
			return err
		})
	}
	w.must(group.Wait())

	last := w.holds("count/all", fmt.Sprint(writers*each)).Revision
	for want := int64(3); want <= last; want++ {
		if c := payloads[kv.Written](w, []store.Event{watcher.await("kv.set")})[0]; c.Revision != want || watcher.cursor != want || c.Key != "count/all" {
			t.Fatalf("the watcher got %+v in the place of revision %d", c, want)
		}
	}
	if e := s.follow("/v1/kv-changes?workspace="+id, "Last-Event-ID", "0").await("kv.set"); e.Seq != 1 {
		t.Errorf("a watch resumed at %d", e.Seq)
	}
	if all := query[[]store.Event](w, "event", "list", "--workspace", id, "--type", "kv"); len(all) != 2+writers*each {
		t.Errorf("the feed has %d changes", len(all))
	}
}

func TestOneOfManyClaimsOfAKeyWins(t *testing.T) {
	const claims = 20
	w := newWorld(t, modeltest.Steps())
	s := w.serve()
	statuses := make(chan int, claims)
	var group errgroup.Group
	for range claims {
		group.Go(func() error {
			got, err := s.try("PUT /v1/kv/owner%2Fparser", object{"dir": w.dir, "value": true, "if_revision": 0})
			statuses <- got.status
			return err
		})
	}
	w.must(group.Wait())
	counts := map[int]int{}
	for range claims {
		counts[<-statuses]++
	}
	if counts[http.StatusOK] != 1 || counts[http.StatusConflict] != claims-1 || w.holds("owner/parser", "true").Revision != 1 {
		t.Errorf("the answers: %v", counts)
	}
}

func TestSharedStateHasItsLimits(t *testing.T) {
	w := newWorld(t, modeltest.Steps())
	s := w.serve()
	id := request[workspace.Workspace](s, "POST /v1/workspaces", object{"path": w.dir}).ID
	set := func(status int, key, value string) {
		w.Helper()
		s.expect(status, "PUT /v1/kv/"+key, fmt.Sprintf(`{"workspace": %q, "value": %s}`, id, value))
	}
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	invalid := s.refused(http.StatusBadRequest, "GET /v1/kv", nil).Status
	set(http.StatusOK, "k0", `"`+strings.Repeat(`\u003c`, kv.MaxValue-2)+`"`)
	set(http.StatusRequestEntityTooLarge, "k0", `"`+strings.Repeat("x", kv.MaxValue-1)+`"`)
	set(http.StatusOK, "k0", nested(kv.MaxDepth))
	set(invalid, "k0", nested(kv.MaxDepth+1))
	set(invalid, strings.Repeat("k", kv.MaxKey+1), "1")
	set(http.StatusOK, strings.Repeat("k", kv.MaxKey), "null")
	for i := 2; i < kv.MaxKeys; i++ {
		set(http.StatusOK, fmt.Sprint("k.", i), "1")
	}
	set(invalid, "more", "1")
	set(http.StatusOK, "k0", "1")
	if all := query[[]kv.Entry](s.remote(), "kv", "list"); len(all) != kv.MaxKeys {
		t.Errorf("the list has %d keys", len(all))
	}
	s.expect(http.StatusOK, "DELETE /v1/kv/k0?workspace="+id, nil)
	s.refused(http.StatusNotFound, "GET /v1/kv/k0?workspace="+id, nil)
	set(http.StatusOK, "more", "1")

	query[any](w, "workspace", "edit", id, "--archived")
	w.holds("more", "1")
}

func TestSharedStateKeepsNoSecret(t *testing.T) {
	token, label, digits := "ghp_"+strings.Repeat("a1B2c3", 6), strings.Repeat("wJalrXUtn9", 4), "4815162342108151"
	w := newWorld(t, modeltest.Steps())
	w.env = append(w.env, "OPENAI_API_KEY="+digits)
	for _, value := range []string{`{"t": "\u0067` + token[1:] + `"}`, `{"` + token + `": 1}`, `{"aws_secret_access_key": "` + label + `"}`, `"` + digits + `"`} {
		if !query[kv.Entry](w, "kv", "set", "a", value).Masked {
			t.Errorf("the writer of %s was not told", value)
		}
		w.contains("the value", string(query[kv.Entry](w, "kv", "get", "a").Value), "REEVE_SECRET_")
	}
	w.contains("the refusals", w.sh("! reeve kv set "+token+" 1 2>&1; ! reeve kv set a "+digits+" 2>&1"), "the key holds a secret", "not within a string")
	if found := w.sh(fmt.Sprintf(`grep -rl -e %s -e %s -e %s "$REEVE_HOME" || :`, token, label, digits)); found != "" {
		t.Errorf("a secret is in %s", found)
	}
}

func TestTheBuiltInAgentFindsSharedStateBySearch(t *testing.T) {
	w := newWorld(t, modeltest.Steps(
		calls(call("tool_search", "query", "shared key-value state")),
		calls(call("kv_set", "key", "a", "value", `{"n": 1}`, "if_revision", 0)),
		calls(use("kv_set", object{"key": "b", "value": []int{1}}), use("kv_set", object{"key": "a", "value": "2", "if_revision": 0}),
			use("kv_set", object{"key": "c", "value": "done"}), use("kv_get", object{"key": "a"}), use("kv_changes", object{"after": 1}), use("kv_watch", nil)),
		say("Done.")))
	id := w.run(0, "Share").Session

	if first := w.asked()[0]; len(first.Body) > 8000 || strings.Contains(string(first.Body), "kv_set") {
		t.Errorf("the first request has %d bytes", len(first.Body))
	}
	w.contains("the search", w.asked()[1].LastText(), "kv_set")
	w.contains("the answers", w.lastAsked().LastText(), "exists already", "not JSON", `"value":{"n":1}`, `"type":"kv.set"`, `no tool "kv_watch"`)
	w.contains("the writer", w.holds("a", `{"n":1}`).By, id)
	w.holds("b", "[1]")
}

func TestAnAgentHasTheKeysOfItsOwnWorkspaceAlone(t *testing.T) {
	pgtest.OnlySQLite(t)
	w := newWorld(t, modeltest.Steps())
	w.commit()
	w.write("../other/file", "x")
	other := query[kv.Entry](w, "-C", "../other", "kv", "set", "a", `"theirs"`).Workspace
	query[any](w, "kv", "set", "a", `"ours"`)
	tries := fmt.Sprintf(`exec > "$HOME/told" 2>&1; export REEVE_HOME="$HOME/reeve"
reeve mcp call kv_set '{"key": "b", "value": "1"}'
reeve mcp call kv_get '{"key": "a", "workspace": "%[1]s"}'
reeve kv get a --workspace %[1]s; reeve kv delete a --workspace %[1]s
reeve kv get a; reeve -C "$HOME/other" kv set c 2`, other)
	script, err := json.Marshal(acptest.Script{Turns: []acptest.Turn{{Steps: []acptest.Step{{Run: tries}}}}})
	w.must(err)
	w.write("../agent.json", string(script))
	w.addTask("Share", "--agent", "acp:fake-acp ~/agent.json")
	w.work(0)

	told := w.read("../told")
	w.contains("the answers", told, `no argument "workspace"`, `"ours"`)
	if strings.Count(told, "may not give workspace") != 2 || strings.Contains(told, "theirs") {
		t.Errorf("the agent was told: %s", told)
	}
	w.holds("c", "2")
	if by := w.holds("b", "1").By; by != "the agent of t1" || len(query[[]store.Event](w, "kv", "changes", "--workspace", other)) != 1 {
		t.Errorf("the writer is %s, or the other workspace has changed", by)
	}
}

func TestInPlanModeAnAgentOnlyReadsSharedState(t *testing.T) {
	tries := calls(use("kv_get", object{"key": "a"}), use("kv_set", object{"key": "a", "value": "2"}), use("kv_delete", object{"key": "b"}))
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		return []modeltest.Reply{tries, say("Done.")}[min(1, strings.Count(r.LastText(), `"revision"`))]
	})
	query[any](w, "kv", "set", "a", "1")
	query[any](w, "kv", "set", "b", "1")
	id := w.run(0, "Look", "--mode", "plan").Session
	if told := w.lastAsked().LastText(); !strings.Contains(told, `"value":1`) || strings.Count(told, "only reads the shared state") != 2 {
		t.Errorf("the agent was told: %s", told)
	}
	w.holds("b", "1")

	w.run(0, "Now do it", "--session", id, "--mode", "full")
	w.holds("a", "2")
	query[any](w, "kv", "set", "a", "3")
	w.run(0, "Look again", "--session", id, "--mode", "plan")
	w.holds("a", "3")
}

func TestAnMCPClientSharesState(t *testing.T) {
	w := newWorld(t, modeltest.Steps())
	c := w.mcp()
	c.use(false, "kv_set", object{"key": "a", "value": `"done"`}, nil)
	c.use(false, "kv_set", object{"key": "b", "value": "null"}, nil)
	var page op.Page[kv.Entry]
	if c.use(false, "kv_list", object{"values": true}, &page); len(page.Items) != 2 || string(page.Items[1].Value) != "null" {
		t.Errorf("the list: %+v", page)
	}
	w.holds("a", `"done"`)
}
