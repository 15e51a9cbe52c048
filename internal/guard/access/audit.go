package access

import (
	"encoding/json"
	"math"
	"time"

	"reeve/internal/platform/store"
)

// An Entry of the audit log says who changed or approved what.
type Entry struct {
	ID        int64     `json:"id"`
	Time      time.Time `json:"time"`
	Actor     string    `json:"actor"`
	Operation string    `json:"operation"`
	// Made is the id of what the operation made, if anything.
	Made string `json:"made,omitempty"`
	// Input is what was asked, without secrets and the text of messages.
	Input json.RawMessage `json:"input"`
}

// Record adds an entry, masked, to the audit log.
func Record(tx *store.Tx, e Entry) error {
	return tx.Exec(`INSERT INTO audit (tenant, id, time, actor, operation, made, input)
		SELECT $1, coalesce(max(id), 0) + 1, $2, $3, $4, $5, $6 FROM audit WHERE tenant = $1`,
		tx.Now.UnixMicro(), e.Actor, e.Operation, e.Made, tx.MaskJSON(e.Input))
}

// Audit returns the entries before an id, or else the latest, newest first.
func Audit(r store.Reader, before int64, limit int) ([]Entry, error) {
	if before == 0 {
		before = math.MaxInt64
	}
	scan := func(row store.Row) (e Entry, err error) {
		var micros int64
		err = row.Scan(&e.ID, &micros, &e.Actor, &e.Operation, &e.Made, (*[]byte)(&e.Input))
		e.Time = store.Time(micros)
		return e, err
	}
	return store.All(r, scan, `SELECT id, time, actor, operation, made, input FROM audit WHERE tenant = $1 AND id < $2
		ORDER BY id DESC LIMIT $3`, before, limit)
}
