package op

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/automation"
	"reeve/internal/work/board"
	"reeve/internal/work/failure"
	"reeve/internal/work/service"
	"reeve/internal/work/worker"
)

// scriptTime is how long a script may run, unless its automation says otherwise.
const scriptTime = "10m"

// A deed makes a firing's work, in the transaction that starts the firing.
type deed func(*store.Tx) (automation.Made, error)

// startFirings starts those of an automation that may start now.
func (n *Node) startFirings(ctx context.Context, masked *store.Store, id string) error {
	for ctx.Err() == nil {
		r := n.Store.Read(ctx)
		a, errAutomation := automation.Get(r, id)
		f, err := a.Ready(r, time.Now())
		if err = cmp.Or(errAutomation, err); err != nil || f.ID == "" {
			return err
		}
		ctx := access.With(ctx, access.Owner("the automation "+a.Name))
		do, err := n.prepareFiring(ctx, a, f)
		prepared := a.Revision
		if err == nil {
			err = changeAutomation(ctx, masked, id, func(tx *store.Tx, a *automation.Automation) error {
				// After an edit, the next round prepares it anew.
				if a.Revision != prepared {
					return nil
				}
				cancel := func(old automation.Made) error { return cancelMade(ctx, tx, old) }
				return cmp.Or(a.Start(tx, f.ID, cancel, func() (automation.Made, error) { return do(tx) }), worker.Stir(tx))
			})
		}
		if why := err; why != nil && ctx.Err() == nil {
			if err := changeAutomation(ctx, masked, id, func(tx *store.Tx, a *automation.Automation) error { return a.Stumble(tx, f.ID, why) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (n *Node) prepareFiring(ctx context.Context, a automation.Automation, f automation.Firing) (deed, error) {
	switch {
	case a.Do.Script != "":
		return n.prepareScript(ctx, a, f)
	case a.Do.Message != nil:
		return n.prepareMessage(ctx, a, f)
	case a.Do.Triage != nil:
		return n.prepareTriage(ctx, a, f)
	}
	return n.prepareTask(ctx, a, f, draftFor(a, f.Occasion))
}

// cancelMade stops the work of a firing. In a person's session it only takes its message back.
func cancelMade(ctx context.Context, tx *store.Tx, old automation.Made) error {
	by := access.From(ctx).Name
	switch {
	case old.Task != "":
		_, err := board.Change(tx, old.Task, func(t *board.Task) error {
			// One that has begun to land is past cancelling.
			if err := t.Cancel(tx, by); !errors.Is(err, hint.Conflict) {
				return err
			}
			return nil
		})
		return err
	case old.Message != "":
		_, err := session.FindQueued(tx.Reader, old.Session, old.Message)
		if errors.Is(err, hint.NotFound) {
			return nil
		}
		return cmp.Or(err, session.Withdraw(tx, old.Session, old.Message))
	}
	s, errSession := session.Find(tx.Reader, old.Session)
	stands, errStanding := standingOf(tx.Reader, old.Session)
	_, err := session.Deliver(tx, old.Session, "")
	return cmp.Or(errSession, errStanding, err, halt(tx, s, stands, by))
}

// draftFor words the task of an occasion. What an item itself says is added once that has been read.
func draftFor(a automation.Automation, o automation.Occasion) TaskDraft {
	w, fields := a.Do.Work(), o.Fields()
	in := TaskDraft{Title: text.Shorten(text.Line(fields.Fill(w.Title)), 120), Description: o.Words(w.Description), TaskTerms: TaskTerms{
		Dir: a.Dir, Base: cmp.Or(w.Base, o.Branch), Workflow: w.Workflow, Priority: w.Priority, Labels: w.Labels, NoStart: w.NoStart, Land: w.Land,
	}}
	switch {
	case o.Item != nil && a.On.Forge != automation.OnComment:
		in.Description = o.Plainly(w.Description)
	case in.Title == "" && o.Item == nil:
		in.Title = text.Shorten(text.Line(cmp.Or(fields.Get("title"), a.Description, a.Name)), 120)
	}
	// A title that has words from outside is quoted as a whole, so its author's own are given again.
	if !o.Own && w.Title != "" {
		in.Description = strings.TrimSpace(o.Plainly(w.Title) + "\n\n" + in.Description)
	}
	in.Agent, in.Model, in.Mode, in.Deny, in.Verify, in.Criteria, in.Attempts = w.Agent, w.Model, w.Mode, w.Deny, w.Verify, w.Criteria, w.Attempts
	in.AllowEmpty = w.AllowEmpty
	return in
}

// bound gives a run the automation's caps. Only the person's own may be looser than the settings.
func (n *Node) bound(ctx context.Context, a automation.Automation, o *Options) error {
	w, err := n.site(ctx, a.Dir)
	if err != nil {
		return err
	}
	own, caps := a.Maker == nil && (a.Source == automation.Saved || a.Source == config.User), w.settings.Caps
	mode := o.Mode
	if !own && mode == "" && o.Agent != "" {
		agent, _ := n.resolveAgent(ctx, w, o.Agent) // One that is not there is refused later.
		mode = strings.ToLower(agent.Permissions.Mode)
	}
	if !own && config.LooserMode(mode, w.settings.Permissions.Mode) {
		return hint.Invalidf("%s can't loosen the mode from %s to %s", cmp.Or(a.File, a.Name), w.settings.Permissions.Mode, mode)
	}
	if a.MaxCost > 0 && (own || caps.MaxCost == 0 || a.MaxCost < caps.MaxCost) {
		o.MaxCost = new(a.MaxCost)
	}
	if a.MaxTurns > 0 && (own || caps.MaxTurns == 0 || a.MaxTurns < caps.MaxTurns) {
		o.MaxTurns = new(a.MaxTurns)
	}
	if timeout, _ := config.ParseDuration(a.Timeout); timeout > 0 && (own || caps.Timeout == 0 || timeout < caps.Timeout) {
		o.Timeout = a.Timeout
	}
	return nil
}

func (n *Node) prepareTask(ctx context.Context, a automation.Automation, f automation.Firing, in TaskDraft) (deed, error) {
	w := a.Do.Work()
	pull, item := PullOptions{w.PullRequest, w.Merge}, f.Item
	if f.Branch != "" && pull.PullRequest == nil && !w.Land {
		pull.PullRequest = new(true)
	}
	if a.Do.Triage != nil {
		item = nil
	}
	// Only a person's pasting makes an address the subject.
	if item == nil && strings.HasPrefix(strings.ToLower(strings.TrimSpace(in.Title)), "http") {
		in.Title = a.Name + ": " + in.Title
	}
	y, errTie := n.tieDraft(ctx, &in, pull, item)
	if err := cmp.Or(errTie, n.bound(ctx, a, &in.Options)); err != nil {
		return nil, err
	}
	// A longer one would be put into the description, unquoted.
	if !f.Own {
		in.Title = text.Head(text.Line(in.Title), MaxName)
	}
	t, err := n.draftFired(ctx, a, f, in)
	t.ByAgent, y.outside = a.Maker != nil, !f.Own
	return func(tx *store.Tx) (automation.Made, error) {
		t, isNew, err := y.bind(tx, t)
		if err == nil && !isNew {
			err = automation.Superfluous("it is the task " + t.ID + " already")
		}
		return automation.Made{Task: t.ID}, err
	}, err
}

func (n *Node) draftFired(ctx context.Context, a automation.Automation, f automation.Firing, in TaskDraft) (board.Task, error) {
	plan := a.Do.Plan
	if plan == nil {
		return (&drafter{Node: n}).draft(ctx, in, board.Task{})
	}
	goal := GoalInput{Text: in.Title, description: in.Description, Yes: plan.Approved, TaskTerms: in.TaskTerms}
	for _, name := range slices.Sorted(maps.Keys(plan.Params)) {
		value, err := f.Fields().Param(plan.Params[name])
		if goal.Params = append(goal.Params, name+"="+value); err != nil {
			return board.Task{}, err
		}
	}
	t, err := n.draftGoal(ctx, goal)
	if t.ExternalID = in.ExternalID; err == nil && t.Flow.Plan == nil {
		err = hint.With(hint.Invalidf("the workflow %s has no saved plan", t.Flow.Name), "Make one with: reeve goal save ID NAME")
	}
	return t, err
}

func (n *Node) prepareTriage(ctx context.Context, a automation.Automation, f automation.Firing) (deed, error) {
	services, _, errServices := n.reach(ctx)
	seen, err := failure.Find(n.Store.Read(ctx), f.Failure)
	home := service.Home{Place: service.Place{Service: a.Do.Triage.Tracker, Project: a.Do.Triage.Project}}
	if err = cmp.Or(errServices, err); err == nil && home.Service == "" {
		home, err = services.HomeOf(ctx, workspaceRoot(a.Dir), service.Place{})
	}
	if err != nil {
		return nil, err
	}
	c, err := services.Open(ctx, home.Place)
	if err != nil {
		return nil, err
	}
	in := draftFor(a, f.Occasion)
	brief, record, err := automation.TriageBrief(ctx, c, seen)
	if err != nil {
		return nil, err
	}
	in.Title, in.Description, in.OutputSchema = "Triage: "+seen.Title, brief, automation.DraftSchema
	do, err := n.prepareTask(ctx, a, f, in)
	return func(tx *store.Tx) (automation.Made, error) {
		made, err := do(tx)
		return made, cmp.Or(err, record(tx, made.Task))
	}, err
}

// prepareScript gives a script a session of its own, and so the rules, the sandbox and the caps of any agent.
func (n *Node) prepareScript(ctx context.Context, a automation.Automation, f automation.Firing) (deed, error) {
	l := &launch{Node: n, session: session.Session{ID: store.NewID(), Dir: a.Dir, Title: a.Name + ": " + f.Summary}}
	o := Options{Agent: "script:" + a.Do.Script, CapOptions: CapOptions{Timeout: scriptTime}}
	err := n.bound(ctx, a, &o)
	if o.MaxCost = nil; err == nil {
		err = l.configure(ctx, o)
	}
	return func(tx *store.Tx) (automation.Made, error) {
		if err := cmp.Or(l.recordSession(tx), l.recordOptions(tx, session.Changed{})); err != nil {
			return automation.Made{}, err
		}
		_, err := session.Post(tx, l.session.ID, session.UserMessage{Source: session.FromAgent, By: access.From(ctx).Name, Text: string(f.Data)})
		return automation.Made{Session: l.session.ID}, cmp.Or(err, worker.Wake(tx, l.session.ID))
	}, err
}

func (n *Node) prepareMessage(ctx context.Context, a automation.Automation, f automation.Firing) (deed, error) {
	m := session.UserMessage{Source: session.FromPerson, By: access.From(ctx).Name, Text: f.Words(a.Do.Message.Text)}
	if a.Maker != nil {
		m.Text = session.Relayed("A reminder that an agent has set", m.Text)
	}
	if !f.Own || a.Maker != nil {
		m.Source = session.FromAgent
	}
	limit := n.usableSettings().Server.MaxQueued
	return func(tx *store.Tx) (made automation.Made, err error) {
		s, err := session.Find(tx.Reader, a.Do.Message.Session)
		if err := cmp.Or(err, untrashed(s), parentless(s), roomFor(tx.Reader, s.ID, limit)); err != nil {
			return made, err
		}
		// A repository or a pack has no say in the person's other work.
		if a.Source != automation.Saved && a.Source != config.User && workspaceRoot(s.Dir) != workspaceRoot(a.Dir) {
			return made, hint.Invalidf("session %s is another workspace's", s.ID)
		}
		made.Session = s.ID
		made.Message, err = session.Post(tx, s.ID, m)
		return made, cmp.Or(err, wake(tx, s))
	}, nil
}

// scriptCutShort refuses to run an automation's script a second time for one firing.
func scriptCutShort(r store.Reader, sessionID string) error {
	f, err := automation.Behind(r, sessionID)
	if err != nil || f.Session != sessionID || f.Message != "" {
		return err
	}
	if _, seq, err := store.Last[session.ToolStarted](r, sessionID); err != nil || seq == 0 {
		return err
	}
	return errors.New("the outcome is unknown: Reeve was stopped while the script ran, and a firing never runs twice")
}
