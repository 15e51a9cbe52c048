package text

import (
	"fmt"
	"regexp"
	"regexp/syntax"
)

// maxPattern bounds a regular expression's bytes, and its steps once each count such as {1000} is written out.
const maxPattern = 16 << 10

// Pattern compiles a regular expression from outside. The library alone would spend hundreds of megabytes on one.
func Pattern(expression string) (*regexp.Regexp, error) {
	if len(expression) > maxPattern {
		return nil, fmt.Errorf("the regular expression is longer than %d KiB", maxPattern>>10)
	}
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, err
	}
	if steps(tree) > maxPattern {
		return nil, fmt.Errorf("the regular expression is longer than %d KiB once its repeats are written out", maxPattern>>10)
	}
	return regexp.Compile(expression)
}

func steps(tree *syntax.Regexp) int {
	n := 0
	for _, sub := range tree.Sub {
		n += steps(sub)
	}
	switch tree.Op {
	case syntax.OpLiteral:
		return len(tree.Rune)
	case syntax.OpRepeat:
		return n * max(tree.Min, tree.Max, 1)
	case syntax.OpConcat:
		return n
	default:
		return n + 1
	}
}
