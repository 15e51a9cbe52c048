package op

import (
	"cmp"
	"context"
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"reeve/internal/agent/session"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
)

// A showcase is a task's files, as far as its rules and its secrets let them be seen.
type showcase struct {
	*launch
	// parts has a plan for each repository.
	parts []checkout.Plan
	hides func(path string) bool
}

// forTask returns a launch that knows a task's settings, secrets and options, and holds no lease.
func (n *Node) forTask(ctx context.Context, t board.Task) (_ *launch, err error) {
	l := &launch{Node: n, task: &assignment{t, hands{node: n}}}
	if t.Session != "" {
		l.session, err = store.Optional(session.Find(n.Store.Read(ctx), t.Session))
	}
	l.session.Dir = t.Dir
	return l, cmp.Or(err, n.gatherTask(ctx, t), l.know(ctx))
}

// know reads what holds for a launch's session, even if its folder is gone.
func (l *launch) know(ctx context.Context) error {
	if err := l.look(ctx); err != nil && (fspath.IsDir(l.session.Dir) || l.keys.masker == nil) {
		return err
	}
	return l.choose(ctx, false)
}

// showcaseOf fails if the rules can't be read, since then nobody knows what they hide.
func (l *launch) showcaseOf(plan checkout.Plan) (showcase, error) {
	all, err := l.ws.rules(l.RuleOptions)
	p := rules.Policy{
		Workspace: plan.Root, Origin: l.ws.root, Home: fspath.Real(l.Getenv("HOME")), Rules: all,
		Private: []string{fspath.Real(l.hostOrSelf().Home.Config), fspath.Real(l.hostOrSelf().Home.Data)},
	}
	for _, other := range plan.Also {
		p.Also = append(p.Also, rules.Copy{Workspace: other.Root, Origin: other.Source})
	}
	ruledOut, copied := p.Hider(), orElse(l.Copy, l.ws.settings.Worktree.Copy)
	hides := func(path string) bool {
		// What is copied in is no part of the work, and holds secrets that masking may miss.
		rel, _ := filepath.Rel(plan.Root, path) // Both are absolute.
		return ruledOut(path) || plan.Private && slices.ContainsFunc(copied, func(pattern string) bool {
			pattern = filepath.Clean(pattern)
			return rel == pattern || doublestar.MatchUnvalidated(pattern, rel) || doublestar.MatchUnvalidated(pattern+"/**", rel)
		})
	}
	return showcase{l, append([]checkout.Plan{plan}, plan.Also...), hides}, err
}

// prefix is what comes before the paths of the nth repository.
func (s showcase) prefix(n int) string {
	if n == 0 {
		return ""
	}
	return "../" + filepath.Base(s.parts[n].Root) + "/"
}

// locate returns the repository that a path is in, and the path from its root.
func (s showcase) locate(given string) (n int, own string, err error) {
	own = path.Clean(given)
	for i := 1; i < len(s.parts); i++ {
		if rest, ok := strings.CutPrefix(own+"/", s.prefix(i)); ok {
			n, own = i, path.Clean(rest)
		}
	}
	switch {
	case !filepath.IsLocal(own), len(own) > fspath.MaxLength, strings.ContainsRune(own, 0):
		return 0, "", hint.With(hint.Invalidf("%.200q is not a path in the task's files", given), "Give one from the repository's root.")
	case slices.ContainsFunc(strings.Split(own, "/"), isGitFolder):
		return 0, "", hint.Forbidden.Refusef("git's own files are not shown")
	case s.hides(filepath.Join(s.parts[n].Root, own)):
		return 0, "", hint.With(hint.Forbidden.Refusef("%.200q is not shown", given), "A Read rule covers it, or worktree.copy names it.")
	}
	return n, own, nil
}

func isGitFolder(name string) bool { return strings.EqualFold(name, ".git") }

// delivered lends the nth repository of the task's work, for when its checkout is not there.
func (s showcase) delivered(ctx context.Context, n int, use func(checkout.Stored) error) (err error) {
	view, err := checkout.OpenView(ctx, s.Home.Data, s.parts[0])
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, view.Close()) }()
	latest, err := view.Latest(ctx, false)
	if err == nil && latest.Tree == "" {
		latest, err = s.task.Offered(s.Store.Read(ctx))
	}
	if err != nil {
		return err
	}
	files, err := view.Stored(cmp.Or(latest, s.parts[0].First()).Tree, n)
	if err != nil {
		return err
	}
	return use(files)
}

func (n *Node) taskShowcase(ctx context.Context, t board.Task) (s showcase, err error) {
	l, err := n.forTask(ctx, t)
	if err != nil {
		return s, err
	}
	plan, err := t.Plan(n.Store.Read(ctx))
	if err != nil {
		return s, err
	}
	if !t.Fixed {
		plan = checkout.InPlace(t.Dir)
	}
	return l.showcaseOf(plan)
}
