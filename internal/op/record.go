package op

import (
	"context"

	"reeve/internal/guard/access"
	"reeve/internal/work/record"
)

// RecordsInput picks the tasks that count.
type RecordsInput struct {
	Since     string `json:"since,omitempty" value:"DAY" doc:"only tasks last worked on from this day: 2026-03-01, today, or 7d for seven days ago"`
	Until     string `json:"until,omitempty" value:"DAY" doc:"and up to this day, in the same forms"`
	Workspace string `json:"workspace,omitempty" value:"ID" doc:"only this workspace's tasks"`
	Paging
}

// ListRecords says how each agent has done with each model.
func ListRecords() Op[RecordsInput, Page[record.Record]] {
	return define((*Node).listRecords, Spec{
		Name: "agent record", Summary: "Compare agents by the share verified, attempts needed and cost per landed task",
		Route: "GET /v1/usage/agents", Scope: access.Read,
	})
}

func (n *Node) listRecords(ctx context.Context, in RecordsInput) (p Page[record.Record], err error) {
	r := n.Store.Read(ctx)
	f, err := UsageFilter{Since: in.Since, Until: in.Until, Workspace: in.Workspace}.resolve(r)
	if err != nil {
		return p, err
	}
	all, err := record.Report(r, record.Filter{Since: f.Since, Until: f.Until, Workspace: f.Workspace})
	if err != nil {
		return p, err
	}
	return pageOf(in.Paging, all, func(r record.Record) string { return r.Agent + " " + r.Model })
}
