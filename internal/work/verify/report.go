package verify

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

// maxNamed is how many files one sentence to the agent names.
const maxNamed = 10

// stateCriteria tells the agent what it will be judged by, and how that stands.
func (p *prover) stateCriteria(ctx context.Context) error {
	var b strings.Builder
	if len(p.Started.Checks) > 0 {
		b.WriteString(p.terms())
	}
	for _, command := range p.Started.Checks {
		fmt.Fprintf(&b, "\n$ %s\n", command)
		if before := p.baseline.find(command); before != nil {
			fmt.Fprintf(&b, "Before your work it %s.\n%s", before.Status(), before.Excerpt)
		}
	}
	b.WriteString(p.criteriaTerms())
	if p.Started.Strict {
		b.WriteString("\nWork that deletes, skips or weakens a test, or edits what runs the checks, is turned down")
		if len(p.Started.MayChange) > 0 {
			b.WriteString(", except in: " + strings.Join(p.Started.MayChange, ", "))
		}
		b.WriteString(".\n")
	}
	if len(p.Started.Protect) > 0 {
		fmt.Fprintf(&b, "\nThese paths are protected, and any change to them is undone: %s\n", strings.Join(p.Started.Protect, ", "))
	}
	if b.WriteString(p.outputTerms()); b.Len() == 0 {
		return nil
	}
	key := fmt.Sprintf("criteria %d %x", cmp.Or(p.baseline, &round{}).seq, sha256.Sum256([]byte(b.String())))
	return p.postOnce(ctx, key, session.UserMessage{Source: session.FromCriteria, Text: strings.TrimSpace(b.String())})
}

func (p *prover) criteriaTerms() string {
	if len(p.Started.Criteria) == 0 {
		return ""
	}
	return "\nA judge, who sees your changes and not your words, must accept each of these:\n- " + strings.Join(p.Started.Criteria, "\n- ") + "\n"
}

func (p *prover) terms() string {
	terms := "When you finish, Reeve runs these checks itself. The work is done only if all of them pass.\n"
	switch {
	case p.Started.WantRed:
		terms = "When you finish, Reeve runs these checks itself. This step is done only if you have added or changed a test, and a check fails for it.\n"
	case p.Started.RedGreen:
		terms += "You must also add or change a test, so that a check fails without the rest of your work.\n"
	}
	if p.Started.Checkout.Private {
		terms += "They run on a clean copy of what would be committed, so ignored files don't count.\n"
	}
	return terms
}

// report hands the latest attempt's failures back to the agent.
func (p *prover) report(ctx context.Context) error {
	if !p.turnedDown() || p.attempts >= p.Started.Attempts {
		return nil
	}
	var b strings.Builder
	if o := p.judged.objection; o != nil {
		fmt.Fprintf(&b, "The work is not done: %s.\n%s\n", o.Reason, strings.TrimSpace(o.Detail))
	} else if rejected := p.judged.rejections(); len(rejected) > 0 {
		b.WriteString("The work is not done: not every criterion holds.\n")
		for _, j := range rejected {
			b.WriteString(j.Complaint())
		}
	} else {
		b.WriteString("The work is not done: Reeve ran the checks on your files.\n")
	}
	for _, e := range p.judged.failures() {
		fmt.Fprintf(&b, "\n$ %s\nIt %s", e.Command, e.Status())
		if compare(p.baseline.find(e.Command), e).Label == Regression {
			b.WriteString(", though it passed before your work")
		}
		fmt.Fprintf(&b, ".\n%s", e.Excerpt)
	}
	if p.Started.Checkout.Private {
		b.WriteString(p.leftBehind(ctx))
	}
	if p.judged.ChangedFiles == 0 {
		b.WriteString("\nYou have changed no file.")
	}
	b.WriteString(p.advice())
	fmt.Fprintf(&b, "\nFind the cause and fix it; don't weaken the checks. This is attempt %d of %d. Any background jobs of yours were stopped.",
		p.attempts+1, p.Started.Attempts)
	return p.postOnce(ctx, fmt.Sprint("report ", p.judged.seq), session.UserMessage{Source: session.FromVerifier, Text: b.String()})
}

// leftBehind tells the agent which of its edits the checks never saw, since for
// it they may well pass. It is advice, so what can't be listed is left out.
func (p *prover) leftBehind(ctx context.Context) string {
	var b strings.Builder
	for _, r := range p.restored {
		fmt.Fprintf(&b, "\nThese are protected, and were put back before the checks ran: %s. Your versions are in the git tree %s.\n", some(r.Paths), r.Tree)
	}
	strays, _ := p.checkout.Strays(ctx)
	submodules, _ := p.checkout.EditedSubmodules(ctx)
	if strays = append(submodules, strays...); len(strays) > 0 && len(p.judged.failures()) > 0 {
		fmt.Fprintf(&b, "\nThe checks ran on a clean copy of what would be committed. It lacks your changes to these, "+
			"which are ignored, copied in, made by set-up or in a submodule: %s.\n", some(strays))
	}
	return b.String()
}

// some names the first of the paths.
func some(paths []string) string {
	named := text.Line(strings.Join(paths[:min(len(paths), maxNamed)], ", "))
	if more := len(paths) - maxNamed; more > 0 {
		return fmt.Sprintf("%s and %d more", named, more)
	}
	return named
}

// postOnce posts a message unless this or an earlier process has done so.
func (p *prover) postOnce(ctx context.Context, key string, m session.UserMessage) error {
	return p.write(ctx, func(tx *store.Tx) error {
		if first, err := tx.Claim("verify "+p.ID, key, store.Request{Made: string(m.Source)}); !first {
			return err
		}
		_, err := session.Post(tx, p.ID, m)
		return err
	})
}
