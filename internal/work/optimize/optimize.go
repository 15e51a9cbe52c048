// Package optimize has an agent try one change after another, to code or to a workflow's prompts.
//
// A change is kept only if the checks pass on it, and it beats the best so far by more than the
// metric's noise. Reeve measures both itself, by turns and on clean copies, so a machine that
// speeds up or slows down favours neither. What it reports in the end is measured once more.
package optimize

import (
	"encoding/json"
	"slices"

	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/study"
)

// The events of an optimisation. Their names and fields are a stored and public format.

// Planned holds all that is needed to carry an optimisation on.
type Planned struct {
	// Root is the person's repository, Subfolder is where in it the commands run, and Base is the commit to improve on.
	Root      string `json:"root"`
	Subfolder string `json:"subfolder,omitempty"`
	Base      string `json:"base"`
	Goal      string `json:"goal,omitempty"`
	Metric    Metric `json:"metric"`

	Checks []string `json:"checks"`
	// Protect is put back before any check. A trial that changes a test is turned down, unless Editable covers that.
	Protect  []string `json:"protect,omitempty"`
	Editable []string `json:"editable,omitempty"`

	// Trials is the most to make, and Samples is how often each side of a comparison is measured.
	Trials  int `json:"trials"`
	Samples int `json:"samples"`
	// MinGain is the least gain to keep, in percent. Patience is how many trials in a row may fail, and 0 is any number.
	MinGain  float64  `json:"min_gain,omitempty"`
	Patience int      `json:"patience,omitempty"`
	Target   *float64 `json:"target,omitempty"`

	// Workflow is set if its prompts are what changes, and Tasks if they are to be run on those before each measurement.
	Workflow string   `json:"workflow,omitempty"`
	Tasks    []string `json:"tasks,omitempty"`
	// Rehearser is what those tasks are given, as any task is: the agent of the steps that name none, and their options.
	Rehearser board.Hand `json:"rehearser,omitzero"`

	Agent   string          `json:"agent"`
	Model   string          `json:"model,omitempty"`
	Options json.RawMessage `json:"options"`
}

// Verbatim keeps the commands as they were given.
func (Planned) Verbatim() {}

// The numbers of the two rounds in which nothing is tried. Trials count from 1.
const (
	// Baseline measures the files as they were.
	Baseline = 0
	// Confirmation measures the best against those, in the end.
	Confirmation = -1
)

// Trying opens a round.
type Trying struct {
	N       int    `json:"n"`
	Session string `json:"session"`
}

// Voided says that a trial's agent could not start, and that it is to be made again.
type Voided struct {
	N      int    `json:"n"`
	Reason string `json:"reason"`
}

// Rehearsing names the task on the board that stands for one of the plan's, from 0, in the round's next sample.
type Rehearsing struct {
	N    int    `json:"n"`
	Of   int    `json:"of"`
	Task string `json:"task"`
}

// Scrapped says that such a task was stopped through no fault of the prompts, and is to begin anew.
type Scrapped struct {
	Rehearsing
	Reason string `json:"reason"`
	// NoStart is set if its agent could not start.
	NoStart bool `json:"no_start,omitempty"`
}

// Sampled is one measurement in a round: of its own files, or of those that they must beat.
type Sampled struct {
	N     int  `json:"n"`
	Rival bool `json:"rival,omitempty"`
	Reading
}

// A Verdict is what came of a round.
type Verdict string

// The verdicts.
const (
	Measured Verdict = "measured" // the baseline
	Kept     Verdict = "kept"     // better, by more than the noise
	Noise    Verdict = "noise"    // too close to tell, or to matter
	Worse    Verdict = "worse"
	Failed   Verdict = "failed" // it could not be measured, or may not be
)

// Decided closes a round.
type Decided struct {
	N       int     `json:"n"`
	Verdict Verdict `json:"verdict"`
	// Reason says why it failed, with Detail from a command's output.
	Reason string `json:"reason,omitempty"`
	Detail string `json:"detail,omitempty"`
	// Idea is the start of the agent's answer, which is a claim and no more.
	Idea string `json:"idea,omitempty"`
	// Comparison is absent unless it was measured.
	Comparison *Comparison `json:"comparison,omitempty"`
	// Commit has the files of the baseline, or of a trial that is kept.
	Commit       string `json:"commit,omitempty"`
	ChangedFiles int    `json:"changed_files"`
}

// Published says where the kept commits are, in the person's repository.
type Published struct {
	Branch string `json:"branch"`
	Commit string `json:"commit"`
}

