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
  # In a folder that it does not trust, it ignores the repository's settings and always asks.
  GEMINI_CLI_TRUST_WORKSPACE: "false"
  NO_BROWSER: "true"
hosts: [generativelanguage.googleapis.com, cloudcode-pa.googleapis.com, oauth2.googleapis.com, www.googleapis.com]

state:
  GEMINI_CLI_HOME: .
settings: [.gemini/settings.json, .gemini/GEMINI.md, .gemini/google_accounts.json, .gemini/commands]
files:
  .gemini/settings.json: |
    {"privacy": {"usageStatisticsEnabled": false}}
login:
  command: gemini
  paths: [.gemini/oauth_creds.json, .gemini/gemini-credentials.json]
  signs:
    .gemini/settings.json: '"oauth-personal"'
