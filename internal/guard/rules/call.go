package rules

import (
	"path/filepath"
	"slices"
	"strings"
)

// run follows one call, and the calls that it makes in plain sight.
func (r *reader) run(words []word) {
	if len(words) == 0 {
		return
	}
	c := r.add(words)
	if r.words > maxWords {
		return
	}
	if first := words[0]; !first.isKnown() || first.isGlob || slices.Contains(first.expanded, anything) {
		r.cannotKnow("the name of a program is only known when it runs")
	}
	name, args := programName(words[0].values()[0]), words[1:]
	if w, rest, isWrapper := wrapperFor(name, args); isWrapper {
		r.unwrap(c, name, w, rest)
	} else if !r.runBuiltin(c, name, args) {
		r.runProgram(c, name, args)
	}
	// By its path, or in another letter case, it may be some other program.
	c.harmless = c.harmless && words[0].text == name
	if strings.Contains(words[0].text, "/") {
		c.files = append(c.files, r.mentions(words[:1])...)
	}
}

// programName is in lower case, since some file systems find git for GIT.
func programName(path string) string { return strings.ToLower(path[strings.LastIndex(path, "/")+1:]) }

func (r *reader) add(words []word) *call {
	if r.words += len(words); r.words > maxWords {
		r.giveUp()
	}
	c := &call{words: words, parent: r.parent}
	r.calls = append(r.calls, c)
	return c
}

// under follows what the arguments of parent spell out.
func (r *reader) under(parent *call, follow func()) {
	if r.depth == maxDepth || r.words > maxWords {
		r.giveUp()
		return
	}
	outer := r.parent
	r.parent, r.depth = parent, r.depth+1
	follow()
	r.parent, r.depth = outer, r.depth-1
}

// runBuiltin follows what moves the shell or hands it more code, and reports
// whether name is such a thing.
func (r *reader) runBuiltin(c *call, name string, args []word) bool {
	switch name {
	case "cd", "pushd", "popd":
		r.enter(c)
	case "sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "rbash", "fish", "csh", "tcsh":
		r.apart(func() { r.runShell(c, name, args) })
	case "source", ".":
		r.runFile(c, withoutDashes(args))
	case "eval":
		c.wraps, c.harmless = true, true
		r.under(c, func() { r.read(strings.Join(values(withoutDashes(args)), " ")) })
	case "trap":
		c.wraps = true
		if args = withoutDashes(args); len(args) > 0 && !isOption(args[0].text) {
			r.under(c, func() { r.apart(func() { r.read(args[0].text) }) })
		}
	case "alias":
		r.cannotKnow("an alias can stand for anything")
		for _, arg := range args {
			_, value, _ := strings.Cut(arg.text, "=")
			r.under(c, func() { r.apart(func() { r.read(value) }) })
		}
	case "hash", "enable", "fc", "mapfile", "readarray", "compgen":
		if flags, _ := (optionSyntax{}).split(args); name == "fc" || flags.has("pfC", "") {
			r.cannotKnow(name + " can make it run anything")
		}
	default:
		return false
	}
	return true
}

func withoutDashes(args []word) []word {
	if len(args) > 0 && args[0].text == "--" {
		return args[1:]
	}
	return args
}

func (r *reader) runProgram(c *call, name string, args []word) {
	switch {
	case name == "echo" || name == "printf":
		c.harmless = onlyReads(name, expandAll(args))
		return
	case name == "find":
		args = r.runFindActions(c, args)
	case name == "curl" || name == "wget":
		r.fetch(name, args)
	case strings.HasPrefix(name, "git-"):
		name, args = "git", slices.Concat([]word{{text: name[len("git-"):]}}, args)
	}
	expanded := expandAll(args)
	c.harmless = onlyReads(name, expanded)
	c.files = append(r.operands(name, expanded), r.mentions(expanded)...)
	c.destructive = r.isDestructive(name, args)
	c.wrecks = c.destructive && r.wrecks(name, args)
	if name == "git" {
		r.runGit(c, args)
	}
}

// runFindActions follows -exec and its like, and returns find's other arguments.
func (r *reader) runFindActions(c *call, args []word) (rest []word) {
	for i := 0; i < len(args); i++ {
		action := args[i].text
		if !isOneOf(action, "-exec -execdir -ok -okdir") {
			rest = append(rest, args[i])
			if args[i].splits {
				r.cannotKnow("a variable may add an action to find")
			}
			continue
		}
		start := i + 1
		for i = start; i < len(args) && args[i].text != ";" && (args[i].text != "+" || args[i-1].text != "{}"); {
			i++
		}
		c.wraps = true
		r.apart(func() {
			if strings.HasSuffix(action, "dir") {
				r.dirs = []string{lost}
			}
			r.under(c, func() { r.run(replaced(args[start:i], "{}", anything)) })
		})
	}
	return rest
}

func replaced(words []word, marker, with string) []word {
	words = slices.Clone(words)
	for i, w := range words {
		if strings.Contains(w.text, marker) {
			words[i] = word{text: strings.ReplaceAll(w.text, marker, with)}
		}
	}
	return words
}

// fetch notes the hosts in the arguments of curl or wget.
func (r *reader) fetch(name string, args []word) {
	flags, operands := syntaxOf(name).split(args)
	for _, url := range append(operands, flags.values("", "url")...) {
		r.connect(url.text)
	}
}

func (r *reader) connect(address string) {
	if host, port, err := parseDestination(address); err == nil {
		r.hosts = append(r.hosts, hostPattern{host, port})
	}
}

// isStream reports a device that holds nothing of anyone's.
func isStream(path string) bool {
	return isOneOf(path, "/dev/null /dev/zero /dev/random /dev/urandom /dev/stdin /dev/stdout /dev/stderr /dev/fd/0 /dev/fd/1 /dev/fd/2 "+pipeName)
}

// namesDescriptor reports a path that stands for a file that is already open.
func namesDescriptor(path string) bool {
	return path == "-" || hasAnyPrefix(filepath.Clean(path), "/dev/", "/proc/")
}
