package verify

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/platform/text"
	"reeve/internal/work/audit"
)

// suite says what the run's checks and set-up are made of.
func (p *prover) suite() audit.Suite {
	plan := p.Started.Checkout
	dir, _ := filepath.Rel(plan.Root, plan.Dir) // Dir is in Root.
	return audit.NewSuite(dir, slices.Concat(p.Started.Checks, p.Started.Later), p.Started.Setup)
}

// audit flags what a person should see in the whole of the branch.
func (p *prover) audit(ctx context.Context, tree string) ([]audit.Flag, error) {
	suite := p.suite()
	files, err := p.edits(ctx, p.base(), tree, func(string) bool { return true })
	if err != nil {
		return nil, err
	}
	flags := suite.Review(files, p.Secrets)
	if from := p.Started.TestsFrom; from != "" {
		tests, err := p.edits(ctx, from, tree, suite.HoldsTests)
		if err != nil {
			return nil, err
		}
		flags = append(flags, suite.Review(tests, p.Secrets)...)
	}
	return audit.Tidy(flags), nil
}

func (p *prover) edits(ctx context.Context, from, to string, wanted func(string) bool) ([]audit.File, error) {
	edits, err := p.checkout.Edits(ctx, from, to, wanted)
	files := make([]audit.File, len(edits))
	for i, e := range edits {
		files[i] = audit.File{Path: e.Path, Old: e.Old, New: e.New, Added: e.From.Absent(), Deleted: e.To.Absent(), Unread: e.Unread, ID: e.To.ID}
	}
	return files, err
}

// tampering objects to a strict run's work if it has weakened what it is checked by.
func (p *prover) tampering(ctx context.Context, tree string) (*Objection, error) {
	if !p.Started.Strict {
		return nil, nil
	}
	flags, err := p.audit(ctx, tree)
	var paths, details []string
	for _, f := range flags {
		if f.Weakens() && !p.Started.allows(f) {
			paths, details = append(paths, f.Path), append(details, "- "+text.Line(f.String()))
		}
	}
	if err != nil || len(paths) == 0 {
		return nil, err
	}
	return &Objection{
		"it changes what it is checked by, in " + some(slices.Compact(paths)),
		strings.Join(details, "\n") + "\nUndo that. If the work can't be done without it, say so: only a person can allow it, with --may-change.",
	}, nil
}

func (r RunStarted) allows(f audit.Flag) bool { return f.Weakens() && Covers(r.MayChange, f.Path) }
