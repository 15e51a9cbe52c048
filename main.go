// Reeve runs coding agents, and counts their work as done only when the checks pass.
package main

import (
	"os"

	"reeve/internal/app"
)

func main() {
	os.Exit(app.Main())
}
