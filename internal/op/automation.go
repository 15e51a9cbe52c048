package op

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/automation"
	"reeve/internal/work/pack"
	"reeve/internal/work/worker"
)

// MaxTimes is how many of a schedule's times are listed at most.
const MaxTimes = 1000

func automationOps() []Operation {
	return []Operation{
		AddAutomation(), DraftAutomation(), ListAutomations(), ShowAutomation(), NextTimes(), RunAutomation(), ListFirings(), RetryFiring(),
		PauseAutomation(), ResumeAutomation(), RemoveAutomation(), ListFailures(), ShowFailure(),
	}
}

// An Automation is one as people and programs see it.
type Automation struct {
	automation.Automation
	State string `json:"state" doc:"on, paused, draft, broken, done or removed"`
	// Trigger and Action say in words what it does.
	Trigger string             `json:"trigger"`
	Action  string             `json:"action"`
	Last    *automation.Firing `json:"last,omitempty"`
	Today   automation.Tally   `json:"today"`
}

// An AutomationDetail is an Automation with what it needs, and when it next fires.
type AutomationDetail struct {
	Automation
	InForce automation.Policy `json:"in_force"`
	Times   []time.Time       `json:"times"`
	Needs   []pack.Need       `json:"needs"`
	// Webhook is the path that its deliveries go to.
	Webhook string `json:"webhook,omitempty"`
	Attended
}

func describeAutomation(r store.Reader, a automation.Automation) (Automation, error) {
	d := Automation{Automation: a, State: a.State(), Trigger: a.On.String(), Action: a.Do.String()}
	last, errLast := a.History(r, 0, 1)
	if len(last) > 0 {
		d.Last = &last[0]
		d.Last.Data = nil
	}
	var err error
	d.Today, err = a.Today(r, time.Now())
	return d, cmp.Or(errLast, err)
}

func (n *Node) detailAutomation(ctx context.Context, a automation.Automation) (d AutomationDetail, err error) {
	d = AutomationDetail{InForce: a.InForce(), Times: []time.Time{}, Needs: n.needsOf(ctx, a)}
	if a.On.IsSchedule() && a.Problem == "" {
		d.Times, _ = timesOf(a, time.Now(), 5) // It has been checked.
	}
	if a.On.Webhook != "" {
		d.Webhook = "/webhooks/automations/" + map[bool]string{true: a.Name, false: a.ID}[a.Root == ""]
	}
	if d.Automation, err = describeAutomation(n.Store.Read(ctx), a); err == nil {
		d.Attended, err = n.attended(ctx)
	}
	return d, err
}

// AutomationName names one automation, from where the person is.
type AutomationName struct {
	Name string `json:"name" arg:"NAME" doc:"the automation's name, or its id"`
	Within
}

func (n *Node) findAutomation(ctx context.Context, in AutomationName) (automation.Automation, error) {
	root, err := n.rootOf(ctx, in.Within)
	if err := cmp.Or(err, n.syncAutomations(ctx)); err != nil {
		return automation.Automation{}, err
	}
	return automation.Find(n.Store.Read(ctx), in.Name, root)
}

// AddAutomationInput is a definition: as a whole, or by its commonest parts.
type AddAutomationInput struct {
	Name string `json:"name,omitempty" arg:"[NAME]" doc:"its name, unless the YAML has one"`
	YAML string `json:"yaml,omitempty" flag:"file" cli:"or-file" value:"FILE" audit:"-" doc:"the whole definition as YAML, or on the command line its file"`
	automation.Trigger
	Task        string   `json:"task,omitempty" value:"TITLE" doc:"make a task with this title"`
	Workflow    string   `json:"workflow,omitempty" value:"NAME" doc:"make a task in this workflow"`
	Agent       string   `json:"agent,omitempty" value:"NAME" doc:"the agent of that task"`
	Verify      []string `json:"verify,omitempty" value:"COMMAND" doc:"a check of that task; repeatable"`
	PullRequest *bool    `json:"pull_request,omitempty" doc:"have that task open a pull request (the default for the forge's own items)"`
	Script      string   `json:"script,omitempty" value:"COMMAND" doc:"run this with no model, and notify only if it prints"`
	Message     string   `json:"message,omitempty" value:"TEXT" doc:"send this to a session"`
	Session     string   `json:"session,omitempty" value:"ID" doc:"that session"`
	Triage      bool     `json:"triage,omitempty" doc:"count errors, and draft an issue for each new one"`
	automation.Policy
	Paused  bool `json:"paused,omitempty" doc:"leave it paused"`
	Replace bool `json:"replace,omitempty" doc:"take the place of the automation of that name"`
	Within
	Edited
	Once
}

