package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// maxAgentFiles bounds the entries of one agents folder.
const maxAgentFiles = 200

// definitionFiles returns the paths of the YAML files in dir, and of those with the other endings, in order.
func definitionFiles(dir string, endings ...string) ([]string, error) {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		if errors.Is(err, fs.ErrPermission) || exists(dir) {
			return nil, fmt.Errorf("can't be read: %w", errors.Unwrap(err))
		}
		return nil, nil
	}
	defer func() { _ = folder.Close() }()
	names, err := folder.Readdirnames(maxAgentFiles + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	} else if len(names) > maxAgentFiles {
		return nil, fmt.Errorf("holds more than the limit of %d files", maxAgentFiles)
	}
	var paths []string
	for _, name := range slices.Sorted(slices.Values(names)) {
		meant, _ := meantName(strings.ToLower(name))
		if slices.Contains(append(endings, ".yaml", ".yml"), filepath.Ext(meant)) && meant[0] != '.' && meant != "readme.md" {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths, nil
}

// meantName takes off the .txt that Notepad adds and Windows hides.
func meantName(name string) (meant string, added bool) {
	if ending := filepath.Ext(name); strings.EqualFold(ending, ".txt") {
		return strings.TrimSuffix(name, ending), true
	}
	return name, false
}

// stemOf returns a definition's name, by its file's.
func stemOf(path string) (stem string, err error) {
	meant, added := meantName(filepath.Base(path))
	if added {
		err = hint.With(hint.Invalidf("is not read, because of its name"), "Rename it to %s.", text.Line(meant))
	}
	return strings.TrimSuffix(meant, filepath.Ext(meant)), err
}

// agentNameOf returns the name of the agent or profile that a file defines.
func agentNameOf(path string) (string, error) {
	stem, err := stemOf(path)
	if err != nil {
		return "", err
	}
	return ParseAgentName(stem)
}

// readAgents reads the definitions in dir, which messages call shownDir. One bad
// file fails them all: passing over it would let a namesake run without its rules.
func readAgents(scope Scope, dir, shownDir string) (Layer, error) {
	paths, err := definitionFiles(dir, ".md")
	if err != nil {
		return Layer{}, hint.Invalidf("%s: %w", shownDir, err)
	}
	layer := Layer{Scope: scope}
	for _, path := range paths {
		file := filepath.Join(shownDir, text.Line(filepath.Base(path)))
		d, err := Layer{Scope: scope, File: file}.readAgent(path)
		if err != nil {
			return Layer{}, err
		}
		if i := slices.IndexFunc(layer.agents, func(o Definition) bool { return o.Agent.Name == d.Agent.Name }); i >= 0 {
			return Layer{}, hint.With(hint.Invalidf("%s and %s both define the agent %s", layer.agents[i].File, file, d.Agent.Name),
				"Keep one of the two.")
		}
		layer.agents = append(layer.agents, d)
	}
	return layer, nil
}

func (l Layer) readAgent(path string) (Definition, error) {
	name, err := agentNameOf(path)
	if err != nil {
		return Definition{}, fmt.Errorf("%s: %w", l.File, err)
	}
	data, err := readFile(path)
	if err != nil {
		return Definition{}, hint.Invalidf("%s: %w", l.File, err)
	}
	source, body := text.Decode(data), ""
	if strings.EqualFold(filepath.Ext(path), ".md") {
		if source, body, err = l.frontMatter(source); err != nil {
			return Definition{}, err
		}
	}
	var a Agent
	if l.lines, err = l.parseInto(source, &a); err != nil {
		return Definition{}, err
	}
	switch {
	// A file is empty for a moment while some editors save it.
	case l.lines == nil && body == "":
		return Definition{}, l.mistake(1, refuse("the file is empty", "Give the agent at least a description, or delete the file."))
	case a.Name != "" && a.Name != name:
		return Definition{}, l.mistake(l.Line("name"), hint.With(fmt.Errorf("the name %s is not that of the file", quote(a.Name)),
			"Remove the line, or rename the file."))
	case a.Instructions != "" && body != "":
		return Definition{}, l.mistake(l.Line("instructions"), refuse("instructions are given twice",
			"Move them into the text below the front matter."))
	}
	a.Name, a.Instructions = name, cmp.Or(a.Instructions, body)
	a, err = l.suited(a)
	return Definition{a, l.Scope, l.File, l.lines}, err
}

// frontMatter parts a Markdown file. The YAML keeps its line numbers. A file with
// none is refused, since keys that were meant for it would pass for prose.
func (l Layer) frontMatter(source string) (front, body string, err error) {
	lines := strings.SplitAfter(source, "\n")
	isFence := func(line string) bool { return strings.TrimRight(line, " \t\n\u00a0") == "---" }
	open := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) != "" })
	if open < 0 || !isFence(strings.TrimSpace(lines[open])) {
		return "", "", l.mistake(max(open, 0)+1, refuse("the file does not start with front matter",
			`Start with a "---" line, the agent's keys, and another "---" line. The instructions follow.`))
	}
	inside := lines[open+1:]
	end := slices.IndexFunc(inside, isFence)
	if end < 0 {
		return "", "", l.mistake(open+1, refuse("the front matter never ends", `Put a "---" line between the keys and the instructions.`))
	}
	return strings.Repeat("\n", open+1) + strings.Join(inside[:end], ""), strings.TrimSpace(strings.Join(inside[end+1:], "")), nil
}
