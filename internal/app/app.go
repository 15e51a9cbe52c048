// Package app builds a node from the settings, and hands it to a surface.
package app

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"reeve/internal/guard/access"
	"reeve/internal/guard/sandbox"
	"reeve/internal/op"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/surface/cli"
)

// Main runs the program, and returns its exit code.
func Main() int {
	sandbox.Supervise()
	ctx, stop := signal.NotifyContext(context.Background(), stopSignals()...)
	defer stop()
	// A second signal ends the process outright, which loses nothing either.
	context.AfterFunc(ctx, stop)
	return cli.Run(access.With(ctx, access.Owner("the command line")), os.Args[1:], open)
}

// stopSignals leaves out a hang-up that is ignored, so that nohup works.
func stopSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

func open(ctx context.Context) (*op.Node, error) {
	for _, name := range []string{"REEVE_SERVER", "REEVE_DATABASE_URL"} {
		if os.Getenv(name) != "" {
			return nil, hint.With(hint.Invalidf("%s is set, and this version works only on the local home", name), "Unset it.")
		}
	}
	home, err := config.FindHome(os.Getenv)
	if err != nil {
		return nil, err
	}
	if err := home.Make(); err != nil {
		return nil, err
	}
	s, err := store.Open(ctx, home.Data, op.Folds()...)
	return &op.Node{
		Home: home, Store: s, Environ: os.Environ(), Getenv: os.Getenv, Log: slog.New(slog.DiscardHandler),
		Settings: func(root string, trusts func(config.Offer) bool) (config.Settings, error) {
			return config.Load(home, root, os.Getenv, trusts)
		},
	}, err
}
