package checkout

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"
)

// landingFile holds a checkout's last Landing.
const landingFile = "landing.json"

// Work is what a task has delivered to one repository: the changes from Base
// to Commit. With none, the two are the same.
type Work struct {
	Base   string `json:"base"`
	Commit string `json:"commit"`
	// Of is the folder of the task's record, from the data folder.
	Of string `json:"of,omitempty"`
}

// Work returns what a checkout of one repository has delivered. It is safe while
// another process uses the checkout. If the record is gone, it goes by the branch.
func (c *Checkout) Work(ctx context.Context) (Work, error) {
	r, err := c.recorded()
	if err != nil {
		return Work{}, err
	}
	w := Work{Base: cmp.Or(r.DeliveredOn, c.plan.Base), Commit: r.Delivered.Commit}
	if w.Of, err = filepath.Rel(c.dataDir, c.dir); err != nil {
		return Work{}, err
	}
	if r.Start == "" && r.Amended == nil {
		source, err := c.repository(ctx)
		if err == nil {
			w.Commit, err = source.Tip(ctx, c.plan.Branch)
		}
		if err != nil {
			return Work{}, err
		}
	}
	w.Commit = cmp.Or(w.Commit, w.Base)
	return w, nil
}

// A Landing says how much of a task's work a target has, which history alone
// can't once that has been squashed, rebased or reverted.
type Landing struct {
	// From the commit To on, the target has the changes from Base to Upto.
	To   string `json:"to"`
	Base string `json:"base"`
	Upto string `json:"upto"`
	// Reverted is set if it has had later ones too, and they were taken back.
	Reverted bool `json:"reverted,omitempty"`
}

// NoteLanding records a landing that is about to be made, or has been. It
// counts only while the target has its commit.
func (c *Checkout) NoteLanding(l Landing) error {
	landings := append([]Landing{l}, c.landings()...)
	if len(landings) > 1 && landings[1] == l {
		return nil
	}
	data, err := json.Marshal(landings[:min(len(landings), maxLandings)])
	if err != nil {
		return err
	}
	return c.write(landingFile, data)
}

// maxLandings bounds those that are kept, tried and made alike.
const maxLandings = 32

// landings returns the newest first. Without them a merge goes by history alone.
func (c *Checkout) landings() (all []Landing) {
	if data, _ := c.read(landingFile); json.Unmarshal(data, &all) != nil {
		return nil
	}
	return all
}

// A Span is the part of a task's work that a commit lacks.
type Span struct {
	// Since is where that part begins. If it is the work's own commit, nothing is lacking.
	Since string
	// Joins is set if the histories can be merged: the work's has no commit from
	// before Since that the other has dropped, or has had in another form.
	Joins bool
}

// Span returns the part of w that the commit onto lacks.
func (t Target) Span(ctx context.Context, w Work, onto string) (Span, error) {
	since := w.Base
	for _, l := range (&Checkout{dir: filepath.Join(t.dataDir, w.Of)}).landings() {
		if l.Base != w.Base {
			continue
		}
		if has, err := t.Store.Holds(ctx, onto, l.To); err != nil {
			return Span{}, err
		} else if has && l.Reverted {
			return Span{Since: l.Upto}, nil
		} else if has {
			since = l.Upto
			break
		}
	}
	if since == onto {
		return Span{since, true}, nil
	}
	shared, err := t.Store.MergeBase(ctx, onto, w.Commit)
	if err != nil {
		return Span{}, err
	}
	if has, err := t.Store.Holds(ctx, shared, since); err != nil || has {
		return Span{shared, true}, err
	}
	joins, err := t.Store.Covers(ctx, onto, since)
	return Span{since, joins}, err
}
