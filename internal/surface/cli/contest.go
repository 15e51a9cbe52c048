package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/work/verify"
)

// repeated notes each value that a flag is given.
type repeated struct {
	pflag.Value
	all *[]string
}

func (r repeated) Set(s string) error {
	*r.all = append(*r.all, s)
	return r.Value.Set(s)
}

// repeatAgent lets --agent be given once for each way.
func repeatAgent(cmd *cobra.Command, all *[]string) {
	if flag := cmd.Flags().Lookup("agent"); flag != nil {
		flag.Value, flag.Usage = repeated{flag.Value, all}, flag.Usage+"; repeat it to try each, and keep the best"
	}
}

// runWays is `run` for work that is tried several ways, which makes it a task.
func (c *cli) runWays(ctx context.Context, n *op.Node, in op.RunInput, ways op.Ways, detach bool) error {
	if in.Session != "" || in.Continue || detach {
		return hint.With(hint.Invalidf("work that is tried several ways takes no --session, --continue or --detach"), "To leave it to a server: reeve task add TITLE --best-of N")
	}
	add := op.AddTaskInput{TaskDraft: op.TaskDraft{Title: in.Prompt, Attachments: in.Attachments}, Ways: ways, Once: in.Once}
	add.Dir, add.Options, add.OnAsk = in.Dir, in.Options, cmp.Or(in.OnAsk, "deny")
	t, err := op.AddTask().Call(ctx, n, add)
	if err != nil {
		return err
	}
	id := op.TaskID{ID: t.ID}
	worked, err := c.workOff(ctx, n, op.WorkInput{Task: t.ID, OnAsk: add.OnAsk}, c.json, func() (bool, error) {
		now, err := op.CompareWays().Call(ctx, n, id)
		return now.Due, err
	})
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return hint.With(err, "Nothing is lost. Go on with: reeve work --task %s", t.ID)
	}
	compared, errCompared := op.CompareWays().Call(ctx, n, id)
	if t, err = op.ShowTask().Call(ctx, n, id); cmp.Or(err, errCompared) != nil {
		return cmp.Or(err, errCompared)
	}
	result := resultOfWays(t, compared, worked)
	if c.json {
		c.out.json(struct {
			Type string `json:"type"`
			op.RunResult
			Task string   `json:"task"`
			Ways []op.Way `json:"ways"`
		}{"result", result, t.ID, compared.Ways})
		return exitBy(result.Outcome)
	}
	c.out.paragraph(result.Answer)
	c.out.line("")
	c.showWays(compared)
	c.out.line("")
	c.out.verdict(result.RunEnded)
	c.advise(t)
	return exitBy(result.Outcome)
}

func resultOfWays(t op.TaskDetail, compared op.Comparison, worked op.WorkResult) op.RunResult {
	r := op.RunResult{Session: t.Session, RunEnded: *cmp.Or(t.Result, &verify.RunEnded{Checks: []verify.Result{}}), WorkDir: t.WorkDir, Asks: t.Asks}
	for _, way := range compared.Ways {
		if way.Kept && way.Result != nil {
			r.Answer, r.Output, r.Attempts = way.Result.Answer, way.Result.Output, way.Result.Attempts
		}
	}
	if r.Usage = compared.Usage; compared.Due {
		r.Outcome, r.Reason = cmp.Or(worked.Outcome, session.Failed), worked.Reason
	} else if !t.State.Succeeded() {
		r.Outcome, r.Reason = cmp.Or(t.Outcome, session.NeedsPerson), t.Reason
	}
	return r
}

func (c *cli) showComparison(compared op.Comparison) {
	c.out.linef("%s  %s  %s\n", c.out.paint(bold, compared.ID), strings.TrimSpace(c.out.state(compared.State)), text.Line(text.Dotted(compared.Title, compared.Reason)))
	c.showWays(compared)
	c.err.line("  " + c.err.paint(dim, "See one with `reeve task diff ID`, and take it with `reeve task keep ID`."))
}

func (c *cli) showWays(compared op.Comparison) {
	look := listing[op.Way]{columns: "WAY STATE CHECKS FLAGS JUDGE LINES COST AGENT", cells: func(w op.Way) []string {
		judged := either(len(w.Criteria) == 0, "", fmt.Sprintf("%d/%d", w.Place.Accepted, len(w.Criteria)))
		return []string{
			w.ID + either(w.Kept, " kept", ""), string(w.State), fmt.Sprintf("%d/%d", w.Place.Passed, len(w.Verify)), fmt.Sprint(w.Place.Flags),
			text.Dotted(judged, either(w.Place.Preferred == 0, "", fmt.Sprint("no. ", w.Place.Preferred))), fmt.Sprint(w.Place.Lines),
			either(w.Usage.Calls == 0, "", w.Usage.Cost()), text.Shorten(agentName(cmp.Or(w.Agent, w.Glance.Agent)), maxCell),
		}
	}}
	if look.show(c, compared.Ways); compared.Opinion != "" {
		c.out.line(c.out.paint(dim, text.Shorten(text.Line("A model compared the best: "+compared.Opinion), 600)))
	}
}
