package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/text"
	"reeve/internal/work/channel"
)

func (c *cli) channelCommands() []*cobra.Command {
	return []*cobra.Command{
		list(c, op.ListChannels(), listing[op.ListedChannel]{
			row: func(ch op.ListedChannel) {
				c.out.linef("%-16s  %-8s  %s", ch.Name, ch.Kind, text.Dotted(ch.Status, text.Line(ch.Problem)))
				for _, p := range ch.People {
					c.out.line("  " + text.Line(text.Dotted(p.ID, p.Name, "paired "+when(p.Paired))))
				}
			},
			empty: "There are no channels. Add one under channels: in your settings.",
		}),
		view(c, op.PairChannel(), func(p op.Pairing) {
			c.out.line(p.Say)
			c.err.linef("Send that to the bot of %s, best in a direct message, within %.0f minutes. It pairs whoever sends it first.", p.Channel, channel.CodeLife.Minutes())
			if p.Unattended {
				c.err.line("No server is running to hear it. Start one with: reeve serve")
			}
		}),
		view(c, op.UnpairChannel(), func(p channel.Person) { c.out.line("Unpaired " + text.Line(cmp.Or(p.Name, p.ID))) }),
		view(c, op.TestChannel(), func(t op.Tested) {
			c.out.linef("%s took the message for %s.", t.Channel, text.Count(t.Places, "place"))
		}),
	}
}
