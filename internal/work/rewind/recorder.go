package rewind

import (
	"context"
	"errors"
	"slices"
	"sync"

	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/store"
)

// An Author is who made a change.
type Author string

// The authors.
const (
	// Agent is a turn, while one of its calls or its own process was at work.
	Agent Author = "turn"
	// Person is whatever happened while the session did not run.
	Person Author = "person"
	// Unknown is the rest of a run, when a job, a check or the person may have been at
	// work, and the time around a crash.
	Unknown Author = "unknown"
	// reeve is a rewind.
	reeve Author = "rewind"
)

// Taken is the event that names a snapshot.
type Taken struct {
	Tree string `json:"tree,omitempty"`
	// Turn is the session's latest, and By who changed the files since the snapshot before.
	Turn int    `json:"turn"`
	By   Author `json:"by"`
	// Open is set if the turn goes on.
	Open bool `json:"open,omitempty"`
	// Failed says why there is no Tree. The run then goes on with no snapshots.
	Failed string `json:"failed,omitempty"`
}

func (Taken) EventType() string { return "snapshot.taken" }

// Warning is what the person should know of it, or "".
func (t Taken) Warning() string {
	if t.Failed == "" {
		return ""
	}
	return "No snapshots are taken, so the files can't be rewound: " + t.Failed + "."
}

// next is who changes the files after this snapshot, if no run takes the one after.
func (t Taken) next() Author {
	if t.Open || t.Failed != "" {
		return Unknown
	}
	return Person
}

// A Recorder takes the snapshots of one run: before and after all that may change a file.
type Recorder struct {
	Files  *Files
	Runner *session.Runner
	// Gated says that the driver changes files only through Host.Do, so that a turn
	// which only reads and talks needs no snapshot.
	Gated bool
	// Seed, if set, is a snapshot that the files become before the session's first.
	Seed string

	mu sync.Mutex
	// last is the latest that the run has recorded, and busy counts what is at work.
	last Taken
	busy int
	// broken is why a snapshot could not be recorded.
	broken error
}

// Around wraps a driver's turns.
func (r *Recorder) Around(driver session.Driver) session.Driver { return recorded{r, driver} }

type recorded struct {
	*Recorder
	driver session.Driver
}

func (r recorded) Turn(ctx context.Context, in session.Input, host session.Host) (answer string, err error) {
	if err := r.sow(ctx); err != nil {
		return "", err
	}
	if !r.Gated {
		r.shift(ctx, +1, true)
	}
	answer, err = r.driver.Turn(ctx, in, watched{host, r.Recorder})
	if r.Gated {
		r.shift(ctx, 0, false)
	} else {
		r.shift(ctx, -1, false)
	}
	return answer, err
}

// Guest wraps the turns of a subagent that works on the same files, within a turn of the run's.
func (r *Recorder) Guest(gated bool) func(session.Driver) session.Driver {
	return func(driver session.Driver) session.Driver { return guest{r, driver, gated} }
}

type guest struct {
	*Recorder
	driver session.Driver
	gated  bool
}

func (g guest) Turn(ctx context.Context, in session.Input, host session.Host) (string, error) {
	if !g.gated {
		g.shift(ctx, +1, true)
		defer g.shift(ctx, -1, true)
	}
	return g.driver.Turn(ctx, in, watched{host, g.Recorder})
}

func (r *Recorder) sow(ctx context.Context) error {
	if r.Seed == "" {
		return nil
	}
	if _, seq, err := store.Last[Taken](r.Runner.Read(ctx), r.Runner.ID); err != nil || seq > 0 {
		return err
	}
	if err := r.Files.become(ctx, r.Seed); err != nil {
		return err
	}
	r.shift(ctx, 0, true)
	return nil
}

// watched is a Host whose effects have a snapshot on either side.
type watched struct {
	session.Host
	*Recorder
}

func (w watched) Do(ctx context.Context, e session.Effect) error {
	writes := !e.Action.Own && !slices.Contains([]rules.Kind{rules.Read, rules.Net, rules.Internal}, e.Action.Kind)
	if run := e.Run; run != nil && (writes || len(e.Claims) > 0) {
		// Run, and not Do, since a person may edit while they are asked.
		e.Run = func(ctx context.Context) tool.Result {
			w.pin(e)
			w.shift(ctx, +1, true)
			defer w.shift(ctx, -1, true)
			return run(ctx)
		}
	}
	return w.Host.Do(ctx, e)
}

func (r *Recorder) pin(e session.Effect) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range append([]session.Claim{{Action: e.Action}}, e.Claims...) {
		if c.Action.Kind == rules.Edit && !c.Action.Widen {
			r.Files.Pin(c.Action.Path)
		}
	}
}

// shift takes a snapshot as something of the agent's starts or stops work. A cancel does
// not stop it, since the next one would then take a person's edits for the agent's.
func (r *Recorder) shift(ctx context.Context, by int, open bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.last.Failed == "" && r.broken == nil && (open || r.last.Tree != "") {
		r.broken = r.record(context.WithoutCancel(ctx), open)
	}
	r.busy += by
}

func (r *Recorder) record(ctx context.Context, open bool) error {
	tree, err := r.Files.Snapshot(ctx)
	if err == nil && tree == r.last.Tree && open == r.last.Open {
		return nil
	}
	taken := Taken{Tree: tree, By: Unknown, Open: open}
	if err != nil {
		taken = Taken{By: Unknown, Failed: err.Error()}
	}
	return r.Runner.Write(ctx, func(tx *store.Tx) error {
		turn, _, errTurn := store.Last[session.TurnStarted](tx.Reader, r.Runner.ID)
		before, _, err := store.Last[Taken](tx.Reader, r.Runner.ID)
		switch taken.Turn = turn.Turn; {
		case r.last.By == "":
			taken.By = before.next()
		case r.busy > 0:
			taken.By = Agent
		}
		r.last = taken
		return errors.Join(errTurn, err, tx.Append(r.Runner.ID, taken))
	})
}

// Close ends the run. checked says that checks may have written to the files since its last turn.
func (r *Recorder) Close(ctx context.Context, checked bool) error {
	if checked {
		r.shift(ctx, 0, false)
	}
	_ = r.Files.Close() // A cache that is not saved only costs time.
	return r.broken
}
