package main

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"reeve/e2e/postgres"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
)

const (
	// Each worker has this many slots, and each turn is one call of a model that takes thinking to answer.
	slots, thinking = 4, time.Second
	// Turns are counted for counting, from when the workers have been busy for warming.
	warming, counting = 4 * time.Second, 20 * time.Second
	leastGain         = 3.5
	// The load on the database is that of loadSessions sessions, each of loadSteps steps.
	loadSessions, loadSteps = 20, 50
)

// A team is a database, and a server that leaves all turns to workers.
type team struct {
	service
	*running
	database *postgres.Server
	watcher  *pgx.Conn
}

// cluster shows how turns grow with workers, and what a step costs the database.
func cluster(ctx context.Context, l *lab) (s section, err error) {
	var turns []float64
	for _, workers := range []int{1, 4} {
		progress("Working with %d workers on PostgreSQL", workers)
		answer := func(modeltest.Request) modeltest.Reply {
			time.Sleep(thinking)
			return modeltest.Reply{Text: finalAnswer}
		}
		err := l.withTeam(ctx, fmt.Sprint("team", workers), answer, func(t *team) error {
			n, err := t.countTurns(ctx, workers)
			turns = append(turns, n)
			return err
		})
		if err != nil {
			return s, err
		}
	}
	s.columns = []string{"One worker", "Four workers"}
	s.rows = []row{{fmt.Sprintf("Turns finished in %s, with %d slots each and a model that takes %s", counting, slots, thinking), "%.0f", turns}}
	s.targets = []target{{"Four workers finish 3.5 times as many turns as one: one's share of theirs", "%.1f%%", 100 * turns[0] / turns[1], 100 / leastGain}}
	return s, nil
}

func (l *lab) withTeam(ctx context.Context, name string, answer func(modeltest.Request) modeltest.Reply, use func(*team) error) (err error) {
	t := &team{service: l.reeveService(name)}
	model := httptest.NewServer(modeltest.New(answer))
	defer model.Close()
	settings := fmt.Sprintf("model: compat/bench\nproviders: {compat: {base_url: %q}}\n", model.URL+"/v1")
	if err := errors.Join(os.MkdirAll(t.home+"/reeve", 0o700), os.Mkdir(t.home+"/work", 0o700), os.WriteFile(t.home+"/reeve/config.yaml", []byte(settings), 0o600)); err != nil {
		return err
	}
	if t.database, err = postgres.Start(ctx, filepath.Join(t.home, "database")); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.database.Stop()) }()
	t.command, t.env = append(t.command, "--no-turns"), append(t.env, "REEVE_DATABASE_URL="+t.database.URL)
	if t.running, err = t.start(ctx); err != nil {
		return err
	}
	defer t.stop()
	if t.watcher, err = pgx.Connect(ctx, t.database.URL); err != nil {
		return err
	}
	defer func() { _ = t.watcher.Close(ctx) }()
	return use(t)
}

// hire starts workers, and returns what ends them.
func (t *team) hire(ctx context.Context, workers int) (dismiss func(), err error) {
	var hired []*exec.Cmd
	for i := 0; i < workers && err == nil; i++ {
		cmd := exec.CommandContext(ctx, t.command[0], "worker", "--capacity", fmt.Sprint(slots))
		cmd.Env = t.Env
		if err = cmd.Start(); err == nil {
			hired = append(hired, cmd)
		}
	}
	return func() {
		for _, cmd := range hired {
			_, _ = cmd.Process.Kill(), cmd.Wait()
		}
	}, err
}

func (t *team) queue(ctx context.Context, sessions int) error {
	for range sessions {
		var made op.SessionDetail
		if err := t.call(ctx, "POST /v1/sessions", map[string]string{"dir": t.home + "/work"}, &made); err != nil {
			return err
		} else if err := t.call(ctx, "POST /v1/sessions/"+made.ID+"/messages", map[string]string{"text": prompt}, nil); err != nil {
			return err
		}
	}
	return nil
}

