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
	// Agent is a turn: for a change that is just what one of its calls was to write, and for
	// all that happens during its work in files that no person is in.
	Agent Author = "turn"
	// Person is whatever happened while the session did not run.
	Person Author = "person"
	// Unknown is the rest of a run, when a command, a job, a check or the person may have
	// been at work, and the time around a crash.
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
	// Busy says of an unknown author that the turn was at work, and so is the likely one.
	Busy bool `json:"busy,omitempty"`
	// Proved has the marks of the paths whose changes are the turn's, whatever By says.
	Proved []string `json:"proved,omitempty"`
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

// author is who changed a path since the snapshot before.
func (t Taken) author(path string) Who {
	switch {
	case t.By == Agent, len(t.Proved) > 0 && slices.Contains(t.Proved, markOf(path)):
		return Who{Agent, t.Turn}
	case t.Busy:
		return Who{Unknown, t.Turn}
	}
	return Who{By: t.By}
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
	// Secluded, if set, reports whether no person is in the files. A change during the agent's
	// work is then the agent's with no proof.
	Secluded func(store.Reader) (bool, error)
	// Seed, if set, is a snapshot that the files become before the session's first.
	Seed string

	mu sync.Mutex
	// last is the latest that the run has recorded, and busy counts what of the agent's is at work.
	last Taken
	busy int
	// claims are those of the calls that are at work, in order.
	claims []*claim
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
			defer w.begin(ctx, e)()
			return run(ctx)
		}
		if then := e.Then; then != nil {
			e.Then = func(ctx context.Context, result *tool.Result) {
				w.shift(ctx, +1, true)
				defer w.shift(ctx, -1, true)
				then(ctx, result)
			}
		}
	}
	return w.Host.Do(ctx, e)
}

// Witness looks at the files that the agent says it has edited, unasked.
func (w watched) Witness(ctx context.Context, sights ...session.Sight) error {
	c := &claim{late: true}
	for _, s := range sights {
		if s.Result != nil && !s.Result.IsError {
			c.writes = append(c.writes, s.Effect.Writes...)
		}
	}
	if len(c.writes) > 0 {
		w.mu.Lock()
		w.claims = append(w.claims, c)
		w.settle(ctx, c, c.paths())
		w.mu.Unlock()
	}
	return w.Host.Witness(ctx, sights...)
}

// begin takes the snapshot before an effect, and end the one after. Those around an edit
// look only at its paths, so their cost does not grow with the repository. What others do
// elsewhere meanwhile shows in the next whole one.
func (r *Recorder) begin(ctx context.Context, e session.Effect) (end func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	paths, c := r.pin(e), &claim{writes: e.Writes}
	r.look(ctx, true, paths)
	r.busy, r.claims = r.busy+1, append(r.claims, c)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.settle(ctx, c, paths)
		r.busy--
	}
}

// settle takes the last snapshot for which a claim counts.
func (r *Recorder) settle(ctx context.Context, c *claim, paths []string) {
	r.look(ctx, true, paths)
	r.claims = slices.DeleteFunc(r.claims, func(other *claim) bool { return other == c })
}

// pin has snapshots hold the files that an effect edits. It returns them if it can change no other.
func (r *Recorder) pin(e session.Effect) (paths []string) {
	alone := true
	for _, c := range append([]session.Claim{{Action: e.Action}}, e.Claims...) {
		edits := c.Action.Kind == rules.Edit && !c.Action.Widen
		if edits {
			r.Files.Pin(c.Action.Path)
		}
		alone, paths = alone && edits && r.Files.standsAlone(c.Action.Path), append(paths, c.Action.Path)
	}
	if !alone {
		return nil
	}
	return paths
}

// shift takes a whole snapshot as something of the agent's starts or stops work.
func (r *Recorder) shift(ctx context.Context, by int, open bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if open || r.last.Tree != "" {
		r.look(ctx, open, nil)
	}
	r.busy += by
}

// look records what has changed at some paths, or with none anywhere, and by whom. It is not
// stopped by a cancel, since the next would then take a person's edits for the agent's.
func (r *Recorder) look(ctx context.Context, open bool, paths []string) {
	// A turn's first snapshot is what it goes back to.
	if !r.last.Open {
		paths = nil
	}
	if r.last.Failed == "" && r.broken == nil {
		r.broken = r.record(context.WithoutCancel(ctx), open, paths)
	}
}

func (r *Recorder) record(ctx context.Context, open bool, paths []string) error {
	tree, err := r.Files.Snapshot(ctx, paths...)
	if err == nil && tree == r.last.Tree && open == r.last.Open {
		return nil
	}
	taken := Taken{Tree: tree, By: Unknown, Busy: r.busy > 0, Open: open}
	if err == nil {
		taken.Proved, err = r.Files.prove(r.last.Tree, tree, r.claims)
	}
	if err != nil {
		taken = Taken{By: Unknown, Failed: err.Error()}
	}
	isFirst := r.last.By == ""
	return r.Runner.Write(ctx, func(tx *store.Tx) error {
		taken := taken // Each try starts from the snapshot.
		turn, _, errTurn := store.Last[session.TurnStarted](tx.Reader, r.Runner.ID)
		before, _, err := store.Last[Taken](tx.Reader, r.Runner.ID)
		var secluded bool
		if err == nil && taken.Busy && r.Secluded != nil {
			secluded, err = r.Secluded(tx.Reader)
		}
		if taken.Turn = turn.Turn; isFirst {
			taken.By, taken.Busy = before.next(), false
		} else if secluded {
			taken.By, taken.Busy, taken.Proved = Agent, false, nil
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
