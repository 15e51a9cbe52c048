package sandbox

import (
	"fmt"
	"slices"
	"strings"
)

// seatbeltBase allows what any program needs. The keychain, Launch Services and
// Apple events are left out: each would act for a command outside the sandbox.
const seatbeltBase = `(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix-sem ipc-posix-shm-read* pseudo-tty file-read*)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.logger" "com.apple.trustd.agent" "com.apple.bsd.dirhelper"))
(allow network-bind network-inbound (local ip "localhost:*"))
`

// seatbeltProfile writes the plan in Seatbelt's language, where the last rule
// that matches wins. Its rules go by name, so they cover paths yet to be made.
func (p *plan) seatbeltProfile() string {
	var profile strings.Builder
	profile.WriteString(seatbeltBase)
	rule := func(action, filter string, paths ...string) {
		for _, path := range paths {
			quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(path)
			fmt.Fprintf(&profile, "(%s (%s \"%s\"))\n", action, filter, quoted)
		}
	}
	for _, path := range sorted(slices.Concat(p.landmarkPaths(), []string{"/dev"})) {
		switch p.accessAt(path) {
		case hidden:
			rule("deny file-read-data file-read-xattr file-write*", "subpath", path)
		case readOnly:
			rule("allow file-read*", "subpath", path)
			rule("deny file-write*", "subpath", path)
		case readWrite:
			rule("allow file-read* file-write*", "subpath", path)
		}
	}
	rule("deny file-write-unlink", "literal", slices.Concat(p.pinned, p.writable)...)
	rule("allow file-read* file-write*", "subpath", p.scratch.temp(), p.privateCaches(), "/dev/null", "/dev/zero", "/dev/fd")
	rule("allow file-read*", "subpath", p.scratch.settings(), "/dev/random", "/dev/urandom")
	rule("allow network-bind network-outbound", "subpath", p.scratch.temp())
	// The proxy and a test's server share the host's loopback, so all of that is in reach.
	rule("allow network-outbound", "remote ip", "localhost:*")
	return profile.String()
}
