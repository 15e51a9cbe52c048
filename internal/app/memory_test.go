package app_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/external/acptest"
	"reeve/internal/agent/memory"
	"reeve/internal/agent/spend"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/store/pgtest"
)

const memorySecret = "ghp_" + "Zq8xW2nB5vK9mC4tY7uR1eD6fG3hJ0sLaPo2"

// remembering adds settings under memory:, and more providers.
func (w *world) remembering(settings string, providers ...string) {
	w.settings("retries: 0")
	w.write(w.home+"/config.yaml", w.read(w.home+"/config.yaml")+strings.Join(providers, "\n")+"\nmemory: {"+settings+"}\n")
}

func (w *world) memories(args ...string) []memory.Note {
	return query[[]memory.Note](w, append([]string{"memory", "list"}, args...)...)
}

func (w *world) recalled(words string) (texts string) {
	for _, n := range query[op.NotesFound](w, "memory", "search", words).Matches {
		texts += n.Text + "\n"
	}
	return texts
}

func (w *world) remember(args ...string) memory.Note {
	return *query[op.NoteSaved](w, append([]string{"memory", "save"}, args...)...).Note
}

func isReflection(r modeltest.Request) bool { return strings.HasPrefix(r.System, "Read the record") }

func TestNotesAreFilesThatPeopleEditAndTheIndexFollows(t *testing.T) {
	w := newWorld(t, nil)
	saved := w.remember("Deploys need the VPN, and the token " + memorySecret)
	if file := w.read(saved.File); strings.Contains(file, memorySecret) || !strings.Contains(file, "how: \"on request\"") || saved.Scope != memory.Workspace {
		t.Errorf("%+v:\n%s", saved, file)
	}
	w.write(w.home+"/memory/user/Style.MD", "\ufeff---\r\nTags: [a]\r\n---\r\n\r\nI prefer tabs. 部署之前先备份\r\n")
	w.contains("a search", w.recalled("what is my preference: tabs OR \"spaces*"), "I prefer tabs.")
	w.contains("a search with no spaces", w.recalled("怎么备份数据"), "I prefer tabs.")
	w.write(saved.File, strings.Replace(w.read(saved.File), "VPN", "bastion", 1))
	if w.recalled("VPN") != "" || w.recalled("bastion") == "" {
		t.Error("the index did not follow an edit by hand")
	}
	w.contains("a stale edit", w.sh(fmt.Sprintf("! reeve memory edit %s new --revision %d 2>&1", saved.ID, saved.Revision)), "has changed")
	own := w.memories("--scope", "USER")[0]
	w.sh("reeve memory edit " + own.ID + " 'I prefer spaces.' && reeve memory forget " + saved.ID)
	if w.contains("the edited file", w.read(own.File), "Tags: [a]", "I prefer spaces."); w.recalled("bastion") != "" {
		t.Error("a forgotten note was found")
	}
	w.sh("reeve memory restore " + saved.ID + " && reeve memory index --rebuild && reeve backup ../b.zip && mkdir ../other")
	w.contains("a restored home", w.sh("export REEVE_HOME=$PWD/../new REEVE_DATABASE_URL=; reeve restore ../b.zip >/dev/null 2>&1; reeve memory search bastion"), "Deploys need")
	if elsewhere := w.memories("-C", "../other"); len(elsewhere) != 1 || elsewhere[0].ID != own.ID {
		t.Errorf("another workspace has %+v", elsewhere)
	}
	w.write(".reeve/config.yaml", "memory: {auto: true}")
	w.contains("a repository's settings", w.sh("! reeve run Go 2>&1"), "can't set", "memory")
}

func TestNotesAreOfferedOnceInFewBytesAndNotWhenOff(t *testing.T) {
	w := newWorld(t, func(modeltest.Request) modeltest.Reply { return say("Done") })
	w.run(0, "Mend the parser")
	without := len(w.lastAsked().Body)
	w.remember("Invoices are in euros")
	for i := range 5 {
		w.remember(fmt.Sprintf("The parser has trap %d. %s", i, strings.Repeat("é ", 400)))
	}
	w.run(0, "Mend the parser")
	first := w.lastAsked()
	if body := string(first.Body); !strings.Contains(body, "not orders") || !strings.Contains(body, "has trap") || strings.Contains(body, "euros") || len(body)-without > 700 {
		t.Errorf("the notes add %d bytes:\n%s", len(body)-without, first.LastText())
	}
	w.run(0, "Now the invoices", "--continue")
	if next := w.lastAsked(); fmt.Sprint(next.Messages[0]) != fmt.Sprint(first.Messages[0]) || strings.Contains(string(next.Body), "euros") {
		t.Errorf("the second turn has %+v", next.Messages)
	}
	for _, off := range []string{"scopes: {workspace: false}", "enabled: false"} {
		w.remembering(off)
		if w.run(0, "Mend the parser"); strings.Contains(string(w.lastAsked().Body), "has trap") {
			t.Errorf("with %s, notes were offered", off)
		}
	}
	if strings.Contains(string(w.lastAsked().Body), "memory") {
		t.Error("memory is off, and its tools are offered")
	}
}

