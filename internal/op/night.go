package op

import (
	"cmp"
	"context"
	"path/filepath"
	"sync"
	"time"

	"reeve/internal/agent/gate"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
	"reeve/internal/work/outbox"
	"reeve/internal/work/tie"
	"reeve/internal/work/worker"
	"reeve/internal/work/workspace"
)

// MaxParallel is the most tasks that are worked on at once.
const MaxParallel = 256

// WorkInput says how to work the board. Its caps are for all of the work together.
type WorkInput struct {
	Dir      string `json:"dir" cli:"dir"`
	All      bool   `json:"all,omitempty" doc:"work the tasks of every workspace, and not just this one's"`
	Task     string `json:"task,omitempty" value:"ID" doc:"work only this task, or this goal and its tasks"`
	Parallel *int   `json:"parallel,omitempty" value:"N" doc:"how many tasks to work on at once (default 4)"`
	Land     bool   `json:"land,omitempty" doc:"land each task once it is proved"`
	LandOptions
	OnAsk string `json:"on_ask,omitempty" value:"CHOICE" doc:"stop parks the task, and ends once nothing else can move (the default); wait parks it, and waits for the answer; deny refuses"`
	CapOptions
	NoPreflight bool `json:"no_preflight,omitempty" doc:"don't first check logins, set-up and the baseline"`

	// Follower, if set, is told how the work goes.
	Follower Follower `json:"-"`
}

// A Follower follows the work on a board. Checked may be called beside Event.
type Follower interface {
	Began(Night)
	Checked(Precheck)
	// Event gets those of the tasks in scope, and of their sessions.
	Event(task string, e store.Event)
}

// A Night is what work on a board has set out to do.
type Night struct {
	// Tasks counts those that are ready or wait on others.
	Tasks    int  `json:"tasks"`
	Parallel int  `json:"parallel"`
	Land     bool `json:"land"`
	// Caps are for all of it, and RunCaps for each run of a task that has none of its own.
	Caps    session.Caps `json:"caps"`
	RunCaps session.Caps `json:"run_caps"`
	// Awake is set if the machine is kept from sleeping.
	Awake bool `json:"awake"`
}

// A WorkResult is how the board stands once nothing more can move.
type WorkResult struct {
	Outcome session.Outcome `json:"outcome"`
	Reason  string          `json:"reason,omitempty"`
	// Tasks are those that moved, and all that are unfinished.
	Tasks []Task `json:"tasks"`
	// Elsewhere counts the tasks that are ready in other workspaces.
	Elsewhere int `json:"elsewhere,omitempty"`
	// Unsent are the tasks' letters that still wait, or have failed meanwhile.
	Unsent     []outbox.Letter `json:"unsent,omitempty"`
	Usage      session.Usage   `json:"usage"`
	DurationMS int64           `json:"duration_ms"`
}

// WorkBoard works the board until nothing more can move.
func WorkBoard() Op[WorkInput, WorkResult] {
	return define((*Node).workBoard, Spec{Name: "work", Summary: "Work the board until nothing more can move", Scope: access.Run})
}

// A night is a spell of work on the board.
type night struct {
	spell
	Night
	in    WorkInput
	began time.Time
}

func (n *Node) workBoard(ctx context.Context, in WorkInput) (WorkResult, error) {
	w := &night{spell: spell{Node: n, pool: n.newPool()}, in: in, began: time.Now()}
	if err := w.prepare(ctx); err != nil {
		return WorkResult{}, err
	}
	ctx, isAwake, end := w.begin(ctx, map[bool]string{true: "Reeve works its board"}[w.Tasks > 0], 0)
	defer end()
	tell := func(string, store.Event) {}
	if w.Awake = isAwake; in.Follower != nil {
		in.Follower.Began(w.Night)
		tell = in.Follower.Event
	}
	if !in.NoPreflight && in.Task == "" {
		if err := w.preflight(ctx); err != nil && ctx.Err() == nil {
			return WorkResult{}, err
		}
	}
	defer n.followTaskHooks(ctx)()
	defer n.followReflections(ctx, w.hands.shared.Budget)()
	head, err := n.Store.Read(context.WithoutCancel(ctx)).Head(store.AllStreams)
	if err != nil {
		return WorkResult{}, err
	}
	unfollow := w.follow(ctx, head, w.taskOf, tell)
	// The feedback that is there counts, however lately the forge was looked at.
	if err := n.Store.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error { return tie.Hasten(tx, "") }); err != nil {
		unfollow()
		return WorkResult{}, err
	}
	sent := n.addDuties(w.pool, n.newsDuty(ctx), n.tieDuty(w.d.Scope), n.outboxDuty())
	err = w.pool.WorkOff(ctx, func(ctx context.Context) (bool, error) {
		// A pull request's feedback may make a task due, and that task's end a letter.
		for _, over := range []func(context.Context) (bool, error){w.over, n.nothingToResend, sent, w.over} {
			if isOver, err := over(ctx); !isOver || err != nil {
				return false, err
			}
		}
		return true, nil
	})
	unfollow()
	if err != nil && ctx.Err() == nil {
		return WorkResult{}, err
	}
	return w.result(ctx, err)
}

