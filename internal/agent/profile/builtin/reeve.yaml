description: Another Reeve, confined whole
command: reeve acp
reports: [reeve]
modes:
  asks: [ask, plan]
  alone: [edits, sandboxed, auto, full]

env: [REEVE_MODEL, ANTHROPIC_BASE_URL, OPENAI_BASE_URL, GOOGLE_GEMINI_BASE_URL]
keys: [ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY]
set:
  REEVE_KEYCHAIN: "off"
hosts: [api.anthropic.com, api.openai.com, generativelanguage.googleapis.com]

state:
  REEVE_HOME: .config/reeve
settings: [.config/reeve/config.yaml]
login:
  optional: true
