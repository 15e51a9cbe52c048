package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"reeve/internal/op"
	"reeve/internal/platform/config"
	"reeve/internal/platform/text"
	"reeve/internal/work/board"
)

// The bounds of one press of Tab.
const (
	maxOffers          = 100
	maxOfferPages      = 5
	maxOfferAbout      = 70
	completionPatience = 2 * time.Second
)

// Completing reports whether a command line is a shell's request for completions.
func Completing(args []string) bool {
	return len(args) > 0 && (args[0] == cobra.ShellCompRequestCmd || args[0] == cobra.ShellCompNoDescRequestCmd)
}

// prepareCompletion does nothing unless the command line is about completion.
func (c *cli) prepareCompletion(root *cobra.Command) {
	switch {
	case Completing(c.args):
		if cmd, _, err := root.Find(c.args[1 : max(len(c.args), 2)-1]); err == nil {
			c.teach(cmd)
		}
	case slices.Contains(c.args, "completion"):
		// Left to itself, cobra answers an unknown shell with its help and 0, which would be saved as the script.
		root.InitDefaultCompletionCmd(c.args...)
		if cmd, _, _ := root.Find([]string{"completion"}); cmd != root {
			strict := group("", "")
			cmd.Args, cmd.RunE = strict.Args, strict.RunE
		}
	}
}

// teach tells a command what to offer for its arguments and flags.
func (c *cli) teach(cmd *cobra.Command) {
	cmd.ValidArgsFunction = func(cmd *cobra.Command, given []string, typed string) ([]string, cobra.ShellCompDirective) {
		return c.offer(cmd.Context(), argumentChoices(cmd, len(given)), typed)
	}
	for _, flags := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
		flags.VisitAll(func(f *pflag.Flag) {
			_ = cmd.RegisterFlagCompletionFunc(f.Name, func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
				return c.offer(cmd.Context(), flagChoices(cmd, f), typed)
			})
		})
	}
}

// The choices for a word come from at most one of these.
type choices struct {
	words []string
	// collection is the path of the operation that lists them, after /v1/.
	collection     string
	files, folders bool
}

func flagChoices(cmd *cobra.Command, f *pflag.Flag) choices {
	takes, doc := pflag.UnquoteUsage(f)
	name := strings.TrimPrefix(f.Name, "fallback-")
	switch {
	case takes == "MODEL":
		return choices{collection: "models"}
	case name == "agent", name == "agents":
		return choices{collection: "agents"}
	case name == "session", name == "resume":
		return choices{collection: "sessions"}
	case takes == "ID" && (name == "task" || name == "parent" || name == "after"):
		return choices{collection: "tasks"}
	case name == "workspace", name == "workflow", name == "provider", name == "automation":
		return choices{collection: name + "s"}
	}
	if words := listedIn(doc); words != nil {
		return choices{words: words}
	}
	if words := unlistedWords(nameOf(cmd), name); words != nil {
		return choices{words: words}
	}
	return pathChoices(takes)
}

// argumentChoices goes by the route: what fills /v1/tasks/{id} is what /v1/tasks lists.
func argumentChoices(cmd *cobra.Command, position int) choices {
	usage := strings.Fields(cmd.Use)[1:]
	if position >= len(usage) {
		return choices{}
	}
	o := findOperation(func(s op.Spec) bool { return s.Name == nameOf(cmd) })
	if o == nil {
		return pathChoices(usage[position])
	}
	in, _ := o.Types()
	for _, field := range op.Fields(in) {
		if field.Tag.Get("arg") != usage[position] {
			continue
		}
		before, _, inRoute := strings.Cut(o.Describe().Route, "/{"+field.Name+"}")
		_, collection, _ := strings.Cut(before, "/v1/")
		switch {
		case inRoute:
			return choices{collection: collection}
		case strings.HasPrefix(field.Tag.Get("doc"), "the session"):
			return choices{collection: "sessions"}
		case strings.HasPrefix(field.Tag.Get("doc"), "the task's id, such as"):
			return choices{collection: "tasks"}
		case strings.Contains(usage[position], "|"):
			return choices{words: slices.DeleteFunc(strings.Split(usage[position], "|"), func(w string) bool { return w != strings.ToLower(w) })}
		}
		if words := listedIn(field.Tag.Get("doc")); words != nil {
			return choices{words: words}
		}
	}
	return pathChoices(usage[position])
}

func findOperation(wanted func(op.Spec) bool) op.Operation {
	for _, o := range op.All() {
		if wanted(o.Describe()) {
			return o
		}
	}
	return nil
}

// pathChoices leaves a path to the shell, going by the word that the help has for it.
func pathChoices(takes string) choices {
	has := func(word string) bool { return strings.Contains(takes, word) }
	return choices{files: has("FILE") || has("PATH") || has("GLOB") || has("SOURCE"), folders: has("DIR") || has("FOLDER")}
}

