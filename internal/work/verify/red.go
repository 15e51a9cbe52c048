package verify

import (
	"context"
	"slices"

	"reeve/internal/work/audit"
)

// notRed objects to a red step's attempt unless it has a new test, and a check failed.
func (p *prover) notRed(ctx context.Context, tree string, passed bool) (*Objection, error) {
	if objection, err := p.noNewTest(ctx, tree); objection != nil || err != nil || !passed {
		return objection, err
	}
	return &Objection{"the checks pass, so no new test fails", "Write a test that fails because the change has not been made, and don't make the change."}, nil
}

// notRedBefore objects to work whose new tests pass without the rest of it.
func (p *prover) notRedBefore(ctx context.Context, tree string) (*Objection, error) {
	if objection, err := p.noNewTest(ctx, tree); objection != nil || err != nil {
		return objection, err
	}
	testsOnly, _, err := p.checkout.Graft(ctx, p.baseline.Tree, tree, p.suite().HoldsTests)
	if err != nil {
		return nil, err
	}
	all, err := p.examiner().Check(ctx, Red, testsOnly)
	if err != nil {
		return brokenSetup(err, "with only the new tests")
	}
	// A check that failed at the baseline may fail here for the same reason, so it counts only if all did.
	passedBefore := func(seen Evidence) bool {
		before := p.baseline.find(seen.Command)
		return before != nil && before.Passed
	}
	failed := slices.DeleteFunc(slices.Clone(all), func(seen Evidence) bool { return seen.Passed })
	if slices.ContainsFunc(failed, passedBefore) || len(failed) > 0 && !slices.ContainsFunc(all, passedBefore) {
		return nil, nil
	}
	if len(failed) > 0 {
		return &Objection{"without the change, only checks that already failed at the baseline fail", "Write a test that fails without your other changes, in a check that passed before the work."}, nil
	}
	return &Objection{"the new tests pass without the change", "Reeve ran the checks with your tests and none of your other changes. Write a test that fails there."}, nil
}

func (p *prover) noNewTest(ctx context.Context, tree string) (*Objection, error) {
	tests, err := p.edits(ctx, p.baseline.Tree, tree, p.suite().HoldsTests)
	if err != nil || audit.AddsTo(tests) {
		return nil, err
	}
	return &Objection{"no test was added or changed", "Add one that the checks run, in a test file: Reeve tells those by their names and folders."}, nil
}
