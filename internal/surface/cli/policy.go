package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/agent/ask"
	"reeve/internal/guard/rules"
	"reeve/internal/op"
	"reeve/internal/platform/text"
)

func (c *cli) policyCommands() []*cobra.Command {
	return []*cobra.Command{
		view(c, op.CheckPolicy(), func(r op.Ruling) {
			c.out.linef("%s: %s", c.out.paint(bold, string(r.Decision)), text.Line(r.Reason))
			if r.Rule != "" {
				c.out.linef("  rule    %s  %s", text.Line(r.Rule), c.out.paint(dim, origin(r.Source)))
			} else {
				c.out.linef("  mode    %s", r.Mode)
			}
			if len(r.Grants) > 0 {
				c.out.linef("  always  %s", text.Line(strings.Join(r.Grants, ", ")))
			}
			c.err.paragraph(r.Ignored)
		}),
		command(c, op.ListPolicy(), func(ctx context.Context, n *op.Node, in op.PolicyInput) error {
			list, err := op.ListPolicy().Call(ctx, n, in)
			if err != nil {
				return err
			}
			present(c, list.Items, func(all []rules.Rule) {
				for _, r := range all {
					c.out.linef("%-5s  %-36s  %s", r.Decision, text.Line(r.Text), c.out.paint(dim, origin(r.Source)))
				}
				c.err.linef("What no rule covers is decided by %s mode.", list.Mode)
			})
			c.err.paragraph(list.Ignored)
			return nil
		}),
		view(c, op.AddRule(), func(in op.RuleInput) { c.out.line("Added " + text.Line(in.Decision+" "+in.Rule)) }),
		view(c, op.RemoveRule(), func(in op.RuleInput) { c.out.line("Removed " + text.Line(in.Decision+" "+in.Rule)) }),
		view(c, op.ForgetGrant(), func(in op.ForgetInput) { c.out.line("Forgot " + text.Line(in.Rule)) }),
	}
}

func origin(s rules.Source) string {
	if s.File == "" {
		return s.Layer
	}
	return fmt.Sprintf("%s, %s:%d", s.Layer, text.Line(s.File), s.Line)
}

func (c *cli) trustCommand() *cobra.Command {
	return view(c, op.TrustWorkspace(), func(t op.Trust) {
		state := "Not trusted: "
		if t.Trusted {
			state = "Trusted: "
		}
		c.out.line(state + text.Line(t.Root))
		c.out.offer(t)
	})
}

func (s *screen) offer(t op.Trust) { s.terms(t.Terms()) }

func (s *screen) terms(all []op.Term) {
	for _, term := range all {
		s.linef("  %s %s", s.paint(dim, fmt.Sprintf("%-7s", either(term.Under, "  ", "")+term.Name)), oneLine(term.Value))
	}
}

// offerTrust shows the person at the terminal what a repository would run, and
// trusts it if they say so. Otherwise it returns refused.
func (c *cli) offerTrust(ctx context.Context, n *op.Node, dir string, refused error) error {
	t, err := op.TrustWorkspace().Call(ctx, n, op.TrustInput{Dir: dir, Show: true})
	if err = errors.Join(err, dropTypedAhead(ctx)); err != nil {
		return err
	}
	c.err.linef("%s %s has settings that run commands:", c.err.paint(yellow, "?"), text.Line(t.Root))
	c.err.offer(t)
	c.err.write("  Trust them? " + c.err.paint(dim, "[y]es or [n]o: "))
	line, err := readLine(ctx)
	c.err.lineEnded()
	if err != nil || op.ParseAnswer(strings.TrimSpace(line)).Decision != ask.Allow {
		return refused
	}
	_, err = op.TrustWorkspace().Call(ctx, n, op.TrustInput{Dir: dir, Digest: t.Digest()})
	return err
}
