description: Claude Code
package: "@agentclientprotocol/claude-agent-acp"
version: 0.101.0
node: 22
command: claude-agent-acp
reports: ["@agentclientprotocol/claude-agent-acp"]
reports_cost: true
modes:
  asks: [default, plan]
  alone: [acceptEdits, auto, bypassPermissions]

env: [ANTHROPIC_BASE_URL, ANTHROPIC_MODEL, MAX_THINKING_TOKENS]
keys: [ANTHROPIC_API_KEY, ANTHROPIC_AUTH_TOKEN]
set:
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
  CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION: "false"
hosts: [api.anthropic.com, platform.claude.com]

state:
  CLAUDE_CONFIG_DIR: .claude
settings:
  - .claude.json -> .claude/.claude.json
  - .claude/.claude.json
  - .claude/settings.json
  - .claude/CLAUDE.md
  - .claude/agents
  - .claude/commands
  - .claude/skills
files:
  # An ask rule beats an allow rule from any of its settings, a repository's too.
  .claude/settings.json: |
    {"permissions": {"ask": ["Bash", "Edit", "Write", "NotebookEdit", "WebFetch"]}, "sandbox": {"enabled": false}}
login:
  command: claude-agent-acp --cli auth login
  paths: [.claude/.credentials.json]
  env: [CLAUDE_CODE_OAUTH_TOKEN]
  signs:
    .claude.json: '"oauthAccount"'
repository_settings: [.claude/settings.json, .claude/settings.local.json]
