package backlog

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
)

// maxNesting bounds the depth of JSON.
const maxNesting = 64

// A jsonReader gives each value its line.
type jsonReader struct {
	*json.Decoder
	source string
	values int
	// line is that of the byte at offset.
	line, offset int
}

// readJSON reads one value, or several as a list of them.
func readJSON(file, source string) (config.Node, error) {
	crowded := hint.With(hint.TooLarge.Refusef("%s holds more than %d values", file, config.MaxValues), "Split it.")
	if commas(source) > config.MaxValues {
		return config.Node{}, crowded
	}
	j := &jsonReader{Decoder: json.NewDecoder(strings.NewReader(source)), source: source, line: 1}
	j.UseNumber()
	all := config.Node{Shape: config.List, Line: 1}
	for strings.TrimSpace(source[j.InputOffset():]) != "" {
		n, err := j.value(0)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = errors.New("it ends too soon")
		}
		if j.values > config.MaxValues {
			return n, crowded
		}
		if err != nil {
			return n, hint.Invalidf("%s:%d: not valid JSON: %w", file, j.here(), err)
		}
		all.Children = append(all.Children, n)
	}
	if len(all.Children) == 1 {
		return all.Children[0], nil
	}
	return all, nil
}

// commas counts those outside strings. They are fewer than the values, and take no memory to count.
// Unlike text.CheckValues it leaves out brackets, so that deep nesting is refused as that.
func commas(source string) (n int) {
	for i, quoted := 0, false; i < len(source); i++ {
		switch c := source[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
		case c == ',' && !quoted:
			n++
		}
	}
	return n
}

// here returns the line that the decoder has come to.
func (j *jsonReader) here() int {
	now := int(j.InputOffset())
	j.line += strings.Count(j.source[j.offset:now], "\n")
	j.offset = now
	return j.line
}

func (j *jsonReader) value(depth int) (n config.Node, err error) {
	if j.values++; j.values > config.MaxValues {
		return n, errors.New("too many values")
	}
	token, err := j.Token()
	n.Line = j.here()
	switch token := token.(type) {
	case nil:
	case string:
		n.Shape, n.Value = config.Text, token
	case json.Delim:
		if n.Shape = config.List; token == '{' {
			n.Shape = config.Keys
		}
		n.Children, err = j.children(n.Shape, depth+1)
	default:
		n.Shape, n.Value = config.Word, fmt.Sprint(token)
	}
	return n, err
}

func (j *jsonReader) children(shape config.Shape, depth int) (children []config.Node, err error) {
	if depth > maxNesting {
		return nil, errors.New("it is nested too deeply")
	}
	for j.More() {
		var key json.Token
		if shape == config.Keys {
			if key, err = j.Token(); err != nil {
				return nil, err
			}
		}
		child, err := j.value(depth)
		if err != nil {
			return nil, err
		}
		child.Key, _ = key.(string)
		children = append(children, child)
	}
	_, err = j.Token()
	return children, err
}
