package rules

import (
	"slices"
	"strings"
)

// programOnlyReads reports whether a program, with these arguments, reads no
// more than the paths among them, writes nothing and starts nothing.
func programOnlyReads(name string, args []string) bool {
	switch name {
	case "cat", "head", "tail", "nl", "cut", "stat", "cmp", "realpath", "readlink", "which":
		return true
	case "ls":
		return lacks(args, "L", "dereference")
	case "wc", "du":
		return lacks(args, "LX", "files0-from", "dereference")
	case "grep", "egrep", "fgrep":
		return lacks(args, "RSf", "dereference-recursive")
	case "rg":
		return lacks(args, "Lzf", "follow", "pre", "search-zip", "hostname-bin")
	case "sort":
		return lacks(args, "oT", "output", "compress-program", "files0-from", "temporary-directory")
	case "uniq":
		// A second operand is a file to write.
		return all(args, func(arg string) bool { return slices.Contains([]string{"-c", "-d", "-u", "-i"}, arg) })
	case "sed":
		return len(args) >= 2 && args[0] == "-n" && isLineRange(args[1]) && !slices.ContainsFunc(args[2:], isOption)
	case "find":
		return !slices.ContainsFunc(args, func(arg string) bool {
			return hasAnyPrefix(arg, "-exec", "-ok", "-delete", "-fprint", "-fls", "-follow", "-files0", "-L")
		})
	case "git":
		return len(args) > 0 && gitOnlyReads(args[0], args[1:])
	}
	return false
}

func gitOnlyReads(verb string, args []string) bool {
	switch verb {
	case "status", "log", "show", "diff", "blame", "ls-files", "ls-tree", "rev-parse", "shortlog":
		return lacks(args, "OX", "output", "ext-diff", "no-index", "help", "show-signature")
	case "branch":
		return all(args, func(arg string) bool {
			return slices.Contains([]string{"-a", "-r", "-v", "-vv", "--list", "--show-current"}, arg)
		})
	}
	return false
}

// lacks reports that args hold none of these options. Short ones can be run
// together, and long ones can be abbreviated.
func lacks(args []string, short string, long ...string) bool {
	return !slices.ContainsFunc(args, func(arg string) bool {
		given, isLong := strings.CutPrefix(arg, "--")
		if !isLong {
			return isOption(arg) && strings.ContainsAny(arg, short)
		}
		given, _, _ = strings.Cut(given, "=")
		return given != "" && slices.ContainsFunc(long, func(name string) bool { return strings.HasPrefix(name, given) })
	})
}

func isOption(arg string) bool { return strings.HasPrefix(arg, "-") }

// isLineRange matches sed scripts such as 10,20p.
func isLineRange(script string) bool {
	return strings.TrimLeft(script, "0123456789,$") == "p"
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}
