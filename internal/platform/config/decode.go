package config

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"reeve/internal/platform/hint"
)

// Aliases let a small file stand for a huge one. Each node that is visited
// costs its length and nodeCost, out of maxCost.
const (
	maxCost  = 2 << 20
	nodeCost = 64
)

// A decoder fills settings or an agent from YAML nodes, led by their types. It
// stands in for the library's own, which can't fold letter case, suggest a key
// or say where a value came from.
type decoder struct {
	Layer
	source []string // the file's lines
	cost   int
	merges int          // how many "<<" are being followed
	whole  reflect.Type // what the file as a whole holds
	// inServer is set within an MCP server, and servers counts those.
	inServer   bool
	servers    int
	inChannel  bool
	inExecutor bool
}

type pair struct{ key, value *yaml.Node }

// decode fills the struct that dst points to, and returns the line of each key.
func (l Layer) decode(root *yaml.Node, source []string, dst any) (map[address]int, error) {
	l.lines = map[address]int{}
	whole := reflect.ValueOf(dst).Elem()
	d := decoder{Layer: l, source: source, whole: whole.Type()}
	return l.lines, d.value(root, whole, "", root.Line)
}

// value stores node, whose key is on the given line, in dst. A key with no
// value is unset.
func (d *decoder) value(node *yaml.Node, dst reflect.Value, at address, line int) error {
	node, err := d.visit(node)
	if err != nil || isNull(node) {
		return err
	}
	d.lines[at] = line
	if dst.Kind() == reflect.Pointer {
		dst.Set(reflect.New(dst.Type().Elem()))
		dst = dst.Elem()
	}
	switch own := dst.Addr().Interface().(type) {
	case *MCPServer:
		return d.mcpServer(node, dst, at)
	case Phrase:
		return d.phrase(node, own, at)
	case encoding.TextUnmarshaler:
		return d.store(node, at, func(s string) error { return own.UnmarshalText([]byte(s)) })
	}
	switch dst.Kind() {
	case reflect.Struct:
		return d.section(node, dst, at)
	case reflect.Map:
		return d.named(node, dst, at)
	case reflect.Slice:
		return d.list(node, dst, at)
	default:
		return d.scalar(node, dst, at)
	}
}

func (d *decoder) section(node *yaml.Node, dst reflect.Value, at address) error {
	pairs, err := d.pairs(node, at, strings.ToLower)
	if err != nil {
		return err
	}
	known := fields(dst.Type())
	for _, p := range pairs {
		key := strings.ToLower(p.key.Value)
		i := slices.IndexFunc(known, func(f field) bool { return f.key == key })
		if i < 0 {
			return d.mistake(p.key.Line, unknownKey(p.key.Value, dst.Type(), d.whole))
		}
		if d.Scope == Repository && !d.inServer && userOnly(at.child(key)) {
			return d.mistake(p.key.Line, notForRepositories(at.child(key).String()))
		}
		if d.Scope != Managed && strings.HasPrefix(key, "forbid_") {
			return d.mistake(p.key.Line, refuse("only an administrator can set "+at.child(key).String(), "Move it to "+managedFile()+"."))
		}
		if err := d.value(p.value, dst.FieldByIndex(known[i].index), at.child(key), p.key.Line); err != nil {
			return err
		}
	}
	if dst.Type() == reflect.TypeFor[Service]() && d.lines[at.child("kind")] == 0 && !slices.Contains(serviceKinds(), at.key()) {
		return d.mistake(d.lines[at], refuse(at.String()+" needs a kind", "Give one of "+strings.Join(serviceKinds(), ", ")+"."))
	}
	if dst.Type() == reflect.TypeFor[Price]() && (d.lines[at.child("input")] == 0 || d.lines[at.child("output")] == 0) {
		return d.mistake(d.lines[at], refuse(at.String()+" needs both input and output",
			"Give each in US dollars for a million tokens, or 0 if it is free."))
	}
	return nil
}

// named reads a section whose keys the person chooses.
func (d *decoder) named(node *yaml.Node, dst reflect.Value, at address) error {
	spell, compare := naming(at.key())
	pairs, err := d.pairs(node, at, compare)
	if err != nil {
		return err
	}
	dst.Set(reflect.MakeMap(dst.Type()))
	for _, p := range pairs {
		name, err := spell(p.key.Value)
		if err != nil {
			return d.mistake(p.key.Line, err)
		}
		entry := reflect.New(dst.Type().Elem()).Elem()
		if c, ok := entry.Addr().Interface().(*Channel); ok {
			err = d.channel(p, c, at.child(name))
		} else if x, ok := entry.Addr().Interface().(*Executor); ok {
			err = d.executor(p, x, at.child(name))
		} else if entry.Kind() == reflect.String {
			err = d.text(p.value, entry, at.child(name), d.parserOf(at.key()))
		} else {
			err = d.value(p.value, entry, at.child(name), p.key.Line)
		}
		if err != nil {
			return err
		}
		dst.SetMapIndex(reflect.ValueOf(name), entry)
	}
	return nil
}

