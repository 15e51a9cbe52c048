package store

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"time"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
)

// MaxBlob is the size of the largest blob, in bytes.
const MaxBlob = 64 << 20

// ErrPruned is returned for a blob of which only the name is left.
var ErrPruned = errors.New("pruned")

// PutBlob stores data and returns its name, which is its SHA-256. Empty data is
// no blob, and has the empty name. A blob that was pruned is whole again.
func (t *Tx) PutBlob(data []byte) (string, error) {
	switch {
	case len(data) == 0:
		return "", nil
	case len(data) > MaxBlob:
		return "", hint.TooLarge.Refusef("%d bytes are too many to store; the limit is %d MiB", len(data), MaxBlob>>20)
	}
	name := blobName(data)
	if t.objects != nil && len(data) > maxInRow {
		return name, t.putObject(name, data)
	}
	return name, t.Exec(`INSERT INTO blobs (tenant, hash, size, stored, data) VALUES ($1, $2, $3, $4, $5) ON CONFLICT (tenant, hash)
		DO UPDATE SET stored = $4, pruned = 0, data = CASE WHEN blobs.pruned > 0 THEN excluded.data ELSE blobs.data END`,
		name, len(data), t.Now.UnixMicro(), data)
}

// SetAside keeps data that the database must not hold in a private file beside
// it, and returns the file's path.
func (s *Store) SetAside(data []byte) (string, error) {
	dir := filepath.Join(s.dir, "saved")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	f, err := os.CreateTemp(dir, "")
	if err != nil {
		return "", err
	}
	_, err = f.Write(data)
	return f.Name(), errors.Join(err, f.Sync(), f.Close())
}

// SaveBlob writes a blob to a file at a path under the database's folder, and
// returns the file's whole path.
func (t *Tx) SaveBlob(name, path string) (string, error) {
	data, err := t.Blob(name)
	if err != nil {
		return "", err
	}
	path = filepath.Join(t.dir, path)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	return fspath.Real(path), os.WriteFile(path, data, 0o600)
}

// Blob returns a blob's content, or ErrNotFound or ErrPruned.
func (r Reader) Blob(name string) ([]byte, error) {
	var place string
	scan := func(row Row) (data []byte, err error) {
		var pruned int64
		if err = row.Scan(&pruned, &place, &data); err == nil && len(data) == 0 {
			err = prunedAt(name, pruned)
		}
		return data, err
	}
	data, err := One(r, scan, `SELECT pruned, place, data FROM blobs WHERE tenant = $1 AND hash = $2`, name)
	if err != nil || place == "" {
		return data, err
	}
	return r.object(place)
}

// CheckBlob returns the error that Blob would, without reading the content.
func (r Reader) CheckBlob(name string) error {
	pruned, err := One(r, Column[int64], `SELECT pruned FROM blobs WHERE tenant = $1 AND hash = $2`, name)
	if err != nil {
		return err
	}
	return prunedAt(name, pruned)
}

func prunedAt(name string, micros int64) error {
	if micros == 0 {
		return nil
	}
	return hint.With(hint.NotFound.Refusef("blob %.12s was %w on %s", name, ErrPruned, Time(micros).Local().Format(time.DateOnly)),
		"It was older than retention.blobs, or its message was withdrawn. Storing the same content brings it back.")
}

// PruneBlob drops a blob's content and keeps its name, so that the chains which
// name it still verify. One that is damaged stays, so that they still don't.
func (t *Tx) PruneBlob(name string) (pruned bool, err error) {
	data, err := t.Blob(name)
	if err != nil || blobName(data) != name {
		return false, err
	}
	return true, cmp.Or(t.dropObject(name), t.Exec(`UPDATE blobs SET pruned = $3, data = '', place = '' WHERE tenant = $1 AND hash = $2`, name, t.Now.UnixMicro()))
}

// DeleteBlob forgets one that nothing names.
func (t *Tx) DeleteBlob(name string) error {
	return cmp.Or(t.dropObject(name), t.Exec(`DELETE FROM blobs WHERE tenant = $1 AND hash = $2`, name))
}

func blobName(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
