package op

import (
	"context"

	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/attention"
	"reeve/internal/work/channel"
)

func attentionOps() []Operation {
	return []Operation{ListAttention(), CountAttention(), MarkRead(), MarkUnread()}
}

func attentionFolds() []store.Fold { return []store.Fold{attention.Fold, channel.Fold} }

// AttentionInput picks items.
type AttentionInput struct {
	Unread bool   `json:"unread,omitempty" doc:"only those not yet read"`
	Kind   string `json:"kind,omitempty" value:"KIND" doc:"only this kind: ask, failure, finished or budget"`
	Paging
}

// ListAttention lists what a person should look at, newest first.
func ListAttention() Op[AttentionInput, Page[attention.Item]] {
	return define((*Node).listAttention, Spec{
		Name: "attention list", Summary: "List open asks, failures, finished work and budget warnings",
		Route: "GET /v1/attention", Scope: access.Read,
	})
}

func (n *Node) listAttention(ctx context.Context, in AttentionInput) (Page[attention.Item], error) {
	kind, err := attention.ParseKind(in.Kind)
	if err != nil {
		return Page[attention.Item]{}, err
	}
	fetch := func(after store.Place, limit int) ([]attention.Item, error) {
		return attention.List(n.Store.Read(ctx), kind, in.Unread, after, limit)
	}
	return page(in.Paging, fetch, func(i attention.Item) store.Place { return placeAt(i.Time, i.ID) })
}

// CountAttention counts the unread items.
func CountAttention() Op[struct{}, attention.Counts] {
	count := func(n *Node, ctx context.Context, _ struct{}) (attention.Counts, error) {
		return attention.Unread(n.Store.Read(ctx))
	}
	return define(count, Spec{Name: "attention count", Summary: "Count the unread items, by kind", Route: "GET /v1/attention/count", Scope: access.Read})
}

// MarkInput names one item, or all.
type MarkInput struct {
	ID   string `json:"id,omitempty" arg:"[ID]" doc:"the item's id, or the start of it"`
	All  bool   `json:"all,omitempty" doc:"mark every item"`
	Kind string `json:"kind,omitempty" value:"KIND" doc:"with all, only this kind: ask, failure, finished or budget"`
}

// MarkRead marks items as read, and counts those that are left. All callers share
// the read state, so one who may only read could otherwise hide a failure.
func MarkRead() Op[MarkInput, attention.Counts] {
	return define(marking(true), Spec{Name: "attention read", Summary: "Mark one item or all as read", Route: "POST /v1/attention/read", Scope: access.Run})
}

// MarkUnread undoes MarkRead.
func MarkUnread() Op[MarkInput, attention.Counts] {
	return define(marking(false), Spec{Name: "attention unread", Summary: "Mark one item or all as unread", Route: "POST /v1/attention/unread", Scope: access.Run})
}

func marking(read bool) func(*Node, context.Context, MarkInput) (attention.Counts, error) {
	return func(n *Node, ctx context.Context, in MarkInput) (attention.Counts, error) {
		kind, err := attention.ParseKind(in.Kind)
		switch {
		case err != nil:
		case in.All && in.ID == "":
			err = n.write(ctx, func(tx *store.Tx) error { return attention.MarkAll(tx, kind, read) })
		case in.ID != "" && !in.All && kind == "":
			err = n.write(ctx, func(tx *store.Tx) error { return attention.Mark(tx, in.ID, read) })
		default:
			err = hint.With(hint.Invalidf("it is unclear which items to mark"), "Give an item's id alone, or --all with or without --kind.")
		}
		if err != nil {
			return attention.Counts{}, err
		}
		return attention.Unread(n.Store.Read(ctx))
	}
}
