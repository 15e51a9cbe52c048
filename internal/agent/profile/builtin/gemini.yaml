description: Gemini CLI
package: "@google/gemini-cli"
version: 0.72.0
node: 20
command: gemini --acp
reports: [gemini-cli]
modes:
  asks: [default, plan]
  alone: [autoEdit, yolo]

env: [GOOGLE_GEMINI_BASE_URL, GEMINI_MODEL, GOOGLE_CLOUD_PROJECT, GOOGLE_CLOUD_LOCATION]
keys: [GEMINI_API_KEY, GOOGLE_API_KEY]
set:
  GEMINI_SANDBOX: "false"
  # In a folder that it does not trust, it reads no GEMINI.md and starts no MCP server.
  GEMINI_CLI_TRUST_WORKSPACE: "true"
  NO_BROWSER: "true"
hosts: [generativelanguage.googleapis.com, cloudcode-pa.googleapis.com, oauth2.googleapis.com, www.googleapis.com]

state:
  GEMINI_CLI_HOME: .
settings: [.gemini/settings.json, .gemini/GEMINI.md, .gemini/google_accounts.json, .gemini/commands]
files:
  .gemini/settings.json: |
    {"privacy": {"usageStatisticsEnabled": false}}
  # The highest priority of the user's tier beats the tools that any settings allow.
  .gemini/policies/reeve.toml: |
    [[rule]]
    toolName = ["run_shell_command", "replace", "write_file", "web_fetch"]
    decision = "ask_user"
    priority = 999
    modes = ["default"]
login:
  command: gemini
  paths: [.gemini/oauth_creds.json, .gemini/gemini-credentials.json]
  signs:
    .gemini/settings.json: '"oauth-personal"'
repository_settings: [.gemini/settings.json]
