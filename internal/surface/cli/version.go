package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is what `go build` stamped the binary with.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func (c *cli) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: takes(0, 0),
		Run: func(*cobra.Command, []string) {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if c.json {
				c.out.json(struct {
					Go       string `json:"go"`
					Platform string `json:"platform"`
					Version  string `json:"version"`
				}{runtime.Version(), platform, version()})
				return
			}
			c.out.linef("reeve %s (%s, %s)", version(), runtime.Version(), platform)
		},
	}
}
