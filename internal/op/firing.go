package op

import (
	"cmp"
	"context"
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
		if id != files {
			return n.stepAutomation(ctx, id)
		}
		// A file that can't be stored must not stop all the others.
		err := n.syncAutomations(ctx)
		mu.Lock()
		defer mu.Unlock()
		looked = time.Now()
		return err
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
	return automation.Lookout{NoLogs: n.isGuest(), Reader: r, Services: services, Root: workspaceRoot(cmp.Or(a.Dir, "/")), RootOf: func(stream string) (string, error) {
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
