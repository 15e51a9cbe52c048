package op

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/webhook"
	"reeve/internal/work/automation"
	"reeve/internal/work/failure"
	"reeve/internal/work/worker"
)

// RunAutomationInput fires an automation by hand.
type RunAutomationInput struct {
	AutomationName
	Data   string `json:"data,omitempty" cli:"or-file" value:"FILE" audit:"-" doc:"the occasion's fields as JSON, or on the command line their file"`
	DryRun bool   `json:"dry_run,omitempty" doc:"say what would happen, and start nothing"`
	Once
}

// Ran is what has come of that.
type Ran struct {
	Firings []automation.Firing `json:"firings"`
	// Rehearsals are a dry run's, in place of firings.
	Rehearsals []Rehearsal `json:"rehearsals,omitempty"`
	Attended
}

// A Rehearsal is what an occasion would lead to.
type Rehearsal struct {
	Summary string `json:"summary"`
	// Skipped says why it would start nothing.
	Skipped string `json:"skipped,omitempty"`
	Action  string `json:"action,omitempty"`
	// Text is what the agent or the script would be given.
	Text string `json:"text,omitempty"`
}

// RunAutomation fires one now, even if it is paused. One that polls, and is given no data, looks now.
func RunAutomation() Op[RunAutomationInput, Ran] {
	return define((*Node).runAutomation, Spec{
		Name: "automation run", Summary: "Fire an automation now, or see what it would do", Route: "POST /v1/automations/{name}/run", Scope: access.Approve, Status: http.StatusAccepted,
	})
}

func (n *Node) runAutomation(ctx context.Context, in RunAutomationInput) (ran Ran, err error) {
	a, err := n.findAutomation(ctx, in.AutomationName)
	switch {
	case err != nil:
		return ran, err
	case a.Problem != "" || a.Dir == "":
		return ran, a.Resume(time.Now())
	case len(in.Data) > webhook.MaxBody:
		return ran, hint.TooLarge.Refusef("the data is larger than %d MiB", webhook.MaxBody>>20)
	case a.Ask != "" && !in.DryRun:
		return ran, hint.With(hint.Conflict.Refusef("%s is a draft", a.Name), "See what it would do with --dry-run, or turn it on: reeve automation resume %s", a.Name)
	}
	lookout, masked, errLookout := n.lookout(ctx, a)
	_, keys, err := n.keyedSettings(ctx)
	if err = cmp.Or(errLookout, err); err != nil {
		return ran, err
	}
	occasions, err := byHand(ctx, lookout, a, in)
	if ran.Firings = []automation.Firing{}; err != nil || in.DryRun {
		unaudited(ctx)
		for _, o := range occasions {
			o.Summary, o.Data = keys.masker.Mask(o.Summary), keys.masker.MaskJSON(o.Data, false)
			ran.Rehearsals = append(ran.Rehearsals, rehearse(a, o))
		}
		return ran, err
	}
	for _, o := range occasions {
		var f automation.Firing
		err := changeAutomation(ctx, masked, a.ID, func(tx *store.Tx, a *automation.Automation) (err error) {
			f, _, err = a.Fire(tx, o)
			return cmp.Or(err, worker.Stir(tx))
		})
		if err != nil {
			return ran, err
		} else if f.ID != "" {
			ran.Firings = append(ran.Firings, f)
		}
	}
	return n.seeStarted(ctx, masked, a.ID, ran.Firings)
}

// seeStarted starts what may, so that no server is needed for that, and reads some firings again.
func (n *Node) seeStarted(ctx context.Context, masked *store.Store, id string, firings []automation.Firing) (ran Ran, err error) {
	ran.Firings, err = firings, n.startFirings(ctx, masked, id)
	for i := 0; i < len(firings) && err == nil; i++ {
		firings[i], err = automation.FindFiring(n.Store.Read(ctx), firings[i].ID)
	}
	if err == nil {
		ran.Attended, err = n.attended(ctx)
	}
	return ran, err
}

func byHand(ctx context.Context, lookout automation.Lookout, a automation.Automation, in RunAutomationInput) ([]automation.Occasion, error) {
	if in.Data == "" && a.On.IsPolled() {
		if a.Mark.Began.IsZero() {
			a.Mark.Began = time.Now()
		}
		seen := lookout.Look(ctx, a)
		for i := range seen.Occasions {
			seen.Occasions[i].ByHand = !a.Active() && seen.Occasions[i].Fields().Unmatched(a.If) == ""
		}
		return seen.Occasions, seen.Err
	}
	zone, err := automation.Zone(a.On.TZ)
	if err != nil {
		return nil, err
	}
	o := automation.AtTime(time.Now().In(zone))
	if in.Data != "" {
		o = automation.Occasion{Data: automation.DataOf([]byte(in.Data))}
	} else if a.Do.Triage != nil {
		return nil, hint.With(hint.Invalidf("%s needs an error to triage", a.Name), "Give one with --data.")
	}
	o.Key, o.Summary, o.ByHand = "hand "+cmp.Or(in.RequestID, store.NewID()), "by "+access.From(ctx).Name, true
	if field := o.Fields().Unmatched(a.If); field != "" && in.Data != "" {
		o.Refused = fmt.Sprintf("its %s does not pass the filter", field)
	}
	return []automation.Occasion{o}, nil
}

func rehearse(a automation.Automation, o automation.Occasion) Rehearsal {
	r := Rehearsal{Summary: o.Summary, Skipped: o.Refused}
	if field := o.Fields().Unmatched(a.If); field != "" && !o.ByHand {
		r.Skipped = fmt.Sprintf("its %s does not pass the filter", field)
	}
	if r.Skipped != "" {
		return r
	}
	switch r.Action = a.Do.String(); {
	case a.Do.Message != nil:
		r.Text = o.Words(a.Do.Message.Text)
	case a.Do.Triage != nil:
		r.Text = o.Error(a.Do.Triage.Error)
		r.Action = "count the error with the fingerprint " + failure.Fingerprint(r.Text) + ", and triage it if it is new"
	case a.Do.Script != "":
		r.Text = string(o.Data)
	default:
		draft := draftFor(a, o)
		// The item's comments are read only once its task is made.
		if o.Item != nil && a.On.Forge != automation.OnComment {
			draft.Description = strings.TrimSpace(draft.Description + "\n\n" + o.Words(""))
		}
		r.Text = cmp.Or(draft.Title, o.Summary) + "\n\n" + draft.Description
	}
	return r
}
