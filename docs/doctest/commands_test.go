package doctest_test

import (
	"slices"
	"testing"

	"reeve/docs/doctest"
)

func TestABlockIsTakenApartAsItIsTyped(t *testing.T) {
	for code, want := range map[doctest.Code][]doctest.Command{
		{Language: "sh", Line: 1, Text: "reeve serve &  # a remark\na \\\n  b && c\n"}: {{Text: "reeve serve", Line: 2}, {Text: "a \\\n  b && c", Line: 3}},
		{Language: "console", Text: "$ a # a remark\n$ b\none\ntwo\n"}:                 {{Text: "a", Line: 1}, {Text: "b", Shown: "one\ntwo\n", Line: 2}},
		{Language: "yaml", Text: "model: a\n"}:                                         nil,
	} {
		if got, err := code.Commands(); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q has %+v, want %+v: %v", code.Text, got, want, err)
		}
	}
}

func TestCommandsCannotHideUnderAnotherLanguage(t *testing.T) {
	for code, want := range map[doctest.Code]bool{
		{Text: "reeve work\n"}: true, {Text: "# first\nA=1 reeve work\n"}: true, {Text: "$ ls\n", Language: "text"}: true, {Text: "ls\n", Language: "bash"}: true,
		{Text: "reeve: unknown key\n"}: false, {Text: "reeve work", Inline: true}: false, {Text: "reeve work\n", Language: "sh"}: false,
	} {
		if code.Unlabelled() != want {
			t.Errorf("%+v: want %t", code, want)
		}
	}
}