// list reads a list of strings, ports or sections, or one value as a list of one.
func (d *decoder) list(node *yaml.Node, dst reflect.Value, at address) error {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	dst.Set(reflect.MakeSlice(dst.Type(), len(items), len(items)))
	for i, item := range items {
		var err error
		if place := at.child(strconv.Itoa(i)); dst.Index(i).Kind() == reflect.Struct && !isNull(item) {
			err = d.value(item, dst.Index(i), place, item.Line)
		} else {
			err = d.text(item, dst.Index(i), place, d.parserOf(at.key()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// text reads a string that must be there: a list's item, or a header's value.
func (d *decoder) text(node *yaml.Node, dst reflect.Value, at address, parse parser) error {
	d.lines[at] = node.Line
	node, err := d.visit(node)
	if err != nil {
		return err
	}
	if isNull(node) {
		return d.mistake(node.Line, refuse(at.String()+" is empty", "Give it a value, or remove it."))
	}
	return d.store(node, at, func(s string) error {
		if dst.Kind() == reflect.Int {
			return setPort(dst, s)
		}
		return setString(dst, s, parse)
	})
}

func (d *decoder) scalar(node *yaml.Node, dst reflect.Value, at address) error {
	return d.store(node, at, func(s string) error {
		if dst.Kind() == reflect.String {
			return setString(dst, s, d.parserOf(at.key()))
		}
		return setQuantity(dst, s, at)
	})
}

// store hands a single value to set, and places any error.
func (d *decoder) store(node *yaml.Node, at address, set func(string) error) error {
	if node.Kind != yaml.ScalarNode {
		return d.mistake(node.Line, refuse(at.String()+" takes a single value, not a list or keys",
			`Put quotes around a value that holds ": " or starts with a bracket.`))
	}
	if node.Style == 0 && strings.IndexAny(node.Value, "“‘") == 0 {
		return d.mistake(node.Line, refuse(at.String()+" starts with a curly quote", `Use straight quotes: " or '.`))
	}
	if err := set(strings.TrimSpace(node.Value)); err != nil {
		return d.mistake(node.Line, fmt.Errorf("%s: %w", at, err))
	}
	return nil
}

// pairs returns a mapping's keys and values, followed by those that it takes
// from others with "<<". Keys are the same if fold makes them so.
func (d *decoder) pairs(node *yaml.Node, at address, fold func(string) string) ([]pair, error) {
	if node.Kind != yaml.MappingNode {
		return nil, d.mistake(node.Line, refuse(at.String()+" must hold keys and their values",
			`Write each as "key: value", with a space after the colon, and indent it under its section.`))
	}
	var pairs []pair
	var inherited []*yaml.Node
	seen := map[string]int{}
	for kv := range slices.Chunk(node.Content, 2) {
		key, err := d.visit(kv[0])
		switch {
		case err != nil:
			return nil, err
		case key.Kind != yaml.ScalarNode:
			return nil, d.mistake(key.Line, errors.New("a key must be a plain name"))
		case seen[fold(key.Value)] != 0:
			return nil, d.mistake(key.Line, hint.With(fmt.Errorf("duplicate key %s", quote(key.Value)),
				"It is also set on line %d. Keep one of the two.", seen[fold(key.Value)]))
		case key.Tag != "!!merge":
			pairs = append(pairs, pair{key, kv[1]})
		case kv[1].Kind == yaml.SequenceNode:
			inherited = kv[1].Content
		default:
			inherited = kv[1:]
		}
		seen[fold(key.Value)] = key.Line
	}
	for _, parent := range inherited {
		parent, err := d.visit(parent)
		if err != nil {
			return nil, err
		}
		if d.merges++; d.merges > maxDepth {
			return nil, d.tooDeep(node.Line)
		}
		more, err := d.pairs(parent, at, fold)
		if d.merges--; err != nil {
			return nil, err
		}
		d.cost += nodeCost * len(more)
		for _, p := range more {
			if seen[fold(p.key.Value)] == 0 {
				seen[fold(p.key.Value)] = p.key.Line
				pairs = append(pairs, p)
			}
		}
	}
	return pairs, nil
}

// visit follows an alias, and charges for the node.
func (d *decoder) visit(node *yaml.Node) (*yaml.Node, error) {
	line := node.Line
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if d.cost += nodeCost + len(node.Value); d.cost > maxCost {
		return nil, d.mistake(line, refuse("the file holds too many values", "Look for aliases that repeat or hold each other."))
	}
	if d.tagged(node) {
		return nil, d.mistake(node.Line, refuse(`YAML reads the "!" here as a tag, and drops it`, "Put quotes around the value."))
	}
	return node, nil
}

// tagged reports a tag other than YAML's own. The parser leaves no trace of a
// bare "!", which would turn the check "! grep TODO x" into its opposite.
func (d *decoder) tagged(node *yaml.Node) bool {
	if node.Style&yaml.TaggedStyle != 0 {
		return !strings.HasPrefix(node.Tag, "!!")
	}
	if node.Kind != yaml.ScalarNode || node.Line < 1 || node.Line > len(d.source) {
		return false
	}
	column := 0
	for _, r := range d.source[node.Line-1] {
		if column++; column == node.Column {
			d.cost += column / nodeCost
			return r == '!'
		}
	}
	return false
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }
