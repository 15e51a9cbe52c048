package store

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
)

// MaxBlob is the size of the largest blob, in bytes.
const MaxBlob = 64 << 20

// PutBlob stores data and returns its name, which is its SHA-256. Empty data is
// no blob, and has the empty name.
func (t *Tx) PutBlob(data []byte) (string, error) {
	switch {
	case len(data) == 0:
		return "", nil
	case len(data) > MaxBlob:
		return "", hint.TooLarge.Refusef("%d bytes are too many to store; the limit is %d MiB", len(data), MaxBlob>>20)
	}
	name := blobName(data)
	return name, t.Exec(`INSERT INTO blobs (tenant, hash, data) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, name, data)
}

// SetAside keeps data that the database must not hold in a private file beside
// it, and returns the file's path.
func (s *Store) SetAside(data []byte) (string, error) {
	dir := filepath.Join(filepath.Dir(s.path), "saved")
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

// Blob returns a blob's content, or ErrNotFound.
func (r Reader) Blob(name string) ([]byte, error) {
	return One(r, Column[[]byte], `SELECT data FROM blobs WHERE tenant = $1 AND hash = $2`, name)
}

func blobName(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
