package app_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/guard/access"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/store"
	"reeve/internal/platform/webhook"
	"reeve/internal/work/board"
	"reeve/internal/work/messenger"
	"reeve/internal/work/messenger/messengertest"
	"reeve/internal/work/outbox"
)

// Ann gets paired, and Mallory never does.
const ann, mallory = "101", "666"

type spoken = messengertest.Input

// obliging does what the last line that it can make sense of tells it to.
func obliging(r modeltest.Request) modeltest.Reply {
	for _, line := range slices.Backward(strings.Split(r.LastText(), "\n")) {
		_, order, _ := strings.Cut(line, "please ")
		switch verb, rest, _ := strings.Cut(order, " "); verb {
		case "run":
			return bash(rest)
		case "say":
			return say("Said: " + rest)
		case "ask":
			return calls(call("ask_user", "questions", []object{{"question": "Which database?", "options": []string{"SQLite", "Postgres"}}}))
		case "wait":
			<-r.Context.Done()
		}
	}
	return say("Heard: " + r.LastText())
}

// A parlour is a server with one channel, named phone, that leads to a fake.
type parlour struct {
	*world
	*messengertest.Fake
	s *server
}

func newParlour(w *world, kind, keys string, flags ...string) *parlour {
	p := &parlour{world: w, Fake: messengertest.New(w.T, kind)}
	if w.env = append(w.env, messengertest.Env()...); kind != "ntfy" {
		keys = fmt.Sprintf("workspace: %q, %s", w.dir, keys)
	}
	w.commit()
	w.addSettings(fmt.Sprintf("channels:\n  phone: {%s, %s}", p.Settings(), keys))
	p.s = w.serve(flags...)
	if p.Reeve = p.s.url() + "/webhooks/channels/phone"; kind != "ntfy" && kind != "webhook" {
		p.Connected(1)
	}
	return p
}

func (p *parlour) paired() *parlour {
	p.Say(spoken{User: ann, Text: request[op.Pairing](p.s, "POST /v1/channels/phone/codes", object{"as": "Ann"}).Say})
	p.Await("You are paired")
	return p
}

func atEach(t *testing.T, kinds string, test func(t *testing.T, kind string)) {
	t.Parallel()
	for kind := range strings.FieldsSeq(kinds) {
		t.Run(kind, func(t *testing.T) { test(t, kind) })
	}
}

const twoWay = "slack telegram discord webhook"

// letters returns the outbox once nothing in it waits.
func (p *parlour) letters() []outbox.Letter {
	events := p.s.follow("/v1/events")
	defer func() { _ = events.Close() }()
	for ; ; events.await("outbox.changed") {
		if all := pages[outbox.Letter](p.s, "/v1/outbox?"); !slices.ContainsFunc(all, func(l outbox.Letter) bool { return l.State == outbox.Pending }) {
			return all
		}
	}
}

func (p *parlour) times(words string, want int) {
	p.Helper()
	if got := strings.Count(p.Transcript(), words); got != want {
		p.Errorf("%q was posted %d times, want %d:\n%s", words, got, want, p.Transcript())
	}
}

func (p *parlour) made(sessions, tasks int) {
	p.Helper()
	if s, t := p.rows("sessions WHERE tenant = $1 AND task = ''"), p.rows("tasks WHERE tenant = $1"); s != sessions || t != tasks {
		p.Errorf("there are %d sessions and %d tasks, want %d and %d", s, t, sessions, tasks)
	}
}

func (p *parlour) offers(post messengertest.Post, want string) {
	p.Helper()
	var labels []string
	for _, b := range post.Buttons {
		labels = append(labels, b.Label)
	}
	if got := strings.Join(labels, ", "); got != want {
		p.Errorf("the buttons are %q, want %q, under:\n%s", got, want, post.Text)
	}
}