// text returns the definition as a file.
func (in AddAutomationInput) text() (string, error) {
	d := automation.Definition{Name: in.Name, On: in.Trigger, Policy: in.Policy, Do: automation.Action{Script: in.Script}}
	switch {
	case in.Triage:
		d.Do.Triage = &automation.Triage{Agent: in.Agent}
	case in.Task != "" || in.Workflow != "" || in.Agent != "" || len(in.Verify) > 0, in.Script == "" && in.Message == "" && (in.Forge != "" || in.Tracker != ""):
		d.Do.Task = &automation.Work{Title: in.Task, Workflow: in.Workflow, Agent: in.Agent, Verify: in.Verify, PullRequest: in.PullRequest}
	}
	if in.Message != "" || in.Session != "" {
		d.Do.Message = &automation.Message{Session: in.Session, Text: in.Message}
	}
	hasParts := d.On != automation.Trigger{} || d.Do != automation.Action{} || d.Policy != automation.Policy{}
	switch {
	case in.YAML != "" && hasParts:
		return "", hint.Invalidf("give the definition as a file or by flags, and not both")
	case in.YAML != "":
		return text.Decode([]byte(in.YAML)), nil
	case in.Name == "" || d.Do == automation.Action{}:
		return "", hint.With(hint.Invalidf("an automation needs a name and an action"), `Such as: reeve automation add nightly --cron "0 3 * * *" --task "Update the dependencies"`)
	}
	return d.YAML()
}

// AddAutomation saves one. An agent's is a draft until a person approves it.
func AddAutomation() Op[AddAutomationInput, AutomationDetail] {
	return define((*Node).addAutomation, Spec{
		Name: "automation add", Summary: "Save an automation: a trigger, and what to do then", Route: "POST /v1/automations", Scope: access.Run, Status: http.StatusCreated,
	})
}

func (n *Node) addAutomation(ctx context.Context, in AddAutomationInput) (d AutomationDetail, err error) {
	if agent := agentOf(ctx); agent != nil && in.Message != "" {
		in.Session = cmp.Or(in.Session, agent.Session)
	}
	source, err := in.text()
	if err != nil {
		return d, err
	}
	a, err := n.readAutomation(ctx, in.Name, source, in.Within)
	if err != nil {
		return d, err
	}
	if in.Paused {
		a.Pause(a.By)
	}
	return n.saveAutomation(ctx, a, in, agentOf(ctx) != nil)
}

// readAutomation checks a definition that is to be saved. Since it runs with all of a person's
// rights, only one who has them may give it.
func (n *Node) readAutomation(ctx context.Context, name, source string, in Within) (a automation.Automation, err error) {
	a = automation.Automation{Text: source, Source: automation.Saved, By: access.From(ctx).Name}
	file := "the automation"
	if name != "" {
		file = text.Line(name) + ".yaml"
	}
	if a.Definition, err = automation.Parse(file, source); err != nil {
		return a, err
	}
	if name != "" && !strings.EqualFold(name, a.Name) {
		return a, hint.Invalidf("the definition is named %s, and not %.70s", a.Name, name)
	}
	if a.Workspace != "" {
		a.Dir, err = automation.Folder(a.Workspace, n.Getenv("HOME"))
	} else if a.Dir, err = n.rootOf(ctx, in); err == nil && a.Dir == "" {
		err = hint.With(hint.Invalidf("no workspace is named"), "Give its id as workspace, or its folder in the definition.")
	}
	if err != nil {
		return a, err
	}
	if agent := agentOf(ctx); agent != nil {
		return a, a.HoldAgent(n.Store.Read(ctx), agent.Session)
	}
	return a, access.From(ctx).Need(access.Admin)
}

