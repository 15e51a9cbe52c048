// Package jobs runs background work on River. A job is enqueued in the
// transaction that causes it, and is only ever a wake-up: what there is to do
// stands in the store, so a job that is lost can be made again.
package jobs

import (
	"context"
	"database/sql"
	"log/slog"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivermigrate"

	"reeve/internal/platform/store"
)

const (
	maxAtOnce = 100
	// keepFinished is short, since the ledger tells what came of a job.
	keepFinished = time.Minute
)

// A Job is the arguments of one kind of job.
type Job interface{ Kind() string }

// Enqueue adds a job. In a home that no server has used there is no queue yet,
// and nothing is added: a server looks for work as it starts.
func Enqueue(tx *store.Tx, job Job) error {
	if made, err := tx.HasTable("river_notification"); err != nil || !made {
		return err
	}
	client, err := river.NewClient(driverFor(tx.Shared(), nil), &river.Config{MaxAttempts: 1, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	return tx.Lend(func(ctx context.Context, tx *sql.Tx) error {
		_, err := client.InsertTx(ctx, tx, job, nil)
		return err
	})
}

// A Handler takes one kind of job.
type Handler func(*river.Config)

// Handle makes the Handler for jobs of the type J.
func Handle[J Job](do func(context.Context, J) error) Handler {
	return func(c *river.Config) {
		river.AddWorker(c.Workers, river.WorkFunc(func(ctx context.Context, job *river.Job[J]) error { return do(ctx, job.Args) }))
	}
}

// Every is Handle for a job that one node runs at its start, and then at intervals.
func Every[J Job](interval time.Duration, do func(context.Context, J) error) Handler {
	return func(c *river.Config) {
		Handle(do)(c)
		next := func() (river.JobArgs, *river.InsertOpts) { return *new(J), nil }
		c.PeriodicJobs = append(c.PeriodicJobs, river.NewPeriodicJob(river.PeriodicInterval(interval), next, &river.PeriodicJobOpts{RunOnStart: true}))
	}
}

// Start takes jobs until ctx ends. The channel closes once the last has returned.
func Start(ctx context.Context, s *store.Store, log *slog.Logger, handlers ...Handler) (stopped <-chan struct{}, err error) {
	log = slog.New(warningsOnly{log.Handler()})
	var driver riverdriver.Driver[*sql.Tx]
	err = s.Migrating(func(db *sql.DB) error {
		driver = driverFor(s.Shared(), db)
		migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: log})
		if err == nil {
			_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	config := &river.Config{
		Logger: log, Workers: river.NewWorkers(), MaxAttempts: 1, JobTimeout: time.Hour, RescueStuckJobsAfter: 2 * time.Hour,
		Queues:        map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: maxAtOnce}},
		FetchCooldown: river.FetchCooldownMin, CompletedJobRetentionPeriod: keepFinished,
	}
	for _, handler := range handlers {
		handler(config)
	}
	client, err := river.NewClient(driver, config)
	if err != nil {
		return nil, err
	}
	if err := client.Start(ctx); err != nil {
		return nil, err
	}
	return client.Stopped(), nil
}

// warningsOnly keeps River's reports of routine out of the log.
type warningsOnly struct{ slog.Handler }

func (w warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && w.Handler.Enabled(ctx, level)
}