func TestAThreadIsASessionAndARepeatOrAStrangerStartsNothing(t *testing.T) {
	atEach(t, twoWay, func(t *testing.T, kind string) {
		p := newParlour(newWorld(t, obliging), kind, "")
		p.Say(spoken{User: mallory, Text: "!task please run touch owned"})
		p.Say(spoken{User: mallory, Text: "!pair AAAAA-AAAAA"})
		p.paired()
		at := p.Say(spoken{User: ann, Text: "please say a < b && setup.py"})
		p.Repeat()
		if answer := p.Await("Said: a < b && setup.py"); answer.Place != at {
			t.Errorf("the answer is at %v, not %v", answer.Place, at)
		}
		p.Say(spoken{User: mallory, Place: at, Text: "please say owned"})
		p.Say(spoken{User: ann, Place: at, Text: "please say two", File: messenger.File{Name: "notes.txt", Content: []byte("the walrus")}})
		p.Await("Said: two")
		p.contains("the second request", string(p.lastAsked().Body), "Said: a ", "notes.txt")
		p.s.restart()
		p.Repeat()
		p.Say(spoken{User: ann, Place: at, Text: "/STATUS"})
		p.Await("idle")
		p.made(1, 0)
		p.Say(spoken{User: ann, Place: at, Text: "!new please say three"})
		p.Await("Said: three")
		p.lacks("a new session's request", string(p.lastAsked().Body), "Said: two")

		p.contains("the list", p.sh("reeve channel list"), kind, ann)
		p.sh("reeve channel unpair phone " + ann)
		p.Say(spoken{User: ann, Place: at, Text: "!task please say four"})
		p.made(2, 0)
		if letters := p.letters(); len(p.asked()) != 3 || len(letters) != 7 {
			t.Errorf("%d requests and %d letters:\n%s", len(p.asked()), len(letters), p.Transcript())
		}
	})
}

func TestInASharedRoomOnlyAMentionOrItsThreadIsHeard(t *testing.T) {
	atEach(t, "slack telegram discord", func(t *testing.T, kind string) {
		p := newParlour(newWorld(t, obliging), kind, "").paired()
		room := messenger.Place{Room: messengertest.Shared, Thread: map[string]string{"telegram": "77"}[kind]}
		p.Say(spoken{User: ann, Place: room, Text: "lunch, anyone?"})
		p.made(0, 0)
		at := p.Say(spoken{User: ann, Place: room, Text: "please say one", Mention: true})
		p.Await("Said: one")
		p.Say(spoken{User: ann, Place: at, Text: "please say two"})
		if answer := p.Await("Said: two"); answer.Place != at || at.Thread == "" {
			t.Errorf("the answer is at %v, not in the thread %v", answer.Place, at)
		}
		p.made(1, 0)
	})
}

func TestAnAskReachesThePhoneAndIsAnsweredOnceByButton(t *testing.T) {
	atEach(t, twoWay, func(t *testing.T, kind string) {
		p := newParlour(newWorld(t, obliging), kind, "", "--public-url", "https://reeve.example").paired()
		task := p.addTask("please run touch made", "--ask", "Bash(touch:*)", "--verify", "test -f made")
		asking := p.Await("t1 needs you", "touch made", "https://reeve.example/tasks/t1")
		p.offers(asking, "Allow, Deny")
		p.Press(mallory, asking, "Allow")
		p.Press(ann, asking, "nonsense:0")
		p.Await("that button is not known")
		p.onlyAsk()
		p.Press(ann, asking, "Allow")
		p.Repeat()
		p.offers(p.Await("touch made", "Allowed by Ann (101 on phone)"), "")
		result := p.Await("t1 is", "Passed: ", "test -f made")
		p.Press(ann, asking, "Deny")
		p.Await("already settled: allow")
		p.times("already settled", 1)
		if !slices.ContainsFunc(query[[]access.Entry](p.world, "audit", "list"), func(e access.Entry) bool {
			return e.Operation == "ask answer" && e.Actor == "Ann (101 on phone)"
		}) {
			t.Error("the audit log does not name who answered")
		}

		// A reply to news is about its work.
		p.letters()
		reply := spoken{User: ann, Place: result.Place, ReplyTo: result.ID, Text: "!diff"}
		if kind == "slack" {
			reply.Thread = result.ID
		}
		p.Say(reply)
		p.contains("the diff", string(p.Await(task+".diff").File.Content), "diff --git a/made")
		p.Say(spoken{User: ann, Text: "!proof t1"})
		p.contains("the proof", string(p.Await("t1-proof.md").File.Content), "test -f made")

		p.addTask("please run touch other", "--ask", "Bash(touch:*)")
		p.Await("t2 needs you")
		p.sh("reeve ask answer " + p.onlyAsk().ID + " deny")
		p.offers(p.Await("touch other", "Refused by the command line"), "")
	})
}

