package profile

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Calls returns the words of each simple command in a shell command. A word that is
// known only once it runs is "". alone is set if there is nothing but one such command.
func Calls(command string) (calls [][]string, alone bool) {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return nil, false
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			var words []string
			for _, word := range call.Args {
				words = append(words, literal(word.Parts))
			}
			if len(words) > 1 && words[0] == "exec" {
				words = words[1:]
			}
			calls = append(calls, words)
			alone = len(file.Stmts) == 1 && file.Stmts[0].Cmd == call && len(call.Assigns) == 0
		}
		return true
	})
	return calls, alone && len(calls) == 1
}

func literal(parts []syntax.WordPart) string {
	var word strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			word.WriteString(strings.ReplaceAll(part.Value, `\ `, " "))
		case *syntax.SglQuoted:
			word.WriteString(part.Value)
		case *syntax.DblQuoted:
			inside := literal(part.Parts)
			if inside == "" && len(part.Parts) > 0 {
				return ""
			}
			word.WriteString(inside)
		default:
			return ""
		}
	}
	return word.String()
}

// Program returns the first word of a command that is alone, or "".
func Program(command string) string {
	if calls, alone := Calls(command); alone {
		return calls[0][0]
	}
	return ""
}

// A start is what a command runs: a program by its name, or an npm package.
type start struct{ program, pkg string }

// plainlyStarted reads a command that leaves no doubt. A relative path does: it
// leads into the checkout, whose files are to get nobody's login.
func plainlyStarted(command string) start {
	calls, alone := Calls(command)
	if !alone || isRelative(calls[0][0]) {
		return start{}
	}
	program := filepath.Base(calls[0][0])
	args := slices.DeleteFunc(calls[0][1:], func(arg string) bool { return arg == "-y" || arg == "--yes" })
	switch {
	case (program == "npx" || program == "bunx") && len(args) > 0 && args[0] != "":
		name, version, _ := strings.Cut(args[0][1:], "@")
		if strings.ContainsAny(version, ":/") {
			return start{} // That is another package under this one's name.
		}
		return start{pkg: args[0][:1] + name}
	case program == "node" && len(args) > 0 && !isRelative(args[0]):
		path := filepath.Clean(args[0])
		if i := strings.LastIndex(path, "/node_modules/"); i >= 0 {
			return start{pkg: path[i+len("/node_modules/"):]}
		}
		return start{}
	}
	return start{program: program}
}

func isRelative(word string) bool {
	return strings.Contains(word, "/") && !filepath.IsAbs(word) && !strings.HasPrefix(word, "~/")
}

func (s start) is(p Profile) bool {
	own := plainlyStarted(p.Command)
	if s.pkg != "" {
		return s.pkg == own.pkg || p.Package != "" && strings.HasPrefix(s.pkg+"/", p.Package+"/")
	}
	// An interpreter's name says nothing of whose program it runs.
	interpreters := []string{"", "sh", "bash", "env", "python", "python3", "uv", "uvx", "deno", "bun", "npm", "npx", "pnpm", "java", "docker"}
	return s.program == own.program && !slices.Contains(interpreters, s.program)
}
