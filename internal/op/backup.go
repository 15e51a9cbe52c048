package op

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/guard/secret"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/study"
	"reeve/internal/work/upkeep"
)

const mediaZip = "application/zip"

// Backup copies the home, which may be in use. It is a POST so that the audit log
// has it.
func Backup() Op[struct{}, Document] {
	backup := func(n *Node, ctx context.Context, _ struct{}) (Document, error) {
		guests, err := n.allGuests(ctx)
		var homes []upkeep.Backup
		for _, each := range append([]*Node{n}, guests...) {
			errGather := each.gatherHome(ctx)
			masker, errMasker := each.settingsMasker(ctx)
			homes, err = append(homes, upkeep.Backup{Store: n.Store, Home: each.Home, Mask: masker.Mask}), cmp.Or(err, errGather, errMasker)
		}
		homes[0].Tenants = homes[1:]
		return Document{mediaZip, func(w io.Writer) error { return homes[0].Write(ctx, w) }}, err
	}
	return define(backup, Spec{
		Name: "backup", Summary: "Save sessions, settings and agents as one file, without keys", Route: "POST /v1/backup", Scope: access.Admin,
	})
}

// RestoreInput names a backup.
type RestoreInput struct {
	File        string `json:"file" arg:"FILE" doc:"a file that reeve backup wrote"`
	Force       bool   `json:"force,omitempty" doc:"move aside what the home holds"`
	AllowBroken bool   `json:"allow_broken,omitempty" doc:"restore it even if a ledger in it does not verify"`
}

// Restored says what came of a restore.
type Restored struct {
	upkeep.Manifest
	Sessions int `json:"sessions"`
	// Paused are the sessions that were at work, and Broken those that don't verify.
	Paused []string `json:"paused"`
	Broken []string `json:"broken,omitempty"`
	// Aside are the folders that hold what was in the home.
	Aside []string `json:"aside,omitempty"`
}

// Restore replaces the home's data with a backup's. The node may have no store, as
// when its database is damaged, and is given the restored one.
func Restore() Op[RestoreInput, Restored] {
	return define((*Node).restore, Spec{Name: "restore", Summary: "Bring a backup back, keeping what the home holds", Scope: access.Admin})
}

func (n *Node) restore(ctx context.Context, in RestoreInput) (done Restored, err error) {
	if n.Getenv("REEVE_DATABASE_URL") != "" {
		return done, hint.With(hint.Invalidf("a backup is restored to SQLite, and this home uses PostgreSQL"),
			"Restore it with REEVE_DATABASE_URL unset, and then move it to an empty database with: reeve migrate --to URL")
	}
	backup, err := upkeep.Unpack(ctx, in.File, n.Home)
	defer backup.Discard()
	if err != nil {
		return done, err
	}
	done = Restored{Manifest: backup.Manifest, Paused: []string{}}
	if err := done.review(ctx, backup.Dir()); err != nil {
		return done, hint.With(fmt.Errorf("the database in %s can't be used: %w", in.File, err), "Nothing was changed. Take another backup, or upgrade Reeve if a newer one wrote this.")
	}
	if len(done.Broken) > 0 && !in.AllowBroken {
		return done, hint.With(hint.Invalidf("in %s, the ledger of session %s is broken (%d in all)", in.File, done.Broken[0], len(done.Broken)),
			"Nothing was changed. Take another backup, or add --allow-broken.")
	}
	var blank bool
	if n.Store != nil {
		counts, err := upkeep.Count(n.Store.Read(ctx))
		blank = errors.Join(err, n.Store.Close()) == nil && counts == upkeep.Counts{}
	}
	if done.Aside, err = backup.Install(in.Force, blank); err != nil {
		return done, err
	}
	n.Store, err = store.Open(ctx, n.Home.Data, Folds()...)
	return done, cmp.Or(err, n.depot().Forget())
}

