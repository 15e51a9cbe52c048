package memory

import (
	"cmp"
	"context"
	_ "embed"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/store"
)

//go:embed merge.md
var mergePrompt string

const (
	// A model is asked about two notes that share alike of their words, maxMerges times in a folder's pass.
	alike, maxMerges = 0.5, 5
)

// A Retired is a note that tidying has archived.
type Retired struct {
	Note
	Reason string `json:"reason"`
}

// A Tidier merges an agent's notes and ages them out. It leaves those that are Kept.
type Tidier struct {
	Index
	// MaxAge is how long a note may go unused. Zero is for ever.
	MaxAge time.Duration
	// Think is nil if only plain repeats are merged.
	Think  Thinker
	DryRun bool
}

// Tidy goes through one folder. What the wider ones say need not be said in it again.
func (t Tidier) Tidy(ctx context.Context, f Folder, wider ...Folder) (retired []Retired, err error) {
	notes, errOwn := Read(false, f)
	others, err := Read(false, wider...)
	if err = cmp.Or(errOwn, err); err != nil {
		return nil, err
	}
	retire := func(n Note, reason string) (err error) {
		if !t.DryRun {
			n, err = n.Archive(true)
		}
		n.Text = t.Masker.Mask(n.Text)
		retired = append(retired, Retired{n, reason})
		return err
	}
	// Of two that say the same, a person's stays, or else the newer.
	said := map[string]string{}
	for _, n := range slices.Concat(others, notes) {
		if n.Kept {
			said[n.gist()] = n.ID
		}
	}
	notes = slices.DeleteFunc(notes, func(n Note) bool { return n.Kept })
	slices.SortStableFunc(notes, func(a, b Note) int { return cmp.Or(b.Created.Compare(a.Created), b.used.Compare(a.used)) })
	var left []Note
	for _, n := range notes {
		switch same := said[n.gist()]; {
		case same != "":
			err = cmp.Or(err, retire(n, "it repeats "+same))
		case t.MaxAge > 0 && time.Since(n.used) > t.MaxAge:
			err = cmp.Or(err, retire(n, "it has not been recalled since "+n.used.Local().Format(time.DateOnly)))
		default:
			said[n.gist()], left = n.ID, append(left, n)
		}
	}
	if err == nil && t.Think != nil && !t.DryRun {
		err = t.mergeAlike(ctx, left, retire)
	}
	return retired, err
}

// gist is the same for texts that differ only in letter case, spacing and a full stop.
func (n Note) gist() string {
	return strings.TrimRight(strings.Join(strings.Fields(strings.ToLower(n.Text)), " "), ".!")
}

// mergeAlike is given the newest first.
func (t Tidier) mergeAlike(ctx context.Context, notes []Note, retire func(Note, string) error) error {
	sets := make([][]string, len(notes))
	for i, n := range notes {
		sets[i] = slices.Compact(slices.Sorted(slices.Values(words(n.Text))))
	}
	asked := 0
	for i := range notes {
		for j := i + 1; j < len(notes) && asked < maxMerges && sets[i] != nil; j++ {
			if overlap(sets[i], sets[j]) < alike {
				continue
			}
			pair := digest(notes[i].Text + "\x00" + notes[j].Text)
			if first, err := t.weighFirst(ctx, pair); err != nil {
				return err
			} else if !first {
				continue
			}
			asked++
			merged, err := t.merge(ctx, notes[i], notes[j], retire)
			if err != nil {
				return err
			} else if merged {
				sets[i], sets[j] = nil, nil
			}
		}
	}
	return nil
}

// overlap is the share of the words of two sorted sets that both have.
func overlap(a, b []string) float64 {
	both := 0
	for i, j := 0, 0; i < len(a) && j < len(b); {
		switch order := strings.Compare(a[i], b[j]); {
		case order < 0:
			i++
		case order > 0:
			j++
		default:
			i, j, both = i+1, j+1, both+1
		}
	}
	return float64(both) / float64(max(len(a)+len(b)-both, 1))
}

// weighFirst reports whether a pair is met for the first time, so that none is paid for twice.
func (t Tidier) weighFirst(ctx context.Context, pair string) (first bool, err error) {
	if n, err := store.One(t.Store.Read(ctx), store.Column[int], `SELECT count(*) FROM memory_pairs WHERE tenant = $1 AND pair = $2`, pair); err != nil || n > 0 {
		return false, err
	}
	err = t.Store.Write(ctx, func(tx *store.Tx) error {
		added, err := store.All(tx.Reader, store.Column[string], `INSERT INTO memory_pairs (tenant, pair) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING pair`, pair)
		first = len(added) > 0
		return err
	})
	return first, err
}

func (t Tidier) merge(ctx context.Context, newer, older Note, retire func(Note, string) error) (bool, error) {
	said, err := ask[struct{ Note string }](ctx, t.Think, mergePrompt, map[string]string{"older": t.Masker.Mask(older.Text), "newer": t.Masker.Mask(newer.Text)})
	words, unfit := Check(t.Masker.Mask(said.Note), MaxNote)
	if err != nil || unfit != nil {
		return false, err
	}
	// A person may have changed either while the model thought.
	for _, n := range []Note{newer, older} {
		if now := n.folder.read(filepath.Base(n.File), false); now.Kept || now.Text != n.Text {
			return false, nil
		}
	}
	origin := Origin{By: newer.By, How: ByMerging, Session: newer.Session, Task: newer.Task, Merged: older.ID + " and " + newer.ID}
	merged, err := newer.folder.Save(Note{Text: words, Origin: origin})
	for _, n := range []Note{newer, older} {
		if err == nil && n.ID != merged.ID {
			err = retire(n, "it is merged into "+merged.ID)
		}
	}
	return true, err
}
