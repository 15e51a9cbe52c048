package cli

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"reeve/internal/op"
)

func (c *cli) manCommand() *cobra.Command {
	return &cobra.Command{
		Use: "man", Short: "Print the manual page, as roff", Example: "  reeve man | man -l -", Args: takes(0, 0),
		Run: func(*cobra.Command, []string) {
			// A command has its arguments and flags only if it is named.
			whole := *c
			whole.args = []string{"man"}
			for _, o := range op.All() {
				whole.args = append(whole.args, strings.Fields(o.Describe().Name)...)
			}
			root := whole.root()
			root.InitDefaultCompletionCmd()
			root.InitDefaultHelpFlag()
			root.InitDefaultVersionFlag()
			if page := manual(root); c.json {
				c.out.json(struct {
					Commands []entry        `json:"commands"`
					Exits    map[string]int `json:"exit_codes"`
					Roff     string         `json:"roff"`
				}{outline(root), exitCodes(), page})
			} else {
				c.out.write(page)
			}
		},
	}
}

const manDescription = `Reeve runs coding agents, and counts their work as done only when the checks pass.

With no command, at a terminal, it opens the terminal app: a conversation with an agent in the current folder. Type / there for its commands.

Every operation is a command, named by its noun and verb. Results go to stdout; progress, advice and errors go to stderr. Nothing prompts, colours or animates without a terminal.`

// manual writes reeve(1).
func manual(root *cobra.Command) string {
	var r roff
	fmt.Fprintf(&r.Builder, ".TH REEVE 1 %s \"reeve %s\" \"User Commands\"\n.nh\n.ad l\n", builtOn(), roffEscape(op.Version()))
	r.macro("SH", "NAME")
	r.text("reeve - " + strings.ToLower(root.Short[:1]) + root.Short[1:])
	r.macro("SH", "SYNOPSIS")
	r.verbatim("reeve [flags]\nreeve COMMAND [ARGUMENT...] [flags]")
	r.macro("SH", "DESCRIPTION")
	r.prose(manDescription)
	r.macro("SH", "OPTIONS")
	r.text("Every command takes these, and --help:")
	r.flags(root.PersistentFlags())
	r.macro("PP")
	r.text("These are for reeve with no command:")
	r.flags(root.LocalNonPersistentFlags())
	r.macro("SH", "COMMANDS")
	r.commands(root)
	r.items("ENVIRONMENT",
		"REEVE_HOME", "One folder for settings and state, in place of those under FILES.",
		"REEVE_SERVER, REEVE_TOKEN", "The URL of a server that carries out the commands, and its token. The token of a server on this machine is found by itself.",
		"REEVE_MODEL, REEVE_MODE, REEVE_SANDBOX", "Override the settings model, permissions.mode and sandbox.level.",
		"REEVE_MANAGED_CONFIG", "A further file of managed settings.",
		"REEVE_DATABASE_URL", "A PostgreSQL URL, in place of SQLite in the home.",
		"REEVE_VAULT_KEY", "What the stored secrets are sealed with, so that all nodes of a cluster can open them.",
		"REEVE_KEYCHAIN", "With off, the key to the secrets is kept in a file, and not in the system's keychain.",
		"REEVE_TENANT", "The tenant that the operator's commands work on.",
		"REEVE_LOCAL_SERVERS", "The base URLs at which to look for local model servers, with commas between them, or none.",
		"ANTHROPIC_API_KEY, OPENAI_API_KEY, GOOGLE_API_KEY", "The providers' keys. reeve login keeps one out of the environment.",
		"XDG_CONFIG_HOME, XDG_DATA_HOME", "Stand for ~/.config and ~/.local/share.",
		"VISUAL, EDITOR", "The editor that Reeve opens.",
		"NO_COLOR", "Turns colour off.")
	r.items("FILES",
		"~/.config/reeve/config.yaml", "Your settings. On macOS this and the state are in ~/Library/Application Support/reeve.",
		"~/.local/share/reeve", "All state: sessions, tasks, checkouts and secrets.",
		".reeve/config.yaml", "A repository's settings. See reeve trust.",
		"/etc/reeve/managed.yaml", "An administrator's settings. On macOS it is in /Library/Application Support/Reeve.")
	r.items("EXIT STATUS",
		fmt.Sprint(exitOK), "Success. For a run: every check passed, or there were none.",
		fmt.Sprint(exitFailed), "A failure.",
		fmt.Sprint(exitUsage), "Bad usage or settings, or a refused request.",
		fmt.Sprint(exitUnverified), "The work is not verified: a check failed, or nothing changed.",
		fmt.Sprint(exitNeedsPerson), "An ask waits for a person.",
		fmt.Sprint(exitLimit), "A cap was reached.",
		fmt.Sprint(exitAborted), "Ctrl-C, SIGTERM or a hang-up.")
	r.macro("SH", "EXAMPLES")
	r.verbatim(root.Example)
	return r.String()
}

// exitCodes names them, for programs.
func exitCodes() map[string]int {
	return map[string]int{
		"ok": exitOK, "failed": exitFailed, "usage": exitUsage, "unverified": exitUnverified,
		"needs_person": exitNeedsPerson, "limit": exitLimit, "aborted": exitAborted,
	}
}