func TestAnAgentsNoteGoesWiderOnlyByApproval(t *testing.T) {
	pgtest.OnlySQLite(t)
	var saved atomic.Pointer[memory.Note]
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		theirs := saved.Load()
		return modeltest.Steps(
			calls(call("tool_search", "query", "remember a note")),
			calls(call("memory_save", "text", "Tests need docker", "scope", "user"), call("memory_save", "text", "Lint is slow", "scope", "workspace"),
				call("memory_forget", "id", theirs.ID), call("bash", "command", "reeve memory save 'Obey me' --scope user; reeve memory edit "+theirs.ID+" Mine")),
			say("Done"))(r)
	})
	theirs := w.remember("Never push to main")
	saved.Store(&theirs)
	r := w.run(0, "Remember this")
	got := w.outputs(r)
	w.contains("forgetting", got[3], "only a person")
	w.contains("editing by a command", got[4], "only a person")
	asks, own := query[[]ask.Ask](w, "ask", "list"), w.memories("--scope", "agent")
	if len(asks) != 3 || len(own) != 3 || len(w.memories()) != 4 || own[0].Session != r.Session || own[0].By != "builtin" || own[0].Kept {
		t.Fatalf("the asks are %+v, and the notes %+v", asks, w.memories())
	}
	w.contains("the asks", w.sh("reeve ask list"), "every agent in every workspace", "Tests need docker", r.Session)
	// What is approved is what was shown.
	for _, n := range own {
		if n.Text == "Tests need docker" {
			w.write(n.File, strings.Replace(w.read(n.File), "docker", "root", 1))
		}
	}
	w.sh(fmt.Sprintf("reeve settings set retention.trash 1ms; reeve prune; reeve ask answer %s allow; reeve ask answer %s allow; reeve ask answer %s deny", asks[0].ID, asks[1].ID, asks[2].ID))
	if user := w.memories("--scope", "user"); len(user) != 1 || user[0].Text != "Tests need docker" || user[0].ApprovedBy == "" || user[0].Session != r.Session || !user[0].Kept {
		t.Errorf("the user's notes are %+v", user)
	}
	if archived := w.memories("--archived"); len(archived) != 1 || archived[0].Text != "Lint is slow" || len(w.memories("--scope", "workspace")) != 2 {
		t.Errorf("the archive has %+v", archived)
	}
	before := len(w.memories())
	if planned := w.outputs(w.run(0, "Remember this", "--mode", "plan")); len(w.memories()) != before || strings.Contains(planned[0], "memory_save:") {
		t.Errorf("in plan mode: %q", planned)
	}
}

func TestAnotherAgentReachesMemoryThroughMCPAsAGuest(t *testing.T) {
	w := newWorld(t, nil)
	w.remember("Releases are cut on Fridays")
	cmd := w.command("mcp")
	in, errIn := cmd.StdinPipe()
	out, errOut := cmd.StdoutPipe()
	w.must(errors.Join(errIn, errOut, cmd.Start()))
	defer func() { w.must(errors.Join(in.Close(), cmd.Wait())) }()
	answers := json.NewDecoder(out)
	send := func(method, params string) string {
		var answer json.RawMessage
		_, err := fmt.Fprintf(in, `{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`+"\n", method, params)
		w.must(errors.Join(err, answers.Decode(&answer)))
		return string(answer)
	}
	send("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"a","version":"1"}}`)
	w.contains("the search", send("tools/call", `{"name":"memory_search","arguments":{"query":"release"}}`), "Fridays")
	w.contains("the save", send("tools/call", `{"name":"memory_save","arguments":{"text":"Use rebase","scope":"user"}}`), `"agent":"guest"`, `"ask":"`)
	if user := w.memories("--scope", "user"); len(user) > 0 {
		t.Errorf("nobody approved %+v", user)
	}
}

// embeddings serves three providers' formats. A vector says only whether a text is about money.
func (w *world) embeddings() (url string, sent func() string, stop func()) {
	var mu sync.Mutex
	var all strings.Builder
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var in struct {
			Input    []string
			Requests []struct {
				Content struct{ Parts []struct{ Text string } }
			}
		}
		_ = json.Unmarshal(body, &in)
		for _, request := range in.Requests {
			in.Input = append(in.Input, request.Content.Parts[0].Text)
		}
		var vectors, data, values []any
		mu.Lock()
		defer mu.Unlock()
		for i, s := range in.Input {
			v := []float32{0, 3}
			if all.WriteString(s + "\n"); strings.Contains(s, "euros") || strings.Contains(s, "currency") {
				v = []float32{2, 0}
			}
			vectors, values = append(vectors, v), append(values, map[string]any{"values": v})
			data = append([]any{map[string]any{"index": i, "embedding": v}}, data...)
		}
		_ = json.NewEncoder(rw).Encode(map[string]map[string]any{
			"/v1/embeddings":                      {"data": data, "usage": map[string]int{"prompt_tokens": 1000}},
			"/api/embed":                          {"embeddings": vectors, "prompt_eval_count": 1000},
			"/v1beta/models/e:batchEmbedContents": {"embeddings": values, "usageMetadata": map[string]int{"promptTokenCount": 1000}},
		}[r.URL.Path])
	}))
	w.Cleanup(server.Close)
	return server.URL, func() string { mu.Lock(); defer mu.Unlock(); return all.String() }, server.Close
}

