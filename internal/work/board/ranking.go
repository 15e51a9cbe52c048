package board

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"

	"reeve/internal/platform/store"
)

// UmpireSchema is the JSON Schema of the answer of a judge that compares ways.
const UmpireSchema = `{"type":"object","required":["ranking","reason"],"properties":{"ranking":{"type":"array","items":{"type":"string"}},"reason":{"type":"string"}}}`

// A Place is how one way of a task has done, by all that it is ranked by.
type Place struct {
	Task string `json:"task"`
	// Proved is set if it ended verified, or done where there is nothing to check.
	Proved bool `json:"proved"`
	// Passed counts its checks that pass, Flags what the audit found, and Accepted the criteria that its judges accept.
	Passed   int `json:"passed"`
	Flags    int `json:"flags"`
	Accepted int `json:"accepted"`
	// Preferred is its place in the opinion of the judge that compared the best, from 1.
	Preferred int `json:"preferred,omitempty"`
	// Lines counts those that it adds and deletes.
	Lines int `json:"lines"`

	tree    string
	changed bool
}

// A Ranking has the best way first.
type Ranking struct {
	Places []Place
	// Opinion is the reason that the comparing judge gave.
	Opinion string
}

// size is what the smallest diff wins by. To do nothing is no way to win.
func (p Place) size() int {
	if !p.changed {
		return math.MaxInt
	}
	return p.Lines
}

// merit compares by checks, audit and criteria.
func merit(a, b Place) int {
	unproved := map[bool]int{false: 1}
	return cmp.Or(cmp.Compare(unproved[a.Proved], unproved[b.Proved]), cmp.Compare(b.Passed, a.Passed), cmp.Compare(a.Flags, b.Flags), cmp.Compare(b.Accepted, a.Accepted))
}

// Rank ranks the ways, as OfGoal gives them, by checks, then audit, then judge, then size of diff.
func (c *Contest) Rank(r store.Reader, ways []Task) (ranking Ranking, err error) {
	var said struct {
		Ranking []string `json:"ranking"`
		Reason  string   `json:"reason"`
	}
	for _, way := range ways {
		if way.ID == c.Umpire && way.Proof != nil {
			_ = json.Unmarshal(way.Proof.Output, &said) // A judge that answers badly has no say.
		}
		if slices.Contains(c.Rivals, way.ID) {
			place, errPlace := way.placing(r)
			ranking.Places, err = append(ranking.Places, place), cmp.Or(err, errPlace)
		}
	}
	for i := range ranking.Places {
		ranking.Places[i].Preferred = slices.Index(said.Ranking, ranking.Places[i].Task) + 1
	}
	ranking.Opinion = said.Reason
	slices.SortStableFunc(ranking.Places, func(a, b Place) int {
		last := len(said.Ranking) + 1
		return cmp.Or(merit(a, b), cmp.Compare(cmp.Or(a.Preferred, last), cmp.Or(b.Preferred, last)), cmp.Compare(a.size(), b.size()))
	})
	return ranking, err
}

func (t *Task) placing(r store.Reader) (Place, error) {
	p := Place{Task: t.ID, Proved: t.State.Succeeded()}
	ended, err := t.Evidence().Read(r)
	if ended == nil {
		return p, err
	}
	p.Flags, p.tree, p.changed = len(ended.Flags), ended.Tree, ended.ChangedFiles > 0
	for _, c := range ended.Checks {
		if c.Passed && !c.Stale {
			p.Passed++
		}
	}
	for _, j := range ended.Judgements {
		if j.Passed && !j.Stale {
			p.Accepted++
		}
	}
	for _, c := range ended.Changes {
		p.Lines += c.Added + c.Deleted
	}
	// Only the first files are listed, and each of the rest has a line at least.
	p.Lines += ended.ChangedFiles - len(ended.Changes)
	return p, err
}

// Tied returns the best ways that differ, and that only a judge or their size can tell apart.
func (r Ranking) Tied() (ids []string) {
	var trees []string
	for _, p := range r.Places {
		if merit(p, r.Places[0]) == 0 && !slices.Contains(trees, p.tree) {
			ids, trees = append(ids, p.Task), append(trees, p.tree)
		}
	}
	return ids
}
