package shape

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// maxVisits bounds the subschemas that may come to apply to one value.
const maxVisits = 10000

// refuseLoops turns down a schema that applies itself to the very same value again. The
// validator would follow that until the process has no stack left.
func refuseLoops(source string) error {
	w := new(walker)
	if err := json.Unmarshal([]byte(source), &w.root); err != nil {
		return err
	}
	return w.everywhere(w.root, true)
}

type walker struct {
	root   any
	visits int
}

func (w *walker) everywhere(node any, isRoot bool) (err error) {
	object, _ := node.(map[string]any)
	_, rebased := object["$id"].(string)
	if _, dynamic := object["$dynamicRef"].(string); dynamic || rebased && !isRoot {
		return errors.New("$dynamicRef, and $id below the top, are not supported")
	}
	if _, refers := object["$ref"].(string); refers {
		w.visits = 0
		err = w.inPlace(node)
	}
	for _, child := range children(node) {
		if err == nil {
			err = w.everywhere(child, false)
		}
	}
	return err
}

// inPlace follows the keywords that don't descend into the value.
func (w *walker) inPlace(node any) (err error) {
	object, _ := node.(map[string]any)
	if w.visits++; w.visits > maxVisits {
		return errors.New("a $ref of the schema leads back to itself")
	}
	var next []any
	for key, value := range object {
		switch ref, isText := value.(string); key {
		case "not", "if", "then", "else":
			next = append(next, value)
		case "allOf", "anyOf", "oneOf", "dependentSchemas", "dependencies":
			next = append(next, children(value)...)
		case "$ref":
			if isText && ref != "#" && !strings.HasPrefix(ref, "#/") {
				return fmt.Errorf("the $ref %.80q must point into the schema, as #/$defs/name does", ref)
			}
			next = append(next, w.at(ref))
		}
	}
	for i := 0; i < len(next) && err == nil; i++ {
		err = w.inPlace(next[i])
	}
	return err
}

// at returns what a JSON Pointer leads to, or nil.
func (w *walker) at(ref string) any {
	ref, _ = url.PathUnescape(ref)
	node := w.root
	for _, key := range strings.Split(ref, "/")[1:] {
		list, _ := node.([]any)
		object, _ := node.(map[string]any)
		node = object[strings.NewReplacer("~1", "/", "~0", "~").Replace(key)]
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(list) {
			node = list[i]
		}
	}
	return node
}

func children(node any) []any {
	all, _ := node.([]any)
	object, _ := node.(map[string]any)
	for _, value := range object {
		all = append(all, value)
	}
	return all
}
