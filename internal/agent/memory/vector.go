package memory

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"math"
	"slices"

	"reeve/internal/platform/store"
)

const (
	// embedAtOnce is how many texts go in one call.
	embedAtOnce = 32
	// leastAlike is the cosine below which a passage has nothing to do with a query.
	leastAlike = 0.2
)

// An Embedder turns texts into vectors of length 1, and pays for that.
type Embedder interface {
	Name() string
	Embed(ctx context.Context, texts []string) ([][]float32, error)
}

// inSources picks the passages p of the sources in $2, which is made by list.
func (x Index) inSources() string {
	return ` p.tenant = $1 AND p.source IN (SELECT value FROM ` + items(x.Store.Shared()) + ` listed) `
}

// items is the table of the key and the value of each item in $2.
func items(shared bool) string {
	if shared {
		return `(SELECT key, value FROM json_array_elements_text($2::text::json) WITH ORDINALITY AS each (value, key))`
	}
	return `json_each($2)`
}

func list[T string | int64](items []T) string {
	data, _ := json.Marshal(append([]T{}, items...)) // Both types always encode.
	return string(data)
}

// Embed gives vectors to the passages that lack them, in up to some calls, and reports
// whether all now have one. A text that has not changed is never paid for again.
func (x Index) Embed(ctx context.Context, sources []string, calls int) (all bool, err error) {
	for ; ; calls-- {
		texts, err := store.All(x.Store.Read(ctx), store.Column[string], `SELECT DISTINCT p.body FROM memory_passages p WHERE`+x.inSources()+`
			AND NOT EXISTS (SELECT 1 FROM memory_vectors v WHERE v.tenant = $1 AND v.model = $3 AND v.digest = p.digest) LIMIT $4 + 0`,
			list(sources), x.Embedder.Name(), embedAtOnce)
		if err != nil || len(texts) == 0 || calls == 0 {
			return len(texts) == 0, err
		}
		vectors, err := x.embed(ctx, texts...)
		if err != nil {
			return false, err
		}
		err = x.Store.Write(ctx, func(tx *store.Tx) (err error) {
			for i, v := range vectors {
				packed, _ := binary.Append(nil, binary.LittleEndian, v) // Its size is fixed.
				err = cmp.Or(err, tx.Exec(`INSERT INTO memory_vectors (tenant, model, digest, vector) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
					x.Embedder.Name(), digest(texts[i]), packed))
			}
			return err
		})
		if err != nil {
			return false, err
		}
	}
}

// embed masks again, since a secret may have become known after its passage was indexed.
func (x Index) embed(ctx context.Context, texts ...string) ([][]float32, error) {
	masked := make([]string, len(texts))
	for i, s := range texts {
		masked[i] = x.Masker.Mask(s)
	}
	return x.Embedder.Embed(ctx, masked)
}

// byMeaning ranks passages by their cosine with the query.
func (x Index) byMeaning(ctx context.Context, sources []string, query string) (ids []int64, err error) {
	vectors, err := x.embed(ctx, query)
	if err != nil {
		return nil, err
	}
	type scored struct {
		id     int64
		cosine float32
	}
	all, err := store.All(x.Store.Read(ctx), func(row store.Row) (s scored, err error) {
		var packed []byte
		if err = row.Scan(&s.id, &packed); len(packed) == 4*len(vectors[0]) {
			for i, q := range vectors[0] {
				s.cosine += q * math.Float32frombits(binary.LittleEndian.Uint32(packed[4*i:]))
			}
		}
		return s, err
	}, `SELECT p.id, v.vector FROM memory_passages p CROSS JOIN memory_vectors v
		WHERE v.tenant = $1 AND v.model = $3 AND v.digest = p.digest AND`+x.inSources(), list(sources), x.Embedder.Name())
	slices.SortStableFunc(all, func(a, b scored) int { return cmp.Compare(b.cosine, a.cosine) })
	for i := 0; i < min(len(all), depth) && all[i].cosine >= leastAlike; i++ {
		ids = append(ids, all[i].id)
	}
	return ids, err
}
