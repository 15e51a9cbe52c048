package verify

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
)

// stateCriteria tells the agent what it will be judged by, and how that stands.
func (p *prover) stateCriteria(ctx context.Context) error {
	if len(p.Started.Checks) == 0 {
		return nil
	}
	var b strings.Builder
	b.WriteString("When you finish, Reeve runs these checks itself. The work is done only if all of them pass.\n")
	for _, command := range p.Started.Checks {
		fmt.Fprintf(&b, "\n$ %s\n", command)
		if before := p.baseline.find(command); before != nil {
			fmt.Fprintf(&b, "Before your work it %s.\n%s", before.Status(), before.Excerpt)
		}
	}
	key := fmt.Sprintf("criteria %d %x", p.baseline.seq, sha256.Sum256([]byte(b.String())))
	return p.postOnce(ctx, key, session.UserMessage{Source: session.FromCriteria, Text: strings.TrimSpace(b.String())})
}

// report hands the latest attempt's failures back to the agent.
func (p *prover) report(ctx context.Context) error {
	if p.judged == nil || len(p.judged.failures()) == 0 || p.attempts >= p.Started.Attempts {
		return nil
	}
	var b strings.Builder
	b.WriteString("The work is not done: Reeve ran the checks on your files.\n")
	for _, e := range p.judged.failures() {
		fmt.Fprintf(&b, "\n$ %s\nIt %s", e.Command, e.Status())
		if compare(p.baseline.find(e.Command), e).Label == Regression {
			b.WriteString(", though it passed before your work")
		}
		fmt.Fprintf(&b, ".\n%s", e.Excerpt)
	}
	if p.judged.ChangedFiles == 0 {
		b.WriteString("\nYou have changed no file.")
	}
	fmt.Fprintf(&b, "\nFind the cause and fix it; don't weaken the checks. This is attempt %d of %d. Any background jobs of yours were stopped.",
		p.attempts+1, p.Started.Attempts)
	return p.postOnce(ctx, fmt.Sprint("report ", p.judged.seq), session.UserMessage{Source: session.FromVerifier, Text: b.String()})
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
