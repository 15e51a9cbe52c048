package op

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"reeve/internal/agent/search"
	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/s3"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
	"reeve/internal/work/depot"
)

// MigrateInput names the database to move to.
type MigrateInput struct {
	To string `json:"to" value:"URL" required:"true" audit:"-" doc:"the URL of an empty PostgreSQL database; its password may be in PGPASSWORD"`
}

// Migrated says what was moved.
type Migrated struct {
	To     string `json:"to"`
	Rows   int64  `json:"rows"`
	Chains int    `json:"chains" doc:"how many were verified there"`
	Events int64  `json:"events"`
	// Broken names the streams whose chain was broken before, and is so in the same place.
	Broken []string `json:"broken,omitempty"`
}

// Migrate copies a home's database to PostgreSQL. The home's own stays as it is.
func Migrate() Op[MigrateInput, Migrated] {
	return define((*Node).migrate, Spec{Name: "migrate", Summary: "Move this home's data to PostgreSQL", Scope: access.Admin})
}

func (n *Node) migrate(ctx context.Context, in MigrateInput) (m Migrated, err error) {
	if n.Store.Shared() {
		return m, hint.With(hint.Invalidf("this home uses PostgreSQL already"), "Unset REEVE_DATABASE_URL to move its SQLite database.")
	} else if in.To == "" {
		return m, hint.Invalidf("give the database's URL with --to")
	}
	// The log is written now, so that nothing is written here after the copy.
	if err := n.write(ctx, func(*store.Tx) error { return nil }); err != nil {
		return m, err
	}
	if err := n.Store.Alone(); err != nil {
		return m, err
	}
	all, err := n.allGuests(ctx)
	all = append(all, n)
	for i := 0; i < len(all) && err == nil; i++ {
		err = all[i].vault().MakePortable(ctx)
	}
	if err != nil {
		return m, err
	}
	target, err := n.OpenShared(ctx, in.To)
	if err != nil {
		return m, err
	}
	defer func() { _ = target.Close() }()
	m.To = target.Where()
	if m.Rows, err = n.Store.CopyTo(ctx, target); err != nil {
		return m, err
	}
	err = n.compareChains(ctx, target, &m)
	for i := 0; i < len(all) && err == nil; i++ {
		own := target.ForTenant(cmp.Or(all[i].TenantName(), store.LocalTenant))
		err = cmp.Or(own.Write(ctx, search.Rebuild), all[i].shareAll(ctx, own))
	}
	return m, err
}

// shareAll puts the home's files, and the work of the tasks that have a checkout, where other nodes can have them.
func (n *Node) shareAll(ctx context.Context, target *store.Store) error {
	d := depot.Depot{Store: target, Home: n.Home, Log: n.Log}
	// What the home knows of shelves is of another database.
	if err := d.Forget(); err != nil {
		return err
	}
	r := n.Store.Read(ctx)
	return cmp.Or(d.KeepHome(ctx), board.Each(r, board.Filter{}, func(t board.Task) error {
		plan, err := t.Plan(r)
		if err != nil || !t.Fixed {
			return err
		}
		files := checkout.Open(n.Home.Data, t.ID, plan)
		return cmp.Or(d.Keep(ctx, files, target.Write, t), d.KeepTargets(ctx, files, target.Write))
	}))
}

// compareChains verifies each chain on both sides, and wants the same of each.
func (n *Node) compareChains(ctx context.Context, target *store.Store, m *Migrated) error {
	return n.Store.EachStream(ctx, func(tenant, stream string) error {
		events, head, errHere := n.Store.ForTenant(tenant).Read(ctx).Verify(stream)
		copied, copiedHead, errThere := target.ForTenant(tenant).Read(ctx).Verify(stream)
		_, broken := errors.AsType[*store.Break](errHere)
		switch {
		case errHere != nil && !broken:
			return errHere
		case copied != events || copiedHead != head || (errHere == nil) != (errThere == nil):
			return hint.With(errors.Join(fmt.Errorf("the copy of %s differs from event %d on", stream, copied+1), errThere), "This home is as it was. Don't use the copy.")
		case broken:
			m.Broken = append(m.Broken, stream)
		}
		m.Chains, m.Events = m.Chains+1, m.Events+events
		return nil
	})
}

// OpenShared opens a PostgreSQL database for this node's home, as its environment says.
func (n *Node) OpenShared(ctx context.Context, url string) (_ *store.Store, err error) {
	p := store.Postgres{URL: url}
	if given := n.Getenv("REEVE_LEASE_TIME"); given != "" {
		if p.Life, err = config.ParseDuration(given); err != nil || p.Life < time.Second {
			return nil, hint.Invalidf("REEVE_LEASE_TIME must be a time of 1s or more, such as 30s")
		}
	}
	if bucket := n.Getenv("REEVE_BLOB_URL"); bucket != "" {
		if p.Objects, err = s3.Open(bucket, n.Getenv); err != nil {
			return nil, err
		}
	}
	return store.OpenPostgres(ctx, n.Home.Data, p, Folds()...)
}
