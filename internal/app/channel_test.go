package app_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"reeve/internal/agent/ask"
	"reeve/internal/guard/access"
	"reeve/internal/work/board"
	"reeve/internal/work/messenger"
	"reeve/internal/work/messenger/messengertest"
	"reeve/internal/work/outbox"
)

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
