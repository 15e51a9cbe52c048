package upkeep

import "reeve/internal/platform/store"

// Counts says how much a store holds.
type Counts struct {
	Sessions  int64 `json:"sessions"`
	Trashed   int64 `json:"trashed"`
	Due       int64 `json:"due"`
	Events    int64 `json:"events"`
	Queued    int64 `json:"queued_messages"`
	OpenAsks  int64 `json:"open_asks"`
	Blobs     int64 `json:"blobs"`
	BlobBytes int64 `json:"blob_bytes"`
	Audit     int64 `json:"audit_entries"`
}

// Count counts. Every change leaves an audit entry, so only a blank store gives zero.
func Count(r store.Reader) (Counts, error) {
	scan := func(row store.Row) (c Counts, err error) {
		err = row.Scan(&c.Sessions, &c.Trashed, &c.Due, &c.Events, &c.Queued, &c.OpenAsks, &c.Blobs, &c.BlobBytes, &c.Audit)
		return c, err
	}
	return store.One(r, scan, `SELECT
		(SELECT count(*) FROM sessions WHERE tenant = $1),
		(SELECT count(*) FROM sessions WHERE tenant = $1 AND shelf = 'trash'),
		(SELECT count(*) FROM sessions WHERE tenant = $1 AND due > 0),
		(SELECT coalesce(sum(seq), 0) FROM streams WHERE tenant = $1),
		(SELECT count(*) FROM inbox WHERE tenant = $1),
		(SELECT count(*) FROM asks WHERE tenant = $1 AND decision = ''),
		(SELECT count(*) FROM blobs WHERE tenant = $1),
		(SELECT coalesce(sum(size), 0) FROM blobs WHERE tenant = $1 AND pruned = 0),
		(SELECT count(*) FROM audit WHERE tenant = $1)`)
}
