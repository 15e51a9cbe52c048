package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/surface/acp"
)

type acpInput struct {
	op.Options
	// Editors sign in by running the agent's own command, with more arguments.
	Login string `json:"login" value:"PROVIDER" doc:"ask for this provider's key, store it and exit"`
}

func (c *cli) acpCommand() *cobra.Command {
	var in acpInput
	spec := op.Spec{Name: "acp", Summary: "Be the agent of an editor such as Zed, by ACP on stdio"}
	return c.commandFor(spec, &in, func(ctx context.Context, n *op.Node) error {
		switch {
		case n.Remote != nil:
			return hint.With(hint.Invalidf("reeve acp works only on the home directly"), "Unset REEVE_SERVER in the editor's settings for this agent.")
		case in.Login != "":
			return c.signIn(ctx, n, in.Login)
		}
		// An editor that quits closes stdout, and the run's end must still be recorded.
		gone := make(chan os.Signal, 1)
		signal.Notify(gone, syscall.SIGPIPE)
		defer signal.Stop(gone)
		acp.Serve(ctx, n, acp.Options{Defaults: in.Options, Version: op.Version()}, os.Stdin, os.Stdout)
		return nil
	})
}

func (c *cli) signIn(ctx context.Context, n *op.Node, provider string) error {
	c.err.linef("The API key for %s.", text.Line(provider))
	key, err := c.readSecret(ctx)
	if err == nil {
		_, err = op.Login().Call(ctx, n, op.LoginInput{Provider: provider, Key: key})
	}
	return err
}
