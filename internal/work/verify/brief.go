package verify

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

// The bounds of a briefing's parts, in bytes. What a person said is never cut.
const (
	maxAccount, maxSaying = 8 << 10, 2 << 10
	maxPatch              = 24 << 10
	maxRelayed            = 256 << 10
	maxBriefedFiles       = 200
)

// handOff briefs an agent that takes the session over from another.
func (p *prover) handOff(ctx context.Context) error {
	last, seq, err := session.LastKept[session.TurnStarted](p.Read(ctx), p.ID)
	if err != nil || seq == 0 || last.Agent == p.agent.Name {
		return err
	}
	briefing, err := p.brief(ctx, 0)
	if err != nil {
		return err
	}
	briefing = fmt.Sprintf("You take this work over from another agent (%s).\n\n%s", text.Shorten(text.Line(last.Agent), 80), briefing)
	return p.postOnce(ctx, fmt.Sprint("hand-off ", seq, " ", p.agent.Name), session.UserMessage{Source: session.FromHandOff, Text: briefing})
}

// A story is what the ledger tells of the work so far.
type story struct {
	requests, relayed, decisions, account []string
	todos                                 []tool.Todo
}

func (s *story) follow() store.Handler {
	asked := map[string]string{}
	return store.Each(
		store.On(func(m session.UserMessage) {
			if m.Source == session.FromAgent {
				s.relayed = append(s.relayed, m.Text)
			}
			if m.Source != session.FromPerson {
				return
			}
			m.Text = m.Words()
			for _, a := range m.Attachments {
				m.Text += "\n(Attached: " + a.Path + ")"
			}
			s.requests = append(s.requests, m.Text)
		}),
		store.On(func(m session.AssistantMessage) {
			if said := strings.TrimSpace(m.Text()); said != "" {
				s.account = append(s.account, "- "+text.Ends(said, maxSaying))
			}
		}),
		store.On(func(t session.ToolFinished) {
			if t.State.Todos != nil {
				s.todos = *t.State.Todos
			}
			if t.Status == session.ToolUnknown {
				s.account = append(s.account, fmt.Sprintf("- (Reeve was stopped while this ran, so it may have done all, part or none of its work: %s)", t.Summary))
			}
		}),
		store.On(func(o ask.Opened) { asked[o.Ask] = o.Tool + " " + o.Summary }),
		store.On(func(a ask.Settled) {
			if a.Decision != ask.Withdrawn {
				s.decisions = append(s.decisions, strings.TrimSpace(fmt.Sprintf("- %s: %s (%s). %s", asked[a.Ask], a.Decision, a.By, a.Text)))
			}
		}),
	)
}

// brief tells an agent with no memory of it what happened before a turn: the
// request, decisions, open to-dos, the diff and the checks. Turn 0 is the next.
func (p *prover) brief(ctx context.Context, turn int) (string, error) {
	var s story
	follow, reached := s.follow(), false
	_, err := session.ReplayKept(p.Read(ctx), p.ID, 0, store.Each(
		store.On(func(t session.TurnStarted) { reached = reached || t.Turn == turn }),
		func(e store.Event) error {
			if reached {
				return nil
			}
			return follow(e)
		},
	))
	if err != nil || len(s.requests)+len(s.relayed) == 0 {
		return "", err
	}
	changes, err := p.describeChanges(ctx)
	var open []string
	for _, todo := range s.todos {
		if todo.IsOpen() {
			open = append(open, "- "+todo.Content)
		}
	}
	var b strings.Builder
	for _, part := range [][2]string{
		{"What the person has asked for, in order", strings.Join(s.requests, "\n\n")},
		{"What other agents have asked for and said, in order", text.Ends(strings.Join(s.relayed, "\n\n"), maxRelayed)},
		{"What was allowed and refused", text.Tail(strings.Join(s.decisions, "\n"), maxAccount)},
		{"What the agent has said, the latest last. These are claims", text.Tail(strings.Join(s.account, "\n"), maxAccount)},
		{"To-dos that are open", strings.Join(open, "\n")},
		{"The changes so far, which are in your files already", changes},
		{"The checks that must pass", p.describeChecks()},
	} {
		if part[1] != "" {
			fmt.Fprintf(&b, "## %s\n\n%s\n\n", part[0], strings.TrimSpace(part[1]))
		}
	}
	return strings.TrimSpace(b.String()), err
}

func (p *prover) describeChanges(ctx context.Context) (string, error) {
	// Work in place with no checks has no snapshot to compare with.
	if p.baseline == nil {
		return text.Head(strings.Join(slices.Sorted(maps.Keys(p.edited)), "\n"), maxPatch), nil
	}
	tree, err := p.checkout.Snapshot(ctx)
	if err != nil {
		return "", err
	}
	return p.describeDiff(ctx, tree)
}

// describeDiff shows how a tree differs from the baseline's, less what a rule hides.
func (p *prover) describeDiff(ctx context.Context, tree string) (string, error) {
	changes, err := p.checkout.Changes(ctx, p.baseline.Tree, tree)
	var b strings.Builder
	var shown []string
	hides := p.agent.Gate.Hides()
	for _, c := range changes[:min(len(changes), maxBriefedFiles)] {
		if !hides(filepath.Join(p.Started.Checkout.Root, c.Path)) {
			fmt.Fprintf(&b, "%s %s (+%d -%d)\n", c.Status, text.Line(c.Path), c.Added, c.Deleted)
			shown = append(shown, c.Path)
		}
	}
	if err != nil || len(shown) == 0 {
		return "", err
	}
	if more := len(changes) - len(shown); more > 0 {
		fmt.Fprintf(&b, "and %s\n", text.Count(more, "other file"))
	}
	patch, err := p.checkout.Patch(ctx, p.baseline.Tree, tree, shown, 4*maxPatch)
	// Masked before it is cut, which could leave half a secret.
	if patch = text.Clean(p.Mask(patch)); len(patch) > maxPatch {
		patch = text.Head(patch, maxPatch) + "\n[The rest of the diff is left out. Read the files.]"
	}
	return b.String() + "\n" + patch, err
}

func (p *prover) describeChecks() string {
	var b strings.Builder
	latest := cmp.Or(p.judged, p.baseline)
	for _, command := range p.Started.Checks {
		fmt.Fprintf(&b, "$ %s\n", command)
		if e := latest.find(command); e != nil {
			fmt.Fprintf(&b, "When last run it %s.\n%s\n", e.Status(), e.Excerpt)
		}
	}
	return b.String() + p.criteriaTerms()
}
