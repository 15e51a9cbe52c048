package verify

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// maxCommitBody is how many bytes of the agent's answer go into its commit.
const maxCommitBody = 2000

// deliverable turns down work of which a branch can carry only part.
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
	result.Lingering, result.Output = p.lingering(ctx), p.output
	if p.Started.Persist {
		result.Tried = p.tries
	}
	if p.baseline == nil {
		return nil
	}
	var tree string
	if result.Outcome == session.Verified || result.Outcome == session.Completed && p.judges() {
		// Not a new snapshot: what is delivered is what passed.
		tree, result.Work = p.judged.Tree, p.judged.Work
	} else if tree, result.Work, err = p.snapshot(ctx); err != nil {
		return err
	}
	if result.Outcome == session.Verified {
		if result.Unseen, err = p.unseen(ctx, tree); err != nil {
			return err
		}
	}
	if p.judged != nil {
		for _, e := range p.judged.evidence {
			r := compare(p.baseline.find(e.Command), e)
			r.Stale = tree != e.Tree && tree != p.left
			result.Checks = append(result.Checks, r)
		}
		for _, j := range p.judged.judgements {
			j.Stale = tree != j.Tree && tree != p.left
			result.Judgements = append(result.Judgements, j)
		}
	}
	if !p.Started.Checkout.Private {
		return nil
	}
	result.Tree, result.Restored = tree, p.restored
	// Work that can't be audited is still delivered, but not as proved.
	var errAudit error
	if result.Flags, errAudit = p.audit(ctx, tree); errAudit != nil {
		result.Outcome, result.Reason = session.Failed, "the work could not be audited: "+errAudit.Error()
	}
	for _, f := range result.Flags {
		if p.Started.allows(f) {
			result.LetPass = append(result.LetPass, f.Key())
		}
	}
	delivery, err := p.checkout.Deliver(ctx, tree, p.Mask(commitMessage(p.Started.Title, result)), p.Secrets)
	result.Branch, result.Commit = delivery.Branch, delivery.Commit
	return err
}

// unseen lists the files of the tree that a rule hid from the checks.
func (p *prover) unseen(ctx context.Context, tree string) (hidden []string, err error) {
	if p.Started.Sandbox == string(sandbox.None) {
		return nil, nil
	}
	paths, err := p.checkout.Paths(ctx, tree)
	hides := p.agent.Gate.Hides()
	for _, path := range paths {
		if len(hidden) < maxChanges && hides(filepath.Join(p.Started.Checkout.Root, path)) {
			hidden = append(hidden, path)
		}
	}
	return hidden, err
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
	for _, j := range result.Judgements {
		if !j.Stale {
			trailers = append(trailers, fmt.Sprintf("Reeve-Criterion: %s: %s", j.Status(), text.Line(j.Criterion)))
		}
	}
	caveat := func(name string, paths []string) {
		if len(paths) > 0 {
			trailers = append(trailers, name+": "+text.Shorten(text.Line(strings.Join(paths, ", ")), 200))
		}
	}
	caveat("Reeve-Hidden-From-Checks", result.Unseen)
	for _, flag := range result.Flags {
		trailers = append(trailers, "Reeve-Flag: "+text.Line(flag.String()))
	}
	return strings.Join(append(paragraphs, strings.Join(trailers, "\n")), "\n\n") + "\n"
}
