// Package trust remembers which repositories' settings a person has read and
// accepted. Trust is for what they were shown: a change needs it again.
package trust

import "reeve/internal/platform/store"

// A Record is what a person trusted in one repository.
type Record struct {
	// Digest stands for the settings. It is empty if nothing is trusted.
	Digest string
	// Instructions is the repository's AGENTS.md as it was then. No agent can
	// have changed this copy.
	Instructions string
}

// Of returns what is trusted in the repository at root.
func Of(r store.Reader, root string) (Record, error) {
	scan := func(row store.Row) (t Record, err error) {
		err = row.Scan(&t.Digest, &t.Instructions)
		return t, err
	}
	return store.Optional(store.One(r, scan, `SELECT digest, instructions FROM trust WHERE tenant = $1 AND root = $2`, root))
}

// Set replaces what is trusted in a repository. The zero Record revokes it.
func Set(tx *store.Tx, root string, t Record) error {
	return tx.Exec(`INSERT INTO trust (tenant, root, digest, instructions) VALUES ($1, $2, $3, $4)
		ON CONFLICT (tenant, root) DO UPDATE SET digest = $3, instructions = $4`, root, t.Digest, tx.Mask(t.Instructions))
}

// Roots lists the repositories in which anything is trusted.
func Roots(r store.Reader) ([]string, error) {
	return store.All(r, store.Column[string], `SELECT root FROM trust WHERE tenant = $1 AND digest <> '' ORDER BY root LIMIT 2000`)
}
