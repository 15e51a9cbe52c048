package browse

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/platform/model"
	"reeve/internal/platform/text"
)

// A node is one of the accessibility tree, which is the page as a screen reader has it.
type node struct {
	NodeID, ParentID  string
	ChildIDs          []string
	Ignored           bool
	Role, Name, Value value
	Properties        []struct {
		Name  string
		Value value
	}
	Ref int `json:"backendDOMNodeId"`
}

// maxTree bounds the nodes of a page, with their properties and their links to children. A
// message from Chromium is too long before it has so many.
const maxTree = 400_000

// A tree is decoded a node at a time, as that of a long page has more values than other messages may.
type tree struct {
	root  *node
	nodes map[string]*node
}

// UnmarshalJSON reads the list of nodes, whose first is the root.
func (t *tree) UnmarshalJSON(data []byte) error {
	t.nodes = map[string]*node{}
	list := json.NewDecoder(bytes.NewReader(data))
	_, _ = list.Token() // It is the bracket.
	for parts := 0; list.More(); {
		var raw json.RawMessage
		n := new(node)
		if err := list.Decode(&raw); err != nil {
			return err
		} else if err := decode(raw, n); err != nil {
			return err
		}
		if parts += 1 + len(n.ChildIDs) + len(n.Properties); parts > maxTree {
			return fmt.Errorf("the page's tree has more than %d parts; use web_fetch", maxTree)
		}
		n.flatten()
		t.root, t.nodes[n.NodeID] = cmp.Or(t.root, n), n
	}
	return nil
}

// flatten drops lists and objects among the values, which no line shows and nothing else bounds.
func (n *node) flatten() {
	values := []*value{&n.Role, &n.Name, &n.Value}
	for i := range n.Properties {
		values = append(values, &n.Properties[i].Value)
	}
	for _, v := range values {
		switch v.Value.(type) {
		case []any, map[string]any:
			v.Value = nil
		}
	}
}

// outline returns the page as lines of text, with a ref on all that can be acted on.
func (c *chromium) outline(ctx context.Context) (string, error) {
	var page struct{ Nodes tree }
	if err := c.Call(ctx, c.session, "Accessibility.getFullAXTree", object{}, &page); err != nil || page.Nodes.root == nil {
		return "", err
	}
	nodes := page.Nodes.nodes
	var b strings.Builder
	var write func(n *node, said string)
	write = func(n *node, said string) {
		delete(nodes, n.NodeID)
		if line, words := n.line(said); line != "" {
			b.WriteString(line + "\n")
			said = words
		}
		for _, id := range n.ChildIDs {
			if child, ok := nodes[id]; ok {
				write(child, said)
			}
		}
	}
	write(page.Nodes.root, "")
	return b.String(), nil
}

// line describes a node, unless the words that were said of its parent have done that.
func (n *node) line(said string) (line, words string) {
	role, _ := n.Role.Value.(string)
	name, _ := n.Name.Value.(string)
	name, acts := text.Line(name), role == "option"
	var states []string
	if n.Value.Value != nil && n.Value.Value != "" {
		states = append(states, fmt.Sprintf("value=%q", n.Value))
	}
	for _, p := range n.Properties {
		switch state := p.Value.String(); {
		case p.Name == "focusable":
			acts = true
		case state != "false" && slices.Contains([]string{"checked", "disabled", "expanded", "selected", "pressed", "invalid"}, p.Name):
			states = append(states, p.Name)
		}
	}
	switch {
	case n.Ignored, role == "InlineTextBox", role == "ListMarker":
		return "", ""
	case role == "RootWebArea":
		return "title: " + name, ""
	case role == "StaticText" && strings.Contains(said, name):
		return "", ""
	case role == "StaticText":
		return name, ""
	case acts:
		line = fmt.Sprintf("[%d] %s %q", n.Ref, role, name)
	case name != "":
		line = fmt.Sprintf("%s %q", role, name)
	default:
		return "", ""
	}
	return strings.Join(append([]string{line}, states...), " "), name + " " + n.Value.String()
}

