package git_test

import (
	"testing"

	"reeve/internal/platform/git"
)

func TestInertWordsCloseNoIssueAndSkipNoCI(t *testing.T) {
	for words, want := range map[string]string{
		"Closes #9":                          "Closes (see) #9",
		"FIXED: acme/app#9":                  "FIXED (see) acme/app#9",
		"resolves issue https://example.com": "resolves (see) issue https://example.com",
		"Implements\nAPP-12":                 "Implements (see) APP-12",
		"Done [CI Skip]":                     "Done (CI Skip)",
		"Done\n\nskip-checks: true":          "Done\n\n(skip-checks) true",
		"Fix utf-8 in fixtures/a#1, see #9":  "Fix utf-8 in fixtures/a#1, see #9",
	} {
		if got := git.Inert(words); got != want || git.Inert(got) != got {
			t.Errorf("%q became %q, want %q", words, got, want)
		}
	}
}
