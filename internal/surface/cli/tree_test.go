package cli

import (
	"strings"
	"testing"
)

func TestHelpIsTheSameWithOnlyTheCommandsThatAreNeeded(t *testing.T) {
	help := func(args ...string) string {
		var out strings.Builder
		root := (&cli{args: args}).root()
		root.SetArgs(args)
		root.SetOut(&out)
		if err := root.Execute(); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	// The word help always gets the whole tree.
	for _, name := range []string{"", "run", "serve"} {
		words := strings.Fields(name)
		got, want := help(append(words, "--help")...), help(append([]string{"help"}, words...)...)
		if got != want || !strings.Contains(got, "Flags:") {
			t.Errorf("reeve %s --help says:\n%s\nand reeve help %[1]s says:\n%[3]s", name, got, want)
		}
	}
}