// review checks the store in dir, and pauses its work before any server can see it.
func (done *Restored) review(ctx context.Context, dir string) (err error) {
	s, err := store.Open(ctx, dir, Folds()...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := s.Check(ctx); err != nil {
		return err
	}
	tenants, err := access.Tenants(s.ForTenant(store.Directory).Read(ctx))
	for _, t := range append(tenants, access.Tenant{Name: store.LocalTenant}) {
		err = cmp.Or(err, done.reviewTenant(ctx, s.ForTenant(t.Name), dir))
	}
	// Only the database's own file is installed.
	return cmp.Or(err, s.Checkpoint(ctx))
}

func (done *Restored) reviewTenant(ctx context.Context, s *store.Store, dir string) error {
	masker, err := secret.NewMasker(dir, nil)
	if err != nil {
		return err
	}
	err = upkeep.EachSession(ctx, s, func(id string) error {
		done.Sessions++
		broken, err := breakIn(s.Read(ctx), id)
		if err != nil {
			return err
		}
		busy, err := inFlight(s.Read(ctx), id)
		if busy && err == nil {
			done.Paused, err = append(done.Paused, id), pause(ctx, s, masker, id)
		}
		if broken == nil {
			return err
		}
		// It may be too damaged to pause, and must not run all the same.
		done.Broken = append(done.Broken, id)
		return s.Write(ctx, func(tx *store.Tx) error { return session.SetDue(tx, id, time.Time{}) })
	})
	return cmp.Or(err, pauseStudies(ctx, s))
}

// pauseStudies keeps a server from paying again for those that it may have finished after the backup.
func pauseStudies(ctx context.Context, s *store.Store) error {
	return s.Write(ctx, func(tx *store.Tx) error {
		ids, err := study.Due(tx.Reader)
		for _, id := range ids {
			// The cancel stops its clock, or the age of the backup would count against its time cap.
			err = cmp.Or(err, tx.Append(id, study.CancelRequested{By: "a restore"},
				study.Ended{Outcome: session.Aborted, Reason: "it was restored from a backup, and may have gone on after that"}))
		}
		return err
	})
}

// breakIn returns the first fault in a session's chain, or nil.
func breakIn(r store.Reader, id string) (*store.Break, error) {
	_, _, err := r.Verify(id)
	if broken, ok := errors.AsType[*store.Break](err); ok {
		return broken, nil
	}
	return nil, err
}

// inFlight reports whether a session has work that may have gone on after the backup.
func inFlight(r store.Reader, id string) (bool, error) {
	s, errSession := session.Find(r, id)
	stands, err := standingOf(r, id)
	return !s.Due.IsZero() || stands.open() || stands.queued > 0 || stands.result.Outcome == session.NeedsPerson ||
		stands.result.Outcome == session.Interrupted, errors.Join(errSession, err)
}

// pause leaves a session for a person to go on with. Its messages stay in the inbox,
// and no call that it had planned is ever run, not even one that was allowed.
func pause(ctx context.Context, s *store.Store, masker *secret.Masker, id string) error {
	runner, err := session.Take(ctx, s, id, masker, nil)
	if err != nil {
		return err
	}
	err = runner.Write(ctx, func(tx *store.Tx) error {
		stands, err := standingOf(tx.Reader, id)
		ended := unstarted(session.Aborted, "it was at work when the backup was made, and may have gone on after that")
		if ended.Hint = "Look at its files, then: reeve session resume " + id; stands.open() {
			ended.Run = stands.run.Run
		}
		unknown := session.ToolFinished{Status: session.ToolUnknown, Brief: "outcome unknown",
			Output: "Outcome unknown: this session was restored from a backup, and the call may have run since. Look at the current state before you repeat it."}
		own, errOwn := session.Find(tx.Reader, id)
		err = cmp.Or(err, errOwn, ask.WithdrawAll(tx, id), closeCalls(tx, id, unknown), session.SetDue(tx, id, time.Time{}), tx.Append(id, ended))
		// Its task may be waiting for an ask that is now withdrawn.
		if err == nil && own.Task != "" {
			_, err = board.Change(tx, own.Task, nil)
		}
		return err
	})
	return errors.Join(err, runner.Release(ctx))
}
