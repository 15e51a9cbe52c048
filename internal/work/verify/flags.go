package verify

import (
	"context"
	"path/filepath"
	"slices"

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