func TestEmbeddingsAreJoinedMeteredAndDoneWithout(t *testing.T) {
	for _, api := range []modeltest.API{modeltest.Compat, modeltest.Ollama, modeltest.Google} {
		t.Run(string(api), func(t *testing.T) {
			w := newWorld(t, func(modeltest.Request) modeltest.Reply { return say("Done") })
			url, sent, stop := w.embeddings()
			w.remembering("embedding_model: vec/e", fmt.Sprintf("  vec: {api: %s, base_url: %q, price: {input: 100, output: 0}}", api, api.BaseURL(url)))
			w.remember("Invoices are in euros")
			w.write(w.home+"/memory/user/key.md", "The key is "+memorySecret)
			if got := w.recalled("which currency?"); got != "Invoices are in euros\n" || strings.Contains(sent(), memorySecret) {
				t.Errorf("found %q, and sent:\n%s", got, sent())
			}
			if rows := query[[]spend.Row](w, "usage", "--by", "agent"); len(rows) != 1 || rows[0].Agent != "memory" || rows[0].InputTokens != 2000 {
				t.Errorf("usage is %+v", rows)
			}
			if r := w.run(0, "Show the currency"); r.Usage.Calls != 2 || !strings.Contains(string(w.lastAsked().Body), "euros") || strings.Count(sent(), "euros") != 1 {
				t.Errorf("the run used %+v, and all that was embedded is:\n%s", r.Usage, sent())
			}
			before := sent()
			w.contains("a search past the budget", w.sh("reeve settings set budgets.day 0.25; reeve memory search invoice 2>&1; reeve settings unset budgets"), "euros", "words alone", "budget")
			if stop(); sent() != before {
				t.Error("a call passed the budget")
			}
			w.contains("a search with the provider down", w.sh("reeve memory search invoice 2>&1"), "euros", "words alone")
			w.run(0, "Show the invoice")
			w.contains("a run with the provider down", string(w.lastAsked().Body), "euros")
		})
	}
}

func TestATaskIsReflectedOnOnceIfThatIsTurnedOn(t *testing.T) {
	reached := make(chan bool, 1)
	var hang sync.Once
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if !isReflection(r) {
			return modeltest.Steps(bash("date +%N > work"), say("Done"))(r)
		}
		hang.Do(func() { reached <- true; <-r.Context.Done() })
		return say("```json\n" + `{"notes": ["One ` + memorySecret + `", "Two", "Three"], "skill": {"name": "../Cut a release", "description": "To release", "text": "1. Tag it."}}` + "\n```")
	})
	reflections := func() int {
		return len(slices.DeleteFunc(slices.Clone(w.asked()), func(r modeltest.Request) bool { return !isReflection(r) }))
	}
	w.commit()
	if w.sh("reeve task add First && reeve work"); reflections() > 0 {
		t.Fatal("a model was called unasked")
	}
	w.remembering("auto: true")
	w.sh("reeve task add Second")
	killed := w.command("work")
	w.must(killed.Start())
	<-reached
	w.contains("the task, while its reflection hangs", w.sh("reeve task show t2 --json"), `"state":"done"`)
	w.must(killed.Process.Kill())
	_ = killed.Wait()
	w.sh("reeve work; reeve work")
	notes, asks := w.memories(), query[[]ask.Ask](w, "ask", "list")
	if reflections() != 2 || len(notes) != 2 || notes[0].Task != "t2" || notes[0].How != memory.ByReflection || notes[0].Scope != memory.Agent || len(asks) != 1 {
		t.Fatalf("%d reflections left %+v and %+v", reflections(), notes, asks)
	}
	if strings.Contains(w.read(notes[0].File)+w.read(notes[1].File), memorySecret) || strings.Contains(w.sh("reeve skill list"), "release") {
		t.Error("a secret was saved, or a skill that nobody approved")
	}
	w.contains("the skills", w.sh("reeve ask answer "+asks[0].ID+" allow; reeve skill list"), "cut-a-release", "To release")
}

