package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"reeve/docs/doctest"
)

func TestTheManualsCommandsAreReal(t *testing.T) {
	pages, err := doctest.Read("../../..")
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for _, page := range pages {
		// Those pages are made from the commands themselves.
		if strings.HasPrefix(page.Path, "docs/reference/") {
			continue
		}
		for _, code := range page.Code {
			lines, err := commandLines(code)
			if err != nil {
				t.Errorf("%s:%d: %v", page.Path, code.Line, err)
			}
			for _, args := range lines {
				checked++
				if err := tryLine(args, code.Inline); err != nil {
					t.Errorf("%s:%d: reeve %s: %v", page.Path, code.Line, strings.Join(args, " "), err)
				}
			}
		}
	}
	if t.Logf("%d commands on %d pages", checked, len(pages)); checked < len(pages) {
		t.Error("too few were found")
	}
}

func TestAWrongCommandInTheManualIsFound(t *testing.T) {
	for _, code := range []doctest.Code{
		{Text: "reeve tusk list"}, {Text: "reeve task lost"}, {Text: "X=1 reeve task list --stat open"}, {Text: "reeve task land"},
		{Text: "id=$(reeve run Fix it)"}, {Text: "$ reeve work --parallel many\nits output"}, {Text: "go run . demo --wet"},
		{Text: "task lost ID", Inline: true}, {Text: "reeve task land ID [--stratagem S]", Inline: true},
	} {
		lines, err := commandLines(code)
		if err != nil || len(lines) != 1 || tryLine(lines[0], code.Inline) == nil {
			t.Errorf("%q passes, as %q: %v", code.Text, lines, err)
		}
	}
}

// placeholder matches what a reader is to fill in.
var placeholder = regexp.MustCompile(`^[A-Z][A-Z_=:/.-]*$|…`)

// commandLines returns the arguments of each call of Reeve. In a sentence, one may begin with its noun.
func commandLines(code doctest.Code) (lines [][]string, err error) {
	source := code.Text
	switch first, rest, _ := strings.Cut(source, " "); {
	case code.Inline:
		if rest != "" && isCommand(first) {
			source = "reeve " + source
		} else if first != "reeve" {
			return nil, nil
		}
		source = regexp.MustCompile(`[][]|\\?\|\S+`).ReplaceAllString(source, "")
	case first == "$":
		source = strings.Join(regexp.MustCompile(`(?m)^\$ .*`).FindAllString(source, -1), "\n")
		source = regexp.MustCompile(`(?m)^\$ `).ReplaceAllString(source, "")
	case code.Language != "sh" && (code.Language != "" || !regexp.MustCompile(`^(\S+=\S* )?\S*reeve |^go run`).MatchString(source)):
		return nil, nil
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(strings.ReplaceAll(source, "go run . ", "reeve ")), "")
	if err != nil {
		return nil, err
	}
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 && call.Args[0].Lit() == "reeve" {
			var args []string
			for _, word := range call.Args[1:] {
				arg, err := expand.Literal(&expand.Config{Env: expand.FuncEnviron(func(string) string { return "…" })}, word)
				args = append(args, either(err == nil, arg, "…"))
			}
			lines = append(lines, args)
		}
	}
	return lines, nil
}

// treeFor returns the commands as the program has them for one line.
func treeFor(args ...string) *cobra.Command {
	root := (&cli{args: args}).root()
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	return root
}

var topCommands = sync.OnceValue(func() []*cobra.Command { return treeFor("help").Commands() })

func isCommand(word string) bool {
	return slices.ContainsFunc(topCommands(), func(cmd *cobra.Command) bool { return cmd.Name() == word })
}

// tryLine does all that comes before a command is run. A mention may stop short of its arguments.
func tryLine(args []string, mention bool) error {
	cmd, rest, err := treeFor(args...).Find(args)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()
	flags := cmd.Flags()
	err = flags.ParseAll(rest, func(flag *pflag.Flag, value string) error {
		if placeholder.MatchString(value) {
			return nil
		}
		return flags.Set(flag.Name, value)
	})
	if _, valueless := errors.AsType[*pflag.ValueRequiredError](err); err != nil && (!mention || !valueless) {
		return err
	}
	given := slices.DeleteFunc(flags.Args(), func(arg string) bool { return arg == "…" && mention })
	// A group would take any word, to say that it is unknown.
	if cmd.HasSubCommands() && cmd.Use == cmd.Name() && len(given) > 0 && !placeholder.MatchString(given[0]) {
		return fmt.Errorf("%s has no command %s", cmd.CommandPath(), given[0])
	}
	err = cmd.ValidateArgs(given)
	for missing := 1; err != nil && mention && missing <= 3; missing++ {
		if cmd.ValidateArgs(append(given, make([]string, missing)...)) == nil {
			return nil
		}
	}
	return err
}
