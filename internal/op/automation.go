package op

import (
	"cmp"
	"context"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/guard/access"
	"reeve/internal/platform/store"
	"reeve/internal/work/automation"
	"reeve/internal/work/pack"
	"reeve/internal/work/worker"
)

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
	if a.On.HasTimes() && a.Problem == "" {
		d.Times, _ = timesOf(a, time.Now(), 5) // It has been checked.
	}
	if a.On.Webhook != "" {
		d.Webhook = n.WebhookPath("automations", map[bool]string{true: a.Name, false: a.ID}[a.Root == ""])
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

// changingAutomation defines an operation that takes an automation's name and no more.
//
//go:noinline
func changingAutomation(s Spec, change func(ctx context.Context, tx *store.Tx, a automation.Automation, here string) (automation.Automation, error)) Op[AutomationName, AutomationDetail] {
	return define(func(n *Node, ctx context.Context, in AutomationName) (AutomationDetail, error) {
		here, errHere := n.rootOf(ctx, in.Within)
		found, err := n.findAutomation(ctx, in)
		var a automation.Automation
		if err = cmp.Or(errHere, err); err == nil {
			err = n.write(ctx, func(tx *store.Tx) (err error) {
				a, err = change(ctx, tx, found, here)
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
