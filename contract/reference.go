package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// references returns the pages, by their paths.
func (s surface) references() map[string]string {
	return map[string]string{
		"docs/reference/commands.md": s.commandPage(),
		"docs/reference/routes.md":   s.routePage(),
		"docs/reference/files.md":    s.filePage(),
	}
}

type page struct{ strings.Builder }

func newPage(title, about string) *page {
	var p page
	fmt.Fprintf(&p.Builder, "<!-- Written by `go run ./contract`. Do not edit. -->\n# %s\n\n%s\n", title, about)
	return &p
}

func (p *page) table(headings ...string) {
	fmt.Fprintf(&p.Builder, "\n| %s |\n|%s\n", strings.Join(headings, " | "), strings.Repeat("---|", len(headings)))
}

func (p *page) row(cells ...string) {
	for _, cell := range cells {
		p.WriteString("| " + strings.NewReplacer("|", `\|`, "<", "&lt;", "\n", " ").Replace(cell) + " ")
	}
	p.WriteString("|\n")
}

func code(words ...string) string {
	if len(words) == 0 {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}

func (s surface) commandPage() string {
	p := newPage("Commands", "[The command line](../cli.md) has what holds for all of them. `-C`, `--json` and `--help` go with any.")
	for _, c := range s.commands {
		fmt.Fprintf(&p.Builder, "\n%s `%s`\n\n%s.\n", strings.Repeat("#", min(max(len(strings.Fields(c.Name)), 2), 3)), c.Usage, c.Summary)
		for i, f := range c.Flags {
			if i == 0 {
				p.table("Flag", "Meaning")
			}
			name := code(strings.TrimSpace("--" + f.Name + " " + f.Takes))
			if f.Short != "" {
				name = code("-"+f.Short) + ", " + name
			}
			p.row(name, f.Summary)
		}
	}
	return p.String()
}

func (s surface) routePage() string {
	p := newPage("Routes", "[The HTTP API](../api.md) explains requests, errors and streams. A server gives each route's fields at `/v1/openapi.json`.")
	p.table("Route", "Scope", "MCP tool", "Does")
	routes := s.api.routes()
	place := func(route string) string {
		_, at, _ := strings.Cut(route, " ")
		return at + " " + route
	}
	for _, route := range slices.SortedFunc(maps.Keys(routes), func(a, b string) int { return cmp.Compare(place(a), place(b)) }) {
		o, tool := routes[route], ""
		if name := strings.ReplaceAll(o.OperationID, "-", "_"); s.tools[name] != nil {
			tool = code(name)
		}
		p.row(code(route), o.scope(), tool, o.Summary)
	}
	return p.String()
}

func (s surface) filePage() string {
	p := newPage("Keys of files", "Every key that each kind of file can have. `reeve schema KIND` gives them [to an editor](../settings.md#completion-in-an-editor).")
	for _, file := range [][2]string{{"settings", "settings"}, {"agent", "agents"}, {"workflow", "workflows"}, {"automation", "automations"}} {
		fmt.Fprintf(&p.Builder, "\n## %s\n\nTheir meaning is in [%s](../%[2]s.md).\n", strings.ToUpper(file[1][:1])+file[1][1:], file[1])
		p.table("Key", "Type", "Values")
		var events []string
		s.files[file[0]].eachKey("", func(key string, value *schema) {
			// All hooks have one shape, which is shown once.
			if parts := strings.Split(key, "."); parts[0] == "hooks" && len(parts) > 1 {
				if events = append(events, parts[1]); parts[1] != events[0] {
					return
				}
				key = strings.Replace(key, parts[1], "EVENT", 1)
			}
			p.row(code(key), value.kind(), cmp.Or(code(value.words()...), value.Description))
		})
	}
	return p.String()
}
