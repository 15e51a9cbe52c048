package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/op"
)

// tailored lists the commands that have a look or a flow of their own. Each finds
// its place by its operation's name, and every other operation gets a plain one.
func (c *cli) tailored() []*cobra.Command {
	return slices.Concat(
		c.accessCommands(),
		c.agentCommands(),
		c.askCommands(),
		c.automationCommands(),
		c.backlogCommands(),
		c.channelCommands(),
		c.clusterCommands(),
		c.contextCommands(),
		c.discoveryCommands(),
		c.documentCommands(),
		c.evalCommands(),
		c.execCommands(),
		c.executorCommands(),
		c.fileCommands(),
		c.goalCommands(),
		c.memoryCommands(),
		c.optimizeCommands(),
		c.messageCommands(),
		c.outsideCommands(),
		c.packCommands(),
		c.peopleCommands(),
		c.policyCommands(),
		c.programCommands(),
		c.progressCommands(),
		c.providerCommands(),
		c.diffCommands(),
		c.reviewCommands(),
		c.rewindCommands(),
		c.secretCommands(),
		c.sessionCommands(),
		c.settingsCommands(),
		c.skillCommands(),
		c.taskCommands(),
		c.upkeepCommands(),
		c.valueCommands(),
		c.workflowCommands(),
		c.workspaceCommands(),
		[]*cobra.Command{
			c.acpCommand(),
			c.attachCommand(),
			c.attentionCommand(),
			c.demoCommand(),
			c.doctorCommand(),
			c.gcCommand(),
			c.hookCommand(),
			c.loginCommand(),
			c.manCommand(),
			c.mcpCommand(),
			c.runCommand(),
			c.schemaCommand(),
			c.serveCommand(),
			c.trustCommand(),
			c.usageCommand(),
			c.versionCommand(),
			c.workCommand(),
			c.workerCommand(),
		},
	)
}

// groupSummary describes the commands whose names begin with a noun.
func groupSummary(noun string) string {
	return cmp.Or(map[string]string{
		"agent":       "Define, install and check the agents that do work",
		"ask":         "See and answer what waits for a person",
		"audit":       "See who changed or approved what",
		"automation":  "Set work going by the clock, a webhook, a forge or an error",
		"failure":     "See the errors that automations have counted",
		"forge":       "See the forges and trackers that Reeve can use",
		"blob":        "Store and read large content",
		"channel":     "Pair people with Slack, Telegram, Discord or a webhook, and test those",
		"document":    "Write and read a task's plan and other documents",
		"event":       "See what happens in all sessions",
		"executor":    "See and test the containers and hosts where commands can run",
		"hook":        "See what runs around an agent's prompts, calls and tasks",
		"hunk":        "Accept or revert a session's changes one by one",
		"knowledge":   "Index folders of documents, search them and ask about them",
		"kv":          "Read, write and watch the state that a workspace's tasks share",
		"memory":      "Read, write and search the notes that outlive a session",
		"message":     "Send messages to a session, and manage those that wait",
		"model":       "See the models that can be used",
		"index":       "Manage the repositories that list packs",
		"key":         "Manage the keys that sign packs",
		"node":        "See and drain the servers and workers of a cluster",
		"outbox":      "See what Reeve does at forges, trackers and chats, and send it again",
		"pack":        "Install, make and sign sets of agents, skills, hooks and MCP servers",
		"policy":      "See what the rules decide",
		"prompt":      "Save text that any message can name as @name",
		"provider":    "See and test the providers of models",
		"review":      "Comment on the lines of a task's change, and deal with findings",
		"secret":      "Keep keys out of files and the environment",
		"session":     "Start, watch and manage sessions",
		"settings":    "See and change the settings",
		"skill":       "See the skills and /commands that agents and messages can use",
		"task":        "Put work on the board, review it and land it",
		"tenant":      "Share the server between teams that see nothing of each other",
		"member":      "Invite people to a tenant, and give them roles",
		"user":        "See and remove the people who sign in to any tenant",
		"personal":    "Manage the tokens that act as you",
		"token":       "Give programs and people their own way in to the server",
		"walkthrough": "Have a task's change explained step by step",
		"workflow":    "See, check and save the steps that tasks go through",
		"workspace":   "Manage the repositories and folders that Reeve works in",
	}[noun], "The "+noun+" commands")
}

// tree returns the root, with the commands that this command line may need.
// Making them all takes milliseconds, which the commonest lines are spared.
func (c *cli) tree() *cobra.Command {
	root := group("reeve", "Run a coding agent, and get back work that is proven to pass")
	switch {
	case !slices.ContainsFunc(c.args, func(arg string) bool { return !strings.HasPrefix(arg, "-") }):
		// It names no command, so only the help can tell that they are missing.
		help := root.HelpFunc()
		root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
			c.addAll(root)
			root.InitDefaultHelpCmd()
			root.InitDefaultCompletionCmd()
			help(cmd, args)
		})
	case FirstWord(c.args) == "run":
		root.AddCommand(c.runCommand())
	case FirstWord(c.args) == "serve":
		root.AddCommand(c.serveCommand())
	default:
		c.addAll(root)
	}
	return root
}

// FirstWord returns what a command line begins with, after any -C DIR.
func FirstWord(args []string) string {
	if len(args) > 2 && args[0] == "-C" {
		return args[2]
	} else if len(args) > 0 {
		return args[0]
	}
	return ""
}

// addAll puts every command in its place under root.
func (c *cli) addAll(root *cobra.Command) {
	commands, taken := c.tailored(), map[string]bool{}
	for _, cmd := range commands {
		taken[nameOf(cmd)] = true
		for _, sub := range cmd.Commands() {
			taken[nameOf(sub)] = true
		}
	}
	for _, o := range op.All() {
		if !taken[o.Describe().Name] {
			commands = append(commands, c.plain(o))
		}
	}
	// Single words come first, since one such as usage holds other commands.
	groups := groups{"": root}
	for _, nested := range []bool{false, true} {
		for _, cmd := range commands {
			if name := nameOf(cmd); strings.Contains(name, " ") == nested {
				groups.add(name, cmd)
			}
		}
	}
}

func nameOf(cmd *cobra.Command) string { return cmp.Or(cmd.Annotations[operationKey], cmd.Name()) }

// groups holds commands by their whole names, since cobra sorts at every look.
type groups map[string]*cobra.Command

// add puts a command under the one that its nouns lead to, making groups on the way.
func (g groups) add(name string, cmd *cobra.Command) {
	nouns := name[:max(strings.LastIndex(name, " "), 0)]
	if g[nouns] == nil {
		noun := nouns[strings.LastIndex(nouns, " ")+1:]
		g.add(nouns, group(noun, groupSummary(noun)))
	}
	g[nouns].AddCommand(cmd)
	g[name] = cmd
}
