//go:build !twice

package store

import "database/sql"

// rehearse does nothing outside the tests: see twice.go.
func (*cluster) rehearse(*sql.Tx, func() error) error { return nil }
