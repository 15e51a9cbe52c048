package memory

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"reeve/internal/agent/search"
	"reeve/internal/guard/secret"
	"reeve/internal/platform/store"
)

// maxBatch is how many passages one transaction indexes, about.
const maxBatch = 500

// An Index finds passages in sources. A source is a folder of notes or of documents.
type Index struct {
	Store *store.Store
	// Masker sees all that is indexed, embedded or found.
	Masker *secret.Masker
	// Embedder is nil if there is only the search for words.
	Embedder Embedder
}

// A refresh brings one source's part of the index in line with its files.
type refresh struct {
	Index
	source string
	// unseen has the stamp of each indexed file that has not been met yet.
	unseen  map[string]string
	changed []changedFile
	pending int
}

// A changedFile with no stamp is gone.
type changedFile struct {
	name, stamp string
	passages    []Passage
}

func (x Index) refresh(ctx context.Context, source string) (*refresh, error) {
	r := &refresh{Index: x, source: source, unseen: map[string]string{}}
	_, err := store.All(x.Store.Read(ctx), func(row store.Row) (none struct{}, err error) {
		var name, stamp string
		err = row.Scan(&name, &stamp)
		r.unseen[name] = stamp
		return none, err
	}, `SELECT name, stamp FROM memory_files WHERE tenant = $1 AND source = $2`, source)
	return r, err
}

// meet reads a file only if its stamp has changed.
func (r *refresh) meet(ctx context.Context, name, stamp string, read func() string) error {
	same := r.unseen[name] == stamp
	if delete(r.unseen, name); same {
		return nil
	}
	f := changedFile{name, stamp, cut(scrubbed(read(), r.Masker))}
	if r.changed, r.pending = append(r.changed, f), r.pending+len(f.passages)+1; r.pending < maxBatch {
		return nil
	}
	return r.flush(ctx)
}

// finish drops the files that were not met.
func (r *refresh) finish(ctx context.Context) error {
	for name := range r.unseen {
		r.changed = append(r.changed, changedFile{name: name})
	}
	return r.flush(ctx)
}

func (r *refresh) flush(ctx context.Context) error {
	changed := r.changed
	if r.changed, r.pending = nil, 0; len(changed) == 0 {
		return nil
	}
	return r.Store.Write(ctx, func(tx *store.Tx) (err error) {
		for i := 0; i < len(changed) && err == nil; i++ {
			err = changed[i].put(tx, r.source)
		}
		return err
	})
}

func (f changedFile) put(tx *store.Tx, source string) error {
	const its = ` WHERE tenant = $1 AND source = $2 AND name = $3`
	err := cmp.Or(
		tx.Exec(`DELETE FROM memory_words WHERE rowid IN (SELECT id FROM memory_passages`+its+`)`, source, f.name),
		tx.Exec(`DELETE FROM memory_passages`+its, source, f.name),
		tx.Exec(`DELETE FROM memory_files`+its, source, f.name))
	if err != nil || f.stamp == "" {
		return err
	}
	err = tx.Exec(`INSERT INTO memory_files (tenant, source, name, stamp) VALUES ($1, $2, $3, $4)`, source, f.name, f.stamp)
	for _, p := range f.passages {
		id, errPassage := store.One(tx.Reader, store.Column[int64], `INSERT INTO memory_passages (tenant, source, name, line, last_line, body, digest)
			VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING id`, source, f.name, p.Line, p.LastLine, p.Text, digest(p.Text))
		insert, words := `INSERT OR REPLACE INTO memory_words (rowid, body) VALUES ($2, $3)`, search.Segment(p.Text)
		if tx.Shared() {
			insert, words = `INSERT INTO memory_words (rowid, words) SELECT $2, to_tsvector('english', $3) WHERE $1 <> ''`, strings.Join(search.Tokens(words), " ")
		}
		err = cmp.Or(err, errPassage, tx.Exec(insert, id, words))
	}
	return err
}

// Follow brings the index in line with the notes of some folders, and returns their sources
// and the notes.
func (x Index) Follow(ctx context.Context, folders ...Folder) (sources []string, all []Note, err error) {
	for _, f := range folders {
		notes, errRead := Read(false, f)
		r, err := x.refresh(ctx, f.key)
		err = cmp.Or(errRead, err)
		for i := 0; i < len(notes) && err == nil; i++ {
			err = r.meet(ctx, filepath.Base(notes[i].File), digest(notes[i].Text), func() string { return notes[i].Text })
		}
		if err == nil {
			err = r.finish(ctx)
		}
		if err != nil {
			return nil, nil, err
		}
		sources, all = append(sources, f.key), append(all, notes...)
	}
	return sources, all, nil
}

// Drop takes sources out of the index.
func (x Index) Drop(ctx context.Context, sources ...string) error {
	for _, source := range sources {
		r, err := x.refresh(ctx, source)
		if err := cmp.Or(err, r.finish(ctx)); err != nil {
			return err
		}
	}
	return nil
}

// Sweep deletes the vectors that no passage needs. Those of other models go too, if one is in use.
func (x Index) Sweep(ctx context.Context) error {
	var model string
	if x.Embedder != nil {
		model = x.Embedder.Name()
	}
	return x.Store.Write(ctx, func(tx *store.Tx) error {
		return tx.Exec(`DELETE FROM memory_vectors WHERE tenant = $1 AND
			($2 NOT IN ('', model) OR digest NOT IN (SELECT digest FROM memory_passages WHERE tenant = $1))`, model)
	})
}

// Clear empties the whole index, vectors included.
func Clear(tx *store.Tx) error {
	return cmp.Or(
		tx.Exec(`DELETE FROM memory_words WHERE rowid IN (SELECT id FROM memory_passages WHERE tenant = $1)`),
		tx.Exec(`DELETE FROM memory_passages WHERE tenant = $1`),
		tx.Exec(`DELETE FROM memory_files WHERE tenant = $1`),
		tx.Exec(`DELETE FROM memory_vectors WHERE tenant = $1`))
}
