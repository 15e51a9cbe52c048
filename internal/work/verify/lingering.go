package verify

import (
	"context"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/git"
	"reeve/internal/platform/text"
)

// Lingering are settings that the person's own HEAD or index has otherwise than their
// files do, after a run in which the sandbox undid a write. Reeve changes neither.
type Lingering struct {
	Root  string          `json:"root"`
	Paths []git.Unsettled `json:"paths,omitempty"`
	// Error says why git could not be asked.
	Error string `json:"error,omitempty"`
}

// lingering returns nil if there are none. It runs git only if something was undone.
func (p *prover) lingering(ctx context.Context) *Lingering {
	if !p.undone || p.Started.Checkout.Private {
		return nil
	}
	root := p.Started.Checkout.Root
	paths, err := git.UnsettledPaths(ctx, root)
	if err != nil {
		return &Lingering{Root: root, Error: err.Error()}
	}
	paths = slices.DeleteFunc(paths, func(u git.Unsettled) bool { return !sandbox.GuardsSetting(u.Path) })
	if len(paths) == 0 {
		return nil
	}
	return &Lingering{Root: root, Paths: paths[:min(len(paths), maxChanges)]}
}

// Warning names the paths, and gives the command that takes them out, in lines fit for a terminal.
func (l Lingering) Warning() []string {
	if l.Error != "" {
		return []string{"The sandbox undid a change to settings, which may still be in your HEAD or index: " + text.Line(l.Error), "Look with: git status"}
	}
	var all, committed []string
	for _, u := range l.Paths {
		if all = append(all, shellWord(u.Path)); u.Committed {
			committed = append(committed, shellWord(u.Path))
		}
	}
	there := "git --literal-pathspecs -C " + shellWord(l.Root)
	command := there + " reset -q -- " + strings.Join(all, " ")
	if len(committed) > 0 {
		command += " && " + there + " commit -m 'Take out refused settings' -- " + strings.Join(committed, " ")
	}
	return []string{
		"The sandbox undid a change to settings in your files only. Your HEAD or index still differs from them at: " + strings.Join(all, ", "),
		"Unless that is your own edit, `git restore` or a checkout would make the agent's version live.",
		"Take it out with: " + command,
	}
}

func shellWord(word string) string {
	quoted, err := syntax.Quote(word, syntax.LangBash)
	if err != nil {
		return text.Line(word)
	}
	return quoted
}
