package cli

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model/connect"
	"reeve/internal/platform/text"
	"reeve/internal/surface/demo"
)

// demoPace is about how fast a person reads, so that the board is seen at work.
const demoPace = "90ms"

func (c *cli) demoCommand() *cobra.Command {
	var web bool
	var listen string
	cmd := &cobra.Command{Use: "demo", Short: "Run the main job on a sample repository, with no key and no network", Args: takes(0, 0)}
	cmd.Flags().BoolVar(&web, "web", false, "show the board at work in a browser, until interrupted")
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:0", "with --web, listen on this `ADDR`; port 0 picks a free one")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !web && cmd.Flags().Changed("listen") {
			return hint.With(hint.Invalidf("--listen is for the demo in a browser"), "Add --web.")
		}
		d, err := demo.Make(cmd.Context())
		if err != nil {
			return err
		}
		// The person's board and settings are for their own projects.
		if err := errors.Join(os.Setenv("REEVE_HOME", d.Home), os.Unsetenv("REEVE_SERVER"), os.Unsetenv("REEVE_DATABASE_URL")); err != nil {
			return err
		}
		if web {
			return c.serveDemo(cmd.Context(), d, listen)
		}
		return c.withNode(cmd.Context(), func(n *op.Node) error {
			n.Settings = func(string, func(config.Offer) bool) (config.Settings, error) { return config.Merge(), nil }
			return c.demo(cmd.Context(), n, d)
		})
	}
	return cmd
}

// serveDemo fills the demo's board, and leaves the work to an ordinary server.
func (c *cli) serveDemo(ctx context.Context, d demo.Demo, listen string) error {
	if err := errors.Join(d.Furnish(), os.Unsetenv("REEVE_MODEL"), os.Setenv(connect.ScriptedPace, cmp.Or(os.Getenv(connect.ScriptedPace), demoPace))); err != nil {
		return err
	}
	err := c.withNode(ctx, func(n *op.Node) error {
		for _, t := range d.Board() {
			if _, err := op.AddTask().Call(ctx, n, op.AddTaskInput{TaskDraft: t}); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	log, err := c.logger("warn")
	if err != nil {
		return err
	}
	return c.serve(ctx, ServeOptions{Listen: listen, Role: op.Role{Serves: true, Version: op.Version()}, Log: log, Listening: func(url string, signIn func(string) (op.Link, error)) {
		c.err.line("The model in this demo is scripted: it replays files, and shows no skill of its own.")
		c.err.line("The tools, git and the checks are real. Answer t5's ask, comment on t6's diff, and start t7.")
		c.err.linef("Its home is %s, and its repository %s.", text.Line(d.Home), text.Line(d.Repository))
		c.err.line("Ctrl-C ends the demo. The link signs one browser in, within 5 minutes. For another:")
		c.err.linef("  REEVE_HOME=%s reeve signin --server %s", quote(d.Home), url)
		link, err := signIn("/board")
		if err != nil {
			log.Warn("no sign-in link could be made", "error", err)
		}
		// It may end up in a log, but opens only a home that is thrown away.
		where := map[string]string{"url": url, "link": link.URL, "home": d.Home, "repository": d.Repository}
		present(c, where, func(map[string]string) { c.out.line(link.URL) })
		if c.err.terminal {
			c.openSignedIn(signIn, "/board", log)
		}
	}})
}

func (c *cli) demo(ctx context.Context, n *op.Node, d demo.Demo) error {
	c.err.line("The model in this demo is scripted: it replays files, and shows no skill of its own.")
	c.err.line("The tools, git and the checks are real. Its first fix for t1 is wrong, and it says \"done\".")
	c.err.line("t2 and t3 each pass alone, and fail together.\n")
	c.err.linef("$ cd %s", text.Line(d.Repository))
	for _, t := range d.Backlog {
		if _, err := op.AddTask().Call(ctx, n, op.AddTaskInput{TaskDraft: t}); err != nil {
			return err
		}
		c.err.linef("$ reeve task add %q --verify …%s", t.Title, either(t.After == nil, "", " --after "+some(t.After, 1)))
	}
	c.err.line("$ reeve work --parallel 3 --land\n")
	if err := c.work(ctx, n, op.WorkInput{Dir: d.Repository, Parallel: new(3), Land: true, NoPreflight: true}); err != nil {
		return err
	}
	c.err.linef("\n%s git -C %s log --graph --oneline", c.err.paint(bold, "Next:"), quote(d.Repository))
	c.err.linef("      REEVE_HOME=%s reeve task show t1", quote(d.Home))
	return nil
}
