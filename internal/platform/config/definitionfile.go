package config

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"

	"reeve/internal/platform/text"
)

// MaxFileSize is the size, in bytes, of the largest file of settings or definitions.
const MaxFileSize = maxFileSize

// A DefinitionFile is a file in a folder of workflows or automations. Its text is parsed only when it is
// used, so a broken one stops nothing else.
type DefinitionFile struct {
	Name   string `json:"name"`
	File   string `json:"file"`
	Digest string `json:"digest"`
	Scope  Scope  `json:"-"`
	Source string `json:"-"`
	// Problem says why there is no Source. If that is the folder's, there is no Name either.
	Problem error `json:"-"`
}

func workflowsSource(scope Scope, root, dir, shownDir string) source {
	return definitionsSource(scope, root, dir, shownDir, "workflows", func(files []DefinitionFile) Layer { return Layer{Scope: scope, workflows: files} })
}

func automationsSource(scope Scope, root, dir, shownDir string) source {
	return definitionsSource(scope, root, dir, shownDir, "automations", func(files []DefinitionFile) Layer { return Layer{Scope: scope, automations: files} })
}

func definitionsSource(scope Scope, root, dir, shownDir, folder string, layer func([]DefinitionFile) Layer) source {
	dir, shownDir = filepath.Join(dir, folder), filepath.Join(shownDir, folder)
	return source{
		name: dir, root: root,
		files: func() []string {
			paths, _ := definitionFiles(dir) // Reading reports it.
			return append(paths, dir)
		},
		read: func() (Layer, error) { return layer(ReadDefinitions(scope, dir, shownDir)), nil },
	}
}

// ReadDefinitions reads a folder of workflows or automations, which messages call shownDir.
func ReadDefinitions(scope Scope, dir, shownDir string) (files []DefinitionFile) {
	paths, err := definitionFiles(dir)
	if err != nil {
		return []DefinitionFile{{File: shownDir, Scope: scope, Problem: err}}
	}
	for _, path := range paths {
		base := text.Line(filepath.Base(path))
		stem, errName := stemOf(base)
		data, err := readFile(path)
		files = append(files, DefinitionFile{
			Name: strings.ToLower(stem), File: filepath.Join(shownDir, base),
			Digest: fmt.Sprintf("%x", sha256.Sum256(data)), Scope: scope, Source: text.Decode(data), Problem: cmp.Or(errName, err),
		})
	}
	return files
}

// Decode fills the struct that dst points to from a YAML file, as strictly as settings
// are read. The layer that it returns tells each key's line.
func Decode(file, source string, dst any) (l Layer, err error) {
	l.File, l.verbatim = file, true
	l.lines, err = l.parseInto(source, dst)
	return l, err
}

// A Phrase is a value that a file gives as "word", or as "word: argument".
type Phrase interface {
	SetPhrase(word, argument string)
}

func (d *decoder) phrase(node *yaml.Node, dst Phrase, at address) (err error) {
	var word, argument string
	switch {
	case node.Kind != yaml.MappingNode:
		err = d.scalar(node, reflect.ValueOf(&word).Elem(), at)
	case len(node.Content) != 2:
		err = d.mistake(node.Line, refuse(at.String()+" must hold one key", `Start each on a line of its own, with "- ".`))
	default:
		word = node.Content[0].Value
		err = d.value(node.Content[1], reflect.ValueOf(&argument).Elem(), at, node.Line)
	}
	dst.SetPhrase(word, argument)
	return err
}
