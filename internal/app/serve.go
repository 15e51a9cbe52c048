package app

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"reeve/internal/guard/access"
	"reeve/internal/op"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/surface/api"
	"reeve/internal/surface/chat"
	"reeve/internal/surface/cli"
	"reeve/internal/surface/mcp"
	"reeve/internal/surface/web"
)

const (
	maxHeaderBytes = 64 << 10
	headerTimeout  = 10 * time.Second
	idleTimeout    = 2 * time.Minute
	// lastRequests is how long requests have to finish, once the workers have.
	lastRequests = 5 * time.Second
	// shortToken is the length below which a token may well be guessed.
	shortToken = 16
	// gcPercent is how far the heap may outgrow what is live.
	gcPercent = 40
)

// serve implements cli.Serve. It works on the home, whatever REEVE_SERVER says.
func serve(ctx context.Context, o cli.ServeOptions) error {
	var server *http.Server
	var options api.Options
	var err error
	if o.Role.Serves || o.Listen+o.TLSCert+o.TLSKey != "" {
		if server, options, err = configure(o); err != nil {
			return err
		}
	}
	node, err := openHome(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = node.Store.Close() }()
	node.Log, node.Role = o.Log, o.Role
	// The runtime never gives back the books that it kept for its largest heap.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	ctx, exporter := traceServer(ctx, node, o.Role.Version)
	defer exporter.Close()
	if err := cmp.Or(node.GatherHome(ctx), keepSettings(node)); err != nil {
		return err
	}
	ctx, drain := context.WithCancel(ctx)
	var enlisted sync.WaitGroup
	defer enlisted.Wait()
	defer drain()
	enlisted.Go(func() { node.Enlist(ctx, drain) })
	if server == nil {
		o.Log.Info("working", "node", node.Store.NodeID(), "version", o.Role.Version, "pid", os.Getpid())
		defer o.Log.Info("stopped")
		node.Work(ctx)
		return nil
	}
	if options.Token, err = access.OwnToken(os.Getenv("REEVE_TOKEN"), node.Home.Data); err != nil {
		return err
	}
	handler, err := monitoredAPI(ctx, node, options, exporter)
	if err != nil {
		return err
	}
	if o.Role.Serves {
		web.Mount(handler)
		handler.Webhook("automations", http.StatusAccepted, (*op.Node).ReceiveForAutomation)
		// Linear takes any other status for a failure, and in the end turns its webhook off.
		handler.Webhook("services", http.StatusOK, (*op.Node).ReceiveFromService)
		defer chat.Mount(access.Itself(ctx), handler, node)()
		handler.Mount("/mcp", mcp.Handler(api.NodeOf, op.All(), o.Role.Version))
	}
	listener, err := listen(o.Listen)
	if err != nil {
		return err
	}
	url := urlOf(listener, options.Host, server.TLSConfig != nil)
	warnOfExposure(o.Log, listener, server, options)
	if !o.Role.Serves {
		o.Log.Info("working", "node", node.Store.NodeID(), "url", url, "version", o.Role.Version, "pid", os.Getpid())
		server.Handler = handler
		o.Listening(url, nil)
		return run(ctx, node, handler, server, listener)
	}
	node.URL = cmp.Or(o.PublicURL, url)
	o.Log.Info("listening", "url", url, "version", o.Role.Version, "pid", os.Getpid())
	server.Handler = node.Previews(handler)
	o.Listening(url, func(next string) (op.Link, error) {
		return op.SignIn().Call(ctx, node, op.SignInInput{Server: node.URL, Next: next})
	})
	return run(ctx, node, handler, server, listener)
}

// configure checks the flags, before anything is made.
func configure(o cli.ServeOptions) (server *http.Server, options api.Options, err error) {
	server = &http.Server{
		MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
		ErrorLog: slog.NewLogLogger(o.Log.Handler(), slog.LevelWarn), DisableGeneralOptionsHandler: true,
	}
	host, port, err := net.SplitHostPort(o.Listen)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		return nil, options, hint.With(hint.Invalidf("%.80q is not an address to listen on", o.Listen), "Give --listen a host and a port, such as %s.", op.DefaultListen)
	}
	options = api.Options{Host: host, Version: o.Role.Version, Explain: web.Explain, Choose: web.Choose}
	if o.PublicURL != "" {
		if options.Public, err = access.ParseServer("--public-url", o.PublicURL); err != nil {
			return nil, options, err
		}
	}
	if o.TLSCert != "" || o.TLSKey != "" {
		pair, err := tls.LoadX509KeyPair(o.TLSCert, o.TLSKey)
		if err != nil {
			return nil, options, hint.With(hint.Invalidf("the certificate can't be used: %w", err), "Give --tls-cert and --tls-key a PEM file each.")
		}
		server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{pair}}
	}
	return server, options, nil
}

// keepSettings has edits take effect at once, and the last good settings stand
// in for bad ones. At the start there are none to stand in.
func keepSettings(node *op.Node) error {
	node.KeepSettings(func(err error) {
		node.Log.Error("the settings have a mistake, so the last good ones stay", "error", err, "hint", hint.Of(err))
	})
	_, err := node.Settings("", func(config.Offer) bool { return false })
	return hint.Invalid(err)
}

func listen(address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, hint.With(fmt.Errorf("%s is in use, perhaps by another `reeve serve`", address), "Stop that program, or choose another port with --listen.")
	}
	return listener, hint.With(err, "Give --listen an address of this machine, and a port that you may use.")
}

// urlOf returns a URL by which this machine reaches a listener.
func urlOf(listener net.Listener, host string, secure bool) string {
	at, scheme := listener.Addr().(*net.TCPAddr), "http://"
	if at.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	if secure {
		scheme = "https://"
	}
	return scheme + net.JoinHostPort(host, strconv.Itoa(at.Port))
}

func warnOfExposure(log *slog.Logger, listener net.Listener, server *http.Server, options api.Options) {
	if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() && server.TLSConfig == nil {
		log.Warn("listening beyond loopback without TLS, so tokens cross the network in the clear", "address", listener.Addr().String(),
			"hint", "Give --tls-cert and --tls-key, or let only a proxy that has TLS reach this port.")
	}
	if len(options.Token) < shortToken {
		log.Warn("the server's token is short enough to be guessed", "hint", "Unset REEVE_TOKEN, and a strong one is made.")
	}
}

// run serves and works until ctx ends or either fails. The workers stop first,
// so that people can watch and answer the turns that are draining.
func run(ctx context.Context, node *op.Node, handler *api.Server, server *http.Server, listener net.Listener) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		if server.TLSConfig != nil {
			err = server.ServeTLS(listener, "", "")
		} else {
			err = server.Serve(listener)
		}
		if errors.Is(err, http.ErrServerClosed) {
			return nil
		}
		return err
	})
	group.Go(func() error {
		<-ctx.Done()
		handler.Drain()
		node.Log.Info("draining")
		return nil
	})
	group.Go(func() error {
		defer shutDown(handler, server)
		node.Work(ctx)
		return nil
	})
	defer node.Log.Info("stopped")
	return group.Wait()
}

func shutDown(handler *api.Server, server *http.Server) {
	handler.EndStreams()
	ctx, cancel := context.WithTimeout(context.Background(), lastRequests)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		_ = server.Close()
	}
}
