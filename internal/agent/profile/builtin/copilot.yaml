description: GitHub Copilot CLI
package: "@github/copilot"
version: 1.0.102
node: 20
# Its requests don't say whose an MCP tool is. Reeve judges a call of its own tools where that arrives.
command: copilot --acp --allow-tool=reeve
reports: [Copilot]
mcp_over_http: true
modes:
  asks: ["https://agentclientprotocol.com/protocol/session-modes#agent", "https://agentclientprotocol.com/protocol/session-modes#plan"]
  alone: ["https://agentclientprotocol.com/protocol/session-modes#autopilot"]
  option: allow_all
  value: "off"

env: [COPILOT_MODEL, COPILOT_OFFLINE, COPILOT_PROVIDER_BASE_URL, COPILOT_PROVIDER_TYPE, COPILOT_PROVIDER_WIRE_API]
keys: [COPILOT_PROVIDER_API_KEY]
set:
  COPILOT_AUTO_UPDATE: "false"
hosts: [api.github.com, "*.githubcopilot.com"]

state:
  COPILOT_HOME: .copilot
settings: [.copilot/config.json, .copilot/settings.json, .copilot/mcp-config.json, .copilot/copilot-instructions.md]
login:
  command: copilot login
  env: [COPILOT_GITHUB_TOKEN]
  signs:
    .copilot/config.json: '"login"'
repository_settings: [.github/hooks, .github/copilot, .claude/settings.json, .claude/settings.local.json]
