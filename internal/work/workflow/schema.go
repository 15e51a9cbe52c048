package workflow

import (
	"strings"

	"reeve/internal/platform/config"
)

// Schema describes a workflow's file.
func Schema() *config.Schema {
	return config.SchemaOf[Workflow]("A workflow for Reeve", func(key string) []string {
		switch {
		case key == "mode":
			return config.Modes()
		case key == "proof":
			return spelled(proofs())
		case strings.HasPrefix(key, "on_"):
			return spelled(kinds())
		}
		return nil
	})
}

func spelled[Word ~string](words []Word) (all []string) {
	for _, w := range words {
		all = append(all, string(w))
	}
	return all
}
