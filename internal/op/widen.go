package op

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/agent/roster"
	"reeve/internal/guard/access"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/config"
	"reeve/internal/platform/store"
)

// checkWidening refuses a request that gives an agent more than it has, unless
// the caller could also have said yes to its asks.
func (l *launch) checkWidening(ctx context.Context) error {
	what, err := l.widening(ctx)
	if err = cmp.Or(err, l.checkExecutor()); err != nil || what == "" {
		return err
	}
	if err := access.From(ctx).Need(access.Approve); err != nil {
		return fmt.Errorf("%s is for a person to choose: %w", what, err)
	}
	return notFromWithin(ctx, l.session.ID)
}

// widening names the part of the request that gives more, or is "".
func (l *launch) widening(ctx context.Context) (string, error) {
	had, _, err := store.Last[Pinned](l.Store.Read(ctx), l.session.ID)
	mode := strings.ToLower(cmp.Or(l.before.ownMode, had.Permissions.Mode, l.before.settingsMode))
	switch {
	case err != nil, l.takesOver != nil:
		return "", err
	case config.LooserMode(strings.ToLower(l.in.Mode), mode):
		return "a looser mode than " + mode, nil
	case len(l.in.Allow) > 0:
		return "an allow rule", nil
	case l.in.BaseURL != "":
		return "a base URL", nil
	case l.in.AgentMode != "":
		return "an agent's own mode", nil
	case l.executorWidening(l.in.Executor, had.Agent) != "":
		return l.executorWidening(l.in.Executor, had.Agent), nil
	}
	for _, name := range append([]string{l.in.Agent}, l.in.FallbackAgents...) {
		if name == "" || name == had.Name {
			continue
		}
		a, err := l.resolveAgent(ctx, l.ws, name)
		itsMode := strings.ToLower(cmp.Or(l.Mode, a.Permissions.Mode, l.before.settingsMode))
		switch {
		case err != nil:
			return "", err
		case a.Source == roster.Given:
			return "a command as the agent", nil
		case config.LooserMode(itsMode, mode), looserRules(a.Rules, had.Rules),
			l.Executor == "" && l.executorWidening(cmp.Or(a.Executor, l.before.settingsExecutor, config.LocalExecutor), had.Agent) != "":
			return fmt.Sprintf("an agent that may do more (%s)", a.Name), nil
		}
	}
	return "", nil
}

// looserRules reports whether rules allow something new, or lack a restriction.
func looserRules(asked, had []config.Rule) bool {
	lacks := func(list []config.Rule, allows bool) func(config.Rule) bool {
		return func(r config.Rule) bool {
			same := func(other config.Rule) bool { return other.Decision == r.Decision && other.Text == r.Text }
			return (r.Decision == string(rules.Allow)) == allows && !slices.ContainsFunc(list, same)
		}
	}
	return slices.ContainsFunc(asked, lacks(had, true)) || slices.ContainsFunc(had, lacks(asked, false))
}
