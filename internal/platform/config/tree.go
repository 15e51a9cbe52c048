package config

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// A Shape is what a Node holds.
type Shape int

// The shapes.
const (
	Null Shape = iota
	Word       // a number or a boolean
	Text
	List
	Keys
)

// maxDepth bounds the nesting of a tree.
const maxDepth = 64

// MaxValues bounds the values of a file, with room for an export of the largest backlog.
const MaxValues = 1_000_000

// A Node is a value in a file whose keys are not known beforehand.
type Node struct {
	Shape Shape
	Line  int
	// Key is its name, if its parent holds Keys.
	Key      string
	Value    string
	Children []Node
}

// ReadTree reads YAML with the care that settings get: a fault is placed on its line,
// aliases are bounded, and no key or tag is dropped in silence.
func ReadTree(file, source string) (Node, error) {
	l := Layer{File: file}
	root, lines, err := l.document(source)
	if root == nil {
		return Node{}, err
	}
	// A large file may hold more values, though no more than it could without aliases.
	d := decoder{Layer: l, source: lines, cost: -min(nodeCost/4*len(source), 2*nodeCost*MaxValues+len(source))}
	return d.tree(root, 0)
}

func (d *decoder) tree(node *yaml.Node, depth int) (n Node, err error) {
	n.Line = node.Line
	if node, err = d.visit(node); err != nil || isNull(node) {
		return n, err
	}
	switch {
	case depth > maxDepth:
		return n, d.tooDeep(n.Line)
	case node.Kind == yaml.ScalarNode:
		n.Shape, n.Value = Text, node.Value
	case node.Kind == yaml.SequenceNode:
		// A list that holds itself must not take room for all its items at each level.
		n.Shape, n.Children = List, make([]Node, 0, min(len(node.Content), 100))
		for i := 0; i < len(node.Content) && err == nil; i++ {
			var item Node
			item, err = d.tree(node.Content[i], depth+1)
			n.Children = append(n.Children, item)
		}
	default:
		var pairs []pair
		pairs, err = d.pairs(node, "", strings.ToLower)
		n.Shape, n.Children = Keys, make([]Node, len(pairs))
		for i := 0; i < len(pairs) && err == nil; i++ {
			n.Children[i], err = d.tree(pairs[i].value, depth+1)
			n.Children[i].Key, n.Children[i].Line = pairs[i].key.Value, pairs[i].key.Line
		}
	}
	return n, err
}

func (d *decoder) tooDeep(line int) error {
	return d.mistake(line, refuse("the values are nested too deeply", "Look for aliases that hold each other."))
}
