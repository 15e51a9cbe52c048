package op

import (
	"cmp"
	"context"
	"os/exec"
	"slices"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/guard/trust"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/automation"
	"reeve/internal/work/pack"
	"reeve/internal/work/service"
	"reeve/internal/work/workflow"
)

const notTrusted = "its repository's settings are not trusted as they are\nRead them with `reeve trust --show`, and run `reeve trust`."

// outdatedAutomations returns what the files say and the rows don't. Only a repository that
// has been trusted is looked into.
func (n *Node) outdatedAutomations(ctx context.Context) ([]automation.Automation, error) {
	r := n.Store.Read(ctx)
	rows, errRows := automation.List(r)
	roots, errRoots := trust.Roots(r)
	settings, err := n.userSettings()
	if err = cmp.Or(errRows, errRoots, err); err != nil {
		return nil, err
	}
	for _, a := range rows {
		if a.Root != "" && !slices.Contains(roots, a.Root) {
			roots = append(roots, a.Root)
		}
	}
	shelves := []automation.Shelf{{Files: settings.Automations, Home: n.Getenv("HOME")}}
	for _, root := range roots {
		w, err := n.site(ctx, root)
		shelf := automation.Shelf{Root: root, Problem: problemOf(err)}
		if offer := w.settings.Offer; offer.Trusted {
			shelf.Files = offer.Automations
		} else if len(offer.Automations) > 0 {
			shelf.Problem = notTrusted
		}
		shelves = append(shelves, shelf)
	}
	if !slices.ContainsFunc(shelves, func(s automation.Shelf) bool { return len(s.Files) > 0 }) {
		return automation.Outdated(rows, shelves, nil), nil
	}
	keys, err := n.secrets(ctx, settings)
	if err != nil {
		return nil, err
	}
	return automation.Outdated(rows, shelves, keys.masker.Mask), nil
}

// syncAutomations brings the rows in line with the files.
func (n *Node) syncAutomations(ctx context.Context) error {
	changes, err := n.outdatedAutomations(ctx)
	if err != nil || len(changes) == 0 {
		return err
	}
	return n.Store.Write(ctx, func(tx *store.Tx) (err error) {
		for i := 0; i < len(changes) && err == nil; i++ {
			_, err = automation.Store(tx, changes[i])
		}
		return err
	})
}

// needsOf lists what an automation relies on, and says of each what to do if it is not there.
func (n *Node) needsOf(ctx context.Context, a automation.Automation) (needs []pack.Need) {
	needs = []pack.Need{}
	add := func(kind, name string, err error) {
		if !slices.ContainsFunc(needs, func(had pack.Need) bool { return had.Kind == kind && had.Name == name }) {
			needs = append(needs, pack.Need{Kind: kind, Name: name, Missing: problemOf(err)})
		}
	}
	w, errSite := n.site(ctx, a.Dir)
	keys, err := n.secrets(ctx, w.settings)
	if err = cmp.Or(errSite, err); a.Problem != "" || a.Dir == "" {
		return needs
	} else if err != nil {
		add("workspace", a.Dir, err)
		return needs
	}
	work, triage, services := cmp.Or(a.Do.Work(), &automation.Work{}), cmp.Or(a.Do.Triage, &automation.Triage{}), n.directory(keys)
	if name := a.On.Webhook; name != "" {
		_, err := keys.signing(name)
		add("secret", name, err)
	}
	if a.On.Forge != "" || work.Merge || *cmp.Or(work.PullRequest, new(false)) || a.Do.Triage != nil && triage.Tracker == "" {
		home, err := services.HomeOf(ctx, w.root, service.Place{})
		if err == nil {
			_, err = services.Token(ctx, home.Service)
		}
		add("forge", cmp.Or(home.Service, "of this repository"), err)
	}
	for _, name := range slices.DeleteFunc([]string{a.On.Tracker, triage.Tracker}, func(name string) bool { return name == "" }) {
		_, err := services.Token(ctx, name)
		add("tracker", name, err)
	}
	for _, name := range pack.Programs(strings.Join(append([]string{a.Do.Script}, work.Verify...), "\n")) {
		_, err := exec.LookPath(name)
		add("tool", name, unless(err == nil, "it is not on the PATH", ""))
	}
	var flow workflow.Workflow
	if work.Workflow != "" {
		flow, err = n.workflow(ctx, w, work.Workflow)
		add("workflow", work.Workflow, err)
	}
	leaves := work.Land || work.Merge || *cmp.Or(work.PullRequest, new(a.On.Forge != ""))
	if a.Do.Task != nil && leaves && (work.Workflow == "" || !flow.OnlyReads()) && len(work.Verify)+len(work.Criteria)+len(w.settings.Verify) == 0 {
		add("checks", "of its task", unless(false, "with none, its work waits for you", "Give it verify, or set that in the workspace's settings."))
	}
	if work.Agent != "" && work.Agent != config.BuiltinAgent {
		_, err := n.resolveAgent(ctx, w, work.Agent)
		add("agent", work.Agent, err)
	}
	for _, name := range a.Notify {
		l, err := n.OpenLine(ctx, name)
		add("channel", name, cmp.Or(err, l.Unfit))
	}
	if m := a.Do.Message; m != nil {
		_, err := session.Find(n.Store.Read(ctx), m.Session)
		add("session", m.Session, err)
	}
	return needs
}

func unless(so bool, problem, advice string) error {
	if so {
		return nil
	}
	return hint.With(hint.Invalidf("%s", problem), "%s", advice)
}

// automationTerms lists what trusting some automations lets happen.
func automationTerms(files []config.DefinitionFile) (terms []Term) {
	for _, a := range (automation.Shelf{Files: files}).Read(nil) {
		if a.Problem != "" {
			terms = append(terms, Term{Name: "automation", Value: a.Name + " · broken"})
			continue
		}
		terms = append(terms, Term{Name: "automation", Value: a.Name + ", with the words in " + a.File})
		work, caps := cmp.Or(a.Do.Work(), &automation.Work{}), a.Caps()
		for _, t := range [][2]string{
			{"fires", a.On.String()}, {"does", a.Do.String()}, {"agent", work.Agent}, {"model", work.Model}, {"check", strings.Join(work.Verify, "; ")},
			{"lands", map[bool]string{true: "by itself"}[work.Land]}, {"merges", map[bool]string{true: "once green and approved"}[work.Merge]},
			{"pushes", map[bool]string{true: "pull requests"}[*cmp.Or(work.PullRequest, new(a.On.Forge != "" && a.Do.Work() != nil))]}, {"up to", caps},
		} {
			if t[1] != "" {
				terms = append(terms, Term{t[0], t[1], true})
			}
		}
	}
	return terms
}
