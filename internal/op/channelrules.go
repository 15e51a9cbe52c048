package op

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/channel"
	"reeve/internal/work/workspace"
)

// bounds are what one agent is held to.
type bounds struct {
	RuleOptions
	caps session.Caps
	// afterPlan is the mode that a yes to its plan would give it, and agentMode another maker's.
	afterPlan, agentMode string
}

// boundsOf returns those of a session's agent, or of each agent that a task's steps have.
func (l *launch) boundsOf(ctx context.Context, t *board.Task) (all []bounds, err error) {
	site := l.ws
	add := func() error {
		if err := l.choose(ctx, true); err != nil {
			return err
		}
		b := bounds{RuleOptions: RuleOptions{cmp.Or(strings.ToLower(l.Mode), l.ws.settings.Permissions.Mode), l.Allow, slices.Clone(l.Ask), slices.Clone(l.Deny)}}
		b.afterPlan, b.agentMode = l.workingMode(), l.AgentMode
		for _, r := range l.ws.settings.Rules {
			switch r.Decision {
			case "deny":
				b.Deny = append(b.Deny, r.Text)
			case "ask":
				b.Ask = append(b.Ask, r.Text)
			}
		}
		if b.caps, err = l.resolve(l.ws.settings.Caps); t != nil {
			b.caps = finite(b.caps)
		}
		all = append(all, b)
		return err
	}
	if t == nil {
		err = add()
		return all, err
	}
	// A step's own mode narrows that step alone.
	at := *t
	at.Flow.Steps = slices.Clone(t.Flow.Steps)
	for i := 0; i < len(at.Flow.Steps) && err == nil; i++ {
		at.Flow.Steps[i].Mode, at.Step = "", at.Flow.Steps[i].Name
		l.ws, l.task = site, &assignment{Task: at}
		err = add()
	}
	return all, err
}

// TermsOf returns where a channel's new session or task works, and the options that hold it
// to the channel's rules. None of them gives any agent more than it would have without.
func (n *Node) TermsOf(ctx context.Context, c channel.Channel, forTask bool) (dir string, o Options, err error) {
	if dir, err = n.folderOf(ctx, c); err != nil || !c.Narrows() {
		return dir, o, err
	}
	l := &launch{Node: n, session: session.Session{ID: store.NewID(), Dir: dir}}
	var task *board.Task
	if l.ws, err = n.site(ctx, dir); err == nil && forTask {
		task = new(board.Task)
		*task, err = (&drafter{Node: n}).settle(ctx, TaskTerms{Dir: dir}, board.Task{})
	}
	if err != nil {
		return dir, o, err
	}
	strictest := l.ws.settings.Permissions.Mode
	all, err := l.boundsOf(ctx, task)
	var turns []int
	var costs []float64
	var times []int64
	for _, b := range all {
		turns, costs, times = append(turns, b.caps.MaxCalls), append(costs, b.caps.MaxCost), append(times, b.caps.TimeoutMS)
		if config.LooserMode(strictest, b.Mode) {
			strictest = b.Mode
		}
		if c.Mode != "" && config.LooserMode(b.Mode, c.Mode) {
			o.Mode = c.Mode
		}
	}
	if config.LooserMode(o.Mode, strictest) {
		o.Mode = strictest
	}
	o.Ask, o.Deny, o.MaxTurns, o.MaxCost = c.Ask, c.Deny, tightest(c.Caps.MaxTurns, turns), tightest(c.Caps.MaxCost, costs)
	if ms := tightest(c.Caps.Timeout.Milliseconds(), times); ms != nil {
		o.Timeout = (time.Duration(*ms) * time.Millisecond).String()
	}
	return dir, o, err
}

// tightest returns the lowest cap, or nil if a channel has none. Zero is no bound.
func tightest[T int | int64 | float64](own T, others []T) *T {
	if own == 0 {
		return nil
	}
	for _, other := range others {
		own = min(own, cmp.Or(other, own))
	}
	return &own
}

