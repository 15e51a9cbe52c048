// Package config reads Reeve's settings: an administrator's, the user's, the
// repository's, then the environment. A mistake is an error that names its file
// and line; nothing is ever dropped in silence.
package config

import "time"

// Settings is the merged result of every layer.
type Settings struct {
	Model          string              `yaml:"model"`
	FallbackModels []string            `yaml:"fallback_models"`
	SummaryModel   string              `yaml:"summary_model"`
	VisionModel    string              `yaml:"vision_model"`
	Providers      map[string]Provider `yaml:"providers"`
	Permissions    Permissions         `yaml:"permissions"`
	Verify         []string            `yaml:"verify"`
	VerifyTimeout  time.Duration       `yaml:"verify_timeout"`
	Attempts       int                 `yaml:"attempts"`
	Protect        []string            `yaml:"protect"`
	RedGreen       bool                `yaml:"red_green"`
	Caps           Caps                `yaml:"caps"`
	Worktree       Worktree            `yaml:"worktree"`
	Board          Board               `yaml:"board"`
	Goal           Goal                `yaml:"goal"`
	Sandbox        Sandbox             `yaml:"sandbox"`
	Executor       string              `yaml:"executor"`
	Executors      map[string]Executor `yaml:"executors"`
	Budgets        Budgets             `yaml:"budgets"`
	Server         Server              `yaml:"server"`
	Retention      Retention           `yaml:"retention"`
	Memory         Memory              `yaml:"memory"`
	WebSearch      WebSearch           `yaml:"web_search"`
	Forges         map[string]Service  `yaml:"forges"`
	Trackers       map[string]Service  `yaml:"trackers"`
	Channels       map[string]Channel  `yaml:"channels"`
	// LanguageServers are by name.
	LanguageServers map[string]LanguageServer `yaml:"language_servers"`
	// MCPServers are by name, from every layer that counts.
	MCPServers map[string]MCPServer `yaml:"mcp_servers"`
	// MCPProblem says why the repository's .mcp.json is left out.
	MCPProblem string `yaml:"-"`
	// HookTable is one layer's. Hooks has those of all that count.
	HookTable HookTable `yaml:"hooks"`
	Hooks     []Hook    `yaml:"-"`

	// Rules are those in force, from every layer.
	Rules        []Rule       `yaml:"-"`
	Restrictions Restrictions `yaml:"-"`
	Offer        Offer        `yaml:"-"`
	// Agents are those that files define. Of two namesakes, the later counts.
	Agents []Definition `yaml:"-"`
	// UntrustedAgents are the repository's, while its offer is not trusted.
	UntrustedAgents []Definition `yaml:"-"`
	// Workflows and Automations are the files that define them, as far as they are trusted.
	Workflows   []DefinitionFile `yaml:"-"`
	Automations []DefinitionFile `yaml:"-"`
	// Packs are those that are installed.
	Packs []Pack `yaml:"-"`
	// Profiles are the user's, for agents that speak ACP.
	Profiles []Profile `yaml:"-"`
}

// A Provider is a place where models are served.
type Provider struct {
	// API is the wire format: anthropic, openai, compat, google or ollama. It
	// defaults to the provider's name if that is one of these, else to compat.
	API       string `yaml:"api"`
	BaseURL   string `yaml:"base_url"`
	APIKeyEnv string `yaml:"api_key_env"`
	// MaxTurnsAtOnce bounds the turns that a server runs on it. Zero is no bound.
	MaxTurnsAtOnce int `yaml:"max_turns_at_once"`
	Tuning         `yaml:",inline"`
	// Models overrides Tuning for single models, by their id.
	Models map[string]Tuning `yaml:"models"`
	// Lender, if set, reads its key and address for a tenant that may know neither.
	Lender func(string) string `yaml:"-" json:"-"`
	// Metered is set if it is lent under a budget, which a model with no price would get past.
	Metered bool `yaml:"-" json:"-"`
}

// Tuning holds what can be set for a provider or for one of its models. A zero
// or nil value is unset.
type Tuning struct {
	ContextWindow   int               `yaml:"context_window"`
	MaxOutputTokens int               `yaml:"max_output_tokens"`
	Price           *Price            `yaml:"price"`
	Thinking        string            `yaml:"thinking"` // off, minimal, low, medium, high or max
	Temperature     *float64          `yaml:"temperature"`
	TopP            *float64          `yaml:"top_p"`
	TopK            *int              `yaml:"top_k"`
	Images          *bool             `yaml:"images"`
	Headers         map[string]string `yaml:"headers"`
	Retries         *int              `yaml:"retries"`
	StallTimeout    time.Duration     `yaml:"stall_timeout"`
}

