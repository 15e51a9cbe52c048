package op

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/agent/spend"
	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/record"
	"reeve/internal/work/verify"
	"reeve/internal/work/workspace"
)

func usageOps() []Operation { return []Operation{Usage(), TotalUsage(), ListBudgets(), ListRecords()} }

func usageFolds() []store.Fold { return []store.Fold{spend.Fold, record.Fold} }

// purse holds a run to the budgets, and notes in run what they can't count.
func (l *launch) purse(run *verify.RunStarted, unpriced []string) (*spend.Purse, error) {
	budgets := l.ws.settings.Budgets
	if len(unpriced) > 0 && budgets != (config.Budgets{}) {
		run.Notes = append(run.Notes, fmt.Sprintf("The budgets can't count calls to %s, whose price is unknown.", strings.Join(unpriced, " and ")))
	}
	load := func() (config.Budgets, error) { return l.budgets(l.ws.root) }
	return spend.NewPurse(l.Store, run.Caps, budgets, load), l.priced(unpriced, run.Caps)
}

// priced refuses a model that the budgets could not hold back.
func (l *launch) priced(unpriced []string, caps session.Caps) error {
	return spend.Meterable(l.ws.settings.Budgets, caps, unpriced...)
}

// budgets returns those of a workspace. A repository can only lower them, so they
// count whether or not it is trusted.
func (n *Node) budgets(root string) (config.Budgets, error) {
	settings, err := n.Settings(root, func(config.Offer) bool { return false })
	return settings.Budgets, err
}

// UsageFilter picks model calls.
type UsageFilter struct {
	Since     string `json:"since,omitempty" value:"DAY" doc:"the first day: 2026-03-01, today, or 7d for seven days ago"`
	Until     string `json:"until,omitempty" value:"DAY" doc:"the last day, in the same forms"`
	Workspace string `json:"workspace,omitempty" value:"ID" doc:"only this workspace's calls"`
	Session   string `json:"session,omitempty" value:"ID" doc:"only this session's calls"`
	Task      string `json:"task,omitempty" value:"ID" doc:"only this task's calls"`
}

func (in UsageFilter) resolve(r store.Reader) (f spend.Filter, err error) {
	if f.Since, err = dayOf(in.Since); err != nil {
		return f, err
	}
	if f.Until, err = dayOf(in.Until); err != nil {
		return f, err
	}
	if f.Until != "" && f.Since > f.Until {
		return f, hint.Invalidf("the first day, %s, is after the last, %s", f.Since, f.Until)
	}
	if in.Task != "" {
		t, err := board.Find(r, in.Task)
		if f.Task = t.ID; err != nil {
			return f, err
		}
	}
	if f.Workspace, err = workspaceID(r, in.Workspace); err != nil || in.Session == "" {
		return f, err
	}
	// A session that was purged is still known here, by its whole id.
	f.Session = in.Session
	if known, err := spend.Total(r, spend.Filter{Session: in.Session}); err != nil || known.Calls+known.FailedCalls > 0 {
		return f, err
	}
	s, err := session.Find(r, in.Session)
	f.Session = s.ID
	return f, err
}

func dayOf(typed string) (string, error) {
	if _, err := time.Parse(time.DateOnly, typed); err == nil || typed == "" {
		return typed, nil
	}
	if strings.EqualFold(typed, "today") {
		return spend.Day(time.Now()), nil
	}
	count, inDays := strings.CutSuffix(strings.ToLower(typed), "d")
	if ago, err := strconv.ParseUint(count, 10, 16); inDays && err == nil {
		return spend.Day(time.Now().AddDate(0, 0, -int(ago))), nil
	}
	return "", hint.With(hint.Invalidf("%.40q is not a day", typed), "Give a date such as 2026-03-01, today, or 7d for seven days ago.")
}

// UsageInput says which calls to sum, and how.
type UsageInput struct {
	By  []string `json:"by,omitempty" value:"WHAT" doc:"group by day (the default), model, agent, workspace, session or task; several, repeated or with commas"`
	Top int      `json:"top,omitempty" value:"N" doc:"only the N rows that cost most, the dearest first; at most 200"`
	UsageFilter
	Paging
}

// Usage sums tokens and money.
func Usage() Op[UsageInput, Page[spend.Row]] {
	return define((*Node).usage, Spec{Name: "usage", Summary: "Show what model calls have cost", Route: "GET /v1/usage", Scope: access.Read})
}

