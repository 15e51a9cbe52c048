package cli

import (
	"context"
	"log/slog"
	"os/exec"
	"runtime"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// Serve runs a server or a worker on the home until ctx ends and its work has drained.
type Serve func(context.Context, ServeOptions) error

// ServeOptions are what a person chose for a server.
type ServeOptions struct {
	Listen, PublicURL, TLSCert, TLSKey string
	Role                               op.Role
	Log                                *slog.Logger
	// Listening is called once, with the server's URL, when requests can be sent.
	// signIn makes a link for a browser, to the page at next. A worker has none.
	Listening func(url string, signIn func(next string) (op.Link, error))
}

func (c *cli) serveCommand() *cobra.Command {
	var options ServeOptions
	var open bool
	cmd := &cobra.Command{Use: "serve", Short: "Serve the API, and run sessions in the background", Args: takes(0, 0)}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&options.Listen, "listen", op.DefaultListen, "listen on this `ADDR`; port 0 picks a free one")
	flags.BoolVar(&open, "open", false, "open a browser, signed in")
	flags.StringVar(&options.PublicURL, "public-url", "", "the `URL` at which a proxy offers this server")
	flags.BoolVar(&options.Role.NoTurns, "no-turns", false, "leave all sessions and tasks to workers")
	c.runAsNode(cmd, &options, func() {
		options.Role.Serves = true
		options.Listening = func(url string, signIn func(string) (op.Link, error)) {
			c.showURL(url)
			if open || c.err.terminal {
				c.offerLink(signIn, open, options.Log)
			}
		}
	})
	return cmd
}

func (c *cli) workerCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "worker", Short: "Run sessions and tasks for the servers that share this database", Args: takes(0, 0)}
	options := ServeOptions{Listening: func(url string, _ func(string) (op.Link, error)) { c.showURL(url) }}
	cmd.Flags().StringVar(&options.Listen, "listen", "", "answer /healthz, /readyz and /metrics on this `ADDR`; port 0 picks a free one")
	c.runAsNode(cmd, &options, func() {})
	return cmd
}

func (c *cli) showURL(url string) {
	present(c, map[string]string{"url": url}, func(map[string]string) { c.out.line(url) })
}

// runAsNode gives a command what servers and workers have in common. It calls prepare once the flags are read.
func (c *cli) runAsNode(cmd *cobra.Command, options *ServeOptions, prepare func()) {
	var level string
	flags := cmd.Flags()
	flags.StringVar(&options.TLSCert, "tls-cert", "", "serve HTTPS with the certificate chain in this PEM `FILE`")
	flags.StringVar(&options.TLSKey, "tls-key", "", "the PEM `FILE` that holds that certificate's key")
	flags.IntVar(&options.Role.Capacity, "capacity", 0, "work on `N` turns and tasks at once, whatever the settings say")
	flags.StringArrayVar(&options.Role.Labels, "label", nil, "also take the work that --needs this `LABEL`; repeatable")
	flags.StringVar(&level, "log-level", "info", "log from this `LEVEL` up: debug, info, warn or error")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if options.Log, err = c.logger(level); err != nil {
			return err
		} else if err := options.Role.Check(); err != nil {
			return err
		}
		options.Role.Version = op.Version()
		prepare()
		return c.serve(cmd.Context(), *options)
	}
}

func (c *cli) logger(level string) (*slog.Logger, error) {
	var least slog.Level
	if least.UnmarshalText([]byte(level)) != nil {
		return nil, hint.With(hint.Invalidf("%.40q is not a log level", level), "Give debug, info, warn or error.")
	}
	options := &slog.HandlerOptions{Level: least}
	if c.err.terminal && !c.json {
		return slog.New(slog.NewTextHandler(c.err.file, options)), nil
	}
	return slog.New(slog.NewJSONHandler(c.err.file, options)), nil
}

// offerLink shows a link only on a terminal, since all else may be kept as a log.
func (c *cli) offerLink(signIn func(string) (op.Link, error), open bool, log *slog.Logger) {
	link, err := signIn("")
	if err != nil {
		log.Warn("no sign-in link could be made", "error", err)
		return
	}
	if c.err.terminal {
		c.err.line("Sign a browser in, once and within 5 minutes: " + text.Line(link.URL))
	}
	if open {
		if err := openBrowser(link.URL); err != nil {
			log.Warn("no browser could be opened; `reeve signin` makes a link", "error", err)
		}
	}
}

// openSignedIn opens a browser with a link of its own, so that one that was printed stays good.
func (c *cli) openSignedIn(signIn func(string) (op.Link, error), next string, log *slog.Logger) {
	link, err := signIn(next)
	if err == nil {
		err = openBrowser(link.URL)
	}
	if err != nil {
		log.Warn("no browser could be opened; open the link in one", "error", err)
	}
}

func openBrowser(url string) error {
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	cmd := exec.Command(opener, url)
	if err := cmd.Start(); err != nil {
		return err
	}
	// The opener may become the browser, which outlives the server.
	return cmd.Process.Release()
}
