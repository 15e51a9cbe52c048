package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"reeve/internal/platform/hint"
)

// Set returns the file's text with a key, such as caps.max_cost, set. A single
// value is taken as it is; a [list] or a {section} is read as YAML.
func (f UserFile) Set(key, value string) (string, error) {
	path, kind, err := splitKey(key)
	if err != nil {
		return "", hint.Invalid(err)
	}
	if value = strings.TrimSpace(value); value == "" {
		return "", hint.With(hint.Invalidf("the value is empty"), "To take a key out, use: reeve settings unset KEY")
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: value}
	if isNullWord(value) {
		node.Style = yaml.DoubleQuotedStyle
	}
	if kind == reflect.Struct || kind == reflect.Map || kind == reflect.Slice && value[0] == '[' {
		documents, err := parseYAML(value)
		if err != nil || len(documents) != 1 {
			return "", hint.With(hint.Invalidf("the value is not valid YAML"), `Write a list as ["a", "b"], and a section as {key: value}.`)
		}
		node = documents[0].Content[0]
	}
	return f.change(path, node)
}

func isNullWord(s string) bool { return s == "~" || strings.EqualFold(s, "null") }

// Unset returns the file's text without a key.
func (f UserFile) Unset(key string) (string, error) {
	path, _, err := splitKey(key)
	if err != nil {
		return "", hint.Invalid(err)
	}
	return f.change(path, nil)
}

// splitKey parts a key at the dots that are not in a name, such as a model's id,
// and says what kind of value it takes.
func splitKey(key string) (path []string, _ reflect.Kind, _ error) {
	whole := reflect.TypeFor[Settings]()
	t, at := whole, address("")
	for words := strings.Split(strings.TrimSpace(key), "."); len(words) > 0; {
		taken, name := 1, strings.ToLower(words[0])
		switch t.Kind() {
		case reflect.Struct:
			f, ok := fieldOf(t, name)
			if !ok {
				return nil, 0, unknownKey(words[0], t, whole)
			}
			t = f.typ
		case reflect.Map:
			t = t.Elem()
			taken = nameLength(words, t)
			name = strings.Join(words[:taken], ".")
		default:
			return nil, 0, fmt.Errorf("%s has no keys under it", at)
		}
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		path, at, words = append(path, name), at.child(name), words[taken:]
	}
	return path, t.Kind(), nil
}

// nameLength counts the words of a name, which ends where a key of its entry begins.
func nameLength(words []string, entry reflect.Type) int {
	for n := 1; n < len(words) && entry.Kind() == reflect.Struct; n++ {
		if _, ok := fieldOf(entry, words[n]); ok {
			return n
		}
	}
	// A dot is rare in a provider's name, so what follows is a misspelt key.
	if entry == reflect.TypeFor[Provider]() {
		return 1
	}
	return len(words)
}

// change sets the value at path, or removes it for nil. Writing the whole tree
// anew would lose blank lines and indents, so it writes the least that it can.
func (f UserFile) change(path []string, value *yaml.Node) (string, error) {
	source := strings.ReplaceAll(f.Text, "\u00a0", " ")
	if source != "" && !strings.HasSuffix(source, "\n") {
		source += "\n"
	}
	// YAML counts these as line ends too.
	if strings.ContainsAny(source, "\u0085\u2028\u2029") {
		return "", byHand(f.Path + " holds a Unicode line separator")
	}
	lines := strings.SplitAfter(source, "\n")
	documents, err := parseYAML(source)
	if err != nil {
		return "", Layer{File: f.Path}.syntaxError(lines, err)
	}
	root := &yaml.Node{Kind: yaml.MappingNode}
	if len(documents) > 0 {
		root = documents[0].Content[0]
	}
	p := locate(root, path, lines)
	if changed, err := put(p.section, p.path, value); err != nil || !changed {
		return f.Text, err
	}
	written, err := p.write()
	return strings.Join(slices.Replace(lines, p.from, p.to, written), ""), err
}

func byHand(why string) error {
	return hint.With(hint.Invalidf("%s", why), "Edit the file itself, or replace its whole text.")
}

// A patch is the lines that a change rewrites: those of one key of a section,
// or none, for a new key.
type patch struct {
	section  *yaml.Node
	path     []string // from the section
	from, to int
}

func isBlock(n *yaml.Node) bool { return n.Kind == yaml.MappingNode && n.Style&yaml.FlowStyle == 0 }

