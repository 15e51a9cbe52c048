package doctest

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A Command is what a reader types before pressing Enter for the last time.
type Command struct {
	// Text has no comment, and no closing &.
	Text string
	// Shown is the output that a transcript gives for it.
	Shown string
	Line  int
}

// typed matches a line that is meant for a shell, in a block that does not say so.
var typed = regexp.MustCompile(`(?m)^(\$ |(\w+=\S* )*(reeve|go|git|curl|docker|kubectl|sudo|export|cd|\.ci/\w+)( |$))`)

// Unlabelled reports a block that has commands, and neither of their languages: sh, and console for a transcript.
func (c Code) Unlabelled() bool {
	switch c.Language {
	case "bash", "zsh", "fish", "shell":
		return true
	case "", "text":
		return !c.Inline && typed.MatchString(c.Text)
	}
	return false
}

// Commands returns those of a block.
func (c Code) Commands() (all []Command, err error) {
	switch c.Language {
	case "console":
		for i, line := range strings.Split(strings.TrimSpace(c.Text), "\n") {
			if text, prompted := strings.CutPrefix(line, "$ "); prompted || i == 0 {
				more, err := commands(text, c.Line+1+i)
				if err != nil {
					return nil, err
				}
				all = append(all, more...)
			} else if len(all) > 0 {
				all[len(all)-1].Shown += line + "\n"
			}
		}
	case "sh":
		return commands(c.Text, c.Line+1)
	}
	return all, nil
}

func commands(script string, line int) (all []Command, err error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, err
	}
	for _, s := range file.Stmts {
		text := strings.TrimRight(script[s.Pos().Offset():s.End().Offset()], " &;")
		all = append(all, Command{Text: text, Line: line + int(s.Pos().Line()) - 1})
	}
	return all, nil
}