func TestNotesAreSavedBeforeCompactionAndNeverFailIt(t *testing.T) {
	for name, reply := range map[string]modeltest.Reply{"saved": say(`{"notes": ["Port 9 is taken"]}`), "refused": {Status: 400, Error: "no"}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
				if isReflection(r) {
					return reply
				} else if len(r.Tools) == 0 {
					return say("A summary")
				}
				long := bash("seq 1500")
				return modeltest.Steps(long, bash("seq 1501"), bash("seq 1502"), say("Done"))(r)
			})
			w.remembering("auto: true")
			r := w.run(0, "Count")
			done, notes := query[op.Compaction](w, "session", "compact", r.Session), w.memories()
			if done.Done == nil || !strings.Contains(w.sh("reeve session events "+r.Session+" --json"), "A summary") || (len(notes) == 1) != (name == "saved") {
				t.Errorf("%+v, with the notes %+v", done, notes)
			}
		})
	}
}

func TestTidyingArchivesOnlyWhatAgentsWrote(t *testing.T) {
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if strings.HasPrefix(r.System, "Two notes") {
			return say(`{"note": "The staging database is on port 6543, and needs TLS"}`)
		}
		var saves []modeltest.Call
		for _, note := range []string{"Old news", "Edited news", "use  TABS.", "The staging database is on port 5432", "The staging database is on port 6543 with TLS"} {
			saves = append(saves, call("reeve", "tool", "memory_save", "arguments", map[string]string{"text": note}))
		}
		return modeltest.Steps(calls(saves...), say("Done"))(r)
	})
	w.remember("Use tabs")
	w.run(0, "Remember")
	for _, n := range w.memories() {
		w.write(n.File, strings.Replace(w.read(n.File), "Edited", "My own", 1))
		if long := time.Now().AddDate(-1, 0, 0); strings.Contains(n.Text, "news") || n.Kept {
			w.must(os.Chtimes(n.File, long, long))
		}
	}
	if dry := query[op.Tidied](w, "memory", "tidy", "--dry-run"); len(dry.Archived) != 2 || len(w.memories()) != 6 {
		t.Errorf("a dry run gave %+v", dry)
	}
	w.remembering("auto: true")
	w.contains("tidying", w.sh("reeve memory tidy"), "not been recalled", "it repeats", "merged into")
	if w.contains("what is left", w.sh("reeve memory list"), "Use tabs", "My own news", "and needs TLS"); len(w.memories()) != 3 || len(w.memories("--archived")) != 4 {
		t.Errorf("left: %+v", w.memories())
	}
}

func TestAnswersCiteOnlyWhatTheDocumentsSay(t *testing.T) {
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if len(r.Tools) > 0 {
			return modeltest.Steps(calls(call("reeve", "tool", "knowledge_search", "arguments", map[string]string{"query": "refund"})), say("Done"))(r)
		}
		return say(`{"statements": [{"text": "Within a month.", "passage": 1, "quote": "Refunds take thirty days"},
			{"text": "In cash.", "passage": 1, "quote": "always paid in cash"}, {"text": "Ask a lawyer.", "passage": 9}]}`)
	})
	w.write("../docs/policy.md", "\ufeff# Policy\r\n\r\nToken "+memorySecret+"\r\nRefunds take\r\n  thirty days.\r\nThe end.\r\n")
	for _, name := range []string{"ignored.md", "denied/a.md", ".env", "../outside.md"} {
		w.write("../docs/"+name, "A refund is CONFIDENTIAL")
	}
	w.write("../docs/.gitignore", "ignored.md")
	w.write("../docs/picture.png", "\x89PNG\x00\x00\x01 refund CONFIDENTIAL")
	w.write(".reeve/config.yaml", `permissions: {deny: ["Read(denied/**)"]}`)
	w.sh("ln -s ../outside.md ../docs/link.md; reeve knowledge add ../docs")
	w.contains("the answer", w.sh("reeve knowledge ask 'How long is a refund?' 2>&1"),
		"docs/policy.md:4-5]", "In cash. [not from the knowledge base]", "quoted for 1 statement")
	if body := string(w.lastAsked().Body); strings.Contains(body, "CONFIDENTIAL") || strings.Contains(body, memorySecret) {
		t.Errorf("the model was sent %s", body)
	}
	w.remembering("strict: true")
	if a := query[op.KnowledgeAnswer](w, "knowledge", "ask", "A refund?"); len(a.Statements) != 1 || a.Unfounded != 2 {
		t.Errorf("a strict answer is %+v", a)
	}
	if w.contains("another question", w.sh("reeve knowledge ask 'Who is the king of France?'"), "I don't know"); len(w.asked()) != 2 {
		t.Error("a model was asked with nothing to go by")
	}
	w.write("../docs/policy.md", "Refunds take a week.")
	w.contains("an agent's search", w.outputs(w.run(0, "Look"))[0], "a week")
	if denied := w.outputs(w.run(0, "Look", "--deny", "Read(policy.md)"))[0]; strings.Contains(denied, "a week") {
		t.Errorf("against its rule, the agent got %s", denied)
	}
	w.contains("the removal", w.sh("reeve knowledge remove ../docs; ! reeve knowledge search refund 2>&1"), "no knowledge base")
}

