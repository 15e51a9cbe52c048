package pgtest

import (
	"fmt"
	"testing"
)

// LoseCommit ends the connection of the first transaction that adds such a row to a table, as it commits.
// The condition calls the row NEW.
func LoseCommit(tb testing.TB, home, table, condition string) {
	tb.Helper()
	loseOnce(tb, home, fmt.Sprintf(`CREATE FUNCTION lose_commit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM lose(); RETURN NULL; END';
		CREATE CONSTRAINT TRIGGER lose AFTER INSERT ON %s INITIALLY DEFERRED FOR EACH ROW WHEN (%s) EXECUTE FUNCTION lose_commit()`, table, condition))
}

// LoseCommitToRival is LoseCommit for any row, once another transaction waits for its turn. That one then goes first.
func LoseCommitToRival(tb testing.TB, home, table string) {
	tb.Helper()
	loseOnce(tb, home, fmt.Sprintf(`CREATE FUNCTION lose_commit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		WHILE NOT (SELECT is_called FROM losses) AND NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid)))
		LOOP END LOOP; PERFORM lose(); RETURN NULL; END $$;
		CREATE CONSTRAINT TRIGGER lose AFTER INSERT ON %s INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION lose_commit()`, table))
}

// LoseRead ends the connection of the first write transaction that reads a row of a table while a condition holds.
func LoseRead(tb testing.TB, home, table, condition string) {
	tb.Helper()
	loseOnce(tb, home, fmt.Sprintf(`ALTER TABLE %s RENAME TO behind; CREATE VIEW %[1]s AS SELECT * FROM behind
		WHERE CASE WHEN pg_current_xact_id_if_assigned() IS NOT NULL AND %s THEN lose() ELSE TRUE END`, table, condition))
}

// loseOnce skips the test on SQLite, and fails it if the trap is never sprung. It counts with a sequence, which no rollback undoes.
func loseOnce(tb testing.TB, home, trap string) {
	tb.Helper()
	url := URL(tb, home)
	if url == "" {
		tb.Skip("it is about PostgreSQL")
	}
	run(tb, url, `CREATE SEQUENCE losses; CREATE FUNCTION lose() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
		IF nextval('losses') = 1 THEN PERFORM pg_terminate_backend(pg_backend_pid()); END IF; RETURN TRUE; END $$; `+trap)
	tb.Cleanup(func() {
		run(tb, url, `DO $$ BEGIN ASSERT (SELECT is_called FROM losses), 'no connection was lost'; END $$`)
	})
}
