package acp

import (
	"fmt"
	"strings"

	sdk "github.com/coder/acp-go-sdk"
)

// A hunk is one part of a change, with a few lines around it.
type hunk struct {
	line          int64
	before, after []string
}

// changesIn turns a unified diff into old and new text, a pair for each hunk, and
// says where the first begins. Being from the ledger, they hold no secret.
func changesIn(path, diff string) (content []sdk.ToolCallContent, line *int64) {
	hunks := hunksOf(diff)
	switch {
	case diff == "":
		return []sdk.ToolCallContent{}, nil
	case len(hunks) == 0:
		return []sdk.ToolCallContent{fenced(diff)}, nil
	}
	for _, h := range hunks {
		change := sdk.ToolDiffContent(path, strings.Join(h.after, ""), strings.Join(h.before, ""))
		if strings.HasPrefix(diff, "--- /dev/null\n") {
			change.Diff.OldText = nil
		}
		content = append(content, change)
	}
	return content, new(max(hunks[0].line, 1))
}

// hunksOf returns none for a diff that was cut, or that only says why it is not shown.
func hunksOf(diff string) (hunks []*hunk) {
	var sides []*[]string // those that the last line went to
	for line := range strings.Lines(diff) {
		if strings.HasPrefix(line, "@@ ") {
			h := &hunk{}
			_, after, _ := strings.Cut(line, "+")
			_, _ = fmt.Sscanf(after, "%d", &h.line) // Without it, the file opens at its top.
			hunks, sides = append(hunks, h), nil
			continue
		}
		if len(hunks) == 0 {
			continue
		}
		switch h := hunks[len(hunks)-1]; line[0] {
		case ' ':
			sides = []*[]string{&h.before, &h.after}
		case '-':
			sides = []*[]string{&h.before}
		case '+':
			sides = []*[]string{&h.after}
		case '\\':
			for _, side := range sides {
				last := &(*side)[len(*side)-1]
				*last = strings.TrimSuffix(*last, "\n")
			}
			continue
		default:
			return nil
		}
		for _, side := range sides {
			*side = append(*side, line[1:])
		}
	}
	return hunks
}
