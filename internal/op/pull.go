package op

import (
	"cmp"
	"context"
	"strings"
	"time"

	"reeve/internal/guard/access"
	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
	"reeve/internal/work/service"
	"reeve/internal/work/tie"
	"reeve/internal/work/workflow"
)

// PullOptions say whether a task's work goes to the forge.
type PullOptions struct {
	PullRequest *bool `json:"pull_request,omitempty" doc:"start from the forge's branch, and open a pull request once verified (the default for an issue's URL)"`
	Merge       bool  `json:"merge,omitempty" doc:"have that pull request merged once it is green and approved"`
}

// A tying is what a new task is to have to do with other services.
type tying struct {
	tie.Tie
	// outside is set if its words are from there.
	outside bool
}

// bind stores a drafted task with its tie, unless its workspace has one with its external id.
func (y tying) bind(tx *store.Tx, t board.Task) (_ board.Task, isNew bool, err error) {
	t.Outside = t.Outside || y.outside
	if t, isNew, err = addDrafted(tx, t); err != nil || !isNew || y.Source == nil && y.Upstream == nil {
		return t, isNew, err
	}
	y.Task = t.ID
	return t, true, y.Save(tx)
}

// tieDraft completes a draft that is about an item, or whose title is one's address, or that is to become a pull request.
func (n *Node) tieDraft(ctx context.Context, in *TaskDraft, o PullOptions, item *service.Link) (y tying, err error) {
	wanted := o.Merge || *cmp.Or(o.PullRequest, new(false))
	if address := strings.TrimSpace(in.Title); item == nil && !wanted && !strings.HasPrefix(address, "http") {
		return y, nil
	}
	d, _, err := n.reach(ctx)
	if err != nil {
		return y, err
	}
	if link, ok := d.Locate(strings.TrimSpace(in.Title)); ok && item == nil && len(strings.Fields(in.Title)) == 1 {
		item, in.Title = &link, ""
	} else if item == nil && !wanted {
		return y, nil
	}
	switch {
	case len(in.Repo) > 0 || in.Parent != "" || in.From != "":
		return y, hint.Invalidf("a task that has to do with a forge or a tracker works in its workspace, and takes no --repo, --parent or --from")
	case o.Merge && o.PullRequest != nil && !*o.PullRequest, wanted && in.Land:
		return y, hint.Invalidf("--merge needs a pull request, and --land rules one out")
	}
	if err := access.From(ctx).Need(access.Approve); err != nil {
		return y, hint.With(err, "It is for a person to choose what is read and posted with their token.")
	}
	t := &tier{Node: n, services: d, in: in, PullOptions: o, wanted: wanted}
	if t.root, err = n.rootOf(ctx, Within{in.Workspace, in.Dir}); err != nil || t.root == "" {
		return y, cmp.Or(err, hint.Invalid(errNoWorkspace))
	}
	if item != nil {
		err = t.read(ctx, *item)
	}
	if err == nil && (t.wanted || t.subject.Ref.Pull || t.atHome && !in.Land) {
		err = t.track(ctx)
	}
	return t.tying, err
}

// A tier works a tying out.
type tier struct {
	*Node
	tying
	PullOptions
	services service.Directory
	in       *TaskDraft
	root     string
	subject  service.Subject
	// wanted is set if there is to be a pull request, and atHome if the subject is in the workspace's own repository.
	wanted, atHome bool
}

func (t *tier) read(ctx context.Context, item service.Link) error {
	c, err := t.services.Open(ctx, item.Place)
	if err != nil {
		return err
	}
	if t.subject, err = c.Read(ctx, item.Ref); err != nil {
		return err
	}
	in, s := t.in, t.subject
	if in.Workflow == "" && !s.Ref.Pull {
		in.Workflow = "fix-issue"
	}
	w, errSite := t.site(ctx, t.root)
	flow, err := t.workflow(ctx, w, cmp.Or(in.Workflow, w.settings.Board.Workflow, workflow.Default))
	if err = cmp.Or(errSite, err); err != nil {
		return err
	}
	if s.Ref.Pull && in.Description == "" && !flow.OnlyReads() {
		in.Description = "Your files are the branch of this pull request. Do what its review asks for, and make its checks pass."
	}
	t.Source, t.outside = &s.Link, true
	in.Title, in.Description = cmp.Or(in.Title, s.Title, s.String()), strings.TrimSpace(in.Description+"\n\n"+s.Brief)
	home, away := t.services.HomeOf(ctx, t.root, item.Place)
	if t.atHome = away == nil; t.atHome {
		// An address may spell the repository in another letter case.
		t.Source.Place, t.subject.Place = home.Place, home.Place
	}
	if flow.OnlyReads() {
		t.wanted = false
		return nil
	}
	t.wanted = t.wanted || t.PullRequest == nil && t.atHome && !in.Land
	if in.ExternalID == "" && !s.Ref.Pull && item.URL != "" && !strings.Contains(item.URL, "#") {
		in.ExternalID = s.URL
	}
	return nil
}

