package rules

import (
	"slices"
	"strings"

	"reeve/internal/platform/fspath"
)

// onlyReads reports whether a program, with these arguments, reads no more than
// the paths among them, writes nothing and starts nothing.
func onlyReads(name string, args []word) bool {
	switch {
	case opensNothing(name):
		return true
	case name == "printf":
		return len(args) > 0 && args[0].isKnown() && !isOption(args[0].text)
	case !all(args, word.isKnown):
		return false
	}
	switch name {
	case "cat", "head", "tail", "nl", "cut", "stat", "cmp", "comm", "realpath", "readlink", "which", "type":
		return true
	case "test", "[":
		return lacks(args, "vR", "")
	case "set":
		return len(args) > 0 && all(args, func(arg word) bool {
			return arg.text == "pipefail" || len(arg.text) > 1 && strings.Trim(arg.text, "euxo") == "-"
		})
	case "ls":
		return lacks(args, "L", "dereference")
	case "wc", "du":
		return lacks(args, "LX", "files0-from dereference")
	case "grep", "egrep", "fgrep":
		return lacks(args, "RSf", "dereference-recursive")
	case "rg":
		return lacks(args, "Lzf", "follow pre search-zip hostname-bin")
	case "sort":
		return lacks(args, "oT", "output compress-program files0-from temporary-directory")
	case "uniq":
		// A second operand is a file to write.
		return all(args, func(arg word) bool { return isOneOf(arg.text, "-c -d -u -i") })
	case "sed":
		return len(args) >= 2 && args[0].text == "-n" && isLineRange(args[1].text) && !slices.ContainsFunc(texts(args[2:]), isOption)
	case "find":
		return !slices.ContainsFunc(args, func(arg word) bool {
			return hasAnyPrefix(arg.text, "-exec", "-ok", "-delete", "-fprint", "-fls", "-follow", "-files0", "-L")
		})
	case "git":
		return gitOnlyReads(args)
	}
	return false
}

// opensNothing reports a program whose arguments are only ever text.
func opensNothing(name string) bool {
	return isOneOf(name, "echo pwd true false : basename dirname tr sleep seq uname whoami exit break continue")
}

// lacks reports that args hold none of these options. It looks past a --, which
// may be the value of an option.
func lacks(args []word, letters, long string) bool {
	return all(args, func(arg word) bool {
		flags, _ := optionSyntax{}.split([]word{arg})
		return !flags.has(letters, long)
	})
}

// isLineRange matches sed scripts such as 10,20p.
func isLineRange(script string) bool {
	return strings.TrimLeft(script, "0123456789,$") == "p"
}

// isDestructive reports a call that can lose work, or a disk, for good.
func (r *reader) isDestructive(name string, args []word) bool {
	switch name {
	case "git":
		return gitDestroys(args) || gitDestroys(expandAll(args))
	case "rm", "chmod", "chown", "chgrp":
		flags, operands := optionSyntax{}.split(args)
		recursive := flags.has("R"+anything, "recursive") || name == "rm" && flags.has("r", "") || !all(args, word.isKnown)
		return recursive && slices.ContainsFunc(operands, r.isWide)
	case "find":
		starts := findStarts(args)
		filtered := slices.ContainsFunc(args, func(arg word) bool { return isOneOf(arg.text, "-name -iname -path -regex -empty") })
		return slices.Contains(texts(args), "-delete") && slices.ContainsFunc(starts, func(start word) bool {
			return r.isWide(start) && (!filtered || start.text != ".")
		})
	case "dd":
		return slices.ContainsFunc(args, func(arg word) bool {
			path, isOutput := strings.CutPrefix(arg.text, "of=")
			return !arg.isKnown() || isOutput && !isStream(path) && slices.ContainsFunc(r.paths(arg.part(path)), r.isDevice)
		})
	}
	return strings.HasPrefix(name, "mkfs") || isOneOf(name, "mke2fs mkswap wipefs fdisk sfdisk sgdisk parted blkdiscard shred")
}

// wrecks picks out, of the destructive calls, those that the sandbox lets through
// to the workspace as a whole. One that merely might is ordinary work.
func (r *reader) wrecks(name string, args []word) bool {
	if name == "git" {
		return all(args, word.isKnown)
	}
	_, operands := optionSyntax{}.split(args)
	return name == "rm" && slices.ContainsFunc(operands, func(w word) bool {
		if folder, ok := emptied(w); ok {
			w = folder
		}
		return slices.ContainsFunc(r.paths(w), func(path string) bool {
			return path != lost && fspath.Within(r.Workspace+"/.git", r.real(path))
		})
	})
}

// emptied returns the folder of which a glob such as dir/* names everything.
func emptied(w word) (folder word, ok bool) {
	glob := strings.TrimRight(w.text, "/")
	name := strings.LastIndex(glob, "/") + 1
	return word{text: glob[:name] + "."}, w.isGlob && strings.Trim(glob[name:], ".*?[]!^") == "" && !hasAnyPrefix(glob, "~")
}

func (r *reader) isDevice(path string) bool {
	return path == lost || fspath.Within(r.real(path), "/dev")
}

// isWide reports an operand that may be all of the workspace, its history, or
// something outside it.
func (r *reader) isWide(w word) bool {
	if folder, ok := emptied(w); ok && r.isWide(folder) {
		return true
	}
	return slices.ContainsFunc(r.paths(w), func(path string) bool {
		if path == lost {
			return true
		}
		path = r.real(path)
		return path == r.Workspace || !fspath.Within(path, r.Workspace) || r.runsLater(path)
	})
}
