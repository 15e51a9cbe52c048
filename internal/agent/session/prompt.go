package session

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Prompt returns a turn's input as one text, for an agent that does not read the
// ledger. Unless it remembers the turns before, a briefing on those comes first.
// Attached files are named by their paths; pictures are left to the driver.
func (in Input) Prompt(ctx context.Context, remembers bool) (string, error) {
	var parts []string
	if handedOff := slices.ContainsFunc(in.Messages, func(m UserMessage) bool { return m.Source == FromHandOff }); !remembers && !handedOff {
		briefing, err := in.Brief(ctx)
		if err != nil {
			return "", err
		}
		parts = append(parts, briefing)
	}
	for _, m := range in.Messages {
		parts = append(parts, m.Words())
		for _, a := range m.Attachments {
			parts = append(parts, fmt.Sprintf("The attached file %s is saved, read-only, as %s", a.Name, a.Path))
		}
	}
	if len(in.Messages) == 0 {
		parts = append(parts, "The last turn was cut short. Look at the files as they are, and go on from there.")
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n"), nil
}
