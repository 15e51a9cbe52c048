package op

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/search"
	"reeve/internal/agent/session"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/upkeep"
)

const (
	// largeLog is a size that the write-ahead log reaches only if something held it back.
	largeLog = 64 << 20
	// maxFaults is how many faults one finding names.
	maxFaults = 5
)

// A fault is something amiss in the home.
type fault struct {
	what string
	// mend is nil for what must stay as it is.
	mend func() error
}

// An inspection looks for one kind of fault.
type inspection struct {
	name, sound string
	// Either home finds those of the home, or session those of each session.
	home    func(context.Context) ([]fault, error)
	session func(ctx context.Context, id string) ([]fault, error)
}

// examineHome looks for all that a repair mends, and mends it if told to.
func (n *Node) examineHome(ctx context.Context, repair bool) (findings []Finding) {
	for _, i := range []inspection{
		{name: "files", sound: "private, with nothing left over", home: n.fileFaults},
		{name: "chains", sound: "every ledger is as it was written", session: n.chainFaults},
		{name: "locks", sound: "each has a live holder", home: n.lockFaults},
		{name: "sessions", sound: "none is stuck", session: n.sessionFaults},
		{name: "search", sound: "the index agrees with the ledgers", home: n.indexFaults, session: n.passageFaults},
		{name: "log", sound: "the write-ahead log is small", home: n.logFaults},
	} {
		findings = append(findings, n.inspect(ctx, i, repair))
	}
	return findings
}

func (n *Node) inspect(ctx context.Context, i inspection, repair bool) Finding {
	f := Finding{Name: i.name, Status: Sound, Detail: i.sound}
	var named []string
	var count int
	note := func(faults []fault, err error) error {
		for _, fault := range faults {
			if count++; count <= maxFaults {
				named = append(named, fault.what)
			}
			switch {
			case fault.mend == nil:
				f.Status, f.Fix = Broken, "No ledger is ever rewritten. Restore a backup, or trash and delete the session."
			case repair:
				err = cmp.Or(err, fault.mend())
			default:
				f.Status, f.Fix = Weak, "Mend it with: reeve doctor --repair"
			}
		}
		return err
	}
	var err error
	if i.home != nil {
		err = note(i.home(ctx))
	}
	if i.session != nil && err == nil {
		err = upkeep.EachSession(ctx, n.Store, func(id string) error {
			// One that is deleted meanwhile has no faults.
			return note(store.Optional(i.session(ctx, id)))
		})
	}
	if err != nil || count == 0 {
		return found(i.name, i.sound, err)
	}
	if f.Detail = strings.Join(named, "; "); count > maxFaults {
		f.Detail += fmt.Sprintf("; and %d more", count-maxFaults)
	}
	if f.Status == Sound {
		f.Detail = "mended: " + f.Detail
	}
	return f
}

func (n *Node) fileFaults(context.Context) (faults []fault, _ error) {
	private := func(path string, stat func(string) (os.FileInfo, error)) {
		if info, err := stat(path); err == nil && info.Mode()&os.ModeSymlink == 0 && info.Mode().Perm()&0o077 != 0 {
			faults = append(faults, fault{"others have access to " + path, func() error { return os.Chmod(path, info.Mode()&^0o077) }})
		}
	}
	for _, dir := range slices.Compact([]string{n.Home.Config, n.Home.Data}) {
		private(dir, os.Stat)
		if err := fspath.EachAbandoned(dir, func(s fspath.Scratch) error {
			faults = append(faults, fault{"a backup or restore left " + s.Dir, s.Remove})
			return nil
		}); err != nil {
			return nil, err
		}
	}
	for _, name := range []string{store.File, store.File + "-wal", store.File + "-shm", "token", "secrets.json", "secrets.key", "placeholder.key", "saved", "attachments"} {
		private(filepath.Join(n.Home.Data, name), os.Lstat)
	}
	return faults, nil
}

