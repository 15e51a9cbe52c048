package rules

import (
	"cmp"
	"slices"
	"strings"
)

// A wrapper is a program that runs the command in its arguments.
type wrapper struct {
	optionSyntax
	// skip is the number of operands before the command.
	skip int
	// plain says that it adds nothing that needs a rule of its own, and bare
	// that this holds only if it has no options.
	plain, bare bool
}

// wrapperFor also returns the arguments that the wrapper's syntax applies to.
func wrapperFor(name string, args []word) (w wrapper, rest []word, ok bool) {
	switch name {
	case "builtin", "command", "nohup", "setsid":
		w.plain = true
	case "exec":
		w.valued, w.bare = "a", true
	case "env":
		w.valued, w.long, w.bare = "uCSaP", "unset chdir split-string argv0", true
	case "time":
		w.valued, w.long, w.bare = "fo", "format output", true
	case "nice":
		w.valued, w.long, w.plain = "n", "adjustment", true
	case "timeout", "gtimeout":
		w.valued, w.long, w.skip, w.plain = "sk", "signal kill-after", 1, true
	case "stdbuf":
		w.valued, w.long, w.plain = "ioe", "input output error", true
	case "xargs":
		w.valued, w.attached, w.plain = "adEIJLnPRSs", "eil", true
		w.long = "arg-file delimiter max-args max-procs max-chars process-slot-var"
	case "ionice":
		w.valued, w.long = "cn", "class classdata"
	case "chrt", "taskset", "chroot", "setarch", "faketime":
		w.skip = 1
	case "sudo", "doas", "pkexec", "run0":
		w.valued, w.long = "ugCDhpRrtTU", "user group close-from chdir host prompt chroot role type command-timeout other-user"
	case "su", "runuser", "sg", "script":
		w.valued, w.long = "cgGsuw", "command session-command group shell user"
	case "watch":
		w.valued, w.attached, w.long = "nq", "d", "interval equexit"
	case "flock":
		w.valued, w.long, w.skip = "wE", "wait timeout conflict-exit-code", 1
	case "strace", "ltrace":
		w.valued, w.long = "abeEIoOpPsSuX", "output trace"
	case "unshare", "nsenter":
		w.valued, w.long = "tSGR", "target setuid setgid root"
	case "parallel":
		w.valued, w.long = "jnNIaS", "jobs max-args"
	case "npx", "bunx", "uvx":
		w.valued, w.long = "pc", "package call from with"
	case "busybox", "toybox", "caffeinate", "chronic", "fakeroot", "prlimit", "setpriv", "unbuffer", "valgrind", "xcrun", "xvfb-run":
	default:
		if len(args) == 0 || !isOneOf(name+":"+args[0].text, "uv:run poetry:run pipenv:run pdm:run bundle:exec npm:exec pnpm:exec pnpm:dlx yarn:exec") {
			return w, nil, false
		}
		w.valued, w.long, args = "pc", "package call with python project directory", args[1:]
	}
	w.inOrder = !isOneOf(name, "su runuser sg script")
	return w, args, true
}

func (r *reader) unwrap(c *call, name string, w wrapper, args []word) {
	flags, command := w.split(args)
	command = withoutDashes(command[min(w.skip, len(command)):])
	own := args[:len(args)-len(command)]
	if slices.ContainsFunc(own, func(arg word) bool { return arg.splits || arg.isGlob }) || flags.has(anything, "") {
		r.cannotKnow("the arguments of " + name + " are only known when it runs")
	}
	c.wraps, c.files = true, r.mentions(own)
	c.harmless = (w.plain || w.bare && len(flags) == 0) && (len(command) > 0 || name == "exec")
	follow := func() { r.under(c, func() { r.runWrapped(c, name, flags, command) }) }
	if name == "builtin" || name == "command" {
		follow() // These can run cd.
	} else {
		r.apart(follow)
	}
}

func (r *reader) runWrapped(c *call, name string, flags options, command []word) {
	switch name {
	case "command":
		if !flags.has("vV", "") {
			r.run(command)
		}
	case "env":
		r.moveTo(flags.values("C", "chdir"))
		r.runEnv(c, flags, command)
	case "sudo", "doas", "pkexec", "run0":
		r.moveTo(flags.values("D", "chdir"))
		if len(command) == 0 && flags.has("si", "shell login") {
			r.runFile(c, nil)
		}
		r.runAssigning(command)
	case "su", "runuser", "sg", "script", "npx", "npm":
		r.runOption(c, name, flags, command)
	case "xargs":
		c.harmless = c.harmless && !flags.has("a", "arg-file process-slot-var")
		r.runXargs(flags, command)
	case "watch":
		if flags.has("x", "exec") {
			r.run(command)
		} else {
			r.read(strings.Join(values(command), " "))
		}
	case "parallel":
		r.cannotKnow("parallel builds its commands when it runs")
		r.read(strings.ReplaceAll(strings.Join(values(command), " "), ":::", "\n"))
	case "flock":
		if len(command) > 1 && isOneOf(command[0].text, "-c --command") {
			r.read(command[1].text)
		} else {
			r.run(command)
		}
	default:
		if len(command) == 0 && isOneOf(name, "chroot unshare nsenter fakeroot setarch") {
			r.runFile(c, nil)
		}
		r.run(command)
	}
}

func (r *reader) moveTo(dirs []word) {
	for _, dir := range dirs {
		r.dirs = r.dirsAt(dir)
	}
}

func (r *reader) runEnv(c *call, flags options, command []word) {
	if len(command) > 0 && command[0].text == "-" {
		c.harmless, command = false, command[1:]
	}
	split := texts(flags.values("S", "split-string"))
	if len(split) == 0 {
		c.harmless = c.harmless && !all(command, isAssignment) // With no command, env prints.
		r.runAssigning(command)
		return
	}
	line := "env " + strings.ReplaceAll(strings.Join(split, " "), `\_`, " ")
	for _, value := range values(command) {
		line += " '" + strings.ReplaceAll(value, "'", `'\''`) + "'"
	}
	r.read(line)
}

func isAssignment(w word) bool { return strings.Contains(w.text, "=") }

// runAssigning follows a command that may start with NAME=value words.
func (r *reader) runAssigning(command []word) {
	n := 0
	for ; n < len(command) && isAssignment(command[n]); n++ {
		if command[n].splits {
			r.cannotKnow("a variable's value may split into a command")
		}
	}
	if n == 0 {
		r.run(command)
	} else {
		r.runWith(command[:n], command[n:])
	}
}

// runOption follows a wrapper that takes a script as the value of -c.
func (r *reader) runOption(c *call, name string, flags options, command []word) {
	scripts := flags.values("c", "command session-command call")
	for _, source := range scripts {
		r.read(source.text)
	}
	switch {
	case name == "npx" || name == "npm" || flags.has("u", "user"):
		r.run(command)
	case len(scripts) == 0:
		r.runFile(c, nil)
	}
}

func (r *reader) runXargs(flags options, command []word) {
	if len(command) == 0 {
		return
	}
	fed := strings.Fields(r.stdin.text)
	r.stdin = feed{}
	if markers := flags.values("IiJ", "replace"); markers != nil {
		marker := cmp.Or(markers[0].text, "{}")
		r.run(replaced(command, marker, anything))
		if len(fed) > 0 {
			r.run(replaced(command, marker, strings.Join(fed, " ")))
		}
		return
	}
	r.run(slices.Concat(command, []word{unknownWord()}))
	if len(fed) > 0 {
		command = slices.Clone(command)
		for _, text := range fed {
			command = append(command, word{text: text})
		}
		r.run(command)
	}
}
