// Package app builds a node from the settings, and hands it to a surface.
package app

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"time"

	"reeve/internal/agent/desk"
	"reeve/internal/guard/access"
	"reeve/internal/guard/egress"
	"reeve/internal/guard/executor"
	"reeve/internal/guard/sandbox"
	"reeve/internal/op"
	"reeve/internal/platform/config"
	"reeve/internal/platform/pdf"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/surface/cli"
	"reeve/internal/surface/mcp"
	"reeve/internal/surface/remote"
)

// Main runs the program, and returns its exit code.
func Main() int {
	sandbox.Supervise()
	executor.Serve()
	pdf.Serve()
	if cli.FirstWord(os.Args[1:]) == "run" {
		startOnOneProcessor()
	}
	// What Reeve asks of other servers for a tenant stays off the server's own network.
	egress.HeedFences(http.DefaultTransport.(*http.Transport))
	ctx, stop := signal.NotifyContext(context.Background(), stopSignals()...)
	defer stop()
	heedSecondSignal(ctx, stop)
	ctx, flush := traceCommand(ctx)
	defer flush()
	return cli.Run(access.With(ctx, access.Owner("the command line")), os.Args[1:], open, serve)
}

// startOnOneProcessor lasts for as long as a run takes to start. That goes step by step, but
// database/sql starts a goroutine for each query, and on more processors each wakes a thread.
func startOnOneProcessor() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
		time.AfterFunc(50*time.Millisecond, runtime.SetDefaultGOMAXPROCS)
	}
}

// open returns the node that commands work on.
func open(ctx context.Context) (node *op.Node, err error) {
	if server := os.Getenv("REEVE_SERVER"); server != "" {
		node, err = openRemote(server)
	} else {
		node, err = openTenant(ctx)
	}
	if node != nil {
		node.Within = sandbox.Owners
	}
	return node, err
}

// openTenant returns the home's node, or that of the tenant which the operator names.
func openTenant(ctx context.Context) (*op.Node, error) {
	node, err := openHome(ctx)
	if err != nil {
		return node, err
	}
	return node.Tenant(ctx, tenantName())
}

func tenantName() string {
	return strings.ToLower(text.Line(strings.TrimSpace(os.Getenv("REEVE_TENANT"))))
}

func openRemote(server string) (*op.Node, error) {
	// A client that is given its token needs no home.
	home, _ := config.FindHome(os.Getenv)
	client, err := remote.New(server, os.Getenv("REEVE_TOKEN"), home)
	if err != nil {
		return nil, err
	}
	node := newNode(home)
	client.Tenant, node.Remote = tenantName(), client.Call
	return node, nil
}

func openHome(ctx context.Context) (*op.Node, error) {
	home, err := config.FindHome(os.Getenv)
	if err != nil {
		return nil, err
	}
	if cli.Completing(os.Args[1:]) {
		// A press of Tab makes no home.
		_, err = os.Stat(home.Data + "/locks")
	} else {
		err = home.Make()
	}
	if err != nil {
		return nil, err
	}
	node := newNode(home)
	node.Furnish = append(node.Furnish, giveTools)
	giveTools(node)
	if url := os.Getenv("REEVE_DATABASE_URL"); url != "" {
		node.Store, err = node.OpenShared(ctx, url)
	} else if err = node.CheckUnshared(); err == nil {
		node.Store, err = store.Open(ctx, home.Data, op.Folds()...)
	}
	return node, err
}

func giveTools(node *op.Node) {
	node.Tools = func(agent access.Caller) []desk.Tool { return mcp.Tools(node, op.All(), mcp.Options{Caller: agent}) }
}

func newNode(home config.Home) *op.Node {
	return &op.Node{
		Home: home, Environ: os.Environ(), Getenv: os.Getenv, Log: slog.New(slog.DiscardHandler),
		Settings: func(root string, trusts func(config.Offer) bool) (config.Settings, error) {
			return config.Load(home, root, os.Getenv, trusts)
		},
	}
}
