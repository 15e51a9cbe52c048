package op

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/agent/cell"
	"reeve/internal/agent/external"
	"reeve/internal/agent/gate"
	"reeve/internal/agent/profile"
	"reeve/internal/agent/roster"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/guard/egress"
	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// maxChecked bounds the agents that one check starts.
const maxChecked = 200

// CheckAgentsInput names an agent, or none for all that speak ACP.
type CheckAgentsInput struct {
	Name string `json:"name,omitempty" arg:"[NAME]" doc:"the agent's name, or acp:COMMAND"`
	Within
	// Checked, if set, is told of each agent as soon as it is done.
	Checked func(Checkup) `json:"-"`
}

// A Checkup is what came of starting an agent.
type Checkup struct {
	Agent     string `json:"agent"`
	Status    Health `json:"status"`
	Installed bool   `json:"installed"`
	Program   string `json:"program,omitempty"`
	external.Description
	// Keys name the variables that it is given in place of a login.
	Keys    []string `json:"keys,omitempty"`
	Notes   []string `json:"notes,omitempty"`
	Problem string   `json:"problem,omitempty"`
	Fix     string   `json:"fix,omitempty"`
}

// CheckAgents starts agents as a run would, in an empty folder, and sends them no prompt.
func CheckAgents() Op[CheckAgentsInput, []Checkup] {
	return define((*Node).checkAgents, Spec{
		Name: "agent check", Summary: "Start agents, and show their versions, logins, modes and models", Scope: access.Admin,
	})
}

func (n *Node) checkAgents(ctx context.Context, in CheckAgentsInput) ([]Checkup, error) {
	settings, err := n.settingsWithin(ctx, in.Within)
	if err != nil {
		return nil, err
	}
	agents, err := n.toCheck(ctx, settings, in.Name)
	if err != nil {
		return nil, err
	}
	keys, err := n.secrets(ctx, settings)
	if err != nil {
		return nil, err
	}
	all := []Checkup{}
	for _, a := range agents {
		c := Checkup{Agent: a.Name, Status: Sound, Description: external.Description{SignIns: []external.SignIn{}, Modes: []string{}, Models: []string{}}}
		if err := n.checkAgent(ctx, &c, a, settings, keys); ctx.Err() != nil {
			return nil, context.Cause(ctx)
		} else if err != nil {
			c.Status, c.Problem, c.Fix = Broken, keys.masker.Mask(err.Error()), hint.Of(err)
		}
		// Nobody needs all of them.
		if !c.Installed && in.Name == "" && a.Source == roster.Builtin {
			c.Status = Weak
		}
		if all = append(all, c); in.Checked != nil {
			in.Checked(c)
		}
	}
	return all, nil
}

func (n *Node) toCheck(ctx context.Context, settings config.Settings, name string) ([]roster.Agent, error) {
	if name == "" {
		all, err := roster.List(n.Store.Read(ctx), settings, false, "", maxChecked)
		return slices.DeleteFunc(all, func(a roster.Agent) bool { return a.Driver != config.ACPDriver }), err
	}
	a, err := roster.Resolve(n.Store.Read(ctx), settings, name)
	if err == nil && a.Driver != config.ACPDriver {
		err = hint.With(hint.Invalidf("%s is a %s agent, and only one that speaks ACP can be checked", a.Name, a.Driver), "For Reeve's own, run: reeve doctor")
	}
	return []roster.Agent{a}, err
}

func (n *Node) checkAgent(ctx context.Context, c *Checkup, a roster.Agent, settings config.Settings, keys secrets) error {
	spec, err := cell.NewSpec(a.Agent, settings, n.Home.Data, keys.getenv)
	if err = cmp.Or(err, spec.Installed()); err != nil {
		return err
	}
	p := spec.Profile
	c.Program, _ = spec.Program()
	c.Keys, c.Notes = spec.Keys(), spec.Notes("")
	described, err := n.probe(ctx, spec, site{settings: settings}.as(a), keys)
	if c.Installed = !errors.Is(err, external.ErrNotInstalled); described.Name != "" || err == nil {
		c.Description = described
	}
	if errors.Is(err, external.ErrSignedOut) && p.Login.Command != "" {
		said, _, _ := strings.Cut(err.Error(), "\n")
		return hint.With(errors.New(text.Shorten(said, 200)), "Sign in with: reeve agent login %s", p.Name)
	}
	if err != nil {
		// A Node.js that is too old explains whatever else went wrong.
		return cmp.Or(profile.CheckNode(ctx, p, spec.Path(), keys.confined), err)
	}
	if spec.LacksLogin() {
		c.SignedIn = false
		return hint.With(fmt.Errorf("%s has no login and no key", p.Name), "Sign in with: reeve agent login %s", p.Name)
	}
	if err := spec.KeepModels(c.Models); err != nil {
		c.Notes = append(c.Notes, fmt.Sprintf("Its models could not be kept for `reeve agent list`: %v.", err))
	}
	if p.Version != "" && c.Version != p.Version {
		c.Notes = append(c.Notes, fmt.Sprintf("Its profile is for version %s. To use that: reeve agent install %s", p.Version, p.Name))
	}
	if c.Stance == external.Unknown {
		c.Status, c.Notes = Weak, append(c.Notes, "No profile says whether it asks before it acts. The sandbox holds either way.")
	}
	return nil
}

// probe confines an agent as a run would, but with nobody to ask about other hosts.
func (n *Node) probe(ctx context.Context, spec cell.Spec, w site, keys secrets) (d external.Description, err error) {
	owner := "check-" + rand.Text()
	scratch, err := fspath.NewScratch("")
	if err != nil {
		return d, err
	}
	defer scratch.Discard()
	dir := scratch.Dir
	defer func() { _ = os.RemoveAll(filepath.Join(spec.Data, cell.HomesDir(owner))) }()
	g, _, err := n.gate(ctx, w, RuleOptions{}, dir)
	if err != nil {
		return d, err
	}
	within := session.Enclosure{Spec: g.Spec, Masker: keys.masker}
	within.Spec.Owner, within.Spec.Env, within.Spec.Filter = owner, keys.confined, keys.masker.Writer
	if g.Policy.Confined {
		b := g.Bounds
		b.Checkout, b.Home, b.Hide = dir, g.Policy.Home, slices.Concat(b.Hide, g.Policy.Paths().Hide)
		within.Spec.Bounds = func() (sandbox.Bounds, error) { return b, nil }
		within.Proxy = &egress.Proxy{
			Getenv:  n.Getenv,
			Forbids: func(host string, port int) bool { return gate.Forbids(g.Policy, host, port) },
			Decide: func(context.Context, string, int) egress.Verdict {
				return egress.Verdict{Reason: "its profile does not name that host"}
			},
		}
	}
	return external.Probe(ctx, spec, dir, within, keys.masker)
}
