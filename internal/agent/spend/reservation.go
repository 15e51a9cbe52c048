package spend

import (
	"context"

	"reeve/internal/platform/store"
)

// reserve sets an amount aside until the call's receipt. It notes the epoch of
// the session's lease, which tells this holder from the next.
func reserve(tx *store.Tx, p Payer, purpose string, amount, estimate float64) error {
	return tx.Exec(`INSERT INTO reservations (tenant, session, purpose, workspace, turn, day, amount, estimate, epoch)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, (SELECT epoch FROM leases WHERE tenant = $1 AND name = $2))
		ON CONFLICT (tenant, session, purpose) DO UPDATE SET
			turn = $5, day = $6, amount = $7, estimate = $8, epoch = excluded.epoch, abandoned = FALSE`,
		p.Session, purpose, p.Workspace, p.Turn, p.Day, amount, estimate)
}

// release frees a call's reservation. Those of the session's earlier holders go too.
func release(tx *store.Tx, sessionID, purpose string) error {
	return tx.Exec(`DELETE FROM reservations WHERE tenant = $1 AND session = $2
		AND (purpose = $3 OR epoch <> (SELECT epoch FROM leases WHERE tenant = $1 AND name = $2))`, sessionID, purpose)
}

// A holder is the process that ran a session under one epoch of its lease.
type holder struct {
	session  string
	epoch    int64
	replaced bool
}

// reclaim frees what dead processes had set aside. Their calls count as spent, at
// the estimates that recovery gives them.
//
// Every waiting call does this again and again, and each probe of a lease takes
// the write lock. So it goes in random order, and stops after a few live holders.
func reclaim(ctx context.Context, s *store.Store) error {
	const mostHolders, mostAlive = 1000, 3
	scan := func(row store.Row) (h holder, err error) {
		err = row.Scan(&h.session, &h.epoch, &h.replaced)
		return h, err
	}
	holders, err := store.All(s.Read(ctx), scan, `SELECT r.session, r.epoch, r.epoch <> l.epoch FROM reservations r
		JOIN leases l ON l.tenant = $1 AND l.name = r.session WHERE r.tenant = $1 AND NOT r.abandoned ORDER BY random() LIMIT $2`, mostHolders)
	for i, alive := 0, 0; i < len(holders) && alive < mostAlive && err == nil; i++ {
		var held bool
		if held, err = s.Held(ctx, holders[i].session); held && !holders[i].replaced {
			alive++
		} else if err == nil {
			err = s.Write(ctx, holders[i].abandon)
		}
	}
	return err
}

func (h holder) abandon(tx *store.Tx) error {
	return tx.Exec(`UPDATE reservations SET abandoned = TRUE WHERE tenant = $1 AND session = $2 AND epoch = $3`, h.session, h.epoch)
}
