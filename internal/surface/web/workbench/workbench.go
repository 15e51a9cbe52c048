// Package workbench is the tabs of a task's page at which a person tries its work:
// its files, their own commands, its dev server, and the way into an editor.
package workbench

import (
	"net/url"
	"strings"

	"github.com/a-h/templ"

	"reeve/internal/platform/text"
	"reeve/internal/surface/web/ui"
)

// Routes lists the tabs.
func Routes() []ui.Route {
	return []ui.Route{
		{Path: "/tasks/{id}/files", Show: filesPage},
		{Path: "/tasks/{id}/files/{path...}", Show: filesPage},
		{Path: "/tasks/{id}/run", Show: runPage},
	}
}

// revealed makes a name or a line safe to judge by: nothing in it is hidden or reordered.
func revealed(s string) string { return strings.ReplaceAll(text.Reveal(s), "\n", `\n`) }

type editor struct {
	name string
	url  templ.SafeURL
}

// editors returns the links that open an absolute path. It is Reeve's own, and escaped.
func editors(path string) []editor {
	escaped := (&url.URL{Path: path}).EscapedPath()
	return []editor{
		{"VS Code", templ.SafeURL("vscode://file" + escaped)},
		{"Cursor", templ.SafeURL("cursor://file" + escaped)},
		{"Zed", templ.SafeURL("zed://file" + escaped)},
		{"JetBrains", templ.SafeURL("idea://open?file=" + strings.ReplaceAll(url.QueryEscape(path), "+", "%20"))},
	}
}
