package jobs

import (
	"database/sql"

	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"
)

// driverFor returns River's driver for a database. On PostgreSQL it polls, and needs no connection
// of its own: the store's feed is what brings news at once, and to every worker.
func driverFor(shared bool, db *sql.DB) riverdriver.Driver[*sql.Tx] {
	if shared {
		return riverdatabasesql.New(db)
	}
	return riversqlite.New(db)
}
