package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/text"
)

// maxModelsShown is how many of an agent's models a checkup lists. Its JSON has all.
const maxModelsShown = 20

func (c *cli) programCommands() []*cobra.Command {
	return []*cobra.Command{
		command(c, op.CheckAgents(), c.checkAgents),
		command(c, op.InstallAgent(), c.installAgent),
		command(c, op.LoginAgent(), c.loginAgent),
	}
}

func readiness(a op.ListedAgent) string {
	switch {
	case a.Installed == nil:
		return "unknown"
	case !*a.Installed:
		return "no"
	}
	return either(a.HasLogin, "yes, signed in", "yes")
}

// agentModels is the model that an agent is set to, or else the first of those on offer.
func agentModels(a op.ListedAgent) string {
	const shown = 3
	if a.Model != "" {
		return a.Model
	} else if len(a.Models) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(a.Models[:shown], ", "), len(a.Models)-shown)
	}
	return strings.Join(a.Models, ", ")
}

func (c *cli) checkAgents(ctx context.Context, n *op.Node, in op.CheckAgentsInput) error {
	if !c.json {
		in.Checked = c.showCheckup
	}
	all, err := op.CheckAgents().Call(ctx, n, in)
	if err != nil {
		return err
	}
	present(c, all, func([]op.Checkup) {})
	if slices.ContainsFunc(all, func(one op.Checkup) bool { return one.Status == op.Broken }) {
		return exitCode(exitFailed)
	}
	return nil
}

func (c *cli) showCheckup(a op.Checkup) {
	mark := c.out.mark(a.Status == op.Sound)
	if a.Status == op.Weak {
		mark = c.out.paint(yellow, "!")
	}
	c.out.line(mark + " " + text.Dotted(c.out.paint(bold, text.Line(a.Agent)), text.Line(strings.TrimSpace(a.Name+" "+a.Version))))
	var signedIn string
	if a.Name != "" || a.SignedIn {
		signedIn = either(a.SignedIn, "yes", "no") + either(len(a.Keys) > 0, ", with "+strings.Join(a.Keys, " and "), "")
	}
	models := a.Models
	if len(models) > maxModelsShown {
		models = append(models[:maxModelsShown:maxModelsShown], "and "+text.Count(len(models)-maxModelsShown, "other"))
	}
	c.out.fields("  ",
		field{"program", text.Line(a.Program)},
		field{"signed in", signedIn},
		field{"runs in", text.Line(text.Dotted(a.Mode, string(a.Stance)))},
		field{"modes", text.Line(strings.Join(a.Modes, ", "))},
		field{"models", text.Line(strings.Join(models, ", "))},
		field{"note", text.Clean(strings.Join(a.Notes, "\n"))},
		field{"problem", text.Clean(a.Problem)},
		field{"fix", text.Clean(a.Fix)},
	)
}

func (c *cli) installAgent(ctx context.Context, n *op.Node, in op.InstallAgentInput) error {
	in.Starting = func(command string) { c.err.line("Running: " + text.Line(command)) }
	installed, err := op.InstallAgent().Call(ctx, n, in)
	if err == nil {
		present(c, installed, func(i op.Installation) {
			c.out.linef("Installed %s %s. Next: reeve agent check %s", i.Package, i.Version, i.Profile)
		})
	}
	return err
}

func (c *cli) loginAgent(ctx context.Context, n *op.Node, in op.LoginAgentInput) error {
	in.Attach = func(cmd *exec.Cmd, command string) {
		c.err.line("Running: " + text.Line(command))
		if cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr; c.json {
			cmd.Stdout = os.Stderr
		}
	}
	signedIn, err := op.LoginAgent().Call(ctx, n, in)
	if err == nil {
		present(c, signedIn, func(s op.SignedIn) {
			c.out.linef("%s To try it: reeve agent check %s", either(s.HasLogin, "Signed in.", "No login was found afterwards."), s.Profile)
		})
	}
	return err
}
