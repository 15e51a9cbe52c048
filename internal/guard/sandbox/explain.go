package sandbox

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/platform/fspath"
)

const (
	// maxExplained is how much of an output is searched for a bound.
	maxExplained = 64 << 10
	// maxSuspects is how many words of one line are tried as paths.
	maxSuspects = 64
)

// Explain names the bound that a failed command seems to have met, going by its
// output, or returns "".
func (s *Sandbox) Explain(exit Exit) string {
	if len(exit.undone) > 0 {
		return fmt.Sprintf("The sandbox keeps %s read-only, and has undone the change.", strings.Join(exit.undone, " and "))
	}
	if exit.away && exit.Code != 0 && s.spec.Executor.Confines() {
		return cmp.Or(exit.bound, s.explainNetwork(exit.Output.Text(maxExplained)))
	} else if exit.Code == 0 || exit.plan == nil {
		return ""
	}
	lines := strings.Split(exit.Output.Text(maxExplained), "\n")
	for _, line := range slices.Backward(lines) {
		if why := cmp.Or(exit.plan.explainPath(line, exit.Dir), s.explainNetwork(line)); why != "" {
			return why
		}
	}
	if mentions(strings.Join(lines, "\n"), "unsupported file type", "can only add regular files") {
		return "Git has met a file that the sandbox hides: name the files that you mean, and leave that one out."
	}
	if mentions(strings.Join(lines, "\n"), "read-only file system") {
		return "The sandbox can write only its temp folder, build caches and the paths that it was given, and not git's hooks and config or agents' settings."
	}
	return ""
}

func mentions(line string, phrases ...string) bool {
	line = strings.ToLower(line)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(line, phrase) })
}

func (p *plan) explainPath(line, dir string) string {
	refused := mentions(line, "read-only file system", "permission denied", "operation not permitted", "resource busy", "cross-device")
	if !refused && !mentions(line, "no such file") {
		return ""
	}
	words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t'\"`‘’:,()", r) })
	// The program that complains comes first, and what it complains of last.
	for _, word := range slices.Backward(words[:min(len(words), maxSuspects)]) {
		path := realPath(resolve(cmp.Or(dir, p.Checkout), word))
		if path == "" || fspath.Within(path, "/proc") || fspath.Within(path, "/dev") || !strings.ContainsAny(strings.TrimRight(word, "."), "/.") && !fspath.Exists(path) {
			continue
		}
		switch access := p.accessAt(path); {
		case fspath.Within(path, p.scratch.Dir), fspath.Within(path, p.privateCaches()):
		case access == hidden && (refused || fspath.Exists(path)):
			return fmt.Sprintf("The sandbox hides %s. For temporary files, use $TMPDIR.", path)
		case refused && (access == readOnly && !strings.HasPrefix(line, word+":") || slices.Contains(p.pinned, path) && mentions(line, "busy")):
			return fmt.Sprintf("The sandbox keeps %s read-only.", path)
		}
	}
	return ""
}

func (s *Sandbox) explainNetwork(line string) string {
	if !mentions(line, "network is unreachable", "could not resolve host", "couldn't resolve host", "failure in name resolution",
		"name or service not known", "no such host", "eai_again", "enetunreach", "dial udp", "connect: permission denied", "connect eacces") {
		return ""
	}
	if s.spec.Proxy == nil {
		return "The sandbox has no network."
	}
	return "The sandbox has no network but Reeve's HTTP proxy, which programs find in HTTP_PROXY and HTTPS_PROXY."
}
