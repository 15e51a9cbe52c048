package rules

import (
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/platform/fspath"
)

// An access is a command's use of a path.
type access struct {
	kind Kind
	// path is absolute, with its links not yet followed, or lost.
	path string
	// mention marks an argument that may not be meant as a path at all, and
	// prose one that is surely not, unless there is such a file.
	mention, prose bool
	// deep marks the use of all that is in a folder.
	deep bool
}

// paths returns where a word leads from each folder that the shell could be in.
func (r *reader) paths(w word) (paths []string) {
	for _, value := range w.values() {
		for _, dir := range r.dirs {
			if strings.Contains(value, anything) || dir == lost && !filepath.IsAbs(value) {
				paths = append(paths, lost)
			} else {
				paths = append(paths, from(dir, value))
			}
		}
	}
	return slices.Compact(paths)
}

func (r *reader) accesses(how access, words ...word) (list []access) {
	for _, w := range words {
		if isStream(w.text) {
			continue
		}
		for _, how.path = range r.paths(w) {
			if !how.prose && strings.Count(how.path, "/") > maxNames {
				r.giveUp()
				how.path = lost
			}
			list = append(list, how)
		}
	}
	return list
}

// mentions takes each argument for a path, and also the value in it, as in
// -fx, --file=x, curl -d @x and git show HEAD:x.
func (r *reader) mentions(args []word) (list []access) {
	for _, arg := range expandAll(args) {
		if len(arg.text) > 3 && arg.text[0] == '-' && arg.text[1] != '-' {
			list = append(list, r.accesses(access{kind: Read, mention: true, prose: true}, word{text: arg.text[2:]})...)
		}
		for text, marks := arg.text, 0; text != "" && len(text) <= fspath.MaxLength && marks < 4; marks++ {
			how := access{kind: Read, mention: true, prose: strings.ContainsAny(arg.text, " \t\n") || strings.Contains(arg.text, "://")}
			list = append(list, r.accesses(how, r.withHome(text, marks > 0))...)
			mark := strings.IndexAny(text, "=@:")
			if mark < 0 {
				break
			}
			text = text[mark+1:]
		}
	}
	return list
}

// withHome expands a ~ that follows an equals sign, as the shell may.
func (r *reader) withHome(text string, follows bool) word {
	if follows && strings.HasPrefix(text, "~/") && r.Home != "" {
		text = r.Home + text[1:]
	}
	return word{text: text}
}

func syntaxOf(name string) optionSyntax {
	switch name {
	case "grep", "egrep", "fgrep":
		return optionSyntax{valued: "efmABCdD", long: "regexp file max-count include exclude-dir directories"}
	case "rg":
		return optionSyntax{valued: "efgmtTABCjMrdE", long: "regexp file glob type-not max-count max-depth replace"}
	case "sed":
		return optionSyntax{valued: "efl", attached: "i", long: "expression file"}
	case "head", "tail":
		return optionSyntax{valued: "nc"}
	case "cut":
		return optionSyntax{valued: "bcdf"}
	case "sort":
		return optionSyntax{valued: "kotST", long: "output"}
	case "cp", "mv", "ln", "install":
		return optionSyntax{valued: "tSmog", long: "target-directory suffix"}
	case "touch", "truncate", "mkdir":
		return optionSyntax{valued: "drst", long: "date reference size"}
	case "curl":
		return optionSyntax{valued: "AbcdDeEFHKmoTuwX", long: "output url data header request"}
	case "wget":
		return optionSyntax{valued: "OoPU", long: "output-document output-file directory-prefix"}
	}
	return optionSyntax{}
}

// operands returns the files that a well-known program reads and writes.
func (r *reader) operands(name string, args []word) []access {
	flags, files := syntaxOf(name).split(args)
	read, write := access{kind: Read}, access{kind: Edit}
	switch name {
	case "cat", "head", "tail", "nl", "cut", "stat", "cmp", "comm", "wc", "diff", "less", "more", "od", "xxd", "base64", "strings", "tac":
		return r.accesses(read, files...)
	case "ls", "du":
		return r.accesses(read, orHere(files)...)
	case "git":
		return r.accesses(read, orHere(nil)...)
	case "find":
		how := read
		if slices.Contains(texts(args), "-delete") {
			how = write
		}
		return r.accesses(how, findStarts(args)...)
	case "grep", "egrep", "fgrep", "rg":
		files = afterScript(flags, files)
		if read.deep = name == "rg" || flags.has("rRd", "recursive directories"); read.deep {
			files = orHere(files)
		}
		return r.accesses(read, files...)
	case "sed":
		if flags.has("iI", "in-place") {
			return r.accesses(write, afterScript(flags, files)...)
		}
		return r.accesses(read, afterScript(flags, files)...)
	case "sort":
		return append(r.accesses(read, files...), r.accesses(write, flags.values("o", "output")...)...)
	case "tee", "touch", "truncate", "mkdir", "rmdir", "unlink", "shred", "rm":
		write.deep = name == "rm"
		return r.accesses(write, files...)
	case "chmod", "chown", "chgrp":
		if len(files) > 1 {
			files = files[1:]
		}
		return r.accesses(write, files...)
	case "cp", "mv", "ln", "install":
		return r.copies(name, flags, files)
	case "dd":
		return append(r.accesses(read, r.keyed("if=", args)...), r.accesses(write, r.keyed("of=", args)...)...)
	case "curl":
		return r.accesses(write, withoutStdout(flags.values("oDc", "output"))...)
	case "wget":
		return r.accesses(write, withoutStdout(flags.values("OoP", "output-document output-file directory-prefix"))...)
	}
	return nil
}

func (r *reader) copies(name string, flags options, files []word) []access {
	targets := flags.values("t", "target-directory")
	if last := len(files) - 1; targets == nil && last > 0 {
		files, targets = files[:last], files[last:]
	}
	source := access{kind: Read, deep: true}
	if name == "mv" {
		source.kind = Edit
	}
	list := r.accesses(source, files...)
	for _, target := range r.accesses(access{kind: Edit}, targets...) {
		if !fspath.IsDir(target.path) {
			list = append(list, target)
			continue
		}
		for _, file := range files {
			list = append(list, r.accesses(target, word{text: target.path + "/" + filepath.Base(file.text)})...)
		}
	}
	return list
}

func (r *reader) keyed(key string, args []word) (found []word) {
	for _, arg := range args {
		if value, ok := strings.CutPrefix(arg.text, key); ok {
			found = append(found, r.withHome(value, true))
		}
	}
	return found
}

// afterScript drops the pattern or script, unless an option gave it.
func afterScript(flags options, operands []word) []word {
	if len(operands) == 0 || flags.has("ef", "regexp expression files") {
		return operands
	}
	return operands[1:]
}

func findStarts(args []word) []word {
	for len(args) > 0 && isOneOf(args[0].text, "-H -L -P --") {
		args = args[1:]
	}
	if end := slices.IndexFunc(args, func(arg word) bool { return hasAnyPrefix(arg.text, "-", "(", "!") }); end >= 0 {
		args = args[:end]
	}
	return orHere(args)
}

func orHere(files []word) []word {
	if len(files) == 0 {
		return []word{{text: "."}}
	}
	return files
}

func withoutStdout(files []word) []word {
	return slices.DeleteFunc(files, func(file word) bool { return file.text == "-" })
}
