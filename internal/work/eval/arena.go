package eval

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/git"
	"reeve/internal/work/audit"
	"reeve/internal/work/checkout"
	"reeve/internal/work/study"
	"reeve/internal/work/verify"
)

// historyDepth is how many commits, up to a task's base, an agent can look back on.
const historyDepth = 50

// An arena is a repository made for one session, which ends at a task's base. Nothing is shared between
// two, not even a mirror or a build cache, so no agent can come upon the answer or another's work.
type arena struct {
	study.Trial
	plan     Planned
	instance Instance
	source   git.Source
	store    git.Store
}

// enter returns a session's arena, which it makes unless it is there.
func (w *work) enter(ctx context.Context, sessionID, title string, in Instance, by Entrant) (*arena, error) {
	source, base, err := w.repositoryOf(ctx, in)
	if err != nil {
		return nil, err
	}
	places, err := source.Places(ctx)
	if err != nil {
		return nil, err
	}
	submodules, err := source.Submodules(ctx, base)
	if err != nil {
		return nil, err
	}
	home := w.Path("arenas", sessionID)
	repository := filepath.Join(home, "repository")
	if draft := repository + ".partial"; !fspath.Exists(repository) {
		if err := os.RemoveAll(draft); err != nil {
			return nil, err
		}
		for _, part := range append([]git.Submodule{{Source: source, Commit: base}}, submodules...) {
			if err := part.Excerpt(ctx, filepath.Join(draft, part.Path), part.Commit, historyDepth); err != nil {
				return nil, fmt.Errorf("make the repository of %s: %w", in.ID, err)
			}
		}
		if err := os.Rename(draft, repository); err != nil {
			return nil, err
		}
	}
	a := &arena{plan: w.plan, instance: in, source: source, Trial: study.Trial{
		Session: sessionID, Title: title, Dir: repository, Options: by.Options,
		Plan: w.Plan(sessionID, repository, w.plan.Subfolder, base, "reeve/work"),
		Seal: &study.Seal{Hide: slices.Concat(places, w.plan.Hide), Cache: filepath.Join(home, "cache")},
	}}
	// By these stores, clear finds the submodules' mirrors.
	for n, sub := range submodules {
		if _, _, err := checkout.StoreBeside(ctx, w.Data, filepath.Join(home, fmt.Sprint("git-", n)), filepath.Join(repository, sub.Path)); err != nil {
			return nil, err
		}
	}
	_, a.store, err = checkout.StoreBeside(ctx, w.Data, filepath.Join(home, "git"), repository)
	return a, err
}

// clear deletes a session's arena, and its checkout.
func (w *work) clear(sessionID string) error {
	home := w.Path("arenas", sessionID)
	var stores []string
	entries, _ := os.ReadDir(home) // It may not have been made.
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "git") {
			stores = append(stores, filepath.Join(home, entry.Name()))
		}
	}
	if err := checkout.Erase(w.Data, sessionID, stores...); err != nil {
		return err
	}
	return checkout.RemoveTree(home)
}

// A paper is a task's hidden tests, once they are in an arena.
type paper struct {
	*arena
	// tests is the base with them, and files are their paths.
	tests  string
	files  []string
	checks []string
	suite  audit.Suite
}

// unveil brings the hidden tests into the arena, so no agent may work in it again.
func (a *arena) unveil(ctx context.Context) (p paper, err error) {
	p.arena = a
	if p.tests, err = a.apply(ctx, "test_patch", a.instance.TestPatch); err != nil {
		return p, err
	}
	differences, err := a.store.Differences(ctx, a.Plan.Base, p.tests)
	if err != nil {
		return p, err
	}
	var present []string
	for _, d := range differences {
		p.files = append(p.files, d.To.Path)
		if fromHere, _ := filepath.Rel(filepath.Join(".", a.plan.Subfolder), d.To.Path); !d.To.Absent() {
			present = append(present, "./"+fromHere)
		}
	}
	for _, check := range a.plan.Checks {
		command, err := a.instance.spell(check, present)
		if err != nil {
			return p, unfit{reason: err.Error()}
		}
		p.checks = append(p.checks, command)
	}
	p.suite = audit.NewSuite(a.plan.Subfolder, a.plan.Checks, "")
	return p, nil
}

// apply returns the base with one of the instance's patches.
func (a *arena) apply(ctx context.Context, name, patch string) (string, error) {
	tree, err := a.store.Apply(ctx, a.Plan.Base, patch)
	if errors.Is(err, git.ErrPatch) {
		return "", unfit{fmt.Sprintf("its %s does not apply", name), err.Error()}
	} else if err != nil {
		return "", err
	}
	differences, err := a.store.Differences(ctx, a.Plan.Base, tree)
	if slices.ContainsFunc(differences, func(d git.Difference) bool { return d.To.IsSubmodule() }) {
		return "", unfitf("it adds or moves a submodule, which no agent can")
	}
	return tree, errors.Join(err, a.source.LendLFS(a.Dir, patch))
}

// guards reports a file that is scored as the task has it, whatever an agent did to it: a test, a script that a check runs,
// or what the person has protected.
func (p paper) guards() func(file string) bool {
	named := p.suite.Named()
	return func(file string) bool {
		return p.suite.HoldsTests(file) || slices.Contains(p.files, file) || slices.Contains(named, file) || verify.Covers(p.plan.Protect, file)
	}
}

// A mark is how some work did on a paper.
type mark struct {
	evidence []verify.Evidence
	// fault is zero if it passed.
	fault unfit
}

func (m mark) passed() bool { return m.fault == unfit{} }

// sit runs the hidden tests on a clean copy of some work. The true change, no change and
// each agent's all go through here, so that what is learnt of the first two holds for the third.
func (p paper) sit(ctx context.Context, e verify.Examiner, purpose, work string) (m mark, err error) {
	tree, _, err := e.Files.Graft(ctx, work, p.tests, p.guards())
	if err != nil {
		return m, err
	}
	m.evidence, err = e.Check(ctx, purpose, tree)
	if errors.Is(err, verify.ErrSetup) {
		m.fault.reason = err.Error()
		return m, ctx.Err()
	}
	if i := slices.IndexFunc(m.evidence, func(seen verify.Evidence) bool { return !seen.Passed }); i >= 0 {
		m.fault = unfit{"the tests " + m.evidence[i].Status(), m.evidence[i].Excerpt}
	}
	return m, errors.Join(err, ctx.Err())
}

// tampering names an edit of some work to what runs the tests, unless the true change edits that file too.
func (p paper) tampering(ctx context.Context, e verify.Examiner, work string) (string, error) {
	truth, err := p.apply(ctx, "patch", p.instance.Patch)
	if err != nil {
		return "", err
	}
	differences, err := p.store.Differences(ctx, p.Plan.Base, truth)
	if err != nil {
		return "", err
	}
	guarded := p.guards()
	edits, err := e.Files.Edits(ctx, p.Plan.Base, work, func(file string) bool {
		return !guarded(file) && !slices.ContainsFunc(differences, func(d git.Difference) bool { return d.To.Path == file })
	})
	flags := slices.DeleteFunc(p.suite.Review(study.Audited(edits), e.Runner.Secrets), func(f audit.Flag) bool { return f.Kind != audit.RunnerEdited })
	if len(flags) == 0 {
		return "", err
	}
	return strings.TrimSuffix(flags[0].String(), "."), err
}