func (c *chromium) address(ctx context.Context) (string, error) {
	var target struct{ TargetInfo struct{ URL string } }
	err := c.call(ctx, "Target.getTargetInfo", object{}, &target)
	return target.TargetInfo.URL, err
}

func (c *chromium) open(ctx context.Context, address string) error {
	var went struct{ ErrorText string }
	if err := c.call(ctx, "Page.navigate", object{"url": address}, &went); err != nil || went.ErrorText == "" {
		return err
	}
	return fmt.Errorf("the page did not load: %s", went.ErrorText)
}

func stale(ref int, err error) error {
	return fmt.Errorf("ref %d can't be used (%w); read the page again", ref, err)
}

// click presses the mouse where the element is, as a person would.
func (c *chromium) click(ctx context.Context, ref int) error {
	element := object{"backendNodeId": ref}
	var found struct{ Quads [][8]float64 }
	if err := errors.Join(c.call(ctx, "DOM.scrollIntoViewIfNeeded", element, nil), c.call(ctx, "DOM.getContentQuads", element, &found)); err != nil {
		return stale(ref, err)
	} else if len(found.Quads) == 0 {
		return stale(ref, errors.New("it is not on the screen"))
	}
	q := found.Quads[0]
	for _, kind := range []string{"mouseMoved", "mousePressed", "mouseReleased"} {
		if err := c.call(ctx, "Input.dispatchMouseEvent", object{"type": kind, "x": (q[0] + q[4]) / 2, "y": (q[1] + q[5]) / 2, "button": "left", "clickCount": 1}, nil); err != nil {
			return err
		}
	}
	return nil
}

// readyScript selects what a field holds, so that typing replaces it. In a list it makes the choice itself.
const readyScript = `function (text) {
	this.focus();
	if (this.tagName === "SELECT") {
		const option = [...this.options].find((o) => o.label === text || o.value === text);
		if (!option) return "it has no such option";
		option.selected = true;
		for (const name of ["input", "change"]) this.dispatchEvent(new Event(name, { bubbles: true }));
		return "chosen";
	}
	if (this.isContentEditable) getSelection().selectAllChildren(this);
	else if (this.select && !this.disabled && !this.readOnly) this.select();
	else return "it takes no text";
	return "ready";
}`

func (c *chromium) fill(ctx context.Context, ref int, words string, submit bool) error {
	var found struct {
		Object struct{ ObjectID string }
		Result value
	}
	err := c.call(ctx, "DOM.resolveNode", object{"backendNodeId": ref}, &found)
	if err == nil {
		err = c.call(ctx, "Runtime.callFunctionOn", object{"objectId": found.Object.ObjectID, "functionDeclaration": readyScript, "arguments": []object{{"value": words}}}, &found)
	}
	switch state := found.Result.String(); {
	case err != nil:
		return stale(ref, err)
	case state == "ready":
		err = c.call(ctx, "Input.insertText", object{"text": words}, nil)
	case state != "chosen":
		return stale(ref, errors.New(text.Shorten(text.Line(state), 100)))
	}
	for _, kind := range []string{"keyDown", "keyUp"} {
		if submit && err == nil {
			err = c.call(ctx, "Input.dispatchKeyEvent", object{"type": kind, "key": "Enter", "code": "Enter", "windowsVirtualKeyCode": 13, "text": "\r"}, nil)
		}
	}
	return err
}

func (c *chromium) screenshot(ctx context.Context) (model.Image, error) {
	var shot struct{ Data []byte }
	if err := c.call(ctx, "Page.captureScreenshot", object{"format": "png"}, &shot); err != nil {
		return model.Image{}, err
	}
	return model.FitImage(shot.Data)
}

// takeLog returns the console's lines since it was last called.
func (c *chromium) takeLog() (lines []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	lines, c.logged = c.logged, nil
	return lines
}

// logNote says that there is something in the console, or is "".
func (c *chromium) logNote() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.logged) == 0 {
		return ""
	}
	return fmt.Sprintf("\n[The console has %s]", text.Count(len(c.logged), "new line"))
}