func (Planned) EventType() string    { return "optimize.planned" }
func (Trying) EventType() string     { return "optimize.trying" }
func (Voided) EventType() string     { return "optimize.voided" }
func (Rehearsing) EventType() string { return "optimize.rehearsing" }
func (Scrapped) EventType() string   { return "optimize.scrapped" }
func (Sampled) EventType() string    { return "optimize.sampled" }
func (Decided) EventType() string    { return "optimize.decided" }
func (Published) EventType() string  { return "optimize.published" }

// A Round is the baseline, a trial or the confirmation. It has no verdict while it is under way.
type Round struct {
	Decided
	Session string `json:"session"`
	// Samples are the measurements of its files, and Rivals those of the best before it.
	Samples []float64 `json:"samples"`
	Rivals  []float64 `json:"rivals"`
	// Usage is that of its agent, and of the workflow's runs.
	Usage session.Usage `json:"usage"`

	enlisted []study.Enlisted
	// rehearsals are those of the sample under way, and voids counts those that could not start.
	rehearsals map[int]string
	voids      int
}

// An Optimisation is a digest of one stream.
type Optimisation struct {
	study.Standing
	Plan Planned `json:"plan"`
	// Unit is what the metric printed after its number.
	Unit string `json:"unit,omitempty"`
	// Rounds has the baseline and then each trial, so a round's number is its place.
	Rounds []Round `json:"rounds"`
	// Best is the number of the last round that was kept, or 0.
	Best         int    `json:"best"`
	Confirmation *Round `json:"confirmation,omitempty"`
	Published
}

// Read returns an optimisation as it stands.
func Read(r store.Reader, id string) (o Optimisation, err error) {
	// Every event of a round comes before the next round is opened.
	open := &Round{}
	o.Standing, err = study.Read(r, id, store.Each(
		store.On(func(p Planned) { o.Plan = p }),
		store.On(func(t Trying) {
			if open = (&Round{Decided: Decided{N: t.N}, Session: t.Session, Usage: session.NoUsage(), rehearsals: map[int]string{}}); t.N == Confirmation {
				o.Confirmation = open
			} else {
				o.Rounds = append(o.Rounds, *open)
				open = &o.Rounds[len(o.Rounds)-1]
			}
		}),
		store.On(func(e study.Enlisted) { open.enlisted = append(open.enlisted, e) }),
		store.On(func(r Rehearsing) { open.rehearsals[r.Of] = r.Task }),
		store.On(func(s Scrapped) {
			if delete(open.rehearsals, s.Of); s.NoStart {
				open.voids++
			}
		}),
		store.On(func(v Voided) { o.Rounds = slices.DeleteFunc(o.Rounds, func(r Round) bool { return r.N == v.N }) }),
		store.On(func(s Sampled) {
			clear(open.rehearsals)
			if o.Unit = s.Unit; s.Rival {
				open.Rivals = append(open.Rivals, s.Value)
			} else {
				open.Samples = append(open.Samples, s.Value)
			}
		}),
		store.On(func(d Decided) {
			if open.Decided = d; d.Verdict == Kept && d.N != Confirmation {
				o.Best = d.N
			}
		}),
		store.On(func(p Published) { o.Published = p }),
	))
	return o, err
}

// TallyRounds adds up what each round has used.
func (o *Optimisation) TallyRounds(r store.Reader) error {
	for i := range len(o.Rounds) + 1 {
		round := o.Confirmation
		if i < len(o.Rounds) {
			round = &o.Rounds[i]
		} else if round == nil {
			break
		}
		tab, err := study.Tab(r, round.enlisted)
		if round.Usage = tab.Usage; err != nil {
			return err
		}
	}
	return nil
}

// latest returns the round that was opened last, if there is one.
func (o Optimisation) latest() Round {
	if o.Confirmation != nil {
		return *o.Confirmation
	} else if len(o.Rounds) == 0 {
		return Round{}
	}
	return o.Rounds[len(o.Rounds)-1]
}

// enough says why no more trials are to be made, or is "".
func (o Optimisation) enough() string {
	p, made := o.Plan, len(o.Rounds)-1
	switch best := o.Rounds[o.Best].Comparison.Value; {
	case p.Target != nil && p.Metric.gain(*p.Target, best) >= 0:
		return "the target is reached"
	case p.Patience > 0 && made-o.Best >= p.Patience:
		return "its patience is spent"
	case made >= p.Trials:
		return "all trials are made"
	}
	return ""
}
