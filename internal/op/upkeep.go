package op

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/jobs"
	"reeve/internal/platform/store"
	"reeve/internal/work/upkeep"
)

func upkeepOps() []Operation {
	return []Operation{Prune(), Collect(), OpenTask(), DeleteSession(), Backup(), Restore(), Repair(), Bundle()}
}

func upkeepFolds() []store.Fold { return []store.Fold{upkeep.Fold} }

type pruneJob struct{}

func (pruneJob) Kind() string { return "prune" }

func (n *Node) upkeepJobs() []jobs.Handler {
	return []jobs.Handler{hourly[tidyJob](n, "tidying memory", (*Node).tidyEverywhere), hourly[pruneJob](n, "pruning", func(n *Node, ctx context.Context) error {
		done, err := n.prune(ctx, PruneInput{})
		if done != (upkeep.Pruned{}) {
			n.Log.InfoContext(ctx, "pruned", "deleted", done)
		}
		return err
	})}
}

// PruneInput says whether to delete, or only to count.
type PruneInput struct {
	DryRun bool `json:"dry_run,omitempty" doc:"count what would go, and delete nothing"`
}

// Prune applies the retention settings, as a server does every hour.
func Prune() Op[PruneInput, upkeep.Pruned] {
	return define((*Node).prune, Spec{
		Name: "prune", Summary: "Delete what is older than the retention settings allow", Route: "POST /v1/prune", Scope: access.Admin,
	})
}

func (n *Node) prune(ctx context.Context, in PruneInput) (upkeep.Pruned, error) {
	// No default stands in for broken settings, which may say to keep everything.
	settings, err := n.userSettings()
	if err != nil {
		return upkeep.Pruned{}, err
	}
	return upkeep.Pruner{Store: n.Store, Data: n.Home.Data, Retention: settings.Retention, Now: time.Now(), DryRun: in.DryRun}.Prune(ctx)
}

// Deleted names a session that is gone.
type Deleted struct {
	ID string `json:"id"`
}

// DeleteSession deletes a session that is in the trash, without waiting for its time.
func DeleteSession() Op[SessionID, Deleted] {
	return define((*Node).deleteSession, Spec{
		Name: "session delete", Summary: "Delete a session that is in the trash, for good", Route: "DELETE /v1/sessions/{id}", Scope: access.Admin,
	})
}

func (n *Node) deleteSession(ctx context.Context, in SessionID) (Deleted, error) {
	var s session.Session
	err := n.write(ctx, func(tx *store.Tx) (err error) {
		if s, err = session.Find(tx.Reader, in.ID); err != nil || s.Shelf != session.Trash {
			return cmp.Or(err, hint.With(hint.Conflict.Refusef("session %s is not in the trash", s.ID), "Put it there first: reeve session trash %s", s.ID))
		}
		return upkeep.Delete(n.Store, tx, s.ID)
	})
	if _, held := errors.AsType[*store.HeldError](err); held {
		err = hint.With(hint.Conflict.Mark(fmt.Errorf("session %s is %w", s.ID, err)), "Wait for it to stop, and try again.")
	}
	if err != nil {
		return Deleted{}, err
	}
	return Deleted{s.ID}, upkeep.Sweep(ctx, n.Store, n.Home.Data)
}