// track has the task start from the forge's branch, or from its pull request's.
func (t *tier) track(ctx context.Context) error {
	var want service.Place
	pull, in := t.subject.Pull, t.in
	if pull.Key != "" {
		want, in.Base = t.subject.Place, pull.Base
	}
	upstream, c, err := fetchUpstream(ctx, t.services, t.root, want, in.Base)
	if err != nil {
		return err
	}
	if t.Upstream, in.Base, in.upstream = &upstream, upstream.Base, upstream.Tracking(); t.wanted {
		t.Pull = &tie.Pull{State: tie.Planned, Merge: t.Merge}
	}
	switch {
	case pull.Key == "":
		return nil
	case t.wanted && (pull.Fork || pull.Closed):
		return hint.With(hint.Invalidf("%s is %s, so Reeve can't push to it", t.subject, map[bool]string{true: "closed", false: "from a fork"}[pull.Closed]),
			"It can be read with --workflow review-pr, or worked on here with --pull-request=false.")
	case t.wanted:
		watcher, err := tie.Watcher(t.Store.Read(ctx), t.subject.Link)
		if err != nil || watcher != "" {
			return cmp.Or(err, hint.With(hint.Conflict.Refusef("%s is in the care of %s", t.subject, watcher), "Tell that task: reeve task message %s TEXT", watcher))
		}
		t.Pull = &tie.Pull{State: tie.Open, Key: pull.Key, URL: pull.URL, Head: pull.Head, Commit: pull.Commit, Pushed: time.Now().UTC(), Adopted: true, Merge: t.Merge, Heard: t.subject.Heard}
	}
	in.From, in.fork = upstream.TrackingPull(pull.Key), pull.Fork
	return c.Fetch(ctx, t.root, pull.FetchRef, in.From)
}

// fetchUpstream finds a repository's forge, and fetches a branch of it: with none named, its default.
func fetchUpstream(ctx context.Context, d service.Directory, root string, want service.Place, base string) (u tie.Upstream, c *service.Connection, err error) {
	if u.Home, err = d.HomeOf(ctx, root, want); err != nil {
		return u, nil, err
	}
	if c, err = d.Open(ctx, u.Place); err != nil {
		return u, nil, err
	}
	repository, err := c.Forge.Repository(ctx)
	if u.Base = cmp.Or(base, repository.DefaultBranch); err != nil {
		return u, nil, err
	}
	return u, c, c.Fetch(ctx, root, "refs/heads/"+u.Base, u.Tracking())
}

// Fetch lets a task start while its forge is out of reach, from what was fetched when it was added.
// That won't do for one that is to start from the work of others, which may have been merged since.
func (h hands) Fetch(ctx context.Context, t board.Task) error {
	if err := h.fetch(ctx, t); len(t.After) > 0 {
		return err
	}
	return ctx.Err()
}

func (h hands) fetch(ctx context.Context, t board.Task) error {
	d, _, errServices := h.node.reach(ctx)
	y, err := tie.Of(h.node.Store.Read(ctx), t.ID)
	// A subtask starts from what its parent has fetched.
	if err = cmp.Or(errServices, err); err != nil || y.Upstream == nil {
		return err
	}
	_, c, err := fetchUpstream(ctx, d, y.Upstream.Root, y.Upstream.Place, y.Upstream.Base)
	if err != nil || y.Source == nil || t.Repositories[0].From == "" {
		return err
	}
	pull, err := c.Forge.Pull(ctx, y.Source.Key)
	if err != nil {
		return err
	}
	return c.Fetch(ctx, y.Upstream.Root, pull.FetchRef, t.Repositories[0].From)
}

// OfferTaskInput names a task whose work is to go to the forge.
type OfferTaskInput struct {
	SeenTask
	Merge *bool `json:"merge,omitempty" doc:"have it merged once it is green and approved"`
}

