package op

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/webhook"
	"reeve/internal/work/automation"
	"reeve/internal/work/board"
	"reeve/internal/work/failure"
	"reeve/internal/work/worker"
	"reeve/internal/work/workspace"
)

// filesEvery is how often a server looks for edits to the files that define automations.
const filesEvery = 3 * time.Second

// automationDuty has nothing fire while its file is known to say otherwise.
func (n *Node) automationDuty(ctx context.Context) duty {
	const files = "files"
	var mu sync.Mutex
	var looked time.Time
	due := func(r store.Reader, now time.Time) ([]string, error) {
		mu.Lock()
		defer mu.Unlock()
		if now.Sub(looked) > filesEvery {
			if changes, err := n.outdatedAutomations(ctx); len(changes) > 0 || err != nil {
				return []string{files}, nil
			}
			looked = now
		}
		return automation.Due(r, now)
	}
	return duty{"automation", due, func(ctx context.Context, id string) error {
		if id == files {
			return n.syncAutomations(ctx)
		}
		return n.stepAutomation(ctx, id)
	}}
}

// stepAutomation notes the occasions that have come, and starts the firings that may.
func (n *Node) stepAutomation(ctx context.Context, id string) error {
	a, errAutomation := automation.Get(n.Store.Read(ctx), id)
	lookout, masked, err := n.lookout(ctx, a)
	if err = cmp.Or(errAutomation, err); err != nil {
		return err
	}
	note := func(tx *store.Tx, now *automation.Automation) error { return now.Tick(tx, tx.Now) }
	if a.Active() && (a.On.Event != "" || a.On.IsPolled() && !a.Next.After(time.Now())) {
		seen := lookout.Look(ctx, a)
		note = func(tx *store.Tx, now *automation.Automation) error { return now.Note(tx, a, seen) }
	}
	if ctx.Err() != nil {
		return nil
	}
	if err := changeAutomation(ctx, masked, id, note); err != nil {
		return err
	}
	return n.startFirings(ctx, masked, id)
}

func (n *Node) lookout(ctx context.Context, a automation.Automation) (automation.Lookout, *store.Store, error) {
	r := n.Store.Read(ctx)
	services, masked, err := n.reach(ctx)
	return automation.Lookout{Reader: r, Services: services, Root: workspaceRoot(cmp.Or(a.Dir, "/")), RootOf: func(stream string) (string, error) {
		task, id, errPlace := placeOf(r, stream)
		// What a study tries out is nobody's work.
		created, _, errCreated := store.Last[session.Created](r, stream)
		t, err := store.Optional(board.Find(r, task))
		if err = cmp.Or(errPlace, errCreated, err); err != nil || id == "" || created.Study != "" || t.Study != "" {
			return "", err
		}
		w, err := workspace.Find(r, id)
		return workspaceRoot(w.Path), err
	}}, masked, err
}

func changeAutomation(ctx context.Context, s *store.Store, id string, change func(*store.Tx, *automation.Automation) error) error {
	return s.Write(ctx, func(tx *store.Tx) error {
		_, err := automation.Change(tx, id, func(a *automation.Automation) error { return change(tx, a) })
		return err
	})
}

// ReceiveForAutomation takes a webhook's delivery.
func (n *Node) ReceiveForAutomation(ctx context.Context, in Delivery) (Received, error) {
	_, keys, err := n.keyedSettings(ctx)
	if err != nil {
		return Received{}, err
	}
	a, err := automation.Find(n.Store.Read(ctx), in.Name, "")
	if hint.IsInvalid(err) || err == nil && a.On.Webhook == "" {
		err = webhook.ErrUnsigned()
	}
	if err != nil {
		return Received{}, err
	}
	secret, _ := keys.signing(a.On.Webhook) // With none, no signature is right.
	id, err := webhook.Check(in.Header, secret, time.Now(), in.Body)
	if err != nil {
		return Received{}, err
	}
	got := Received{Status: "ignored"}
	err = changeAutomation(ctx, n.Store.Masking(keys.masker), a.ID, func(tx *store.Tx, a *automation.Automation) error {
		o := automation.Occasion{Key: "delivery " + id[:min(len(id), MaxRequestID)], Summary: "a delivery", Data: automation.DataOf(in.Body)}
		first, err := tx.Claim("delivery "+a.ID, id, store.Request{Made: "a firing"})
		if !first || err != nil {
			got.Status = "duplicate"
			return err
		}
		switch f, isNew, err := a.Fire(tx, o); {
		case err != nil:
			return err
		case f.ID != "" && !isNew:
			got.Status = "duplicate"
		case f.State == automation.Queued, f.ID == "" && a.Do.Triage != nil && o.Fields().Unmatched(a.If) == "":
			got.Status = "accepted"
		}
		return worker.Stir(tx)
	})
	return got, err
}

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
	lookout, masked, err := n.lookout(ctx, a)
	if err != nil {
		return ran, err
	}
	occasions, err := byHand(ctx, lookout, a, in)
	if ran.Firings = []automation.Firing{}; err != nil || in.DryRun {
		unaudited(ctx)
		for _, o := range occasions {
			ran.Rehearsals = append(ran.Rehearsals, rehearse(a, o))
		}
		return ran, err
	}
	for _, o := range occasions {
		err := changeAutomation(ctx, masked, a.ID, func(tx *store.Tx, a *automation.Automation) error {
			f, _, err := a.Fire(tx, o)
			if f.ID != "" {
				ran.Firings = append(ran.Firings, f)
			}
			return cmp.Or(err, worker.Stir(tx))
		})
		if err != nil {
			return ran, err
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
		r.Text = cmp.Or(draft.Title, o.Summary) + "\n\n" + draft.Description
	}
	return r
}

// FiringsInput picks an automation's firings.
type FiringsInput struct {
	AutomationName
	Paging
}

// ListFirings lists an automation's history, newest first.
func ListFirings() Op[FiringsInput, Page[automation.Firing]] {
	list := func(n *Node, ctx context.Context, in FiringsInput) (p Page[automation.Firing], err error) {
		a, err := n.findAutomation(ctx, in.AutomationName)
		if err != nil {
			return p, err
		}
		fetch := func(after store.Place, limit int) ([]automation.Firing, error) {
			return a.History(n.Store.Read(ctx), after.Rank, limit)
		}
		return page(in.Paging, fetch, func(f automation.Firing) store.Place { return store.Place{Rank: f.Number} })
	}
	return define(list, Spec{Name: "automation history", Summary: "List an automation's firings, and what came of each", Route: "GET /v1/automations/{name}/firings", Scope: access.Read})
}

// FiringID names one firing.
type FiringID struct {
	ID string `json:"id" arg:"FIRING" doc:"the firing's id, or the start of it"`
}

// RetryFiring starts one that failed to, or was skipped.
func RetryFiring() Op[FiringID, Ran] {
	retry := func(n *Node, ctx context.Context, in FiringID) (Ran, error) {
		_, masked, errKeys := n.reach(ctx)
		f, err := automation.FindFiring(n.Store.Read(ctx), in.ID)
		if err = cmp.Or(errKeys, err); err == nil {
			err = changeAutomation(ctx, masked, f.Automation, func(tx *store.Tx, a *automation.Automation) error { return a.Again(tx, f.ID) })
		}
		if err != nil {
			return Ran{}, err
		}
		return n.seeStarted(ctx, masked, f.Automation, []automation.Firing{f})
	}
	return define(retry, Spec{Name: "automation retry", Summary: "Start a firing that failed to start, or was skipped", Route: "POST /v1/firings/{id}/retry", Scope: access.Approve, Status: http.StatusAccepted})
}
