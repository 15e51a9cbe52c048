package cli

import (
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"reeve/internal/guard/secret"
	"reeve/internal/op"
	"reeve/internal/platform/text"
)

func (c *cli) secretCommands() []*cobra.Command {
	return []*cobra.Command{
		storing(c, op.SetSecret(), func(in *op.SecretInput) *string { return &in.Value }),
		list(c, op.ListSecrets(), listing[secret.Entry]{
			row:   func(e secret.Entry) { c.out.linef("%-28s  %-9s  %s", text.Line(e.Name), e.Backend, when(e.Updated)) },
			empty: "No secrets are stored. Store a provider's key with: reeve login PROVIDER",
		}),
		view(c, op.RemoveSecret(), func(in op.SecretName) { c.out.line("Removed " + text.Line(in.Name)) }),
	}
}

func (c *cli) loginCommand() *cobra.Command {
	return storing(c, op.Login(), func(in *op.LoginInput) *string { return &in.Key })
}

// storing makes a command that takes a secret from stdin. An argument would be
// there for any process, and the shell's history, to read.
func storing[In any](c *cli, o op.Op[In, secret.Entry], value func(*In) *string) *cobra.Command {
	return command(c, o, func(ctx context.Context, n *op.Node, in In) (err error) {
		if *value(&in), err = c.readSecret(ctx); err != nil {
			return err
		}
		entry, err := o.Call(ctx, n, in)
		if err != nil {
			return err
		}
		present(c, entry, func(e secret.Entry) { c.out.linef("Stored %s (%s).", e.Name, e.Backend) })
		if n.Getenv(entry.Name) != "" {
			c.err.linef("%s is also set in the environment, which comes first.", entry.Name)
		}
		return nil
	})
}

func (c *cli) readSecret(ctx context.Context) (string, error) {
	stdin := int(os.Stdin.Fd())
	state, err := term.GetState(stdin)
	if err != nil {
		return readStdin(ctx)
	}
	// Ctrl-C must not leave the terminal without its echo.
	defer func() { _ = term.Restore(stdin, state) }()
	c.err.write("Paste it (it is not shown): ")
	defer c.err.endLine()
	data, err := interruptible(ctx, func() ([]byte, error) { return term.ReadPassword(stdin) })
	return string(data), err
}

// readStdin reads text, up to a byte more than any input may be.
func readStdin(ctx context.Context) (string, error) {
	data, err := interruptible(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(os.Stdin, op.MaxPrompt+1)) })
	// What was cut off must stay too long, or it would pass for the whole.
	if len(data) > op.MaxPrompt {
		return string(data), err
	}
	return text.Decode(data), err
}

// interruptible lets a read give way to Ctrl-C. The process then ends, and the
// reading goroutine with it.
func interruptible(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = read()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-done:
		return data, err
	}
}