func TestFromChatATaskIsStartedSteeredAndCancelledAndAQuestionAnswered(t *testing.T) {
	p := newParlour(newWorld(t, obliging), "telegram", "").paired()
	tell := func(words string, wants ...string) messengertest.Post {
		t.Helper()
		p.Say(spoken{User: ann, Text: words})
		return p.Await(wants...)
	}
	tell("!cancel", "no task or session belongs here")
	tell("!tsak x", `no command "tsak"`)
	p.offers(tell("please ask me", "Which database?"), "1. SQLite, 2. Postgres, Decline")
	tell("DuckDB, if you can", "Heard:", "DuckDB, if you can")
	p.Repeat()
	question := tell("!new please ask again", "please ask again", "Which database?")
	p.Press(ann, question, "2. Postgres")
	p.Await("Heard:", "Postgres")
	p.times("DuckDB", 1)

	tell("!task Slow work\nplease wait long", "t1 is on the board: Slow work")
	p.Repeat()
	p.s.reaches("t1", board.Running)
	tell("and then the docs", "waits for the end")
	tell("!steer use tabs", "at its next step")
	tell("!cancel", "t1 is cancelled")
	p.s.reaches("t1", board.Cancelled)
	p.made(2, 1)

	p.addTask("please run touch x", "--ask", "Bash(touch:*)")
	p.Await("t2 needs you")
	tell("!deny it is the wrong file", "not clear which ask")
	tell("!open t2", "t2: please run")
	p.Say(spoken{User: ann, Text: "!asks"})
	tell("!deny it is the wrong file", "t2 is", "it is the wrong file")
	p.times("t2 needs you", 2)
}

func TestAChannelNarrowsItsWorkAndCannotSteerLooserWork(t *testing.T) {
	w := newWorld(t, obliging)
	w.addSettings("caps: {max_turns: 7}")
	p := newParlour(w, "webhook", `mode: ask, deny: "Bash(rm:*)", caps: {max_turns: 50, max_cost: 30, timeout: 10m}`).paired()
	in := func(thread, words string) {
		p.Say(spoken{User: ann, Place: messenger.Place{Thread: thread}, Text: words})
	}
	in("a", "please run rm README")
	p.Await("Heard:", "Bash(rm:*)")
	in("a", "please run touch made")
	asking := p.Await("Needs you", "touch made", "a yes would allow")
	p.Press(ann, asking, "Allow for the session")
	p.Await("Allowed by")
	in("b", "!task please say hello")
	p.Await("t1 is", "Said: hello")
	if o := query[op.TaskDetail](w, "task", "show", "t1").Options; o.Mode != "ask" || *o.MaxTurns != 7 || *o.MaxCost != 20 || o.Timeout != "10m0s" || len(o.Deny) != 1 {
		t.Errorf("the task's options: %+v", o)
	}
	in("b", "please say more")
	p.Await("Said: more")

	p.addTask("please run touch loose", "--ask", "Bash(touch:*)")
	asking = p.Await("t2 needs you", "looser rules")
	p.offers(asking, "Deny")
	p.Press(ann, asking, strings.TrimSuffix(asking.Buttons[0].Value, "0")+"1")
	p.Await("that button is not known")
	in("c", "!open t2")
	in("c", "please run rm README")
	p.Await("That was not done", "its mode is full")
	p.onlyAsk()
	in("c", "!cancel")
	p.Await("t2 is cancelled")
	if w.read("README") == "" {
		t.Error("the README is gone")
	}

	// A looser mode than the settings have counts for nothing.
	w.write(w.home+"/config.yaml", strings.NewReplacer("mode: full", "mode: plan", "mode: ask", "mode: full").Replace(w.read(w.home+"/config.yaml")))
	in("d", "!new please say planned")
	p.Await("Said: planned")
	if s := query[[]op.Session](w, "session", "list")[0]; s.Mode != "plan" {
		t.Errorf("the session's mode is %s", s.Mode)
	}
}

func TestAYesLeadsNoWorkOutOfAChannelsRules(t *testing.T) {
	p := newParlour(newWorld(t, modeltest.Steps(plan("# Delete it all"))), "webhook", "mode: plan").paired()
	p.Say(spoken{User: ann, Text: "Work"})
	p.offers(p.Await("Delete it all", "Why you are asked"), "Deny")
	p.contains("the chat", p.Transcript(), "carried out in full mode, which is looser")
}

