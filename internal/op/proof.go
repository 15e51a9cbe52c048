package op

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/audit"
	"reeve/internal/work/board"
	"reeve/internal/work/verify"
)

// ProofInput names a task, and the form that its proof is to take.
type ProofInput struct {
	TaskID
	Format string `json:"format,omitempty" value:"FORMAT" doc:"markdown (the default) or json"`
}

// A Proof is all that Reeve saw for itself of a task's work.
type Proof struct {
	Task   string      `json:"task"`
	Title  string      `json:"title"`
	State  board.State `json:"state"`
	Reason string      `json:"reason,omitempty"`
	// Base is the commit that the work is measured against.
	Base   string          `json:"base,omitempty"`
	Branch string          `json:"branch,omitempty"`
	Commit string          `json:"commit,omitempty"`
	Tree   string          `json:"tree,omitempty"`
	Checks []verify.Result `json:"checks"`
	// Judgements are models' opinions, which came after the checks.
	Judgements []verify.Judgement `json:"judgements,omitempty"`
	verify.Work
	verify.Caveats
	// OpenFlags are those of the flags that no person has let pass.
	OpenFlags []audit.Flag `json:"open_flags"`
	// Sandbox is the level that the checks ran at.
	Sandbox  string         `json:"sandbox,omitempty"`
	Landing  *board.Landing `json:"landing,omitempty"`
	Reverted *board.Landing `json:"reverted,omitempty"`
	// Ledger is the state of the chain that holds the evidence.
	Ledger *Chain `json:"ledger,omitempty"`
}

// TaskProof writes a task's evidence out, for a pull request or an archive.
func TaskProof() Op[ProofInput, Document] {
	return define((*Node).taskProof, Spec{
		Name: "task proof", Summary: "Write a task's evidence as Markdown or JSON", Route: "GET /v1/tasks/{id}/proof", Scope: access.Read,
	})
}

func (n *Node) taskProof(ctx context.Context, in ProofInput) (Document, error) {
	p, err := n.proofOf(ctx, in.ID)
	switch strings.ToLower(in.Format) {
	case "", "markdown", "md":
		return Document{"text/markdown; charset=utf-8", p.writeMarkdown}, err
	case "json":
		return Document{"application/json", func(w io.Writer) error { return json.NewEncoder(w).Encode(p) }}, err
	}
	return Document{}, hint.Invalidf("the format must be markdown or json, not %.40q", in.Format)
}

func (n *Node) proofOf(ctx context.Context, id string) (p Proof, err error) {
	r := n.Store.Read(ctx)
	t, err := board.Find(r, id)
	if err != nil {
		return p, err
	}
	plan, errPlan := t.Plan(r)
	ended, err := t.Evidence().Read(r)
	p = Proof{
		Task: t.ID, Title: t.Title, State: t.State, Reason: t.Reason, Base: plan.Bases(), Branch: t.Branch,
		Checks: []verify.Result{}, OpenFlags: append([]audit.Flag{}, t.Flags()...), Landing: t.Landing, Reverted: t.Reverted,
	}
	if err = cmp.Or(err, errPlan); err != nil || ended == nil {
		return p, err
	}
	p.Commit, p.Tree, p.Checks, p.Work, p.Caveats = ended.Commit, ended.Tree, ended.Checks, ended.Work, ended.Caveats
	p.Judgements = ended.Judgements
	run, _, errRun := store.Last[verify.RunStarted](r, t.Evidence().Session)
	chain, err := n.verifySession(ctx, SessionID{t.Evidence().Session})
	p.Sandbox, p.Ledger = run.Sandbox, &chain
	return p, cmp.Or(errRun, err)
}

func (p Proof) writeMarkdown(w io.Writer) error {
	var b strings.Builder
	say := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	say("# Proof of %s: %s\n\nState: **%s**\n\n%s", p.Task, text.Code(p.Title), p.State, text.Block("", p.Reason))
	if p.Commit != "" {
		say("Branch %s at %s, from %s.\n", text.Code(p.Branch), text.Code(p.Commit), text.Code(p.Base))
	}
	if len(p.Checks) == 0 {
		say("No check has run on this work, so no command proves it.\n")
	} else {
		say("## Checks\n\nReeve ran each itself, on a clean copy of the tree (sandbox: %s).\n", p.Sandbox)
	}
	for _, c := range p.Checks {
		before := "not run"
		if c.Before != nil {
			before = c.Before.Status()
		}
		say("- %s: **%s** on tree %s%s. Before the work: %s.", text.Code(c.Command), c.Status(), text.Code(c.Tree), map[bool]string{true: ", which is stale"}[c.Stale], before)
		if c.Excerpt != "" {
			say("\n%s", text.Block("", c.Excerpt))
		}
	}
	describeJudgements(say, p.Judgements)
	if len(p.Flags)+len(p.Unseen)+len(p.Restored) > 0 {
		say("\n## Audit\n")
	}
	for _, f := range p.Flags {
		say("- Flagged, %s: %s", map[bool]string{true: "and open", false: "and let pass by a person"}[slices.Contains(p.OpenFlags, f)], text.Code(f.String()))
	}
	for _, path := range p.Unseen {
		say("- Hidden from the checks by a rule: %s", text.Code(path))
	}
	for _, r := range p.Restored {
		say("- Protected, and put back: %s", text.Code(strings.Join(r.Paths, ", ")))
	}
	if say("\n## Changes\n\n%s.\n", text.Count(p.ChangedFiles, "file")); p.ChangedFiles > 0 {
		for _, c := range p.Changes {
			say("- %s: %s, +%d -%d", text.Code(c.Path), c.Status, c.Added, c.Deleted)
		}
	}
	describeLanding(say, "Landing", p.Landing)
	describeLanding(say, "Revert", p.Reverted)
	if l := p.Ledger; l != nil {
		say("\n## Ledger\n\nSession %s: %s, %s, ending in %s.", l.Session, text.Count(int(l.Events), "event"), map[bool]string{true: "intact", false: "**broken**"}[l.OK], text.Code(l.Head))
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func describeJudgements(say func(string, ...any), all []verify.Judgement) {
	if len(all) > 0 {
		say("\n## Judged by a model\n\nThese are opinions, and no command has checked them.\n")
	}
	for _, j := range all {
		say("- %s: **%s** on tree %s%s.", text.Code(j.Criterion), j.Status(), text.Code(j.Tree), map[bool]string{true: ", which is stale"}[j.Stale])
		for _, r := range j.Rulings {
			say("  - %s: %s", text.Code(r.Model), text.Code(r.Reason))
			for _, c := range r.Citations {
				say("    - From %s: %s", text.Code(c.Source), text.Code(c.Quote))
			}
		}
	}
}

func describeLanding(say func(string, ...any), heading string, l *board.Landing) {
	if l == nil {
		return
	}
	say("\n## %s\n", heading)
	for _, m := range l.Moves {
		say("- %s moved from %s to %s.", text.Code(l.BranchOf(m)), text.Code(m.From), text.Code(m.To))
	}
	for _, p := range l.Parked {
		say("- %s could not take it then, since %s.", text.Code(p.Target), text.Code(p.Why))
	}
	for _, c := range l.Checks {
		say("- %s: **%s** on tree %s.", text.Code(c.Command), c.Status(), text.Code(c.Tree))
	}
	if len(l.Checks) == 0 {
		say("- No check had yet to run on the result, whose tree is %s.", text.Code(l.Tree))
	}
}
