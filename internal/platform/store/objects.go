package store

import (
	"context"
	"errors"
	"net/url"

	"reeve/internal/platform/hint"
)

// maxInRow is the size of the largest blob that stays in the database when there is an object store.
const maxInRow = 32 << 10

// Objects is a store for the content of large blobs.
type Objects interface {
	Put(ctx context.Context, key string, data []byte) error
	Get(ctx context.Context, key string) ([]byte, error)
	Delete(ctx context.Context, key string) error
}

type stagedKey struct{}

// A staged blob is in the object store, and in no row yet.
type staged struct{ name, place string }

// PutBlob is Tx.PutBlob, but has no other writer wait while the content is sent to the object store.
func (s *Store) PutBlob(ctx context.Context, data []byte) (name string, err error) {
	r := s.Read(ctx)
	if name = blobName(data); s.objects != nil && len(data) > maxInRow && len(data) <= MaxBlob && r.CheckBlob(name) != nil {
		place, err := r.stage(name, data)
		if err != nil {
			return "", err
		}
		ctx = context.WithValue(ctx, stagedKey{}, staged{name, place})
	}
	err = s.Write(ctx, func(tx *Tx) (err error) {
		name, err = tx.PutBlob(data)
		return err
	})
	return name, err
}

// stage gives each upload a key of its own, so that deleting an old one can't take a new one with it.
func (r Reader) stage(name string, data []byte) (place string, err error) {
	place = url.PathEscape(r.tenant) + "/" + name + "-" + NewID()
	return place, r.objects.Put(r.ctx, place, data)
}

func (t *Tx) putObject(name string, data []byte) error {
	ready, _ := t.ctx.Value(stagedKey{}).(staged)
	kept, err := All(t.Reader, Column[string], `UPDATE blobs SET stored = $3 WHERE tenant = $1 AND hash = $2 AND pruned = 0 RETURNING hash`, name, t.Now.UnixMicro())
	switch {
	case err != nil, len(kept) > 0:
		if ready.name == name {
			t.deleteLater(ready.place)
		}
		return err
	case ready.name != name:
		if ready.place, err = t.stage(name, data); err != nil {
			return err
		}
	}
	return t.Exec(`INSERT INTO blobs (tenant, hash, size, stored, data, place) VALUES ($1, $2, $3, $4, '', $5)
		ON CONFLICT (tenant, hash) DO UPDATE SET stored = $4, pruned = 0, place = $5`, name, len(data), t.Now.UnixMicro(), ready.place)
}

func (r Reader) object(place string) ([]byte, error) {
	if r.objects == nil {
		return nil, hint.With(errors.New("the content is in an object store, and this node has none"), "Set REEVE_BLOB_URL as on the other nodes.")
	}
	return r.objects.Get(r.ctx, place)
}

func (t *Tx) dropObject(name string) error {
	place, err := Optional(One(t.Reader, Column[string], `SELECT place FROM blobs WHERE tenant = $1 AND hash = $2`, name))
	if place != "" && t.objects != nil {
		t.deleteLater(place)
	}
	return err
}

// deleteLater leaves an object behind if it fails, which costs only room.
func (t *Tx) deleteLater(place string) {
	t.after = append(t.after, func() { t.cluster.workers.Go(func() { _ = t.objects.Delete(t.ctx, place) }) })
}
