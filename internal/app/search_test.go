package app_test

import (
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"reeve/internal/agent/builtin"
	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/store"
	"reeve/internal/platform/store/storetest"
)

// found returns the sessions that a search finds, in order.
func (w *world) found(words string) (ids []string) {
	w.Helper()
	for _, m := range query[[]op.Match](w, "session", "search", words) {
		ids = append(ids, m.Session.ID)
	}
	return ids
}

func (w *world) finds(words string, want ...string) {
	w.Helper()
	if got := w.found(words); !slices.Equal(got, want) {
		w.Errorf("a search for %q finds %q, want %q", words, got, want)
	}
}

// inStore changes the database behind the program's back.
func (w *world) inStore(change func(*store.Tx) error) {
	w.Helper()
	db, err := storetest.Open(w.T, w.home, op.Folds()...)
	w.must(err)
	w.must(db.Write(w.Context(), change))
	w.must(db.Close())
}

func (w *world) sql(statement string, args ...any) {
	w.Helper()
	w.inStore(func(tx *store.Tx) error { return tx.Exec(statement, args...) })
}

// fails runs a command that must fail, and say these things.
func (w *world) fails(command string, wants ...string) {
	w.Helper()
	w.contains(command, w.sh("! "+command+" 2>&1"), wants...)
}

func TestSearchFindsWhatWasSaidWhateverIsTyped(t *testing.T) {
	w := newWorld(t, func(modeltest.Request) modeltest.Reply { return say("The walrus is mended.") })
	w.env = append(w.env, "MY_API_KEY=hunter2hunter2zebra99")
	a := w.run(0, "First\nÜber the Café: fix parse_date() AND 修复日期解析器, with hunter2hunter2zebra99").Session
	b := w.run(0, "Second").Session
	for _, words := range []string{"uber CAFE", "cafe\u0301", "parse_date(", `"café`, "AND", "日期", "fix pars", "* café ^"} {
		w.finds(words, a)
	}
	for _, words := range []string{"pars fix", "期日", "hunter2hunter2zebra99", "café OR second", `"`, "NEAR(a b)", "body:x"} {
		w.finds(words)
	}
	hit := query[[]op.Match](w, "session", "search", "日期")[0]
	w.contains("the event", string(query[[]store.Event](w, "session", "events", a)[hit.Seq-1].Data), "Café")
	w.contains("the snippet", hit.Snippet, "修复日期解析器")

	s := w.serve()
	first := request[op.Page[op.Match]](s, "GET /v1/search?query=walrus&limit=1", nil)
	second := request[op.Page[op.Match]](s, "GET /v1/search?query=walrus&limit=1&cursor="+first.Next, nil)
	if first.Items[0].Session.ID != b || second.Items[0].Session.ID != a || second.Next != "" {
		t.Errorf("the pages are %+v and %+v", first, second)
	}
	s.expect(200, "GET /v1/search?query="+url.QueryEscape("a\x00b \u0301 '; --"), nil)
	other := request[struct{ ID string }](s, "POST /v1/workspaces", object{"path": t.TempDir()})
	if got := request[op.Page[op.Match]](s, "GET /v1/search?query=walrus&workspace="+other.ID, nil); len(got.Items) > 0 {
		t.Errorf("another workspace has %+v", got)
	}

	w.sh(fmt.Sprintf("reeve session rename %s Heron; reeve session rename %[1]s Ibis; reeve session archive %[1]s; reeve session trash %s", a, b))
	w.finds("heron")
	w.finds("ibis", a)
	w.finds("walrus", a)
}

func TestAForkGoesOnFromItsParentsTurnAndPaysOnlyForItsOwn(t *testing.T) {
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if strings.Contains(r.LastText(), "risky") {
			return bash("touch risked")
		}
		return say(fmt.Sprint("answer", r.Step()))
	})
	parent := w.run(0, "apple", "--ask", "Bash(touch:*)", "--on-ask", "stop").Session
	w.run(0, "--session", parent, "banana")
	w.run(4, "--session", parent, "risky")
	spent := w.sh("reeve usage --json")

	early := query[op.SessionDetail](w, "session", "fork", parent, "--turn", "2", "--request-id", "k")
	whole := query[op.SessionDetail](w, "session", "fork", parent, "--title", "Other way")
	if again := query[op.SessionDetail](w, "session", "fork", parent, "--turn", "2", "--request-id", "k"); again.ID != early.ID {
		t.Errorf("the same key made %s and %s", early.ID, again.ID)
	}
	if whole.Turns != 3 || len(whole.Asks) > 0 || whole.Status != op.Idle || whole.Usage.Calls > 0 || len(whole.Options.Ask) != 1 || w.sh("reeve usage --json") != spent {
		t.Errorf("the fork is %+v", whole)
	}
	w.finds("banana", whole.ID, parent)
	w.fails("reeve session fork --turn 5 "+parent, "from 1 to 4")

	w.run(0, "--session", early.ID, "cherry")
	if body := string(w.lastAsked().Body); !strings.Contains(body, "apple") || !strings.Contains(body, "answer0") || strings.Contains(body, "banana") {
		t.Errorf("the model was sent %s", body)
	}
	w.run(0, "--session", whole.ID, "cherry")
	w.contains("the request", string(w.lastAsked().Body), "banana", "forked before this call")
	if _, err := os.Stat(w.path("risked")); err == nil || len(query[op.SessionDetail](w, "session", "show", parent).Asks) != 1 {
		t.Error("the fork acted on its parent's ask")
	}
	w.sh("reeve session verify " + early.ID + "; reeve session verify " + whole.ID)
}

