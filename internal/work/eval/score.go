package eval

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"reeve/internal/agent/session"
	"reeve/internal/platform/text"
)

const (
	// z is the normal quantile of a two-sided 95% interval.
	z         = 1.959963984540054
	resamples = 2000
)

// An Estimate is a figure with its 95% interval.
type Estimate struct {
	Value float64 `json:"value"`
	// Low and High are absent where one task is all that the figure rests on.
	Low  *float64 `json:"low,omitempty"`
	High *float64 `json:"high,omitempty"`
}

// A Score is how one entrant has done.
type Score struct {
	Entrant  string `json:"entrant"`
	Tasks    int    `json:"tasks"`
	Verified int    `json:"verified"`
	// Share is null if nothing is scored.
	Share *Estimate `json:"share"`
	// CostUSD and Seconds are means for a task. The cost is null if that of any attempt is unknown.
	CostUSD *Estimate     `json:"cost_usd"`
	Seconds *Estimate     `json:"seconds"`
	Usage   session.Usage `json:"usage"`
}

// scores leaves out a task that any entrant has yet to finish, so that all are compared on the same.
func (e Evaluation) scores() (all []Score) {
	grid := e.Grid()
	tasks := slices.DeleteFunc(slices.Clone(e.Tasks), func(t Task) bool {
		return slices.ContainsFunc(e.Plan.Entrants, func(entrant Entrant) bool { return !grid.At(t.ID, entrant.Name).Scored })
	})
	for _, entrant := range e.Plan.Entrants {
		s := Score{Entrant: entrant.Name, Tasks: len(tasks), Usage: session.NoUsage()}
		var costs, seconds []float64
		for _, t := range tasks {
			a := grid.At(t.ID, entrant.Name)
			if s.Usage, seconds = s.Usage.And(a.Usage), append(seconds, float64(a.DurationMS)/1000); a.Verified {
				s.Verified++
			}
			if a.Usage.CostUSD != nil {
				costs = append(costs, *a.Usage.CostUSD)
			}
		}
		if s.Seconds = Bootstrap(seconds); len(costs) == len(tasks) {
			s.CostUSD = Bootstrap(costs)
		}
		if e.Plan.IsScored() {
			s.Share = Wilson(s.Verified, s.Tasks)
		}
		all = append(all, s)
	}
	return all
}

// Wilson returns a share with Wilson's score interval, which holds at 0 and 1 and for few tries. It is nil for none.
func Wilson(successes, tries int) *Estimate {
	if tries == 0 {
		return nil
	}
	n := float64(tries)
	p := float64(successes) / n
	centre := (p + z*z/(2*n)) / (1 + z*z/n)
	reach := z * math.Sqrt(p*(1-p)/n+z*z/(4*n*n)) / (1 + z*z/n)
	return &Estimate{p, new(min(max(centre-reach, 0), p)), new(max(min(centre+reach, 1), p))}
}

// Bootstrap returns a mean with its percentile interval, which is the same at every call. It is nil for no values.
func Bootstrap(values []float64) *Estimate {
	mean := func(pick func(i int) int) (sum float64) {
		for i := range values {
			sum += values[pick(i)]
		}
		return sum / float64(len(values))
	}
	if len(values) == 0 {
		return nil
	}
	e := &Estimate{Value: mean(func(i int) int { return i })}
	if len(values) == 1 {
		return e
	}
	random, means := rand.New(rand.NewPCG(1, 2)), make([]float64, resamples)
	for i := range means {
		means[i] = mean(func(int) int { return random.IntN(len(values)) })
	}
	slices.Sort(means)
	e.Low, e.High = &means[resamples/40], &means[resamples-1-resamples/40]
	return e
}

// Words returns the figure and its interval, each number written by word. A nil one is absent.
func (e *Estimate) Words(word func(float64) string, absent string) (figure, interval string) {
	switch {
	case e == nil:
		return absent, ""
	case e.Low == nil || e.High == nil:
		return word(e.Value), ""
	}
	return word(e.Value), word(*e.Low) + " to " + word(*e.High)
}

// Reasons counts the tasks that were dropped for each reason, the commonest first.
func (e Evaluation) Reasons() (all []Reason) {
	for _, t := range e.Dropped {
		i := slices.IndexFunc(all, func(r Reason) bool { return r.Why == t.Dropped })
		if i < 0 {
			i, all = len(all), append(all, Reason{Why: t.Dropped})
		}
		all[i].Tasks = append(all[i].Tasks, t)
	}
	slices.SortStableFunc(all, func(a, b Reason) int { return len(b.Tasks) - len(a.Tasks) })
	return all
}

// A Reason is why some tasks were dropped.
type Reason struct {
	Why   string
	Tasks []Task
}

// ShareWords words the share verified.
func (s Score) ShareWords() (figure, interval string) {
	return s.Share.Words(func(share float64) string {
		percent := math.Round(100 * share)
		// Only all is 100%, and only none is 0%.
		if 1e-9 < share && share < 1-1e-9 {
			percent = min(max(percent, 1), 99)
		}
		return fmt.Sprint(percent, "%")
	}, "not scored")
}

// CostWords words the cost of a task.
func (s Score) CostWords() (figure, interval string) {
	if figure, interval = s.CostUSD.Words(session.Dollars, "unknown"); s.CostUSD != nil && s.Usage.Estimated {
		figure = "about " + figure
	}
	return figure, interval
}

// TimeWords words the time of a task.
func (s Score) TimeWords() (figure, interval string) {
	return s.Seconds.Words(func(seconds float64) string { return text.TookMS(int64(seconds * 1000)) }, "unknown")
}
