package op

import "runtime/debug"

// Version is what `go build` stamped the binary with.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
