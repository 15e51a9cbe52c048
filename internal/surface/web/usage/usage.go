// Package usage is the page that shows where money and tokens went, and how each
// agent has done. Every chart has a table that says the same, and a cost that is
// unknown is shown as unknown.
package usage

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"reeve/internal/agent/spend"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/surface/web/ui"
	"reeve/internal/work/record"
	"reeve/internal/work/workspace"
)

const (
	usualDays = 30
	// mostDays fit on one page of the operation's list.
	mostDays = 180
	// mostRows is how many models and tasks are shown.
	mostRows = 10
)

// Routes returns the page's.
func Routes() []ui.Route { return []ui.Route{{Path: "/usage", Show: show}} }

// A report is all that the page shows.
type report struct {
	ranges     []ui.Link
	workspace  string
	workspaces []workspace.Workspace

	total               spend.Row
	days, models, tasks []spend.Row
	records             []record.Record
	budgets             []op.Budget
}

func show(r *ui.Request) ui.Page {
	days := cmp.Or(r.Number("days"), usualDays)
	if days > mostDays {
		r.Fail(hint.With(hint.Invalidf("the page shows at most %d days", mostDays), "For more, run: reeve usage --since DAY"))
		return ui.Page{}
	}
	first := time.Now().AddDate(0, 0, 1-days)
	filter := op.UsageFilter{Since: spend.Day(first), Workspace: r.Query("workspace")}
	by := func(what string, top int) []spend.Row {
		return ui.Read(r, op.Usage(), op.UsageInput{By: []string{what}, Top: top, UsageFilter: filter}).Items
	}
	v := report{
		workspace: filter.Workspace, workspaces: ui.Read(r, op.ListWorkspaces(), op.WorkspacesInput{}).Items,
		total: ui.Read(r, op.TotalUsage(), filter),
		days:  everyDay(by("day", 0), first, days), models: by("model", mostRows), tasks: by("task", mostRows),
		records: ui.Read(r, op.ListRecords(), op.RecordsInput{Since: filter.Since, Workspace: filter.Workspace}).Items,
		budgets: Standings(r, filter.Workspace),
	}
	for _, n := range []int{7, usualDays, 90} {
		v.ranges = append(v.ranges, ui.Link{Name: fmt.Sprint(n, " days"), URL: r.Here("days", strconv.Itoa(n)), Current: n == days})
	}
	// Reading it all again at each model call would keep a busy server from its work.
	// An agent's record goes by the state of its tasks, which changes after their runs have ended.
	return ui.Page{Title: "Usage", Section: "/usage", Body: page(v), Watch: ui.Watch{On: "run.ended task.changed task.landed task.reverted budget"}}
}

// everyDay fills in the days that had no calls.
func everyDay(used []spend.Row, first time.Time, count int) []spend.Row {
	byDay := map[string]spend.Row{}
	for _, row := range used {
		byDay[row.Day] = row
	}
	days := make([]spend.Row, count)
	for i := range days {
		day := spend.Day(first.AddDate(0, 0, i))
		days[i] = byDay[day]
		days[i].Day = day
	}
	return days
}
