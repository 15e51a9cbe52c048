description: OpenAI Codex
package: "@agentclientprotocol/codex-acp"
version: 2.13.0
node: 20
command: codex-acp
reports: ["@agentclientprotocol/codex-acp"]
modes:
  asks: [read-only]
  alone: [workspace-write, agent, agent-full-access]

env: [OPENAI_BASE_URL]
keys: [CODEX_API_KEY, OPENAI_API_KEY]
set:
  INITIAL_AGENT_MODE: read-only
  NO_BROWSER: "1"
  CODEX_CONFIG: '{"openai_base_url": "${OPENAI_BASE_URL}"}'
set_with_key:
  DEFAULT_AUTH_REQUEST: '{"methodId": "api-key"}'
hosts: [api.openai.com, auth.openai.com, chatgpt.com]

state:
  CODEX_HOME: .codex
settings: [.codex/config.toml, .codex/AGENTS.md, .codex/prompts]
login:
  command: codex-acp cli login
  paths: [.codex/auth.json]
repository_settings: [.codex]