// OfferTask has a task open a pull request once it is proved. For one that has, it allows more rounds.
func OfferTask() Op[OfferTaskInput, TaskDetail] {
	return define((*Node).offerTask, Spec{
		Name: "task pr", Summary: "Open a pull request for a task once it is proved, or give that more rounds", Route: "POST /v1/tasks/{id}/pull-request", Scope: access.Approve,
	})
}

func (n *Node) offerTask(ctx context.Context, in OfferTaskInput) (TaskDetail, error) {
	t, errTask := board.Find(n.Store.Read(ctx), in.ID)
	y, err := tie.Of(n.Store.Read(ctx), t.ID)
	upstream := y.Upstream
	if err = cmp.Or(errTask, err, n.notFromWithinTask(ctx, t)); err == nil && upstream == nil {
		upstream, err = n.upstreamFor(ctx, t)
	}
	if err != nil {
		return TaskDetail{}, err
	}
	var tainted bool
	if y.Upstream == nil && t.Fixed && len(t.Repositories) == 1 && t.Shares == "" {
		files := checkout.Open(n.Home.Data, t.ID, t.Checkout)
		if err := n.gatherTask(ctx, t); err != nil {
			return TaskDetail{}, err
		}
		work, errWork := files.Work(ctx)
		if tainted, err = files.MustSquash(ctx, work); cmp.Or(errWork, err) != nil {
			return TaskDetail{}, cmp.Or(errWork, err)
		}
	}
	return n.changeTask(ctx, t.ID, func(tx *store.Tx, now *board.Task) error {
		y, err := tie.Of(tx.Reader, t.ID)
		if err := cmp.Or(err, in.check(tx.Reader, now), now.Track(upstream.Tracking())); err != nil {
			return err
		}
		if now.Checkout.Base != t.Checkout.Base {
			return hint.With(hint.Conflict.Refusef("%s has just changed its base", t.ID), "Try again.")
		}
		y.Task, y.Upstream, y.Pull = t.ID, upstream, cmp.Or(y.Pull, &tie.Pull{State: tie.Planned})
		if y.Pull.Granted, y.Pull.Merge = y.Pull.Rounds+y.Pull.Joins, *cmp.Or(in.Merge, &y.Pull.Merge); now.State == board.Done {
			y.Pull.Unchecked = now.Proof.Tree
		}
		// Its next delivery leaves out the commits that may hold a secret.
		if tainted && now.Proof != nil {
			now.Reprove()
		}
		return y.Save(tx)
	})
}

// upstreamFor refuses a task whose branch would publish more than its own work.
func (n *Node) upstreamFor(ctx context.Context, t board.Task) (*tie.Upstream, error) {
	d, _, err := n.reach(ctx)
	if err != nil {
		return nil, err
	}
	o := t.Repositories[0]
	upstream, _, err := fetchUpstream(ctx, d, o.Path, service.Place{}, o.Base)
	if err != nil || !t.Fixed {
		return &upstream, err
	}
	source, err := git.OpenSource(ctx, o.Path)
	if err != nil {
		return nil, err
	}
	tip, err := source.Fetched(ctx, upstream.Tracking())
	if err != nil {
		return nil, err
	}
	if published, err := source.Builds(ctx, tip, t.Checkout.Base); !published {
		return nil, cmp.Or(err, hint.With(hint.Conflict.Refusef("%s builds on commits that %s lacks, and its pull request would publish them", t.ID, upstream.Tracking()), "Push %s first.", o.Base))
	}
	return &upstream, nil
}

func (n *Node) tieDuty(scope board.Scope) duty {
	due := func(r store.Reader, now time.Time) ([]string, error) { return tie.Due(r, scope, now) }
	return duty{"tie", due, func(ctx context.Context, id string) error {
		t, err := board.Find(n.Store.Read(ctx), id)
		if err != nil {
			return err
		}
		w, _ := n.site(ctx, t.Dir) // Its runs say what is wrong with the settings.
		w.settings.Forges, w.settings.Trackers = n.usableSettings().Forges, n.usableSettings().Trackers
		keys, err := n.secrets(ctx, w.settings)
		if err = cmp.Or(err, n.gatherTask(ctx, t)); err != nil {
			return err
		}
		return tie.Tender{Store: n.Store.Masking(keys.masker), Services: n.directory(keys), Proof: n.proofText}.Tend(ctx, id)
	}}
}

func (n *Node) proofText(ctx context.Context, id string) (string, error) {
	var b strings.Builder
	p, err := n.proofOf(ctx, id)
	if err == nil {
		err = p.writeMarkdown(&b)
	}
	return b.String(), err
}