// locate follows path for as long as each key has lines of its own.
func locate(root *yaml.Node, path []string, lines []string) patch {
	p := patch{section: root, path: path, to: len(lines) - 1}
	if root.Line == 0 {
		p.from = p.to
		return p
	}
	if i := slices.IndexFunc(lines[root.Line:], isMarker); i >= 0 {
		p.to = root.Line + i
	}
	for p.from = root.Line - 1; isBlock(p.section); {
		keys, i := p.section.Content, indexOf(p.section, p.path[0])
		own := i
		if i < 0 {
			own = len(keys) - 2
		} else if i+2 < len(keys) {
			p.to = keys[i+2].Line - 1
		}
		p.from = keys[own].Line - 1
		for floor := lastLine(keys[own+1], lines); p.to > max(floor, p.from+1) && isRemark(lines[p.to-1]); {
			p.to--
		}
		if i < 0 {
			p.from = p.to
		}
		if i < 0 || len(p.path) == 1 || !isBlock(keys[i+1]) {
			break
		}
		p.section, p.path = keys[i+1], p.path[1:]
	}
	return p
}

func isMarker(line string) bool {
	word, _, _ := strings.Cut(strings.TrimRight(line, "\n"), " ")
	return word == "---" || word == "..."
}

func isRemark(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#'
}

// lastLine returns a line that is still n's, after which "#" starts a comment.
// In a block of text or between quotes, it does not.
func lastLine(n *yaml.Node, lines []string) int {
	if len(n.Content) > 0 {
		return lastLine(n.Content[len(n.Content)-1], lines)
	}
	line := n.Line
	if n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		for left := len(strings.Fields(n.Value)); left > 0 && line < len(lines); line++ {
			left -= len(strings.Fields(lines[line]))
		}
	} else if strings.Contains(n.Value, "#") {
		for line < len(lines) && !parses(lines[:line]) {
			line++
		}
	}
	return line
}

func parses(lines []string) bool {
	_, err := parseYAML(strings.Join(lines, ""))
	return err == nil
}

// indexOf finds a key in a section's content: as it is spelled, or in another case.
func indexOf(section *yaml.Node, key string) int {
	found := -1
	for i := 0; i+1 < len(section.Content); i += 2 {
		if spelled := section.Content[i].Value; spelled == key || found < 0 && strings.EqualFold(spelled, key) {
			found = i
		}
	}
	return found
}

// put makes the change in the tree, and reports whether there was one to make.
func put(section *yaml.Node, path []string, value *yaml.Node) (bool, error) {
	if isNull(section) && value != nil {
		*section = yaml.Node{Kind: yaml.MappingNode}
	}
	i := indexOf(section, path[0])
	switch {
	case isNull(section):
		return false, nil
	case section.Kind != yaml.MappingNode:
		return false, byHand(fmt.Sprintf("what holds %s, on line %d, is an alias or not a section", quote(path[0]), section.Line))
	case i < 0 && value == nil && indexOf(section, "<<") >= 0:
		return false, byHand(fmt.Sprintf(`%s may come from the "<<" near line %d`, quote(path[0]), section.Line))
	case i < 0 && value == nil:
		return false, nil
	case i < 0:
		i = len(section.Content)
		section.Content = append(section.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: path[0]}, &yaml.Node{Kind: yaml.MappingNode})
	}
	switch {
	case len(path) > 1:
		return put(section.Content[i+1], path[1:], value)
	case value == nil:
		section.Content = slices.Delete(section.Content, i, i+2)
	default:
		value.LineComment, section.Content[i+1] = section.Content[i+1].LineComment, value
	}
	return true, nil
}

// write spells what the patch's lines are to hold, once the tree is changed.
func (p patch) write() (string, error) {
	// The comments above and below are on lines that stay.
	part, indent := *p.section, 0
	part.HeadComment, part.FootComment = "", ""
	if isBlock(p.section) {
		i := indexOf(p.section, p.path[0])
		if i < 0 {
			return "", nil
		}
		part = yaml.Node{Kind: yaml.MappingNode, Content: p.section.Content[i : i+2]}
		part.Content[0].HeadComment, part.Content[0].FootComment, part.Content[1].FootComment = "", "", ""
		indent = max(p.section.Content[0].Column-1, 0)
	}
	var spelled, indented strings.Builder
	encoder := yaml.NewEncoder(&spelled)
	encoder.SetIndent(2)
	if err := encoder.Encode(&part); err != nil {
		return "", byHand("the value can't be written as YAML")
	}
	for line := range strings.Lines(spelled.String()) {
		indented.WriteString(strings.Repeat(" ", indent) + line)
	}
	return indented.String(), nil
}