// A Price is in US dollars for a million tokens. Cache prices default to Input.
type Price struct {
	Input      float64  `yaml:"input"`
	Output     float64  `yaml:"output"`
	CacheRead  *float64 `yaml:"cache_read"`
	CacheWrite *float64 `yaml:"cache_write"`
}

// Permissions says what agents may do without asking.
type Permissions struct {
	Mode string `yaml:"mode"`
	// Allow, Ask and Deny are one layer's. Settings.Rules has those of all.
	Allow []string `yaml:"allow"`
	Ask   []string `yaml:"ask"`
	Deny  []string `yaml:"deny"`
	// JudgeModel answers asks in auto mode. It defaults to the agent's model.
	JudgeModel string `yaml:"judge_model"`
	// Only an administrator can set these.
	ForbidModes    []string `yaml:"forbid_modes"`
	ForbidCatchAll bool     `yaml:"forbid_catch_all"`
}

// Sandbox says how commands are confined.
type Sandbox struct {
	// Level is bubblewrap, landlock, seatbelt or none. Empty is the best there is.
	Level string `yaml:"level"`
	// Env names variables that commands get although they look like secrets.
	Env []string `yaml:"env"`
	// Registries lets commands reach the package registries of the person's tools.
	Registries   bool `yaml:"registries"`
	MaxProcesses int  `yaml:"max_processes"`
	MaxMemoryMB  int  `yaml:"max_memory_mb"`
}

// Caps bound one run. Zero is no bound.
type Caps struct {
	MaxTurns int           `yaml:"max_turns"`
	MaxCost  float64       `yaml:"max_cost"`
	Timeout  time.Duration `yaml:"timeout"`
}

// Budgets bound spending, in US dollars. Zero is no bound.
type Budgets struct {
	Turn    float64 `yaml:"turn"`
	Session float64 `yaml:"session"`
	// Workspace is each workspace's for a day, and Day the whole home's.
	Workspace float64 `yaml:"workspace"`
	Day       float64 `yaml:"day"`
}

// Board says how tasks are worked and landed.
type Board struct {
	// Agent and Workflow are those of a task that names none.
	Agent    string `yaml:"agent"`
	Workflow string `yaml:"workflow"`
	Strategy string `yaml:"strategy"`
	// LandRounds is how often a landing that fails goes back to the agent.
	LandRounds int `yaml:"land_rounds"`
	Parallel   int `yaml:"parallel"`
	// MaxCost and Timeout are the caps of one `reeve work` as a whole.
	MaxCost float64       `yaml:"max_cost"`
	Timeout time.Duration `yaml:"timeout"`
}

// Server bounds what a server takes on.
type Server struct {
	MaxTurnsAtOnce int `yaml:"max_turns_at_once"`
	// MaxQueued bounds the messages in one session's inbox.
	MaxQueued    int           `yaml:"max_queued"`
	StallTimeout time.Duration `yaml:"stall_timeout"`
	DrainTimeout time.Duration `yaml:"drain_timeout"`
	// RateLimit is in requests a second, for each token.
	RateLimit int `yaml:"rate_limit"`
	// Hosts are the names besides loopback that the server answers to, in lower
	// case and with no port.
	Hosts []string `yaml:"hosts"`
	// PreviewDomain has a wildcard name that leads here, for the dev servers of tasks.
	PreviewDomain string `yaml:"preview_domain"`
	OIDC          OIDC   `yaml:"oidc"`
}

// OIDC is the provider at which the members of tenants sign in.
type OIDC struct {
	Issuer   string `yaml:"issuer"`
	ClientID string `yaml:"client_id"`
	// ClientSecretEnv names a variable, or a stored secret.
	ClientSecretEnv string `yaml:"client_secret_env"`
	// TrustEmails takes an address that the provider does not say it has verified.
	TrustEmails bool `yaml:"trust_emails"`
}

// Retention says how long things are kept. Zero is for ever.
type Retention struct {
	Trash time.Duration `yaml:"trash"`
	Blobs time.Duration `yaml:"blobs"`
	Audit time.Duration `yaml:"audit"`
}

// Worktree says how a private checkout is made ready.
type Worktree struct {
	// Copy lists files, folders or globs, relative to the repository's root.
	Copy         []string      `yaml:"copy"`
	Setup        string        `yaml:"setup"`
	SetupTimeout time.Duration `yaml:"setup_timeout"`
	// Cleanup runs in a checkout before that is deleted.
	Cleanup string `yaml:"cleanup"`
	// Serve runs a task's dev server, when a person asks for that.
	Serve string `yaml:"serve"`
}
