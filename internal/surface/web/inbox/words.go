package inbox

import (
	"slices"
	"strings"

	"reeve/internal/platform/text"
)

// The opening of an answer has at most this many bytes and lines.
const openingBytes, openingLines = 600, 8

// opening returns all of a short answer. Of a long one it returns the whole lines that
// come before any table or block of code, since half of either misleads.
func opening(answer string) (start string, isAll bool) {
	answer = strings.TrimSpace(answer)
	lines := strings.SplitAfterN(answer, "\n", openingLines+1)
	if len(answer) <= openingBytes && len(lines) <= openingLines {
		return answer, true
	}
	for _, line := range lines[:min(len(lines), openingLines)] {
		if strings.Contains(line, "|") || strings.Contains(line, "```") || strings.Contains(line, "~~~") {
			break
		}
		if len(start)+len(line) > openingBytes {
			if start == "" {
				start = text.Head(line, openingBytes) + "…"
			}
			break
		}
		start += line
	}
	return strings.TrimSpace(start), false
}

// withoutCommands drops the sentences of a hint that name a command which a failure's
// buttons stand for, or a flag, which no page can add.
func withoutCommands(hint string) string {
	var kept []string
	for line := range strings.Lines(hint) {
		sentences := slices.DeleteFunc(strings.SplitAfter(line, ". "), func(s string) bool {
			return slices.ContainsFunc([]string{"reeve task retry", "reeve task message", ", add --"}, func(command string) bool { return strings.Contains(s, command) })
		})
		if line = strings.TrimSpace(strings.Join(sentences, "")); line != "" {
			kept = append(kept, line)
		}
	}
	return strings.Join(kept, "\n")
}
