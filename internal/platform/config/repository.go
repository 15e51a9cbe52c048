package config

import (
	"slices"
	"strings"
)

// userOnly reports the keys with which a cloned repository could send a
// person's code or key elsewhere, hide a cost from --max-cost, pick its own
// guards, or change what other workspaces share.
func userOnly(at address) bool {
	return slices.Contains([]string{
		"api", "base_url", "api_key_env", "headers", "price", "sandbox", "judge_model", "summary_model",
		"server", "retention", "day", "max_turns_at_once", "vision_model", "web_search", "language_servers",
	}, at.key()) || slices.Contains([]string{"memory", "goal", "forges", "trackers", "channels", "executors", "board.parallel", "board.max_cost", "board.timeout"}, at.String())
}

func notForRepositories(what string) error {
	return refuse("a repository's settings can't set "+what,
		"If you want it, move it to your own config.yaml, in Reeve's home.")
}

// parseRepositoryModel refuses a scripted model, whose tool calls the
// repository itself would write.
func parseRepositoryModel(s string) (string, error) {
	model, err := ParseModel(s)
	if strings.HasPrefix(model, "scripted/") {
		return "", notForRepositories("a scripted model")
	}
	return model, err
}
