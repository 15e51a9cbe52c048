package rewind

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"reeve/internal/agent/session"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// A step is one change of one path.
type step struct {
	// seq is that of the snapshot that saw it, or of the rewind that made it.
	seq      int64
	who      Who
	from, to version
}

// Who is the author of a change, with the turn if that is one, or was at work as an unknown one made it.
type Who struct {
	By   Author `json:"by" doc:"turn, person or unknown"`
	Turn int    `json:"turn,omitempty"`
}

func (w Who) String() string {
	switch {
	case w.By == Agent:
		return fmt.Sprint("turn ", w.Turn)
	case w.likely():
		return fmt.Sprint("unknown, during turn ", w.Turn)
	}
	return string(w.By)
}

// likely reports a change that a turn has probably made, and a person may have.
func (w Who) likely() bool { return w.By == Unknown && w.Turn > 0 }

// A History is what has happened to a session's files, up to now.
type History struct {
	*Files
	// now is the snapshot that was taken to read it.
	now   Taken
	steps map[string][]step
	// missed has the changes in which one side is left out, by path.
	missed map[string]step
	// taken has the events that named a snapshot or failed to, by seq.
	taken    map[int64]Taken
	accepted map[string]bool
	listings map[string]listing
}

// History takes a snapshot, which it does not record, and compares all the session's.
func (f *Files) History(ctx context.Context, r store.Reader) (*History, error) {
	h := &History{Files: f, steps: map[string][]step{}, missed: map[string]step{}, listings: map[string]listing{}}
	h.taken, h.accepted = map[int64]Taken{}, map[string]bool{}
	var rewound int64
	var plan listing
	see := func(seq int64, t Taken) (err error) {
		if h.taken[seq] = t; t.Failed != "" {
			t.Tree = h.now.Tree
		} else if h.now.Tree != "" {
			err = f.compare(h.now.Tree, t.Tree, "", func(path string, from, to version) {
				s := step{seq, t.author(path), from, to}
				// However far a rewind got, its work is what matches its plan.
				if meant, ok := plan[path]; ok && meant == to {
					s.seq, s.who = rewound, Who{By: reeve}
				}
				h.add(path, s)
			})
		}
		h.now, plan = t, nil
		return err
	}
	head, err := r.Replay(f.session, 0, store.Each(
		store.Try(func(e store.Event, t Taken) error { return see(e.Seq, t) }),
		store.Try(func(e store.Event, w session.Rewound) (err error) {
			if w.Plan != "" {
				rewound = e.Seq
				plan, err = f.list(w.Plan)
			}
			return err
		}),
		store.On(func(a Accepted) {
			for _, id := range a.Hunks {
				h.accepted[id] = true
			}
		}),
	))
	if err != nil || h.now.Tree == "" {
		return h, err
	}
	// The cache may have lost what only a tool's edit brought in.
	for path := range h.steps {
		f.Pin(f.Whole(path))
	}
	tree, err := f.Snapshot(ctx)
	if err != nil {
		return nil, hint.With(err, "The conversation can still be rewound, with --conversation.")
	}
	return h, see(head+1, Taken{Tree: tree, Turn: h.now.Turn, By: h.now.next()})
}

func (h *History) add(path string, s step) {
	switch {
	case s.to.Mode == leftOut, s.from.Mode == leftOut && s.to.absent():
		h.missed[path] = s
	case s.from.Mode != leftOut:
		h.steps[path] = append(h.steps[path], s)
	}
}

// Now is the snapshot of the files as they are. It has no Tree if the session has had none.
func (h *History) Now() Taken { return h.now }

func (h *History) paths() []string { return slices.Sorted(maps.Keys(h.steps)) }

func (h *History) current(path string) (version, error) { return h.find(h.now.Tree, path, h.listings) }

// content returns that of a file or a link, and "" for all else.
func (o objects) content(v version) (string, error) {
	if !v.hasContent() {
		return "", nil
	}
	data, err := o.get(v.ID)
	return string(data), err
}