func TestAForkSeesWhatItsParentSawAfterACompaction(t *testing.T) {
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply { return say(fmt.Sprint("answer to ", r.LastText())) })
	parent := w.run(0, "one").Session
	kept := w.run(0, "--session", parent, "two").events
	kept = slices.DeleteFunc(kept, func(e store.Event) bool { return e.Type != (session.UserMessage{}).EventType() })
	w.inStore(func(tx *store.Tx) error {
		return tx.Append(parent, builtin.Compacted{Before: kept[0].Seq, Summary: "In short."})
	})
	var sent []string
	for _, id := range []string{w.sh("reeve session fork " + parent + " 2>/dev/null"), parent} {
		w.run(0, "--session", id, "three")
		sent = append(sent, fmt.Sprint(w.lastAsked().System, w.lastAsked().Messages))
	}
	if sent[0] != sent[1] || !strings.Contains(sent[0], "In short.") {
		t.Errorf("the fork sent\n%s\nand the parent\n%s", sent[0], sent[1])
	}
}

func TestAForkOfAWorktreeStartsFromTheWorkDeliveredByThen(t *testing.T) {
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if _, name, ok := strings.Cut(r.LastText(), "make "); ok {
			return bash("cd $(git rev-parse --show-toplevel); mkdir -p sub; cd sub; echo x >" + name)
		}
		return say("Done.")
	})
	w.commit()
	parent := w.run(0, "--worktree", "make a")
	w.run(0, "--session", parent.Session, "make b")
	fork := func(args string) string { return w.sh("reeve session fork " + args + " 2>/dev/null") }
	for id, want := range map[string]string{
		fork(parent.Session):                     "README sub/a sub/b sub/c",
		fork(parent.Session + " --turn 1"):       "README sub/c",
		fork(fork(parent.Session) + " --turn 2"): "README sub/a sub/c",
	} {
		got := w.run(0, "--session", id, "make c")
		if files := w.sh("git ls-tree -r --name-only " + got.Branch + " | xargs"); files != want || got.WorkDir == parent.WorkDir {
			t.Errorf("the fork in %s has %s, want %s", got.WorkDir, files, want)
		}
		w.contains("the briefing", w.lastAsked().System, "Working folder: "+got.WorkDir)
	}
	if files := w.sh("ls " + parent.WorkDir + "/sub | xargs"); files != "a b" {
		t.Errorf("the parent has %s", files)
	}
}

func TestAForkOfARunningSessionHasItsFinishedTurnsAndItsOwnAttachments(t *testing.T) {
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if strings.Contains(r.LastText(), "linger") {
			return bash("cat gate")
		}
		return say("Done.")
	})
	w.sh("mkfifo gate")
	s := w.serve()
	parent := request[op.SessionDetail](s, "POST /v1/sessions", object{"dir": w.dir}).ID
	events := s.follow("/v1/sessions/" + parent + "/events")
	s.expect(202, "POST /v1/sessions/"+parent+"/messages", object{"text": "look", "attachments": []object{{"name": "a.txt", "blob": w.putBlob("attached")}}})
	events.await("run.ended")
	s.expect(202, "POST /v1/sessions/"+parent+"/messages", object{"text": "linger"})
	events.await("tool.started")
	s.expect(202, "POST /v1/sessions/"+parent+"/messages", object{"text": "queued"})
	fork := request[op.SessionDetail](s, "POST /v1/sessions/"+parent+"/fork", nil)
	w.run(0, "--session", fork.ID, "More")
	saved, body := w.sh("ls "+w.home+"/attachments/"+fork.ID+"/*/a.txt"), string(w.lastAsked().Body)
	if fork.Turns != 1 || fork.Queued > 0 || w.read(saved) != "attached" || !strings.Contains(body, saved) || strings.Contains(body, "linger") {
		t.Errorf("the fork is %+v, and sent %s", fork, body)
	}
}
