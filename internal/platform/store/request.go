package store

// A Request is what an idempotency key stands for.
type Request struct {
	// Fingerprint tells a repeat from another request under the same key.
	Fingerprint string
	// Made names what the request made. It is never empty.
	Made string
}

// digest keeps what callers put in their keys out of the database.
func digest(key string) string { return blobName([]byte(key)) }

// Request looks up a key. An unused one gives the zero Request.
func (r Reader) Request(scope, key string) (Request, error) {
	scan := func(row Row) (q Request, err error) {
		err = row.Scan(&q.Fingerprint, &q.Made)
		return q, err
	}
	return Optional(One(r, scan, `SELECT fingerprint, made FROM requests WHERE tenant = $1 AND scope = $2 AND id = $3`, scope, digest(key)))
}

// Claim uses up a key, and reports whether it was still unused.
func (t *Tx) Claim(scope, key string, q Request) (bool, error) {
	claimed, err := All(t.Reader, Column[string], `INSERT INTO requests (tenant, scope, id, fingerprint, made, created)
		VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING RETURNING id`, scope, digest(key), q.Fingerprint, q.Made, t.Now.UnixMicro())
	return len(claimed) == 1, err
}
