package op

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/board"
	"reeve/internal/work/verify"
	"reeve/internal/work/workflow"
)

func contestOps() []Operation { return []Operation{CompareWays(), KeepWay()} }

// MaxWays is the most ways in which a task is tried at once.
const MaxWays = 8

// Ways say how often a task is tried at once, and by whom.
type Ways struct {
	BestOf int      `json:"best_of,omitempty" value:"N" doc:"try it N ways at once, under one set of caps, and keep the best; or repeat --agent"`
	Agents []string `json:"agents,omitempty" cli:"-" doc:"the agents of those ways, which take them in turn"`
	First  bool     `json:"first,omitempty" doc:"keep the first way that is proved, and cancel the rest"`
}

// Asked reports whether they ask for anything but one plain try.
func (w Ways) Asked() bool { return w.BestOf != 0 && w.BestOf != 1 || len(w.Agents) > 1 || w.First }

// draftAsked returns a task that is tried in as many ways as were asked for.
func (d *drafter) draftAsked(ctx context.Context, in AddTaskInput, parent board.Task) (board.Task, error) {
	if in.Asked() {
		return d.draftContest(ctx, in, parent)
	}
	in.Agent = orElse(in.Agents, []string{in.Agent})[0]
	return d.draft(ctx, in.TaskDraft, parent)
}

// draftContest returns a task that is tried several ways.
func (d *drafter) draftContest(ctx context.Context, in AddTaskInput, parent board.Task) (t board.Task, err error) {
	agents := orElse(in.Agents, []string{in.Agent})
	count := cmp.Or(in.BestOf, len(agents))
	switch {
	case count < 2 || count > MaxWays || count < len(agents):
		return t, hint.With(hint.Invalidf("a task is tried in 2 to %d ways, and in no fewer than it has agents", MaxWays), "Give --best-of N, or repeat --agent.")
	case in.Share || len(in.Repo) > 1 || parent.Goal != "" || parent.WayOf != "":
		return t, hint.Invalidf("a task that is tried several ways has one repository and a checkout of its own, and is part of no goal")
	}
	c := &board.Contest{First: in.First}
	var own Options // of the first way that a judge could take its model from
	for i := count - 1; i >= 0; i-- {
		way := in.TaskDraft
		way.Agent = agents[i%len(agents)]
		driver, err := d.driverOf(ctx, way, parent)
		// A model's name means nothing to another maker's agent.
		if driver == config.ACPDriver && slices.ContainsFunc(agents, func(a string) bool { return a != way.Agent }) {
			way.Model, way.BaseURL, way.Fallbacks = "", "", nil
		} else if driver == config.BuiltinAgent || driver == config.ScriptDriver && way.Model != "" {
			own, own.Agent = way.Options, config.BuiltinAgent
		}
		if err == nil {
			t, err = d.draft(ctx, way, parent)
		}
		if err != nil {
			return t, err
		}
		c.Ways = slices.Insert(c.Ways, 0, board.Hand{Agent: t.Agent, Options: t.Options})
	}
	if len(t.Repositories) > 1 || t.Repositories[0].Base == "" {
		return t, hint.With(hint.Invalidf("a task that is tried several ways needs one git repository, where each has a branch"), "In a plain folder, first: git init")
	}
	l, err := d.lookAt(ctx, t.Dir)
	if err != nil {
		return t, err
	}
	t.Contest = c
	if c.Flow, err = d.flow(ctx, l.ws, workflow.Default); err != nil {
		return t, err
	}
	c.Judge, err = umpireFor(t, own, l.ws.settings)
	return t, err
}

func (d *drafter) driverOf(ctx context.Context, way TaskDraft, parent board.Task) (string, error) {
	dir, _, err := d.locate(ctx, way.TaskTerms, parent)
	if err != nil {
		return "", err
	}
	l, err := d.lookAt(ctx, dir)
	if err != nil {
		return "", err
	}
	agent, err := d.resolveAgent(ctx, l.ws, cmp.Or(way.Agent, parent.Agent, l.ws.settings.Board.Agent, config.BuiltinAgent))
	return cmp.Or(agent.Driver, config.BuiltinAgent), err
}

// umpireFor returns the judge that compares a task's ways, or nil if there is no model for one.
func umpireFor(t board.Task, own Options, settings config.Settings) (*board.Hand, error) {
	given, err := optionsOf(t)
	own.anchor(t.Dir)
	model := orElse(given.JudgeModels, settings.Goal.JudgeModels, []string{cmp.Or(own.Model, settings.Model)})[0]
	if err != nil || model == "" && own.Agent == "" {
		return nil, err
	}
	o := Options{Model: model, RuleOptions: RuleOptions{Mode: planMode, Deny: given.Deny}, OnAsk: "deny", CapOptions: given.CapOptions}
	if o.OutputSchema, o.MaxTurns = board.UmpireSchema, new(maxCounselSteps); provider(model) == provider(own.Model) {
		o.BaseURL = own.BaseURL
	}
	data, err := json.Marshal(o)
	return &board.Hand{Agent: config.BuiltinAgent, Options: data}, err
}

