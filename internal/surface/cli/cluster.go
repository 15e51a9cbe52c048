package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/text"
)

func (c *cli) clusterCommands() []*cobra.Command {
	return []*cobra.Command{
		view(c, op.ListNodes(), c.showCluster),
		view(c, op.DrainNode(), func(n op.NodeInfo) {
			c.out.linef("%s takes no more work, and stops when it has finished what it has.", text.Line(n.Name))
		}),
		view(c, op.Migrate(), c.showMigrated),
	}
}

func (c *cli) showCluster(cluster op.Cluster) {
	nodes := listing[op.NodeInfo]{columns: "ID STATE DOES RUNNING WAITING VERSION LABELS NAME", cells: func(n op.NodeInfo) []string {
		running := fmt.Sprint(n.Running) + either(n.Capacity > 0, fmt.Sprint("/", n.Capacity), "")
		return []string{n.ID, n.State, n.Does(), running, fmt.Sprint(n.Waiting), n.Version, strings.Join(n.Labels, ","), n.Name}
	}}
	if nodes.show(c, cluster.Nodes); nodes.shown == 0 && cluster.Shared {
		c.err.line("No node is at work. Start one with: reeve serve, or reeve worker")
	} else if !cluster.Shared {
		c.err.line("This home uses SQLite, where nodes don't list themselves.")
	}
	var due []string
	for _, q := range cluster.Queues {
		due = append(due, fmt.Sprint(q.Name, " ", q.Due))
	}
	c.out.line("Due: " + strings.Join(due, ", "))
}

func (c *cli) showMigrated(m op.Migrated) {
	c.out.linef("Copied %d rows to %s, and verified %s of %d events there.", m.Rows, text.Line(m.To), text.Count(m.Chains, "chain"), m.Events)
	for _, stream := range m.Broken {
		c.err.linef("The chain of %s was broken before, and is so in the same place.", text.Line(stream))
	}
	c.err.line("Set REEVE_DATABASE_URL to that URL from now on. The SQLite database stays as it is.")
}
