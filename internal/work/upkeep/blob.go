package upkeep

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"reeve/internal/agent/session"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// For how long an event needs the content of a blob that it names.
const (
	// forGood is an attachment, a picture that the agent saw, or a file that it overwrote.
	forGood = "always"
	// forAWhile is a long output or diff, which only a person reads.
	forAWhile = "output"
	// notAtAll is an attachment of a message that was withdrawn.
	notAtAll = "withdrawn"
)

// Fold is the store.Fold that keeps track of which blobs are needed. It refuses an
// event whose blob has been pruned since its sender looked.
func Fold(tx *store.Tx, e store.Event) error {
	for _, name := range e.Blobs {
		if err := tx.CheckBlob(name); errors.Is(err, store.ErrNotFound) {
			return hint.With(hint.Conflict.Refusef("blob %.12s has been deleted, as nothing named it for a day", name), "Store it again.")
		} else if err != nil {
			return err
		}
	}
	if err := NoteBlobs(tx, e); err != nil {
		return err
	}
	return store.Try(func(_ store.Event, w session.MessageWithdrawn) error {
		return tx.Exec(`UPDATE blob_uses SET need = $4, time = $5 WHERE tenant = $1 AND session = $2 AND message = $3`,
			e.Stream, w.Message, notAtAll, e.Time.UnixMicro())
	})(e)
}

// NoteBlobs is Fold for an event that is copied, whose blobs may be pruned already.
func NoteBlobs(tx *store.Tx, e store.Event) error {
	if len(e.Blobs) == 0 {
		return nil
	}
	var named struct {
		Output  string `json:"output_blob"`
		Diff    string `json:"diff_blob"`
		Message string `json:"message"`
	}
	// Whatever is not known to be an output is kept, also in an event of another shape.
	_ = json.Unmarshal(e.Data, &named)
	for _, name := range e.Blobs {
		need := forGood
		// One that the event names a second time has another part to play too.
		switch name {
		case named.Output:
			need, named.Output = forAWhile, ""
		case named.Diff:
			need, named.Diff = forAWhile, ""
		}
		err := tx.Exec(`INSERT INTO blob_uses (tenant, hash, session, seq, message, need, time) VALUES ($1, $2, $3, $4, $5, $6, $7)
			ON CONFLICT (tenant, hash, session, seq) DO UPDATE SET need = $8`, name, e.Stream, e.Seq, named.Message, need, e.Time.UnixMicro(), forGood)
		if err != nil {
			return err
		}
	}
	return nil
}

// PrunedBlobs counts the blobs of a session that have lost their content.
func PrunedBlobs(r store.Reader, sessionID string) (int, error) {
	return store.One(r, store.Column[int], `SELECT count(DISTINCT u.hash) FROM blob_uses u
		JOIN blobs b ON b.tenant = u.tenant AND b.hash = u.hash WHERE u.tenant = $1 AND u.session = $2 AND b.pruned > 0`, sessionID)
}

// A spare is a blob whose content nothing needs.
type spare struct {
	hash  string
	size  int64
	named bool
}

// selectSpare finds them, where $2 is the start of the grace and $3 that of
// retention.blobs. A session's diffs are needed while a person has to decide in it.
const selectSpare = `SELECT hash, CASE WHEN pruned = 0 THEN size ELSE 0 END, named FROM (
	SELECT hash, pruned, size, EXISTS (SELECT 1 FROM blob_uses u WHERE u.tenant = $1 AND u.hash = b.hash) AS named
	FROM blobs b WHERE tenant = $1 AND stored < $2 AND NOT EXISTS (SELECT 1 FROM shelved_blobs s WHERE s.tenant = $1 AND s.hash = b.hash) AND NOT EXISTS (
		SELECT 1 FROM blob_uses u WHERE u.tenant = $1 AND u.hash = b.hash AND CASE u.need
			WHEN '` + notAtAll + `' THEN u.time >= $2
			WHEN '` + forAWhile + `' THEN u.time >= $3 OR b.stored >= $3
				OR EXISTS (SELECT 1 FROM asks a WHERE a.tenant = $1 AND a.session = u.session AND a.decision = '')
			ELSE TRUE END)
	) AS spare WHERE (pruned = 0 OR NOT named) `

func scanSpare(row store.Row) (s spare, err error) {
	err = row.Scan(&s.hash, &s.size, &s.named)
	return s, err
}

func (p Pruner) blobs(ctx context.Context, done *Pruned) error {
	for after := ""; ; {
		spares, err := store.All(p.Store.Read(ctx), scanSpare, selectSpare+`AND hash > $4 ORDER BY hash LIMIT $5 + 0`,
			p.before(Grace), p.before(p.Retention.Blobs), after, batch)
		if err != nil {
			return err
		}
		for _, s := range spares {
			if after = s.hash; !p.DryRun {
				s, err = p.drop(ctx, s.hash)
			}
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			if done.Bytes += s.size; s.named {
				done.Emptied++
			} else if s.hash != "" {
				done.Blobs++
			}
		}
		if len(spares) < batch {
			return nil
		}
	}
}

// drop returns the zero spare if the blob has to stay after all.
func (p Pruner) drop(ctx context.Context, hash string) (s spare, err error) {
	err = p.Store.Write(ctx, func(tx *store.Tx) (err error) {
		s, err = store.Optional(store.One(tx.Reader, scanSpare, selectSpare+`AND hash = $4`, p.before(Grace), p.before(p.Retention.Blobs), hash))
		switch {
		case err != nil || s.hash == "":
			return err
		case !s.named:
			return tx.DeleteBlob(hash)
		}
		pruned, err := tx.PruneBlob(hash)
		if !pruned {
			s = spare{}
		}
		return err
	})
	return s, err
}