func (n *Node) chainFaults(ctx context.Context, id string) ([]fault, error) {
	broken, err := breakIn(n.Store.Read(ctx), id)
	if broken == nil {
		return nil, err
	}
	_, err = session.Find(n.Store.Read(ctx), id)
	return []fault{{what: fmt.Sprintf("session %s: %v", id, broken)}}, err
}

func (n *Node) lockFaults(ctx context.Context) (faults []fault, _ error) {
	names, err := n.Store.Locked()
	for i := 0; i < len(names) && err == nil; i++ {
		var held bool
		if held, err = n.Store.Held(ctx, names[i]); !held {
			faults = append(faults, fault{"a dead process held " + names[i], func() error { return n.takeOver(ctx, names[i]) }})
		}
	}
	return faults, err
}

// takeOver takes a lease and gives it up again, which sets right what its last
// holder left. If another process has taken it meanwhile, that one does so.
func (n *Node) takeOver(ctx context.Context, name string) error {
	masker, err := n.settingsMasker(ctx)
	if err != nil {
		return err
	}
	runner, err := session.Take(ctx, n.Store, name, masker, nil)
	if errors.Is(err, hint.Conflict) {
		return nil
	} else if err != nil {
		return err
	}
	return runner.Release(ctx)
}

func (n *Node) sessionFaults(ctx context.Context, id string) (faults []fault, _ error) {
	if held, err := n.Store.Held(ctx, id); err != nil || held {
		return nil, err
	}
	r := n.Store.Read(ctx)
	_, started, errStarted := store.Last[session.TurnStarted](r, id)
	_, ended, errEnded := store.Last[session.TurnEnded](r, id)
	if started > ended {
		faults = append(faults, fault{"session " + id + " has a turn that no process runs", func() error { return n.takeOver(ctx, id) }})
	}
	_, wrong, err := rightDue(r, id, time.Now())
	if wrong {
		faults = append(faults, fault{"session " + id + " is out of step with the workers' list", func() error {
			return n.Store.Write(ctx, func(tx *store.Tx) error {
				due, wrong, err := rightDue(tx.Reader, id, tx.Now)
				if err != nil || !wrong {
					return err
				}
				return session.SetDue(tx, id, due)
			})
		}})
	}
	return faults, cmp.Or(errStarted, errEnded, err)
}

// rightDue returns from when a session should be due, if it plainly is not. Work
// that a person stopped or a command left is never started, and a resume stands.
func rightDue(r store.Reader, id string, now time.Time) (due time.Time, wrong bool, _ error) {
	s, errSession := session.Find(r, id)
	stands, err := standingOf(r, id)
	if err = cmp.Or(errSession, err); err != nil {
		return due, false, err
	}
	due, outcome := stands.due(now), stands.result.Outcome
	switch {
	case s.Shelf == session.Trash:
		return time.Time{}, !s.Due.IsZero(), nil
	case !s.Due.IsZero():
		return due, due.IsZero() && !stands.open() && (outcome == session.Completed || outcome == session.Verified), nil
	case stands.open():
		return due, stands.run.Served, nil
	}
	return due, !due.IsZero() && outcome != session.Aborted && (stands.run.Served || stands.queued > 0), nil
}

func (n *Node) indexFaults(ctx context.Context) ([]fault, error) {
	if search.Sound(ctx, n.Store) {
		return nil, nil
	}
	return []fault{{"the index is damaged", func() error { return n.Store.Write(ctx, search.Rebuild) }}}, nil
}

func (n *Node) passageFaults(ctx context.Context, id string) ([]fault, error) {
	if stale, err := search.Stale(n.Store.Read(ctx), id); err != nil || !stale {
		return nil, err
	}
	return []fault{{"the index differs from session " + id, func() error {
		return n.Store.Write(ctx, func(tx *store.Tx) error { return search.Reindex(tx, id) })
	}}}, nil
}

func (n *Node) logFaults(ctx context.Context) ([]fault, error) {
	_, size := n.Store.Sizes()
	if size < largeLog {
		return nil, nil
	}
	return []fault{{fmt.Sprintf("the write-ahead log takes %d MiB", size>>20), func() error { return n.Store.Checkpoint(ctx) }}}, nil
}