func (n *Node) usage(ctx context.Context, in UsageInput) (Page[spend.Row], error) {
	r := n.Store.Read(ctx)
	filter, err := in.resolve(r)
	if err != nil {
		return Page[spend.Row]{}, err
	}
	if in.Top < 0 || in.Top > MaxPage {
		return Page[spend.Row]{}, hint.Invalidf("top must be from 1 to %d", MaxPage)
	}
	var p Page[spend.Row]
	if in.Top > 0 {
		p.Items, err = spend.Top(r, filter, in.By, in.Top)
	} else {
		fetch := func(after store.Place, limit int) ([]spend.Row, error) {
			return spend.Report(r, filter, in.By, after, limit)
		}
		p, err = page(in.Paging, fetch, func(row spend.Row) store.Place { return row.Place })
	}
	for i := 0; i < len(p.Items) && err == nil; i++ {
		err = nameOwners(r, &p.Items[i])
	}
	return p, err
}

func nameOwners(r store.Reader, row *spend.Row) error {
	w, errWorkspace := store.Optional(workspace.Find(r, row.Workspace))
	t, errTask := store.Optional(board.Find(r, row.Task))
	row.WorkspaceName, row.TaskTitle = w.Name, t.Title
	return cmp.Or(errWorkspace, errTask)
}

// TotalUsage is Usage in one row.
func TotalUsage() Op[UsageFilter, spend.Row] {
	total := func(n *Node, ctx context.Context, in UsageFilter) (spend.Row, error) {
		filter, err := in.resolve(n.Store.Read(ctx))
		if err != nil {
			return spend.Row{}, err
		}
		return spend.Total(n.Store.Read(ctx), filter)
	}
	return define(total, Spec{Name: "usage total", Summary: "Show the sum of all model calls", Route: "GET /v1/usage/total", Scope: access.Read})
}

// BudgetsInput says whose budgets to show.
type BudgetsInput struct {
	Workspace string `json:"workspace,omitempty" value:"ID" doc:"those of this workspace (default: of each that was used today)"`
	Session   string `json:"session,omitempty" value:"ID" doc:"those of this session, and of its latest turn"`
	Paging
}

// A Budget is how one budget stands. One for a workspace, session or turn that has
// no owner is what each new one starts with.
type Budget struct {
	spend.Balance
	WorkspaceName string `json:"workspace_name,omitempty"`
}

// ListBudgets shows the budgets that are set.
func ListBudgets() Op[BudgetsInput, Page[Budget]] {
	return define((*Node).listBudgets, Spec{
		Name: "usage budgets", Summary: "Show each budget, with what is spent and left", Route: "GET /v1/budgets", Scope: access.Read,
	})
}

func (n *Node) listBudgets(ctx context.Context, in BudgetsInput) (Page[Budget], error) {
	r := n.Store.Read(ctx)
	payers, err := in.payers(r)
	if err != nil {
		return Page[Budget]{}, err
	}
	var all []Budget
	for i, payer := range payers {
		budgets, err := n.budgetsOf(r, payer)
		if err != nil {
			return Page[Budget]{}, err
		}
		all = append(all, slices.DeleteFunc(budgets, func(b Budget) bool { return i > 0 && b.Budget != spend.PerWorkspace })...)
	}
	widestFirst := []spend.Budget{spend.PerDay, spend.PerWorkspace, spend.PerSession, spend.PerTurn}
	return pageOf(in.Paging, all, func(b Budget) string { return fmt.Sprint(slices.Index(widestFirst, b.Budget), b.Owner) })
}

// payers returns the one that was asked for, or else a new one and then today's workspaces.
func (in BudgetsInput) payers(r store.Reader) ([]spend.Payer, error) {
	const mostWorkspaces = 1000
	now := time.Now()
	switch {
	case in.Session != "" && in.Workspace != "":
		return nil, hint.Invalidf("give a workspace or a session, not both")
	case in.Session != "":
		s, err := session.Find(r, in.Session)
		payer, errPayer := spend.PayerOf(r, s.ID, now)
		return []spend.Payer{payer}, cmp.Or(err, errPayer)
	case in.Workspace != "":
		id, err := workspaceID(r, in.Workspace)
		return []spend.Payer{{Workspace: id, Day: spend.Day(now)}}, err
	}
	payers := []spend.Payer{{Day: spend.Day(now)}}
	ids, err := spend.Workspaces(r, spend.Day(now), mostWorkspaces)
	for _, id := range ids {
		payers = append(payers, spend.Payer{Workspace: id, Day: spend.Day(now)})
	}
	return payers, err
}

func (n *Node) budgetsOf(r store.Reader, payer spend.Payer) (budgets []Budget, err error) {
	w, err := store.Optional(workspace.Find(r, payer.Workspace))
	if err != nil {
		return nil, err
	}
	caps, err := n.budgets(w.Path)
	if err != nil {
		return nil, err
	}
	balances, err := spend.Balances(r, caps, payer)
	for _, b := range balances {
		budget := Budget{Balance: b}
		if b.Budget == spend.PerWorkspace {
			budget.WorkspaceName = w.Name
		}
		budgets = append(budgets, budget)
	}
	return budgets, err
}
