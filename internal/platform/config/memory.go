package config

import "time"

// Memory says what is remembered between sessions. No repository can set any of it.
type Memory struct {
	Enabled bool         `yaml:"enabled"`
	Scopes  MemoryScopes `yaml:"scopes"`
	// Auto has a model save notes before compaction and after tasks, and merge them.
	Auto bool `yaml:"auto"`
	// Model does that, and answers questions about the knowledge base.
	Model          string `yaml:"model"`
	EmbeddingModel string `yaml:"embedding_model"`
	// Strict has those answers come from the knowledge base alone.
	Strict bool `yaml:"strict"`
	// MaxAge is how long an agent's note may go unused. Zero is for ever.
	MaxAge time.Duration `yaml:"max_age"`
	// MaxCost bounds one piece of memory's work outside a run, in US dollars. Zero is no bound.
	MaxCost float64 `yaml:"max_cost"`
}

// MemoryScopes says whose notes are in use.
type MemoryScopes struct {
	User      bool `yaml:"user"`
	Workspace bool `yaml:"workspace"`
	Agent     bool `yaml:"agent"`
}

func usualMemory() Memory {
	return Memory{Enabled: true, Scopes: MemoryScopes{true, true, true}, MaxAge: 90 * day, MaxCost: 1}
}
