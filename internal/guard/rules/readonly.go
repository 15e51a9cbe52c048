package rules

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxJudgedCommand is the length of the longest command that can be known to
// only read. It bounds the parser's time and depth.
const maxJudgedCommand = 4096

// onlyReads reports whether a command, started in dir, can do nothing but read
// the workspace. It says no to all that it can't see through.
func (p Policy) onlyReads(command, dir string) bool {
	// The parser takes a carriage return for white space, and bash does not.
	if len(command) > maxJudgedCommand || strings.ContainsAny(command, "\r\x00") || !p.holds(dir) {
		return false
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return false
	}
	r := reading{Policy: p, dirs: []string{dir}}
	return all(file.Stmts, r.statement)
}

// A reading follows one command line. A cd may fail or be skipped, so it keeps
// every folder that the shell could be in.
type reading struct {
	Policy
	dirs []string
}

func (r *reading) statement(s *syntax.Stmt) bool {
	if s.Background || s.Coprocess || !all(s.Redirs, r.redirect) {
		return false
	}
	switch cmd := s.Cmd.(type) {
	case *syntax.BinaryCmd:
		return r.statement(cmd.X) && r.statement(cmd.Y)
	case *syntax.Subshell:
		return all(cmd.Stmts, r.statement)
	case *syntax.CallExpr:
		words, ok := r.expand(cmd.Args)
		return ok && len(cmd.Assigns) == 0 && len(words) > 0 && words[0] == cmd.Args[0].Lit() && r.call(words[0], words[1:])
	}
	return false
}

func (r *reading) redirect(to *syntax.Redirect) bool {
	target := to.Word.Lit()
	switch to.Op {
	case syntax.DplOut:
		return target == "1" || target == "2"
	case syntax.RdrOut, syntax.AppOut, syntax.RdrAll:
		return target == os.DevNull
	case syntax.RdrIn:
		words, ok := r.expand([]*syntax.Word{to.Word})
		return ok && all(words, r.staysInside)
	default:
		return false
	}
}

func (r *reading) call(name string, args []string) bool {
	switch name {
	case "echo", "pwd", "true", "false", "basename", "dirname", "tr":
		return true
	case "cd":
		return len(args) == 1 && r.enter(args[0])
	case "git":
		if slices.ContainsFunc(r.dirs, r.mayBeBareRepository) {
			return false
		}
	}
	return programOnlyReads(name, args) && all(args, r.staysInside)
}

func (r *reading) enter(dir string) bool {
	// The shell resolves .. before links, unlike the kernel.
	if len(r.dirs) > 8 || dir == "" || dir[0] == '-' || strings.Contains(dir, "..") || !r.staysInside(dir) {
		return false
	}
	for _, d := range r.dirs {
		r.dirs = append(r.dirs, from(d, dir))
	}
	return true
}

// staysInside reports whether an argument, if taken as a path, leads to the
// workspace or to nothing.
func (r *reading) staysInside(arg string) bool {
	if _, value, ok := strings.Cut(arg, "="); ok && arg[0] == '-' && !r.staysInside(value) {
		return false
	}
	return all(r.dirs, func(dir string) bool {
		path := from(dir, arg)
		resolved, err := filepath.EvalSymlinks(path)
		if errors.Is(err, fs.ErrNotExist) {
			return r.holds(filepath.Clean(path))
		}
		return err == nil && r.holds(resolved)
	})
}

// mayBeBareRepository reports whether git could take dir, or a folder above it,
// for a repository whose config an agent wrote as an ordinary file.
func (r *reading) mayBeBareRepository(dir string) bool {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	for ; r.holds(dir) && dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, "HEAD")); err == nil {
			return true
		}
	}
	return false
}

// expand gives the arguments that words can become, or false if that depends
// on more than the names of files.
func (r *reading) expand(words []*syntax.Word) (args []string, ok bool) {
	for _, word := range words {
		arg, isGlob, ok := literal(word)
		if !ok {
			return nil, false
		}
		args = append(args, arg)
		if !isGlob {
			continue
		}
		for _, dir := range r.dirs {
			matches, err := filepath.Glob(from(dir, arg))
			if err != nil || strings.ContainsAny(dir, `*?[\`) {
				return nil, false
			}
			for _, match := range matches {
				args = append(args, strings.TrimPrefix(match, dir+"/"))
			}
		}
	}
	return args, true
}

func literal(word *syntax.Word) (value string, isGlob, ok bool) {
	for _, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			if strings.ContainsAny(part.Value, `\{[$`) || strings.HasPrefix(part.Value, "~") || strings.Contains(part.Value, "=~") {
				return "", false, false
			}
			isGlob = isGlob || strings.ContainsAny(part.Value, "*?")
			value += part.Value
		case *syntax.SglQuoted:
			if part.Dollar {
				return "", false, false
			}
			value += part.Value
		case *syntax.DblQuoted:
			quoted := (&syntax.Word{Parts: part.Parts}).Lit()
			if part.Dollar || quoted == "" && len(part.Parts) > 0 || hasEscape(quoted) {
				return "", false, false
			}
			value += quoted
		default:
			return "", false, false
		}
	}
	// In the shell, .* can match .. and so leave the folder.
	plain := !isGlob || len(word.Parts) == 1 && !strings.Contains("/"+value, "/.")
	return value, isGlob, plain
}

// hasEscape reports a backslash that the shell would remove from quoted text.
func hasEscape(quoted string) bool {
	return slices.ContainsFunc([]string{`\\`, `\"`, `\$`, "\\`", "\\\n"}, func(s string) bool { return strings.Contains(quoted, s) })
}

func all[T any](items []T, ok func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !ok(item) })
}