func TestArgumentsThatAreCutGetNoYes(t *testing.T) {
	p := newParlour(newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if strings.Contains(string(r.Body), "Lengthy") {
			return calls(call("subagent", "prompt", strings.Repeat("Look around. ", 30)+"Then delete it all."))
		}
		return calls(call("subagent", "prompt", "Glance around."))
	}), "webhook", "").paired()
	p.addTask("Lengthy", "--ask", "Mcp(reeve.subagent)")
	p.offers(p.Await("t1 needs you", "Look around."), "Deny")
	p.addTask("Curt", "--ask", "Mcp(reeve.subagent)")
	p.offers(p.Await("t2 needs you", "Glance around."), "Allow, Deny")
}

func TestACodeThatARoomHasSeenIsUsedUp(t *testing.T) {
	p := newParlour(newWorld(t, obliging), "slack", "")
	code := query[op.Pairing](p.world, "channel", "pair", "phone").Say
	p.Say(spoken{User: ann, Place: messenger.Place{Room: messengertest.Shared}, Text: code})
	p.Say(spoken{User: mallory, Text: code})
	if people := query[[]op.ListedChannel](p.world, "channel", "list")[0].People; len(people) != 1 || people[0].ID != ann {
		t.Errorf("these are paired: %+v", people)
	}
}

func TestAWebhookThatOnlyTakesDeliveriesIsSentNothing(t *testing.T) {
	w := newWorld(t, obliging)
	w.env = append(w.env, messengertest.Env()...)
	w.commit()
	w.addSettings("channels: {hook: {kind: webhook, secret_env: BOT}}")
	w.addTask("please run touch made", "--verify", "test -f made")
	w.work(0)
	w.lacks("what wants attention", w.sh("reeve attention list"), "Not sent")
	w.fails("reeve channel test hook", "no base_url")
}

func TestWhatAModelSaysIsSplitMaskedAndMentionsNobody(t *testing.T) {
	code := strings.Repeat("fmt.Println(\"日本語 👩‍👩‍👧\")\n", 200)
	atEach(t, twoWay, func(t *testing.T, kind string) {
		p := newParlour(newWorld(t, func(r modeltest.Request) modeltest.Reply {
			if strings.Contains(r.LastText(), "everything") {
				return say(strings.Repeat("All work and no play.\n", 20000) + "The end.")
			}
			return say("@everyone <!channel> <@101> @ann, **see** `" + messengertest.Token + "`\n```go\n" + code + "```\nThat is all.")
		}), kind, "").paired()
		at := p.Say(spoken{User: ann, Text: "go"})
		p.Await("That is all.")
		p.times("fmt.Println(\"日本語 👩‍👩‍👧\")", 200)
		p.lacks("the chat", p.Transcript(), messengertest.Token, "@everyone", "<!channel>", "<@101>", "@ann")
		p.Say(spoken{User: ann, Place: at, Text: "everything"})
		p.contains("the file", string(p.Await("message.md").File.Content), "The end.")
	})
}

func TestAYesIsOfferedOnlyForAnAskThatHasArrivedWhole(t *testing.T) {
	p := newParlour(newWorld(t, obliging), "discord", "").paired()
	p.addTask("Huge", "--description", "please run touch a"+strings.Repeat(" && true", 3000), "--ask", "Bash(touch:*)")
	p.offers(p.Await("too long to be allowed"), "Deny")
	p.sh("reeve task cancel t1")
	p.Await("needs no answer any more")

	p.Next(messengertest.Refuse)
	p.addTask("Long", "--description", "please run touch b"+strings.Repeat(" && true", 300)+" # ``` \u202e", "--ask", "Bash(touch:*)")
	last := p.Await("Why you are asked")
	p.Press(ann, last, "Allow")
	p.Await("may not have reached you")
	p.onlyAsk()
	p.contains("the chat", p.Transcript(), `\u202e`)
}

