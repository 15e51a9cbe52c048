package store

import (
	"crypto/rand"
	"strings"

	"reeve/internal/platform/hint"
)

const idLength = 12

// NewID returns a random id that is easy to type.
func NewID() string {
	return strings.ToLower(rand.Text()[:idLength])
}

// ByPrefix returns the only row whose id begins with what a person typed. The
// query ends in a WHERE clause, and noun names its rows in errors.
func ByPrefix[T any](r Reader, noun string, scan func(Row) (T, error), query, typed string) (one T, err error) {
	from := strings.ToLower(strings.TrimSpace(typed))
	found, err := All(r, scan, query+`AND id >= $2 AND id < $3 LIMIT 2`, from, from+strings.Repeat("z", idLength+1))
	switch {
	case err != nil:
		return one, err
	case len(found) == 0, from == "":
		return one, hint.Invalidf("%s %.40q was %w", noun, typed, ErrNotFound)
	case len(found) > 1:
		return one, hint.Invalidf("more than one %s begins with %q", noun, typed)
	}
	return found[0], nil
}

// A Place is where a list that is ordered by a number, such as a time, and then by
// id left off.
type Place struct {
	Rank int64
	ID   string
}
