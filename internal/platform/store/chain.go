package store

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

// link is an event's hash. The format is public: see docs/sessions.md.
func link(previous string, e Event) string {
	h := sha256.New()
	_, _ = fmt.Fprintf(h, "%s\n%s\n%d\n%s\n%d\n%s\n", previous, e.Stream, e.Seq, e.Type, e.Time.UnixMicro(), strings.Join(e.Blobs, " "))
	if h.Write(e.Data); e.Actor != "" {
		h.Write([]byte("\n" + e.Actor))
	}
	return hex.EncodeToString(h.Sum(nil))
}

type head struct {
	seq  int64
	hash string
}

func (r Reader) head(stream string) (head, error) {
	scan := func(row Row) (h head, err error) {
		err = row.Scan(&h.seq, &h.hash)
		return h, err
	}
	return Optional(One(r, scan, `SELECT seq, hash FROM streams WHERE tenant = $1 AND id = $2`, stream))
}

// Head returns the seq of a stream's last event.
func (r Reader) Head(stream string) (int64, error) {
	if stream == AllStreams {
		return Optional(One(r, Column[int64], `SELECT position FROM feeds WHERE tenant = $1`))
	}
	h, err := r.head(stream)
	return h.seq, err
}

// A Break is the first place at which a stream is not as it was written.
type Break struct {
	Seq     int64  `json:"seq"`
	Problem string `json:"problem"`
}

func (b *Break) Error() string { return fmt.Sprintf("event %d %s", b.Seq, b.Problem) }

// Verify checks every hash of a stream, and the blobs that it names. It returns
// how many events are sound and the last one's hash; a fault is a *Break.
func (r Reader) Verify(stream string) (events int64, hash string, err error) {
	// The head is read first, because the stream may grow meanwhile.
	want, err := r.head(stream)
	if err != nil {
		return 0, "", err
	}
	_, err = r.Replay(stream, 0, func(e Event) error {
		switch {
		case e.Seq != events+1:
			return &Break{events + 1, "is missing"}
		case e.Hash != link(hash, e), e.Seq == want.seq && e.Hash != want.hash:
			return &Break{e.Seq, "does not match its hash"}
		}
		if err := r.verifyBlobs(e); err != nil {
			return err
		}
		events, hash = e.Seq, e.Hash
		return nil
	})
	if err == nil && events < max(want.seq, 1) {
		err = &Break{events + 1, "is missing"}
	}
	return events, hash, err
}

func (r Reader) verifyBlobs(e Event) error {
	for _, name := range e.Blobs {
		data, err := r.Blob(name)
		switch {
		case errors.Is(err, ErrPruned):
		case errors.Is(err, ErrNotFound):
			return &Break{e.Seq, "names a blob that is missing"}
		case err != nil:
			return err
		case blobName(data) != name:
			return &Break{e.Seq, "names a blob that was changed"}
		}
	}
	return nil
}