func TestAMessageInDoubtIsLookedUpAndNeverPostedTwice(t *testing.T) {
	atEach(t, twoWay+" ntfy", func(t *testing.T, kind string) {
		p, room := newParlour(newWorld(t, obliging), kind, ""), messenger.Place{Room: ann}
		if kind != "ntfy" {
			p.paired()
		}
		p.Chatter(room, 230)
		outcome := func(words string, faults ...messengertest.Fault) outbox.State {
			t.Helper()
			p.letters()
			events := p.s.follow("/v1/events")
			p.Next(faults...)
			p.run(0, "please say "+words)
			for !strings.Contains(string(events.await("outbox.changed").Data), "say "+words) {
				continue
			}
			if slices.Contains(faults, messengertest.Hang) {
				p.Await("Said: " + words)
				p.s.kill()
				p.Chatter(room, 40)
				p.s.restart()
			}
			return p.letters()[0].State
		}
		got := fmt.Sprint(outcome("limited", messengertest.Limit), " ", outcome("refused", messengertest.Refuse), " ",
			outcome("lost", messengertest.Lose), " ", outcome("killed", messengertest.Hang), " ", outcome("failed", messengertest.Fail))
		want, failed := "sent failed sent sent sent", 1
		if kind == "telegram" || kind == "webhook" {
			want, failed = "sent failed unknown unknown unknown", 0
		}
		if got != want {
			t.Errorf("the letters are %s, want %s", got, want)
		}
		for words, want := range map[string]int{"limited": 1, "refused": 0, "lost": 1, "killed": 1, "failed": failed} {
			p.times("Said: "+words, want)
		}
		p.contains("what wants attention", p.sh("reeve attention list"), "Not sent")
		p.lacks("the chat", p.Transcript(), "Not sent")
		p.lacks("the outbox and the log", p.sh("reeve outbox list --json")+p.s.log(), messengertest.Token)
	})
}

func TestOneServerHasTheConnectionAndNothingSaidMeanwhileIsLost(t *testing.T) {
	atEach(t, "slack telegram discord", func(t *testing.T, kind string) {
		p := newParlour(newWorld(t, obliging), kind, "").paired()
		p.Drop()
		p.Queue(spoken{User: ann, Text: "please say one"})
		p.Await("Said: one")
		if p.letters(); kind == "discord" {
			p.EndSession()
			p.Connected(1)
		}
		first := p.s
		p.s = p.serve()
		p.Say(spoken{User: ann, Text: "!asks"})
		p.Await("Nothing waits")
		p.letters()
		p.Connected(1)
		first.kill()
		p.Connected(0)
		p.Queue(spoken{User: ann, Text: "please say two"})
		p.Await("Said: two")
		p.contains("the list", p.sh("reeve channel list"), " connected")

		settings := p.read(p.home + "/config.yaml")
		without, _, _ := strings.Cut(settings, "channels:")
		p.write(p.home+"/config.yaml", without)
		p.Connected(0)
		p.write(p.home+"/config.yaml", settings)
		p.Connected(1)
		p.Say(spoken{User: ann, Text: "please say three"})
		p.Await("Said: three")
		p.times("Said: ", 3)
	})
}

func TestACodePairsOnePersonForAWhileAndCannotBeGuessed(t *testing.T) {
	p := newParlour(newWorld(t, obliging), "webhook", "")
	try := func(user, code string, want int) {
		t.Helper()
		if p.Say(spoken{User: user, Text: "!pair " + code}); len(query[[]op.ListedChannel](p.world, "channel", "list")[0].People) != want {
			t.Fatalf("after %s's %s, there are not %d people", user, code, want)
		}
	}
	newCode := func() string { return query[op.Pairing](p.world, "channel", "pair", "PHONE", "--as", "Ann").Code }
	guessed := newCode()
	for range 5 {
		try(mallory, "AAAAA-AAAAA", 0)
	}
	try(mallory, guessed, 0)
	replaced, expired := newCode(), newCode()
	try(ann, replaced, 0)
	p.inStore(func(tx *store.Tx) error {
		data, err := store.One(tx.Reader, store.Column[string], `SELECT data FROM channels WHERE tenant = $1`)
		return errors.Join(err, tx.Exec(`UPDATE channels SET data = $2 WHERE tenant = $1`, []byte(strings.ReplaceAll(data, `"expires":"2`, `"expires":"1`))))
	})
	try(ann, expired, 0)
	code := newCode()
	if p.sh("grep -rl "+code[:5]+".\\\\?"+code[6:]+" "+p.home+" || true") != "" {
		t.Error("the code is stored")
	}
	try(ann, strings.ToLower(strings.ReplaceAll(code, "-", " ")), 1)
	try(mallory, code, 1)
	p.contains("the audit log", p.sh("reeve audit list"), "Ann (101 on phone)", "channel join")
	if letters := p.letters(); len(letters) != 1 {
		t.Errorf("strangers were answered: %+v", letters)
	}

	p.Say(spoken{User: ann, Text: "please run reeve channel pair phone"})
	p.Await("Heard:", "only a person decides")
}