func (n *Node) saveAutomation(ctx context.Context, a automation.Automation, in AddAutomationInput, isDraft bool) (d AutomationDetail, err error) {
	if err := n.syncAutomations(ctx); err != nil {
		return d, err
	}
	var lacks []string
	for _, need := range n.needsOf(ctx, a) {
		if need.Missing != "" {
			lacks = append(lacks, "the "+need.Kind+" "+need.Name)
		}
	}
	id, err := n.create(ctx, in.Once, "", func(tx *store.Tx) (string, error) {
		all, err := automation.List(tx.Reader)
		i := slices.IndexFunc(all, func(o automation.Automation) bool { return o.Name == a.Name && o.Root == "" })
		switch {
		case err != nil:
		case tx.Mask(a.Text) != a.Text:
			err = automation.ErrSecret()
		case i >= 0 && (!in.Replace || isDraft):
			err = hint.With(hint.Conflict.Refusef("there is an automation %s already", a.Name), "Give this one another name, or replace that with --replace.")
		case i >= 0:
			err = store.CheckRevision("the automation "+a.Name, in.Revision, all[i].Revision)
		}
		if isDraft {
			a.Paused = automation.Unconfirmed
		}
		if err == nil {
			a, err = automation.Store(tx, a)
		}
		if err == nil && isDraft {
			a, err = automation.Propose(tx, a, lacks)
		}
		return a.ID, cmp.Or(err, worker.Stir(tx))
	})
	if err == nil {
		a, err = automation.Get(n.Store.Read(ctx), id)
	}
	if err != nil {
		return d, err
	}
	return n.detailAutomation(ctx, a)
}

// AutomationsInput says where the person is.
type AutomationsInput struct {
	Within
	Paging
}

// ListAutomations lists them all, and those of this repository that are not trusted.
func ListAutomations() Op[AutomationsInput, Page[Automation]] {
	return define((*Node).listAutomations, Spec{Name: "automation list", Summary: "List the automations", Route: "GET /v1/automations", Scope: access.Read})
}

func (n *Node) listAutomations(ctx context.Context, in AutomationsInput) (p Page[Automation], err error) {
	root, errRoot := n.rootOf(ctx, in.Within)
	errSync := n.syncAutomations(ctx)
	rows, err := automation.List(n.Store.Read(ctx))
	if err = cmp.Or(errRoot, errSync, err); err != nil {
		return p, err
	}
	if w, err := n.site(ctx, root); root != "" && err == nil && w.trusted.Digest == "" {
		for _, f := range w.settings.Offer.Automations {
			rows = append(rows, automation.Automation{Definition: automation.Definition{Name: f.Name}, Source: f.Scope, File: f.File, Root: root, Dir: root, Problem: notTrusted})
		}
	}
	var all []Automation
	for _, a := range rows {
		d, errOwn := describeAutomation(n.Store.Read(ctx), a)
		if err = cmp.Or(err, errOwn); agentOf(ctx) == nil || workspaceRoot(a.Dir) == root {
			all = append(all, d)
		}
	}
	p, errPage := pageOf(in.Paging, all, func(a Automation) string { return a.Name + " " + a.ID })
	return p, cmp.Or(err, errPage)
}

// ShowAutomation describes one.
func ShowAutomation() Op[AutomationName, AutomationDetail] {
	show := func(n *Node, ctx context.Context, in AutomationName) (AutomationDetail, error) {
		a, err := n.findAutomation(ctx, in)
		if err != nil {
			return AutomationDetail{}, err
		}
		return n.detailAutomation(ctx, a)
	}
	return define(show, Spec{Name: "automation show", Summary: "Show an automation, what it needs, and its next times", Route: "GET /v1/automations/{name}", Scope: access.Read})
}

// NextInput names an automation, or gives a schedule.
type NextInput struct {
	Name  string `json:"name,omitempty" arg:"[NAME]" doc:"an automation with a schedule"`
	Cron  string `json:"cron,omitempty" value:"EXPR" doc:"or this cron expression"`
	TZ    string `json:"tz,omitempty" value:"ZONE" doc:"in this time zone (default: the server's)"`
	From  string `json:"from,omitempty" value:"TIME" doc:"list those after this time (default: now)"`
	Count *int   `json:"count,omitempty" value:"N" doc:"how many (default 5)"`
	Within
}

// NextTimes lists when a schedule fires.
func NextTimes() Op[NextInput, Page[time.Time]] {
	return define((*Node).nextTimes, Spec{Name: "automation next", Summary: "List the next times of a schedule", Route: "GET /v1/schedule", Scope: access.Read})
}

