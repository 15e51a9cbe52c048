package op

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/agent/cell"
	"reeve/internal/agent/gate"
	"reeve/internal/agent/roster"
	"reeve/internal/guard/executor"
	"reeve/internal/guard/rules"
	"reeve/internal/guard/sandbox"
	"reeve/internal/guard/trust"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/work/checkout"
)

// A site is a person's repository or folder, with its settings as far as
// they are trusted.
type site struct {
	root     string
	settings config.Settings
	trusted  trust.Record
}

func workspaceRoot(dir string) string { return checkout.InPlace(dir).Source }

func (n *Node) site(ctx context.Context, dir string) (w site, err error) {
	if !filepath.IsAbs(dir) {
		_, err := folder("", dir)
		return w, err
	}
	w.root = workspaceRoot(dir)
	if w.trusted, err = trust.Of(n.Store.Read(ctx), w.root); err != nil {
		return w, err
	}
	w.settings, err = n.Settings(w.root, func(o config.Offer) bool { return o.Digest() == w.trusted.Digest })
	return w, err
}

// ignored says in one line what is left out for want of trust, or is "".
func (w site) ignored() string {
	offer := w.settings.Offer
	if offer.Trusted || len(offer.Parts()) == 0 {
		return ""
	}
	why := "until you run: reeve trust"
	if w.trusted.Digest != "" {
		why = "as it has changed, until you again run: reeve trust"
	}
	return fmt.Sprintf("Ignoring part of this repository's settings (%s) %s", strings.Join(offer.Parts(), ", "), why)
}

// trustedChecks refuses to go by the workspace's checks while those are left out.
func (w site) trustedChecks() error {
	if offer := w.settings.Offer; len(offer.Verify) == 0 || offer.Trusted {
		return nil
	}
	return hint.With(hint.Untrusted.Refusef("this repository's settings name its checks, and you have not trusted them as they are"),
		"Read them with `reeve trust --show` and run `reeve trust`, or give --verify.")
}

// RuleOptions are the rules that a person gives for one run.
type RuleOptions struct {
	Mode  string   `json:"mode,omitempty" value:"MODE" doc:"what the agent may do unasked: plan, ask, edits, sandboxed (the default), auto or full"`
	Allow []string `json:"allow,omitempty" value:"RULE" doc:"allow this, as in Bash(go test:*); repeatable"`
	Ask   []string `json:"ask,omitempty" value:"RULE" doc:"ask about this; repeatable"`
	Deny  []string `json:"deny,omitempty" value:"RULE" doc:"refuse this, as in Read(.env); repeatable"`
}

// rules returns the rules of the settings and of the run. One that can't be
// read, or that an administrator forbids, is an error.
func (w site) rules(o RuleOptions) ([]rules.Rule, error) {
	written := slices.Clone(w.settings.Rules)
	for i, texts := range [][]string{o.Deny, o.Ask, o.Allow} {
		for _, rule := range texts {
			written = append(written, config.Rule{Decision: []string{"deny", "ask", "allow"}[i], Text: rule, Scope: "run"})
		}
	}
	return roster.ParseRules(written, w.settings.Restrictions, "--")
}

// mode returns the run's mode, unless an administrator forbids it.
func (w site) mode(o RuleOptions) (string, error) {
	mode, err := config.ParseMode(cmp.Or(o.Mode, w.settings.Permissions.Mode))
	if err != nil {
		return "", err
	}
	return mode, w.settings.Restrictions.CheckMode(mode)
}

// gate returns the gate for work in a folder of the workspace, without the parts
// that only a run has, and what the machine's sandbox lacks.
func (n *Node) gate(ctx context.Context, w site, o RuleOptions, root string) (*gate.Gate, sandbox.Support, error) {
	support := sandbox.Support{Level: sandbox.None}
	mode, err := w.mode(o)
	if err != nil {
		return nil, support, err
	}
	all, err := w.rules(o)
	if err != nil {
		return nil, support, err
	}
	if mode != string(rules.FullMode) {
		support = n.probes.Probe(ctx, sandbox.Level(w.settings.Sandbox.Level))
	}
	private := []string{fspath.Real(n.Home.Config), fspath.Real(n.Home.Data)}
	g := &gate.Gate{Policy: rules.Policy{
		Mode: rules.Mode(mode), Workspace: root, Home: fspath.Real(n.Getenv("HOME")), Private: private,
		Rules: all, Confined: support.Level != sandbox.None, Origin: w.root,
	}}
	g.Spec.Level, g.Getenv = support.Level, n.Getenv
	g.Bounds = sandbox.Bounds{
		Hide:         []string{fspath.EscapeGlob(private[0]), fspath.EscapeGlob(private[1])},
		Cache:        filepath.Join(private[1], "caches", fmt.Sprintf("%.8x", sha256.Sum256([]byte(w.root)))),
		MaxProcesses: w.settings.Sandbox.MaxProcesses, MaxMemory: int64(w.settings.Sandbox.MaxMemoryMB) << 20,
	}
	for _, p := range w.settings.Packs {
		g.Policy.Library = append(g.Policy.Library, p.Dir(n.Home))
	}
	for _, x := range w.settings.Executors {
		if key := executor.Expand(x.IdentityFile, g.Policy.Home); filepath.IsAbs(key) {
			g.Bounds.Hide = append(g.Bounds.Hide, fspath.EscapeGlob(key))
		}
	}
	slices.Sort(g.Bounds.Hide)
	for _, login := range cell.Logins(w.settings.Profiles, n.Getenv) {
		g.Bounds.Hide = append(g.Bounds.Hide, fspath.EscapeGlob(login))
	}
	return g, support, n.seal(ctx, g)
}
