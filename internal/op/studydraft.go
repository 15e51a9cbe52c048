package op

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"reeve/internal/agent/gate"
	"reeve/internal/agent/session"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/study"
	"reeve/internal/work/worker"
	"reeve/internal/work/workspace"
)

// A draftStudy is a study that has yet to be recorded. Every mistake is found before it is.
type draftStudy struct {
	*Node
	StudyOptions
	id   string
	site site
	// source is the repository that holds Dir, if any, and subfolder leads from its root to Dir.
	source    git.Source
	subfolder string
	caps      session.Caps
}

func (n *Node) propose(ctx context.Context, kind study.Kind, in StudyOptions) (p *draftStudy, err error) {
	p = &draftStudy{Node: n, StudyOptions: in, id: kind.NewID()}
	if in.Workspace != "" {
		var w workspace.Workspace
		w, err = workspace.Find(n.Store.Read(ctx), in.Workspace)
		p.Dir = w.Path
	} else if in.Dir == "" {
		err = hint.With(hint.Invalid(errNoWorkspace), "Give its id as workspace, or a folder as dir.")
	}
	if err != nil {
		return nil, err
	}
	if p.Dir, err = folder("", p.Dir); err != nil {
		return nil, err
	}
	if p.site, err = n.site(ctx, p.Dir); err != nil {
		return nil, err
	}
	if p.caps, err = in.over(config.Caps{MaxCost: p.site.settings.Board.MaxCost, Timeout: p.site.settings.Board.Timeout}); err != nil {
		return nil, err
	}
	p.subfolder = strings.TrimPrefix(strings.TrimPrefix(fspath.Real(p.Dir), p.site.root), string(filepath.Separator))
	p.source, err = git.OpenSource(ctx, p.site.root)
	return p, hint.Invalid(err)
}

// commit returns the one that a person named, or else HEAD.
func (p *draftStudy) commit(ctx context.Context, rev string) (id string, err error) {
	if !p.source.IsRepository() {
		return "", hint.With(hint.Invalidf("%s is not in a git repository", p.Dir), "Run this in one, or name one with -C.")
	}
	if !strings.HasPrefix(rev, "-") {
		id, _ = p.source.Resolve(ctx, cmp.Or(rev, "HEAD")) // Whatever git makes of it, it is no commit.
	}
	if id == "" {
		return "", hint.Invalidf("%s has no commit %.80q", p.site.root, cmp.Or(rev, "HEAD"))
	}
	return id, ctx.Err()
}

// checks returns those that were given, or else the workspace's.
func (p *draftStudy) checks(given []string) ([]string, error) {
	if len(given) > 0 {
		return given, nil
	}
	return p.site.settings.Verify, p.site.trustedChecks()
}

// terms lays the study's options for every run over an agent's own, and checks them.
func (p *draftStudy) terms(o Options) (Options, error) {
	o.BaseURL, o.Thinking, o.Setup, o.VerifyTimeout, o.RuleOptions = p.BaseURL, p.Thinking, p.Setup, p.VerifyTimeout, p.RuleOptions
	o.Worktree, o.OnAsk = true, string(gate.DenyOnAsk)
	if err := o.check(); err != nil {
		return o, err
	}
	o.anchor(p.Dir)
	o.CapOptions = CapOptions{p.RunMaxTurns, p.RunMaxCost, p.RunTimeout}
	if err := o.check(); err != nil {
		return o, hint.Invalidf("%s", strings.Replace(err.Error(), "--", "--run-", 1))
	}
	return o, nil
}

// audition finds all that would keep an agent from running under these options, and
// returns a launch that has them settled: its model, and caps that are finite.
func (p *draftStudy) audition(ctx context.Context, o Options, commands ...string) (*launch, error) {
	o, err := p.terms(o)
	if err != nil {
		return nil, err
	}
	l := &launch{Node: p.Node, in: RunInput{Options: o}, session: session.Session{ID: store.NewID(), Dir: p.Dir}}
	if err := l.look(ctx); err != nil {
		return nil, err
	}
	if err := l.choose(ctx, false); err != nil {
		return nil, err
	}
	if err := cmp.Or(l.checkWidening(ctx), l.checkRules(), l.keys.refuseIn(l.Options, append(append(commands, o.Setup, l.pin.Command), o.Verify...)...)); err != nil {
		return nil, err
	}
	h, err := l.hire(ctx)
	if err != nil {
		return nil, err
	}
	// The default caps on time and calls stand beside a cost cap only for one who never set that.
	all, _ := p.over(config.Caps{})
	each, _ := o.resolve(config.Caps{})
	asked := session.Caps{MaxCalls: all.MaxCalls + each.MaxCalls, MaxCost: all.MaxCost + each.MaxCost, TimeoutMS: all.TimeoutMS + each.TimeoutMS}
	caps, err := l.resolve(l.ws.settings.Caps)
	caps = finite(caps)
	l.CapOptions = CapOptions{&caps.MaxCalls, &caps.MaxCost, (time.Duration(caps.TimeoutMS) * time.Millisecond).String()}
	l.Model, l.Verify, l.Protect = h.model, nil, nil
	return l, cmp.Or(err, meterable(h.unpriced, asked))
}

// found records the study, and returns its id: that of an earlier one, if the request is a repeat.
func (p *draftStudy) found(ctx context.Context, title string, served bool, plan store.Payload) (id string, err error) {
	id, err = p.create(ctx, p.Once, "", func(tx *store.Tx) (string, error) {
		w, err := workspace.Ensure(tx, p.site.root, "")
		if err != nil {
			return "", err
		}
		created := study.Created{Workspace: w.ID, Dir: p.Dir, Title: session.Title(tx.Mask(title))}
		if err := tx.Append(p.id, created, plan, study.Requested{Caps: p.caps, Served: served}); err != nil || !served {
			return p.id, err
		}
		return p.id, worker.Stir(tx)
	})
	if id != p.id {
		err = errors.Join(err, os.RemoveAll(study.Folder(p.Home.Data, p.id)))
	}
	return id, err
}