func exceeds[T int | int64 | float64](has, own T) bool { return own != 0 && (has == 0 || has > own) }

func (n *Node) folderOf(ctx context.Context, c channel.Channel) (string, error) {
	if rest, ok := strings.CutPrefix(c.Workspace, "~/"); ok {
		return folder("", filepath.Join(n.Getenv("HOME"), rest))
	} else if c.Workspace != "" {
		return folder("", c.Workspace)
	}
	all, err := workspace.List(n.Store.Read(ctx), false, store.Place{}, 2)
	if err != nil || len(all) != 1 {
		return "", cmp.Or(err, hint.With(hint.Invalidf("it is not known where the work of %s is to be done", c.Name), "Give the channel a workspace: in the settings."))
	}
	return all[0].Path, nil
}

// MaySteer refuses a task or a session whose agent may do what a channel's own may not.
func (n *Node) MaySteer(ctx context.Context, c channel.Channel, work string) error {
	return n.holdTo(ctx, c, work, false)
}

// MayAllow refuses a yes that would lead to more than a channel's rules allow.
func (n *Node) MayAllow(ctx context.Context, c channel.Channel, a ask.Ask) error {
	if c.Narrows() && (a.Kind == ask.Automation || a.Kind == ask.Memory) {
		return hint.With(hint.Forbidden.Refusef("a yes would reach work that the rules of the channel %s don't hold", c.Name), "Answer it in Reeve.")
	}
	return n.holdTo(ctx, c, a.Session, a.Kind == ask.Plan)
}

func (n *Node) holdTo(ctx context.Context, c channel.Channel, work string, approvesPlan bool) (err error) {
	if !c.Narrows() {
		return nil
	}
	r, l := n.Store.Read(ctx), &launch{Node: n}
	var task *board.Task
	if l.session.Task = work; !board.IsID(work) {
		l.session, err = session.Find(r, work)
	}
	if err == nil && l.session.Task != "" {
		task = new(board.Task)
		*task, err = board.Find(r, l.session.Task)
		l.session.ID, l.session.Dir = cmp.Or(l.session.ID, task.Session, store.NewID()), task.Dir
	}
	if err == nil {
		l.ws, err = n.site(ctx, l.session.Dir)
	}
	if err != nil {
		return err
	}
	all, err := l.boundsOf(ctx, task)
	for _, b := range all {
		if approvesPlan && c.Mode != "" && config.LooserMode(b.afterPlan, c.Mode) {
			return hint.With(hint.Forbidden.Refusef("the plan would be carried out in %s mode, which is looser than that of the channel %s", b.afterPlan, c.Name), "Answer it in Reeve.")
		}
		if how := b.looserThan(c.Channel); how != "" {
			return hint.With(hint.Forbidden.Refusef("this work has looser rules than the channel %s (%s)", c.Name, how), "Steer it in Reeve, or start new work here.")
		}
	}
	return err
}

func (b bounds) looserThan(c config.Channel) string {
	lacks := func(rules, had []string) bool {
		return slices.ContainsFunc(rules, func(rule string) bool { return !slices.Contains(had, rule) })
	}
	switch {
	case c.Mode != "" && config.LooserMode(b.Mode, c.Mode):
		return "its mode is " + b.Mode
	case lacks(c.Deny, b.Deny), lacks(c.Ask, slices.Concat(b.Ask, b.Deny)):
		return "it lacks one of the channel's rules"
	case b.agentMode != "":
		return "its agent is kept in a mode of its own"
	case len(b.Allow) > 0:
		return "it has an allow rule of its own"
	case exceeds(b.caps.MaxCalls, c.Caps.MaxTurns), exceeds(b.caps.MaxCost, c.Caps.MaxCost), exceeds(b.caps.TimeoutMS, c.Caps.Timeout.Milliseconds()):
		return "it has a higher cap"
	}
	return ""
}
