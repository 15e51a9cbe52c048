package external

import (
	"context"
	"fmt"
	"slices"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	"reeve/internal/agent/profile"
	"reeve/internal/platform/hint"
)

// An agent may give its mode both as such and as a config option. These keep the two
// in step, so that a change to either is seen.

func (s *settings) setMode(id string) {
	s.Modes.CurrentModeID = id
	if o := s.option("mode"); o != nil {
		o.CurrentValue = id
	}
}

func (s *settings) setOptions(options []option) {
	s.ConfigOptions = options
	if o := s.option("mode"); o != nil {
		s.Modes.CurrentModeID = o.current()
	}
}

func (s *settings) mode() string {
	if o := s.option("mode"); o != nil && s.Modes.CurrentModeID == "" {
		return o.current()
	}
	return s.Modes.CurrentModeID
}

func (s *settings) modes() (ids []string) {
	for _, m := range s.Modes.AvailableModes {
		ids = append(ids, m.ID)
	}
	if o := s.option("mode"); o != nil && ids == nil {
		for _, c := range o.choices() {
			ids = append(ids, c.Value)
		}
	}
	return ids
}

// A leash holds an agent to the mode that was settled before a prompt.
type leash struct {
	profile.Profile
	pinned, settled string
}

// settleMode puts the agent into the mode in which it asks, or the pinned one. It does
// so even if the agent claims to be there: a loaded session may only seem to be.
func (p *process) settleMode(ctx context.Context, pinned string) (leash, error) {
	l := leash{pinned: pinned}
	l.Profile, _ = p.spec.Profiles.Match(p.AgentInfo.Name, p.AgentInfo.Version)
	offered, want := p.modes(), pinned
	if i := slices.IndexFunc(l.Modes.Asks, func(id string) bool { return slices.Contains(offered, id) }); i >= 0 && want == "" {
		want = l.Modes.Asks[i]
	}
	if want != "" && !slices.Contains(offered, want) {
		return l, hint.With(hint.Invalidf("the agent has no mode %q", want), "%s", p.listed("modes", offered))
	}
	if want != "" {
		if err := p.enterMode(ctx, want); err != nil {
			return l, p.explain("enter its mode "+want, err)
		}
	}
	if o := p.option(l.Modes.Option); o != nil && pinned == "" {
		if err := p.setOption(ctx, *o, l.Modes.Value); err != nil {
			return l, p.explain("set its option "+o.ID, err)
		}
	}
	if l.settled = p.mode(); pinned == "" && l.stance(p) == DecidesAlone {
		return l, hint.With(fmt.Errorf("the agent can't be made to ask: it stays in %s", l.state(p)), pinAdvice)
	}
	return l, nil
}

const pinAdvice = "To let it decide alone, inside the sandbox, pin one of its modes with --agent-mode. Its options are then left as it sets them."

func (p *process) enterMode(ctx context.Context, id string) error {
	if o := p.option("mode"); o != nil && p.Modes.AvailableModes == nil {
		return p.setOption(ctx, *o, id)
	}
	// Set first, so that an agent which announces another mode meanwhile is believed.
	p.setMode(id)
	_, err := p.call(ctx, p.patience.Mode, acp.AgentMethodSessionSetMode, acp.SetSessionModeRequest{SessionId: acp.SessionId(p.SessionID), ModeId: acp.SessionModeId(id)})
	return err
}

func (l leash) stance(p *process) Stance {
	mode, o := p.mode(), p.option(l.Modes.Option)
	switch {
	case slices.Contains(l.Modes.Alone, mode), o != nil && o.current() != l.Modes.Value:
		return DecidesAlone
	case slices.Contains(l.Modes.Asks, mode), l.Always, o != nil && len(l.Modes.Asks) == 0:
		return Asks
	}
	return Unknown
}

func (l leash) state(p *process) string {
	if o := p.option(l.Modes.Option); o != nil && o.current() != l.Modes.Value {
		return brief(p.masker, fmt.Sprintf("%s=%s", o.ID, o.current()), 100)
	}
	return fmt.Sprintf("mode %q", brief(p.masker, p.mode(), 100))
}

// check returns why the turn can't go on in the agent's present mode.
func (l leash) check(p *process) error {
	switch stance := l.stance(p); {
	case stance == Asks, p.mode() == l.settled && (l.pinned != "" || stance == Unknown):
		return nil
	case stance == DecidesAlone:
		return hint.With(fmt.Errorf("the turn was cancelled: the agent moved to %s, in which it decides alone", l.state(p)), pinAdvice)
	}
	return hint.With(fmt.Errorf("the turn was cancelled: the agent moved to %s, which is unknown to Reeve", l.state(p)), pinAdvice)
}

func (p *process) listed(what string, names []string) string {
	if len(names) == 0 {
		return "It offers no " + what + "."
	}
	return fmt.Sprintf("Its %s are: %s.", what, brief(p.masker, strings.Join(names, ", "), 4000))
}
