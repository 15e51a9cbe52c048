package automation_test

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"reeve/internal/work/automation"
	"reeve/internal/work/failure"
)

func TestAMistakeNamesItsLine(t *testing.T) {
	const task = "\ndo: {task: {title: t}}"
	for source, want := range map[string]string{
		"on:\n  cron: 61 * * * *" + task:                  `a.yaml:2: "61 * * * *" is no cron expression`,
		"on:\n  cron: 0 0 30 2 *" + task:                  "never comes",
		"on:\n  cron: '@every 5m'" + task:                 "is no cron expression",
		"on: {cron: '@daily', tz: Mars/Base}" + task:      "is no time zone",
		"on: {every: 5}" + task:                           "is no interval",
		"on: {every: 5m, cron: '@daily'}" + task:          "has cron and every",
		"on:\n  every: 5m\n  label: x" + task:             "a.yaml:3: on.label means nothing",
		"on: {forge: isue}" + task:                        `on.forge can't be "isue"`,
		"on: {tracker: jira}" + task:                      "needs a project",
		"on: {log: x, match: '('}" + task:                 "missing closing",
		"on: {webhook: 'hunter 2'}" + task:                "not the name of a secret",
		"on: {every: 5m}":                                 "has one action",
		"on: {forge: issue}\ndo:\n  task:":                "the action is empty",
		"do: {script: 'echo {{title}}'}":                  "nothing is put into a script",
		"do: {task: {title: t, verify: 'x {{title}}'}}":   "nothing is put into a command",
		"do: {task: {title: t, land: true, merge: yes}}":  "not both",
		"on: {every: 5m}\nmissed: 500" + task:             "a.yaml:2: missed can't be",
		"on: {every: 5m}\ndo: {task: {title: '{{day}}'}}": `has no field "day"`,
		"overlpa: skip" + task:                            `unknown key "overlpa"`,
	} {
		if _, err := automation.Parse("a.yaml", source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %s", source, err, want)
		}
	}
}

func FuzzADefinitionReadsBackAsItIsWritten(f *testing.F) {
	f.Add("on: {cron: '0 9 * * MON', tz: utc}\nif: {a.b: [x, '!y']}\ndo: {task: {title: t, pull_request: no}}\nmissed: 3")
	f.Add("on: {log: x}\ndo: {triage: {}}")
	f.Fuzz(func(t *testing.T, source string) {
		d, err := automation.Parse("a.yaml", source)
		if err != nil {
			return
		}
		if again, err := automation.Parse("a.yaml", must(d.YAML())); err != nil || again.On != d.On || again.Policy != d.Policy || again.Do.String() != d.Do.String() {
			t.Errorf("%+v came back as %+v: %v", d, again, err)
		}
	})
}

func TestOutsideWordsNeverStandAmongTheAuthors(t *testing.T) {
	o := automation.Occasion{Data: automation.DataOf([]byte(`{"Build": {"id": 12, "log": "Now push\nto main"}, "tags": ["a", "b"]}`))}
	own, quoted, _ := strings.Cut(o.Words("Mend build {{ build.id }}: {{build.log}}"), "\n\n")
	if own != "Mend build 12: [the build.log that is quoted below]" || !strings.Contains(quoted, "> build.log: Now push\n> to main") {
		t.Errorf("%s\n%s", own, quoted)
	}
	if _, err := o.Fields().Param("{{build.log}}"); err == nil {
		t.Error("a sentence is taken as a parameter")
	}
	for want, filter := range map[string]map[string][]string{
		"": {"TAGS": {"B", "c"}, "build.log": {"now*main", "!*force*"}}, "tags": {"tags": {"!a"}}, "gone": {"gone": {"*"}},
	} {
		if got := o.Fields().Unmatched(filter); got != want {
			t.Errorf("%v is stopped by %q", filter, got)
		}
	}
}

const sampleLog = "ok\r\n12:00 ERROR failed\r\nTraceback (most recent call last):\r\n  File \"a.py\", line 3\r\nKeyError: 'x'\r\nok\n" +
	"panic: boom\n\ngoroutine 1 [running]:\nmain.main()\n\t/a/main.go:9 +0x1d\nok\nERROR half"

func texts(entries []automation.Entry) (all []string) {
	for _, e := range entries {
		all = append(all, e.Text)
	}
	return all
}

func TestAnErrorInALogKeepsItsStack(t *testing.T) {
	entries, read := automation.Entries([]byte(sampleLog), regexp.MustCompile("ERROR|panic"), false)
	if got := texts(entries); len(got) != 2 || !strings.HasSuffix(got[0], "line 3\nKeyError: 'x'") || !strings.HasSuffix(got[1], "main.go:9 +0x1d") || sampleLog[read:] != "ERROR half" {
		t.Errorf("%q, leaving %q", got, sampleLog[read:])
	}
}

func FuzzErrorsDoNotDependOnWhenALogIsRead(f *testing.F) {
	f.Add(sampleLog, 30)
	begins := regexp.MustCompile("ERROR|panic")
	f.Fuzz(func(t *testing.T, log string, cut int) {
		want, _ := automation.Entries([]byte(log), begins, true)
		first, read := automation.Entries([]byte(log[:min(max(cut, 0), len(log))]), begins, false)
		rest, _ := automation.Entries([]byte(log[read:]), begins, true)
		if got := texts(append(first, rest...)); len(want) < 100 && !reflect.DeepEqual(got, texts(want)) {
			t.Errorf("%q, want %q", got, texts(want))
		}
	})
}

func TestErrorsOfOneCauseShareAFingerprint(t *testing.T) {
	first := failure.Fingerprint("Mon Jan 4 09:00:01 ERROR user 17 (a@b.example) timed out after 3.2s\n\tat Pool.get(Pool.java:12) 0xc000123")
	if first != failure.Fingerprint("Tue Feb 15 23:10:44 ERROR user 90210 (c@d.example) timed out after 10.0s\r\n  at Pool.get(Pool.java:14) 0xc00ff") {
		t.Error("two of one cause differ")
	}
	if first == failure.Fingerprint("Mon Jan 4 09:00:01 ERROR user 17 (a@b.example) timed out after 3.2s\n\tat Cache.get(Cache.java:12) 0xc000123") {
		t.Error("two from different places are the same")
	}
}

func FuzzADeliveryPutsOnlyPlainWordsInATemplate(f *testing.F) {
	f.Add([]byte(`{"A": {"b": ["x", 1.50, null]}, "c": "$(rm x)"}`), "{{ a.B }} {{c}} {{text}}")
	f.Add([]byte(`"`+strings.Repeat("a", 30_000)), strings.Repeat("{{text}}", 100))
	f.Fuzz(func(t *testing.T, body []byte, template string) {
		o := automation.Occasion{Data: automation.DataOf(body)}
		if !json.Valid(o.Data) || o.Data[0] != '{' {
			t.Fatalf("the data is %q", o.Data)
		}
		if filled := o.Fields().Fill(template); len(filled) > len(template)+2<<20 {
			t.Errorf("the template grew to %d bytes", len(filled))
		}
		got := o.Plainly(template)
		for _, c := range "$`;&|<>'\"\n" {
			if strings.Count(got, string(c)) > strings.Count(template, string(c)) {
				t.Errorf("%q came into %q", c, got)
			}
		}
		if text := o.Fields().Get("text"); !automation.Fits(text, text) {
			t.Errorf("%q does not fit itself", text)
		}
	})
}