func (w *night) prepare(ctx context.Context) (err error) {
	in, pool := &w.in, w.pool
	o := Options{OnAsk: in.OnAsk, CapOptions: in.CapOptions}
	wish, errWish := in.wish()
	wish.Blanket = true
	settings, err := w.userSettings()
	if err := cmp.Or(o.check(), errWish, err); err != nil {
		return err
	}
	w.Parallel, w.Land, in.OnAsk = *cmp.Or(in.Parallel, &settings.Board.Parallel), in.Land, o.OnAsk
	if w.Parallel < 1 || w.Parallel > MaxParallel {
		return hint.Invalidf("--parallel must be from 1 to %d", MaxParallel)
	}
	if in.Land {
		if err := access.From(ctx).Need(access.Approve); err != nil {
			return err
		}
	} else if in.LandOptions != (LandOptions{}) {
		return hint.Invalidf("--strategy and --push need --land")
	}
	usual := config.Caps{MaxCost: settings.Board.MaxCost, Timeout: settings.Board.Timeout}
	// A goal has a budget of its own, which outlasts any one spell of work.
	if _, err := board.FindGoal(w.Store.Read(ctx), in.Task); err == nil {
		usual.MaxCost = 0
	}
	if w.Caps, err = in.resolve(usual); err != nil {
		return err
	}
	w.RunCaps, _ = CapOptions{}.resolve(settings.Caps)
	w.RunCaps = finite(w.RunCaps)
	w.spell = w.newSpell(pool, w.Caps, in.OnAsk == string(gate.DenyOnAsk))
	w.d.Wish, w.d.Parallel = wish, func() int { return w.Parallel }
	pool.StoppedAs = session.Interrupted
	pool.Offer = func(ctx context.Context, start worker.Start) error { return offerTasks(ctx, w.d, start) }
	pool.Run = func(ctx context.Context, id string, shift *worker.Shift) (bool, error) {
		return false, w.d.Run(ctx, id, shift)
	}
	if w.d.Scope, err = w.scope(ctx); err != nil {
		return err
	}
	var told sync.Map
	w.d.Busy = func(id string, why error) {
		if _, again := told.LoadOrStore(id, true); !again {
			w.checked(Precheck{What: "checkout of " + id, Status: Weak, Detail: why.Error()})
		}
	}
	return w.each(ctx, func(t board.Task) (err error) {
		// What an earlier night meant to land is not this one's to land.
		if t.Wish != nil && t.Wish.Blanket && !in.Land && in.Task == "" {
			id := t.ID
			err = w.write(ctx, func(tx *store.Tx) (err error) {
				t, err = board.Change(tx, id, func(t *board.Task) error { t.Unwish(); return nil })
				return err
			})
		}
		if !t.Due.IsZero() || t.State == board.Blocked {
			w.Tasks++
		}
		return err
	})
}

// scope keeps the work to the repository that the person is in, if they are in one.
func (w *night) scope(ctx context.Context) (s board.Scope, err error) {
	r := w.Store.Read(ctx)
	if s.Landing = w.in.Land; w.in.Task != "" {
		t, err := board.Find(r, w.in.Task)
		s.Task = t.ID
		return s, err
	}
	if w.in.All {
		return s, nil
	}
	root := checkout.InPlace(w.in.Dir).Source
	here, err := workspace.At(r, root)
	if s.Workspace = here.ID; here.ID == "" && fspath.Exists(filepath.Join(root, ".git")) {
		s.Workspace = "none"
	}
	return s, err
}

func (w *night) each(ctx context.Context, handle func(board.Task) error) error {
	r := w.Store.Read(ctx)
	if w.d.Scope.Task == "" {
		return board.Each(r, board.Filter{Workspace: w.d.Scope.Workspace}, handle)
	}
	t, err := board.Find(r, w.d.Scope.Task)
	if err != nil {
		return err
	}
	return handle(t)
}

// taskOf names the task that a stream is or works for, if that is in scope.
func (w *night) taskOf(r store.Reader, stream string) (string, error) {
	task, in, err := placeOf(r, stream)
	within := task
	var t board.Task
	if err == nil && task != "" {
		if t, err = board.Find(r, task); w.d.Scope.Task != task {
			within = t.Within()
		}
	}
	if t.Study != "" || w.d.Scope.Task != "" && w.d.Scope.Task != within || w.d.Scope.Workspace != "" && w.d.Scope.Workspace != in {
		return "", err
	}
	return task, err
}

func (w *night) over(ctx context.Context) (bool, error) {
	idle, err := w.d.Idle(ctx)
	if !idle || w.in.OnAsk != string(gate.WaitOnAsk) || w.d.Halted() != nil {
		return idle, err
	}
	waiting, err := board.List(w.Store.Read(ctx), board.Filter{Workspace: w.d.Scope.Workspace, State: board.Waiting}, max(board.Number(w.d.Scope.Task)-1, 0), 1)
	if err != nil || len(waiting) > 0 && cmp.Or(w.d.Scope.Task, waiting[0].ID) == waiting[0].ID {
		return false, err
	}
	// The answer may have come since the first look.
	return w.d.Idle(ctx)
}
