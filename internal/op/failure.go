package op

import (
	"context"

	"reeve/internal/guard/access"
	"reeve/internal/platform/store"
	"reeve/internal/work/automation"
	"reeve/internal/work/failure"
	"reeve/internal/work/outbox"
)

// A Failure is one as people and programs see it.
type Failure struct {
	failure.Failure
	// Issue is the address of what has been filed for it.
	Issue string `json:"issue,omitempty"`
}

func describeFailure(r store.Reader, f failure.Failure) (Failure, error) {
	if f.Open = nil; f.Letter == "" {
		return Failure{Failure: f}, nil
	}
	l, err := store.Optional(outbox.Find(r, f.Letter))
	return Failure{f, l.Receipt.URL}, err
}

// FailuresInput picks failures.
type FailuresInput struct {
	Automation string `json:"automation,omitempty" value:"NAME" doc:"only those that this automation has met"`
	Within
	Paging
}

// ListFailures lists the errors that automations have counted, the last seen first.
func ListFailures() Op[FailuresInput, Page[Failure]] {
	list := func(n *Node, ctx context.Context, in FailuresInput) (p Page[Failure], err error) {
		var a automation.Automation
		if in.Automation != "" {
			if a, err = n.findAutomation(ctx, AutomationName{in.Automation, in.Within}); err != nil {
				return p, err
			}
		}
		r := n.Store.Read(ctx)
		fetch := func(after store.Place, limit int) ([]Failure, error) {
			found, err := failure.List(r, a.ID, after, limit)
			all := make([]Failure, len(found))
			for i := 0; i < len(found) && err == nil; i++ {
				all[i], err = describeFailure(r, found[i])
			}
			return all, err
		}
		return page(in.Paging, fetch, func(f Failure) store.Place { return placeAt(f.Last, f.ID) })
	}
	return define(list, Spec{Name: "failure list", Summary: "List the errors that have been counted, by fingerprint", Route: "GET /v1/failures", Scope: access.Read})
}

// FailureID names one failure.
type FailureID struct {
	ID string `json:"id" arg:"ID" doc:"the failure's id, or the start of it"`
}

// ShowFailure describes one.
func ShowFailure() Op[FailureID, Failure] {
	show := func(n *Node, ctx context.Context, in FailureID) (Failure, error) {
		f, err := failure.Find(n.Store.Read(ctx), in.ID)
		if err != nil {
			return Failure{}, err
		}
		return describeFailure(n.Store.Read(ctx), f)
	}
	return define(show, Spec{Name: "failure show", Summary: "Show an error, its count and its draft issue", Route: "GET /v1/failures/{id}", Scope: access.Read})
}
