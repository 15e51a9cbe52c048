package app_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/store"
	"reeve/internal/platform/store/pgtest"
	"reeve/internal/platform/webhook"
	"reeve/internal/work/messenger"
	"reeve/internal/work/messenger/messengertest"
)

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
}

func TestAnAgentCannotMakeAPairingCode(t *testing.T) {
	pgtest.OnlySQLite(t)
	p := newParlour(newWorld(t, obliging), "webhook", "").paired()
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
