package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sort"
	"strings"
	"syscall"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

const maxFileSize = 256 << 10

// readLayer reads the settings file in dir, which messages call shownDir.
func readLayer(scope Scope, dir, shownDir string) (Layer, error) {
	name, err := settingsName(dir, shownDir)
	if err != nil {
		return Layer{}, err
	}
	layer := Layer{Scope: scope, File: filepath.Join(shownDir, name)}
	if !exists(filepath.Join(dir, name)) {
		return layer, misnamed(dir, shownDir)
	}
	return layer.read(filepath.Join(dir, name))
}

// misnamed reports a file that is plainly meant as the settings, whose rules would be lost in silence.
func misnamed(dir, shownDir string) error {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = folder.Close() }()
	names, _ := folder.Readdirnames(maxAgentFiles) // What could be read is all there is to go by.
	for _, name := range names {
		if meant, _ := meantName(strings.ToLower(name)); meant != name && (meant == "config.yaml" || meant == "config.yml") {
			return hint.With(hint.Invalidf("%s is not read, because of its name", filepath.Join(shownDir, name)), "Rename it to config.yaml.")
		}
	}
	return nil
}

func settingsName(dir, shownDir string) (string, error) {
	if !exists(filepath.Join(dir, "config.yml")) {
		return "config.yaml", nil
	}
	if exists(filepath.Join(dir, "config.yaml")) {
		return "", hint.With(hint.Invalidf("%s holds both config.yaml and config.yml", shownDir),
			"Move the settings into config.yaml, and delete config.yml.")
	}
	return "config.yml", nil
}

func (l Layer) read(path string) (Layer, error) {
	data, err := readFile(path)
	if err != nil {
		return Layer{}, hint.Invalidf("%s: %w", l.File, err)
	}
	return l.parse(data)
}

// exists counts a broken link or a locked folder as there, so that reading it
// fails aloud.
func exists(path string) bool {
	_, err := os.Lstat(path)
	if errors.Is(err, fs.ErrPermission) {
		return filepath.Ext(path) == ".yaml"
	}
	return err == nil
}

func readFile(path string) ([]byte, error) {
	// Without O_NONBLOCK, opening a FIFO waits for a writer.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("can't be read: %w", errors.Unwrap(err))
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.New("is not a regular file")
	}
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("is larger than the limit of %d KiB", maxFileSize>>10)
	}
	return data, err
}

// parse returns the layer, filled from the bytes of its file.
func (l Layer) parse(data []byte) (_ Layer, err error) {
	var settings Settings
	if l.lines, err = l.parseInto(text.Decode(data), &settings); err != nil {
		return Layer{}, err
	}
	if l.hooks, err = l.hooksOf(settings.HookTable, false); err != nil {
		return Layer{}, err
	}
	l.Settings = settings
	return l, nil
}

// parseInto fills dst from the text of the layer's file, and returns the line of
// each key: nil if the file holds nothing.
func (l Layer) parseInto(source string, dst any) (map[address]int, error) {
	root, lines, err := l.document(source)
	if root == nil {
		return nil, err
	}
	return l.decode(root, lines, dst)
}

// document returns the root of the one YAML document in source, or nil if there is
// none, and the source's lines.
func (l Layer) document(source string) (*yaml.Node, []string, error) {
	if marks(source) > MaxValues {
		return nil, nil, hint.With(hint.TooLarge.Refusef("%s holds more than %d values", l.File, MaxValues), "Split it.")
	}
	// Text copied from a web page has no-break spaces, which neither YAML nor
	// the shell takes for spaces.
	source = strings.ReplaceAll(source, "\u00a0", " ")
	lines := strings.SplitAfter(source, "\n")
	documents, err := parseYAML(source)
	switch {
	case err != nil:
		return nil, nil, l.syntaxError(lines, err)
	case len(documents) > 1:
		return nil, nil, l.mistake(documents[1].Line, refuse("a second YAML document starts here",
			`Remove the "---" line, and give each key once.`))
	case len(documents) == 0:
		return nil, nil, nil
	}
	return documents[0].Content[0], lines, nil
}

// marks counts what could start a value. The parser builds them all before any can be counted exactly.
func marks(source string) (n int) {
	for i := range len(source) {
		switch source[i] {
		case ',', '[', '{':
			n++
		case '-', ':', '?':
			if i+1 == len(source) || source[i+1] <= ' ' || source[i+1] >= utf8.RuneSelf {
				n++
			}
		}
	}
	return n
}

// parseYAML returns the first two documents that are not empty.
func parseYAML(source string) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	stream := yaml.NewDecoder(strings.NewReader(source))
	for len(documents) < 2 {
		document := new(yaml.Node)
		if err := stream.Decode(document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if len(document.Content) > 0 && !isNull(document.Content[0]) {
			documents = append(documents, document)
		}
	}
	return documents, nil
}

// syntaxError finds the line to blame. The parser gives none for some faults,
// and for others the start of the enclosing section, so this looks for the
// shortest head of the file that fails in the same way.
func (l Layer) syntaxError(lines []string, cause error) error {
	i := sort.Search(len(lines)-1, func(i int) bool {
		_, err := parseYAML(strings.Join(lines[:i+1], ""))
		return err != nil && err.Error() == cause.Error()
	})
	if indent := lines[i][:len(lines[i])-len(strings.TrimLeft(lines[i], " \t"))]; strings.Contains(indent, "\t") {
		return l.mistake(i+1, refuse("the line is indented with a tab", "YAML is indented with spaces."))
	}
	if strings.HasPrefix(lines[i], "```") {
		return l.mistake(i+1, refuse("the line is a Markdown fence", "Remove the lines that start with ```."))
	}
	problem := strings.TrimPrefix(cause.Error(), "yaml: ")
	if strings.HasPrefix(problem, "line ") {
		_, problem, _ = strings.Cut(problem, ": ")
	}
	return l.mistake(i+1, hint.With(fmt.Errorf("not valid YAML: %s", text.Shorten(problem, 100)),
		`Check the indentation, and put quotes around a value that holds ": " or starts with a symbol.`))
}
