package sandbox

import (
	"bytes"
	"os"
	"slices"
	"strings"
)

const ownerPrefix = "REEVE_OWNER_"

// OwnerMark is how Owners names an owner.
func OwnerMark(owner string) string { return strings.TrimSuffix(string(ownerMark(owner)), "=") }

// Owners returns the marks of those whose commands this process is, or descends
// from. Its ancestors count, since a command can clear its children's variables.
func Owners() (marks []string) {
	table, _ := processes() // With no table, the process's own marks are still found.
	for pid, depth := os.Getpid(), 0; pid != 0 && depth <= len(table); pid, depth = table[pid].parent, depth+1 {
		for variable := range bytes.SplitSeq(environment(pid), []byte{0}) {
			name, _, _ := strings.Cut(string(variable), "=")
			if strings.HasPrefix(name, ownerPrefix) && !slices.Contains(marks, name) {
				marks = append(marks, name)
			}
		}
	}
	return marks
}
