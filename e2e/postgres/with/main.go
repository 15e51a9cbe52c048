// With runs a command while a PostgreSQL server is there for its tests to use.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"reeve/e2e/postgres"
	"reeve/internal/platform/store/pgtest"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "with:", err)
		os.Exit(1)
	}
}

func run(command []string) (err error) {
	if len(command) == 0 {
		return errors.New("give a command")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "reeve-postgres-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	// Many tests run at once, and each drops a schema of many tables.
	server, err := postgres.Start(ctx, filepath.Join(dir, "database"), "max_connections=600", "max_locks_per_transaction=512", "fsync=off")
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), pgtest.Variable+"="+server.URL), os.Stdout, os.Stderr
	return errors.Join(cmd.Run(), server.Stop())
}