func (t *team) ask(ctx context.Context, query string) (n float64, err error) {
	err = t.watcher.QueryRow(ctx, query).Scan(&n)
	return n, err
}

const countCompleted = `SELECT count(*)::float8 FROM events WHERE type = 'run.ended' AND convert_from(data, 'UTF8')::json->>'outcome' = 'completed'`

// countTurns gives both sizes of team the same backlog, which is more than either can finish.
func (t *team) countTurns(ctx context.Context, workers int) (float64, error) {
	if err := t.queue(ctx, 4*slots*int((warming+counting)/thinking+1)); err != nil {
		return 0, err
	}
	dismiss, err := t.hire(ctx, workers)
	defer dismiss()
	time.Sleep(warming)
	before, errBefore := t.ask(ctx, countCompleted)
	time.Sleep(counting)
	after, errAfter := t.ask(ctx, countCompleted)
	if after == before {
		err = errors.Join(err, errors.New("no turn was finished"))
	}
	return after - before, errors.Join(err, errBefore, errAfter)
}

// databaseLoad has a worker go through many steps, each a call of a model that answers at once and a file that is read.
func databaseLoad(ctx context.Context, l *lab) (s section, err error) {
	progress("Taking %d steps on PostgreSQL", loadSessions*loadSteps)
	var calls atomic.Int64
	answer := func(r modeltest.Request) modeltest.Reply {
		if calls.Add(1); r.Step() == loadSteps {
			return modeltest.Reply{Text: finalAnswer}
		}
		return modeltest.Reply{Calls: []modeltest.Call{{Name: "read", Arguments: fmt.Sprintf(`{"path":"file","offset":%d,"limit":25}`, 1+r.Step())}}}
	}
	s.columns = []string{"On PostgreSQL"}
	err = l.withTeam(ctx, "load", answer, func(t *team) error {
		err := errors.Join(os.WriteFile(t.home+"/work/file", []byte(strings.Repeat("a line of about forty characters in all\n", 100)), 0o600), t.queue(ctx, loadSessions))
		before, errBefore := t.load(ctx)
		dismiss, errHire := t.hire(ctx, 1)
		defer dismiss()
		began := time.Now()
		err = errors.Join(err, errBefore, errHire)
		for done := 0.0; err == nil && done < loadSessions; done, err = t.ask(ctx, countCompleted) {
			if time.Sleep(250 * time.Millisecond); time.Since(began) > runTimeout {
				return fmt.Errorf("only %.0f sessions were completed", done)
			}
		}
		rate := float64(calls.Load()) / time.Since(began).Seconds()
		after, errAfter := t.load(ctx)
		for i := range after {
			after[i].values[0] = (after[i].values[0] - before[i].values[0]) / float64(calls.Load())
		}
		s.rows = after
		s.rows = append(s.rows, row{"Steps a second, in one tenant, with all on this machine", "%.0f", []float64{rate}})
		return errors.Join(err, errAfter)
	})
	return s, err
}

func (t *team) load(ctx context.Context) (rows []row, err error) {
	for _, q := range [][3]string{
		{"Transactions that write, for each step", "%.1f", `pg_snapshot_xmax(pg_current_snapshot())::text::float8`},
		{"Write-ahead log, for each step", "%.1f kB", `(pg_current_wal_lsn() - '0/0')::float8 / 1000`},
		{"Growth of the database, for each step", "%.1f kB", `pg_database_size(current_database())::float8 / 1000`},
	} {
		n, errAsk := t.ask(ctx, "SELECT "+q[2])
		rows, err = append(rows, row{q[0], q[1], []float64{n}}), errors.Join(err, errAsk)
	}
	spent, errSpent := t.database.Processor()
	return append(rows, row{"The database's processor time, for each step", "%.1f ms", []float64{milliseconds(spent)}}), errors.Join(err, errSpent)
}
