package verify

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/platform/text"
	"reeve/internal/work/checkout"
)

// The bounds of what a judge is shown and may cite, in bytes.
const (
	maxRequest     = 32 << 10
	maxCheckOutput = 2 << 10
	maxCitedFile   = 4 << 20
	minQuote       = 4
)

// A Citation is something that a judge saw, and that Reeve has found where it said.
type Citation struct {
	// Source is a file's path, "diff" or "checks".
	Source string `json:"source"`
	Quote  string `json:"quote"`
}

// A dossier is all that a judge is given. Nothing that the agent has said is in it.
type dossier struct {
	request, diff, checks string
	criteria              []string
	plan                  checkout.Plan
	hides                 func(path string) bool
}

func (p *prover) dossier(ctx context.Context) (d dossier, err error) {
	d = dossier{criteria: p.Started.Criteria, plan: p.Started.Checkout, hides: p.agent.Gate.Hides()}
	var s story
	if _, err := session.ReplayKept(p.Read(ctx), p.ID, 0, s.follow()); err != nil {
		return d, err
	}
	if task := p.aids.Request; task != "" && !slices.ContainsFunc(s.requests, func(r string) bool { return strings.Contains(r, task) }) {
		s.requests = slices.Insert(s.requests, 0, task)
	}
	d.request = text.Ends(strings.Join(s.requests, "\n\n"), maxRequest)
	if d.diff, err = p.describeDiff(ctx, p.judged.Tree); err != nil {
		return d, err
	}
	d.checks, err = p.describeEvidence(ctx)
	return d, err
}

func (p *prover) describeEvidence(ctx context.Context) (string, error) {
	var b strings.Builder
	for _, e := range p.judged.evidence {
		fmt.Fprintf(&b, "$ %s\nIt %s.", e.Command, e.Status())
		if before := p.baseline.find(e.Command); before != nil {
			fmt.Fprintf(&b, " Before the work it %s.", before.Status())
		}
		output, _ := p.Read(ctx).Blob(e.OutputBlob) // The verdict is the evidence, and the output only adds to it.
		fmt.Fprintf(&b, "\n%s\n", text.Tail(text.Clean(string(output)), maxCheckOutput))
	}
	if !p.Started.Checkout.Private {
		return b.String(), nil
	}
	flags, err := p.audit(ctx, p.judged.Tree)
	for _, f := range flags {
		fmt.Fprintf(&b, "The audit flags %s\n", text.Line(f.String()))
	}
	return b.String(), err
}

func (d dossier) String() string {
	var criteria strings.Builder
	for i, criterion := range d.criteria {
		fmt.Fprintf(&criteria, "%d. %s\n", i+1, criterion)
	}
	return fmt.Sprintf("## The request\n\n%s\n\n## The criteria\n\n%s\n## The checks\n\n%s\n\n## The diff\n\n%s",
		d.request, &criteria,
		session.Relayed("What Reeve saw when it ran them", cmp.Or(d.checks, "There are none.")),
		session.Relayed("The change, which is in your files", cmp.Or(d.diff, "Nothing has changed.")))
}

// confirm returns the citations whose quotes are where they say, spacing aside.
func (d dossier) confirm(ctx context.Context, citations []Citation) (found []Citation) {
	for _, c := range citations {
		quote := squeeze(c.Quote)
		if len(quote) >= minQuote && strings.Contains(squeeze(d.source(ctx, c.Source)), quote) {
			found = append(found, Citation{text.Shorten(text.Line(c.Source), 200), text.Shorten(text.Clean(c.Quote), maxReason)})
		}
	}
	return found
}

// source returns the text of what a citation names, or "".
func (d dossier) source(ctx context.Context, name string) string {
	switch strings.ToLower(strings.TrimSpace(name)) {
	case "diff":
		return d.diff
	case "checks":
		return d.checks
	}
	name, _, _ = strings.Cut(name, ":")
	for _, path := range []string{name, filepath.Join(d.plan.Dir, name), filepath.Join(d.plan.Root, name)} {
		for _, part := range append([]checkout.Plan{d.plan}, d.plan.Also...) {
			if within, err := filepath.Rel(part.Root, path); err == nil && filepath.IsLocal(within) && !d.hides(path) {
				if seen, err := checkout.OnDisk(part.Root).Look(ctx, within, maxCitedFile); err == nil {
					return string(seen.Content)
				}
			}
		}
	}
	return ""
}

// squeeze drops what differs between a text and a fair quote of it: spacing, and the
// marks that a diff or a quotation puts before each line.
func squeeze(s string) string {
	var words []string
	for line := range strings.Lines(s) {
		words = append(words, strings.Fields(strings.TrimLeft(line, "> \t+-"))...)
	}
	return strings.Join(words, " ")
}