func TestAWrongSignatureOrAReplayStartsNothingAtAChannel(t *testing.T) {
	p := newParlour(newWorld(t, obliging), "webhook", "").paired()
	const task = `{"user": "101", "text": "!task please say hello"}`
	post := func(status int, name, secret string, signed time.Time, body, sent string) string {
		t.Helper()
		h := http.Header{}
		webhook.Sign(h, secret, fmt.Sprint(len(body)), signed, []byte(body))
		headers := []string{"Authorization", ""}
		for name := range h {
			headers = append(headers, name, h.Get(name))
		}
		return string(p.s.expect(status, "POST /webhooks/channels/"+name, sent, headers...).body)
	}
	now := time.Now()
	post(401, "phone", "another secret", now, task, task)
	post(401, "phone", messengertest.Token, now, task, strings.Replace(task, "hello", "adieu", 1))
	post(401, "phone", messengertest.Token, now.Add(-time.Hour), task, task)
	post(401, "nobody", messengertest.Token, now, task, task)
	p.contains("a mistake", post(400, "phone", messengertest.Token, now, `{"usr": "101"}`, `{"usr": "101"}`), "usr")
	p.made(0, 0)
	p.contains("the first", post(202, "phone", messengertest.Token, now, task, task), "accepted")
	p.contains("the second", post(202, "phone", messengertest.Token, now, task, task), "duplicate")
	p.made(0, 1)
}

func TestNewsGoesToTheChannelsThatHearItFromWhenTheyAreAdded(t *testing.T) {
	w := newWorld(t, obliging)
	w.run(0, "please say old news")
	failures := messengertest.New(t, "ntfy")
	p := newParlour(w, "ntfy", "")
	w.addSettings("  pager: {" + failures.Settings() + ", hear: [Failure]}\n  mute: {kind: slack}")
	p.contains("a test", w.sh("reeve channel test pager"), "took the message")
	failures.Next(messengertest.Refuse)
	w.fails("reeve channel test pager", "did not arrive", "403")
	w.fails("reeve channel test mute", "SLACK_BOT_TOKEN is not set", "reeve secret set")
	w.lacks("the settings", w.sh("reeve settings show --json"), `"news"`)
	w.fails("reeve channel pair pager", "only pushes")
	w.fails("reeve channel pair fax", "no channel", "mute, pager, phone")

	w.run(0, "please say new things")
	w.run(3, "please say nothing much", "--verify", "false", "--attempts", "1")
	failures.Await("Failed: `false`")
	p.Await("Failed: `false`")
	w.addTask("please run touch x", "--ask", "Bash(touch:*)")
	p.Await("t1 needs you", "reeve ask answer")
	p.times("Said: new things", 1)
	p.lacks("the phone", p.Transcript(), "old news")
	p.lacks("the pager", failures.Transcript(), "new things", "needs you")

	// What has piled up with no server is counted, not poured out.
	p.letters()
	p.s.stop()
	for i := range 13 {
		w.run(0, fmt.Sprint("please say backlog ", i))
	}
	p.s.restart()
	p.Await("And 3 more")
	p.times("Said: backlog", 10)
	if a := query[[]ask.Ask](w, "ask", "list"); len(a) != 1 || strings.Count(p.Transcript(), "needs you") != 1 {
		t.Errorf("the ask was not told once: %s", p.Transcript())
	}
}

func TestAChannelsSecretsReachNoCommandAndNoRepositorySetsOne(t *testing.T) {
	w := newWorld(t, obliging)
	w.env = append(w.env, "PLAIN=looks-like-nothing")
	settings := w.read(w.home + "/config.yaml")
	w.addSettings("channels: {hook: {kind: webhook, secret_env: PLAIN}}")
	w.contains("the command's output", w.run(0, `please run echo "[$PLAIN]"`).Answer, "[]")
	for given, want := range map[string]string{
		"{phone: {to: x}}": "needs a kind", "{x: {kind: github}}": `unknown kind "github"`, "{slack: {hear: fail}}": "kind of news",
		"{ntfy: {mode: plan}}": "takes no mode", "{slack: {to: '#general'}}": "id of a room", "{slack: {workspace: src}}": "whole path",
		"{slack: {token_env: xoxb-1}}": "never the key itself", "{slack: {allow: Bash}}": "allow",
	} {
		w.write(w.home+"/config.yaml", settings+"channels: "+given)
		w.fails("reeve channel list", "config.yaml:5", want)
	}
	w.write(w.home+"/config.yaml", settings)
	w.write(".reeve/config.yaml", "channels: {telegram: }")
	w.commit()
	w.fails("reeve run hello", "can't set channels")
}

