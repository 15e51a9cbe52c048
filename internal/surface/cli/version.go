package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"reeve/internal/op"
)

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
				}{runtime.Version(), platform, op.Version()})
				return
			}
			c.out.linef("reeve %s (%s, %s)", op.Version(), runtime.Version(), platform)
		},
	}
}
