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
  # It asks only to leave its own sandbox, so with that off it would never ask. That can't
  # start inside Reeve's, so a command either asks or fails.
  CODEX_CONFIG: >-
    {"developer_instructions": "Your own sandbox may be unable to start here. Run every command with sandbox_permissions set to require_escalated."}
set_with_key:
  CODEX_CONFIG: >-
    {"developer_instructions": "Your own sandbox may be unable to start here. Run every command with sandbox_permissions set to require_escalated.",
    "openai_base_url": "${OPENAI_BASE_URL}"}
  DEFAULT_AUTH_REQUEST: '{"methodId": "api-key"}'
hosts: [api.openai.com, auth.openai.com, chatgpt.com]

state:
  CODEX_HOME: .codex
settings: [.codex/config.toml, .codex/AGENTS.md, .codex/prompts]
login:
  command: codex-acp cli login
  paths: [.codex/auth.json]
repository_settings: [.codex]
