package verify

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// maxCommitBody is how many bytes of the agent's answer go into its commit.
const maxCommitBody = 2000

// deliverable turns down work whose checks saw more than a branch can carry.
func (p *prover) deliverable(ctx context.Context) error {
	edited, err := p.checkout.EditedSubmodules(ctx)
	if err != nil || len(edited) == 0 {
		return err
	}
	halt := &session.Halt{Outcome: session.Unverified, Reason: "the checks passed, but with edits in a submodule, which the branch can't carry: " + strings.Join(edited, ", ")}
	return hint.With(halt, "The edits are in %s.", p.Started.Checkout.Root)
}

// keep fills in the evidence, and delivers a private checkout as a branch.
func (p *prover) keep(ctx context.Context, result *RunEnded) (err error) {
	result.Answer, result.Attempts, result.Checks = p.answer, p.attempts, []Result{}
	if p.baseline == nil {
		return nil
	}
	var tree string
	if result.Outcome == session.Verified {
		// Not a new snapshot: what is delivered is what passed.
		tree, result.Work = p.judged.Tree, p.judged.Work
		if result.Caveats, err = p.caveats(ctx, tree); err != nil {
			return err
		}
	} else if tree, result.Work, err = p.snapshot(ctx); err != nil {
		return err
	}
	if p.judged != nil {
		for _, e := range p.judged.evidence {
			r := compare(p.baseline.find(e.Command), e)
			r.Stale = tree != e.Tree && tree != p.left
			result.Checks = append(result.Checks, r)
		}
	}
	if !p.Started.Checkout.Private {
		return nil
	}
	delivery, err := p.checkout.Deliver(ctx, tree, commitMessage(p.Started.Title, result))
	result.Branch, result.Commit = delivery.Branch, delivery.Commit
	return err
}

// caveats finds the files in which what the checks saw differs from the tree.
func (p *prover) caveats(ctx context.Context, tree string) (c Caveats, err error) {
	plan := p.Started.Checkout
	confined := p.Started.Sandbox != string(sandbox.None)
	if !confined && !plan.Private {
		return c, nil
	}
	paths, err := p.checkout.Paths(ctx, tree)
	hides, beyond := p.agent.Gate.Hides(), maps.Clone(p.edited)
	for _, path := range paths {
		file := filepath.Join(plan.Root, path)
		delete(beyond, file)
		if confined && len(c.Unseen) < maxChanges && hides(file) {
			c.Unseen = append(c.Unseen, path)
		}
	}
	for _, file := range slices.Sorted(maps.Keys(beyond)) {
		if path, inside := strings.CutPrefix(file, plan.Root+"/"); inside && plan.Private && fspath.Exists(file) {
			c.Uncommitted = append(c.Uncommitted, path)
		}
	}
	return c, err
}

func commitMessage(title string, result *RunEnded) string {
	paragraphs := []string{title}
	if result.Outcome != session.Verified && result.Outcome != session.Completed {
		paragraphs = []string{"Unverified: " + title, "Reeve stopped here: " + text.Line(result.Reason) + "."}
	} else if answer := strings.TrimSpace(text.Clean(result.Answer)); answer != "" {
		paragraphs = append(paragraphs, text.Shorten(answer, maxCommitBody))
	}
	trailers := []string{fmt.Sprint("Reeve-Outcome: ", result.Outcome)}
	for _, check := range result.Checks {
		if !check.Stale {
			trailers = append(trailers, fmt.Sprintf("Reeve-Check: %s: %s", check.Status(), text.Line(check.Command)))
		}
	}
	caveat := func(name string, paths []string) {
		if len(paths) > 0 {
			trailers = append(trailers, name+": "+text.Shorten(text.Line(strings.Join(paths, ", ")), 200))
		}
	}
	caveat("Reeve-Hidden-From-Checks", result.Unseen)
	caveat("Reeve-Edited-But-Not-Committed", result.Uncommitted)
	return strings.Join(append(paragraphs, strings.Join(trailers, "\n")), "\n\n") + "\n"
}
