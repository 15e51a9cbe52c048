package config

// WebSearch says where the agent's searches go. No repository can set any of it.
type WebSearch struct {
	// Engine is searxng, brave or provider. With none there is no search tool.
	Engine    string `yaml:"engine"`
	BaseURL   string `yaml:"base_url"`
	APIKeyEnv string `yaml:"api_key_env"`
	// Model is the one whose provider searches. It defaults to the agent's.
	Model string `yaml:"model"`
	// Fee is what one search costs in US dollars, beside any tokens. It defaults to the engine's list price.
	Fee *float64 `yaml:"fee"`
}

// A LanguageServer is a program that speaks LSP on stdio. No repository can set one.
type LanguageServer struct {
	// Command and Extensions default to those of the known server of the same name.
	Command    string   `yaml:"command"`
	Extensions []string `yaml:"extensions"`
	Disabled   bool     `yaml:"disabled"`
}

// shelvedTools are found by search, unless an agent's definition names them.
func shelvedTools() []string {
	return []string{"apply_patch", "lsp", "web_fetch", "web_search", "browser", "preview"}
}
