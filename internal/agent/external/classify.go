package external

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/text"
)

// The bounds of what is judged. A call that passes one is refused.
const (
	maxParts = 1000
	maxDepth = 16
	// maxShown is how many bytes of an opaque call's arguments a person is shown.
	maxShown = 64 << 10
)

// A part is one action of a call. A doubtful one is only held to the deny rules.
type part struct {
	tool.Call
	doubtful bool
}

func writesOf(parts []part) (all []tool.Writing) {
	for _, p := range parts {
		all = append(all, p.Writes...)
	}
	return all
}

// A classifier works out the parts of one call.
type classifier struct {
	tools *tool.Set
	parts []part
	err   error
}

// classify returns all that a call would do, the chief part first. The title is never
// judged: it is only shown, to the person who is asked about an opaque call.
func classify(tools *tool.Set, d description) ([]part, error) {
	s := subjects{paths: slices.Clone(d.locations)}
	s.gather("", d.input, 0)
	if s.deep || len(s.paths)+len(s.commands)+len(s.urls)+len(d.diffs) > maxParts {
		return nil, fmt.Errorf("it names over %d things, or nests them over %d deep", maxParts, maxDepth)
	}
	for i, path := range s.paths {
		if s.dir != "" && !filepath.IsAbs(path) {
			s.paths[i] = filepath.Join(s.dir, path)
		}
	}
	c := &classifier{tools: tools}
	touchesFiles := len(s.paths)+len(d.diffs) > 0
	switch d.mcp = d.tool(); {
	case d.mcp != "":
		c.add(tool.Call{Action: rules.Action{Kind: rules.Mcp, Command: d.mcp}, Summary: d.mcp}, nil, false)
		c.all(s, d.diffs, true)
	case s.odd:
		c.opaque(d, s)
	case d.kind == "execute" && len(s.commands) > 0:
		c.commands(s, false)
		c.files(rules.Read, s.paths, true)
		c.rest(s, d.diffs, false)
	case (d.kind == "edit" || d.kind == "delete" || d.kind == "move") && touchesFiles:
		c.edits(d.diffs, false)
		c.files(rules.Edit, s.paths, false)
		if d.kind == "move" {
			c.files(rules.Read, s.paths, true)
		}
		for i := 0; i < len(c.parts) && d.kind == "delete"; i++ {
			c.parts[i].Writes = []tool.Writing{{Path: c.parts[i].Action.Path, Gone: true}}
		}
		if d.kind != "edit" {
			c.folders(s.paths)
		}
		c.rest(s, nil, false)
	case d.kind == "read" && touchesFiles, d.kind == "search":
		if len(s.paths) == 0 || s.dir != "" {
			s.paths = append(s.paths, cmp.Or(s.dir, "."))
		}
		c.files(rules.Read, s.paths, false)
		c.rest(s, d.diffs, false)
	case d.kind == "fetch" && len(s.urls) > 0:
		c.rest(s, d.diffs, false)
		c.files(rules.Edit, s.paths, false)
	case d.kind == "think" && !touchesFiles && len(s.commands)+len(s.urls) == 0:
		c.add(tool.Call{Action: rules.Action{Kind: rules.Internal}, Summary: d.title}, nil, false)
	default:
		c.opaque(d, s)
	}
	return c.parts, c.err
}

func (c *classifier) opaque(d description, s subjects) {
	shown := fmt.Sprintf("%s: %s", cmp.Or(d.kind, "other"), d.title)
	if len(d.input) > 0 {
		shown += "\n" + string(encode(d.input))
	}
	for _, path := range d.locations {
		shown += "\n" + path
	}
	if len(shown) > maxShown {
		shown = fmt.Sprintf("%s\n[%d bytes in all, with the hash %s]", text.Head(shown, strings.LastIndexAny(shown[:maxShown], " ,\n")), len(shown), digest(shown))
	}
	c.add(tool.Call{Action: rules.Action{Kind: rules.Opaque, Command: shown}, Summary: d.title}, nil, false)
	c.all(s, d.diffs, true)
}

// all adds the worst that could be done with each subject.
func (c *classifier) all(s subjects, diffs []piece, doubtful bool) {
	c.rest(s, diffs, doubtful)
	c.files(rules.Read, s.paths, doubtful)
	c.files(rules.Edit, s.paths, doubtful)
}

// rest adds the subjects that mean the same in a call of any kind.
func (c *classifier) rest(s subjects, diffs []piece, doubtful bool) {
	for _, address := range s.urls {
		call := tool.Call{Summary: address}
		u, err := url.Parse(address)
		switch {
		case err == nil && u.Scheme == "file":
			call, err = c.tools.Touch(rules.Read, u.Path)
		case err == nil:
			call.Action, err = rules.ParseAction("net", cmp.Or(u.Host, address), "", "")
		}
		c.add(call, err, doubtful)
	}
	c.commands(s, doubtful)
	c.edits(diffs, doubtful)
}

func (c *classifier) commands(s subjects, doubtful bool) {
	for _, command := range s.commands {
		// The built-in tool refuses a placeholder, which could overwrite its secret.
		call, err := c.tools.Prepare("bash", encode(map[string]string{"command": command, "cwd": cmp.Or(s.dir, ".")}))
		c.add(call, err, doubtful)
	}
}

func (c *classifier) edits(diffs []piece, doubtful bool) {
	for _, d := range diffs {
		call, err := c.tools.Propose(d.Path, d.OldText, d.NewText)
		c.add(call, err, doubtful)
	}
}

func (c *classifier) files(kind rules.Kind, paths []string, doubtful bool) {
	for _, path := range paths {
		call, err := c.tools.Touch(kind, path)
		c.add(call, err, doubtful)
	}
}

// folders has the loss of a whole folder judged as the command that would do it, which
// meets the rules for all that is in it.
func (c *classifier) folders(paths []string) {
	for _, path := range paths {
		if call, err := c.tools.Touch(rules.Edit, path); err == nil && fspath.IsDir(call.Action.Path) {
			c.commands(subjects{commands: []string{script([]string{"rm", "-r", call.Action.Path})}}, false)
		}
	}
}

// add joins the parts that have one subject, such as two hunks of a file.
func (c *classifier) add(call tool.Call, err error, doubtful bool) {
	if err != nil {
		c.err = cmp.Or(c.err, err)
		return
	}
	i := slices.IndexFunc(c.parts, func(p part) bool { return subject(p.Action) == subject(call.Action) })
	if i < 0 {
		c.parts = append(c.parts, part{call, doubtful})
		return
	}
	c.parts[i].Action.Diff += call.Action.Diff
	c.parts[i].Writes = append(c.parts[i].Writes, call.Writes...)
	c.parts[i].doubtful = c.parts[i].doubtful && doubtful
}

// subject is an action without its diff.
func subject(a rules.Action) rules.Action {
	a.Diff = ""
	return a
}
