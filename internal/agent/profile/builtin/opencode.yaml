description: OpenCode
package: opencode-ai
version: 1.19.5
# Its script puts the binary for this machine in place.
install_scripts: true
command: opencode acp
reports: [OpenCode]
before: "2"
always_asks: true
reports_cost: true

env: [ANTHROPIC_BASE_URL, OPENAI_BASE_URL]
keys: [OPENCODE_API_KEY, ANTHROPIC_API_KEY, OPENAI_API_KEY]
set:
  # The rules of one of its agents beat the general ones, so both are set.
  OPENCODE_CONFIG_CONTENT: >-
    {"permission": {"edit": "ask", "bash": "ask", "webfetch": "ask"},
    "agent": {"build": {"permission": {"edit": "ask", "bash": "ask", "webfetch": "ask"}}}}
  OPENCODE_DISABLE_AUTOUPDATE: "true"
  OPENCODE_DISABLE_LSP_DOWNLOAD: "true"
  OPENCODE_DISABLE_MODELS_FETCH: "true"
hosts: [opencode.ai, api.anthropic.com, api.openai.com, auth.openai.com, chatgpt.com, api.githubcopilot.com]

state:
  XDG_CONFIG_HOME: .config
  XDG_DATA_HOME: .local/share
  XDG_STATE_HOME: .local/state
settings:
  - .config/opencode
  - .local/state/opencode/model.json
  # These move along with its own folder.
  - .config/git/config
  - .config/git/ignore
  - .config/go/env
  - .config/pip/pip.conf
login:
  command: opencode auth login
  optional: true
  paths: [.local/share/opencode/auth.json]
repository_settings: [opencode.json, opencode.jsonc, .opencode]