func (n *Node) nextTimes(ctx context.Context, in NextInput) (p Page[time.Time], err error) {
	a := automation.Automation{Definition: automation.Definition{On: automation.Trigger{Cron: in.Cron, TZ: in.TZ}}}
	count, from := *cmp.Or(in.Count, new(5)), time.Now()
	switch {
	case (in.Name == "") == (strings.TrimSpace(in.Cron) == "") || in.Name != "" && in.TZ != "":
		return p, hint.With(hint.Invalidf("give an automation's name, or --cron and its --tz"), `Such as: reeve automation next --cron "0 9 * * mon-fri" --tz Europe/Berlin`)
	case count < 1 || count > MaxTimes:
		return p, hint.Invalidf("--count must be from 1 to %d", MaxTimes)
	case in.Name != "":
		if a, err = n.findAutomation(ctx, AutomationName{in.Name, in.Within}); err != nil || !a.On.IsSchedule() {
			return p, cmp.Or(err, hint.Invalidf("%s has no schedule: it fires at %s", a.Name, a.On))
		}
	}
	zone, err := automation.Zone(a.On.TZ)
	if err == nil && in.From != "" {
		from, err = automation.ParseTime(in.From, zone)
	}
	if err == nil {
		p.Items, err = timesOf(a, from.In(zone), count)
	}
	return p, err
}

func timesOf(a automation.Automation, from time.Time, count int) (times []time.Time, err error) {
	schedule, err := a.On.Schedule()
	if times = []time.Time{}; err != nil {
		return times, err
	}
	at := schedule(from.Truncate(time.Second))
	// An interval counts from when it began.
	if a.On.Every != "" && a.Active() && !a.Next.IsZero() {
		every := schedule(a.Next).Sub(a.Next)
		at = a.Next.Add(max(from.Add(every).Sub(a.Next)/every, 0) * every).In(from.Location())
	}
	for ; !at.IsZero() && len(times) < count && at.Year() < 10000; at = schedule(at) {
		times = append(times, at)
	}
	return times, nil
}

// changingAutomation defines an operation that takes an automation's name and no more.
func changingAutomation(s Spec, change func(ctx context.Context, tx *store.Tx, a automation.Automation, here string) (automation.Automation, error)) Op[AutomationName, AutomationDetail] {
	return define(func(n *Node, ctx context.Context, in AutomationName) (AutomationDetail, error) {
		here, errHere := n.rootOf(ctx, in.Within)
		a, err := n.findAutomation(ctx, in)
		if err = cmp.Or(errHere, err); err == nil {
			err = n.write(ctx, func(tx *store.Tx) (err error) {
				a, err = change(ctx, tx, a, here)
				return cmp.Or(err, worker.Stir(tx))
			})
		}
		if err != nil {
			return AutomationDetail{}, err
		}
		return n.detailAutomation(ctx, a)
	}, s)
}

// PauseAutomation stops one from firing. What it has started goes on.
func PauseAutomation() Op[AutomationName, AutomationDetail] {
	return changingAutomation(Spec{Name: "automation pause", Summary: "Keep an automation from firing", Route: "POST /v1/automations/{name}/pause", Scope: access.Run},
		func(ctx context.Context, tx *store.Tx, a automation.Automation, _ string) (automation.Automation, error) {
			return automation.Change(tx, a.ID, func(a *automation.Automation) error { a.Pause(access.From(ctx).Name); return nil })
		})
}

// ResumeAutomation turns one on, from now. For a draft it is the answer to its ask.
func ResumeAutomation() Op[AutomationName, AutomationDetail] {
	return changingAutomation(Spec{Name: "automation resume", Summary: "Turn on an automation that is paused or a draft", Route: "POST /v1/automations/{name}/resume", Scope: access.Approve},
		func(ctx context.Context, tx *store.Tx, a automation.Automation, here string) (automation.Automation, error) {
			if a.Ask != "" {
				if _, err := ask.Settle(tx, a.Ask, ask.Answer{Decision: ask.Allow, By: access.From(ctx).Name}); err != nil {
					return a, err
				}
			}
			return automation.Change(tx, a.ID, func(a *automation.Automation) error {
				a.Dir = cmp.Or(a.Dir, here)
				return a.Resume(tx.Now)
			})
		})
}

// RemoveAutomation takes a saved one away, and returns it as it was.
func RemoveAutomation() Op[AutomationName, AutomationDetail] {
	return changingAutomation(Spec{Name: "automation remove", Summary: "Remove a saved automation; its tasks stay", Route: "DELETE /v1/automations/{name}", Scope: access.Admin},
		func(_ context.Context, tx *store.Tx, a automation.Automation, _ string) (automation.Automation, error) {
			return automation.Remove(tx, a)
		})
}
