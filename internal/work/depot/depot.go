// Package depot keeps, in the shared database, the files that the nodes of a cluster must all be able to have:
// the settings and notes of the home, each checkout's last snapshot, and the branches of Reeve's clones. A node's disk is
// then only a cache, and losing it loses at most the turns that were under way. On SQLite the package does nothing.
package depot

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

const (
	// Dir is the folder of the data folder that says how far this node has followed each shelf.
	Dir = "depot"
	// A file is stored in pieces of pieceSize, and has at most maxPieces.
	pieceSize, maxPieces = 8 << 20, 128
	// maxItems is how many files one shelf has at most.
	maxItems = 50_000
)

// A Depot is one tenant's, as one node sees it.
type Depot struct {
	Store *store.Store
	Home  config.Home
	Log   *slog.Logger
}

// A Write is a transaction, which a lease may fence.
type Write func(context.Context, func(*store.Tx) error) error

// An item is a file on a shelf, as of a version of that. One that has been deleted has no mode.
type item struct {
	name    string
	version int64
	blobs   string
	mode    fs.FileMode
}

// since returns the items that have changed after a version, in the order that they did.
func (d Depot) since(ctx context.Context, shelf string, version int64) ([]item, error) {
	return store.All(d.Store.Read(ctx), func(row store.Row) (i item, err error) {
		err = row.Scan(&i.name, &i.version, &i.blobs, &i.mode)
		return i, err
	}, `SELECT name, version, blobs, mode FROM shelved WHERE tenant = $1 AND shelf = $2 AND version > $3 ORDER BY version, name LIMIT $4`, shelf, version, maxItems)
}

func versionOf(r store.Reader, shelf string) (int64, error) {
	return store.One(r, store.Column[int64], `SELECT coalesce(max(version), 0) FROM shelved WHERE tenant = $1 AND shelf = $2`, shelf)
}

// put stores items as the next version of a shelf, and returns that.
func put(tx *store.Tx, shelf string, items ...item) (version int64, err error) {
	version, err = versionOf(tx.Reader, shelf)
	version++
	for _, i := range items {
		err = cmp.Or(err,
			tx.Exec(`DELETE FROM shelved_blobs WHERE tenant = $1 AND shelf = $2 AND name = $3`, shelf, i.name),
			tx.Exec(`INSERT INTO shelved (tenant, shelf, name, version, blobs, mode) VALUES ($1, $2, $3, $4, $5, $6)
				ON CONFLICT (tenant, shelf, name) DO UPDATE SET version = $4, blobs = $5, mode = $6`, shelf, i.name, version, i.blobs, int64(i.mode)))
		for blob := range strings.FieldsSeq(i.blobs) {
			err = cmp.Or(err, tx.Exec(`INSERT INTO shelved_blobs (tenant, hash, shelf, name) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`, blob, shelf, i.name))
		}
	}
	return version, err
}

// A slicer cuts what is written to it into pieces.
type slicer struct {
	name  string
	piece []byte
	names []string
	keep  func([]byte) (string, error)
}

func (s *slicer) Write(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		room := min(pieceSize-len(s.piece), len(p)-n)
		if s.piece, n = append(s.piece, p[n:n+room]...), n+room; len(s.piece) == pieceSize {
			err = s.cut()
		}
	}
	return n, err
}

func (s *slicer) cut() error {
	if len(s.piece) == 0 {
		return nil
	} else if len(s.names) == maxPieces {
		return hint.TooLarge.Refusef("%q is over %d MiB, which is too much to share with the other nodes", s.name, maxPieces*pieceSize>>20)
	}
	name, err := s.keep(s.piece)
	s.piece, s.names = s.piece[:0], append(s.names, name)
	return err
}

func slice(name string, write func(io.Writer) error, keep func([]byte) (string, error)) (item, error) {
	s := &slicer{name: name, keep: keep}
	err := write(s)
	if err == nil {
		err = s.cut()
	}
	return item{name: name, blobs: strings.Join(s.names, " "), mode: 0o600}, err
}

// stage stores a file's content. Until it is put on a shelf, retention may take that after its grace.
func (d Depot) stage(ctx context.Context, name string, write func(io.Writer) error) (item, error) {
	return slice(name, write, func(piece []byte) (string, error) { return d.Store.PutBlob(ctx, piece) })
}

// digest is what stage would return, and stores nothing.
func digest(name string, write func(io.Writer) error) (item, error) {
	return slice(name, write, func(piece []byte) (string, error) { return fmt.Sprintf("%x", sha256.Sum256(piece)), nil })
}

func bytesOf(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

// A content reads an item a piece at a time.
type content struct {
	from  store.Reader
	blobs []string
	piece bytes.Reader
}

func (d Depot) open(ctx context.Context, i item) io.Reader {
	return &content{from: d.Store.Read(ctx), blobs: strings.Fields(i.blobs)}
}

func (c *content) Read(p []byte) (int, error) {
	if c.piece.Len() == 0 && len(c.blobs) > 0 {
		data, err := c.from.Blob(c.blobs[0])
		if c.piece.Reset(data); err != nil {
			return 0, err
		}
		c.blobs = c.blobs[1:]
	}
	return c.piece.Read(p)
}

// follow lends this node's note of how it stands with a shelf, for which others on the node wait. It saves the note if that has changed.
func follow[Note any](d Depot, shelf string, use func(*Note) error) error {
	path := d.notePath(shelf)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer func() { _, _ = syscall.Flock(int(lock.Fd()), syscall.LOCK_UN), lock.Close() }()
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX)
	}
	if err != nil {
		return err
	}
	// Without a note that can be read, all is fetched anew.
	var note Note
	before, _ := os.ReadFile(path)
	if json.Unmarshal(before, &note) != nil {
		note = *new(Note)
		before, _ = json.Marshal(note)
	}
	err = use(&note)
	if after, _ := json.Marshal(note); !bytes.Equal(before, after) {
		err = errors.Join(err, fspath.Replace(path, 0o600, bytes.NewReader(after)))
	}
	return err
}

// Forget has this node start afresh with every shelf. It deletes none of the files.
func (d Depot) Forget() error { return os.RemoveAll(d.notePath("")) }

func (d Depot) notePath(shelf string) string { return filepath.Join(d.Home.Data, Dir, shelf) }
