package op

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/automation"
	"reeve/internal/work/worker"
)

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
	if err != nil && in.YAML == "" && hint.KindOf(err) == "" {
		// Whoever gave flags has seen no lines.
		return d, hint.With(hint.Invalidf("%s", regexp.MustCompile(`(?m)^.*?\.yaml:\d+: `).ReplaceAllString(err.Error(), "")), "%s", hint.Of(err))
	} else if err != nil {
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
	agent, file := agentOf(ctx), "the automation"
	if err := access.From(ctx).Need(access.Admin); agent == nil && err != nil {
		return a, err
	}
	if name != "" {
		file = text.Line(name) + ".yaml"
	}
	if a.Definition, err = automation.Parse(file, source); err != nil {
		return a, err
	}
	if name != "" && !strings.EqualFold(name, a.Name) {
		return a, hint.Invalidf("the definition is named %s, and not %.70s", a.Name, name)
	}
	if schedule, _ := a.On.Schedule(); a.On.At != "" && schedule(time.Now()).IsZero() {
		return a, hint.With(hint.Invalidf("%s has passed", a.On.At), "Give a later time, or see to the zone in tz.")
	}
	if a.Workspace != "" {
		a.Dir, err = automation.Folder(a.Workspace, n.Getenv("HOME"))
	} else if a.Dir, err = n.rootOf(ctx, in); err == nil && a.Dir == "" {
		err = hint.With(hint.Invalid(errNoWorkspace), "Give its id as workspace, or its folder in the definition.")
	}
	if n.isGuest() && (a.On.Log != "" || a.Workspace != "" && n.mayWorkIn(a.Dir) != nil) {
		return a, errNotOwn()
	}
	if err == nil && agent != nil {
		err = a.HoldAgent(n.Store.Read(ctx), agent.Session)
	}
	return a, err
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
		a, isDraft := a, isDraft // Each try starts from what was asked for.
		all, err := automation.List(tx.Reader)
		i := slices.IndexFunc(all, func(o automation.Automation) bool { return o.Name == a.Name && o.Root == "" })
		switch {
		case err != nil:
		case tx.Mask(a.Text) != a.Text:
			err = automation.ErrSecret()
		case i >= 0 && (!in.Replace || isDraft):
			err = hint.With(hint.Conflict.Refusef("there is an automation %s already", a.Name), "Give this one another name, or replace that with --replace.")
		case i >= 0:
			// An edit is no yes to a draft, and does not make an agent's words a person's.
			old := all[i]
			if isDraft = old.Ask != ""; old.Maker != nil {
				a.Maker, a.Expires, a.By = old.Maker, old.Expires, old.By
			}
			err = store.CheckRevision("the automation "+a.Name, in.Revision, old.Revision)
		case a.Maker != nil:
			// Calls that are made at once must not all find room.
			err = a.HoldAgent(tx.Reader, a.Maker.Session)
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
