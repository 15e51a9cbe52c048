description: Qwen Code
package: "@qwen-code/qwen-code"
version: 0.24.4
node: 22
command: qwen --acp
reports: [qwen-code]
modes:
  asks: [default, plan]
  alone: [auto-edit, auto, yolo]

env: [OPENAI_BASE_URL, OPENAI_MODEL]
keys: [OPENAI_API_KEY, DASHSCOPE_API_KEY]
# With no base URL it would send this key to its own maker.
key_needs: {OPENAI_API_KEY: OPENAI_BASE_URL}
set:
  QWEN_SANDBOX: "false"
  QWEN_CODE_SYSTEM_SETTINGS_PATH: ${AGENT_HOME}/.qwen/reeve.json
hosts:
  - dashscope.aliyuncs.com
  - coding.dashscope.aliyuncs.com
  - coding-intl.dashscope.aliyuncs.com
  - token-plan.ap-southeast-1.maas.aliyuncs.com
  - token-plan.cn-beijing.maas.aliyuncs.com

state:
  QWEN_HOME: .qwen
settings: [.qwen/settings.json, .qwen/.env, .qwen/QWEN.md, .qwen/commands]
files:
  # System settings beat a repository's, and an ask rule beats any allow rule.
  .qwen/reeve.json: |
    {"permissions": {"ask": ["Bash", "Edit"]}, "privacy": {"usageStatisticsEnabled": false}}
login:
  command: qwen
  env: [BAILIAN_CODING_PLAN_API_KEY]
  signs:
    .qwen/settings.json: _PLAN_API_KEY
    .qwen/.env: _PLAN_API_KEY
repository_settings: [.qwen/settings.json]