// listedIn returns the words of a clause of help that is only a list, as in "merge (the default), squash or rebase".
func listedIn(doc string) []string {
	bare := regexp.MustCompile(` \([^)]*\)`).ReplaceAllString(doc, "")
	list := regexp.MustCompile(`(?:^|: |those of |that are |group by )((?:[a-z_]+, )*[a-z_]+ or [a-z_]+)(?:;|$)`).FindStringSubmatch(bare)
	if list == nil {
		return nil
	}
	return strings.Fields(strings.NewReplacer(",", "", " or ", " ").Replace(list[1]))
}

// unlistedWords has the words of the flags whose help explains them, or does not name them.
func unlistedWords(command, flag string) []string {
	all := map[string][]string{
		"delivery":              {"follow_up", "steer", "interrupt"},
		"intake":                {"auto", "turn", "task", "plan"},
		"missed":                {"skip", "once"},
		"mode":                  config.Modes(),
		"on-ask":                {"deny", "wait", "stop"},
		"order":                 {"oldest", op.NewestOrder, op.BoardOrder},
		"priority":              asWords(board.Priorities()),
		"remember":              {"session", "always"},
		"side":                  {"new", "old"},
		"state":                 asWords(board.States()),
		"thinking":              config.Efforts(),
		"goal amend intake":     {"turn", "task", "plan"},
		"session export format": {"markdown", "jsonl"},
	}
	if words, special := all[command+" "+flag]; special {
		return words
	}
	return all[flag]
}

func asWords[T ~string](values []T) (words []string) {
	for _, v := range values {
		words = append(words, string(v))
	}
	return words
}

func (c *cli) offer(ctx context.Context, from choices, typed string) ([]string, cobra.ShellCompDirective) {
	const asGiven = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	switch {
	case from.files:
		return nil, cobra.ShellCompDirectiveDefault
	case from.folders:
		return nil, cobra.ShellCompDirectiveFilterDirs
	case from.collection != "":
		return c.listed(ctx, from.collection, typed), asGiven
	}
	return slices.DeleteFunc(from.words, func(word string) bool { return !strings.HasPrefix(word, typed) }), asGiven
}

// listed offers what a collection holds. A failure offers nothing, since a complaint would land in the line being typed.
func (c *cli) listed(ctx context.Context, collection, typed string) (offers []string) {
	// Other lists may start programs or call other services, which Tab must not.
	byID := slices.Contains([]string{"sessions", "tasks", "goals", "asks", "workspaces"}, collection)
	if !byID && !slices.Contains([]string{"agents", "models", "providers", "workflows", "automations"}, collection) {
		return nil
	}
	if c.dir != "" && os.Chdir(c.dir) != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, completionPatience)
	defer cancel()
	// Asks come the oldest first, so the latest are known only at the end.
	backwards := collection == "asks"
	// A shell may expand what it is offered, and names can come from a repository or a model server.
	harmless := regexp.MustCompile(`^[\pL\pN][\pL\pN_./:@+-]*$`)
	_ = c.withNode(ctx, func(n *op.Node) error {
		return eachNamed(ctx, n, collection, func(item named) bool {
			if word := either(byID, item.ID, item.Name); strings.HasPrefix(word, typed) && harmless.MatchString(word) {
				about := cmp.Or(item.Title, item.Summary, item.Description, either(byID, item.Name, ""))
				offers = append(offers, cobra.CompletionWithDesc(word, text.Shorten(text.Line(about), maxOfferAbout)))
			}
			return backwards || len(offers) < maxOffers
		})
	})
	if backwards {
		slices.Reverse(offers)
	}
	return offers[:min(len(offers), maxOffers)]
}

// named is what the items of every collection are known by.
type named struct{ ID, Name, Title, Summary, Description string }

// eachNamed goes through the first pages of a collection, for as long as more returns true.
func eachNamed(ctx context.Context, n *op.Node, collection string, more func(named) bool) error {
	list := findOperation(func(s op.Spec) bool { return s.Route == "GET /v1/"+collection })
	if list == nil {
		return nil
	}
	dir, _ := os.Getwd()
	inType, _ := list.Types()
	var cursor string
	for range maxOfferPages {
		// Each list takes those of these fields that it has.
		in := reflect.New(inType).Interface()
		if err := json.Unmarshal([]byte(encode(map[string]string{"dir": dir, "order": op.NewestOrder, "cursor": cursor})), in); err != nil {
			return err
		}
		out, err := list.Invoke(ctx, n, in)
		if err != nil {
			return err
		}
		var page op.Page[named]
		if err := json.Unmarshal([]byte(encode(out)), &page); err != nil {
			return err
		}
		for _, item := range page.Items {
			if !more(item) {
				return nil
			}
		}
		if cursor = page.Next; cursor == "" {
			break
		}
	}
	return nil
}
