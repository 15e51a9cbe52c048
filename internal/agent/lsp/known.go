package lsp

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/platform/config"
)

// A Server is a language server that may be started.
type Server struct {
	Name, Command string
	// Extensions are in lower case, with no dot.
	Extensions []string
	// Chosen is set if the settings name it. It then checks edits from the first.
	Chosen bool
}

// Servers lists those of the settings, and then the known ones that they leave alone.
func Servers(set map[string]config.LanguageServer) (servers []Server) {
	known := []Server{
		{Name: "gopls", Command: "gopls", Extensions: []string{"go"}},
		{Name: "pyright", Command: "pyright-langserver --stdio", Extensions: []string{"py", "pyi"}},
		{Name: "typescript", Command: "typescript-language-server --stdio", Extensions: strings.Fields("ts tsx mts cts js jsx mjs cjs")},
		{Name: "rust-analyzer", Command: "rust-analyzer", Extensions: []string{"rs"}},
	}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		var s Server
		if i := slices.IndexFunc(known, func(k Server) bool { return strings.EqualFold(k.Name, name) }); i >= 0 {
			s = known[i]
			known = slices.Delete(known, i, i+1)
		}
		s.Name, s.Command, s.Chosen = name, cmp.Or(strings.TrimSpace(set[name].Command), s.Command, name), true
		if len(set[name].Extensions) > 0 {
			s.Extensions = nil
		}
		for _, written := range set[name].Extensions {
			s.Extensions = append(s.Extensions, strings.ToLower(strings.TrimLeft(written, "*.")))
		}
		if !set[name].Disabled {
			servers = append(servers, s)
		}
	}
	return append(servers, known...)
}

// Program is the first word of the command.
func (s Server) Program() string {
	program, _, _ := strings.Cut(s.Command, " ")
	return program
}

func extension(path string) string {
	return strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
}

// language returns the protocol's name for a file's language, which is most often its extension.
func language(path string) string {
	return cmp.Or(map[string]string{
		"py": "python", "pyi": "python", "rs": "rust", "rb": "ruby", "cs": "csharp", "kt": "kotlin", "sh": "shellscript", "h": "c", "cc": "cpp", "hpp": "cpp",
		"ts": "typescript", "mts": "typescript", "cts": "typescript", "tsx": "typescriptreact",
		"js": "javascript", "mjs": "javascript", "cjs": "javascript", "jsx": "javascriptreact",
	}[extension(path)], extension(path))
}
