//go:build twice

package store

import (
	"database/sql"
	"errors"
)

// rehearse runs a change and undoes it, as the loss of a connection does. In a build with the tag
// "twice", every test thus shows whether the changes that it makes can be run again.
func (c *cluster) rehearse(tx *sql.Tx, try func() error) error {
	if c == nil {
		return nil
	} else if _, err := tx.Exec("SAVEPOINT rehearsal"); err != nil {
		return err
	}
	errTry := try()
	if _, err := tx.Exec("ROLLBACK TO rehearsal"); err != nil {
		return errors.Join(errTry, err)
	}
	return nil
}