// Patch implements dispatch.Hands.
func (h hands) Patch(ctx context.Context, id string, most int) (string, error) {
	var in PatchInput
	in.ID, in.ToRead = id, true
	patch, err := h.node.taskPatch(ctx, in)
	if err != nil {
		return "", err
	}
	b := text.Capped{Room: most}
	if err := patch.Write(&b); err != nil || b.Room >= 0 {
		return text.Clean(b.Kept.String()), err
	}
	return text.Clean(b.Kept.String()) + "\n[The rest of the diff is left out.]", nil
}

// A Way is one try at a task, with its evidence.
type Way struct {
	Task
	Place  board.Place      `json:"place"`
	Kept   bool             `json:"kept,omitempty"`
	Result *verify.RunEnded `json:"result,omitempty"`
}

// A Comparison is a task that is tried several ways. Its usage is that of them all.
type Comparison struct {
	Task
	// Ways has the best first: by checks, then audit, then judge, then size of diff.
	Ways []Way `json:"ways"`
	// KeptBy is the person who chose, or is empty if the ranking did.
	KeptBy string `json:"kept_by,omitempty"`
	// Umpire is the task of the model that compared the best, and Opinion is its reason.
	Umpire  string `json:"umpire,omitempty"`
	Opinion string `json:"opinion,omitempty"`
	// Due is set while there is anything for a worker to do.
	Due bool `json:"due,omitempty"`
}

// CompareWays ranks the ways of a task. It takes the task, or any of them.
func CompareWays() Op[TaskID, Comparison] {
	return define((*Node).compareWays, Spec{Name: "task compare", Summary: "Rank the ways in which a task was tried", Route: "GET /v1/tasks/{id}/compare", Scope: access.Read})
}

func findContest(r store.Reader, id string) (board.Task, error) {
	t, err := board.Find(r, id)
	if err == nil && t.WayOf != "" {
		return board.Find(r, t.WayOf)
	} else if err == nil && t.Contest == nil {
		err = hint.With(hint.NotFound.Refusef("%s is tried in one way only", t.ID), "For several: reeve task add TITLE --best-of 3")
	}
	return t, err
}

func (n *Node) compareWays(ctx context.Context, in TaskID) (c Comparison, err error) {
	r := n.Store.Read(ctx)
	t, err := findContest(r, in.ID)
	if err != nil {
		return c, err
	}
	all, errAll := board.OfGoal(r, t.ID)
	ranking, errRanking := t.Contest.Rank(r, all)
	c = Comparison{Ways: make([]Way, len(ranking.Places)), KeptBy: t.Contest.Kept.By, Umpire: t.Contest.Umpire, Opinion: ranking.Opinion}
	c.Task, _, err = n.describeWhole(ctx, t)
	c.Due, err = !t.Due.IsZero(), cmp.Or(errRanking, errAll, err)
	for _, own := range all {
		described, _, errOwn := n.describeTask(ctx, own)
		result, errResult := own.Evidence().Read(r)
		if i := slices.IndexFunc(ranking.Places, func(p board.Place) bool { return p.Task == own.ID }); i >= 0 {
			c.Ways[i] = Way{described, ranking.Places[i], t.Contest.Kept.Task == own.ID, result}
		}
		c.Due, err = c.Due || !own.Due.IsZero(), cmp.Or(err, errOwn, errResult)
	}
	return c, err
}

// KeepWay gives a task the work of one of its ways, and has that proved again. It returns the task.
func KeepWay() Op[TaskID, TaskDetail] {
	keep := func(n *Node, ctx context.Context, in TaskID) (TaskDetail, error) {
		t, err := findContest(n.Store.Read(ctx), in.ID)
		if err == nil && board.Number(in.ID) == board.Number(t.ID) {
			err = hint.With(hint.Invalidf("name the way to keep, and not the task %s itself", t.ID), "See them with: reeve task compare %s", t.ID)
		}
		if err != nil {
			return TaskDetail{}, err
		}
		return n.changeTask(ctx, t.ID, func(tx *store.Tx, t *board.Task) error { return t.Keep(tx, in.ID, access.From(ctx).Name) })
	}
	return define(keep, Spec{Name: "task keep", Summary: "Keep one of the ways in which a task was tried", Route: "POST /v1/tasks/{id}/keep", Scope: access.Approve})
}
