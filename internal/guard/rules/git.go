package rules

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// splitGit returns git's own options, and the verb with its arguments.
func splitGit(args []word) (options, []word) {
	const long = "git-dir work-tree namespace super-prefix config-env attr-source"
	return optionSyntax{valued: "Cc", long: long, inOrder: true}.split(args)
}

// runGit follows the commands that git's arguments tell it to run.
func (r *reader) runGit(c *call, args []word) {
	global, command := splitGit(args)
	c.harmless = c.harmless && !slices.ContainsFunc(r.dirs, r.mayBeBareRepository)
	if global.has(anything, "config-env") || !all(global, func(o option) bool { return !o.value.splits }) {
		r.cannotKnow("git's options are only known when it runs")
	}
	if len(command) == 0 {
		return
	}
	r.apart(func() {
		if dirs := global.values("C", ""); dirs != nil {
			r.moveTo(dirs)
			c.files = append(c.files, r.mentions(command[1:])...)
		}
		r.under(c, func() {
			for _, setting := range global.values("c", "") {
				r.runGitSetting(setting.text, command)
			}
			r.runGitVerb(command[0].text, command[1:])
		})
	})
}

func (r *reader) runGitSetting(setting string, command []word) {
	key, value, _ := strings.Cut(setting, "=")
	switch key = strings.ToLower(key); {
	case strings.Contains(key, anything):
		r.cannotKnow("git's options are only known when it runs")
	case key == "alias."+strings.ToLower(command[0].text):
		source, isScript := strings.CutPrefix(value, "!")
		if !isScript {
			source = "git " + value
		}
		r.read(source + " " + strings.Join(quoteWords(command[1:]), " "))
	case strings.HasPrefix(key, "alias."):
		r.cannotKnow("an alias can stand for anything")
	case isOneOf(key, "core.pager core.editor core.sshcommand core.fsmonitor sequence.editor diff.external credential.helper"):
		r.read(strings.TrimPrefix(value, "!"))
	}
}

func (r *reader) runGitVerb(verb string, args []word) {
	switch verb {
	case "rebase", "difftool":
		flags, _ := optionSyntax{valued: "x", long: "exec extcmd"}.split(args)
		for _, source := range flags.values("x", "exec extcmd") {
			r.read(source.text)
		}
	case "bisect":
		if len(args) > 0 && args[0].text == "run" {
			r.run(args[1:])
		}
	case "submodule":
		if i := slices.Index(texts(args), "foreach"); i >= 0 {
			_, command := optionSyntax{inOrder: true}.split(args[i+1:])
			if len(command) == 1 {
				r.read(command[0].text)
			} else {
				r.run(command)
			}
		}
	}
}

// mayBeBareRepository reports whether git could take dir, or a folder above it,
// for a repository whose config an agent wrote as an ordinary file.
func (r *reader) mayBeBareRepository(dir string) bool {
	if dir == lost {
		return true
	}
	for dir = r.real(dir); ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, "HEAD")); err == nil {
			return true
		}
		if dir == r.Workspace || dir == "/" {
			return false
		}
	}
}

func gitOnlyReads(args []word) bool {
	global, command := splitGit(args)
	if len(command) == 0 || !all(global, func(o option) bool { return o.name == "--no-pager" }) {
		return false
	}
	switch args = command[1:]; command[0].text {
	case "status", "log", "show", "diff", "blame", "ls-files", "ls-tree", "rev-parse", "shortlog", "merge-base":
		return lacks(args, "OX", "output ext-diff no-index help show-signature")
	case "branch", "remote", "tag":
		return all(args, func(arg word) bool { return isOneOf(arg.text, "-r -v -vv --list --show-current -a") })
	}
	return false
}

// gitDestroys reports a git command that can lose work for good. An argument
// that is not known could be the one that makes it so.
func gitDestroys(args []word) bool {
	global, command := splitGit(args)
	if len(command) == 0 {
		return false
	}
	flags, operands := optionSyntax{}.split(command[1:])
	names := texts(operands)
	unsure := !all(command, word.isKnown)
	wide := slices.ContainsFunc(names, func(name string) bool {
		return strings.Trim(name, "./*") == "" || hasAnyPrefix(name, ":", "/")
	})
	switch command[0].text {
	case "push":
		return unsure || flags.has("fd", "force-with-lease force-if-includes mirror delete prune") ||
			slices.ContainsFunc(names, func(ref string) bool { return hasAnyPrefix(ref, "+", ":") }) ||
			slices.ContainsFunc(texts(global.values("c", "")), func(setting string) bool { return strings.HasPrefix(strings.ToLower(setting), "remote.") })
	case "reset":
		return unsure || flags.has("", "hard")
	case "clean":
		return !flags.has("n", "dry-run") || flags.has("e", "exclude no-dry-run")
	case "checkout", "switch":
		return unsure || wide || flags.has("f", "force discard-changes") || len(names) > 1 && flags.has("BC", "force-create")
	case "restore":
		return unsure || wide && (!flags.has("S", "staged") || flags.has("W", "worktree"))
	case "rm":
		return unsure || wide && !flags.has("", "cached")
	case "branch":
		return unsure || flags.has("DMf", "force")
	case "stash", "reflog":
		return len(names) > 0 && (isOneOf(names[0], "drop clear expire delete") || !operands[0].isKnown())
	case "worktree":
		return slices.Contains(names, "remove") && (unsure || flags.has("f", "force"))
	case "gc":
		return flags.has("", "prune")
	case "update-ref":
		return flags.has("d", "")
	}
	return isOneOf(command[0].text, "filter-branch filter-repo prune") || !command[0].isKnown()
}
