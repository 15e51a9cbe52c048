package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"reeve/internal/agent/session"
	"reeve/internal/agent/spend"
	"reeve/internal/op"
	"reeve/internal/platform/text"
)

const budgetRow = "%-9s  %10s  %10s  %10s  %10s  %s"

func (c *cli) usageCommand() *cobra.Command {
	cmd := command(c, op.Usage(), c.usage)
	cmd.AddCommand(
		view(c, op.TotalUsage(), func(total spend.Row) { c.usageTable([]string{""}, nil, total) }),
		list(c, op.ListBudgets(), listing[op.Budget]{
			header: fmt.Sprintf(budgetRow, "BUDGET", "CAP", "SPENT", "LEFT", "RESERVED", "FOR"),
			row:    c.showBudget,
			empty:  "No budget is set. Add one to the settings: budgets: {day: 20}",
		}),
	)
	return cmd
}

// usage reads every page before it prints, since the widest name sets the columns.
func (c *cli) usage(ctx context.Context, n *op.Node, in op.UsageInput) error {
	by, err := spend.Grouping(in.By)
	if err != nil {
		return err
	}
	rows := []spend.Row{}
	for limit := in.Limit; ; {
		page, err := op.Usage().Call(ctx, n, in)
		if err != nil {
			return err
		}
		if rows = append(rows, page.Items...); page.Next == "" || len(rows) == limit {
			break
		}
		in.Cursor, in.Limit = page.Next, max(limit-len(rows), 0)
	}
	switch {
	case c.json:
		c.out.json(rows)
	case len(rows) == 0:
		c.err.line("No model calls were found. They are counted from the first: reeve run \"…\"")
	default:
		total, err := op.TotalUsage().Call(ctx, n, in.UsageFilter)
		if err != nil {
			return err
		}
		c.usageTable(by, rows, total)
	}
	return nil
}

func (c *cli) usageTable(by []string, rows []spend.Row, total spend.Row) {
	var table strings.Builder
	columns := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	add := func(names []string, figures ...string) {
		_, _ = fmt.Fprintln(columns, strings.Join(append(names, figures...), "\t"))
	}
	add([]string{strings.ToUpper(strings.Join(by, "\t"))}, "CALLS", "INPUT", "OUTPUT", "CACHED", "CACHE HITS", "COST")
	for _, row := range rows {
		if row.WorkspaceName != "" {
			row.Workspace += " " + row.WorkspaceName
		}
		row.Task = cmp.Or(strings.TrimSpace(row.Task+" "+text.Shorten(row.TaskTitle, 40)), "no task")
		names := row.Names(by)
		for i, name := range names {
			names[i] = text.Line(name)
		}
		add(names, figures(row)...)
	}
	add([]string{"Total" + strings.Repeat("\t", len(by)-1)}, figures(total)...)
	_ = columns.Flush()
	header, body, _ := strings.Cut(table.String(), "\n")
	c.out.line(c.out.paint(dim, header))
	c.out.write(body)
}

func figures(r spend.Row) []string {
	hits := "-"
	if r.CacheHitRate != nil {
		hits = fmt.Sprintf("%.0f%%", 100**r.CacheHitRate)
	}
	cost := session.Dollars(r.KnownCostUSD)
	switch unknown := "unknown (" + text.Count(r.UnpricedCalls, "call") + " with no price)"; {
	case r.UnpricedCalls > 0 && r.KnownCostUSD > 0:
		cost += " + " + unknown
	case r.UnpricedCalls > 0:
		cost = unknown
	}
	if r.EstimatedCalls > 0 {
		cost = text.Dotted(cost, text.Count(r.EstimatedCalls, "call")+" estimated")
	}
	return []string{fmt.Sprint(r.Calls), text.Amount(r.InputTokens), text.Amount(r.OutputTokens), text.Amount(r.CachedTokens), hits, cost}
}

func (c *cli) showBudget(b op.Budget) {
	owner := strings.TrimSpace(b.Owner + " " + text.Line(b.WorkspaceName))
	switch {
	case b.Budget == spend.PerDay:
		owner = b.Period
	case b.Budget == spend.PerTurn && owner != "":
		owner += " turn " + b.Period
	}
	owner = cmp.Or(owner, "each new one")
	if b.UnpricedCalls > 0 {
		owner = text.Dotted(owner, text.Count(b.UnpricedCalls, "call")+" of unknown cost not counted")
	}
	c.out.linef(budgetRow, b.Budget, session.Dollars(b.CapUSD), session.Dollars(b.SpentUSD), session.Dollars(b.LeftUSD), session.Dollars(b.ReservedUSD), owner)
}