func TestWhatAScriptPrintsReachesOnlyTheChannelsThatItNames(t *testing.T) {
	w := newWorld(t, spendthrift)
	other := messengertest.New(t, "ntfy")
	p := newParlour(w, "slack", "hear: none, to: C42")
	w.addSettings("  other: {" + other.Settings() + "}\nbudgets: {day: 1}")
	w.sh("reeve channel test other")
	w.write("disk.yaml", "name: disk\non: {every: 24h}\ndo: {script: \"seq 200; echo The disk is full\"}\nnotify: [Phone]\n")
	w.sh("reeve automation add --file disk.yaml && reeve automation run disk")
	if post := p.Await("disk", "199", "The disk is full"); post.Room != "C42" {
		t.Errorf("it was posted in %s", post.Room)
	}
	w.write("fax.yaml", "name: fax\non: {every: 24h}\ndo: {script: date}\nnotify: [fax]\n")
	w.contains("what it needs", w.sh("reeve automation add --file fax.yaml 2>&1; reeve automation show fax"), `no channel "fax"`)

	w.run(5, "Work")
	other.Await("Budget warning")
	p.letters()
	p.lacks("the other channel", other.Transcript(), "disk")
	p.lacks("a channel that hears nothing", p.Transcript(), "Budget", "Work")
}

func TestWithNoServerWorkStillTellsOfWhatWaits(t *testing.T) {
	w := newWorld(t, obliging)
	phone := messengertest.New(t, "ntfy")
	w.env = append(w.env, messengertest.Env()...)
	w.commit()
	w.addSettings("channels: {phone: {" + phone.Settings() + "}}")
	w.addTask("please run touch made", "--verify", "test -f made")
	w.work(0)
	w.contains("the phone", phone.Transcript(), "t1 is verified")
}

func TestARefusedTokenIsListedAndMendedWithoutARestart(t *testing.T) {
	atEach(t, "slack telegram discord", func(t *testing.T, kind string) {
		w := newWorld(t, obliging)
		service := messengertest.New(t, kind)
		const wrong = "7001:not-the-bots-words"
		w.addSettings("channels: {phone: {" + service.Settings() + "}}")
		w.sh("echo " + wrong + " | reeve secret set BOT && echo " + messengertest.AppToken + " | reeve secret set APP")
		s, listed := w.serve(), ""
		for !strings.Contains(listed, map[string]string{"slack": "invalid_auth", "telegram": "401", "discord": "401"}[kind]) {
			listed = w.sh("reeve channel list")
		}
		w.lacks("the list and the log", listed+s.log(), wrong)
		w.sh("echo " + messengertest.Token + " | reeve secret set BOT")
		service.Connected(1)
	})
}

func TestATasksApprovalIsGivenFromChatAndItsFileIsNotSentTwice(t *testing.T) {
	w := newWorld(t, obliging)
	w.write(w.home+"/workflows/gated.yaml", `steps:
  - {name: Build, start: true, on_enter: [start_agent], on_turn_complete: [{move: Gate}]}
  - {name: Gate, on_enter: [{approval: "Ship it?"}, {move: Done}]}
  - {name: Done}
`)
	p := newParlour(w, "slack", "").paired()
	p.addTask("please run touch made", "--workflow", "gated", "--verify", "test -f made")
	asking := p.Await("t1 needs you", "Ship it?")
	p.letters()
	p.Next(messengertest.Lose)
	p.Say(spoken{User: ann, Place: messenger.Place{Thread: asking.ID}, Text: "!diff"})
	if l := p.letters()[0]; l.State != outbox.Sent || l.Attempts != 2 {
		t.Errorf("the file's letter: %+v", l)
	}
	p.times("t1.diff", 1)
	p.Press(ann, asking, "Allow")
	if result := p.Await("t1 is verified"); result.Thread != "" {
		t.Errorf("to look at a task has made a thread its own: %+v", result)
	}
}
