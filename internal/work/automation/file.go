package automation

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/work/board"
)

// MaxText is the size, in bytes, of the largest definition.
const MaxText = 32 << 10

// Parse reads and checks a definition. One with no name takes the file's.
func Parse(file, source string) (d Definition, err error) {
	if len(source) > MaxText {
		return d, hint.TooLarge.Refusef("%s is larger than the limit of %d KiB", file, MaxText>>10)
	}
	layer, err := config.Decode(file, source, &d)
	if err != nil {
		return Definition{}, err
	}
	if ending := filepath.Ext(file); ending != "" {
		d.Name = cmp.Or(d.Name, strings.TrimSuffix(filepath.Base(file), ending))
	}
	c := checker{&d, &hint.Mistakes{File: file}, layer}
	if d.Name, err = config.ParseAgentName(d.Name); err != nil {
		c.refuse("name", "an automation needs a name of letters, digits, - and _", `Add a line such as "name: nightly".`)
	}
	c.trigger()
	c.action()
	c.policy()
	return d, c.mistakes.Err()
}

// YAML returns the definition as a file.
func (d Definition) YAML() (string, error) {
	var b bytes.Buffer
	encoder := yaml.NewEncoder(&b)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(d), encoder.Close())
	// The library quotes the key, which an older YAML reads as true.
	return strings.Replace(b.String(), "\n\"on\":", "\non:", 1), err
}

type checker struct {
	*Definition
	mistakes *hint.Mistakes
	layer    config.Layer
}

// at places an error on the line of a dotted key, or of the nearest section that is there.
func (c checker) at(key string, err error) {
	keys, line := strings.Split(key, "."), 0
	for ; line == 0 && len(keys) > 0; keys = keys[:len(keys)-1] {
		line = c.layer.Line(keys...)
	}
	c.mistakes.At(max(line, 1), err)
}

func (c checker) refuse(key, why, advice string) {
	c.at(key, hint.With(errors.New(why), "%s", advice))
}

// choose puts a word in lower case, and refuses one that is not among the choices.
func (c checker) choose(key string, word *string, choices ...string) {
	if *word = strings.ReplaceAll(strings.ToLower(*word), "-", "_"); *word != "" && !slices.Contains(choices, *word) {
		c.refuse(key, fmt.Sprintf("%s can't be %.40q", key, *word), "Give one of "+strings.Join(choices, ", ")+".")
	}
}

func given(all map[string]bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(key string) bool { return !all[key] })
}

func (c checker) trigger() {
	t := &c.On
	c.choose("on.forge", &t.Forge, OnIssue, OnPull, OnComment, OnCIFailed)
	t.Tracker, t.Event = strings.ToLower(t.Tracker), strings.ToLower(t.Event)
	kinds := given(map[string]bool{
		"cron": t.Cron != "", "every": t.Every != "", "at": t.At != "", "webhook": t.Webhook != "",
		"forge": t.Forge != "", "tracker": t.Tracker != "", "event": t.Event != "", "log": t.Log != "",
	})
	if len(kinds) > 1 {
		c.refuse("on", "an automation has one trigger, and this has "+strings.Join(kinds, " and "), "Make one automation for each.")
		return
	}
	lists := t.Tracker != "" || t.Forge == OnIssue || t.Forge == OnPull
	for _, key := range given(map[string]bool{
		"tz": t.TZ != "" && t.Cron == "" && t.At == "" && t.Look == "", "look": t.Look != "" && t.Forge == "" && t.Tracker == "", "project": t.Project != "" && t.Tracker == "", "match": t.Match != "" && t.Log == "",
		"label": t.Label != "" && !lists, "query": t.Query != "" && !lists,
		"mention": t.Mention != "" && t.Forge != OnComment, "branch": t.Branch != "" && t.Forge != OnCIFailed,
	}) {
		c.refuse("on."+key, fmt.Sprintf("on.%s means nothing to this trigger", key), "Remove it, or change the trigger.")
	}
	switch {
	case t.IsSchedule():
		_, err := t.Schedule()
		c.at("on."+kinds[0], err)
	case t.Tracker != "" && t.Project == "":
		c.refuse("on.tracker", "a tracker needs a project", "Add project: Jira's project key, Linear's team key, or Sentry's ORG/PROJECT.")
	case t.Look != "":
		_, err := t.Schedule()
		c.at("on.look", err)
	case t.Webhook != "" && !regexp.MustCompile(`^[A-Za-z_]\w*$`).MatchString(t.Webhook):
		c.refuse("on.webhook", "on.webhook is not the name of a secret", "Store one with `reeve secret set MY_HOOK`, and give that name, never the secret itself.")
	case t.Event != "" && !regexp.MustCompile(`^[a-z_]+\.[a-z_.*]+$`).MatchString(t.Event):
		c.refuse("on.event", fmt.Sprintf("%.40q is no type of event", t.Event), "Give one such as task.changed, task.landed or run.ended.")
	case t.Log != "":
		_, err := t.pattern()
		c.at("on.match", err)
	}
}