// An entry is a command, for programs that make other manuals.
type entry struct {
	Name    string      `json:"name"`
	Usage   string      `json:"usage"`
	Summary string      `json:"summary"`
	Aliases []string    `json:"aliases,omitempty"`
	Flags   []flagEntry `json:"flags"`
}

type flagEntry struct {
	Name  string `json:"name"`
	Short string `json:"short,omitempty"`
	// Takes names its value, if it has one.
	Takes   string `json:"takes,omitempty"`
	Type    string `json:"type"`
	Summary string `json:"summary"`
}

// outline lists a command, and then all under it.
func outline(cmd *cobra.Command) []entry {
	all := []entry{{cmd.CommandPath(), usageOf(cmd), cmd.Short, cmd.Aliases, flagEntries(cmd.LocalFlags())}}
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			all = append(all, outline(sub)...)
		}
	}
	return all
}

func usageOf(cmd *cobra.Command) string { return strings.TrimSuffix(cmd.UseLine(), " [flags]") }

func flagEntries(flags *pflag.FlagSet) []flagEntry {
	all := []flagEntry{}
	flags.VisitAll(func(f *pflag.Flag) {
		takes, doc := pflag.UnquoteUsage(f)
		if f.Value.Type() == "string" && f.DefValue != "" {
			doc += " (default " + f.DefValue + ")"
		}
		if !f.Hidden {
			all = append(all, flagEntry{f.Name, f.Shorthand, takes, typeOf(f.Value), doc})
		}
	})
	return all
}

// typeOf names what a flag reads, whatever its help calls that.
func typeOf(v pflag.Value) string {
	switch v := v.(type) {
	case worded:
		return typeOf(v.Value)
	case repeated:
		return "texts"
	}
	return cmp.Or(map[string]string{
		"": "switch", "bool": "switch", "string": "text", "stringArray": "texts", "float64": "number",
		"int": "whole number", "int64": "whole number", "intSlice": "whole numbers",
	}[v.Type()], v.Type())
}

// builtOn is the day of the binary's commit, or today if it has none.
func builtOn() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			if s.Key == "vcs.time" {
				day, _, _ := strings.Cut(s.Value, "T")
				return day
			}
		}
	}
	return time.Now().Format(time.DateOnly)
}

// roff is a page in the man macros. Its methods take plain text.
type roff struct{ strings.Builder }

func (r *roff) commands(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.Hidden {
			continue
		}
		r.macro("SS", usageOf(cmd))
		r.prose(either(cmd.Long == "", cmd.Short+".", cmd.Long))
		r.flags(cmd.LocalFlags())
		if cmd.Example != "" {
			r.macro("PP")
			r.verbatim(cmd.Example)
		}
		r.commands(cmd)
	}
}

func (r *roff) flags(flags *pflag.FlagSet) {
	for _, f := range flagEntries(flags) {
		r.macro("TP")
		if name := either(f.Short == "", "", "-"+f.Short+", ") + "--" + f.Name; f.Takes == "" {
			r.macro("B", name)
		} else {
			r.macro("BI", name+" ", f.Takes)
		}
		r.text(f.Summary)
	}
}

// items writes a section of terms, each followed by its meaning.
func (r *roff) items(heading string, pairs ...string) {
	r.macro("SH", heading)
	for i := 0; i < len(pairs); i += 2 {
		r.macro("TP")
		r.macro("B", pairs[i])
		r.text(pairs[i+1])
	}
}

// prose fills paragraphs, except one with indented lines, which someone has laid out.
func (r *roff) prose(paragraphs string) {
	for i, p := range strings.Split(strings.TrimSpace(paragraphs), "\n\n") {
		if i > 0 {
			r.macro("PP")
		}
		if strings.Contains(p, "\t") || strings.Contains(p, "  ") {
			r.verbatim(p)
		} else {
			r.text(p)
		}
	}
}

func (r *roff) verbatim(lines string) {
	r.macro("nf")
	r.text(strings.ReplaceAll(lines, "\t", "  "))
	r.macro("fi")
}

func (r *roff) text(lines string) {
	for line := range strings.Lines(lines) {
		if strings.HasPrefix(line, ".") {
			r.WriteString(`\&`)
		}
		r.WriteString(roffEscape(strings.TrimRight(line, " \n")) + "\n")
	}
}

func (r *roff) macro(name string, arguments ...string) {
	r.WriteString("." + name)
	for _, argument := range arguments {
		r.WriteString(` "` + roffEscape(argument) + `"`)
	}
	r.WriteString("\n")
}

// roffEscape makes each character print as itself, so that a command can be copied from the page.
func roffEscape(s string) string {
	special := map[rune]string{'\\': `\e`, '-': `\-`, '\'': `\(aq`, '"': `\(dq`, '`': `\(ga`, '^': `\(ha`, '~': `\(ti`}
	var escaped strings.Builder
	for _, char := range s {
		switch {
		case special[char] != "":
			escaped.WriteString(special[char])
		case char > unicode.MaxASCII:
			fmt.Fprintf(&escaped, `\[u%04X]`, char)
		default:
			escaped.WriteRune(char)
		}
	}
	return escaped.String()
}
