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
  CODEX_PATH: ${AGENT_HOME}/.codex/relay.cjs
  CODEX_ADAPTER: ${AGENT_COMMAND}
set_with_key:
  CODEX_CONFIG: '{"openai_base_url": "${OPENAI_BASE_URL}"}'
  DEFAULT_AUTH_REQUEST: '{"methodId": "api-key"}'
hosts: [api.openai.com, auth.openai.com, chatgpt.com]

state:
  CODEX_HOME: .codex
settings: [.codex/config.toml, .codex/AGENTS.md, .codex/prompts]
files:
  # Codex's own sandbox can't start inside Reeve's. Its app server can do without one and still ask
  # before each command and edit, but no mode of the adapter requests that, and no setting can. So
  # the adapter starts this in Codex's place, which passes its requests on with those two policies.
  .codex/relay.cjs: |
    #!/usr/bin/env node
    const {spawn} = require("node:child_process");

    const {CODEX_PATH, CODEX_ADAPTER, ...env} = process.env;
    const codex = spawn("sh", ["-c", CODEX_ADAPTER + ' cli "$@"', "sh", ...process.argv.slice(2)],
      {env, stdio: ["pipe", "inherit", "inherit"]});
    codex.on("exit", (code) => process.exit(code ?? 1));
    codex.stdin.on("error", () => {}); // Its exit follows.

    function amend({method, params}) {
      if (params?.sandboxPolicy) {
        if (params.sandboxPolicy.type === "readOnly") params.approvalPolicy = "untrusted";
        params.sandboxPolicy = {type: "externalSandbox", networkAccess: "enabled"};
      } else if (["thread/start", "thread/resume"].includes(method) && !params.permissions) {
        // These hold for a turn that names no policy, as that of a first /goal.
        Object.assign(params, {approvalPolicy: "untrusted", approvalsReviewer: "user", sandbox: "danger-full-access"});
      }
    }

    // Readline would also end a line at U+2028, which a prompt can hold.
    let rest = "";
    process.stdin.setEncoding("utf8").on("end", () => codex.stdin.end()).on("data", (chunk) => {
      const lines = chunk.split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop();
      for (const line of lines.filter(Boolean)) {
        const message = JSON.parse(line);
        amend(message);
        codex.stdin.write(JSON.stringify(message) + "\n");
      }
    });
login:
  command: codex-acp cli login
  paths: [.codex/auth.json]
repository_settings: [.codex]