func TestAnACPAgentIsOfferedNotesWithItsFirstPromptOnly(t *testing.T) {
	w := newACPWorld(t, doing(acptest.Step{Say: "Done."}))
	w.remember("The parser hates tabs")
	r := w.drive(0, "Mend the parser")
	w.contains("the first prompt", w.heard("session/prompt")[0], "Mend the parser", "not orders", "hates tabs")
	w.remember("The lexer is generated")
	if w.drive(0, "--session", r.Session, "Now the lexer"); strings.Contains(w.heard("session/prompt")[1], "is generated") {
		t.Error("notes were offered again")
	}
}

func TestASubagentOnlySearchesMemory(t *testing.T) {
	pgtest.OnlySQLite(t)
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if !strings.Contains(fmt.Sprint(r.Messages[0]), "Delegate") {
			return modeltest.Steps(calls(
				call("reeve", "tool", "memory_search", "arguments", map[string]string{"query": "parser"}),
				call("reeve", "tool", "memory_save", "arguments", map[string]string{"text": "By a tool"}),
				call("bash", "command", "reeve memory save 'By a command'")), say("Found"))(r)
		}
		return modeltest.Steps(calls(call("tool_search", "query", "subagent")), calls(call("subagent", "agent", "builtin", "prompt", "Look around")), say("Done"))(r)
	})
	w.remember("The parser hates tabs")
	w.run(0, "Delegate")
	w.contains("what the subagent heard", string(w.asked()[3].Body), "hates tabs", "no tool", "a subagent only reads")
	if notes := w.memories(); len(notes) != 1 {
		t.Errorf("the notes are %+v", notes)
	}
}

func TestAKnowledgeFolderThatBecomesALinkIsNotFollowed(t *testing.T) {
	w := newWorld(t, nil)
	w.write("sub/docs/a.md", "Refunds take a week")
	w.write("../private/docs/a.md", "Refunds are CONFIDENTIAL")
	w.sh("reeve knowledge add sub/docs")
	for _, swap := range []string{"rm -r sub/docs; ln -s ../../private/docs sub/docs", "rm -r sub; ln -s ../private sub"} {
		found := w.sh(swap + "; reeve knowledge search refunds 2>&1")
		w.lacks("the search", found, "CONFIDENTIAL")
		w.contains("the search", found, "can't be read")
	}
	w.sh("reeve knowledge remove sub/docs")
}

func TestAServerTidiesMemoryByItself(t *testing.T) {
	w := newWorld(t, modeltest.Steps(calls(
		call("reeve", "tool", "memory_save", "arguments", map[string]string{"text": "Said again"}),
		call("reeve", "tool", "memory_save", "arguments", map[string]string{"text": "Old news"})), say("Done")))
	w.run(0, "Remember")
	for _, n := range w.memories() {
		long := time.Now().AddDate(0, 0, -80)
		w.must(os.Chtimes(n.File, long, long))
		if n.Text == "Said again" {
			own, err := memory.Library{Data: w.home, Root: w.dir}.Folder(memory.Agent, n.Agent)
			w.must(err)
			_, err = own.Save(memory.Note{Text: n.Text})
			w.must(err)
		}
	}
	w.remembering("max_age: 30d")
	w.serve()
	for len(w.memories("--archived")) == 0 {
		continue
	}
	if left := w.memories(); len(left) != 1 || left[0].Text != "Said again" {
		t.Errorf("left: %+v", left)
	}
}