func (c checker) action() {
	a := &c.Do
	if c.layer.Line("do") != 0 && *a == (Action{}) {
		c.refuse("do", "the action is empty", `Write one that needs no keys with braces, as in "task: {}".`)
		return
	}
	kinds := given(map[string]bool{"task": a.Task != nil, "plan": a.Plan != nil, "message": a.Message != nil, "script": a.Script != "", "triage": a.Triage != nil})
	switch {
	case len(kinds) != 1:
		c.refuse("do", fmt.Sprintf("an automation has one action, and this has %d", len(kinds)), "Under do, give task, plan, message, script or triage.")
	case a.Message != nil && (a.Message.Session == "" || a.Message.Text == ""):
		c.refuse("do.message", "a message needs a session and a text", "List the sessions with: reeve session list")
	case a.Plan != nil && a.Plan.Workflow == "":
		c.refuse("do.plan", "a plan needs the workflow that it is saved as", "Save one with: reeve goal save ID NAME")
	case a.Triage != nil && (a.Triage.Tracker == "") != (a.Triage.Project == ""):
		c.refuse("do.triage", "tracker and project go together", "Leave both out to file at the workspace's forge.")
	case a.Triage != nil && c.On.IsSchedule():
		c.refuse("do.triage", "a schedule brings no error to triage", "Use a webhook, a log, a tracker or an event as the trigger.")
	case strings.Contains(a.Script, "{{"):
		c.refuse("do.script", "nothing is put into a script's text, where it could run", "Read the occasion from stdin, which has it as JSON.")
	case a.Triage != nil:
		a.Triage.Tracker = strings.ToLower(a.Triage.Tracker)
	case a.Work() != nil:
		c.work("do."+kinds[0], a.Work())
	}
}

func (c checker) work(key string, w *Work) {
	c.choose(key+".mode", &w.Mode, config.Modes()...)
	if w.Priority != "" {
		priority, err := board.ParsePriority(w.Priority)
		c.at(key+".priority", err)
		w.Priority = string(priority)
	}
	if c.On.IsSchedule() {
		known := AtTime(time.Time{}).Fields()
		known.fill(w.Title+"\n"+w.Description, func(path, value string) string {
			if value == "" {
				c.refuse(key, fmt.Sprintf("a schedule has no field %.40q", path), "It has {{time}} and {{date}}.")
			}
			return value
		})
	}
	switch w.Workflow = strings.ToLower(w.Workflow); {
	case w.Title == "" && c.On.Forge == "" && c.On.Tracker == "" && c.Do.Plan == nil:
		c.refuse(key, "the task needs a title", "Say in it what to do. It may hold {{field}}.")
	case slices.Contains(w.Verify, ""):
		c.refuse(key+".verify", "an empty command would always pass", "Give a command, or remove it.")
	case w.Land && (w.Merge || w.PullRequest != nil && *w.PullRequest):
		c.refuse(key+".land", "a task lands here or by a pull request, and not both", "Remove land, or pull_request and merge.")
	case strings.Contains(strings.Join(slices.Concat(w.Verify, []string{w.Agent}), " "), "{{"):
		c.refuse(key+".verify", "nothing is put into a command, where it could run", "Put {{field}} in the title or the description.")
	}
}

func (c checker) policy() {
	c.choose("overlap", &c.Overlap, Skip, Queue, Replace, Allow)
	c.Missed = strings.ToLower(c.Missed)
	if _, ok := catchUp(c.Missed); !ok {
		c.refuse("missed", fmt.Sprintf("missed can't be %.40q", c.Missed), fmt.Sprintf("Give skip, once, or a number up to %d.", maxCatchUp))
	} else if c.Missed != "" && !c.On.IsSchedule() {
		c.refuse("missed", "missed is for schedules", "Remove it.")
	}
	if c.Timeout != "" {
		_, err := config.ParseDuration(c.Timeout)
		c.at("timeout", err)
	}
	for i, name := range c.Notify {
		c.Notify[i] = strings.ToLower(text.Line(name))
	}
}

// Schema describes an automation's file.
func Schema() *config.Schema {
	return config.SchemaOf[Definition]("An automation for Reeve", func(key string) []string {
		return map[string][]string{"mode": config.Modes(), "forge": {OnIssue, OnPull, OnComment, OnCIFailed}}[key]
	})
}
